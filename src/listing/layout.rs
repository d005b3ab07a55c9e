//! The rows of an annotation, and where its edges run. The layout is made again when a toggle or a fold
//! changes, but not when the cursor moves.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::gutter::{Gutter, Wire};
use super::{Comments, Folds, Options};
use crate::analysis::{Annotation, Edge};
use crate::work::parallel;

/// Padding of at least this many instructions is folded.
const MIN_PADDING: usize = 3;
const JUMPS_PER_CHUNK: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Row {
    Instruction(usize),
    /// The source line at which the instruction starts.
    Source(usize),
    /// One of the further lines that the compiler wrote about the instruction.
    Comment(usize, usize),
    /// One of the lines about the loop that the instruction is the head of.
    Loop(usize, usize),
    /// Cold code, or padding.
    Fold(Range<usize>),
}

impl Row {
    /// The instruction that the row is about, or the first of them.
    pub fn instruction(&self) -> usize {
        match *self {
            Self::Instruction(index)
            | Self::Source(index)
            | Self::Comment(index, _)
            | Self::Loop(index, _) => index,
            Self::Fold(ref run) => run.start,
        }
    }
}

#[derive(Debug, Default)]
pub struct Layout {
    pub rows: Vec<Row>,
    range: Range<usize>,
    /// The row of each instruction, indexed from the start of `range`.
    row_of: Vec<u32>,
    /// For each instruction, whether something jumps to it or refers to it.
    labelled: Vec<bool>,
    pub(super) gutter: Gutter,
}

impl Layout {
    /// Lists the instructions in `range`, with at most `lanes` lanes for their edges.
    pub fn new(
        annotation: &Annotation,
        options: &Options,
        range: Range<usize>,
        folds: &Folds,
        lanes: usize,
    ) -> Self {
        let mut layout = Self { labelled: vec![false; range.len()], range, ..Self::default() };
        let jumped_to = annotation.code.graph.edges.iter().map(|edge| edge.to);
        let operands = annotation.code.operands.keys();
        let referred_to = operands.filter_map(|&index| annotation.code.local_destination(index));
        for index in jumped_to.chain(referred_to).filter(|index| layout.range.contains(index)) {
            layout.labelled[index - layout.range.start] = true;
        }
        layout.list(annotation, options, folds);
        if options.edges {
            // A guard gets an arrow and no lane. The jump back from its slow path gets no lane either.
            let exits = annotation.code.exits.keys().filter_map(|&at| annotation.cold_exit(at));
            let returns = FxHashSet::from_iter(exits.map(|exit| exit.last));
            let is_aside = |jump| {
                !returns.is_empty()
                    && (returns.contains(&jump) || annotation.exit_from(jump).is_some())
            };
            let jumps =
                Vec::from_iter(annotation.code.graph.edges.chunk_by(|a, b| a.from == b.from));
            let wire = |edges: &&[Edge]| {
                // Edges into and out of folds would fill the gutter, so only the cursor's are drawn.
                let open = edges.iter().copied().filter(|edge| {
                    !layout.is_folded(edge.from)
                        && !layout.is_folded(edge.to)
                        && !is_aside(edge.from)
                });
                layout.wire(annotation, open)
            };
            let wires = parallel::collect(jumps.len(), JUMPS_PER_CHUNK, |at| wire(&jumps[at]));
            layout.gutter = Gutter::new(wires.into_iter().flatten().collect(), lanes);
            layout.gutter.is_crowded |= folds.folded().next().is_some() || !returns.is_empty();
        }
        layout
    }

    pub fn is_alike(a: &Options, b: &Options) -> bool {
        let used = |it: &Options| (it.edges, it.source, it.raw, it.comments == Comments::All);
        used(a) == used(b)
    }

    fn list(&mut self, annotation: &Annotation, options: &Options, folds: &Folds) {
        let sources = if options.source { annotation.sources.as_ref() } else { None };
        let mut folded = folds.folded().peekable();
        let mut index = self.range.start;
        let mut place = None;
        let mut heads = vec![false; self.range.len()];
        let listed = annotation.code.loops.all.values().filter(|it| self.range.contains(&it.head));
        listed.for_each(|it| heads[it.head - self.range.start] = true);
        self.row_of.reserve_exact(self.range.len());
        self.rows.reserve(self.range.len() + annotation.code.loops.all.len());
        while index < self.range.end {
            let limit = folded.peek().map_or(self.range.end, |run| run.start);
            let padding =
                || if options.raw { None } else { self.padding(annotation, index..limit) };
            if let Some(run) = folded.next_if(|run| run.start == index).cloned().or_else(padding) {
                self.row_of.extend(run.clone().map(|_| self.rows.len() as u32));
                self.rows.push(Row::Fold(run.clone()));
                index = run.end;
                place = None;
                continue;
            }
            if heads[index - self.range.start] {
                self.rows
                    .extend((0..annotation.rows_at_head(index)).map(|nth| Row::Loop(index, nth)));
            }
            let here = sources.and_then(|sources| sources.place_of(index));
            // A page closes an open run without a new layout, so the line is repeated after each.
            if here.is_some() && (here != place || folds.has_end_at(index)) {
                self.rows.push(Row::Source(index));
                place = here;
            }
            self.row_of.push(self.rows.len() as u32);
            self.rows.push(Row::Instruction(index));
            if options.comments == Comments::All {
                let lines = annotation.code.comments_at(index).len();
                self.rows.extend((1..lines).map(|nth| Row::Comment(index, nth)));
            }
            index += 1;
        }
    }

    /// The padding at the start of `range`, if it is long enough to fold and nothing leads into it.
    fn padding(&self, annotation: &Annotation, range: Range<usize>) -> Option<Range<usize>> {
        let is_idle = |&index: &usize| {
            annotation.code.instructions[index].is_padding()
                && !self.is_labelled(index)
                && annotation.events().all(|event| event.instructions[index].is_zero())
        };
        let count = range.clone().take_while(is_idle).count();
        (count >= MIN_PADDING).then_some(range.start..range.start + count)
    }

    /// The row that shows a listed instruction, or the fold that hides it.
    pub fn row_of(&self, index: usize) -> usize {
        self.row_of[index - self.range.start] as usize
    }

    /// The instruction that the row shows, unless it is a row of another kind.
    pub fn instruction_in(&self, row: usize) -> Option<usize> {
        if let Row::Instruction(index) = *self.rows.get(row)? { Some(index) } else { None }
    }

    /// As [`Self::row_of`], but an instruction that is not listed lies just beyond an end.
    pub(super) fn position_of(&self, index: usize) -> isize {
        match index {
            _ if index < self.range.start => -1,
            _ if index >= self.range.end => self.rows.len() as isize,
            _ => self.row_of(index) as isize,
        }
    }

    pub(super) fn is_labelled(&self, index: usize) -> bool {
        self.labelled[index - self.range.start]
    }

    pub(super) fn is_folded(&self, index: usize) -> bool {
        self.range.contains(&index) && matches!(self.rows[self.row_of(index)], Row::Fold(_))
    }

    fn is_in_view(&self, index: usize) -> bool {
        self.range.contains(&index) && !self.is_folded(index)
    }

    /// Makes one wire of `edges`. Edges that have neither end in view are left out.
    pub(super) fn wire(
        &self,
        annotation: &Annotation,
        edges: impl Iterator<Item = Edge>,
    ) -> Option<Wire> {
        let mut wire = Wire::default();

        for edge in edges.filter(|edge| self.is_in_view(edge.from) || self.is_in_view(edge.to)) {
            wire.sources.push(self.position_of(edge.from));
            wire.targets.push(self.position_of(edge.to));
            wire.heat = wire.heat.max(annotation.weights.edge_heat(&annotation.code, edge));
        }
        for rows in [&mut wire.sources, &mut wire.targets] {
            rows.sort_unstable();
            rows.dedup();
        }
        (!wire.sources.is_empty()).then_some(wire)
    }
}
