//! Saves what is on screen to a file.

use std::io;

use crate::export::Printer;
use crate::export::html::{self, Contents, Focus};
use crate::files::{Readers, write_whole};
use crate::ingest::Completeness;
use crate::tui::prelude::*;

/// `perf.hist.0`, `perf.hist.1` and so on.
pub fn numbered(stem: &'static str) -> impl Iterator<Item = String> + Send {
    (0..).map(move |number| format!("{stem}.{number}"))
}

pub fn first_free(mut names: impl Iterator<Item = String>) -> String {
    names.find(|name| std::fs::symlink_metadata(name).is_err()).unwrap_or_default()
}

/// Fails if the page that was made of `view` would disclose a file of this machine.
pub fn check_page(view: &View, has_source: bool) -> io::Result<()> {
    let obstacle = view.recording().finder().obstacle_to_page(has_source);
    obstacle.map_or(Ok(()), |why| Err(io::Error::other(why.to_string())))
}

impl Shared {
    /// Refuses to export while the file is still loading, since the numbers would look final.
    pub fn may_export(&mut self) -> bool {
        let is_partial = matches!(self.view.recording().completeness, Completeness::Partial { .. });
        if is_partial {
            self.warn("These numbers are not final; try again once the whole file is read");
        }
        !is_partial
    }

    /// Saves a web page. It has source text only if the pane is set to show that.
    pub fn save_page(&mut self, view: Arc<View>, focus: Focus) {
        let Inputs { report, analysis, .. } = self.inputs.clone();
        let name = self.settings.name.clone();
        let options = self.settings.options;
        let contents = Contents { name, report, analysis, options, focus };
        self.save((0..).map(|number| format!("perf.{number}.html")), move |printer| {
            let page = html::profile(&view, &contents);
            check_page(&view, options.source)?;
            page.write(printer.out)
        });
    }

    /// Writes to the first of `names` that is free, so that no file is ever replaced.
    pub fn save(
        &mut self,
        names: impl Iterator<Item = String> + Send + 'static,
        print: impl FnOnce(&mut Printer) -> io::Result<()> + Send + 'static,
    ) {
        if !self.may_export() {
            return;
        }
        let ascii = self.settings.ascii;
        let work = move |_: &_| {
            let name = first_free(names);
            let written = write_whole(name.as_ref(), Readers::Anyone, |out| {
                print(&mut Printer { out, ascii })
            });
            (name, written)
        };
        self.start("Saving", work, |_: &mut dyn Screen, shared, (name, written)| match written {
            Ok(()) => shared.say(format!("Saved to {name}")),
            Err(error) if error.kind() == io::ErrorKind::Other => {
                shared.warn(format!("Not saved: {error}"));
            }
            Err(error) => shared.warn(format!(
                "Cannot write {name}: {error}; start jittui in a folder that you can write to"
            )),
        });
    }
}
