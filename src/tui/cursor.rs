//! A cursor in a list of rows, and the part of the list that is on screen.

use std::ops::Range;

use crate::tui::prelude::*;

actions! {
    pub enum Motion => <dyn Screen>::step;
    "Moving" {
        Up            "Up"          "up"
        Down          "Down"        "down"
        PageUp        "PgUp"        "a page up"
        PageDown      "PgDn Space"  "a page down"
        HalfPageUp    "Ctrl-U"      "half a page up"
        HalfPageDown  "Ctrl-D"      "half a page down"
        Top           "Home"        "to the top"
        Bottom        "End"         "to the bottom"
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gesture {
    Click,
    Drag,
    Release,
    /// The wheel was turned, by this many rows.
    Wheel(isize),
}

/// This many rows are kept in view above and below the cursor.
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
    area: Rect,
}

impl Cursor {
    pub fn row(self) -> usize {
        self.row
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn visible(self) -> Range<usize> {
        self.top..self.len.min(self.top + self.height())
    }

    /// How far below the top of the screen the cursor is.
    pub fn line(self) -> usize {
        self.row - self.top
    }

    pub fn area(self) -> Rect {
        self.area
    }

    fn height(self) -> usize {
        self.area.height.into()
    }

    pub fn fit(&mut self, area: Rect) {
        if std::mem::replace(&mut self.area, area).height != area.height {
            self.settle(0);
            if self.line() + 1 == self.height() {
                self.top += self.height() / 2;
                self.settle(0);
            }
        }
    }

    /// Starts a new list of `len` rows. The cursor goes to `row`, at `line` of the screen if it can.
    pub fn reset(&mut self, len: usize, row: usize, line: usize) {
        *self = Self { row, top: row.saturating_sub(line), len, ..*self };
        self.settle(0);
    }

    /// Updates a list whose rows have moved, with the cursor on `row` if that is given. It scrolls as
    /// little as it can.
    pub fn follow(&mut self, len: usize, row: Option<usize>) {
        self.len = len;
        self.row = row.unwrap_or(self.row);
        self.settle(0);
    }

    /// Goes to `row`, which is centred unless it is on screen already.
    pub fn jump(&mut self, row: usize) {
        if !self.visible().contains(&row) {
            self.top = row.saturating_sub(self.height() / 2);
        }
        self.row = row;
        self.settle(MARGIN);
    }

    /// Scrolls to show all of `rows`. If they are too many, it shows their start or their end,
    /// whichever fits on screen with the cursor.
    pub fn frame(&mut self, rows: Range<usize>) {
        if let Some(spare) = self.height().checked_sub(rows.len()) {
            self.top = rows.start.saturating_sub(spare / 2);
        } else if rows.end + MARGIN < self.row + self.height() {
            self.top = self.top.max(rows.end + 1 - self.height());
        } else if self.row + MARGIN < rows.start + self.height() {
            self.top = self.top.min(rows.start.saturating_sub(1));
        }
        self.settle(0);
    }

    pub fn row_at(self, at: Position) -> Option<usize> {
        let row = self.area.contains(at).then(|| self.top + usize::from(at.y - self.area.y));
        row.filter(|row| self.visible().contains(row))
    }

    /// The wheel scrolls and a click selects. Returns whether the click was on the row already
    /// selected.
    pub fn mouse(&mut self, gesture: Gesture, at: Position) -> bool {
        match (gesture, self.row_at(at)) {
            (Gesture::Click, Some(row)) => return std::mem::replace(&mut self.row, row) == row,
            (Gesture::Wheel(rows), _) => self.scroll(rows),
            _ => {}
        }
        false
    }

    /// Scrolls, and moves the cursor only to keep it in view. At either end, only the cursor moves.
    pub fn scroll(&mut self, rows: isize) {
        let top = self.top.saturating_add_signed(rows).min(self.len.saturating_sub(self.height()));
        self.row = if top == self.top {
            self.row.saturating_add_signed(rows)
        } else {
            self.row.clamp(top, top + self.height().saturating_sub(1))
        };
        self.top = top;
        self.settle(0);
    }

    pub fn step(&mut self, motion: Motion) {
        let rows = self.distance(motion);
        self.row = self.row.saturating_add_signed(rows);
        if !matches!(motion, Motion::Up | Motion::Down) {
            self.top = self.top.saturating_add_signed(rows);
        }
        self.settle(MARGIN);
    }

    pub fn distance(self, motion: Motion) -> isize {
        let page = self.height().saturating_sub(1).max(1) as isize;
        match motion {
            Motion::Up => -1,
            Motion::Down => 1,
            Motion::PageUp => -page,
            Motion::PageDown => page,
            Motion::HalfPageUp => -(page + 1) / 2,
            Motion::HalfPageDown => (page + 1) / 2,
            Motion::Top => isize::MIN,
            Motion::Bottom => isize::MAX,
        }
    }

    fn settle(&mut self, margin: usize) {
        self.row = self.row.min(self.len.saturating_sub(1));
        self.top = self.top.min(self.row);
        // Until the list has been given its room, there is nothing to keep in view.
        let height = self.height();
        if height == 0 {
            return;
        }
        let margin = margin.min((height - 1) / 2);
        let tops = (self.row + margin + 1).saturating_sub(height)..=self.row.saturating_sub(margin);
        self.top = self.top.clamp(*tops.start(), *tops.end()).min(self.len.saturating_sub(height));
    }
}
