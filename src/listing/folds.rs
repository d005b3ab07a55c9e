//! Runs of cold code, each of which can be folded into one row.

use std::ops::Range;

use super::Options;
use crate::analysis::Annotation;
use crate::store::{SharedSort, Table};

/// Instructions kept in view on each side of code that ran.
const CONTEXT: usize = 2;
/// A shorter run is easier to read than its folded row.
const MIN_RUN_LENGTH: usize = 8;
/// A function of up to this many instructions opens unfolded.
const SMALL_FUNCTION: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Folds {
    /// The runs in order, each with whether it is folded.
    runs: Vec<(Range<usize>, bool)>,
}

impl Folds {
    /// The cold runs of a function, folded if it is long.
    pub fn new(annotation: &Annotation, options: &Options) -> Self {
        let splits_pair = |at: usize| at > 0 && annotation.fusion.at(at - 1).is_some();
        let count = annotation.code.instructions.len();
        Self::between(&warm_blocks(annotation), count, splits_pair, options)
    }

    /// Folds all but the surroundings of the `count` hottest instructions, or of the first ones if the
    /// function has no samples.
    pub fn of_hottest(annotation: &Annotation, count: usize) -> Self {
        let all = annotation.code.instructions.len();
        let hottest = annotation.weights.by_heat.iter().take(count);
        let mut warm = Vec::from_iter(hottest.map(|&index| index..index + 1));
        warm.shared_sort_by_key(|range| range.start);
        if warm.is_empty() {
            warm.push(0..all.min(count));
        }
        let splits_pair = |at: usize| at > 0 && annotation.fusion.at(at - 1).is_some();
        Self::between(&warm, all, splits_pair, &Options { fold: true, ..Options::default() })
    }

    /// The same runs, with none of them folded.
    pub fn opened(&self) -> Self {
        Self::of(self.runs.iter().map(|(run, _)| run.clone()), false)
    }

    /// Whether a run ends just before the instruction `index`.
    pub(super) fn has_end_at(&self, index: usize) -> bool {
        self.runs.binary_search_by_key(&index, |(run, _)| run.end).is_ok()
    }

    /// The runs between the `warm` ranges among `count` rows. No run starts or ends at a row where
    /// `splits_pair` says that a fused pair would be split.
    pub(super) fn between(
        warm: &[Range<usize>],
        count: usize,
        splits_pair: impl Fn(usize) -> bool,
        options: &Options,
    ) -> Self {
        if warm.is_empty() {
            return Self::default();
        }
        let starts = std::iter::once(0).chain(warm.iter().map(|block| block.end + CONTEXT));
        let ends = warm.iter().map(|block| block.start.saturating_sub(CONTEXT)).chain([count]);
        let shift = |at| usize::from(splits_pair(at));
        let runs = starts.zip(ends).map(|(start, end)| start + shift(start)..end - shift(end));
        Self::of(
            runs.filter(|run| run.len() >= MIN_RUN_LENGTH),
            options.fold && count > SMALL_FUNCTION,
        )
    }

    pub(super) fn of(runs: impl Iterator<Item = Range<usize>>, folded: bool) -> Self {
        Self { runs: runs.map(|run| (run, folded)).collect() }
    }

    pub(super) fn folded(&self) -> impl Iterator<Item = &Range<usize>> {
        self.runs.iter().filter(|(_, folded)| *folded).map(|(run, _)| run)
    }

    fn around(&mut self, index: usize) -> Option<&mut bool> {
        let position = self.runs.partition_point(|(run, _)| run.end <= index);
        let (run, folded) = self.runs.get_mut(position)?;
        run.contains(&index).then_some(folded)
    }

    /// Brings the instruction into view, and returns whether it was hidden.
    pub fn reveal(&mut self, index: usize) -> bool {
        self.around(index).is_some_and(std::mem::take)
    }

    /// Folds or unfolds the run around the instruction, and returns whether there is one.
    pub fn toggle(&mut self, index: usize) -> bool {
        self.around(index).map(|folded| *folded = !*folded).is_some()
    }

    /// Unfolds everything or, if nothing is folded, folds everything. Returns how many runs are now
    /// folded.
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
    let graph = &annotation.code.graph;
    let loops = &annotation.code.loops;
    let weights = &annotation.weights;
    let ran = |index: usize| {
        annotation.events().any(|event| !event.instructions[index].is_zero())
            || weights.in_callees.contains_key(&index)
            || weights.uncounted.contains_key(&index)
            || weights.branches.as_ref().is_some_and(|branches| branches.was_executed(index))
    };
    // If one instruction of a block ran, so did the others.
    let mut warm: Table<_, bool> =
        graph.blocks.values().map(|block| block.clone().any(ran)).collect();
    // A sampled loop keeps its head and one back edge in view, so that it still looks like a loop.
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
