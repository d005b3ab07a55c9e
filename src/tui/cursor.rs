//! A cursor in a list of rows, and the part of the list that is on screen.

use std::ops::Range;

use super::Action;

/// Rows kept in view beyond the cursor.
const MARGIN: usize = 2;

/// The position after or before `current` in a ring of `len`, or the first if there is no current one.
pub fn round(current: Option<usize>, forward: bool, len: usize) -> usize {
    current.map_or(0, |at| (at + if forward { 1 } else { len - 1 }) % len)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    row: usize,
    top: usize,
    len: usize,
    height: usize,
}

impl Cursor {
    pub fn row(self) -> usize {
        self.row
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn visible(self) -> Range<usize> {
        self.top..self.len.min(self.top + self.height)
    }

    /// How far below the top of the screen the cursor is.
    pub fn line(self) -> usize {
        self.row - self.top
    }

    pub fn set_height(&mut self, height: usize) {
        if height != self.height {
            self.height = height;
            self.settle(0);
            if self.line() + 1 == height {
                self.top += height / 2;
                self.settle(0);
            }
        }
    }

    /// For a new list: puts the cursor on `row`, at `line` of the screen if it can.
    pub fn reset(&mut self, len: usize, row: usize, line: usize) {
        *self = Self { row, top: row.saturating_sub(line), len, ..*self };
        self.settle(0);
    }

    /// Goes to `row`, which is centred unless it is on screen already.
    pub fn jump(&mut self, row: usize) {
        if !self.visible().contains(&row) {
            self.top = row.saturating_sub(self.height / 2);
        }
        self.row = row;
        self.settle(MARGIN);
    }

    /// Scrolls to show all of `rows` or, if they are too many, the end of them that can be shown
    /// with the cursor.
    pub fn frame(&mut self, rows: Range<usize>) {
        if let Some(spare) = self.height.checked_sub(rows.len()) {
            self.top = rows.start.saturating_sub(spare / 2);
        } else if rows.end + MARGIN < self.row + self.height {
            self.top = self.top.max(rows.end + 1 - self.height);
        } else if self.row + MARGIN < rows.start + self.height {
            self.top = self.top.min(rows.start.saturating_sub(1));
        }
        self.settle(0);
    }

    /// Selects the row at `line` of the screen. Returns whether it was selected already, or `None`
    /// if there is no row.
    pub fn click(&mut self, line: usize) -> Option<bool> {
        let row = Some(self.top + line).filter(|row| self.visible().contains(row))?;
        Some(std::mem::replace(&mut self.row, row) == row)
    }

    /// Moves the screen, and the cursor no more than it must. At an end, the cursor moves instead.
    pub fn scroll(&mut self, rows: isize) {
        let top = self.top.saturating_add_signed(rows).min(self.len.saturating_sub(self.height));
        self.row = if top == self.top {
            self.row.saturating_add_signed(rows)
        } else {
            self.row.clamp(top, top + self.height.saturating_sub(1))
        };
        self.top = top;
        self.settle(0);
    }

    /// Applies `action` if it is a movement.
    pub fn apply(&mut self, action: Action) -> bool {
        let Some(rows) = self.distance(action) else { return false };
        self.row = self.row.saturating_add_signed(rows);
        if !matches!(action, Action::Up | Action::Down) {
            self.top = self.top.saturating_add_signed(rows);
        }
        self.settle(MARGIN);
        true
    }

    /// How many rows `action` moves, if it is a movement.
    pub fn distance(self, action: Action) -> Option<isize> {
        let page = self.height.saturating_sub(1).max(1) as isize;
        Some(match action {
            Action::Up => -1,
            Action::Down => 1,
            Action::PageUp => -page,
            Action::PageDown => page,
            Action::HalfPageUp => -(page + 1) / 2,
            Action::HalfPageDown => (page + 1) / 2,
            Action::Top => isize::MIN,
            Action::Bottom => isize::MAX,
            _ => return None,
        })
    }

    fn settle(&mut self, margin: usize) {
        self.row = self.row.min(self.len.saturating_sub(1));
        self.top = self.top.min(self.row);
        // Until the list has been given its room, there is nothing to keep in view.
        let Some(height) = Some(self.height).filter(|&height| height > 0) else { return };
        let margin = margin.min((height - 1) / 2);
        let tops = (self.row + margin + 1).saturating_sub(height)..=self.row.saturating_sub(margin);
        self.top = self.top.clamp(*tops.start(), *tops.end()).min(self.len.saturating_sub(height));
    }
}
