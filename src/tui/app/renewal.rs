//! Computing the open screens again: for another event, filter or option, or for a later state of
//! the recording.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::App;
use crate::ingest::Completeness;
use crate::model::EventId;
use crate::query::View;
use crate::tui::screen::{Adoption, Cover, Renewal};
use crate::tui::shared::Basis;
use crate::work::parallel;

pub struct Later {
    view: Arc<View>,
    default_event: Option<EventId>,
}

impl App {
    pub fn change(&mut self, next: Basis, then: impl FnOnce(&mut Self) + Send + 'static) {
        let doing = match Arc::ptr_eq(&next.view, &self.shared.view) {
            true if next.report == self.shared.settings.report => "Annotating",
            _ => "Weighing the samples",
        };
        self.renew(Some(doing), next, then);
    }

    fn renew(
        &mut self,
        doing: Option<&'static str>,
        next: Basis,
        then: impl FnOnce(&mut Self) + Send + 'static,
    ) {
        let screens = self.layers.iter().map(|layer| layer.screen.renew(&next, &self.shared));
        let renewals = screens.enumerate().filter_map(|(at, renewal)| Some((at, renewal?)));
        let renewals = renewals.collect();
        let work = move |stale: &_| run_together(renewals, stale);
        self.shared.start_for_stack(doing, work, |app, adoptions| {
            adoptions.into_iter().for_each(|(at, adopt)| adopt(&mut *app.layers[at].screen));
            let (shared, Basis { view, report, analysis }) = (&mut app.shared, next);
            (shared.view, shared.settings.report) = (view, report);
            shared.settings.analysis = analysis;
            app.fit();
            then(app);
        });
    }

    /// Takes a later state of the recording, to show it as soon as the user's own work allows.
    pub fn arrive(&mut self, view: View) {
        self.later = Some(Later { default_event: view.event, view: Arc::new(view) });
    }

    pub fn forget_later_state(&mut self) {
        self.later = None;
    }

    pub(super) fn show_later_state(&mut self) {
        // A menu's items are of the state in which it was opened.
        let has_popup = self.top().screen.cover() == Cover::Floating;
        let can_change = self.shared.work.is_idle() && !self.shared.is_frozen && !has_popup;
        let Some(Later { view, default_event }) = self.later.as_mut().filter(|_| can_change) else {
            return;
        };
        let now = &self.shared.view;
        let has_default = !self.shared.settings.keeps_event && !view.sampled_events().is_empty();
        let event = if has_default { *default_event } else { now.event };
        // What an interrupted attempt has computed stays in its view.
        if (view.event, &view.filter, view.inlined) != (event, &now.filter, now.inlined) {
            *view = Arc::new(view.with(event, now.filter.clone(), now.inlined));
        }
        let next = Basis { view: view.clone(), ..self.shared.basis() };
        self.renew(None, next, |app| {
            app.later.take_if(|later| Arc::ptr_eq(&later.view, &app.shared.view));
            if app.shared.view.recording().completeness == Completeness::Whole {
                app.start_downloads();
            }
        });
    }

    /// The screens are about to change in a way that the work on a later state knows nothing of.
    pub(super) fn postpone_later_state(&mut self) {
        if !self.is_busy() {
            self.shared.work.give_up();
        }
    }
}

fn run_together(mut renewals: Vec<(usize, Renewal)>, stale: &AtomicBool) -> Vec<(usize, Adoption)> {
    let Some((at, Renewal(work))) = renewals.pop() else { return Vec::new() };
    if renewals.is_empty() {
        return vec![(at, work(stale))];
    }
    let (mut others, own) = parallel::join(|| run_together(renewals, stale), || work(stale));
    others.push((at, own));
    others
}
