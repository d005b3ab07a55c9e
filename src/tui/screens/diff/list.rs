//! The functions of a comparison, by how much they explain of its change.

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Position, Rect};

use super::flame::ChangeFlame;
use super::pair;
use crate::compare::{Compared, Comparison, Sameness, Side, Sides, Verdict};
use crate::listing::diff::{self, ChangeList};
use crate::listing::{Heat, Line, Role, plural};
use crate::model::Diagnostic;
use crate::tui::canvas::Canvas;
use crate::tui::cursor::{Cursor, Gesture, Motion, round};
use crate::tui::fuzzy::Pattern;
use crate::tui::keys::{Action, Section, actions};
use crate::tui::screen::{Screen, titled};
use crate::tui::screens::page::Page;
use crate::tui::screens::pane::{self, Landing};
use crate::tui::shared::Shared;

actions! {
    pub enum ChangeAction => ChangeScreen::act;
    "Comparison" {
        Follow          "Enter Right"  "compare the function's instructions"  [0 "compare"]
        Annotate        "a"            "annotate it as it is after"  [5 "after"]
        AnnotateBefore  "b"            "annotate it as it was before"  [5 "before"]
        Search          "/"            "filter by name"  [2 "filter"]
        OnlyChanged     "c"            "only the functions whose amount or code changed"  [3 "changed"]
        Shares          "%"            "compare amounts, or shares of a run"  [4 "shares"]
        Flame           "f"            "the flame graph of the changes"  [1 "flame"]
        NextEvent       "Tab"          "the next event"  [1 "event"]
        PreviousEvent   "Shift-Tab"    "the previous event"
        Diagnostics     "!"            "what makes the comparison doubtful, and the remedies"
        Save            "P"            "save the comparison to perf.diff.N"
    }
}

pub const KEYS: &[Section] = &[ChangeAction::ALL];

/// A narrower list does without bars and objects.
const WIDE: u16 = 110;
/// The code of so many rows is compared before they are first drawn.
const FIRST_ROWS: usize = 100;

pub struct ChangeScreen {
    /// One for each event.
    comparisons: Vec<Arc<Comparison>>,
    event: usize,
    list: ChangeList,
    names: Sides<Vec<String>>,
    diagnostics: Vec<Diagnostic>,
    /// The rows that are opened at the start.
    first: Option<usize>,
    only_changed: bool,
    /// Rows below this percentage of both sides are left out.
    limit: f64,
    pattern: String,
    /// The positions of the rows that are listed.
    shown: Vec<usize>,
    cursor: Cursor,
    /// Which runs these are, and what else to know.
    preamble: Vec<Line>,
    areas: [Rect; 2],
}

impl ChangeScreen {
    /// Opens the row `first` over itself, if there is one.
    pub fn new(
        comparisons: Vec<Comparison>,
        names: Sides<Vec<String>>,
        diagnostics: Vec<Diagnostic>,
        first: Option<usize>,
        limit: f64,
    ) -> Self {
        let comparisons: Vec<_> = comparisons.into_iter().map(Arc::new).collect();
        let list = ChangeList::new(comparisons[0].clone());
        let shown = select(&list, false, limit, "");
        let mut cursor = Cursor::default();
        cursor.reset(
            shown.len(),
            shown.iter().position(|&it| Some(it) == first).unwrap_or(0),
            usize::MAX,
        );
        let (pattern, preamble, areas) = Default::default();
        Self {
            comparisons,
            event: 0,
            list,
            names,
            diagnostics,
            first,
            only_changed: false,
            limit,
            pattern,
            shown,
            cursor,
            preamble,
            areas,
        }
    }

    fn row(&self) -> Option<usize> {
        self.shown.get(self.cursor.row()).copied()
    }

    fn act(&mut self, action: ChangeAction, shared: &mut Shared) {
        use ChangeAction as Do;
        let comparison = self.list.comparison.clone();
        match (action, self.row()) {
            (Do::Follow | Do::Annotate | Do::AnnotateBefore, None) => {
                shared.say("No function is selected")
            }
            (Do::Follow, Some(row)) => pair::open(shared, comparison, row),
            (Do::Annotate | Do::AnnotateBefore, Some(row)) => {
                let side = if action == Do::Annotate { Side::After } else { Side::Before };
                match comparison.member(comparison.row(row), side) {
                    Some(it) => {
                        pane::open(shared, it.view.clone(), it.function(), Landing::Hottest)
                    }
                    None => shared.say(format!("This function was not seen {}", side.name())),
                }
            }
            (Do::Search, _) => {
                let filter = |screen: &mut Self, shared: &mut Shared, text: &str| {
                    screen.refresh(shared, screen.event, screen.only_changed, text.into(), None);
                };
                shared.ask_as_typed(
                    "Filter: ",
                    self.pattern.clone(),
                    filter,
                    |_: &mut Self, _, _| {},
                );
            }
            (Do::OnlyChanged, _) => {
                self.refresh(shared, self.event, !self.only_changed, self.pattern.clone(), None)
            }
            (Do::Diagnostics, _) if self.diagnostics.is_empty() => {
                shared.say("Nothing is in doubt")
            }
            (Do::Diagnostics, _) => {
                let paragraph = |it: &Diagnostic| {
                    [(Line::default(), 0), (Line::of(Role::Plain, it.to_string()), 2)]
                };
                shared.open(Page::new(
                    "Diagnostics",
                    self.diagnostics.iter().flat_map(paragraph).skip(1).collect(),
                ));
            }
            (Do::Save, _) => {
                let (list, names) = (ChangeList::new(comparison), self.names.clone());
                let files = (0..).map(|number| format!("perf.diff.{number}"));
                shared.save(files, move |printer| printer.comparison(&list, Some(&names), None));
            }
            _ if !comparison.has_samples() => shared.say("These files hold code and no samples"),
            (Do::Shares, _) => {
                let compared = if comparison.compared == Compared::Shares {
                    Compared::Amounts
                } else {
                    Compared::Shares
                };
                match comparison.has_amounts() {
                    true => self.refresh(
                        shared,
                        self.event,
                        self.only_changed,
                        self.pattern.clone(),
                        Some(compared),
                    ),
                    false => shared.complain(
                        "The events count different things, so only shares can be compared",
                    ),
                }
            }
            (Do::Flame, _) if !comparison.has_chains() => {
                shared
                    .complain("Both sides need call chains; record with -g, or --call-graph dwarf");
            }
            (Do::Flame, _) => ChangeFlame::open(shared, comparison),
            (Do::NextEvent | Do::PreviousEvent, _) if self.comparisons.len() == 1 => {
                shared.say("The runs have no other event in common");
            }
            (Do::NextEvent | Do::PreviousEvent, _) => {
                let event =
                    round(Some(self.event), action == Do::NextEvent, self.comparisons.len());
                self.refresh(
                    shared,
                    event,
                    self.only_changed,
                    self.pattern.clone(),
                    Some(comparison.compared),
                );
            }
        }
    }

    /// Lists the rows again. The cursor stays on its function, unless a pattern is being typed.
    fn refresh(
        &self,
        shared: &mut Shared,
        event: usize,
        only_changed: bool,
        pattern: String,
        compared: Option<Compared>,
    ) {
        let (mut comparison, limit) = (self.comparisons[event].clone(), self.limit);
        let name = self
            .row()
            .filter(|_| pattern == self.pattern)
            .map(|row| self.list.name(row).to_owned());
        let work = move |_: &_| {
            if let Some(compared) = compared.filter(|&compared| compared != comparison.compared) {
                comparison = Arc::new(Comparison::new(
                    comparison.runs.clone(),
                    compared,
                    comparison.relative,
                ));
            }
            let list = ChangeList::new(comparison);
            let shown = select(&list, only_changed, limit, &pattern);
            let row = shown.iter().position(|&row| Some(list.name(row)) == name.as_deref());
            (list, shown, row, pattern)
        };
        shared.start(
            "Comparing",
            work,
            move |screen: &mut Self, shared, (list, shown, row, pattern)| {
                screen.cursor.follow(shown.len(), row.or(Some(0)));
                screen.comparisons[event] = list.comparison.clone();
                shared.view = list.comparison.view(Side::After).clone();
                (screen.event, screen.only_changed, screen.pattern) =
                    (event, only_changed, pattern);
                (screen.list, screen.shown) = (list, shown);
            },
        );
    }
}

/// The positions of the rows to list.
fn select(list: &ChangeList, only_changed: bool, limit: f64, pattern: &str) -> Vec<usize> {
    let (comparison, rows) = (&list.comparison, list.comparison.rows());
    comparison
        .compare_code(&rows[..if only_changed { rows.len() } else { rows.len().min(FIRST_ROWS) }]);
    let is_changed = |index: usize| match comparison.code(&rows[index]) {
        Some(code) => code == Sameness::Changed || rows[index].verdict != Verdict::Same,
        None => !comparison.has_samples() || rows[index].verdict != Verdict::Same,
    };
    let is_listed = |&index: &usize| {
        (!only_changed || is_changed(index))
            && (!comparison.has_samples() || comparison.share(&rows[index]) >= limit)
    };
    let listed: Vec<_> = (0..rows.len()).filter(is_listed).collect();
    if pattern.is_empty() {
        return listed;
    }
    let found =
        Pattern::new(pattern).filter(listed.len(), |at| list.name(listed[at]), &false.into());
    found.into_iter().map(|position| listed[position]).collect()
}

impl Screen for ChangeScreen {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let comparison = &self.list.comparison;
        let sides = Side::BOTH.map(|side| diff::describe_side(comparison, side, &self.names[side]));
        let width = usize::from(room.width).saturating_sub(1);
        let remarks = diff::remarks(comparison).into_iter().map(|it| Line::of(Role::Faint, it));
        let wrapped = [diff::headline(comparison)]
            .into_iter()
            .chain(remarks)
            .flat_map(|it| it.wrap(width, 0));
        let indent = |line| Line::of(Role::Plain, " ").append(line).clone();
        self.preamble = wrapped.chain(sides).chain([Line::default()]).map(indent).collect();
        let height = Constraint::Length((self.preamble.len() as u16).min(room.height / 2));
        let [preamble, rest] = Layout::vertical([height, Constraint::Fill(1)]).areas(room);
        let [titles, body] = titled(rest);
        self.areas = [preamble, titles];
        self.cursor.fit(body);
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        let [preamble, titles] = self.areas;
        self.preamble
            .iter()
            .zip(preamble.rows())
            .for_each(|(line, row)| canvas.line(row, line.clone()));
        let (narrow, pattern) = (titles.width < WIDE, Pattern::new(&self.pattern));
        canvas.line(titles, self.list.titles(narrow));
        canvas.list(self.cursor, true, |row| {
            let index = self.shown[row];
            self.list.line(index, narrow, &pattern.positions(self.list.name(index)))
        });
        canvas.explain(
            self.cursor.area(),
            self.shown.is_empty().then(|| "No function is left to show.".into()),
        );
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.cursor.step(motion);
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        if self.cursor.mouse(gesture, at) {
            self.act(ChangeAction::Follow, shared);
        }
    }

    fn title(&self, _: &Shared, _: usize) -> Line {
        let what = match self.list.comparison.compared {
            _ if !self.list.comparison.has_samples() => "code",
            Compared::Amounts => "amounts in a run",
            Compared::Shares => "shares of a run",
        };
        let mut line = Line::of(Role::Title, format!(" Comparison of {what}"));
        if self.comparisons.len() > 1 {
            line.push(
                Role::Faint,
                format!(" · event {} of {}", self.event + 1, self.comparisons.len()),
            );
        }
        line
    }

    fn status(&self, shared: &Shared) -> Line {
        let notes = self.row().map(|row| self.list.notes(row)).unwrap_or_default();
        if !notes.is_empty() {
            return Line::of(Role::Plain, notes.join("  "));
        } else if self.diagnostics.is_empty() {
            return self
                .row()
                .map(|row| Line::of_name(Role::Faint, self.list.name(row)))
                .unwrap_or_default();
        }
        let mut line =
            Line::of(Role::Heat(Heat::Warm), plural(self.diagnostics.len() as u64, "warning"));
        line.push(Role::Plain, ": ").push(Role::Key, shared.key(ChangeAction::Diagnostics));
        line.push(Role::Plain, " says why, and what to do");
        line
    }

    fn hides(&self) -> Vec<String> {
        let changed = self.only_changed.then(|| "what changed".into());
        let named = (!self.pattern.is_empty()).then(|| format!("names like {}", self.pattern));
        let limit = (self.limit > 0.0).then(|| format!("from {}%", self.limit));
        [changed, named, limit].into_iter().flatten().collect()
    }

    fn hints_at(&self, action: Action, _: &Shared) -> bool {
        let needs = [
            (ChangeAction::NextEvent, self.comparisons.len() > 1),
            (ChangeAction::Flame, self.list.comparison.has_chains()),
            (ChangeAction::Shares, self.list.comparison.has_samples()),
        ];
        needs.into_iter().all(|(it, is_met)| is_met || action != it.into())
    }

    fn leave(&mut self, shared: &mut Shared) {
        match self.pattern.is_empty() {
            true => shared.close(),
            false => self.refresh(shared, self.event, self.only_changed, String::new(), None),
        }
    }

    fn catch_up(&mut self, shared: &mut Shared) {
        if let Some(row) = self.first.take() {
            pair::open(shared, self.list.comparison.clone(), row);
        }
    }
}
