//! The hottest loops of the whole profile.

#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ratatui::layout::{Position, Rect};

use super::overview::{self, OverviewAction};
use crate::analysis::{AnalysisOptions, HotLoop, Modeller};
use crate::listing::{Line, LoopList, Role};
use crate::model::SymbolId;
use crate::tui::canvas::Canvas;
use crate::tui::carry::Carry;
use crate::tui::cursor::{Cursor, Gesture, Motion};
use crate::tui::fuzzy::contains;
use crate::tui::keys::{Section, actions};
use crate::tui::screen::{Renewal, Screen, Selected, titled};
use crate::tui::shared::{Basis, Shared};

actions! {
    pub enum LoopAction => LoopScreen::act;
    "Loops" {
        Model   "B"  "ask llvm-mca what bounds each loop, or stop"  [1 "model"]
        Search  "/"  "filter the names as you type"  [2 "filter"]
        Save    "P"  "save the list to perf.loops.N"
    }
}

pub const KEYS: &[Section] = &[LoopAction::ALL, OverviewAction::ALL];

pub struct LoopScreen {
    list: LoopList,
    /// The rows whose names have `query`.
    shown: Vec<usize>,
    query: String,
    cursor: Cursor,
    titles: Rect,
}

/// A list with at least `rows` rows, or with all that there are.
fn list(basis: &Basis, rows: usize, stale: &AtomicBool) -> LoopList {
    let options = AnalysisOptions { all_events: true, ..basis.analysis.clone() };
    let mut list = LoopList::new(basis.view.clone(), &options, &basis.report);
    while list.rows.len() < rows && !stale.load(Relaxed) && list.grow() {}
    list
}

impl LoopScreen {
    /// With the hottest rows, and the cursor on the first of `symbol` among them.
    pub fn new(basis: Basis, symbol: Option<SymbolId>) -> Self {
        let list = list(&basis, 0, &AtomicBool::new(false));
        let (functions, mut cursor) = (&basis.view.profile().functions, Cursor::default());
        let row = list.rows.iter().position(|it| Some(functions[it.function].symbol) == symbol);
        cursor.reset(list.rows.len(), row.unwrap_or(0), usize::MAX);
        let shown = (0..list.rows.len()).collect();
        Self { list, shown, query: String::new(), cursor, titles: Rect::default() }
    }

    fn row(&self) -> Option<&HotLoop> {
        self.shown.get(self.cursor.row()).map(|&row| &self.list.rows[row])
    }

    /// The cursor stays on its loop.
    fn replace(&mut self, list: LoopList) {
        let carry = Carry { from: &self.list.view, to: &list.view };
        let kept = self.row().and_then(|old| Some((carry.function(old.function)?, old.head)));
        self.list = list;
        self.sift();
        let is_kept =
            |&row: &usize| Some((self.list.rows[row].function, self.list.rows[row].head)) == kept;
        self.cursor.follow(self.shown.len(), self.shown.iter().position(is_kept));
    }

    fn sift(&mut self) {
        let profile = self.list.view.profile();
        let name = |row: usize| {
            profile.symbols[profile.functions[self.list.rows[row].function].symbol].label()
        };
        let rows = 0..self.list.rows.len();
        self.shown = rows.filter(|&row| contains(name(row), &self.query).is_some()).collect();
    }

    fn search(&mut self, _: &mut Shared, query: &str) {
        let row = self.shown.get(self.cursor.row()).copied();
        query.clone_into(&mut self.query);
        self.sift();
        let kept = row.and_then(|row| self.shown.binary_search(&row).ok());
        self.cursor.follow(self.shown.len(), kept.or(Some(0)));
    }

    fn act(&mut self, action: LoopAction, shared: &mut Shared) {
        match action {
            LoopAction::Search => {
                shared.ask_as_typed("Filter: ", self.query.clone(), Self::search, Self::search);
            }
            LoopAction::Model => {
                let mut next = shared.basis();
                next.analysis.modeller = next.analysis.modeller.xor(Some(Modeller::default()));
                shared.change(next);
            }
            LoopAction::Save => {
                let rows = self.shown.iter().map(|&row| self.list.line(&self.list.rows[row], None));
                let lines: Vec<_> = self.list.heading().into_iter().chain(rows).collect();
                shared
                    .save((0..).map(|n| format!("perf.loops.{n}")), |printer| printer.lines(lines));
            }
        }
    }
}

impl Screen for LoopScreen {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let [titles, body] = titled(room);
        self.titles = titles;
        self.cursor.fit(body);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        // The last column is the scroll bar's.
        let width = Some(usize::from(self.titles.width).saturating_sub(1));
        canvas.line(self.titles, self.list.titles(width));
        canvas
            .list(self.cursor, true, |row| self.list.line(&self.list.rows[self.shown[row]], width));
        if self.shown.is_empty() && self.list.is_complete() {
            let why = match self.query.as_str() {
                "" => format!("Nothing to show: {}.", self.list.why_empty()),
                query => overview::undoable(&format!("No loop has {query} in its name."), shared),
            };
            canvas.explain(self.cursor.area(), overview::why_empty(shared).or(Some(why)));
        }
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.cursor.step(motion);
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        if self.cursor.mouse(gesture, at) {
            self.choose(shared);
        }
    }

    fn title(&self, shared: &Shared, width: usize) -> Line {
        let searching = if self.list.is_complete() { "" } else { " · more to come" };
        let mut title = overview::title("Loops of ", shared, width.saturating_sub(searching.len()));
        title.push(Role::Faint, searching);
        title
    }

    /// What the row has no room for.
    fn status(&self, shared: &Shared) -> Line {
        let detail = self.row().map(|row| self.list.detail(row, shared.width.saturating_sub(2)));
        let has_model = self.row().is_some_and(|row| row.model.is_some());
        let warning = overview::warning(shared).filter(|_| !has_model);
        warning.or(detail).unwrap_or_default()
    }

    fn hides(&self) -> Vec<String> {
        Vec::from_iter((!self.query.is_empty()).then(|| format!("names with {}", self.query)))
    }

    fn signs(&self) -> &'static [(&'static str, &'static str)] {
        &[
            ("Self", "without the inner loops, which Total includes"),
            ("Trips", "iterations for each entry, from branch records"),
            ("Model", "llvm-mca's cycles per iteration, and what bounds them"),
            ("?", "the model may be far off; the annotation says why"),
        ]
    }

    fn selected(&self) -> Option<Selected> {
        self.row().map(|row| Selected::Code(row.function, row.head))
    }

    fn undo(&mut self, shared: &mut Shared) {
        if self.query.is_empty() { shared.undo() } else { self.search(shared, "") }
    }

    fn renew(&self, next: &Basis, shared: &Shared) -> Option<Renewal> {
        let (now, then) = (&shared.settings.analysis, &next.analysis);
        let same = Arc::ptr_eq(&next.view, &shared.view)
            && next.report == shared.settings.report
            && (&now.modeller, now.modeller.as_ref().map(|_| &now.cpuid))
                == (&then.modeller, then.modeller.as_ref().map(|_| &then.cpuid));
        let last_in_view = self.shown[self.cursor.visible()].last();
        let (next, rows) = (next.clone(), last_in_view.map_or(0, |row| row + 1));
        (!same).then(|| Renewal::new(move |stale| list(&next, rows, stale), Self::replace))
    }

    /// The colder rows come while the keys work. Models are slow, so those come in several steps.
    fn catch_up(&mut self, shared: &mut Shared) {
        if !self.list.is_complete() && shared.work.is_idle() {
            let basis = shared.basis();
            let is_modelling = self.list.rows.last().is_some_and(|row| row.model.is_some());
            let rows = if is_modelling { 2 * self.list.rows.len() } else { usize::MAX };
            shared.start_for_stack(
                None,
                move |stale| list(&basis, rows, stale),
                |app, list| {
                    app.reach(|screen: &mut Self, _| screen.replace(list));
                },
            );
        }
    }
}
