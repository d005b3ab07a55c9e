//! Drawing a pane.

use ratatui::layout::Rect;

use super::Pane;
use crate::listing::{Heat, Line, Painter, Role, Row, Viewport};
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::fuzzy::contains;

impl Pane {
    /// `notes` stand to the right of the column titles.
    pub fn draw(&self, canvas: &mut Canvas, focused: bool, notes: Line) {
        let (annotation, options, body) = (&*self.annotation, &self.options, self.cursor.area());
        if annotation.code.instructions.is_empty() {
            return canvas.paragraphs(self.titles.union(body), annotation.explain_absence());
        }
        let mut area = canvas.scroll_bar(self.cursor);
        if area != body && area.width > 0 {
            area.width -= 1;
            draw_heat_map(canvas, Rect { x: area.right(), width: 1, ..area }, self);
        }
        let viewport = Viewport {
            cursor: self.instruction().filter(|_| matches!(self.row(), Some(Row::Instruction(_)))),
            register: self.register,
            inputs: self.inputs,
            visible: Some(self.cursor.visible()),
            width: Some(area.width.into()),
        };
        let painter = Painter::new(annotation, &self.layout, options, viewport);
        canvas.line(self.titles, with_legend(painter.titles(), notes, self));

        let source_has_keys = self.source.as_ref().is_some_and(|source| source.focused);
        let selection = self.selection().unwrap_or_default();
        let of_source_line = |index| {
            self.source.as_ref().is_some_and(|source| {
                source.view.rows_of(annotation, index).contains(&source.cursor.row())
            })
        };
        for (row, area) in self.cursor.visible().zip(area.rows()) {
            let index = self.layout.rows[row].instruction();
            let emphasis = match row == self.cursor.row() {
                true if focused && !source_has_keys => Emphasis::Cursor,
                true if !focused => Emphasis::Related,
                _ if selection.contains(&index) || of_source_line(index) => Emphasis::Related,
                _ => Emphasis::None,
            };
            canvas.row(area, mark_match(painter.line(row), self), emphasis);
        }
        if let Some(source) = &self.source {
            canvas.line(source.titles, source.view.titles(source.cursor.visible().start));
            canvas.list(source.cursor, source.focused, |row| {
                source.view.line(annotation, options, row)
            });
        }
    }
}

fn mark_match(line: Line, pane: &Pane) -> Line {
    let Some((wanted, _)) = &pane.search else { return line };
    let text = line.to_string();
    let Some(at) = contains(&text, wanted).map(|at| text[..at].chars().count()) else {
        return line;
    };
    line.mark(Role::Match, |position| (at..at + wanted.chars().count()).contains(&position))
}

/// The glyph tells the heat, so it can be read without colour.
fn draw_heat_map(canvas: &mut Canvas, area: Rect, pane: &Pane) {
    for (&(weight, _), row) in pane.heat_map.iter().zip(area.rows()) {
        let share = weight.percent_of(pane.annotation.weights.function);
        let glyph = match share {
            _ if weight.is_zero() => " ",
            20.0.. => "█",
            5.0.. => "▓",
            0.5.. => "▒",
            _ => "░",
        };
        canvas.line(row, Line::of(Role::Heat(Heat::of(share)), glyph));
    }
}

/// The source line of the first instruction in view, if that line's own row has scrolled away.
fn line_above(pane: &Pane) -> Option<Line> {
    let options = &pane.options;
    let first = pane.layout.rows.get(pane.cursor.visible().start)?;
    let sources = pane.annotation.sources.as_ref().filter(|_| options.source)?;
    let wanted =
        !matches!(first, Row::Source(_)) && !sources.frames(first.instruction()).is_empty();
    wanted.then(|| pane.annotation.source_line(first.instruction(), options))
}

/// Adds the source line and the notes to the right of the column titles.
fn with_legend(mut titles: Line, notes: Line, pane: &Pane) -> Line {
    let width = usize::from(pane.titles.width);
    let notes_start = width.saturating_sub(notes.width() + 1);
    if let Some(source) = line_above(pane) {
        let room = notes_start.saturating_sub(titles.width() + 2);
        titles.space(1).append(source.cut(room));
    }
    titles.pad_to(notes_start).append(notes);
    titles
}
