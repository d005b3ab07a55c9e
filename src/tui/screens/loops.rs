//! The Loops tab: the hottest loops of the whole profile, or else its hot regions. A hot region is a
//! stretch of code whose samples lie close together, in a loop or not.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::overview::{self, FilterAction, OverviewAction};
use super::table::{Content, Entries, Rebuild, Row, Table};
use super::tabs::{self, Tab};
use crate::analysis::AnalysisOptions;
use crate::listing::{LoopList, Regions};
use crate::model::{FunctionId, Offset};
use crate::tui::prelude::*;
use crate::tui::saving::numbered;

actions! {
    pub enum LoopAction => LoopTable::act, LoopTable::state;
    "Loops" {
        Model    "B"   "llvm-mca's model of the loops"  [1 "model"]
        Regions  "\\"  "switch between the loops and the hot regions"  [3 "regions/loops"]
        Save     "P"   "save the list to perf.loops.N"
    }
}

pub const KEYS: &[Section] = &[LoopAction::ALL, FilterAction::ALL, OverviewAction::ALL];

type LoopTable = Table<Arc<HotCode>>;

pub enum HotCode {
    Loops(Box<LoopList>),
    Regions(Regions),
}

impl HotCode {
    /// A list of loops has at least `min_rows` rows, or all that there are.
    fn new(inputs: &Inputs, has_regions: bool, min_rows: usize, stale: &AtomicBool) -> Arc<Self> {
        if has_regions {
            return Self::Regions(Regions::new(inputs.view.clone(), inputs.report.relative)).into();
        }
        let options = AnalysisOptions { all_events: true, ..inputs.analysis.clone() };
        let mut list = LoopList::new(inputs.view.clone(), &options, &inputs.report);
        while list.rows.len() < min_rows && !stale.load(Relaxed) && list.grow() {}
        Self::Loops(Box::new(list)).into()
    }

    fn loops(&self) -> Option<&LoopList> {
        if let Self::Loops(list) = self { Some(list) } else { None }
    }

    /// The head of a loop, or the hottest instruction of a region.
    fn code(&self, entry: usize) -> (FunctionId, Offset) {
        match self {
            Self::Loops(list) => (list.rows[entry].function, list.rows[entry].head),
            Self::Regions(regions) => (regions.all[entry].function, regions.all[entry].peak),
        }
    }
}

/// The tab opens with the hottest loops. The others are added while the keys work.
pub fn open(shared: &mut Shared, selected: Option<Selected>, has_regions: bool) {
    tabs::replace(shared, move |inputs| {
        Table::with(HotCode::new(&inputs, has_regions, 0, &false.into()), &inputs.query, selected)
    });
}

impl LoopTable {
    fn state(&self, action: LoopAction, shared: &Shared) -> State {
        match (action, self.content.loops()) {
            (LoopAction::Model, None) => State::Refused("Only loops have a model"),
            (LoopAction::Model, _) if self.row().is_none() => State::Idle,
            (LoopAction::Model, _) => State::on_off(shared.analysis.modeller.is_some()),
            (LoopAction::Regions, _) if shared.view.event.is_none() => {
                State::Refused(overview::NO_SAMPLES)
            }
            _ => State::Ready,
        }
    }

    fn act(&mut self, action: LoopAction, shared: &mut Shared) {
        match action {
            LoopAction::Model => shared.toggle_model(|_: &mut Self, _| {}),
            LoopAction::Regions => open(shared, shared.selected, self.content.loops().is_some()),
            LoopAction::Save => {
                let heading = self.content.loops().map(LoopList::heading);
                let mut lines = heading.unwrap_or_else(|| vec![self.content.titles(None)]);
                lines
                    .extend(self.shown.iter().map(|&it| self.content.line(Row::of(it), None, &[])));
                shared.save(numbered("perf.loops"), |printer| printer.lines(lines));
            }
        }
    }
}

impl Entries for HotCode {
    fn count(&self) -> usize {
        match self {
            Self::Loops(list) => list.rows.len(),
            Self::Regions(regions) => regions.all.len(),
        }
    }

    fn name(&self, entry: usize) -> &str {
        let profile = self.view().profile();
        profile.symbols[profile.functions[self.code(entry).0].symbol].label()
    }

    fn view(&self) -> &View {
        match self {
            Self::Loops(list) => &list.view,
            Self::Regions(regions) => &regions.view,
        }
    }
}

impl Content for Arc<HotCode> {
    const TAB: Tab = Tab::Loops;
    const KEYS: &[Section] = KEYS;
    const SIGNS: Signs = &[
        ("Self", "the time in the loop without its inner loops"),
        ("Total", "the time in the loop with its inner loops and callees"),
        ("Trips", "iterations for each entry, from branch records"),
        ("Model cycles", "llvm-mca's cycles per iteration, and what bounds them"),
        (">", "slower than the model, as the samples show"),
        ("?", "the model may be far off; the annotation says why"),
        ("Offsets", "the first and the last sampled instruction of a region"),
    ];

    fn entries(&self) -> Arc<dyn Entries> {
        self.clone()
    }

    fn preamble(&self, _: usize) -> Vec<Line> {
        let heading = Line::of(Role::Title, " Hot regions, in loops or not");
        if self.loops().is_none() { vec![heading] } else { Vec::new() }
    }

    fn titles(&self, width: Option<usize>) -> Line {
        match &**self {
            HotCode::Loops(list) => list.titles(width),
            HotCode::Regions(regions) => regions.titles(width),
        }
    }

    fn line(&self, Row { entry, .. }: Row, width: Option<usize>, matched: &[usize]) -> Line {
        match &**self {
            HotCode::Loops(list) => list.marked_line(&list.rows[entry], width, matched),
            HotCode::Regions(regions) => regions.line(&regions.all[entry], width, matched),
        }
    }

    fn selected(&self, row: Row) -> Option<Selected> {
        let (function, offset) = self.code(row.entry);
        Some(Selected::Code(function, offset))
    }

    /// The nearest code in the same function.
    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row> {
        let (function, offset) = old.code(row.entry);
        let function = IdMapper { from: old.view(), to: self.view() }.function(function)?;
        let own = (0..self.count()).filter(|&entry| self.code(entry).0 == function);
        own.min_by_key(|&entry| self.code(entry).1.0.abs_diff(offset.0)).map(Row::of)
    }

    fn rebuild(table: &LoopTable, next: Inputs, shared: &Shared) -> Option<Rebuild<Self>> {
        let model = |it: &AnalysisOptions| it.modeller.clone().map(|own| (own, it.cpuid.clone()));
        let has_same_model = model(&next.analysis) == model(&shared.analysis);
        if next.has_samples_of(shared) && next.report == shared.report && has_same_model {
            return None;
        }
        let min_rows = table.shown[table.cursor.visible()].iter().max().map_or(0, |row| row + 1);
        let has_regions = table.content.loops().is_none();
        Some(Box::new(move |stale| HotCode::new(&next, has_regions, min_rows, stale)))
    }

    fn why_empty(&self, shared: &Shared) -> Option<String> {
        let key = shared.key(LoopAction::Regions);
        Some(match self.loops() {
            None => "No sample is in a known function.".into(),
            Some(list) if !list.is_complete() => "Looking at the colder functions…".into(),
            Some(list) if shared.view.event.is_none() => {
                format!("Nothing to show: {}.", list.why_empty())
            }
            Some(_) => format!("No loop has samples. {key} lists the hot regions outside loops."),
        })
    }

    fn status(table: &LoopTable, shared: &Shared) -> Option<Line> {
        let entry = table.row()?.entry;
        Some(match table.content.loops() {
            Some(list) => list.detail(&list.rows[entry], shared.width.saturating_sub(2)),
            None => Line::of_name(Role::Faint, table.content.name(entry)),
        })
    }

    /// Adds the colder loops. Models are slow, so with them the loops come in several steps.
    fn catch_up(table: &mut LoopTable, shared: &mut Shared) {
        if let Some(list) = table.content.loops().filter(|list| !list.is_complete())
            && shared.work.is_idle()
        {
            let inputs = shared.inputs.clone();
            let is_modelling = list.rows.last().is_some_and(|row| row.model.is_some());
            let min_rows = if is_modelling { 2 * list.rows.len() } else { usize::MAX };
            let work = move |stale: &_| {
                Table::with(HotCode::new(&inputs, false, min_rows, stale), &inputs.query, None)
            };
            shared.start_for_stack(None, work, |app, new| {
                app.reach(|table: &mut LoopTable, _| table.replace(new))
            });
        }
    }
}
