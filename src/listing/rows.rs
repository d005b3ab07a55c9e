//! Turns the rows of a layout into lines. A line costs the same however long its function is.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;

use super::gutter::{Fused, Wire};
use super::{
    Comments, Counts, Heat, Layout, Line, Offsets, Options, Role, Row, bar, count, plural,
};
use crate::analysis;
use crate::analysis::Annotation;
use crate::analysis::Weights;
use crate::isa::fusion::Verdict;
use crate::isa::{Flow, Instruction, Register};
use crate::query::Weight;

const BAR: usize = 2;
/// Notes start this far behind the mnemonic, unless the instruction is longer.
const NOTE_COLUMN: usize = 32;
/// Notes never cut an instruction shorter than this.
const SHORTEST_TEXT: usize = 28;
const BYTES_SHOWN: usize = 8;

/// What the user of a screen is looking at. A printed listing has the default.
#[derive(Clone, Debug, Default)]
pub struct Viewport {
    /// The instruction at the cursor.
    pub cursor: Option<usize>,
    pub register: Option<Register>,
    /// Whether to mark what last wrote the inputs of the instruction at the cursor.
    pub inputs: bool,
    /// The rows on screen, if not all.
    pub visible: Option<Range<usize>>,
    /// The cells in a row, if limited.
    pub width: Option<usize>,
}

pub struct Painter<'a> {
    pub(super) annotation: &'a Annotation,
    pub(super) layout: &'a Layout,
    pub(super) options: &'a Options,
    pub(super) viewport: Viewport,
    pub(super) writers: Vec<usize>,
    /// The row at the cursor, and whether its active edges are those that leave it.
    active: Option<(isize, bool)>,
    /// The active edges that have no lane.
    spare: Option<Wire>,
    label_width: usize,
    /// For each event.
    column_widths: Vec<usize>,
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
        let inspected = viewport.cursor.filter(|_| viewport.inputs);
        let mut painter = Self {
            annotation,
            layout,
            options,
            writers: inspected.map_or_else(Vec::new, |at| {
                analysis::last_writers(graph, &annotation.code.instructions, at)
            }),
            active: None,
            spare: None,
            label_width: annotation.code.label(last, options).len().max(4) + 1,
            column_widths: Vec::new(),
            viewport,
        };
        painter.column_widths = annotation.events().map(|it| painter.column_width(it)).collect();
        if let Some(cursor) = painter.viewport.cursor {
            // The first of a fused pair is drawn as a part of its jump.
            let joined =
                painter.fusion_at(cursor).is_some() && !graph.outgoing(cursor + 1).is_empty();
            let jump =
                if joined && graph.incoming(cursor).is_empty() { cursor + 1 } else { cursor };
            let leaves = !graph.outgoing(jump).is_empty();
            let edges: Vec<_> = if leaves {
                graph.outgoing(jump).collect()
            } else {
                graph.incoming(cursor).to_vec()
            };
            let has_lane = |from, to| {
                let wire = layout.gutter.leaving(layout.position_of(from));
                wire.is_some_and(|wire| wire.targets.binary_search(&layout.position_of(to)).is_ok())
            };
            let laneless = edges
                .into_iter()
                .map(|edge| graph.edges[edge])
                .filter(|edge| !has_lane(edge.from, edge.to));
            painter.spare = layout.wire(annotation, options, laneless);
            painter.active = Some((layout.position_of(jump), leaves));
        }
        painter
    }

    pub(super) fn fusion_at(&self, first: usize) -> Option<Verdict> {
        self.annotation.fusion.at(first).filter(|_| self.options.fusion)
    }

    pub fn titles(&self) -> Line {
        let mut line = Line::default();
        let several = !self.annotation.other_events.is_empty();
        for (position, column) in self.annotation.events().enumerate() {
            let title = match self.options.counts {
                _ if several => self.event_name(column),
                Counts::Percent if self.options.global => "Global",
                Counts::Percent => "Percent",
                Counts::Period => "Period",
                Counts::Samples => "Samples",
            };
            line.right(Role::Faint, title, self.column_widths[position]).space(if position == 0 {
                BAR + 1
            } else {
                0
            });
        }
        if self.has_cycles() {
            line.right(Role::Faint, "IPC", 6).right(Role::Faint, "Cycles", self.cycles_width());
        }
        line.space(1 + self.layout.gutter.width());
        if self.options.jump_counts {
            line.push(Role::Faint, " In ");
        }
        let absolute = self.options.addresses || self.options.raw;
        line.right(Role::Faint, if absolute { "Address" } else { "Offset" }, self.label_width + 1);
        line
    }

    pub fn line(&self, row: usize) -> Line {
        self.continued(self.numbers(self.shown(row)), row)
    }

    fn shown(&self, row: usize) -> Option<usize> {
        if let Row::Instruction(index) = self.layout.rows[row] { Some(index) } else { None }
    }

    /// Adds all of the row but its numbers to `line`.
    pub(super) fn continued(&self, mut line: Line, row: usize) -> Line {
        let (kind, shown) = (&self.layout.rows[row], self.shown(row));
        line.space(1).append(self.gutter(row, shown)).space(1).append(self.margin(shown));
        match *kind {
            Row::Instruction(index) => return self.finish(line, index, row),
            Row::Source(index) => line.append(self.annotation.source_line(index, self.options)),
            Row::Comment(index, nth) => {
                let comment = self.annotation.code.comments_at(index).nth(nth).unwrap_or_default();
                line.space(10).push(Role::Source, format!("; {comment}"))
            }
            Row::Loop(index, nth) => {
                let room = self.viewport.width.unwrap_or(usize::MAX).saturating_sub(line.width());
                line.append(self.annotation.row_at_head(index, nth, self.options, room))
            }
            Row::Fold(ref run) => {
                let run = &self.annotation.code.instructions[run.clone()];
                let rows = if run.iter().all(|row| row.flow == Flow::Data) {
                    plural(run.len() as u64, "data row")
                } else if run.iter().all(Instruction::is_padding) {
                    plural(run.iter().map(|row| u64::from(row.size)).sum(), "byte") + " of padding"
                } else {
                    plural(run.len() as u64, "cold instruction")
                };
                line.push(Role::Faint, format!("⋯ {rows}"))
            }
        };
        line.cut(self.viewport.width.unwrap_or(usize::MAX))
    }

    fn event_name(&self, column: &Weights) -> &str {
        column.event.map_or("", |event| &self.annotation.view.profile().events[event].name)
    }

    fn column_width(&self, column: &Weights) -> usize {
        let title = if !self.annotation.other_events.is_empty() {
            self.event_name(column).width()
        } else {
            0
        };
        self.amount(column.peak, column).len().max(title).max("Percent".len()) + 1
    }

    fn has_cycles(&self) -> bool {
        self.annotation.weights.branches.as_ref().is_some_and(|branches| branches.has_cycles())
    }

    fn cycles_width(&self) -> usize {
        if self.options.cycle_range { 18 } else { 7 }
    }

    fn amount(&self, weight: Weight, column: &Weights) -> String {
        match self.options.counts {
            Counts::Percent => format!("{:.2}", column.share(weight, self.options)),
            Counts::Period => count(weight.period),
            Counts::Samples => count(weight.samples),
        }
    }

    fn numbers(&self, shown: Option<usize>) -> Line {
        let mut line = Line::default();
        for (position, column) in self.annotation.events().enumerate() {
            let weight = shown.map(|index| column.instructions[index]).unwrap_or_default();
            let role = Role::Heat(Heat::of(column.share(weight, self.options)));
            let amount = if weight.is_zero() { String::new() } else { self.amount(weight, column) };
            line.right(role, amount, self.column_widths[position]);
            if position == 0 {
                line.space(1).push(
                    role,
                    bar(weight.percent_by(self.options.measure, column.peak) / 100.0, BAR),
                );
            }
        }
        if let Some(branches) =
            self.annotation.weights.branches.as_ref().filter(|_| self.has_cycles())
        {
            let ipc = shown.and_then(|index| branches.ipc(index)).map(|ipc| format!("{ipc:.2}"));
            let cycles = shown.and_then(|index| branches.closed_by(index)).and_then(|run| {
                let range = format!(" ({}-{})", run.min_cycles, run.max_cycles);
                Some(format!(
                    "{:.1}{}",
                    run.mean_cycles()?,
                    if self.options.cycle_range { &range } else { "" }
                ))
            });
            line.right(Role::Number, ipc.unwrap_or_default(), 6);
            line.right(Role::Number, cycles.unwrap_or_default(), self.cycles_width());
        }
        line
    }

    fn gutter(&self, row: usize, shown: Option<usize>) -> Line {
        let certain = |first| self.fusion_at(first).map(|verdict| verdict == Verdict::Yes);
        let fused = shown.and_then(|index| {
            certain(index)
                .map(Fused::First)
                .or_else(|| certain(index.checked_sub(1)?).map(Fused::Second))
        });
        let is_active = |wire: &Wire| {
            self.active.is_some_and(|(row, leaves)| {
                (if leaves { &wire.sources } else { &wire.targets }).binary_search(&row).is_ok()
            })
        };
        self.layout.gutter.cells(row as isize, fused, self.spare.as_ref(), is_active)
    }

    /// The count of incoming jumps and the label.
    pub(super) fn margin(&self, shown: Option<usize>) -> Line {
        let mut line = Line::default();
        if self.options.jump_counts {
            let jumps = shown
                .map(|index| self.annotation.code.graph.incoming(index).len())
                .filter(|&n| n > 0);
            line.right(Role::Number, jumps.map(|n| n.to_string()).unwrap_or_default(), 2).space(2);
        }
        let label = shown.and_then(|index| {
            let instruction = &self.annotation.code.instructions[index];
            let label = self.annotation.code.label(instruction.offset, self.options);
            match self.options.offsets {
                _ if self.layout.is_labelled(index) => Some((Role::Label, label + ":")),
                Offsets::Targets if !self.options.raw => None,
                Offsets::TargetsAndCalls if !self.options.raw && instruction.flow != Flow::Call => {
                    None
                }
                _ => Some((Role::Faint, label + " ")),
            }
        });
        let (role, label) = label.unwrap_or((Role::Plain, String::new()));
        line.right(role, label, self.label_width).space(1);
        line
    }

    /// Adds the instruction and its notes to the start of its row.
    fn finish(&self, mut line: Line, index: usize, row: usize) -> Line {
        let annotation = self.annotation;
        if self.options.bytes {
            line.left(Role::Faint, self.bytes(index), 3 * BYTES_SHOWN + 1);
        }
        line.push(Role::Label, self.direction(index)).space(1);
        let start = line.width();
        line.append(annotation.code.text(index, self.options, self.viewport.register, true));
        let width = self.viewport.width.unwrap_or(usize::MAX);
        let shortest = line.width().min(start + SHORTEST_TEXT);
        let notes = self.notes(index, row, width.saturating_sub(shortest));
        let room = width.saturating_sub(notes.width());
        if let Some(remark) = annotation.code.remark(index, self.options) {
            let remark = Line::of(Role::Faint, "  # ").push_name(Role::Faint, remark).clone();
            line.pad_to((start + NOTE_COLUMN).min(room.saturating_sub(remark.width())))
                .append(remark);
        }
        if notes.width() > 0 {
            line = line.cut(room.max(shortest));
            line.pad_to((start + NOTE_COLUMN).min(room)).append(notes);
        }
        if let Some(comment) = annotation
            .code
            .comments_at(index)
            .next()
            .filter(|_| self.options.comments != Comments::Hidden)
        {
            let more = annotation.code.comments_at(index).len() > 1
                && self.options.comments == Comments::FirstLine;
            line.pad_to(start + NOTE_COLUMN)
                .push(Role::Source, format!("  ; {comment}{}", if more { " ⋯" } else { "" }));
        }
        line.cut(width)
    }

    fn bytes(&self, index: usize) -> String {
        let bytes = self.annotation.code.bytes_of(index);
        let separator = if bytes.len() > BYTES_SHOWN { "" } else { " " };
        bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(separator)
    }

    /// perf's glyph for where the instruction goes.
    fn direction(&self, index: usize) -> &'static str {
        let instruction = &self.annotation.code.instructions[index];
        match (
            instruction.flow,
            instruction.target.and_then(|target| self.annotation.code.offset_of(target)),
        ) {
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
