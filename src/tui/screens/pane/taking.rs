//! Selecting code, and getting it into the clipboard or a file.

use super::Annotator;
use crate::export::Printer;
use crate::export::html::Focus;
use crate::listing::plural;
use crate::tui::keys::actions;
use crate::tui::shared::{Effect, Shared};

/// In bytes. With its ending, it stays within what file systems allow.
const LONGEST_NAME: usize = 200;

actions! {
    pub enum TakeAction => Annotator::take;
    "Annotation: copying" {
        Mark      "v"  "start or drop a selection"
        Copy      "y"  "copy the selection or the loop to the clipboard"
        Save      "P"  "save the function to NAME.annotation"
        SavePage  "U"  "save the function as the web page perf.N.html"
    }
}

impl Annotator {
    fn take(&mut self, action: TakeAction, shared: &mut Shared) {
        match (action, self.pane.instruction()) {
            (TakeAction::Save, _) => self.save(shared),
            (TakeAction::SavePage, _) => {
                let annotation = &self.pane.annotation;
                match annotation.code.routine.function {
                    Some(id) => {
                        shared.save_page(annotation.view.clone(), Focus::Functions(vec![id]))
                    }
                    None => shared.say("A page shows functions of the profile, and this is none"),
                }
            }
            (TakeAction::Mark, here) => self.pane.anchor = self.pane.anchor.xor(here),
            (TakeAction::Copy, _) if !shared.may_pass_numbers_on() => {}
            (TakeAction::Copy, Some(index)) => self.copy(index, shared),
            (TakeAction::Copy, None) => shared.say("There is no code to copy"),
        }
    }

    fn save(&self, shared: &mut Shared) {
        let (annotation, options) = (self.pane.annotation.clone(), shared.settings.options);
        let stem = file_stem(&annotation.code.routine.name);
        let names = (0..).map(move |number| match number {
            0 => format!("{stem}.annotation"),
            _ => format!("{stem}.{number}.annotation"),
        });
        shared.save(names, move |printer| printer.annotation(&annotation, &options));
    }

    /// Copies the selection, or else the loop around the instruction, or else its block.
    fn copy(&mut self, index: usize, shared: &mut Shared) {
        let pane = &mut self.pane;
        let annotation = pane.annotation.clone();
        let block = annotation.code.graph.block_of(index);
        let (range, what) = match (pane.selection(), annotation.code.loops.around(block).next()) {
            (Some(selection), _) => (selection, "selection"),
            (_, Some(id)) => (annotation.code.loops.all[id].extent.clone(), "loop"),
            _ => (annotation.code.graph.blocks[block].clone(), "block"),
        };
        pane.anchor = None;
        let (options, ascii, rows) = (shared.settings.options, shared.settings.ascii, range.len());
        let print = move |_: &_| {
            let mut text = Vec::new();
            let mut printer = Printer { out: &mut text, ascii };
            let printed = printer
                .title(&annotation)
                .and_then(|()| printer.excerpt(&annotation, &options, range));
            printed.expect("writing to memory cannot fail");
            String::from_utf8_lossy(&text).into_owned()
        };
        shared.start("Copying", print, move |_: &mut Self, shared, text| {
            shared.effects.push(Effect::Copy(text));
            shared.say(format!(
                "Sent the {what}, {}, to the terminal's clipboard",
                plural(rows as u64, "instruction")
            ));
        });
    }
}

/// A symbol may hold a path or anything else, and must not choose where the file goes.
pub fn file_stem(symbol: &str) -> String {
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
