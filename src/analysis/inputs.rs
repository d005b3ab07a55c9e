//! Where an instruction's inputs come from. A sample usually lands after the costly instruction,
//! often on one that waited for its result.

use super::Graph;
use crate::isa::Instruction;

/// The instructions in the block of `reader` that last wrote a register that it reads, the nearest
/// first.
pub fn last_writers(graph: &Graph, instructions: &[Instruction], reader: usize) -> Vec<usize> {
    let mut wanted = instructions[reader].facts.reads;
    let earlier = graph.blocks[graph.block_of(reader)].start..reader;
    let supplies = |&index: &usize| {
        let written = instructions[index].facts.writes;
        let supplies = wanted.overlaps(written);
        wanted = wanted.without(written);
        supplies
    };
    earlier.rev().filter(supplies).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::sketch::{START, sketch};
    use super::*;
    use crate::isa::Register;

    #[test]
    fn finds_only_the_last_writer_of_each_input_within_the_block() {
        let mut code = sketch(". . . . . . ?1");
        for (index, register) in [(0, 3), (1, 2), (2, 1), (3, 1), (4, 9)] {
            Arc::make_mut(&mut code[index].facts).writes.insert(Register(register));
        }
        [1, 2, 3].into_iter().for_each(|register| {
            Arc::make_mut(&mut code[5].facts).reads.insert(Register(register))
        });
        assert_eq!(last_writers(&Graph::new(&code, START), &code, 5), [3, 1]);
    }
}
