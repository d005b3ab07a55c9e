//! Turns the rows of a layout into lines. A line costs the same however long its function is.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::gutter::Highlight;
use super::{
    Cell, Cells, Column, Columns, Comments, Counts, Heat, Layout, Line, Offsets, Options, Role,
    Row, count, plural,
};
use crate::analysis::{self, Annotation, Weights};
use crate::isa::fusion::Verdict;
use crate::isa::{Flow, Instruction, Register};
use crate::query::Weight;

const BYTES_SHOWN: usize = 8;

/// What the user of a screen is looking at. A printed listing uses the default.
#[derive(Clone, Debug, Default)]
pub struct Viewport {
    pub cursor: Option<usize>,
    pub register: Option<Register>,
    /// Whether to mark what last wrote the inputs of the instruction at the cursor.
    pub inputs: bool,
    /// The rows on screen, or `None` in print.
    pub visible: Option<Range<usize>>,
    /// The width of a row on screen, or `None` in print.
    pub width: Option<usize>,
}

pub struct Painter<'a> {
    pub(super) annotation: &'a Annotation,
    pub(super) layout: &'a Layout,
    pub(super) options: &'a Options,
    pub(super) viewport: Viewport,
    pub(super) writers: Vec<usize>,
    highlight: Highlight,
    label_width: usize,
    columns: Columns<Kind<'a>>,
}

enum Kind<'a> {
    Event(&'a Weights),
    Bar,
    Ipc,
    Cycles,
}

impl<'a> Painter<'a> {
    pub fn new(
        annotation: &'a Annotation,
        layout: &'a Layout,
        options: &'a Options,
        viewport: Viewport,
    ) -> Self {
        let graph = &annotation.code.graph;
        let last = annotation.code.instructions.last().map(|last| last.offset).unwrap_or_default();
        let cursor = viewport.cursor.and_then(|row| layout.instruction_in(row));
        let mut painter = Self {
            annotation,
            layout,
            options,
            writers: Vec::new(),
            highlight: Highlight::default(),
            label_width: annotation.code.label(last, options).len().max(4) + 1,
            columns: Columns(Vec::new()),
            viewport,
        };
        painter.columns = painter.choose_columns();
        if let Some(cursor) = cursor {
            if painter.viewport.inputs {
                painter.writers =
                    analysis::last_writers(graph, &annotation.code.instructions, cursor);
            }
            let leaves = !graph.outgoing(cursor).is_empty();
            let edges: Vec<_> = if leaves {
                graph.outgoing(cursor).collect()
            } else {
                graph.incoming(cursor).to_vec()
            };
            let has_lane = |from, to| {
                let wire = layout.gutter.leaving(layout.position_of(from));
                wire.is_some_and(|wire| wire.targets.binary_search(&layout.position_of(to)).is_ok())
            };
            let edges = edges.into_iter().map(|edge| graph.edges[edge]);
            let spare = layout.wire(annotation, edges.filter(|it| !has_lane(it.from, it.to)));
            painter.highlight = Highlight { at: Some((layout.position_of(cursor), leaves)), spare };
        }
        painter
    }

    pub(super) fn fusion_at(&self, first: usize) -> Option<Verdict> {
        if self.options.fusion { self.annotation.fusion.at(first) } else { None }
    }

    pub(super) fn is_on_screen(&self) -> bool {
        self.viewport.visible.is_some()
    }

    fn choose_columns(&self) -> Columns<Kind<'a>> {
        let annotation = self.annotation;
        let options = self.options;
        let mut columns = Vec::new();
        for weights in annotation.events() {
            let title = match (options.counts, weights.event) {
                (_, Some(event)) if !annotation.other_events.is_empty() => {
                    annotation.view.profile().events[event].name.clone()
                }
                // Printed output keeps perf's title, which scripts look for.
                (Counts::Percent, _) if !options.global && !self.is_on_screen() => "Percent".into(),
                (Counts::Percent, _) => format!("% {}", annotation.name_of_base(options)),
                (Counts::Period, _) => "Period".into(),
                (Counts::Samples, _) => "Samples".into(),
            };
            let width = self.amount(weights.peak, weights).len().max(title.width()).max(7) + 1;
            columns.push(Column::right(Kind::Event(weights), title, width));
            if columns.len() == 1 {
                columns.push(Column::bar(Kind::Bar, 2));
            }
        }
        if annotation.weights.branches.as_ref().is_some_and(|branches| branches.has_cycles()) {
            let width = if options.cycle_range { 18 } else { 7 };
            columns.push(Column::right(Kind::Ipc, "IPC", 6));
            columns.push(Column::right(Kind::Cycles, "Cycles", width));
        }
        Columns(columns)
    }

    pub fn titles(&self) -> Line {
        let mut line = self.columns.titles(None);
        line.space(1 + self.layout.gutter.width());
        if self.options.jump_counts {
            line.push(Role::Faint, " In ");
        }
        let absolute = self.options.addresses || self.options.raw;
        line.right(Role::Faint, if absolute { "Address" } else { "Offset" }, self.label_width + 1);
        line
    }

    pub fn line(&self, row: usize) -> Line {
        self.cells(row).join(self.viewport.width)
    }

    pub fn cells(&self, row: usize) -> Cells {
        self.cells_after(self.numbers(self.layout.instruction_in(row)), row)
    }

    /// The cells of a row whose `numbers` the caller has made.
    pub(super) fn cells_after(&self, numbers: Line, row: usize) -> Cells {
        let annotation = self.annotation;
        let options = self.options;
        let edges = self.layout.gutter.cells(row as isize, false, &self.highlight);
        let mut cells = self.margin(numbers, edges, self.layout.instruction_in(row));
        match self.layout.rows[row] {
            Row::Instruction(index) => self.add_instruction(&mut cells, index, row),
            Row::Source(index) => cells.text = annotation.source_line(index, options),
            Row::Comment(index, nth) => {
                let comment = annotation.code.comments_at(index).nth(nth).unwrap_or_default();
                cells.text.space(10).push(Role::Source, format!("; {comment}"));
            }
            Row::Loop(index, nth) => {
                let room = self.viewport.width.unwrap_or(usize::MAX).saturating_sub(cells.indent());
                cells.text = annotation.row_at_head(index, nth, options, room);
            }
            Row::Fold(ref run) => {
                let folded = describe_fold(&annotation.code.instructions[run.clone()]);
                cells.text = Line::of(Role::Faint, format!("⋯ {folded}"));
            }
        }
        cells
    }

    /// The cells of an empty row just above `row`. They hold only the edges that pass there.
    pub(super) fn cells_above(&self, numbers: Line, row: usize) -> Cells {
        self.margin(numbers, self.layout.gutter.cells(row as isize, true, &self.highlight), None)
    }

    fn amount(&self, weight: Weight, event: &Weights) -> String {
        match self.options.counts {
            Counts::Percent => format!("{:.2}", event.share(weight, self.options)),
            Counts::Period => count(weight.period),
            Counts::Samples => count(weight.samples),
        }
    }

    fn numbers(&self, index: Option<usize>) -> Line {
        let weights = &self.annotation.weights;
        let options = self.options;
        let cell = |kind: &Kind, room| {
            let index = index?;
            let branches = weights.branches.as_ref();
            Some(match kind {
                Kind::Event(event) => {
                    let weight = Some(event.instructions[index]).filter(|it| !it.is_zero())?;
                    let role = Role::Heat(Heat::of(event.share(weight, options)));
                    Cell::of(role, self.amount(weight, event))
                }
                Kind::Bar => {
                    let weight = Some(weights.instructions[index]).filter(|it| !it.is_zero())?;
                    let filled = weight.percent_by(options.measure, weights.peak);
                    Cell::bar(weights.share(weight, options), filled, room)
                }
                Kind::Ipc => Cell::of(Role::Number, format!("{:.2}", branches?.ipc(index)?)),
                Kind::Cycles => {
                    let run = branches?.closed_by(index)?;
                    let range = format!(" ({}-{})", run.min_cycles, run.max_cycles);
                    let range = if options.cycle_range { &range } else { "" };
                    Cell::of(Role::Number, format!("{:.1}{range}", run.mean_cycles()?))
                }
            })
        };
        self.columns.row(None, |kind, room| cell(kind, room).unwrap_or(Cell::EMPTY))
    }

    /// The cells up to the label of the instruction at `index`, if the row has one.
    fn margin(&self, numbers: Line, edges: Line, index: Option<usize>) -> Cells {
        let mut cells = Cells { numbers, gutter: edges, ..Cells::default() };
        cells.numbers.space(1);
        cells.gutter.space(1);
        if self.options.jump_counts {
            let jumps = index.map_or(0, |index| self.annotation.code.graph.incoming(index).len());
            let text = if jumps > 0 { jumps.to_string() } else { String::new() };
            cells.gutter.right(Role::Number, text, 2).space(2);
        }
        cells.label = index.map(|index| self.label(index)).unwrap_or_default();
        cells.gutter.space(self.label_width.saturating_sub(cells.label.width()));
        let bracket = index.and_then(|index| self.bracket(index));
        cells.marks.push(bracket.map_or(Role::Plain, |_| Role::Fused), bracket.unwrap_or(" "));
        cells
    }

    fn label(&self, index: usize) -> Line {
        let instruction = &self.annotation.code.instructions[index];
        let label = || self.annotation.code.label(instruction.offset, self.options);
        let is_shown = match self.options.offsets {
            _ if self.layout.is_labelled(index) => return Line::of(Role::Label, label() + ":"),
            Offsets::Targets => self.options.raw,
            Offsets::TargetsAndCalls => self.options.raw || instruction.flow == Flow::Call,
            Offsets::All => true,
        };
        if is_shown { Line::of(Role::Faint, label() + " ") } else { Line::default() }
    }

    /// The instruction's half of the bracket around a fused pair.
    fn bracket(&self, index: usize) -> Option<&'static str> {
        let as_first = self.fusion_at(index).map(|verdict| (verdict, "╭"));
        let (verdict, glyph) =
            as_first.or_else(|| Some((self.fusion_at(index.checked_sub(1)?)?, "╰")))?;
        Some(if verdict == Verdict::Yes { glyph } else { "┆" })
    }

    fn add_instruction(&self, cells: &mut Cells, index: usize, row: usize) {
        let code = &self.annotation.code;
        let options = self.options;
        if options.bytes {
            cells.marks.left(Role::Faint, self.bytes(index), 3 * BYTES_SHOWN + 1);
        }
        cells.marks.push(Role::Label, self.direction(index)).space(1);
        cells.text = code.text(index, options, self.viewport.register, true);
        if let Some(remark) = code.remark(index, options) {
            cells.remark = Line::of_name(Role::Faint, remark);
        }
        cells.notes = self.notes(index, row);
        let mut comments = code.comments_at(index);
        if options.comments != Comments::Hidden
            && let Some(comment) = comments.next()
        {
            let has_more = comments.next().is_some() && options.comments == Comments::FirstLine;
            let more = if has_more { " ⋯" } else { "" };
            cells.comment = Line::of(Role::Source, format!("  ; {comment}{more}"));
        }
    }

    fn bytes(&self, index: usize) -> String {
        let bytes = self.annotation.code.bytes_of(index);
        let separator = if bytes.len() > BYTES_SHOWN { "" } else { " " };
        bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(separator)
    }

    /// perf's glyph for where the instruction goes.
    fn direction(&self, index: usize) -> &'static str {
        let code = &self.annotation.code;
        let instruction = &code.instructions[index];
        match (instruction.flow, instruction.target.and_then(|target| code.offset_of(target))) {
            (Flow::Next | Flow::Data, _) => " ",
            (Flow::Return, _) => "←",
            _ if self.annotation.exit_from(index).is_some() => "↘",
            (Flow::Jump | Flow::Branch, Some(target)) if target <= instruction.offset => "↑",
            (Flow::Jump | Flow::Branch, Some(_)) => "↓",
            (Flow::Jump | Flow::Branch, None) if !instruction.table.is_empty() => "↓",
            _ => "→",
        }
    }
}

fn describe_fold(run: &[Instruction]) -> String {
    if run.iter().all(|row| row.flow == Flow::Data) {
        plural(run.len() as u64, "data row")
    } else if run.iter().all(Instruction::is_padding) {
        plural(run.iter().map(|row| u64::from(row.size)).sum(), "byte") + " of padding"
    } else {
        plural(run.len() as u64, "cold instruction")
    }
}
