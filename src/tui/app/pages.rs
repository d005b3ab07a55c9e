//! The pages that open over a screen: help, the header and the diagnostics.

use super::App;
use crate::listing::{self, Line, Role};
use crate::tui::bindings::Screen;
use crate::tui::screens::Popup;

const HELP: &str = "Keys";
const KEYS_WIDTH: usize = 15;

const SIGNS: [(&str, &str); 7] = [
    ("↑ ↓", "a jump up or down, whose edge is drawn to the left"),
    ("→ ←", "a call or a jump out of the function; a return"),
    ("├── ├╌╌", "a pair that the core fuses; one that it likely fuses"),
    ("loop 57%", "the head of a loop, and its share with its inner loops"),
    ("9% beneath", "the share of the event in what a call calls"),
    ("⋯", "folded code, which has no samples"),
    ("░▒▓█", "where the samples are, along the scroll bar"),
];

/// A line of help, and its indent when wrapped.
fn entry(keys: &str, meaning: &str) -> (Line, usize) {
    let mut line = Line::of(Role::Key, format!(" {keys} "));
    line.pad_to(KEYS_WIDTH).push(Role::Plain, meaning);
    (line, KEYS_WIDTH)
}

impl App {
    pub(super) fn toggle_help(&mut self) {
        if self.popups.pop_if(|popup| popup.title == HELP).is_some() {
            return;
        }
        let (keymap, screen) = (&self.settings.keymap, self.screen());
        let mut lines = Vec::new();
        for &context in screen.contexts() {
            lines.push((Line::of(Role::Title, context.title()), 0));
            let bindings = keymap.in_context(context);
            lines.extend(
                bindings.map(|binding| entry(&keymap.describe(screen, binding), binding.help)),
            );
            lines.push((Line::default(), 0));
        }
        if screen == Screen::Pane {
            lines.push((Line::of(Role::Title, "Signs"), 0));
            lines.extend(SIGNS.map(|(sign, meaning)| entry(sign, meaning)));
            lines.push((Line::default(), 0));
        }
        lines.push((
            Line::of(Role::Faint, "The wheel scrolls, a click selects, and a second click opens."),
            0,
        ));
        self.popups.push(Popup::page(HELP, lines));
    }

    pub(super) fn show_header(&mut self) {
        let fields = &self.view().profile().header.fields;
        let width = fields.iter().map(|(name, _)| name.len()).max().unwrap_or(0).min(20) + 2;
        let field = |(name, value): &(String, String)| {
            let mut line = Line::of(Role::Label, format!("{name} "));
            line.pad_to(width).push(Role::Plain, value);
            (line, width)
        };
        if fields.is_empty() {
            return self.say("This file has no header");
        }
        self.popups.push(Popup::page("Header", fields.iter().map(field).collect()));
    }

    pub(super) fn show_diagnostics(&mut self) {
        let view = self.view();
        let paragraph = |diagnostic| {
            [(Line::default(), 0), (listing::describe_diagnostic(view, diagnostic), 2)]
        };
        let lines: Vec<_> = view.profile().diagnostics.iter().flat_map(paragraph).skip(1).collect();
        if lines.is_empty() {
            return self.say("Everything was resolved");
        }
        self.popups.push(Popup::page("Diagnostics", lines));
    }
}
