//! Turns the rows of two aligned listings into lines. The first cell of each side says what became
//! of its instruction: `+` added, `-` removed, `~` other operands.

use std::ops::Range;

use super::{PairLayout, PairRow, Unit};
use crate::analysis::{Operand, Weights};
use crate::compare::{Edit, FunctionPair, Side, Sides};
use crate::isa::Register;
use crate::listing::{
    Counts, Heat, Line, Options, Painter, Role, Row, Viewport, bar, count, describe_function,
    plural,
};
use crate::query::Weight;

const BAR: usize = 2;
/// The glyphs of a gutter that go on upwards.
const FROM_ABOVE: &str = "│┘┤└├┴┼";

/// What the user of a screen is looking at. A printed listing has the default.
#[derive(Clone, Debug, Default)]
pub struct PairViewport {
    /// The row at the cursor.
    pub cursor: Option<usize>,
    pub register: Option<Register>,
    /// The rows on screen, if not all.
    pub visible: Option<Range<usize>>,
    /// The cells in a row. Only one column can do without a limit.
    pub width: Option<usize>,
}

pub struct PairPainter<'a> {
    pair: &'a FunctionPair,
    layout: &'a PairLayout,
    options: &'a Options,
    painters: Sides<Option<Painter<'a>>>,
    unit: Unit,
    /// The amount of the heaviest instruction of either side, and of the heavier function.
    peak: f64,
    whole: f64,
    /// 0 without samples.
    number_width: usize,
    /// The cells of a side, or of the one column.
    width: usize,
}

impl<'a> PairPainter<'a> {
    pub fn new(
        pair: &'a FunctionPair,
        layout: &'a PairLayout,
        options: &'a Options,
        viewport: &PairViewport,
    ) -> Self {
        let largest = |weight: fn(&Weights) -> Weight| {
            let halves = pair.halves.iter().flatten();
            halves.map(|half| half.amount(weight(&half.annotation.weights))).fold(0.0, f64::max)
        };
        let (whole, width) = (largest(|it| it.function), viewport.width.unwrap_or(usize::MAX));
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
        let room = painter.width.saturating_sub(painter.numbers(Side::After, None).width());
        painter.painters = Sides::new(|side| {
            let own_row = |row: usize| {
                layout.rows.get(row).map_or(layout.layouts[side].rows.len(), |it| it.rows[side])
            };
            let viewport = Viewport {
                cursor: viewport.cursor.and_then(|row| layout.instruction_in(row, side)),
                register: viewport.register,
                visible: viewport
                    .visible
                    .as_ref()
                    .map(|rows| own_row(rows.start)..own_row(rows.end)),
                width: Some(room),
                ..Viewport::default()
            };
            Some(Painter::new(pair.annotation(side)?, &layout.layouts[side], options, viewport))
        });
        painter
    }

    /// Which function each side shows: a line for both, or in one column a line for each.
    pub fn captions(&self) -> Vec<Line> {
        let captions = Sides::new(|side| self.caption(side).cut(self.width));
        if self.layout.is_merged {
            vec![captions.before, captions.after]
        } else {
            vec![self.beside(captions)]
        }
    }

    fn caption(&self, side: Side) -> Line {
        let mut line = Line::of(Role::Faint, format!("{:7} ", format!("{}:", side.name())));
        let Some(half) = &self.pair.halves[side] else {
            let is_recording = self.pair.latest().view.event.is_some();
            return line
                .push(Role::Warning, if is_recording { "not sampled" } else { "no such function" })
                .clone();
        };
        let (annotation, mut facts) = (&half.annotation, Vec::new());
        if let Some(problem) =
            annotation.code.problems.first().filter(|_| annotation.code.instructions.is_empty())
        {
            return line.push(Role::Warning, format!("no code, since {problem}")).clone();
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
        if annotation.siblings().len() > 1 {
            facts.push(format!(
                "{} of {}",
                annotation.position_among_siblings() + 1,
                annotation.siblings().len()
            ));
        }
        facts.extend(annotation.code.compiler.clone());
        facts.extend(
            annotation.code.routine.function.map(|id| describe_function(&annotation.view, id)),
        );
        line.push(Role::Plain, facts.join(" · "));
        line
    }

    pub fn titles(&self) -> Line {
        let unit = match self.options.counts {
            Counts::Percent if self.unit.name.is_empty() => "Events",
            Counts::Percent => self.unit.name,
            Counts::Period => "Period",
            Counts::Samples => "Samples",
        };
        let mut line = Line::default();
        if self.number_width == 0 {
            return line;
        } else if !self.layout.is_merged {
            line.right(Role::Faint, unit, 1 + self.number_width);
            return self.beside(Sides::new(|_| line.clone()));
        }
        line.right(Role::Faint, "Before", 1 + self.number_width).right(
            Role::Faint,
            "After",
            1 + self.number_width,
        );
        line.space(1).push(Role::Faint, unit);
        line
    }

    pub fn line(&self, row: usize) -> Line {
        if !self.layout.is_merged {
            return self.beside(Sides::new(|side| self.half(row, side)));
        }
        let found = &self.layout.rows[row];
        let spine =
            if self.layout.layouts.after.rows.is_empty() { Side::Before } else { Side::After };
        let mut line = self.numbers(
            if found.steps.after.is_some() { Side::After } else { Side::Before },
            Some(row),
        );
        line.append(self.code(found, spine));
        let mut was = None;
        if found.steps[spine].is_none() && found.fold.is_none() {
            line.append(self.beyond_margin(found, Side::Before));
        } else if let Some(operands) = self.operands(row) {
            (line, was) = (marked(line, &operands.after), Some(self.earlier(row, &operands)));
        } else if Side::BOTH
            .iter()
            .all(|&side| matches!(self.layout.shown(row, side), Some(Row::Loop(..))))
        {
            let texts = Sides::new(|side| self.beyond_margin(found, side).to_string());
            was = (!texts.are_equal()).then_some(texts.before);
        }
        let was = was.map(|was| Line::of(Role::Heat(Heat::Warm), format!("  was {was}")));
        let was = was.unwrap_or_default().cut(self.width / 4);
        line = line.cut(self.width - was.width());
        line.append(was);
        line
    }

    /// The side's row without its gutter and its label.
    fn beyond_margin(&self, row: &PairRow, side: Side) -> Line {
        let margin = self.code(&PairRow { steps: Sides::default(), ..row.clone() }, side).width();
        let mut rest = Line::default();
        for (role, glyph) in glyphs(&self.code(row, side)).skip(margin) {
            rest.push(role, glyph.encode_utf8(&mut [0; 4]));
        }
        rest
    }

    /// One side of a row, not padded.
    fn half(&self, row: usize, side: Side) -> Line {
        let mut line = self.numbers(side, Some(row));
        line.append(self.code(&self.layout.rows[row], side));
        match self.operands(row) {
            Some(operands) => marked(line, &operands[side]),
            None => line,
        }
    }

    fn beside(&self, halves: Sides<Line>) -> Line {
        let mut line = halves.before.cut(self.width);
        line.pad_to(self.width).push(Role::Faint, "┃").append(halves.after.cut(self.width));
        line
    }

    fn indices(&self, row: usize) -> Sides<Option<usize>> {
        Sides::new(|side| self.layout.instruction_in(row, side))
    }

    /// The mark of the side's instruction, and its amount; in one column, the amounts of both.
    fn numbers(&self, side: Side, row: Option<usize>) -> Line {
        let indices = row.map(|row| self.indices(row)).unwrap_or_default();
        let step = row
            .and_then(|row| self.layout.rows[row].steps[side])
            .filter(|_| indices[side].is_some());
        let step = step.map(|step| self.pair.steps[step]);
        let (role, mark) = match step.map_or(Edit::Same, |step| step.edit) {
            Edit::Same => (Role::Plain, " "),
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
        line.push(heat(last), bar(amounts[last] / self.peak, BAR));
        line
    }

    fn number(&self, side: Side, weight: Weight) -> String {
        let Some(half) = self.pair.halves[side].as_ref().filter(|_| !weight.is_zero()) else {
            return String::new();
        };
        match self.options.counts {
            Counts::Percent => self.unit.number(half.amount(weight)),
            Counts::Period => count(weight.period / half.runs as u64),
            Counts::Samples => count(weight.samples),
        }
    }

    /// The side's row from its gutter on. Where it has none, only the edges that pass.
    fn code(&self, row: &PairRow, side: Side) -> Line {
        let Some(painter) = &self.painters[side] else { return Line::default() };
        let (layout, own) = (&self.layout.layouts[side], row.rows[side]);
        let painted = if own < layout.rows.len() {
            painter.continued(Line::default(), own)
        } else {
            Line::default()
        };
        if row.steps[side].is_some() && row.fold.is_none() {
            return painted;
        }
        let (mut line, gutter) = (Line::default(), 1 + layout.gutter.width());

        for (role, glyph) in glyphs(&painted).take(gutter) {
            line.push(role, if FROM_ABOVE.contains(glyph) { "│" } else { " " });
        }
        line.pad_to(gutter + 1).append(painter.margin(None));
        if let Some(run) = &row.fold {
            line.push(Role::Faint, format!("⋯ {}", plural(run.len() as u64, "unchanged row")));
        }
        line
    }

    /// The pieces of the two texts of an instruction whose operands differ.
    fn operands(&self, row: usize) -> Option<Sides<Pieces>> {
        let indices = self.indices(row).both()?;
        let step = Some(self.pair.steps[self.layout.rows[row].step()]);
        step.filter(|step| step.edit == Edit::Operands && !step.is_filler)?;
        let text = |side| {
            Some(self.pair.annotation(side)?.code.text(indices[side], self.options, None, true))
        };
        let (texts, in_meaning) = (Sides::new(text).both()?, self.pair.differ_in_meaning(indices));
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

    /// What the operands were, where they differ.
    fn earlier(&self, row: usize, operands: &Sides<Pieces>) -> String {
        let indices = self.indices(row);
        let remarks = Sides::new(|side| {
            let (code, index) = (&self.pair.annotation(side)?.code, indices[side]?);
            code.remark(index, self.options)
                .filter(|_| !matches!(code.operands.get(&index), Some(Operand::Unnamed(_))))
        });
        let mut differing = Vec::new();
        for (piece, differs) in &operands.before {
            differing.extend(
                Some(piece.as_str()).filter(|piece| *differs && !differing.contains(piece)),
            );
        }
        match remarks.before {
            Some(remark) if remarks.after.as_ref() != Some(&remark) => remark,
            _ if differing.is_empty() || operands.before.len() != operands.after.len() => {
                String::from_iter(operands.before.iter().skip(1).map(|(piece, _)| piece.as_str()))
                    .trim()
                    .into()
            }
            _ => differing.join(" "),
        }
    }
}

fn glyphs(line: &Line) -> impl Iterator<Item = (Role, char)> {
    line.spans().flat_map(|(role, text)| text.chars().map(move |glyph| (role, glyph)))
}

/// An instruction's text, each piece with whether it is an operand that the other side does not have.
type Pieces = Vec<(String, bool)>;

/// `line`, which holds the text of `pieces`, with those marked that differ.
fn marked(line: Line, pieces: &Pieces) -> Line {
    let whole = line.to_string();
    let mnemonic = pieces.first().map_or("", |(text, _)| text);
    let Some(start) = whole.find(&format!(" {mnemonic} ")) else { return line };
    let mut marks = vec![false; whole[..=start].chars().count()];
    marks.extend(pieces.iter().flat_map(|(piece, differs)| piece.chars().map(|_| *differs)));
    line.mark(Role::Match, |at| marks.get(at) == Some(&true))
}
