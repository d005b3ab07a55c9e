//! Files that debuginfod brings while the user looks around.

use super::App;
use crate::ingest::{self, Completeness};
use crate::query::View;
use crate::tui::Supply;
use crate::tui::screen::Screen;

use crate::tui::shared::{Effect, Shared};
use crate::tui::work::guarded;
use crate::work::Progress;

impl App {
    pub fn start_downloads(&mut self) {
        let can_reload = self.shared.comparison.is_none()
            && self.shared.view.recording().completeness == Completeness::Whole
            && !matches!(self.shared.supply, Supply::Top(_));
        if !can_reload {
            return;
        }
        let Some(download) = self.shared.view.recording().downloads() else { return };
        if self.shared.message.is_none() {
            self.shared.say("Asking debuginfod for missing files, in the background");
        }
        self.shared.effects.push(Effect::Run(Box::new(|| {
            let found = guarded(download);
            Box::new(|app| match found {
                Ok(found) => app.outdated |= found,
                Err(error) => app.shared.complain(error.to_string()),
            })
        })));
    }

    /// Ids differ from one load to the next, so this waits until only the list is open.
    pub(super) fn reload_if_outdated(&mut self) {
        let is_calm = self.layers.len() == 1 && self.top().prompt.is_none() && !self.is_busy();
        if !is_calm || !std::mem::take(&mut self.outdated) {
            return;
        }
        let (request, old) = (self.shared.settings.request.clone(), self.shared.view.clone());
        let load = move |_: &_| {
            let view = View::new(ingest::load(&request, &Progress::default())?);
            anyhow::Ok(view.with(old.event, old.filter.clone(), old.inlined))
        };
        let show = |_: &mut dyn Screen, shared: &mut Shared, view: anyhow::Result<View>| match view
        {
            Ok(view) => {
                shared.change_then(
                    |next| next.view = view.into(),
                    |_: &mut dyn Screen, shared| {
                        shared.say("Loaded again, with the files from debuginfod");
                    },
                );
            }
            Err(error) => shared.complain(format!("{error:#}")),
        };
        self.shared.start("Loading the files from debuginfod", load, show);
    }
}
