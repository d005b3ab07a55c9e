//! A line to type, in place of the status line.

use std::rc::Rc;

use crossterm::event::KeyCode;

use super::Keystroke;
use super::app::App;
use super::screen::Target;
use super::shared::Shared;

pub struct Prompt {
    pub label: &'static str,
    pub text: String,
    /// Is given the text after each key, and an empty one if the user cancels.
    pub preview: Option<Reader>,
    pub accept: Reader,
}

type Reader = Rc<dyn Fn(&mut App, &str)>;

fn reader<S: Target + ?Sized>(read: impl Fn(&mut S, &mut Shared, &str) + 'static) -> Reader {
    Rc::new(move |app, text| app.reach(|screen, shared| read(screen, shared, text)))
}

impl Shared {
    pub fn ask<S: Target + ?Sized>(
        &mut self,
        label: &'static str,
        accept: impl Fn(&mut S, &mut Self, &str) + 'static,
    ) {
        let prompt = Prompt { label, text: String::new(), preview: None, accept: reader(accept) };
        self.defer(|app| app.top_mut().prompt = Some(prompt));
    }

    /// The screen's cursor can be moved meanwhile.
    pub fn ask_as_typed<S: Target + ?Sized>(
        &mut self,
        label: &'static str,
        text: String,
        preview: impl Fn(&mut S, &mut Self, &str) + 'static,
        accept: impl Fn(&mut S, &mut Self, &str) + 'static,
    ) {
        let prompt = Prompt { label, text, preview: Some(reader(preview)), accept: reader(accept) };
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
                let kept = self
                    .text
                    .trim_end_matches(|c: char| !c.is_alphanumeric())
                    .trim_end_matches(char::is_alphanumeric);
                self.text.truncate(kept.len());
            }
            _ => return false,
        }
        true
    }
}
