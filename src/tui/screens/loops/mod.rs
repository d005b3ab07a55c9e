//! The Loops tab: the hottest loops of the whole profile, or else its hot regions.

pub mod regions;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::overview::{self, EventAction, FilterAction, OverviewAction};
use super::table::{Content, Entries, Rebuild, Row, Table};
use super::tabs::{self, Tab};
use crate::analysis::AnalysisOptions;
use crate::listing::{Line, LoopList, Role};
use crate::query::View;
use crate::tui::id_mapper::IdMapper;
use crate::tui::keys::{Section, State, actions};
use crate::tui::saving::numbered;
use crate::tui::screen::{Selected, Signs};
use crate::tui::shared::{Inputs, Shared};

actions! {
    pub enum LoopAction => act, state;
    "Loops" {
        Model    "B"   "llvm-mca's model of the loops"  [1 "model"]
        Regions  "\\"  "hot regions, which include the code outside loops"  [4 "hot regions"]
        Save     "P"   "save the list to perf.loops.N"
    }
}

pub const KEYS: &[Section] =
    &[LoopAction::ALL, FilterAction::ALL, OverviewAction::ALL, EventAction::ALL];

pub struct Loops(Arc<LoopList>);

impl Loops {
    /// A list with at least `min_rows` rows, or with all that there are.
    fn new(inputs: &Inputs, min_rows: usize, stale: &AtomicBool) -> Self {
        let options = AnalysisOptions { all_events: true, ..inputs.analysis.clone() };
        let mut list = LoopList::new(inputs.view.clone(), &options, &inputs.report);
        while list.rows.len() < min_rows && !stale.load(Relaxed) && list.grow() {}
        Self(Arc::new(list))
    }
}

/// The tab opens with the hottest loops. The others are added while the keys work.
pub fn open(inputs: Inputs, selected: Option<Selected>) -> Table<Loops> {
    Table::with(Loops::new(&inputs, 0, &AtomicBool::new(false)), &inputs.query, selected)
}

fn state(table: &Table<Loops>, action: LoopAction, shared: &Shared) -> State {
    match action {
        LoopAction::Model if table.row().is_none() => State::Idle,
        LoopAction::Model => State::on_off(shared.settings.analysis.modeller.is_some()),
        LoopAction::Regions if shared.view.event.is_none() => State::Refused(overview::NO_SAMPLES),
        _ => State::Ready,
    }
}

fn act(table: &mut Table<Loops>, action: LoopAction, shared: &mut Shared) {
    match action {
        LoopAction::Model => shared.toggle_model(|_: &mut Table<Loops>, _| {}),
        LoopAction::Regions => tabs::replace(shared, shared.selected, regions::open),
        LoopAction::Save => {
            let list = &table.content.0;
            let rows = table.shown.iter().map(|&row| list.line(&list.rows[row], None));
            let lines = Vec::from_iter(list.heading().into_iter().chain(rows));
            shared.save(numbered("perf.loops"), |printer| printer.lines(lines));
        }
    }
}

impl Entries for LoopList {
    fn count(&self) -> usize {
        self.rows.len()
    }

    fn name(&self, entry: usize) -> &str {
        let profile = self.view.profile();
        profile.symbols[profile.functions[self.rows[entry].function].symbol].label()
    }

    fn view(&self) -> &View {
        &self.view
    }
}

impl Content for Loops {
    const TAB: Tab = Tab::Loops;
    const KEYS: &[Section] = KEYS;
    const SIGNS: Signs = &[
        ("Self", "the time in the loop without its inner loops"),
        ("Total", "the time in the loop with its inner loops"),
        ("Trips", "iterations for each entry, from branch records"),
        ("Model cycles", "llvm-mca's cycles per iteration, and what bounds them"),
        ("?", "the model may be far off; the annotation says why"),
    ];

    fn entries(&self) -> Arc<dyn Entries> {
        self.0.clone()
    }

    fn titles(&self, width: usize) -> Line {
        self.0.titles(Some(width))
    }

    fn line(&self, row: Row, width: usize, matched: &[usize]) -> Line {
        self.0.marked_line(&self.0.rows[row.entry], Some(width), matched)
    }

    fn selected(&self, row: Row) -> Option<Selected> {
        let found = &self.0.rows[row.entry];
        Some(Selected::Code(found.function, found.head))
    }

    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row> {
        let wanted = &old.0.rows[row.entry];
        let function =
            IdMapper { from: &old.0.view, to: &self.0.view }.function(wanted.function)?;
        self.0
            .rows
            .iter()
            .position(|it| (it.function, it.head) == (function, wanted.head))
            .map(Row::of)
    }

    fn rebuild(table: &Table<Self>, next: &Inputs, shared: &Shared) -> Option<Rebuild<Self>> {
        let model =
            |it: &AnalysisOptions| it.modeller.clone().map(|modeller| (modeller, it.cpuid.clone()));
        let is_same = next.has_samples_of(shared)
            && next.report == shared.settings.report
            && model(&next.analysis) == model(&shared.settings.analysis);
        let min_rows = table.shown[table.cursor.visible()].iter().max().map_or(0, |row| row + 1);
        let next = next.clone();
        if is_same { None } else { Some(Box::new(move |stale| Self::new(&next, min_rows, stale))) }
    }

    fn why_empty(&self, shared: &Shared) -> Option<String> {
        let key = shared.key(LoopAction::Regions);
        self.0.is_complete().then(|| match shared.view.event {
            Some(_) => format!("No loop has samples. {key} lists the hot regions outside loops."),
            None => format!("Nothing to show: {}.", self.0.why_empty()),
        })
    }

    fn status(table: &Table<Self>, shared: &Shared) -> Option<Line> {
        let list = &table.content.0;
        let is_searching = !list.is_complete();
        let detail = table
            .row()
            .map(|row| list.detail(&list.rows[row.entry], shared.width.saturating_sub(2)));
        detail.or_else(|| {
            is_searching.then(|| Line::of(Role::Faint, "Looking at the colder functions…"))
        })
    }

    /// Adds the colder rows. Models are slow, so with them the rows come in several steps.
    fn catch_up(table: &mut Table<Self>, shared: &mut Shared) {
        let list = &table.content.0;
        if !list.is_complete() && shared.work.is_idle() {
            let inputs = shared.inputs();
            let is_modelling = list.rows.last().is_some_and(|row| row.model.is_some());
            let min_rows = if is_modelling { 2 * list.rows.len() } else { usize::MAX };
            let rebuild = Box::new(move |stale: &_| Self::new(&inputs, min_rows, stale));
            let work = Table::rebuilt(rebuild, shared.query.clone());
            shared.start_for_stack(None, work, |app, new| {
                app.reach(|table: &mut Table<Self>, _| table.replace(new));
            });
        }
    }
}
