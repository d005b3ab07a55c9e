//! Collapses recursion in a call tree: `main fib fib fib` becomes `main fib`, and `a b a b` becomes `a b`.
//!
//! Only frames that repeat the frames directly above them are dropped. So every function keeps its
//! self time and its total time, and the tree shows no call that did not happen.

use std::sync::Arc;

use smallvec::SmallVec;

use super::tree::{FrameId, NodeId, ROOT};
use super::{CallTree, WeighedTree, Weight};
use crate::store::{Table, Trie};

/// A cycle of more functions than this is not collapsed.
const MAX_CYCLE: usize = 16;

impl WeighedTree {
    /// This tree with its recursion collapsed if `collapse` is set, and otherwise this tree itself.
    pub fn collapsed_if(self: &Arc<Self>, collapse: bool) -> Arc<Self> {
        if !collapse {
            return self.clone();
        }
        self.without_recursion.get_or_init(|| Arc::new(self.collapse())).clone()
    }

    fn collapse(&self) -> Self {
        let mut paths = Trie::<NodeId, FrameId>::default();
        let mut own = Table::<NodeId, _>::filled(Weight::default(), 1);
        let mut new_ids = Table::<NodeId, _>::filled(ROOT, self.own.len());
        for (id, node) in self.tree.nodes.iter().skip(1) {
            if self.total[id].is_zero() {
                continue;
            }
            let parent = new_ids[node.parent];
            new_ids[id] = start_of_repeat(&paths, parent, node.frame)
                .unwrap_or_else(|| paths.child(parent, node.frame));
            if new_ids[id] == own.next_id() {
                own.push(Weight::default());
            }
            own[new_ids[id]] += self.own[id];
        }
        let tree = CallTree::of_nodes(self.tree.frames.clone(), paths, Table::default());
        Self::of_self_times(Arc::new(tree), own)
    }
}

/// If a call of `frame` from `parent` completes a repeat of a cycle, the node at which the cycle
/// ended the first time.
fn start_of_repeat(
    paths: &Trie<NodeId, FrameId>,
    parent: NodeId,
    frame: FrameId,
) -> Option<NodeId> {
    let callers = std::iter::successors(Some(parent), |&node| Some(paths.node(node).0));
    let callers: SmallVec<[_; 2 * MAX_CYCLE]> =
        callers.take_while(|&node| node != ROOT).take(2 * MAX_CYCLE - 1).collect();
    let frame_at =
        |depth: usize| depth.checked_sub(1).map_or(frame, |it| paths.node(callers[it]).1);
    let repeats = |&len: &usize| (0..len).all(|depth| frame_at(depth) == frame_at(depth + len));
    (1..=callers.len().div_ceil(2)).find(repeats).map(|len| callers[len - 1])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SymbolId;
    use crate::query::Frame;

    /// Collapses paths whose frames are letters, each with one sample.
    fn collapsed(paths: &[&str]) -> Vec<(String, u64)> {
        let frames = (0..128).map(|id| Frame { symbol: SymbolId(id), inlined: None, at: None });
        let mut trie = Trie::<NodeId, FrameId>::default();
        let mut leaf =
            |path: &&str| path.bytes().fold(ROOT, |at, c| trie.child(at, FrameId(c.into())));
        let leaves = Vec::from_iter(paths.iter().map(&mut leaf));
        let tree = CallTree::of_nodes(frames.collect(), trie, Table::default());
        let mut own = Table::filled(Weight::default(), tree.nodes.len());
        leaves.into_iter().for_each(|leaf| own[leaf] += Weight::one(1));
        let letters = |path: Vec<&Frame>| path.iter().map(|it| it.symbol.0 as u8 as char).collect();
        let tree = WeighedTree::of_self_times(Arc::new(tree), own).collapse();
        tree.paths().map(|(path, weight)| (letters(path), weight.samples)).collect()
    }

    #[test]
    fn direct_and_mutual_recursion_collapse_and_no_function_loses_a_sample() {
        let found = collapsed(&["mf", "mfff", "mffffg", "mabab", "mababa", "umwu"]);
        let expected = [("mf", 2), ("mfg", 1), ("mab", 1), ("maba", 1), ("umwu", 1)];
        assert_eq!(found, expected.map(|(path, samples)| (path.to_owned(), samples)));
    }
}
