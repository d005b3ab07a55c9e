//! The pages that open over a screen: help, the header and the diagnostics.

use super::App;
use crate::listing::{self, Line, Role};
use crate::tui::screens::Popup;

const HELP: &str = "Keys";
const KEYS_WIDTH: usize = 15;

impl App {
    pub(super) fn toggle_help(&mut self) {
        if self.popups.pop_if(|popup| popup.title == HELP).is_some() {
            return;
        }
        let (keymap, screen) = (&self.settings.keymap, self.screen());
        let mut lines = Vec::new();
        for &context in screen.contexts() {
            lines.push((Line::of(Role::Title, context.title()), 0));
            for binding in keymap.in_context(context) {
                let mut line =
                    Line::of(Role::Key, format!(" {} ", keymap.describe(screen, binding)));
                line.pad_to(KEYS_WIDTH).push(Role::Plain, binding.help);
                lines.push((line, KEYS_WIDTH));
            }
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
