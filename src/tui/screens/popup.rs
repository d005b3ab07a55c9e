//! What opens over a screen: a page to read, or a menu to choose from.

use crate::isa::fusion::Core;
use crate::listing::Line;
use crate::model::{FunctionId, Site};
use crate::query::{Condition, Part};
use crate::tui::Action;
use crate::tui::cursor::Cursor;

pub struct Popup {
    pub title: String,
    /// As they are shown, wrapped to the room.
    pub lines: Vec<Line>,
    /// One for each line of a menu, and none for a page.
    pub choices: Vec<Choice>,
    pub cursor: Cursor,
    /// A page's lines, and the indentation of their continuations.
    paragraphs: Vec<(Line, usize)>,
    wrapped_to: usize,
}

#[derive(Clone, Debug)]
pub enum Choice {
    Action(Action),
    Zoom(Vec<Condition>),
    Group(Part),
    Core(&'static Core),
    /// Of the function in the pane.
    Instruction(usize),
    Compilation(FunctionId),
    Callee(FunctionId),
    CallSite(Site),
}

impl Popup {
    pub fn page(title: impl Into<String>, paragraphs: Vec<(Line, usize)>) -> Self {
        let (lines, choices) = (Vec::new(), Vec::new());
        Self {
            title: title.into(),
            lines,
            choices,
            cursor: Cursor::default(),
            paragraphs,
            wrapped_to: usize::MAX,
        }
    }

    pub fn menu(title: impl Into<String>, items: Vec<(Line, Choice)>, selected: usize) -> Self {
        let (lines, choices) = items.into_iter().unzip();
        let mut menu = Self { lines, choices, ..Self::page(title, Vec::new()) };
        menu.cursor.reset(menu.lines.len(), selected, selected);
        menu
    }

    pub fn is_menu(&self) -> bool {
        !self.choices.is_empty()
    }

    pub fn wrap(&mut self, width: usize) {
        if !self.is_menu() && std::mem::replace(&mut self.wrapped_to, width) != width {
            let wrapped = self
                .paragraphs
                .iter()
                .flat_map(|(line, indent)| line.clone().wrap(width, *indent.min(&(width / 2))));
            self.lines = wrapped.collect();
            self.cursor.reset(self.lines.len(), self.cursor.visible().start, 0);
        }
    }

    pub fn width(&self) -> usize {
        self.lines.iter().map(Line::width).max().unwrap_or(0).max(self.title.len() + 2)
    }
}
