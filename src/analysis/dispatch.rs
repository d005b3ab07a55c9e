//! Indirect jumps whose tables cannot be read, as in the dispatch loop of an interpreter.

use super::graph::Blocks;
use super::{BlockId, Graph};
use crate::isa::{Flow, Instruction};
use crate::store::Table;

type Neighbours = Table<BlockId, Blocks>;

/// Adds the edges of indirect jumps whose tables could not be read.
///
/// If a block has samples but no known edge reaches it, it is assumed to be a case of the last such
/// jump before it. The case starts at the first block from which the samples can be reached.
pub(super) fn link_unread_tables(
    graph: &Graph,
    instructions: &[Instruction],
    executed: &[usize],
    successors: &mut Neighbours,
) {
    let is_unread =
        |it: &Instruction| it.flow == Flow::Jump && it.target.is_none() && it.table.is_empty();
    if !instructions.iter().any(is_unread) {
        return;
    }
    let mut reached = Table::filled(false, graph.blocks.len());
    mark_reachable(successors, graph.blocks.ids().take(1).collect(), &mut reached);
    let mut predecessors: Neighbours = Table::filled(Blocks::new(), graph.blocks.len());
    for (from, blocks) in successors.iter() {
        blocks.iter().for_each(|&to| predecessors[to].push(from));
    }
    let mut leads_to_samples = Table::filled(false, graph.blocks.len());
    let stranded = executed.iter().map(|&index| graph.block_of(index)).filter(|&id| !reached[id]);
    mark_reachable(&predecessors, stranded.collect(), &mut leads_to_samples);

    let mut dispatch = None;
    for (id, block) in graph.blocks.iter() {
        if let Some(dispatch) = dispatch
            && leads_to_samples[id]
            && !reached[id]
        {
            successors[dispatch].push(id);
            mark_reachable(successors, vec![id], &mut reached);
        }
        if is_unread(&instructions[block.end - 1]) {
            dispatch = Some(id);
        }
    }
}

/// Marks `blocks` and all that can be reached from them.
fn mark_reachable(
    neighbours: &Neighbours,
    mut blocks: Vec<BlockId>,
    marked: &mut Table<BlockId, bool>,
) {
    while let Some(block) = blocks.pop() {
        if !std::mem::replace(&mut marked[block], true) {
            blocks.extend(&neighbours[block]);
        }
    }
}
