//! The hot regions: stretches of code whose samples lie close together, in a loop or not.

use std::sync::Arc;

use crate::listing::{Line, Regions, Role};
use crate::query::View;
use crate::tui::id_mapper::IdMapper;
use crate::tui::keys::{Section, actions};
use crate::tui::screen::{Screen, Selected, Signs};
use crate::tui::screens::overview::{EventAction, FilterAction, OverviewAction};
use crate::tui::screens::table::{Content, Entries, Rebuild, Row, Table};
use crate::tui::screens::tabs::{self, Tab};
use crate::tui::shared::{Inputs, Shared};

actions! {
    pub enum RegionAction => |_: &mut dyn Screen, _, shared| tabs::replace(shared, shared.selected, super::open);
    "Loops" {
        Regions  "\\"  "back from the hot regions to the loops"  [1 "loops"]
    }
}

pub const KEYS: &[Section] =
    &[RegionAction::ALL, FilterAction::ALL, OverviewAction::ALL, EventAction::ALL];

pub fn open(inputs: Inputs, selected: Option<Selected>) -> Table<Arc<Regions>> {
    Table::with(
        Arc::new(Regions::new(inputs.view, inputs.report.relative)),
        &inputs.query,
        selected,
    )
}

impl Entries for Regions {
    fn count(&self) -> usize {
        self.all.len()
    }

    fn name(&self, entry: usize) -> &str {
        let profile = self.view.profile();
        profile.symbols[profile.functions[self.all[entry].function].symbol].label()
    }

    fn view(&self) -> &View {
        &self.view
    }
}

impl Content for Arc<Regions> {
    const TAB: Tab = Tab::Loops;
    const KEYS: &[Section] = KEYS;
    const SIGNS: Signs = &[("Offsets", "the first and the last sampled instruction of the region")];

    fn entries(&self) -> Arc<dyn Entries> {
        self.clone()
    }

    fn preamble(&self, _: usize) -> Vec<Line> {
        vec![Line::of(Role::Title, " Hot regions, in loops or not")]
    }

    fn titles(&self, width: usize) -> Line {
        Regions::titles(self, Some(width))
    }

    fn line(&self, row: Row, width: usize, matched: &[usize]) -> Line {
        Regions::line(self, &self.all[row.entry], Some(width), matched)
    }

    fn selected(&self, row: Row) -> Option<Selected> {
        let region = &self.all[row.entry];
        Some(Selected::Code(region.function, region.peak))
    }

    /// A region that overlaps the old one, or else any region of its function.
    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row> {
        let wanted = &old.all[row.entry];
        let function = IdMapper { from: &old.view, to: &self.view }.function(wanted.function)?;
        let own = self.all.iter().enumerate().filter(|(_, it)| it.function == function);
        Some(Row::of(own.min_by_key(|(_, it)| it.last < wanted.first || wanted.last < it.first)?.0))
    }

    fn rebuild(_: &Table<Self>, next: &Inputs, shared: &Shared) -> Option<Rebuild<Self>> {
        let view = next.view.clone();
        let relative = next.report.relative;
        let is_same = next.has_samples_of(shared) && relative == shared.settings.report.relative;
        if is_same { None } else { Some(Box::new(move |_| Arc::new(Regions::new(view, relative)))) }
    }

    fn why_empty(&self, _: &Shared) -> Option<String> {
        Some("No sample is in a known function.".into())
    }

    fn status(table: &Table<Self>, _: &Shared) -> Option<Line> {
        Some(Line::of_name(Role::Faint, table.content.name(table.row()?.entry)))
    }
}
