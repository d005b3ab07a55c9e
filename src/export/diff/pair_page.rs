//! Two listings side by side on a web page, with an anchor on each row and links on the jumps.

use std::fmt::Write as _;

use super::page::Links;
use crate::compare::{FunctionPair, Side, Sides};
use crate::export::html::{Detail, Page, PageRow, Spans, paragraph};
use crate::listing::diff::{self, PairLayout, PairPainter, unchanged_cold_code};
use crate::listing::{Heat, Line, Offsets, Options, Role, Viewport, count, plural};

/// Each side has half of the window, so it gets few lanes for its edges.
const LANES: usize = 4;
/// Without its cold code, a listing has the surroundings of this many rows.
const MAX_HOT_ROWS: usize = 150;
/// The number of rows that are shown on each side of such a row.
const CONTEXT: usize = 4;
/// A shorter run of cold rows is shown, since a gap would save nothing.
const MIN_GAP: usize = 4;

pub struct PairListing {
    id: String,
    pair: FunctionPair,
    options: Options,
    layout: PairLayout,
    /// For each side, the index of each instruction's row in the alignment (`pair.steps`).
    steps: Sides<Vec<usize>>,
    /// The row whose time changed most, or else the first that differs.
    most_changed: Option<usize>,
    /// Whether each row is shown if the cold code is left out.
    is_hot: Vec<bool>,
}

impl PairListing {
    pub fn new(id: String, pair: FunctionPair, options: &Options) -> Self {
        let options = Options { offsets: Offsets::All, ..options.printed() };
        let layout =
            PairLayout::new(&pair, &options, &unchanged_cold_code(&pair, &options), LANES, false);
        let steps = Sides::new(|side| {
            let all = pair.steps.iter().enumerate();
            all.filter(|(_, step)| step.indices[side].is_some()).map(|(index, _)| index).collect()
        });
        let mut ranked = pair.steps_by_change();
        if ranked.is_empty() {
            ranked.extend((0..pair.steps.len()).filter(|&step| pair.steps[step].is_change()));
        }
        let mut is_hot = vec![false; layout.rows.len()];
        let hot_rows = ranked.iter().take(MAX_HOT_ROWS).map(|&step| layout.row_of(step));
        for row in hot_rows.chain((ranked.is_empty() && !is_hot.is_empty()).then_some(0)) {
            let end = is_hot.len().min(row + CONTEXT + 1);
            is_hot[row.saturating_sub(CONTEXT)..end].fill(true);
        }
        for run in is_hot.chunk_by_mut(|a, b| a == b).filter(|run| run.len() < MIN_GAP) {
            run.fill(true);
        }
        let most_changed = ranked.first().map(|&step| layout.row_of(step));
        Self { id, pair, options, layout, steps, most_changed, is_hot }
    }

    pub fn legend() -> Line {
        Line::of(Role::Plain, "The code before is on the left, and the code after on the right. ")
            .with(Role::More, "+")
            .with(Role::Plain, " marks an added instruction, ")
            .with(Role::Less, "-")
            .with(Role::Plain, " a removed one, and ")
            .with(Role::Heat(Heat::Warm), "~")
            .with(Role::Plain, " other operands. Padding is neither marked nor counted.")
    }

    /// Where a link to the function leads.
    pub fn most_changed(&self) -> String {
        self.most_changed.map_or(self.id.clone(), |row| self.row_id(row))
    }

    pub fn rows(&self) -> usize {
        self.layout.rows.len()
    }

    /// Whether [`Detail::Hot`] leaves any rows out.
    pub fn has_gaps(&self) -> bool {
        self.is_hot.contains(&false)
    }

    fn row_id(&self, row: usize) -> String {
        format!("{}-{row}", self.id)
    }

    pub fn page(&self, detail: Detail, links: &Links) -> Page {
        let painter =
            PairPainter::new(&self.pair, &self.layout, &self.options, &Viewport::default());
        // Each row is represented by itself, or by the first row of the gap that it is in.
        let mut shown_as = Vec::from_iter(0..self.rows());
        if detail == Detail::Hot {
            for row in (1..self.rows()).filter(|&row| !self.is_hot[row - 1] && !self.is_hot[row]) {
                shown_as[row] = shown_as[row - 1];
            }
        }
        let mut rows = String::new();
        for run in shown_as.chunk_by(|a, b| a == b) {
            let row = run[0];
            let id = self.row_id(row);
            if detail == Detail::Hot && !self.is_hot[row] {
                _ = write!(
                    rows,
                    "{}",
                    PageRow::new(self.describe_gap(row, run.len())).anchored(id)
                );
            } else {
                let Sides { before, after } =
                    Sides::new(|side| self.half(&painter, row, side, &shown_as, links));
                _ = write!(rows, "<div id=\"{id}\" class=pair>{before}{after}</div>");
            }
        }
        let mut notes = paragraph(&Line::of(Role::Plain, diff::describe_edits(&self.pair)));
        notes.extend(Side::BOTH.map(|side| paragraph(&painter.caption(side))));
        let title =
            |side: Side| painter.titles_of_side().with(Role::Faint, format!("   {}", side.name()));
        let Sides { before, after } = Sides::new(title);
        let titles = format!(
            "<div class=pair><div>{}</div><div>{}</div></div>",
            Spans(&before),
            Spans(&after)
        );
        let mut page = Page::new("");
        page.function(&self.id, &diff::pair_title(&self.pair), &notes, titles, &rows);
        page
    }

    fn half(
        &self,
        painter: &PairPainter,
        row: usize,
        side: Side,
        shown_as: &[usize],
        links: &Links,
    ) -> PageRow {
        let (line, spans) = painter.cells_of_side(row, side).join_with_spans(None);
        let mut half = PageRow::new(line);
        let instruction = self.pair.annotation(side).zip(self.layout.instruction_in(row, side));
        let Some((annotation, index)) = instruction else { return half };
        let code = &annotation.code;
        let local =
            code.local_destination(index).map(|to| self.layout.row_of(self.steps[side][to]));
        let callee = || links.get(code.destination(index)?.0.label()).cloned();
        let to = local.map(|row| self.row_id(shown_as[row])).or_else(callee);
        let span =
            if code.instructions[index].target.is_some() { spans.target } else { spans.remark };
        if let Some((span, to)) = span.zip(to) {
            half = half.link_span(span, to);
        }
        if let Some(label) = spans.label {
            half = half.permalink(label, self.row_id(row));
        }
        let weights = &annotation.weights;
        half.heated(Heat::of(weights.instructions[index].percent_of(weights.function)))
    }

    /// The line that stands for `len` cold rows from `first` on.
    fn describe_gap(&self, first: usize, len: usize) -> Line {
        let is_change = |row: usize| {
            Side::BOTH.into_iter().any(|side| {
                let step =
                    self.layout.instruction_in(row, side).and(self.layout.rows[row].steps[side]);
                step.is_some_and(|step| self.pair.steps[step].is_change())
            })
        };
        let mut text = format!("{:12}⋯ {} left out", "", plural(len as u64, "colder row"));
        if let changed @ 1.. = (first..first + len).filter(|&row| is_change(row)).count() {
            text += &format!(", {} with changes", count(changed as u64));
        }
        Line::of(Role::Faint, text)
    }
}
