//! A function's jumps and basic blocks.

use std::ops::Range;

use smallvec::SmallVec;

use crate::isa::{Flow, Instruction};
use crate::model::{Address, Offset};
use crate::store::{Id, Table, ids};

ids!(BlockId);

/// The neighbours of a block, of which most have one or two.
pub type Blocks = SmallVec<[BlockId; 4]>;

// These index the two halves of an entry of `Graph::firsts`.
const OUTGOING: usize = 0;
const INCOMING: usize = 1;

/// A jump that stays in its function: a direct jump, or one case of a jump table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
}

#[derive(Debug, Default)]
pub struct Graph {
    /// The edges, in order of source and then of target.
    pub edges: Vec<Edge>,
    /// Indices into `edges`, in order of target.
    by_target: Vec<usize>,
    /// Every instruction is in one block. A run of data is a block that nothing leads to.
    pub blocks: Table<BlockId, Range<usize>>,
    block_of: Vec<BlockId>,
    /// For each block, the index of its first edge in `edges` and in `by_target`. One more entry
    /// marks the end.
    firsts: Vec<[u32; 2]>,
}

/// The instruction that holds the byte at `offset`.
pub fn containing(instructions: &[Instruction], offset: Offset) -> Option<usize> {
    let index = instructions.partition_point(|i| i.offset <= offset).checked_sub(1)?;
    (offset.0 - instructions[index].offset.0 < instructions[index].size).then_some(index)
}

impl Graph {
    /// `start` is the address at which `instructions` were decoded.
    pub fn new(instructions: &[Instruction], start: Address) -> Self {
        let mut edges = Vec::new();
        for (from, instruction) in instructions.iter().enumerate() {
            if matches!(instruction.flow, Flow::Jump | Flow::Branch) {
                let direct = instruction.target.and_then(|target| target.within(start, u32::MAX));
                let offsets = direct.iter().chain(instruction.table.iter());
                let targets = offsets.filter_map(|&offset| containing(instructions, offset));
                edges.extend(targets.map(|to| Edge { from, to }));
            }
        }
        edges.dedup();
        let mut by_target: Vec<_> = (0..edges.len()).collect();
        by_target.sort_by_key(|&edge| edges[edge].to);

        let mut is_target = vec![false; instructions.len()];
        edges.iter().for_each(|edge| is_target[edge.to] = true);
        let mut blocks = Table::<BlockId, Range<usize>>::default();
        let mut block_of: Vec<BlockId> = Vec::with_capacity(instructions.len());
        for (index, instruction) in instructions.iter().enumerate() {
            let block = match block_of.last() {
                Some(&open)
                    if !is_target[index]
                        && in_same_block(&instructions[index - 1], instruction) =>
                {
                    open
                }
                _ => blocks.push(index..index),
            };
            blocks[block].end = index + 1;
            block_of.push(block);
        }
        let mut firsts = vec![[0; 2]; blocks.len() + 1];
        for edge in &edges {
            firsts[block_of[edge.from].index() + 1][OUTGOING] += 1;
            firsts[block_of[edge.to].index() + 1][INCOMING] += 1;
        }
        (1..firsts.len()).for_each(|at| {
            firsts[at] = [0, 1].map(|direction| firsts[at - 1][direction] + firsts[at][direction])
        });
        Self { edges, by_target, blocks, block_of, firsts }
    }

    pub fn block_of(&self, instruction: usize) -> BlockId {
        self.block_of[instruction]
    }

    /// The indices of the edges that leave `instruction`.
    pub fn outgoing(&self, instruction: usize) -> Range<usize> {
        self.edge_range(instruction, OUTGOING, |block| block.end - 1)
    }

    /// The indices of the edges that reach `instruction`.
    pub fn incoming(&self, instruction: usize) -> &[usize] {
        &self.by_target[self.edge_range(instruction, INCOMING, |block| block.start)]
    }

    /// The edges of the instruction's block in one `direction`, if the instruction is the block's
    /// `end`. Edges leave a block only at its last instruction, and enter only at its first.
    #[inline]
    fn edge_range(
        &self,
        instruction: usize,
        direction: usize,
        end: fn(&Range<usize>) -> usize,
    ) -> Range<usize> {
        let block =
            self.block_of.get(instruction).filter(|&&id| end(&self.blocks[id]) == instruction);
        let first = |block: usize| self.firsts[block][direction] as usize;
        block.map_or(0..0, |block| first(block.index())..first(block.index() + 1))
    }

    /// For each block, the blocks that can run next.
    pub(super) fn successors(&self, instructions: &[Instruction]) -> Table<BlockId, Blocks> {
        let of_block = |(id, block): (BlockId, &Range<usize>)| {
            let last = &instructions[block.end - 1];
            let falls =
                last.falls_through && last.flow != Flow::Data && block.end < instructions.len();
            let jumps = self.outgoing(block.end - 1).map(|edge| self.block_of(self.edges[edge].to));
            falls.then(|| BlockId::new(id.index() + 1)).into_iter().chain(jumps).collect()
        };
        self.blocks.iter().map(of_block).collect()
    }
}

fn in_same_block(before: &Instruction, after: &Instruction) -> bool {
    match (before.flow, after.flow) {
        (Flow::Data, Flow::Data) => true,
        (_, Flow::Data) => false,
        (Flow::Next | Flow::Call, _) => before.falls_through,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::sketch::{START, sketch};
    use super::*;

    #[test]
    fn blocks_end_at_jumps_and_start_at_targets_but_span_calls() {
        let graph = Graph::new(&sketch(". call . ?1 . ret data data"), START);
        assert_eq!(graph.blocks.values().cloned().collect::<Vec<_>>(), [0..1, 1..4, 4..6, 6..8]);
        assert_eq!(graph.edges, [Edge { from: 3, to: 1 }]);
    }

    #[test]
    fn a_table_gives_an_edge_for_each_case_and_a_jump_out_gives_none() {
        let graph = Graph::new(&sketch("*1,2 >2 >9"), START);
        let ends: Vec<_> = graph.edges.iter().map(|edge| (edge.from, edge.to)).collect();
        assert_eq!(ends, [(0, 1), (0, 2), (1, 2)]);
        assert_eq!((graph.outgoing(0), graph.incoming(2)), (0..2, &[1, 2][..]));
    }
}
