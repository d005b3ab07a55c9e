//! Gives each path of labels one id.

use std::hash::Hash;
use std::ops::Range;

use super::row_index::PREFETCH_DISTANCE;
use super::{Id, KeyHash, RowIndex, Table};

/// A node is its parent and its label. The root has id 0, and a parent's id is below its children's.
pub struct Trie<I, L> {
    nodes: Table<I, (I, L)>,
    /// Indexes the nodes whose id does not directly follow that of their parent. A new path adds
    /// its nodes one after the other, so it needs at most one entry here, however long it is.
    branch_index: RowIndex<I>,
}

impl<I: Id + Eq + Hash, L: Id + Eq + Hash> Trie<I, L> {
    #[inline]
    pub fn child(&mut self, parent: I, label: L) -> I {
        let node = (parent, label);
        let next = I::new(parent.index() + 1);
        let id = if next == self.nodes.next_id() || self.nodes[next] == node {
            next
        } else {
            self.branch_index.find_or(
                KeyHash::of(node),
                |id| self.nodes[id] == node,
                self.nodes.next_id(),
            )
        };
        self.nodes.put(id, || node);
        id
    }

    /// The parent and the label of `id`.
    #[inline]
    pub fn node(&self, id: I) -> (I, L) {
        self.nodes[id]
    }

    /// Prefetches for later calls of [`Self::child`]. `ahead(n)` returns the arguments of the call
    /// that comes `n` after the next.
    #[inline(always)]
    pub fn look_ahead(&self, ahead: impl Fn(usize) -> Option<(I, L)>) {
        if let Some((parent, _)) = ahead(PREFETCH_DISTANCE) {
            self.nodes.prefetch(I::new(parent.index() + 1));
        }
        self.branch_index.look_ahead(&self.nodes, |distance| ahead(distance).map(KeyHash::of));
    }

    /// Moves each path's node down through its range of `labels`, adding nodes as needed. The paths
    /// take turns, so that the cache misses of different paths overlap.
    pub fn follow(&mut self, paths: &mut [(I, Range<usize>)], labels: &[L]) {
        let mut unfinished: Vec<_> =
            paths.iter_mut().filter(|(_, rest)| !rest.is_empty()).collect();
        while !unfinished.is_empty() {
            for turn in 0..unfinished.len() {
                self.look_ahead(|n| {
                    unfinished.get(turn + n).map(|(at, rest)| (*at, labels[rest.start]))
                });
                let known = self.nodes.len();
                let (at, rest) = &mut *unfinished[turn];
                for position in rest {
                    *at = self.child(*at, labels[position]);
                    // The rest of a new path is added at once, so that it needs no more index
                    // entries.
                    if at.index() < known {
                        break;
                    }
                }
            }
            unfinished.retain(|(_, rest)| !rest.is_empty());
        }
    }

    /// Returns the parent and the label of each node. For the root, both are meaningless.
    pub fn nodes(&self) -> &Table<I, (I, L)> {
        &self.nodes
    }

    pub fn into_nodes(self) -> Table<I, (I, L)> {
        self.nodes
    }
}

impl<I: Id, L: Id> Default for Trie<I, L> {
    fn default() -> Self {
        Self { nodes: Table::filled((I::new(0), L::new(0)), 1), branch_index: RowIndex::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::ids;

    ids!(Label, Node);

    #[test]
    fn equal_paths_share_an_id() {
        let mut trie = Trie::default();
        let paths: [&[u32]; 6] = [&[7, 8, 9], &[7, 9], &[8], &[7, 8], &[7, 9], &[0]];
        let ids = paths.map(|path| path.iter().fold(Node(0), |id, &l| trie.child(id, Label(l))));
        assert_eq!(ids, [3, 4, 5, 2, 4, 6].map(Node));
    }

    #[test]
    fn paths_that_take_turns_end_where_each_alone_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let labels: Vec<_> = (0..2000).map(|_| Label(random.u32(..3))).collect();
        let ranges: Vec<_> = (0..1990).map(|at| at..at + random.usize(..9)).collect();
        let mut paths: Vec<_> = ranges.iter().map(|range| (Node(0), range.clone())).collect();
        let mut trie = Trie::default();
        trie.follow(&mut paths, &labels);
        let len = trie.nodes.len();
        for (range, (end, _)) in ranges.into_iter().zip(paths) {
            assert_eq!(labels[range].iter().fold(Node(0), |id, &l| trie.child(id, l)), end);
        }
        assert_eq!(trie.nodes.len(), len);
    }
}
