//! Computes the open screens again: for another event, filter or option, or for a newer snapshot.

use std::sync::atomic::AtomicBool;

use crate::ingest::Completeness;
use crate::model::EventId;
use crate::tui::prelude::*;
use crate::tui::screen::Apply;
use crate::work::parallel;

pub struct PendingSnapshot {
    view: Arc<View>,
    default_event: Option<EventId>,
}

impl App {
    pub fn change(&mut self, next: Inputs, then: impl FnOnce(&mut Self) + Send + 'static) {
        let doing = match next.has_samples_of(&self.shared) {
            true if next.query != self.shared.query => "Filtering",
            true if next.analysis != self.shared.analysis => "Annotating",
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
            results.into_iter().for_each(|(at, apply)| apply(&mut *app.layers[at].screen));
            app.shared.inputs = next;
            app.fit();
            then(app);
        });
    }

    /// Takes a newer snapshot of the recording, which is shown once the work that the user asked
    /// for has ended.
    pub fn arrive(&mut self, view: View) {
        self.pending_snapshot =
            Some(PendingSnapshot { default_event: view.event, view: Arc::new(view) });
    }

    pub fn drop_pending_snapshot(&mut self) {
        self.pending_snapshot = None;
    }

    pub(super) fn show_pending_snapshot(&mut self) {
        // A popup's items refer to the snapshot in which it was opened, so that must not be replaced.
        let has_popup = self.top().screen.cover() == Cover::Floating;
        let can_change = self.shared.work.is_idle() && !self.shared.is_frozen && !has_popup;
        let (Some(PendingSnapshot { view, default_event }), true) =
            (&mut self.pending_snapshot, can_change)
        else {
            return;
        };
        let now = &self.shared.inputs.view;
        let has_default = !self.shared.settings.keeps_event && !view.sampled_events().is_empty();
        let event = if has_default { *default_event } else { now.event };
        // The view is kept if it can be, since it caches what an interrupted attempt has computed.
        if (view.event, &view.filter, view.inlined, view.own_code())
            != (event, &now.filter, now.inlined, now.own_code())
        {
            *view = Arc::new(view.like(now, event));
        }
        let next = Inputs { view: view.clone(), ..self.shared.inputs.clone() };
        self.refresh(None, next, |app| {
            app.pending_snapshot.take_if(|later| Arc::ptr_eq(&later.view, &app.shared.view));
            if app.shared.view.recording().completeness == Completeness::Whole {
                app.start_downloads();
            }
        });
    }

    /// Stops the work on a newer snapshot, because a key is about to change the screens under it.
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
