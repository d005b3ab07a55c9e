//! Downloads missing files from debuginfod while the user looks around.

use crate::ingest::{self, Completeness};
use crate::tui::SampleSource;

use crate::tui::prelude::*;

use crate::work::Progress;

impl App {
    pub fn start_downloads(&mut self) {
        let can_reload = self.shared.comparison.is_none()
            && self.shared.view.recording().completeness == Completeness::Whole
            && !matches!(self.shared.supply, SampleSource::Top(_));
        if !can_reload {
            return;
        }
        let Some(download) = self.shared.view.recording().downloads() else { return };
        if self.shared.message.is_none() {
            self.shared.say("Asking debuginfod for missing files, in the background");
        }
        self.shared.run_aside(download, |app, found| app.outdated |= found);
    }

    /// Loads the recording again with the downloaded files. Ids differ from one load to the next, so
    /// this waits until only the list is open.
    pub(super) fn reload_if_outdated(&mut self) {
        let can_reload = self.layers.len() == 1 && self.top().prompt.is_none() && !self.is_busy();
        if !can_reload || !std::mem::take(&mut self.outdated) {
            return;
        }
        let request = self.shared.settings.request.clone();
        let old = self.shared.view.clone();
        let load = move |_: &_| {
            let view = View::new(ingest::load(&request, &Progress::default())?);
            anyhow::Ok(view.like(&old, old.event))
        };
        let show = |_: &mut dyn Screen, shared: &mut Shared, view: anyhow::Result<View>| match view
        {
            Ok(view) => {
                shared.change_view(view);
                shared.say("Loaded again, with the files from debuginfod");
            }
            Err(error) => shared.warn(format!("{error:#}")),
        };
        self.shared.start("Loading the files from debuginfod", load, show);
    }
}
