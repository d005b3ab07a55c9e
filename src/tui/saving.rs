//! Getting what is on screen into a file.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::screen::Screen;
use super::shared::Shared;
use crate::export::Printer;

impl Shared {
    /// Writes to the first of `names` that is free, so that no file is ever replaced.
    pub fn save(
        &mut self,
        mut names: impl Iterator<Item = String> + Send + 'static,
        print: impl FnOnce(&mut Printer) -> io::Result<()> + Send + 'static,
    ) {
        let ascii = self.settings.ascii;
        let work = move |_: &_| {
            let name =
                names.find(|name| std::fs::symlink_metadata(name).is_err()).unwrap_or_default();
            let written = File::create_new(&name).map(BufWriter::new).and_then(|mut file| {
                print(&mut Printer { out: &mut file, ascii })?;
                file.flush()
            });
            (name, written)
        };
        self.start("Saving", work, |_: &mut dyn Screen, shared, (name, written)| match written {
            Ok(()) => shared.say(format!("Saved to {name}")),
            Err(error) => shared.complain(format!(
                "Cannot write {name}: {error}; start jittui in a folder that you can write to"
            )),
        });
    }
}
