//! Draws the pane: the listing, its legends, the heat strip and the source panel.

use super::Pane;
use super::code::Rows;
use super::navigating::MoveAction;
use crate::listing::diff::PairPainter;
use crate::listing::{Heat, Painter, Row, Viewport};
use crate::query::Measure;
use crate::tui::fuzzy::contains;
use crate::tui::prelude::*;

/// The least share of a function that each glyph of the heat strip stands for.
const HEAT_GLYPHS: [(f64, &str); 4] = [(0.0, "░"), (0.5, "▒"), (5.0, "▓"), (20.0, "█")];

impl Pane {
    pub(super) fn draw_listing(&self, canvas: &mut Canvas, shared: &Shared) {
        let body = self.cursor.area();
        let mut area = canvas.scroll_bar(self.cursor);
        let has_strip =
            area != body && area.width > 0 && self.heat_strip.iter().any(|cell| cell.0 > 0.0);
        if has_strip {
            area.width -= 1;
            let strip = Rect { x: area.right(), width: 1, ..area };
            canvas.lines(strip, self.heat_strip.iter().map(|&(share, _)| heat_glyph(share)));
        }
        let viewport = Viewport {
            cursor: Some(self.cursor.row()),
            register: self.register,
            inputs: self.marks_inputs,
            visible: Some(self.cursor.visible()),
            width: Some(area.width.into()),
        };
        let (mut titles, lines): (_, Vec<_>) = match (&self.rows, self.code.pair()) {
            (Rows::Two(layout), Some(pair)) => {
                let painter = PairPainter::new(pair, layout, &self.options, &viewport);
                canvas.lines(self.captions, painter.captions());
                (painter.titles(), self.cursor.visible().map(|row| painter.line(row)).collect())
            }
            (Rows::One(layout), _) => {
                let painter = Painter::new(self.code.latest(), layout, &self.options, viewport);
                (painter.titles(), self.cursor.visible().map(|row| painter.line(row)).collect())
            }
            (Rows::Two(_), None) => unreachable!("the rows are those of the code"),
        };
        if self.code.step_count() == 0 {
            return canvas
                .paragraphs(self.titles.union(body), self.code.latest().explain_absence());
        }
        let mut legends = self.notes(shared);
        if let Some(source) = self.source_line_above() {
            let room = legends
                .iter()
                .fold(usize::from(area.width), |room, it| room.saturating_sub(it.width() + 3));
            titles.space(1).append(source);
            titles = titles.cut(room);
        }
        legends.extend(self.shows_fused_pair().then(|| Line::of(Role::Fused, "╭╰ fused")));
        legends.extend(has_strip.then(heat_legend));
        canvas.titles(self.titles, titles, legends);
        for ((row, line), area) in self.cursor.visible().zip(lines).zip(area.rows()) {
            canvas.row(area, self.mark_match(line), self.emphasis(row));
        }
        if let Some(source) = &self.source {
            let width = Some(usize::from(source.titles.width).saturating_sub(1));
            let rows = source.cursor.visible();
            let viewport = Viewport { visible: Some(rows.clone()), width, ..Viewport::default() };
            let (titles, lines) = source.view.paint(self.code.latest(), &self.options, viewport);
            canvas.line(source.titles, titles);
            canvas.list(source.cursor, source.focused, |row| lines[row - rows.start].clone());
        }
    }

    fn emphasis(&self, row: usize) -> Emphasis {
        let step = self.rows.steps(row).map_or(0, |steps| steps.start);
        let is_of_source_line = self.source.as_ref().is_some_and(|source| {
            let spot = self.code.spots(step).find(|it| it.side == self.code.latest_side());
            spot.is_some_and(|it| {
                source.view.rows_of(it.annotation, it.index).contains(&source.cursor.row())
            })
        });
        if row == self.cursor.row() && !self.source.as_ref().is_some_and(|source| source.focused) {
            Emphasis::Cursor
        } else if is_of_source_line || self.selection().is_some_and(|steps| steps.contains(&step)) {
            Emphasis::Related
        } else {
            Emphasis::None
        }
    }

    fn mark_match(&self, line: Line) -> Line {
        let Some((wanted, _)) = &self.search else { return line };
        let text = line.as_str();
        let Some(at) = contains(text, wanted).map(|at| text[..at].chars().count()) else {
            return line;
        };
        line.mark(Role::Match, |position| (at..at + wanted.chars().count()).contains(&position))
    }

    fn shows_fused_pair(&self) -> bool {
        let is_code = |&row: &usize| matches!(self.rows.kind(row), Some(Row::Instruction(_)));
        let steps = self.cursor.visible().filter(is_code).filter_map(|row| self.rows.steps(row));
        let mut spots = steps.flat_map(|steps| self.code.spots(steps.start));
        self.options.fusion && spots.any(|it| it.annotation.fusion.at(it.index).is_some())
    }

    /// The source line of the first instruction in view, if that line's own row has scrolled away.
    fn source_line_above(&self) -> Option<Line> {
        let annotation = self.code.latest();
        let first = self.rows.kind(self.cursor.visible().start)?;
        if !self.options.source || self.code.pair().is_some() || matches!(first, Row::Source(_)) {
            return None;
        }
        Some(annotation.source_line(first.instruction(), &self.options)).filter(|it| it.width() > 0)
    }

    /// What the reader of the numbers should know, the most important first.
    fn notes(&self, shared: &Shared) -> Vec<Line> {
        let (nth, count) = self.compilation();
        let keys =
            [MoveAction::PreviousCompilation, MoveAction::NextCompilation].map(|it| shared.key(it));
        let is_doubtful = self.code.annotations().any(|(_, it)| !it.problems().is_empty());
        let notes = [
            is_doubtful.then(|| "may differ from what ran".into()),
            (self.options.measure == Measure::Hits).then(|| "percent of samples".into()),
            (count > 1).then(|| format!("compilation {} of {count}  {}", nth + 1, keys.join(" "))),
        ];
        notes.into_iter().flatten().map(|note: String| Line::of(Role::Faint, note)).collect()
    }
}

/// The glyph tells the heat, so the strip can be read without colour.
fn heat_glyph(share: f64) -> Line {
    let glyph = HEAT_GLYPHS.iter().rfind(|it| share >= it.0 && share > 0.0).map_or(" ", |it| it.1);
    Line::of(Role::Heat(Heat::of(share)), glyph)
}

fn heat_legend() -> Line {
    let glyphs = HEAT_GLYPHS.map(|(share, glyph)| Line::of(Role::Heat(Heat::of(share)), glyph));
    glyphs
        .into_iter()
        .fold(Line::of(Role::Faint, "cool "), |line, it| line + it)
        .with(Role::Faint, " hot")
}
