//! Turns the rows of two aligned listings into lines. The first cell of each side says what became
//! of its instruction: `+` added, `-` removed, `~` other operands.

use super::{PairLayout, Unit};
use crate::analysis::{Operand, Weights};
use crate::compare::{Edit, FunctionPair, Side, Sides};

use crate::listing::{
    Cells, Counts, Heat, Line, Options, Painter, Role, Row, Viewport, bar, count,
    describe_function, plural,
};
use crate::query::Weight;

const BAR: usize = 2;

pub struct PairPainter<'a> {
    pair: &'a FunctionPair,
    layout: &'a PairLayout,
    options: &'a Options,
    painters: Sides<Option<Painter<'a>>>,
    unit: Unit,
    /// The amount of the heaviest instruction of either side. `whole` is that of the heavier function.
    peak: f64,
    whole: f64,
    /// The width of a column of amounts, which is 0 if there are no samples.
    number_width: usize,
    /// The width of one side, or of the one column that both share.
    width: usize,
}

impl<'a> PairPainter<'a> {
    pub fn new(
        pair: &'a FunctionPair,
        layout: &'a PairLayout,
        options: &'a Options,
        viewport: &Viewport,
    ) -> Self {
        let largest = |weight: fn(&Weights) -> Weight| {
            let halves = pair.halves.iter().flatten();
            halves.map(|half| half.amount(weight(&half.annotation.weights))).fold(0.0, f64::max)
        };
        let whole = largest(|it| it.function);
        let width = viewport.width.unwrap_or(usize::MAX);
        let mut painter = Self {
            pair,
            layout,
            options,
            painters: Sides::default(),
            unit: Unit::new(pair.latest().view.event_name(), pair.compared, whole),
            peak: largest(|it| it.peak),
            whole,
            number_width: 0,
            width: if layout.is_merged { width } else { width.saturating_sub(1) / 2 },
        };
        if pair.latest().view.event.is_some() {
            let widest =
                |side| Some(painter.number(side, pair.annotation(side)?.weights.peak).len());
            let widest = Side::BOTH.into_iter().filter_map(widest).max().unwrap_or(0);
            painter.number_width = widest.max("Samples".len());
        }

        painter.painters = Sides::new(|side| {
            let own_row = |row: usize| {
                layout.rows.get(row).map_or(layout.layouts[side].rows.len(), |it| it.rows[side])
            };
            let cursor =
                viewport.cursor.filter(|&row| layout.shown(row, side).is_some()).map(own_row);
            let visible = viewport.visible.as_ref().map(|it| own_row(it.start)..own_row(it.end));
            let viewport = Viewport { cursor, visible, width: Some(painter.width), ..*viewport };
            Some(Painter::new(pair.annotation(side)?, &layout.layouts[side], options, viewport))
        });
        painter
    }

    /// The lines that say which function each side shows. Side by side, they share one line.
    pub fn captions(&self) -> Vec<Line> {
        let captions = Sides::new(|side| self.caption(side).cut(self.width));
        if self.layout.is_merged {
            vec![captions.before, captions.after]
        } else {
            vec![self.beside(captions)]
        }
    }

    pub fn caption(&self, side: Side) -> Line {
        let line = Line::of(Role::Faint, format!("{:7} ", format!("{}:", side.name())));
        let Some(half) = &self.pair.halves[side] else {
            let is_recording = self.pair.latest().view.event.is_some();
            return line.with(
                Role::Warning,
                if is_recording { "not sampled" } else { "no such function" },
            );
        };
        let annotation = &half.annotation;
        let mut facts = Vec::new();
        if let Some(problem) = annotation.code.problems.first()
            && annotation.code.instructions.is_empty()
        {
            return line.with(Role::Warning, format!("no code, since {problem}"));
        }
        if annotation.view.event.is_some() {
            facts.push(self.unit.amount(half.amount(annotation.weights.function)));
            let samples = plural(annotation.weights.function.samples, "sample");
            facts.push(match (half.runs, half.runs_left_out) {
                (1, 0) => samples,
                (runs, 0) => format!("{samples} in {runs} runs"),
                (runs, others) => {
                    format!("{samples} in the {runs} of {} runs with this code", runs + others)
                }
            });
        }
        if let count @ 2.. = annotation.siblings().len() {
            facts.push(format!("{} of {count}", annotation.position_among_siblings() + 1));
        }
        facts.extend(annotation.code.compiler.clone());
        facts.extend(
            annotation.code.function_ref.function.map(|id| describe_function(&annotation.view, id)),
        );
        line.with(Role::Plain, facts.join(" · "))
    }

    pub fn titles(&self) -> Line {
        if self.number_width == 0 {
            return Line::default();
        } else if !self.layout.is_merged {
            return self.beside(Sides::new(|_| self.titles_of_side()));
        }
        let unit = self.unit_name();
        let width = 1 + self.number_width;
        Line::of(Role::Faint, format!("{:>width$}{:>width$} {unit}", "Before", "After"))
    }

    /// The titles above each of two listings side by side.
    pub fn titles_of_side(&self) -> Line {
        let mut line = Line::default();
        if self.number_width > 0 {
            line.right(Role::Faint, self.unit_name(), 1 + self.number_width);
        }
        line
    }

    fn unit_name(&self) -> &'static str {
        match self.options.counts {
            Counts::Percent if self.unit.name.is_empty() => "Events",
            Counts::Percent => self.unit.name,
            Counts::Period => "Period",
            Counts::Samples => "Samples",
        }
    }

    /// One half of a row of two listings side by side.
    pub fn cells_of_side(&self, row: usize, side: Side) -> Cells {
        self.cells(self.numbers(side, row), row, side)
    }

    pub fn line(&self, row: usize) -> Line {
        if !self.layout.is_merged {
            let half = |side| self.cells_of_side(row, side).join(Some(self.width));
            return self.beside(Sides::new(half));
        }
        let steps = self.layout.rows[row].steps;
        let own = if steps.after.is_some() { Side::After } else { Side::Before };
        // One column draws the edges and the labels of one side only.
        let drawn =
            if self.layout.layouts.after.rows.is_empty() { Side::Before } else { Side::After };
        let mut cells = self.cells(self.numbers(own, row), row, drawn);
        if own != drawn {
            let removed = self.cells(self.numbers(own, row), row, own);
            cells = Cells { gutter: cells.gutter, label: cells.label, ..removed };
        }
        let was = self.was(row).map(|was| Line::of(Role::Heat(Heat::Warm), format!("  was {was}")));
        let was = was.unwrap_or_default().cut(self.width / 4);
        cells.join(Some(self.width - was.width())) + was
    }

    /// What the "before" side had in place of the operands or the loop summary in this row.
    fn was(&self, row: usize) -> Option<String> {
        if let Some(operands) = self.operands(row) {
            return Some(self.earlier(row, &operands));
        }
        let summary = |side| {
            let is_summary = matches!(self.layout.shown(row, side)?, Row::Loop(..));
            is_summary.then(|| self.cells(self.numbers(side, row), row, side).text.to_string())
        };
        Sides::new(summary).both().filter(|texts| !texts.are_equal()).map(|texts| texts.before)
    }

    /// One side of a row. If the side has nothing there, the cells hold only the edges that pass.
    fn cells(&self, numbers: Line, row: usize, side: Side) -> Cells {
        let Some(painter) = &self.painters[side] else {
            return Cells { numbers, ..Cells::default() };
        };
        let shared = &self.layout.rows[row];
        if let Some(run) = &shared.fold {
            let text =
                Line::of(Role::Faint, format!("⋯ {}", plural(run.len() as u64, "unchanged row")));
            return Cells { text, ..painter.cells_above(numbers, shared.rows[side]) };
        } else if shared.steps[side].is_none() {
            return painter.cells_above(numbers, shared.rows[side]);
        }
        let mut cells = painter.cells_after(numbers, shared.rows[side]);
        if let Some(operands) = self.operands(row) {
            let marks =
                operands[side].iter().flat_map(|(text, differs)| text.chars().map(|_| *differs));
            let marks = Vec::from_iter(marks);
            cells.text = cells.text.mark(Role::Match, |at| marks.get(at) == Some(&true));
        }
        cells
    }

    fn beside(&self, halves: Sides<Line>) -> Line {
        let mut line = halves.before.cut(self.width);
        line.pad_to(self.width).push(Role::Faint, "┃").append(halves.after.cut(self.width));
        line
    }

    fn indices(&self, row: usize) -> Sides<Option<usize>> {
        Sides::new(|side| self.layout.instruction_in(row, side))
    }

    /// The sign of the instruction's edit, and its amount. One column has the amounts of both sides.
    fn numbers(&self, side: Side, row: usize) -> Line {
        let indices = self.indices(row);
        let step =
            indices[side].and(self.layout.rows[row].steps[side]).map(|step| self.pair.steps[step]);
        let (role, mark) = match step.map_or(Edit::Same, |step| step.edit) {
            Edit::Same => (Role::Plain, " "),
            // Padding is no change. Side by side, the gap on the other side shows whose it is.
            _ if !self.layout.is_merged && step.is_some_and(|it| it.is_filler) => {
                (Role::Plain, " ")
            }
            Edit::Operands => (Role::Heat(Heat::Warm), "~"),
            Edit::Added => (Role::More, "+"),
            Edit::Removed => (Role::Less, "-"),
        };
        let mut line =
            Line::of(if step.is_some_and(|it| it.is_filler) { Role::Faint } else { role }, mark);
        if self.number_width == 0 {
            return line;
        }
        let amounts = self.pair.amounts(indices);
        let heat = |side: Side| Role::Heat(Heat::of(100.0 * amounts[side] / self.whole));
        let number = |side| self.number(side, self.pair.weight(side, indices[side]));
        if self.layout.is_merged {
            line.right(heat(Side::Before), number(Side::Before), self.number_width).space(1);
        }
        let last = if self.layout.is_merged { Side::After } else { side };
        line.right(heat(last), number(last), self.number_width).space(1);
        line.with(heat(last), bar(amounts[last] / self.peak, BAR))
    }

    fn number(&self, side: Side, weight: Weight) -> String {
        let Some(half) = &self.pair.halves[side] else { return String::new() };
        match self.options.counts {
            _ if weight.is_zero() => String::new(),
            Counts::Percent => self.unit.number(half.amount(weight)),
            Counts::Period => count(weight.period / half.runs as u64),
            Counts::Samples => count(weight.samples),
        }
    }

    /// The texts of both sides in pieces, if the row's instructions differ in their operands.
    fn operands(&self, row: usize) -> Option<Sides<Pieces>> {
        let indices = self.indices(row).both()?;
        let step = Some(self.pair.steps[self.layout.rows[row].step()]);
        step.filter(|step| step.edit == Edit::Operands && !step.is_filler)?;
        let text = |side| {
            Some(self.pair.annotation(side)?.code.text(indices[side], self.options, None, true))
        };
        let texts = Sides::new(text).both()?;
        let in_meaning = self.pair.differ_in_meaning(indices);
        Some(Sides::new(|side| {
            let mut others = texts[side.other()].spans();
            let piece = |(role, text): (Role, &str)| {
                let counts = matches!(role, Role::Register | Role::Label)
                    || in_meaning && matches!(role, Role::Number | Role::Name);
                (text.to_owned(), others.next() != Some((role, text)) && counts)
            };
            texts[side].spans().map(piece).collect()
        }))
    }

    /// The operands of the "before" side that differ from those of the "after" side.
    fn earlier(&self, row: usize, operands: &Sides<Pieces>) -> String {
        let indices = self.indices(row);
        let remarks = Sides::new(|side| {
            let code = &self.pair.annotation(side)?.code;
            let index = indices[side]?;
            let is_address = matches!(code.operands.get(&index), Some(Operand::Unnamed(_)));
            if is_address { None } else { code.remark(index, self.options) }
        });
        let mut differing = Vec::new();
        for (piece, differs) in &operands.before {
            if *differs && !differing.contains(&piece.as_str()) {
                differing.push(piece.as_str());
            }
        }
        match remarks.before {
            Some(remark) if remarks.after.as_ref() != Some(&remark) => remark,
            _ if differing.is_empty() || operands.before.len() != operands.after.len() => {
                String::from_iter(operands.before.iter().skip(1).map(|it| &*it.0)).trim().into()
            }
            _ => differing.join(" "),
        }
    }
}

/// The pieces of an instruction's text. The flag marks an operand that differs from the other side's.
type Pieces = Vec<(String, bool)>;
