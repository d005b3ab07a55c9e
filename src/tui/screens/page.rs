//! Text to read, over a screen.

use ratatui::layout::{Position, Rect};

use super::popup::{self, Popup};
use crate::listing::Line;
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::Section;
use crate::tui::screen::{Cover, Screen};
use crate::tui::shared::Shared;

const MAX_WIDTH: usize = 120;

pub struct Page {
    title: String,
    paragraphs: Vec<Line>,
    /// The indentation of all rows of a paragraph but the first.
    indent: usize,
    popup: Popup,
    wrapped_to: Option<usize>,
    opens_at_its_end: bool,
}

impl Page {
    pub fn new(title: impl Into<String>, paragraphs: Vec<Line>, indent: usize) -> Self {
        let (title, popup) = (title.into(), Popup::new(""));
        Self { title, paragraphs, indent, popup, wrapped_to: None, opens_at_its_end: false }
    }

    pub fn at_its_end(self) -> Self {
        Self { opens_at_its_end: true, ..self }
    }
}

impl Screen for Page {
    fn keys(&self) -> &'static [Section] {
        popup::KEYS
    }

    fn cover(&self) -> Cover {
        Cover::Floating
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let width = usize::from(room.width).saturating_sub(4).min(MAX_WIDTH);
        if self.wrapped_to.replace(width) != Some(width) {
            let wrap = |line: Line| line.wrap(width, self.indent.min(width / 2));
            let top = self.popup.cursor.visible().start;
            self.popup = Popup::new(&self.title);
            self.popup.show(self.paragraphs.iter().cloned().flat_map(wrap).collect(), top, 0);
        }
        self.popup.fit(room);
        if std::mem::take(&mut self.opens_at_its_end) {
            self.popup.cursor.scroll(isize::MAX);
        }
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        self.popup.draw(canvas, Emphasis::None);
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.popup.cursor.scroll(self.popup.cursor.distance(motion));
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        self.popup.mouse(gesture, at, shared);
    }

    fn choose(&mut self, shared: &mut Shared) {
        shared.close();
    }
}
