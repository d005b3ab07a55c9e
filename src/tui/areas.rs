//! Where each part of a frame goes. Drawing and the mouse both go by it.

use ratatui::layout::{Constraint, Layout, Rect};

/// From this width on, the source stands beside the code and not above it.
const WIDE: u16 = 150;

/// What takes a part of the room of the main list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Panel {
    None,
    Source,
    /// With the rows that it would like.
    Timeline(usize),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Areas {
    pub whole: Rect,
    pub title: Rect,
    pub filter: Rect,
    /// With its own titles.
    pub panel: Rect,
    pub titles: Rect,
    pub body: Rect,
    pub status: Rect,
    pub footer: Rect,
}

impl Areas {
    pub fn new(whole: Rect, filtered: bool, titled: bool, panel: Panel) -> Self {
        let row = |shown: bool| Constraint::Length(shown.into());
        let roomy = whole.height >= 6;
        let rows = [row(true), row(filtered), Constraint::Fill(1), row(roomy), row(roomy)];
        let [title, filter, main, status, footer] = Layout::vertical(rows).areas(whole);
        let split = |length| [Constraint::Length(length), Constraint::Fill(1)];
        let [panel, main] = match panel {
            Panel::None => [Rect::default(), main],
            Panel::Source if whole.width >= WIDE => {
                Layout::horizontal(split(whole.width / 2)).spacing(1).areas(main)
            }
            Panel::Source => Layout::vertical(split(main.height / 2)).areas(main),
            Panel::Timeline(rows) => {
                Layout::vertical(split(rows.min(usize::from(main.height) * 3 / 5) as u16))
                    .areas(main)
            }
        };
        let [titles, body] =
            Layout::vertical([row(titled && roomy), Constraint::Fill(1)]).areas(main);
        Self { whole, title, filter, panel, titles, body, status, footer }
    }

    /// The panel below its titles.
    pub fn panel_body(&self) -> Rect {
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas::<2>(self.panel)[1]
    }

    /// The frame of a popup whose content is of this size.
    pub fn popup(&self, width: usize, height: usize) -> Rect {
        let room = Rect { height: self.whole.height - self.footer.height, ..self.whole };
        let length = |wanted: usize, most: u16| Constraint::Length(wanted.min(most.into()) as u16);
        room.centered(length(width + 4, room.width), length(height + 2, room.height))
    }
}
