//! Finds loops with Havlak's algorithm, and Ramalingam's change that keeps it almost linear.
//!
//! A loop is a cycle in the graph, not just a backward jump: the slow paths of JIT code lie at the
//! end of a function and jump backwards too. A loop's head usually dominates it. On-stack
//! replacement and regex engines make loops with a second entry, and there the head is the entry
//! that the search finds first.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::dispatch::link_unread_tables;
use super::graph::Blocks;
use super::{BlockId, Graph};
use crate::isa::Instruction;
use crate::query::Weight;
use crate::store::{Table, ids};

ids!(LoopId);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    /// The instruction through which the loop is entered.
    pub head: usize,
    /// The enclosing loop, whose id is always greater than this loop's.
    pub parent: Option<LoopId>,
    /// From the loop's first instruction to its last. Not all code in between need be in the loop.
    pub extent: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Loops {
    pub all: Table<LoopId, Loop>,
    innermost: Table<BlockId, Option<LoopId>>,
    nests: Table<LoopId, Nest>,
}

#[derive(Clone, Debug)]
struct Nest {
    outermost: LoopId,
    /// The preorder numbers of the loop and its inner loops in the tree of loops. The loop's own
    /// number is the first.
    preorder: Range<u32>,
}

impl Loops {
    /// `executed` are instructions that are known to have run.
    pub fn new(graph: &Graph, instructions: &[Instruction], executed: &[usize]) -> Self {
        let mut successors = graph.successors(instructions);
        link_unread_tables(graph, instructions, executed, &mut successors);
        let search = Search::new(&successors);
        let mut finder = LoopFinder {
            loops: Self {
                all: Table::default(),
                innermost: Table::filled(None, graph.blocks.len()),
                nests: Table::default(),
            },
            merged_into: graph.blocks.ids().collect(),
            visited_by: Table::filled(None, graph.blocks.len()),
            predecessors: search.parents.values().map(|&it| Blocks::from_iter(it)).collect(),
            search: &search,
            graph,
        };
        // The search reaches an outer loop's head first, so reverse order finds inner loops first.
        search.preorder.iter().rev().for_each(|&head| finder.close(head));
        Self { nests: nests(&finder.loops.all), ..finder.loops }
    }

    /// Whether the block is in the loop or in one of its inner loops.
    pub fn holds(&self, id: LoopId, block: BlockId) -> bool {
        let number = self.innermost[block].map(|inner| self.nests[inner].preorder.start);
        number.is_some_and(|number| self.nests[id].preorder.contains(&number))
    }

    pub fn outermost(&self, block: BlockId) -> Option<LoopId> {
        Some(self.nests[self.innermost[block]?].outermost)
    }

    /// The weight of each loop without its inner loops.
    pub fn self_weights(&self, blocks: &Table<BlockId, Weight>) -> Table<LoopId, Weight> {
        let mut weights = Table::filled(Weight::default(), self.all.len());
        for (block, &weight) in blocks.iter() {
            if let Some(id) = self.innermost[block] {
                weights[id] += weight;
            }
        }
        weights
    }

    /// The weight of each loop, its inner loops included.
    pub fn sum(&self, blocks: &Table<BlockId, Weight>) -> Table<LoopId, Weight> {
        let mut weights = self.self_weights(blocks);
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

fn nests(loops: &Table<LoopId, Loop>) -> Table<LoopId, Nest> {
    let mut sizes = Table::<LoopId, u32>::filled(1, loops.len());
    for (id, parent) in loops.iter().filter_map(|(id, inner)| Some((id, inner.parent?))) {
        sizes[parent] += sizes[id];
    }
    let mut nests: Table<_, _> =
        loops.ids().map(|outermost| Nest { outermost, preorder: 0..0 }).collect();
    // A loop's range grows to its full size as its inner loops are numbered.
    let mut end = 0;
    for (id, inner) in loops.iter().rev() {
        let outermost = inner.parent.map_or(id, |parent| nests[parent].outermost);
        let end = inner.parent.map_or(&mut end, |parent| &mut nests[parent].preorder.end);
        let start = std::mem::replace(end, *end + sizes[id]);
        nests[id] = Nest { outermost, preorder: start..start + 1 };
    }
    nests
}

/// A depth-first search from the entry, and then from each block not yet reached.
struct Search {
    preorder: Vec<BlockId>,
    /// The index of each block in `preorder`.
    positions: Table<BlockId, usize>,
    parents: Table<BlockId, Option<BlockId>>,
    /// For each block, the descendants that have a back edge to it.
    latches: Table<BlockId, Blocks>,
    /// The forward and cross edges, by the nearest common ancestor of their ends. Only a loop whose
    /// head is that ancestor, or further out, can contain such an edge.
    ///
    /// Edges from the tree of a later root are left out, so that padding which falls through into a
    /// loop does not count as an entry.
    crossings: FxHashMap<BlockId, Vec<(BlockId, BlockId)>>,
}

impl Search {
    fn new(successors: &Table<BlockId, Blocks>) -> Self {
        let count = successors.len();
        let mut root_of = Table::<BlockId, Option<BlockId>>::filled(None, count);
        let mut search = Self {
            preorder: Vec::with_capacity(count),
            positions: Table::filled(0, count),
            parents: Table::filled(None, count),
            latches: Table::filled(Blocks::new(), count),
            crossings: FxHashMap::default(),
        };
        let mut path = Vec::new();
        for root in successors.ids() {
            let mut next = root_of[root].is_none().then_some(root);
            loop {
                if let Some(block) = next.take() {
                    root_of[block] = Some(root);
                    search.positions[block] = search.preorder.len();
                    search.preorder.push(block);
                    path.push((block, successors[block].iter()));
                }
                let Some(&mut (block, ref mut rest)) = path.last_mut() else { break };
                match rest.next() {
                    Some(&to) if root_of[to].is_none() => {
                        search.parents[to] = Some(block);
                        next = Some(to);
                    }
                    Some(&to) if root_of[to] == Some(root) => {
                        let start = |block| search.positions[block];
                        let above = path[path.partition_point(|it| start(it.0) <= start(to)) - 1].0;
                        if above == to {
                            search.latches[to].push(block);
                        } else {
                            search.crossings.entry(above).or_default().push((block, to));
                        }
                    }
                    Some(_) => {}
                    None => _ = path.pop(),
                }
            }
        }
        search
    }
}

/// Collapses each loop into its head as it is found.
struct LoopFinder<'a> {
    graph: &'a Graph,
    search: &'a Search,
    loops: Loops,
    merged_into: Table<BlockId, BlockId>,
    /// The last head whose search for a loop body visited each block.
    visited_by: Table<BlockId, Option<BlockId>>,
    /// The predecessors that are known so far. An edge into any block of a collapsed loop counts as
    /// an edge to its head.
    predecessors: Table<BlockId, Blocks>,
}

impl LoopFinder<'_> {
    /// Makes the loop of `head`, if it has one.
    fn close(&mut self, head: BlockId) {
        let search = self.search;
        for &(from, to) in search.crossings.get(&head).into_iter().flatten() {
            let to = self.outermost_head(to);
            self.predecessors[to].push(from);
        }
        let latches = search.latches[head].to_vec();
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

    /// The descendants of `head` that reach a block of `work` without passing through `head`. An
    /// inner loop is represented by its head.
    fn reaching(&mut self, mut work: Vec<BlockId>, head: BlockId) -> Vec<BlockId> {
        let mut body = Vec::new();
        while let Some(block) = work.pop() {
            let block = self.outermost_head(block);
            if block == head || self.visited_by[block].replace(head) == Some(head) {
                continue;
            }
            body.push(block);
            work.extend(&self.predecessors[block]);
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
    fn a_slow_path_that_jumps_back_is_not_a_loop() {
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
        // The block that enters the inner loop from the side belongs to the outer loop.
        assert_eq!(heads(". ?6 . . ?2 >7 >3 ?1 ret", &[]), "- 1 21 21 21 1 1 1 -");
    }

    #[test]
    fn loops_with_many_entries_nest_deeply() {
        const COUNT: usize = 20_000;
        let words = String::from_iter((0..COUNT).map(|n| format!("?{} ", (n * 7919 + 13) % COUNT)));
        let instructions = sketch(&(words + "ret"));
        let graph = Graph::new(&instructions, START);
        let loops = Loops::new(&graph, &instructions, &[]);
        let deepest = graph.blocks.ids().step_by(997).map(|block| {
            let around = Vec::from_iter(loops.around(block));
            assert_eq!(
                Vec::from_iter(loops.all.ids().filter(|&id| loops.holds(id, block))),
                around
            );
            assert_eq!(loops.outermost(block), around.last().copied());
            around.len()
        });
        assert!(deepest.max() > Some(1000));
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
    fn code_after_a_second_entry_has_loops_too() {
        assert_eq!(heads("ret . . ?2 ret", &[]), "- - 2 2 -");
    }
}
