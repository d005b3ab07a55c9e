//! Runs of cold code, each of which can stand as one row.

use std::ops::Range;

use super::Options;
use crate::analysis::Annotation;
use crate::store::Table;

/// Instructions kept in view on each side of code that ran.
const CONTEXT: usize = 2;
/// A shorter run is easier to read than a row that stands for it.
const SHORTEST: usize = 8;
/// A function of up to this many instructions opens unfolded.
const SMALL_FUNCTION: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folds {
    /// In order, and whether each is folded.
    runs: Vec<(Range<usize>, bool)>,
}

impl Folds {
    /// The cold runs of a function, folded if it is long.
    pub fn new(annotation: &Annotation, options: &Options) -> Self {
        let parts_pair = |at: usize| at > 0 && annotation.fusion.at(at - 1).is_some();
        let count = annotation.code.instructions.len();
        Self::between(&warm_blocks(annotation), count, parts_pair, options)
    }

    /// The runs between the `warm` ones among `count` rows. None starts or ends where that `parts_pair`.
    pub(super) fn between(
        warm: &[Range<usize>],
        count: usize,
        parts_pair: impl Fn(usize) -> bool,
        options: &Options,
    ) -> Self {
        if warm.is_empty() {
            return Self::default();
        }
        let starts = std::iter::once(0).chain(warm.iter().map(|block| block.end + CONTEXT));
        let ends = warm.iter().map(|block| block.start.saturating_sub(CONTEXT)).chain([count]);
        let shift = |at| usize::from(parts_pair(at));
        let runs = starts.zip(ends).map(|(start, end)| start + shift(start)..end - shift(end));
        Self::of(runs.filter(|run| run.len() >= SHORTEST), options.fold && count > SMALL_FUNCTION)
    }

    pub(super) fn of(runs: impl Iterator<Item = Range<usize>>, folded: bool) -> Self {
        Self { runs: runs.map(|run| (run, folded)).collect() }
    }

    pub(super) fn folded(&self) -> impl Iterator<Item = &Range<usize>> {
        self.runs.iter().filter(|(_, folded)| *folded).map(|(run, _)| run)
    }

    fn around(&mut self, index: usize) -> Option<&mut bool> {
        let position = self.runs.partition_point(|(run, _)| run.end <= index);
        self.runs
            .get_mut(position)
            .filter(|(run, _)| run.contains(&index))
            .map(|(_, folded)| folded)
    }

    /// Brings the instruction into view, and returns whether it was hidden.
    pub fn reveal(&mut self, index: usize) -> bool {
        self.around(index).is_some_and(std::mem::take)
    }

    /// Folds or unfolds the run around the instruction, and returns whether there is one.
    pub fn toggle(&mut self, index: usize) -> bool {
        self.around(index).map(|folded| *folded = !*folded).is_some()
    }

    /// Unfolds everything or, if nothing is folded, folds everything. Returns how many runs that folded.
    pub fn toggle_all(&mut self) -> usize {
        let fold = self.folded().next().is_none();
        self.runs.iter_mut().for_each(|(_, folded)| *folded = fold);
        self.folded().count()
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }
}

/// The blocks that are known to have run, in order.
pub(super) fn warm_blocks(annotation: &Annotation) -> Vec<Range<usize>> {
    let (graph, loops) = (&annotation.code.graph, &annotation.code.loops);
    let ran = |index: usize| {
        annotation.events().any(|event| !event.instructions[index].is_zero())
            || annotation.weights.beneath.contains_key(&index)
            || annotation
                .weights
                .branches
                .as_ref()
                .is_some_and(|branches| branches.was_executed(index))
    };
    // If one instruction of a block ran, so did the others.
    let mut warm: Table<_, bool> =
        graph.blocks.values().map(|block| block.clone().any(ran)).collect();
    // A sampled loop keeps its head and a jump that closes it, or it could not be seen as a loop.
    for (id, found) in loops.all.iter().filter(|&(id, _)| !annotation.weights.loops[id].is_zero()) {
        warm[graph.block_of(found.head)] = true;
        let sources =
            graph.incoming(found.head).iter().map(|&edge| graph.block_of(graph.edges[edge].from));
        let closing = sources.filter(|&block| loops.holds(id, block));
        if let Some(block) = closing.min_by_key(|&block| !warm[block]) {
            warm[block] = true;
        }
    }
    graph.blocks.iter().filter(|&(id, _)| warm[id]).map(|(_, block)| block.clone()).collect()
}
