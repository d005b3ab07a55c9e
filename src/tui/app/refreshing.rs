//! Computing the list and the overview again, when what they are made from has changed.

use std::sync::Arc;

use super::{App, Overview};
use crate::listing::{Regions, Report, ReportOptions};
use crate::query::Direction;
use crate::query::View;
use crate::tui::cursor::Cursor;
use crate::tui::screens::{Axis, Flame, Symbols, TimelinePanel};
use crate::work::parallel;

/// What an overview is made from, apart from the view.
#[derive(Clone, Copy)]
pub enum Plan {
    Symbols,
    Timeline(Axis),
    Flame(Direction),
    Regions,
}

impl App {
    pub(super) fn reshape(&mut self, shape: ReportOptions) {
        self.refresh(self.view().clone(), shape);
    }

    fn plan(&self) -> Plan {
        match &self.overview {
            Overview::Symbols => Plan::Symbols,
            Overview::Timeline(panel) => Plan::Timeline(panel.axis),
            Overview::Flame(flame) => Plan::Flame(flame.outline.direction()),
            Overview::Regions(..) => Plan::Regions,
        }
    }

    /// What makes the overview of `plan`, on any thread.
    fn builder(
        &self,
        plan: Plan,
        relative: bool,
    ) -> impl FnOnce(Arc<View>) -> Overview + Send + use<> {
        let (width, symbol) = (self.areas.whole.width.into(), self.selected_symbol());
        move |view| match plan {
            Plan::Symbols => Overview::Symbols,
            Plan::Timeline(axis) => Overview::Timeline(TimelinePanel::new(axis.weigh(&view), axis)),
            Plan::Flame(direction) => Overview::Flame(Flame::new(view, direction, width, symbol)),
            Plan::Regions => {
                let regions = Regions::new(view.clone(), relative);
                let row = regions
                    .all
                    .iter()
                    .position(|r| Some(view.profile().functions[r.function].symbol) == symbol);
                let mut cursor = Cursor::default();
                cursor.reset(regions.all.len(), row.unwrap_or(0), usize::MAX);
                Overview::Regions(regions, cursor)
            }
        }
    }

    fn adopt(&mut self, overview: Overview) {
        match (&mut self.overview, overview) {
            (Overview::Timeline(old), Overview::Timeline(new)) => {
                old.replace(new.timeline, new.axis)
            }
            (Overview::Flame(old), Overview::Flame(mut new)) => {
                old.search.iter().for_each(|(text, _)| new.mark(text));
                *old = new;
            }
            (old, new) => *old = new,
        }
    }

    pub(super) fn switch_to(&mut self, plan: Plan) {
        self.share_selection();
        let (view, build) =
            (self.view().clone(), self.builder(plan, self.symbols.report.options.relative));
        self.start("Weighing the samples", |_| build(view), Self::adopt);
    }

    /// Computes the list and the overview again, and swaps both in at once.
    pub(super) fn refresh(&mut self, view: Arc<View>, shape: ReportOptions) {
        self.share_selection();
        let (query, build) =
            (self.symbols.query.clone(), self.builder(self.plan(), shape.relative));
        let work = move |stale: &_| {
            let (report, overview) =
                parallel::join(|| Report::new(view.clone(), shape), || build(view.clone()));
            let shown = Symbols::matching(&report, &query, stale);
            (Arc::new(report), shown, overview)
        };
        self.start("Weighing the samples", work, |app, (report, shown, overview)| {
            (app.settings.analysis.relative, app.settings.analysis.all_events) =
                (report.options.relative, report.options.all_events);
            app.symbols.replace(report, shown);
            app.adopt(overview);
        });
    }

    /// Starts the work that brings something outdated up to date, if there is any.
    pub(super) fn catch_up(&mut self) {
        if self.pane.is_some() {
            return self.update_annotation();
        }
        if self.popups.is_empty() && self.prompt.is_none() && std::mem::take(&mut self.outdated) {
            return self.reload();
        }
        if let Overview::Timeline(panel) = &self.overview {
            let axis = self.axis(panel.axis.stretched);
            if axis != panel.axis {
                self.switch_to(Plan::Timeline(axis));
            }
        }
    }
}
