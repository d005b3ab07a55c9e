//! A function's jumps and basic blocks.

use std::ops::Range;

use crate::isa::{Flow, Instruction};
use crate::model::{Address, Offset};
use crate::store::{Id, Table, ids};

ids!(BlockId);

/// A jump that stays in its function: a direct one, or one way of a jump table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
}

#[derive(Debug, Default)]
pub struct Graph {
    /// In order of source, then of target.
    pub edges: Vec<Edge>,
    /// Indices into `edges`, in order of target.
    by_target: Vec<usize>,
    /// Every instruction is in one block. A run of data is a block that nothing leads to.
    pub blocks: Table<BlockId, Range<usize>>,
    block_of: Vec<BlockId>,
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
                let offsets = direct.iter().chain(&instruction.table);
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
                    if !is_target[index] && joins(&instructions[index - 1], instruction) =>
                {
                    open
                }
                _ => blocks.push(index..index),
            };
            blocks[block].end = index + 1;
            block_of.push(block);
        }
        Self { edges, by_target, blocks, block_of }
    }

    pub fn block_of(&self, instruction: usize) -> BlockId {
        self.block_of[instruction]
    }

    /// The indices of the edges that leave `instruction`.
    pub fn outgoing(&self, instruction: usize) -> Range<usize> {
        let first = |from| self.edges.partition_point(|edge| edge.from < from);
        first(instruction)..first(instruction + 1)
    }

    /// The indices of the edges that reach `instruction`.
    pub fn incoming(&self, instruction: usize) -> &[usize] {
        let first = |to| self.by_target.partition_point(|&edge| self.edges[edge].to < to);
        &self.by_target[first(instruction)..first(instruction + 1)]
    }

    /// For each block, those to which control can go from it.
    pub(super) fn successors(&self, instructions: &[Instruction]) -> Table<BlockId, Vec<BlockId>> {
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

fn joins(before: &Instruction, after: &Instruction) -> bool {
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
