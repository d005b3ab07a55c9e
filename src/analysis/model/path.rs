//! Chooses the path that a loop's iterations usually take.

use rustc_hash::FxHashMap;

use crate::analysis::{BlockId, Disassembly, Edge, LoopId, Weights};
use crate::isa::Flow;

/// An optional block is on the path if its samples per instruction are at least this fraction of
/// the loop's mean. One half would be right if all instructions cost the same.
const MIN_SHARE_OF_MEAN: f64 = 0.35;

/// The instructions of one iteration, from the head back to the head.
///
/// With branch records this is the likeliest path. Without them it is the path through the blocks
/// with the most samples, and without samples it is the shortest.
pub fn hot_path(code: &Disassembly, weights: &Weights, id: LoopId) -> Option<Vec<usize>> {
    let graph = &code.graph;
    let head = graph.block_of(code.loops.all[id].head);
    // The cases of a switch whose table was not found are the blocks that nothing leads to.
    let orphans = Vec::from_iter(code.loops.all[id].extent.clone().filter(|&index| {
        index > 0 && !code.instructions[index - 1].falls_through && graph.incoming(index).is_empty()
    }));
    let successors = |block: BlockId| {
        let last = graph.blocks[block].end - 1;
        let falls = code.instructions[last].falls_through && last + 1 < code.instructions.len();
        let jumps = graph.edges[graph.outgoing(last)].iter().map(|edge| (edge.to, true));
        let is_switch =
            code.instructions[last].flow == Flow::Jump && graph.outgoing(last).is_empty();
        let cases = orphans.iter().filter(move |_| is_switch).map(|&to| (to, true));
        let successors = falls.then_some((last + 1, false)).into_iter().chain(jumps).chain(cases);
        successors
            .map(move |(to, taken)| Successor { edge: Edge { from: last, to }, taken })
            .filter(|next| code.loops.holds(id, graph.block_of(next.edge.to)))
    };
    let scorer = Scorer::new(code, weights, id);
    // For each block that the search has reached, this has its best successor and the score of the
    // path from there to the head. A block that is still open has `None`, which breaks the cycles
    // of inner loops.
    let mut best = FxHashMap::<BlockId, Option<(BlockId, f64)>>::from_iter([(head, None)]);
    let mut open = vec![(head, successors(head))];
    while let Some((block, untried)) = open.last_mut() {
        let block = *block;
        let mut targets = untried.map(|next| graph.block_of(next.edge.to));
        if let Some(new) = targets.find(|to| !best.contains_key(to)) {
            best.insert(new, None);
            open.push((new, successors(new)));
            continue;
        }
        open.pop();
        let onward = successors(block).filter_map(|next| {
            let to = graph.block_of(next.edge.to);
            Some((to, scorer.score(next) + if to == head { 0.0 } else { best[&to]?.1 }))
        });
        let chosen = onward.max_by(|a, b| a.1.total_cmp(&b.1));
        best.insert(block, chosen);
    }
    best[&head]?;
    let next = |block: &BlockId| best[block].map(|(to, _)| to).filter(|&to| to != head);
    let blocks = std::iter::successors(Some(head), next);
    Some(blocks.flat_map(|block| graph.blocks[block].clone()).collect())
}

/// An edge from one block to the next, which is either a jump or a fall-through.
#[derive(Clone, Copy)]
struct Successor {
    edge: Edge,
    taken: bool,
}

/// Gives each edge a score. The hot path is the one with the highest sum.
struct Scorer<'a> {
    code: &'a Disassembly,
    weights: &'a Weights,
    id: LoopId,
    /// The samples that an instruction needs for its score to be zero.
    break_even: f64,
}

impl<'a> Scorer<'a> {
    fn new(code: &'a Disassembly, weights: &'a Weights, id: LoopId) -> Self {
        let blocks = code.loops.all[id].extent.clone().map(|index| code.graph.block_of(index));
        let ran =
            |&block: &BlockId| code.loops.holds(id, block) && !weights.blocks[block].is_zero();
        let mean =
            weights.loops[id].samples.max(1) as f64 / blocks.filter(ran).count().max(1) as f64;
        Self { code, weights, id, break_even: MIN_SHARE_OF_MEAN * mean }
    }

    fn score(&self, next: Successor) -> f64 {
        self.probability(next)
            .map_or_else(|| self.gain(next.edge.to), |probability| (probability + 1e-9).ln())
    }

    /// The probability of the edge, if the branch records cover the loop.
    fn probability(&self, Successor { edge, taken }: Successor) -> Option<f64> {
        let branches = self.weights.edge_counts();
        let branches = branches.filter(|it| it.passes(self.code.loops.all[self.id].head) > 0)?;
        let passes = branches.passes(edge.from);
        let times = match self.code.instructions[edge.from].flow {
            Flow::Next | Flow::Call => passes,
            _ if taken => branches.times_taken(edge),
            _ => passes.saturating_sub(branches.times_branched(edge.from)),
        };
        Some((times as f64 / passes.max(1) as f64).min(1.0))
    }

    /// The score by samples of the block that starts at `first`. The head of an inner loop gets the
    /// samples of that whole loop.
    fn gain(&self, first: usize) -> f64 {
        let block = self.code.graph.block_of(first);
        let inner = self.code.loop_at(first).filter(|&inner| inner != self.id);
        let weight = inner.map_or(self.weights.blocks[block], |inner| self.weights.loops[inner]);
        weight.samples as f64 - self.break_even * self.code.graph.blocks[block].len() as f64
    }
}
