//! A line to type, in place of the status line.

use std::rc::Rc;

use crossterm::event::KeyCode;

use super::Keystroke;
use crate::tui::prelude::*;

pub struct Prompt {
    pub label: &'static str,
    pub text: String,
    /// This is called with the text after each key, and with an empty text if the user cancels.
    pub preview: Option<Callback>,
    pub accept: Callback,
}

type Callback = Rc<dyn Fn(&mut App, &str)>;

fn callback<S: Target + ?Sized>(read: impl Fn(&mut S, &mut Shared, &str) + 'static) -> Callback {
    Rc::new(move |app, text| app.reach(|screen, shared| read(screen, shared, text)))
}

impl Shared {
    pub fn ask<S: Target + ?Sized>(
        &mut self,
        label: &'static str,
        accept: impl Fn(&mut S, &mut Self, &str) + 'static,
    ) {
        let prompt = Prompt { label, text: String::new(), preview: None, accept: callback(accept) };
        self.defer(|app| app.top_mut().prompt = Some(prompt));
    }

    /// Asks for a text, and calls `preview` after each key. The screen's cursor can still be moved.
    pub fn ask_as_typed<S: Target + ?Sized>(
        &mut self,
        label: &'static str,
        text: String,
        preview: impl Fn(&mut S, &mut Self, &str) + 'static,
        accept: impl Fn(&mut S, &mut Self, &str) + 'static,
    ) {
        let prompt =
            Prompt { label, text, preview: Some(callback(preview)), accept: callback(accept) };
        self.defer(|app| app.top_mut().prompt = Some(prompt));
    }
}

impl Prompt {
    /// Applies `key` if it edits the text.
    pub fn edit(&mut self, key: Keystroke) -> bool {
        match (key.typed(), key.code, key.control) {
            (Some(c), ..) => self.text.push(c),
            (_, KeyCode::Backspace, _) => drop(self.text.pop()),
            (_, KeyCode::Char('u'), true) => self.text.clear(),
            (_, KeyCode::Char('w'), true) => {
                let word = self.text.trim_end_matches(|c: char| !c.is_alphanumeric());
                self.text.truncate(word.trim_end_matches(char::is_alphanumeric).len());
            }
            _ => return false,
        }
        true
    }
}
