//! The source panel beside the code. The keys move the cursor of one of the two, and the other
//! cursor follows.

use crate::analysis::Annotation;
use crate::listing::{SourceRow, SourceView};
use crate::tui::prelude::*;

pub struct SourcePanel {
    pub view: SourceView,
    pub cursor: Cursor,
    pub titles: Rect,
    /// Whether the keys move this cursor, and not the code's.
    pub focused: bool,
    /// The instruction that this cursor last followed.
    followed: Option<usize>,
}

impl SourcePanel {
    /// Returns `None` if the function has no lines.
    pub fn new(annotation: &Annotation, focused: bool) -> Option<Self> {
        let view = SourceView::new(annotation, annotation.sources.as_ref()?);
        let mut cursor = Cursor::default();
        cursor.reset(view.rows.len(), 0, 0);
        let titles = Rect::default();
        (!view.rows.is_empty()).then_some(Self { view, cursor, titles, focused, followed: None })
    }

    /// The panel for other weights of the same function. The cursor stays, unless the rows have
    /// changed.
    pub fn reweighed(self, annotation: &Annotation) -> Option<Self> {
        let new = Self::new(annotation, self.focused)?;
        Some(if new.cursor.len() == self.cursor.len() {
            Self { view: new.view, ..self }
        } else {
            new
        })
    }

    pub fn fit(&mut self, room: Rect) {
        let [titles, body] = titled(room);
        self.titles = titles;
        self.cursor.fit(body);
    }

    /// Moves to the line of the instruction, if the code's cursor has moved on its own.
    pub fn follow(&mut self, annotation: &Annotation, index: usize) {
        let before = self.followed.replace(index);
        if before != Some(index)
            && let Some(&row) = self.view.rows_of(annotation, index).first()
        {
            self.cursor.jump(row);
            if before.is_none() {
                self.cursor.frame(row..row + 1);
            }
        }
    }

    /// The instruction that the code's cursor should go to, after this cursor has moved.
    pub fn lead(&mut self) -> Option<usize> {
        let SourceRow::Line(_, cost) = self.view.rows.get(self.cursor.row())? else { return None };
        self.followed = cost.hottest.or(self.followed);
        cost.hottest
    }

    /// Goes to the next hottest line or the next hotter; with `None`, to the hottest.
    pub fn step_by_heat(&mut self, forward: Option<bool>) {
        let order = self.view.by_heat();
        let current = order.iter().position(|&row| row == self.cursor.row());
        let next = forward.map_or(0, |forward| round(current, forward, order.len()));
        if let Some(&row) = order.get(next) {
            self.cursor.jump(row);
        }
    }
}
