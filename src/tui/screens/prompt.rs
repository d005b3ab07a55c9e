//! A line to type, in place of the status line.

use crossterm::event::KeyCode;

use crate::tui::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    FilterNames,
    MarkFrames,
    Search { backward: bool },
    GoTo,
    Limit,
}

pub struct Prompt {
    pub question: Question,
    pub text: String,
}

impl Prompt {
    pub fn label(&self) -> &'static str {
        match self.question {
            Question::FilterNames => "Filter: ",
            Question::MarkFrames | Question::Search { backward: false } => "Search: ",
            Question::Search { backward: true } => "Search backward: ",
            Question::GoTo => "Offset or address, in hex: ",
            Question::Limit => "Hide rows below, in percent: ",
        }
    }

    /// Applies `key` if it edits the text.
    pub fn edit(&mut self, key: Key) -> bool {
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
