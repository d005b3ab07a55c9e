//! Selects code, and copies it to the clipboard or saves it to a file.

use std::fmt::Write;

use super::Pane;
use crate::export::html::Focus;
use crate::listing::{self, diff, plural};
use crate::tui::prelude::*;

/// In bytes. With its extension, a file name then stays within what file systems allow.
const MAX_NAME_LEN: usize = 200;

actions! {
    pub enum CopyAction => Pane::take, Pane::copy_state;
    "Annotation: copying" {
        Mark      "v"  "start or drop a selection"
        Copy      "y"  "copy the selection or the loop to the clipboard"  [8 "copy"]
        Save      "P"  "save the listing to NAME.annotation or NAME.diff"
        SavePage  "U"  "save the function as the web page perf.N.html"
    }
}

impl Pane {
    fn copy_state(&self, action: CopyAction, _: &Shared) -> State {
        match action {
            CopyAction::Mark | CopyAction::Copy if self.spot().is_none() => {
                State::Refused("There is no code to copy")
            }
            CopyAction::SavePage if self.code.pair().is_some() => {
                State::Refused("jittui diff --html writes a page of a comparison")
            }
            CopyAction::SavePage if self.code.latest().code.function_ref.function.is_none() => {
                State::Refused("A page shows only functions that have samples")
            }
            _ => State::Ready,
        }
    }

    fn take(&mut self, action: CopyAction, shared: &mut Shared) {
        let code = self.code.clone();
        let options = self.options;
        let function_ref = &code.latest().code.function_ref;
        let focus = Focus::Functions(Vec::from_iter(function_ref.function));
        match action {
            CopyAction::Mark => self.anchor = self.anchor.xor(self.current_step()),
            CopyAction::Copy => self.copy(shared),
            CopyAction::SavePage => shared.save_page(code.latest().view.clone(), focus),
            CopyAction::Save => {
                let stem = file_stem(&function_ref.name);
                let extension = if code.pair().is_some() { "diff" } else { "annotation" };
                let names = (0..).map(move |number| match number {
                    0 => format!("{stem}.{extension}"),
                    _ => format!("{stem}.{number}.{extension}"),
                });
                shared.save(names, move |printer| match code.pair() {
                    Some(pair) => printer.function_pair(pair, &options),
                    None => printer.annotation(code.latest(), &options),
                });
            }
        }
    }

    /// Copies the selection, or else the loop around the cursor, or else its block.
    fn copy(&mut self, shared: &mut Shared) {
        if !shared.may_export() {
            return;
        }
        let Some(spot) = self.spot() else { return };
        let graph = &spot.annotation.code.graph;
        let (steps, what) = match (self.selection(), self.loop_at_cursor()) {
            (Some(steps), _) => (steps, "selection"),
            (_, Some(steps)) => (steps, "loop"),
            _ => (self.steps_of(spot.side, &graph.blocks[graph.block_of(spot.index)]), "block"),
        };
        self.anchor = None;
        let size = plural(steps.len() as u64, "instruction");
        let code = self.code.clone();
        let options = self.options;
        let ascii = shared.settings.ascii;
        let print = move |_: &_| {
            let title = code.pair().map_or_else(|| code.latest().title(), diff::pair_title);
            let mut text = format!("{title}\n");
            let add = |line: Line| writeln!(text, "{line}");
            _ = match code.pair() {
                Some(pair) => pair.excerpt(&options, steps, None, add),
                None => code.latest().excerpt(&options, steps, add),
            };
            if ascii { text.chars().map(listing::ascii).collect() } else { text }
        };
        shared.start("Copying", print, move |_: &mut Self, shared, text| {
            shared.effects.push(Effect::Copy(text));
            shared.say(format!("Sent the {what}, {size}, to the terminal's clipboard"));
        });
    }
}

/// A symbol may hold a path or anything else, and must not choose where the file goes.
fn file_stem(symbol: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "_.-@".contains(c) { c } else { '_' };
    let stem: String =
        symbol.trim_start_matches(['.', '-']).chars().map(safe).take(MAX_NAME_LEN).collect();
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
