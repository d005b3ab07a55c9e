//! The one popup, which floats over a screen: a list to choose from, or a page of text to read.

use std::rc::Rc;

use ratatui::layout::{Constraint, Margin};
use ratatui::widgets::{Block, Clear, Widget};

use crate::listing::{Heat, percent};
use crate::tui::fuzzy::contains;
use crate::tui::prelude::*;

/// The cells that a name may take in a popup's title.
pub const MAX_NAME_IN_TITLE: usize = 40;
const MAX_PAGE_WIDTH: usize = 120;

actions! {
    pub enum PopupAction => Popup::act, Popup::state;
    "Menus and pages" {
        Choose  "Enter Right"  "choose"  [1 "choose"]
        Search  "/"            "show only the rows that have these words"  [1 "search"]
        Back    "Left"         "close"
    }
}

pub const KEYS: &[Section] = &[PopupAction::ALL];

/// A line, and what choosing it does once the popup has closed.
pub type Item = (Line, Option<Rc<dyn Fn(&mut App)>>);

#[derive(Default)]
pub struct Popup {
    pub title: String,
    /// The items that a search looks through, if those are not the ones listed.
    pub searched: Option<Vec<Item>>,
    /// Whether the keys of the screen under it close it and run their action.
    pub passes_keys: bool,
    pub opens_at_its_end: bool,
    items: Vec<Item>,
    query: String,
    /// The indentation of the wrapped rows of a page. A list is not wrapped.
    indent: Option<usize>,
    rows: Vec<Item>,
    /// The width that `rows` were made for, and the row for the cursor if they must be made again.
    laid_out: (Option<usize>, usize),
    cursor: Cursor,
    /// The most room that its rows have needed, so that it holds still during a search.
    size: (usize, usize),
    frame: Rect,
}

impl Shared {
    /// Opens a list with the cursor on `row`, and gives `then` what the user chooses from it.
    pub fn offer<S: Target + ?Sized, T: Clone + 'static>(
        &mut self,
        title: String,
        items: Vec<(Line, T)>,
        row: Option<usize>,
        then: impl Fn(&mut S, &mut Self, T) + Copy + 'static,
    ) {
        let item = |(line, value): (Line, T)| -> Item {
            let run = move |app: &mut App| app.reach(|it, shared| then(it, shared, value.clone()));
            (line, Some(Rc::new(run)))
        };
        let list = Popup::list(title, items.into_iter().map(item).collect());
        self.open(Popup { laid_out: (None, row.unwrap_or(0)), ..list });
    }
}

/// The start of an item that has a share.
pub fn share_cell(share: f64) -> Line {
    let role = if share > 0.0 { Role::Heat(Heat::of(share)) } else { Role::Faint };
    Line::of(role, format!("{:>6}", percent(share))).with(Role::Plain, "  ")
}

impl Popup {
    pub fn list(title: impl Into<String>, items: Vec<Item>) -> Self {
        Self { title: title.into(), items, ..Self::default() }
    }

    pub fn page(title: impl Into<String>, paragraphs: Vec<Line>, indent: usize) -> Self {
        let items = paragraphs.into_iter().map(|line| (line, None)).collect();
        Self { indent: Some(indent), ..Self::list(title, items) }
    }

    fn can_choose(&self, row: usize) -> bool {
        self.rows.get(row).is_some_and(|row| row.1.is_some())
    }

    fn state(&self, action: PopupAction, _: &Shared) -> State {
        State::ready_if(action != PopupAction::Choose || self.can_choose(self.cursor.row()))
    }

    fn act(&mut self, action: PopupAction, shared: &mut Shared) {
        let search = |popup: &mut Self, _: &mut Shared, text: &str| {
            popup.query = text.into();
            popup.laid_out = (None, 0);
        };
        let accept = |popup: &mut Self, shared: &mut Shared, _: &str| popup.choose(shared);
        match action {
            PopupAction::Choose if self.indent.is_none() => self.choose(shared),
            PopupAction::Choose | PopupAction::Back => shared.close(),
            PopupAction::Search => shared.ask_as_typed("Search: ", String::new(), search, accept),
        }
    }

    fn lay_out(&mut self, width: usize) {
        let words = Vec::from_iter(self.query.split_whitespace());
        let items = match &self.searched {
            Some(searched) if !words.is_empty() => searched,
            _ => &self.items,
        };
        let has_all = |it: &&Item| words.iter().all(|word| contains(it.0.as_str(), word).is_some());
        let rows = |(line, choice): &Item| match self.indent {
            Some(indent) => {
                let lines = line.clone().wrap(width, indent.min(width / 2));
                lines.into_iter().map(|line| (line, None)).collect()
            }
            None => vec![(line.clone(), choice.clone())],
        };
        self.rows = items.iter().filter(has_all).flat_map(rows).collect();
        if self.rows.is_empty() {
            self.rows.push((Line::of(Role::Warning, "No row has these words"), None));
        }
        let first = (self.laid_out.1..self.rows.len()).find(|&row| self.can_choose(row));
        let row = first.unwrap_or(self.cursor.visible().start);
        self.cursor.reset(self.rows.len(), row, first.unwrap_or(0));
        let widest = self.rows.iter().map(|row| row.0.width()).fold(self.title.len(), usize::max);
        self.size = (self.size.0.max(widest), self.size.1.max(self.rows.len()));
    }
}

impl Screen for Popup {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn cover(&self) -> Cover {
        Cover::Floating
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let width =
            self.indent.map_or(0, |_| MAX_PAGE_WIDTH.min(room.width.saturating_sub(4).into()));
        if self.laid_out.0.replace(width) != Some(width) {
            self.lay_out(width);
        }
        let length = |wanted: usize, max: u16| Constraint::Length(wanted.min(max.into()) as u16);
        self.frame = room
            .centered(length(self.size.0 + 4, room.width), length(self.size.1 + 2, room.height));
        self.cursor.fit(self.frame.inner(Margin::new(1, 1)));
        if std::mem::take(&mut self.opens_at_its_end) {
            self.cursor.scroll(isize::MAX);
        }
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        let title = Line::of(Role::Title, format!(" {} ", self.title));
        let title = canvas.styled(&title.cut(self.cursor.area().width.into()), Emphasis::None);
        let border = canvas.theme.style(Role::Label, Emphasis::None);
        let mut block = Block::bordered().border_style(border).title(title);
        let visible = self.cursor.visible();
        let len = self.rows.len();
        if visible.len() < len {
            let arrow = if visible.end < len { '↓' } else { '↑' };
            let position = format!(" {arrow} {}-{} of {len} ", visible.start + 1, visible.end);
            block = block.title_bottom(ratatui::text::Line::from(position).right_aligned());
        }
        Clear.render(self.frame, canvas.buffer);
        block.render(self.frame, canvas.buffer);
        for (row, area) in visible.zip(self.frame.inner(Margin::new(2, 1)).rows()) {
            let has_cursor = row == self.cursor.row() && self.indent.is_none();
            let emphasis = if has_cursor { Emphasis::Cursor } else { Emphasis::None };
            canvas.row(area, self.rows[row].0.clone(), emphasis);
        }
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        if self.indent.is_some() {
            return self.cursor.scroll(self.cursor.distance(motion));
        }
        self.cursor.step(motion);
        // The cursor passes over a heading.
        let row = self.cursor.row();
        if !self.can_choose(row) && self.can_choose(row + 1) {
            self.cursor.step(if motion == Motion::Up && row > 0 { motion } else { Motion::Down });
        }
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        self.cursor.mouse(gesture, at);
        match gesture {
            Gesture::Click if !self.frame.contains(at) => shared.close(),
            Gesture::Click if self.cursor.row_at(at).is_some() => self.choose(shared),
            _ => {}
        }
    }

    fn choose(&mut self, shared: &mut Shared) {
        if let Some((_, Some(run))) = self.rows.get(self.cursor.row()).cloned() {
            shared.close();
            shared.defer(move |app| run(app));
        }
    }
}
