//! Loops, by Havlak's method. A loop is a cycle, not any backward jump: the slow paths of JIT code lie
//! at the end of a function and jump backwards too. Its head dominates it, unless it has a second
//! entry, as on-stack replacement and regex engines make. Then the head is the entry found first.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::dispatch::link_unread_tables;
use super::{BlockId, Graph};
use crate::isa::Instruction;
use crate::query::Weight;
use crate::store::{Table, ids};

ids!(LoopId);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The instruction through which it is entered.
    pub head: usize,
    /// Its id is greater than this loop's.
    pub parent: Option<LoopId>,
    /// From its first instruction to its last. Code in between need not belong to it.
    pub extent: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Loops {
    pub all: Table<LoopId, Loop>,
    innermost: Table<BlockId, Option<LoopId>>,
}

impl Loops {
    /// `executed` are instructions that are known to have run.
    pub fn new(graph: &Graph, instructions: &[Instruction], executed: &[usize]) -> Self {
        let mut successors = graph.successors(instructions);
        link_unread_tables(graph, instructions, executed, &mut successors);
        let search = Search::new(&successors);
        let mut finder = Finder {
            loops: Self {
                all: Table::default(),
                innermost: Table::filled(None, graph.blocks.len()),
            },
            merged_into: graph.blocks.ids().collect(),
            visited_by: Table::filled(None, graph.blocks.len()),
            side_entries: FxHashMap::default(),
            search: &search,
            graph,
        };
        // A loop's head is found after the heads of the loops around it, so this goes inside out.
        search.preorder.iter().rev().for_each(|&head| finder.close(head));
        finder.loops
    }

    /// The weight of each loop, its inner loops included.
    pub fn sum(&self, blocks: &Table<BlockId, Weight>) -> Table<LoopId, Weight> {
        let mut weights = Table::filled(Weight::default(), self.all.len());
        for (block, &weight) in blocks.iter() {
            if let Some(id) = self.innermost[block] {
                weights[id] += weight;
            }
        }
        for (id, inner) in self.all.iter() {
            if let Some(parent) = inner.parent {
                let weight = weights[id];
                weights[parent] += weight;
            }
        }
        weights
    }

    /// The loops around `block`, from the innermost outwards.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.all[id].parent)
    }
}

/// A depth-first search from the entry, and then from each block not yet reached.
struct Search {
    preorder: Vec<BlockId>,
    /// The positions in `preorder` of each block and its descendants.
    subtree: Table<BlockId, Range<usize>>,
    /// Without edges from a later root's tree: padding that falls into a loop is no way into it.
    predecessors: Table<BlockId, Vec<BlockId>>,
}

impl Search {
    fn new(successors: &Table<BlockId, Vec<BlockId>>) -> Self {
        let count = successors.len();
        let mut root_of = Table::<BlockId, Option<BlockId>>::filled(None, count);
        let mut search = Self {
            preorder: Vec::with_capacity(count),
            subtree: Table::filled(0..0, count),
            predecessors: Table::filled(Vec::new(), count),
        };
        for root in successors.ids() {
            let mut path = Vec::new();
            let mut next = root_of[root].is_none().then_some(root);
            loop {
                if let Some(block) = next.take() {
                    root_of[block] = Some(root);
                    search.subtree[block].start = search.preorder.len();
                    search.preorder.push(block);
                    path.push((block, successors[block].iter()));
                }
                let Some((block, rest)) = path.last_mut() else { break };
                match rest.next() {
                    Some(&to) if root_of[to].is_none_or(|other| other == root) => {
                        search.predecessors[to].push(*block);
                        next = root_of[to].is_none().then_some(to);
                    }
                    Some(_) => {}
                    None => {
                        search.subtree[*block].end = search.preorder.len();
                        path.pop();
                    }
                }
            }
        }
        search
    }

    fn descends(&self, block: BlockId, ancestor: BlockId) -> bool {
        self.subtree[ancestor].contains(&self.subtree[block].start)
    }
}

/// Collapses each loop into its head as it is found.
struct Finder<'a> {
    graph: &'a Graph,
    search: &'a Search,
    loops: Loops,
    merged_into: Table<BlockId, BlockId>,
    /// The head whose loop a block has been tried for.
    visited_by: Table<BlockId, Option<BlockId>>,
    /// For the head of a loop with several entries, the blocks that lead into it elsewhere.
    side_entries: FxHashMap<BlockId, Vec<BlockId>>,
}

impl Finder<'_> {
    /// Makes the loop of `head`, if it has one.
    fn close(&mut self, head: BlockId) {
        let search = self.search;
        let latches = search.predecessors[head].iter().filter(|&&from| search.descends(from, head));
        let latches = Vec::from_iter(latches.copied());
        if latches.is_empty() {
            return;
        }
        let body = self.reaching(latches, head);
        let extent = self.graph.blocks[head].clone();
        let id = self.loops.all.push(Loop { head: extent.start, parent: None, extent });
        self.loops.innermost[head] = Some(id);
        for block in body {
            self.merged_into[block] = head;
            let part = if let Some(inner) = self.loops.innermost[block] {
                self.loops.all[inner].parent = Some(id);
                self.loops.all[inner].extent.clone()
            } else {
                self.loops.innermost[block] = Some(id);
                self.graph.blocks[block].clone()
            };
            let extent = &mut self.loops.all[id].extent;
            *extent = extent.start.min(part.start)..extent.end.max(part.end);
        }
    }

    /// The descendants of `head` that reach one of `work` without passing it, with each inner loop as its head.
    fn reaching(&mut self, mut work: Vec<BlockId>, head: BlockId) -> Vec<BlockId> {
        let mut body = Vec::new();
        while let Some(block) = work.pop() {
            let block = self.outermost_head(block);
            if block == head || self.visited_by[block].replace(head) == Some(head) {
                continue;
            }
            if self.search.descends(block, head) {
                body.push(block);
                work.extend(&self.search.predecessors[block]);
                work.extend(self.side_entries.remove(&block).into_iter().flatten());
            } else {
                self.side_entries.entry(head).or_default().push(block);
            }
        }
        body
    }

    fn outermost_head(&mut self, mut block: BlockId) -> BlockId {
        while self.merged_into[block] != block {
            self.merged_into[block] = self.merged_into[self.merged_into[block]];
            block = self.merged_into[block];
        }
        block
    }
}

#[cfg(test)]
mod tests {
    use super::super::sketch::{START, sketch};
    use super::*;

    /// For each instruction, the heads of the loops around it, the innermost first.
    fn heads(words: &str, executed: &[usize]) -> String {
        let instructions = sketch(words);
        let graph = Graph::new(&instructions, START);
        let loops = Loops::new(&graph, &instructions, executed);
        let of = |index| {
            let heads =
                loops.around(graph.block_of(index)).map(|id| loops.all[id].head.to_string());
            format!("{:-<1}", heads.collect::<String>())
        };
        (0..instructions.len()).map(of).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn loops_nest() {
        assert_eq!(heads(". . . ?2 ?1 ret", &[]), "- 1 21 21 1 -");
    }

    #[test]
    fn a_slow_path_that_jumps_back_is_no_loop() {
        assert_eq!(heads("?3 . ret . >1", &[]), "- - - - -");
    }

    #[test]
    fn a_slow_path_of_a_loop_belongs_to_it() {
        assert_eq!(heads(". ?4 ?1 ret >2", &[]), "- 1 1 - 1");
    }

    #[test]
    fn a_rotated_loop_has_its_head_where_it_is_entered() {
        assert_eq!(heads(">3 . . . ?2 ret", &[]), "- - 3 3 3 -");
    }

    #[test]
    fn a_cycle_with_two_ways_in_is_a_loop() {
        assert_eq!(heads("?2 . . ?1 ret", &[]), "- 1 1 1 -");
        // On-stack replacement enters the inner loop of two from outside both.
        assert_eq!(heads("?6 . . ?2 ?1 ret >3", &[]), "- 1 21 21 1 - -");
        // The way into the inner loop's side belongs to the outer one.
        assert_eq!(heads(". ?6 . . ?2 >7 >3 ?1 ret", &[]), "- 1 21 21 21 1 1 1 -");
    }

    #[test]
    fn a_dispatch_loop_is_found_with_or_without_its_table() {
        assert_eq!(heads(". *2,3,4 >1 >1 ret", &[]), "- 1 1 1 -");
        assert_eq!(heads(". * >1 >1 ret", &[2, 3]), "- 1 1 1 -");
    }

    #[test]
    fn a_case_belongs_to_the_dispatch_loop_though_only_its_own_loop_was_sampled() {
        assert_eq!(heads(". * . ?3 >1 ret", &[3]), "- 1 1 31 1 -");
        assert_eq!(heads(". * ?2 >1 ret", &[2]), "- 1 21 1 -");
    }

    #[test]
    fn code_behind_a_second_entry_has_loops_too() {
        assert_eq!(heads("ret . . ?2 ret", &[]), "- - 2 2 -");
    }
}
