//! The Functions tab of a comparison: the functions, by how much of the change they explain.

use super::overview::{self, FilterAction};
use super::pane::{self, Landing};
use super::table::{Content, Entries, Rebuild, Row, Table};
use super::tabs::Tab;
use crate::compare::{Compared, Comparison, Sameness, Side, Sides};
use crate::listing::diff::{self, ChangeList};
use crate::model::Diagnostic;
use crate::tui::Settings;
use crate::tui::prelude::*;
use crate::tui::saving::numbered;

actions! {
    pub enum ChangeAction => ChangeScreen::act, ChangeScreen::state;
    "Comparison" {
        Follow          "Enter Right"  "compare the function's instructions"  [1 "compare"]
        Annotate        "a"            "annotate the function as it is after"  [5 "after"]
        AnnotateBefore  "-"            "annotate the function as it was before"  [5 "before"]
        OnlyChanged     "~"            "only the functions whose amount or code changed"  [4 "only changed"]
        Shares          "%"            "what is compared"  [4 "shares"]
        NextEvent       "Tab"          "the next event"  [2 "event"]
        PreviousEvent   "Shift-Tab"    "the previous event"
        Save            "P"            "save the comparison to perf.diff.N"
    }
}

pub const KEYS: &[Section] = &[ChangeAction::ALL, FilterAction::ALL];

/// The code of this many rows is compared before they are first drawn.
const FIRST_ROWS: usize = 100;

pub type ChangeScreen = Table<Changes>;

pub struct Changes {
    listed: Arc<Listed>,
    setup: Setup,
}

#[derive(Clone)]
struct Setup {
    /// One comparison for each event.
    events: Vec<Arc<Comparison>>,
    names: Sides<Vec<String>>,
    doubts: Vec<Diagnostic>,
    /// The row to open at the start.
    first: Option<usize>,
    only_changed: bool,
    /// Rows below this percentage of both sides are left out.
    limit: f64,
}

struct Listed {
    list: ChangeList,
    /// The row of the comparison that each entry of the table shows.
    rows: Vec<usize>,
}

impl Changes {
    fn new(comparison: Arc<Comparison>, setup: Setup) -> Self {
        let all = comparison.rows();
        comparison.compare_code(if setup.only_changed {
            all
        } else {
            &all[..all.len().min(FIRST_ROWS)]
        });
        let has_changed = |row| match comparison.code(row) {
            Some(code) => code == Sameness::Changed || row.change.verdict().is_change(),
            None => !comparison.has_samples() || row.change.verdict().is_change(),
        };
        let is_listed = |&index: &usize| {
            (!setup.only_changed || has_changed(&all[index]))
                && (!comparison.has_samples() || comparison.share(&all[index]) >= setup.limit)
        };
        let rows = (0..all.len()).filter(is_listed).collect();
        Self { listed: Arc::new(Listed { list: ChangeList::new(comparison), rows }), setup }
    }

    fn comparison(&self) -> &Arc<Comparison> {
        &self.listed.list.comparison
    }
}

impl ChangeScreen {
    /// The row `first` is opened at once, if there is one.
    pub fn new(
        comparisons: Vec<Comparison>,
        names: Sides<Vec<String>>,
        doubts: Vec<Diagnostic>,
        first: Option<usize>,
        limit: f64,
    ) -> Self {
        let events = Vec::from_iter(comparisons.into_iter().map(Arc::new));
        let setup = Setup { events, names, doubts, first, only_changed: false, limit };
        Self::with(Changes::new(setup.events[0].clone(), setup), "", first.map(Selected::Change))
    }

    /// What the screens of this comparison share at the start.
    pub(in crate::tui) fn shared(&self, view: Arc<View>, settings: Settings) -> Shared {
        let mut shared = Shared::new(view, settings);
        shared.inputs.comparison = Some(self.content.comparison().clone());
        shared.doubts = self.content.setup.doubts.clone();
        shared
    }

    fn state(&self, action: ChangeAction, shared: &Shared) -> State {
        use ChangeAction as Do;
        let comparison = self.content.comparison();
        let has = |side| match shared.selected {
            Some(Selected::Change(row)) => comparison.member(comparison.row(row), side).is_some(),
            _ => false,
        };
        match action {
            Do::Follow => State::ready_if(shared.selected.is_some()),
            Do::Annotate if !has(Side::After) => State::Refused("This function was not seen after"),
            Do::AnnotateBefore if !has(Side::Before) => {
                State::Refused("This function was not seen before")
            }
            Do::OnlyChanged => State::on_off(self.content.setup.only_changed),
            Do::Shares if !comparison.has_samples() => {
                State::Refused("These files hold code and no samples")
            }
            Do::Shares if !comparison.has_amounts() => {
                State::Refused("The events count different things, so only shares can be compared")
            }
            Do::Shares => State::Value(what_is_compared(comparison)),
            Do::NextEvent | Do::PreviousEvent if self.content.setup.events.len() == 1 => {
                State::Refused("The runs have no other event in common")
            }
            _ => State::Ready,
        }
    }

    fn act(&mut self, action: ChangeAction, shared: &mut Shared) {
        use ChangeAction as Do;
        let comparison = self.content.comparison().clone();
        let setup = &self.content.setup;
        match action {
            Do::Follow => overview::annotate(shared.selected, shared),
            Do::Annotate | Do::AnnotateBefore => {
                let side = if action == Do::Annotate { Side::After } else { Side::Before };
                if let Some(Selected::Change(row)) = shared.selected
                    && let Some(member) = comparison.member(comparison.row(row), side)
                {
                    pane::open(shared, member.view.clone(), member.function(), Landing::Hottest);
                }
            }
            Do::OnlyChanged => {
                self.relist(Setup { only_changed: !setup.only_changed, ..setup.clone() }, shared)
            }
            Do::Shares if comparison.compared == Compared::Shares => {
                show(comparison, Compared::Amounts, shared)
            }
            Do::Shares => show(comparison, Compared::Shares, shared),
            Do::NextEvent | Do::PreviousEvent => {
                let is_current =
                    |it: &Arc<Comparison>| Arc::ptr_eq(it.view(Side::After), &shared.view);
                let current = setup.events.iter().position(is_current);
                let next = round(current, action == Do::NextEvent, setup.events.len());
                show(setup.events[next].clone(), comparison.compared, shared);
            }
            Do::Save => {
                let names = setup.names.clone();
                shared.save(numbered("perf.diff"), move |printer| {
                    printer.comparison(&ChangeList::new(comparison), Some(&names), None)
                });
            }
        }
    }

    fn relist(&self, setup: Setup, shared: &mut Shared) {
        let comparison = self.content.comparison().clone();
        let query = shared.query.clone();
        let work = move |_: &_| Self::with(Changes::new(comparison, setup), &query, None);
        shared.start("Comparing", work, |table: &mut Self, _, new| table.replace(new));
    }
}

/// Lists the functions that the table leaves out, or else quits when it is called twice.
pub fn undo(shared: &mut Shared) {
    shared.reach(|table: &mut ChangeScreen, shared| {
        let all = Setup { only_changed: false, limit: 0.0, ..table.content.setup.clone() };
        match table.content.hides().is_empty() {
            true => shared.defer(App::quit_on_repeat),
            false => table.relist(all, shared),
        }
    });
}

/// Makes all screens show the runs of `comparison`, compared as `compared`.
fn show(comparison: Arc<Comparison>, compared: Compared, shared: &mut Shared) {
    let work = move |_: &_| match comparison.compared == compared || !comparison.has_amounts() {
        true => comparison,
        false => Arc::new(Comparison::new(
            comparison.runs.clone(),
            compared,
            comparison.relative,
            comparison.design.clone(),
        )),
    };
    shared.start("Comparing", work, |_: &mut ChangeScreen, shared, comparison| {
        shared.change(|next| {
            next.view = comparison.view(Side::After).clone();
            next.comparison = Some(comparison);
        });
    });
}

fn what_is_compared(comparison: &Comparison) -> &'static str {
    match comparison.compared {
        _ if !comparison.has_samples() => "code",
        Compared::Amounts => "amounts in a run",
        Compared::Shares => "shares of a run",
    }
}

pub fn title(comparison: &Comparison) -> Line {
    let mut line =
        Line::of(Role::Title, format!(" Comparison of {}", what_is_compared(comparison)));
    line.space(2).push(Role::Plain, comparison.view(Side::After).event_name());
    line
}

impl Entries for Listed {
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn name(&self, entry: usize) -> &str {
        self.list.name(self.rows[entry])
    }

    fn view(&self) -> &View {
        self.list.comparison.view(Side::After)
    }
}

impl Content for Changes {
    const TAB: Tab = Tab::Functions;
    const KEYS: &[Section] = KEYS;
    const SIGNS: Signs = &[
        ("Verdict", "whether a function takes more, less or the same, or the runs cannot tell"),
        ("Needs", "about how many more runs a side would decide an unclear row"),
        ("Code", "whether its instructions changed, addresses aside"),
    ];

    fn entries(&self) -> Arc<dyn Entries> {
        self.listed.clone()
    }

    /// The verdict on the whole, and which runs were compared.
    fn preamble(&self, width: usize) -> Vec<Line> {
        let comparison = self.comparison();
        let remarks = diff::remarks(comparison).into_iter().map(|it| Line::of(Role::Faint, it));
        let paragraphs = [diff::headline(comparison)].into_iter().chain(remarks);
        let wrapped = paragraphs.flat_map(|it| it.wrap(width.saturating_sub(1), 0));
        let sides =
            Side::BOTH.map(|side| diff::describe_side(comparison, side, &self.setup.names[side]));
        let indent = |line| Line::of(Role::Plain, " ") + line;
        wrapped.chain(sides).chain([Line::default()]).map(indent).collect()
    }

    fn titles(&self, width: Option<usize>) -> Line {
        self.listed.list.titles(width)
    }

    fn line(&self, row: Row, width: Option<usize>, matched: &[usize]) -> Line {
        self.listed.list.line(self.listed.rows[row.entry], width, matched)
    }

    fn selected(&self, row: Row) -> Option<Selected> {
        Some(Selected::Change(self.listed.rows[row.entry]))
    }

    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row> {
        let name = old.listed.name(row.entry);
        (0..self.listed.count()).find(|&entry| self.listed.name(entry) == name).map(Row::of)
    }

    fn rebuild(table: &ChangeScreen, next: Inputs, shared: &Shared) -> Option<Rebuild<Self>> {
        let comparison = next.comparison.clone()?;
        if next.has_samples_of(shared) {
            return None;
        }
        let setup = table.content.setup.clone();
        Some(Box::new(|_| Self::new(comparison, setup)))
    }

    fn why_empty(&self, _: &Shared) -> Option<String> {
        Some("No function is left to show.".into())
    }

    fn status(table: &ChangeScreen, shared: &Shared) -> Option<Line> {
        let Listed { list, rows } = &*table.content.listed;
        let row = table.row().map(|row| rows[row.entry]);
        let notes = row.map(|row| list.notes(row)).filter(|notes| !notes.is_empty());
        notes
            .map(|notes| Line::of(Role::Plain, notes.join("  ")))
            .or_else(|| overview::notice(shared, shared.doubts.len()))
            .or_else(|| Some(Line::of_name(Role::Faint, list.name(row?))))
    }

    fn hides(&self) -> Vec<String> {
        let changed = self.setup.only_changed.then(|| "what changed".into());
        let limit = (self.setup.limit > 0.0).then(|| format!("rows from {}%", self.setup.limit));
        changed.into_iter().chain(limit).collect()
    }

    fn catch_up(table: &mut ChangeScreen, shared: &mut Shared) {
        if let Some(row) = table.content.setup.first.take() {
            pane::open_change(shared, row);
        }
    }
}
