//! A list to choose from, over a screen.

use ratatui::layout::{Position, Rect};

use super::popup::{self, Popup};
use crate::listing::{Heat, Line, Role, percent};
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::Section;
use crate::tui::screen::{Addressee, Cover, Screen};
use crate::tui::shared::{Errand, Shared};

/// The cells that a name may take in the title of a menu.
pub const NAME_IN_TITLE: usize = 50;

struct Menu {
    popup: Popup,
    /// What choosing each row does.
    choices: Vec<Errand>,
}

impl Shared {
    /// Opens a menu, and gives `then` what the user chooses from it.
    pub fn offer<S: Addressee + ?Sized, T: 'static>(
        &mut self,
        title: impl Into<String>,
        items: Vec<(Line, T)>,
        selected: Option<usize>,
        then: impl Fn(&mut S, &mut Self, T) + Copy + 'static,
    ) {
        let (lines, choices): (_, Vec<_>) = items.into_iter().unzip();
        let errand = |choice| -> Errand {
            Box::new(move |app| app.reach(|screen, shared| then(screen, shared, choice)))
        };
        let (mut popup, row) = (Popup::new(title), selected.unwrap_or(0));
        popup.show(lines, row, row);
        self.open(Menu { popup, choices: choices.into_iter().map(errand).collect() });
    }
}

/// The start of an item: its share, in a column.
pub fn weighed(share: f64) -> Line {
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
        shared.errands.extend(self.choices.drain(..).nth(self.popup.cursor.row()));
    }
}
