//! The hottest stretches of code in the whole profile.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::overview::{self, OverviewAction};
use crate::analysis::Region;
use crate::listing::{Line, Regions, Role};
use crate::model::SymbolId;
use crate::tui::canvas::Canvas;
use crate::tui::carry::Carry;
use crate::tui::cursor::{Cursor, Gesture, Motion};
use crate::tui::keys::Section;
use crate::tui::screen::{Renewal, Screen, Selected, titled};
use crate::tui::shared::{Basis, Shared};

pub const KEYS: &[Section] = &[OverviewAction::ALL];

pub struct RegionList {
    regions: Regions,
    cursor: Cursor,
    titles: Rect,
}

impl RegionList {
    /// With the cursor on the hottest region of `symbol`.
    pub fn new(basis: Basis, symbol: Option<SymbolId>) -> Self {
        let regions = Regions::new(basis.view.clone(), basis.report.relative);
        let (functions, mut cursor) = (&basis.view.profile().functions, Cursor::default());
        let row = regions.all.iter().position(|it| Some(functions[it.function].symbol) == symbol);
        cursor.reset(regions.all.len(), row.unwrap_or(0), usize::MAX);
        Self { regions, cursor, titles: Rect::default() }
    }

    fn region(&self) -> Option<&Region> {
        self.regions.all.get(self.cursor.row())
    }

    /// The cursor stays on its code, or else in its function.
    fn replace(&mut self, regions: Regions) {
        let carry = Carry { from: &self.regions.view, to: &regions.view };
        let row = self.region().and_then(|old| {
            let function = carry.function(old.function)?;
            let own = regions.all.iter().enumerate().filter(|(_, it)| it.function == function);
            Some(own.min_by_key(|(_, it)| it.last < old.first || old.last < it.first)?.0)
        });
        self.cursor.follow(regions.all.len(), row);
        self.regions = regions;
    }
}

impl Screen for RegionList {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let [titles, body] = titled(room);
        self.titles = titles;
        self.cursor.fit(body);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        canvas.line(self.titles, self.regions.titles());
        canvas.list(self.cursor, true, |row| self.regions.line(&self.regions.all[row]));
        if self.regions.all.is_empty() {
            let key = shared.key(OverviewAction::Diagnostics);
            let unresolved = format!("No sample is in a known function. {key} says why.");
            canvas.explain(self.cursor.area(), overview::why_empty(shared).or(Some(unresolved)));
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
        overview::title("Hot regions of ", shared, width)
    }

    fn status(&self, shared: &Shared) -> Line {
        let name = |id| Line::of_name(Role::Faint, shared.view.profile().symbols[id].label());
        overview::warning(shared).or_else(|| shared.selected_symbol().map(name)).unwrap_or_default()
    }

    fn selected(&self) -> Option<Selected> {
        self.region().map(|region| Selected::Code(region.function, region.peak))
    }

    fn renew(&self, next: &Basis, shared: &Shared) -> Option<Renewal> {
        let (view, relative) = (next.view.clone(), next.report.relative);
        let same = Arc::ptr_eq(&view, &shared.view) && relative == shared.settings.report.relative;
        (!same).then(|| Renewal::new(move |_| Regions::new(view, relative), Self::replace))
    }
}
