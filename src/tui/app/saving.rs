//! Getting what is on screen into a file or the clipboard.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::{App, Effect};
use crate::export::Printer;
use crate::listing::plural;

/// In bytes. With its ending, it stays within what file systems allow.
const LONGEST_NAME: usize = 200;

impl App {
    pub(super) fn save_list(&mut self) {
        let (report, shown) = (self.symbols.report.clone(), self.symbols.shown().to_vec());
        let names = (0..).map(|number| format!("perf.hist.{number}"));
        self.save(names, move |printer| {
            printer.report(&report, shown.iter().map(|&entry| &report.entries[entry]), None, true)
        });
    }

    pub(super) fn save_annotation(&mut self) {
        let Some(annotation) = self.pane.as_ref().map(|pane| pane.annotation.clone()) else {
            return;
        };
        let (options, stem) = (self.settings.options, file_stem(&annotation.code.routine.name));
        let names = (0..).map(move |number| match number {
            0 => format!("{stem}.annotation"),
            _ => format!("{stem}.{number}.annotation"),
        });
        self.save(names, move |printer| printer.annotation(&annotation, &options));
    }

    /// Writes to the first of `names` that is free, so that no file is ever replaced.
    fn save(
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
        self.start("Saving", work, |app, (name, written)| match written {
            Ok(()) => app.say(format!("Saved to {name}")),
            Err(error) => app.complain(format!(
                "Cannot write {name}: {error}; start jittui in a folder that you can write to"
            )),
        });
    }

    /// Copies the selection, or else the loop around the instruction, or else its block.
    pub(super) fn copy(&mut self, index: usize) {
        let Some(pane) = &mut self.pane else { return };
        let annotation = pane.annotation.clone();
        let block = annotation.code.graph.block_of(index);
        let (range, what) = match (pane.selection(), annotation.code.loops.around(block).next()) {
            (Some(selection), _) => (selection, "selection"),
            (_, Some(id)) => (annotation.code.loops.all[id].extent.clone(), "loop"),
            _ => (annotation.code.graph.blocks[block].clone(), "block"),
        };
        pane.anchor = None;
        let (options, ascii, rows) = (self.settings.options, self.settings.ascii, range.len());
        let print = move |_: &_| {
            let mut text = Vec::new();
            let mut printer = Printer { out: &mut text, ascii };
            let printed = printer
                .title(&annotation)
                .and_then(|()| printer.excerpt(&annotation, &options, range));
            printed.expect("writing to memory cannot fail");
            String::from_utf8_lossy(&text).into_owned()
        };
        self.start("Copying", print, move |app, text| {
            app.effects.push(Effect::Copy(text));
            app.say(format!(
                "Sent the {what}, {}, to the terminal's clipboard",
                plural(rows as u64, "instruction")
            ));
        });
    }
}

/// A symbol may hold a path or anything else, and must not choose where the file goes.
fn file_stem(symbol: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "_.-@".contains(c) { c } else { '_' };
    let stem: String =
        symbol.trim_start_matches(['.', '-']).chars().map(safe).take(LONGEST_NAME).collect();
    if stem.is_empty() { "function".into() } else { stem }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_symbol_becomes_a_plain_file_name() {
        let stems =
            ["JS:*fib /opt/a.js:2", "../../x", ".ktime_get", "-rf", ""].map(super::file_stem);
        assert_eq!(stems, ["JS__fib__opt_a.js_2", "_.._x", "ktime_get", "rf", "function"]);
    }
}
