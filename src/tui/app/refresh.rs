//! Computing the open screens again: for another event, filter or option, or for a later state of
//! the recording.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::App;
use crate::ingest::Completeness;
use crate::model::EventId;
use crate::query::View;
use crate::tui::screen::{Apply, Cover, Refresh};
use crate::tui::shared::Inputs;
use crate::work::parallel;

pub struct PendingSnapshot {
    view: Arc<View>,
    default_event: Option<EventId>,
}

impl App {
    pub fn change(&mut self, next: Inputs, then: impl FnOnce(&mut Self) + Send + 'static) {
        let doing = match next.has_samples_of(&self.shared) {
            true if next.query != self.shared.query => "Filtering",
            true if next.analysis != self.shared.settings.analysis => "Annotating",
            _ => "Summing the samples",
        };
        self.refresh(Some(doing), next, then);
    }

    fn refresh(
        &mut self,
        doing: Option<&'static str>,
        next: Inputs,
        then: impl FnOnce(&mut Self) + Send + 'static,
    ) {
        let screens = self.layers.iter().map(|layer| layer.screen.refresh(&next, &self.shared));
        let refreshes = screens.enumerate().filter_map(|(at, refresh)| Some((at, refresh?)));
        let refreshes = refreshes.collect();
        let work = move |stale: &_| run_together(refreshes, stale);
        self.shared.start_for_stack(doing, work, move |app, results| {
            results.into_iter().for_each(|(at, adopt)| adopt(&mut *app.layers[at].screen));
            let shared = &mut app.shared;
            Inputs {
                view: shared.view,
                report: shared.settings.report,
                analysis: shared.settings.analysis,
                query: shared.query,
                collapses_recursion: shared.collapses_recursion,
                comparison: shared.comparison,
            } = next;
            app.fit();
            then(app);
        });
    }

    /// Takes a later state of the recording, to show it as soon as the user's own work allows.
    pub fn arrive(&mut self, view: View) {
        self.later = Some(PendingSnapshot { default_event: view.event, view: Arc::new(view) });
    }

    pub fn drop_pending_snapshot(&mut self) {
        self.later = None;
    }

    pub(super) fn show_pending_snapshot(&mut self) {
        // A menu's items are of the state in which it was opened.
        let has_popup = self.top().screen.cover() == Cover::Floating;
        let can_change = self.shared.work.is_idle() && !self.shared.is_frozen && !has_popup;
        let (Some(PendingSnapshot { view, default_event }), true) = (&mut self.later, can_change)
        else {
            return;
        };
        let now = &self.shared.view;
        let has_default = !self.shared.settings.keeps_event && !view.sampled_events().is_empty();
        let event = if has_default { *default_event } else { now.event };
        // What an interrupted attempt has computed stays in its view.
        if (view.event, &view.filter, view.inlined) != (event, &now.filter, now.inlined) {
            *view = Arc::new(view.with(event, now.filter.clone(), now.inlined));
        }
        let next = Inputs { view: view.clone(), ..self.shared.inputs() };
        self.refresh(None, next, |app| {
            app.later.take_if(|later| Arc::ptr_eq(&later.view, &app.shared.view));
            if app.shared.view.recording().completeness == Completeness::Whole {
                app.start_downloads();
            }
        });
    }

    /// The screens are about to change in a way that the work on a later state knows nothing of.
    pub(super) fn postpone_snapshot(&mut self) {
        if !self.is_busy() {
            self.shared.work.give_up();
        }
    }
}

fn run_together(mut refreshes: Vec<(usize, Refresh)>, stale: &AtomicBool) -> Vec<(usize, Apply)> {
    let Some((at, Refresh(work))) = refreshes.pop() else { return Vec::new() };
    if refreshes.is_empty() {
        return vec![(at, work(stale))];
    }
    let (mut others, own) = parallel::join(|| run_together(refreshes, stale), || work(stale));
    others.push((at, own));
    others
}
