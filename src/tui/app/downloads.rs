//! Files that debuginfod brings while the user looks around.

use std::sync::Arc;

use super::{App, Effect, Overview};
use crate::ingest;
use crate::listing::Report;
use crate::query::View;
use crate::tui::screens::Symbols;
use crate::work::Progress;

impl App {
    pub(super) fn start_downloads(&mut self) {
        let Some(download) = self.view().recording().downloads() else { return };
        if self.message.is_none() {
            self.say("Asking debuginfod for missing files, in the background");
        }
        self.effects.push(Effect::Run(Box::new(|| {
            let found = download();
            Box::new(move |app| app.outdated = found)
        })));
    }

    /// Ids differ from one load to the next, so only what is held by name or number is kept.
    pub(super) fn reload(&mut self) {
        let (request, old) = (self.settings.request.clone(), self.symbols.report.clone());
        let load = move |_: &_| {
            let view = View::new(ingest::load(&request, &Progress::default())?);
            anyhow::Ok(Report::new(
                Arc::new(view.with(old.view.event, old.view.filter.clone(), old.view.inlined)),
                old.options.clone(),
            ))
        };
        self.start("Loading the files from debuginfod", load, |app, report| match report {
            Ok(report) => {
                let query = std::mem::take(&mut app.symbols.query);
                (app.symbols, app.overview) =
                    (Symbols::new(Arc::new(report), app.symbols.direction), Overview::Symbols);
                app.say("Loaded again, with the files from debuginfod");
                app.filter_names(&query);
            }
            Err(error) => app.complain(format!("{error:#}")),
        });
    }
}
