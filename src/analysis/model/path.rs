//! The way that a loop usually goes round.

use rustc_hash::FxHashMap;

use crate::analysis::{BlockId, Disassembly, Edge, LoopId, Weights};
use crate::isa::Flow;

/// A block that could be skipped is on the path if its instructions have at least this part of the
/// mean samples of the loop's. Half would be right if all instructions cost the same.
const WORTH_A_DETOUR: f64 = 0.35;

/// The instructions from the head back to it: the likeliest way by the branch records, or else the
/// one through the best sampled blocks, or else the shortest.
pub fn hot_path(code: &Disassembly, weights: &Weights, id: LoopId) -> Option<Vec<usize>> {
    let graph = &code.graph;
    let head = graph.block_of(code.loops.all[id].head);
    let ways = |block: BlockId| {
        let last = graph.blocks[block].end - 1;
        let falls = code.instructions[last].falls_through && last + 1 < code.instructions.len();
        let jumps = graph.edges[graph.outgoing(last)].iter().map(|edge| (edge.to, true));
        let ways = falls.then_some((last + 1, false)).into_iter().chain(jumps);
        ways.map(move |(to, taken)| Way { edge: Edge { from: last, to }, taken })
            .filter(|way| code.loops.holds(id, graph.block_of(way.edge.to)))
    };
    let judge = Judge::new(code, weights, id);
    // For each block that the search has come to, its best way on and the worth of that up to the
    // head. One that is still open has none, which cuts the cycles of inner loops.
    let mut best = FxHashMap::<BlockId, Option<(BlockId, f64)>>::from_iter([(head, None)]);
    let mut open = vec![(head, ways(head))];
    while let Some((block, untried)) = open.last_mut() {
        let block = *block;
        let mut targets = untried.map(|way| graph.block_of(way.edge.to));
        if let Some(new) = targets.find(|to| !best.contains_key(to)) {
            best.insert(new, None);
            open.push((new, ways(new)));
            continue;
        }
        open.pop();
        let onward = ways(block).filter_map(|way| {
            let to = graph.block_of(way.edge.to);
            Some((to, judge.worth(way) + if to == head { 0.0 } else { best[&to]?.1 }))
        });
        let chosen = onward.max_by(|a, b| a.1.total_cmp(&b.1));
        best.insert(block, chosen);
    }
    best[&head]?;
    let next = |block: &BlockId| best[block].map(|(to, _)| to).filter(|&to| to != head);
    let blocks = std::iter::successors(Some(head), next);
    Some(blocks.flat_map(|block| graph.blocks[block].clone()).collect())
}

#[derive(Clone, Copy)]
struct Way {
    edge: Edge,
    taken: bool,
}

struct Judge<'a> {
    code: &'a Disassembly,
    weights: &'a Weights,
    id: LoopId,
    /// The samples that an instruction must have to pay for itself.
    toll: f64,
}

impl<'a> Judge<'a> {
    fn new(code: &'a Disassembly, weights: &'a Weights, id: LoopId) -> Self {
        let blocks = code.loops.all[id].extent.clone().map(|index| code.graph.block_of(index));
        let ran =
            |&block: &BlockId| code.loops.holds(id, block) && !weights.blocks[block].is_zero();
        let mean =
            weights.loops[id].samples.max(1) as f64 / blocks.filter(ran).count().max(1) as f64;
        Self { code, weights, id, toll: WORTH_A_DETOUR * mean }
    }

    fn worth(&self, way: Way) -> f64 {
        self.chance(way).map_or_else(|| self.gain(way.edge.to), |chance| (chance + 1e-9).ln())
    }

    /// If branch records saw the loop.
    fn chance(&self, Way { edge, taken }: Way) -> Option<f64> {
        let branches = self.weights.edge_counts();
        let branches = branches.filter(|it| it.passes(self.code.loops.all[self.id].head) > 0)?;
        let passes = branches.passes(edge.from);
        let times = match self.code.instructions[edge.from].flow {
            Flow::Next | Flow::Call => passes,
            _ if taken => branches.times_taken(edge),
            _ => passes.saturating_sub(branches.times_left(edge.from)),
        };
        Some((times as f64 / passes.max(1) as f64).min(1.0))
    }

    /// Of the block that starts at `first`. The head of an inner loop stands for all of that.
    fn gain(&self, first: usize) -> f64 {
        let block = self.code.graph.block_of(first);
        let inner = self.code.loop_at(first).filter(|&inner| inner != self.id);
        let weight = inner.map_or(self.weights.blocks[block], |inner| self.weights.loops[inner]);
        weight.samples as f64 - self.toll * self.code.graph.blocks[block].len() as f64
    }
}
