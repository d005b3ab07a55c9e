//! Puts role-tagged lines into ratatui's buffer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::Span;
use ratatui::widgets::Widget;

use crate::listing::{self, Line, Role};
use crate::tui::Theme;
use crate::tui::cursor::Cursor;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emphasis {
    #[default]
    None,
    /// The row is selected, or belongs to the cursor of another panel.
    Related,
    Cursor,
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: Theme,
}

impl Canvas<'_> {
    pub fn styled(&self, line: &Line, emphasis: Emphasis) -> ratatui::text::Line<'static> {
        line.spans()
            .map(|(role, text)| Span::styled(text.to_owned(), self.theme.style(role, emphasis)))
            .collect()
    }

    pub fn line(&mut self, area: Rect, line: Line) {
        self.row(area, line, Emphasis::None);
    }

    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        lines.into_iter().zip(area.rows()).for_each(|(line, row)| self.line(row, line));
    }

    /// Draws column titles, and as many of the `legends` as fit at the right end of their row.
    pub fn titles(&mut self, area: Rect, mut titles: Line, legends: Vec<Line>) {
        let mut room = usize::from(area.width).saturating_sub(titles.width() + 1);
        let mut shown = Line::default();
        for legend in legends {
            if let Some(left) = room.checked_sub(legend.width() + 2) {
                room = left;
                shown.space(2).append(legend);
            }
        }
        titles.space(room).append(shown);
        self.line(area, titles);
    }

    /// Fills the first row of `area`.
    pub fn row(&mut self, area: Rect, line: Line, emphasis: Emphasis) {
        let mut line = line.cut(area.width.into());
        line.pad_to(area.width.into());
        self.styled(&line, emphasis).render(area, self.buffer);
        if emphasis == Emphasis::Related && !area.is_empty() {
            self.buffer[(area.x, area.y)]
                .set_char('▌')
                .set_style(self.theme.style(Role::Key, emphasis));
        }
    }

    /// The visible rows of a list, with a scroll bar if there are more.
    pub fn list(&mut self, cursor: Cursor, focused: bool, line: impl Fn(usize) -> Line) {
        let text = self.scroll_bar(cursor);
        for (row, area) in cursor.visible().zip(text.rows()) {
            let emphasis = match row == cursor.row() {
                true if focused => Emphasis::Cursor,
                true => Emphasis::Related,
                false => Emphasis::None,
            };
            self.row(area, line(row), emphasis);
        }
    }

    /// Draws the bar in the last column if it is needed, and returns the rest of the list's area.
    pub fn scroll_bar(&mut self, cursor: Cursor) -> Rect {
        let area = cursor.area();
        let visible = cursor.visible();
        let height = usize::from(area.height);
        if visible.len() == cursor.len() || area.is_empty() {
            return area;
        }
        let thumb =
            visible.start * height / cursor.len()..(visible.end * height).div_ceil(cursor.len());
        for (cell, row) in area.rows().enumerate() {
            let (glyph, role) =
                if thumb.contains(&cell) { ('┃', Role::Label) } else { (' ', Role::Plain) };
            self.buffer[(area.right() - 1, row.y)]
                .set_char(glyph)
                .set_style(self.theme.style(role, Emphasis::None));
        }
        Rect { width: area.width - 1, ..area }
    }

    /// Draws wrapped text in place of a list.
    pub fn paragraphs(&mut self, area: Rect, paragraphs: Vec<Line>) {
        let area = area.inner(Margin::new(2, 1));
        let lines =
            paragraphs.into_iter().flat_map(|paragraph| paragraph.wrap(area.width.into(), 0));
        self.lines(area, lines);
    }

    /// Says why a list is empty, if it is.
    pub fn explain(&mut self, area: Rect, why: Option<String>) {
        self.paragraphs(area, Vec::from_iter(why.map(|why| Line::of(Role::Warning, why))));
    }

    pub fn make_ascii(&mut self) {
        for cell in &mut self.buffer.content {
            if let Ok(glyph) = cell.symbol().parse() {
                cell.set_char(listing::ascii(glyph));
            }
        }
    }
}
