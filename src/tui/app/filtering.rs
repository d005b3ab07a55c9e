//! Choosing the event and the filter, which all screens share.

use std::sync::Arc;

use super::App;
use crate::model::EventId;
use crate::query::View;
use crate::query::{Condition, Filter};
use crate::tui::cursor::round;

impl App {
    pub(super) fn has_other_events(&mut self) -> bool {
        let others = self.view().other_events().next().is_some();
        if !others {
            self.say("The recording has no other event with samples");
        }
        others
    }

    pub(super) fn step_event(&mut self, forward: bool) {
        if self.has_other_events() {
            let events = self.view().sampled_events();
            let current = events.iter().position(|&event| Some(event) == self.view().event);
            self.choose_event(round(current, forward, events.len()));
        }
    }

    /// `number` counts the events that have samples, from 0.
    pub(super) fn choose_event(&mut self, number: usize) {
        match self.view().sampled_events().get(number) {
            Some(&event) => self.review(Some(event), self.view().filter.clone()),
            None => self.say(format!("There is no event {number}")),
        }
    }

    pub(super) fn narrowed(&self, conditions: Vec<Condition>) -> Arc<View> {
        let view = self.view();
        let filter = view.filter.conditions().iter().cloned().chain(conditions).collect();
        Arc::new(view.with(view.event, filter, view.inlined))
    }

    pub(super) fn zoom(&mut self, conditions: Vec<Condition>) {
        self.refresh(self.narrowed(conditions), self.symbols.report.options.clone());
    }

    /// Drops the filter's condition of that kind, if it has one.
    pub(super) fn zoom_out(&mut self, kind: &Condition) -> bool {
        let mut filter = self.view().filter.clone();
        let had = filter.clear(kind);
        if had {
            self.refilter(filter);
        }
        had
    }

    pub(super) fn refilter(&mut self, filter: Filter) {
        self.review(self.view().event, filter);
    }

    fn review(&mut self, event: Option<EventId>, filter: Filter) {
        let view = Arc::new(self.view().with(event, filter, self.view().inlined));
        self.refresh(view, self.symbols.report.options.clone());
    }
}
