//! A list to choose from, over a screen.

use ratatui::layout::{Position, Rect};

use super::popup::{self, Popup};
use crate::listing::{Heat, Line, Role, percent};
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::Section;
use crate::tui::screen::{Cover, Screen, Target};
use crate::tui::shared::{Deferred, Shared};

/// The cells that a name may take in the title of a menu.
pub const MAX_NAME_IN_TITLE: usize = 40;

struct Menu {
    popup: Popup,
    /// What choosing each row does.
    choices: Vec<Deferred>,
}

impl Shared {
    /// Opens a menu, and gives `then` what the user chooses from it.
    pub fn offer<S: Target + ?Sized, T: 'static>(
        &mut self,
        title: impl Into<String>,
        items: Vec<(Line, T)>,
        selected: Option<usize>,
        then: impl Fn(&mut S, &mut Self, T) + Copy + 'static,
    ) {
        let (lines, choices): (_, Vec<_>) = items.into_iter().unzip();
        let deferred = |choice| -> Deferred {
            Box::new(move |app| app.reach(|screen, shared| then(screen, shared, choice)))
        };
        let (mut popup, row) = (Popup::new(title), selected.unwrap_or(0));
        popup.show(lines, row, row);
        self.open(Menu { popup, choices: choices.into_iter().map(deferred).collect() });
    }
}

/// The start of an item: its share, in a column.
pub fn share_cell(share: f64) -> Line {
    let mut line = Line::default();
    let role = if share > 0.0 { Role::Heat(Heat::of(share)) } else { Role::Faint };
    line.right(role, percent(share), 6).space(2);
    line
}

impl Screen for Menu {
    fn keys(&self) -> &'static [Section] {
        popup::KEYS
    }

    fn cover(&self) -> Cover {
        Cover::Floating
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        self.popup.fit(room);
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        self.popup.draw(canvas, Emphasis::Cursor);
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.popup.cursor.step(motion);
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        if self.popup.mouse(gesture, at, shared) {
            self.choose(shared);
        }
    }

    fn choose(&mut self, shared: &mut Shared) {
        shared.close();
        shared.deferred.extend(self.choices.drain(..).nth(self.popup.cursor.row()));
    }
}
