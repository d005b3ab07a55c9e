//! The frame that menus, pages and help float in.

use ratatui::layout::{Constraint, Margin, Position, Rect};
use ratatui::widgets::{Block, Clear, Widget};

use super::page::Page;
use crate::listing::{Line, Role};
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Cursor, Gesture};
use crate::tui::keys::{Section, State, actions};
use crate::tui::screen::{Screen, Target};
use crate::tui::shared::Shared;

actions! {
    pub enum PopupAction => act, state;
    "Menus and pages" {
        Choose  "Enter Right"  "choose"  [1 "choose"]
        Back    "Left"         "close"
    }
}

pub const KEYS: &[Section] = &[PopupAction::ALL];

fn state(screen: &dyn Screen, _: PopupAction, _: &Shared) -> State {
    State::ready_if(Page::of(screen).is_none())
}

fn act(screen: &mut dyn Screen, action: PopupAction, shared: &mut Shared) {
    match action {
        PopupAction::Choose => screen.choose(shared),
        PopupAction::Back => screen.leave(shared),
    }
}

pub struct Popup {
    title: String,
    lines: Vec<Line>,
    pub cursor: Cursor,
    /// The most room that its lines have ever needed, so that it holds still as they change.
    width: usize,
    height: usize,
    frame: Rect,
}

impl Popup {
    pub fn new(title: impl Into<String>) -> Self {
        let (title, cursor, frame) = (title.into(), Cursor::default(), Rect::default());
        Self { width: title.len(), height: 0, title, lines: Vec::new(), cursor, frame }
    }

    /// Shows `lines` with the cursor on `row`, at `line` of the frame if it can be.
    pub fn show(&mut self, lines: Vec<Line>, row: usize, line: usize) {
        self.width = lines.iter().map(Line::width).fold(self.width, usize::max);
        self.height = self.height.max(lines.len());
        self.cursor.reset(lines.len(), row, line);
        self.lines = lines;
    }

    pub fn fit(&mut self, room: Rect) {
        let length = |wanted: usize, most: u16| Constraint::Length(wanted.min(most.into()) as u16);
        self.frame =
            room.centered(length(self.width + 4, room.width), length(self.height + 2, room.height));
        self.cursor.fit(self.frame.inner(Margin::new(1, 1)));
    }

    /// Returns whether a row was clicked. A click outside closes the popup.
    pub fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) -> bool {
        if gesture == Gesture::Click && !self.frame.contains(at) {
            shared.close();
        }
        self.cursor.mouse(gesture, at);
        gesture == Gesture::Click && self.cursor.row_at(at).is_some()
    }

    pub fn draw(&self, canvas: &mut Canvas, cursor: Emphasis) {
        let title = Line::of(Role::Title, format!(" {} ", self.title));
        let title = canvas.styled(&title.cut(self.cursor.area().width.into()), Emphasis::None);
        let border = canvas.theme.style(Role::Label, Emphasis::None);
        let mut block = Block::bordered().border_style(border).title(title);
        let (visible, len) = (self.cursor.visible(), self.lines.len());
        if visible.len() < len {
            let arrow = if visible.end < len { '↓' } else { '↑' };
            let position = format!(" {arrow} {}-{} of {len} ", visible.start + 1, visible.end);
            block = block.title_bottom(ratatui::text::Line::from(position).right_aligned());
        }
        Clear.render(self.frame, canvas.buffer);
        block.render(self.frame, canvas.buffer);
        for (row, area) in visible.zip(self.frame.inner(Margin::new(2, 1)).rows()) {
            let emphasis = if row == self.cursor.row() { cursor } else { Emphasis::None };
            canvas.row(area, self.lines[row].clone(), emphasis);
        }
    }
}
