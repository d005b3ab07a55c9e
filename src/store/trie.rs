//! Gives each path of labels one id.

use std::hash::Hash;
use std::ops::Range;

use super::row_index::AHEAD;
use super::{Id, KeyHash, RowIndex, Table};

/// A node is its parent and its label. The root has id 0, and a parent's id is below its children's.
pub struct Trie<I, L> {
    nodes: Table<I, (I, L)>,
    /// The nodes that do not directly follow their parent. A new path adds its nodes one after the
    /// other, so this has at most one entry for each path, however long.
    forks: RowIndex<I>,
}

impl<I: Id + Eq + Hash, L: Id + Eq + Hash> Trie<I, L> {
    #[inline]
    pub fn child(&mut self, parent: I, label: L) -> I {
        let (node, next) = ((parent, label), I::new(parent.index() + 1));
        let id = if next == self.nodes.next_id() || self.nodes[next] == node {
            next
        } else {
            self.forks.find_or(KeyHash::of(node), |id| self.nodes[id] == node, self.nodes.next_id())
        };
        self.nodes.put(id, || node);
        id
    }

    /// The parent and the label of `id`.
    #[inline]
    pub fn node(&self, id: I) -> (I, L) {
        self.nodes[id]
    }

    /// Starts to load what later calls of [`Self::child`] will need. `ahead` gives the arguments of
    /// the call that is so many after the next.
    #[inline(always)]
    pub fn look_ahead(&self, ahead: impl Fn(usize) -> Option<(I, L)>) {
        if let Some((parent, _)) = ahead(AHEAD) {
            self.nodes.prefetch(I::new(parent.index() + 1));
        }
        self.forks.look_ahead(&self.nodes, |distance| ahead(distance).map(KeyHash::of));
    }

    /// Takes each path from its node through its range of `labels`, and leaves it at the end.
    /// The paths take turns, since each step of one has to wait for the step before.
    pub fn follow(&mut self, paths: &mut [(I, Range<usize>)], labels: &[L]) {
        let mut open: Vec<_> = paths.iter_mut().filter(|(_, rest)| !rest.is_empty()).collect();
        while !open.is_empty() {
            for turn in 0..open.len() {
                self.look_ahead(|n| open.get(turn + n).map(|(at, rest)| (*at, labels[rest.start])));
                let (known, (at, rest)) = (self.nodes.len(), &mut *open[turn]);
                for position in rest {
                    *at = self.child(*at, labels[position]);
                    // The rest of a new path is added at once, so that it makes no forks.
                    if at.index() < known {
                        break;
                    }
                }
            }
            open.retain(|(_, rest)| !rest.is_empty());
        }
    }

    /// The root's own parent and label mean nothing.
    pub fn nodes(&self) -> &Table<I, (I, L)> {
        &self.nodes
    }

    pub fn into_nodes(self) -> Table<I, (I, L)> {
        self.nodes
    }
}

impl<I: Id, L: Id> Default for Trie<I, L> {
    fn default() -> Self {
        Self { nodes: Table::filled((I::new(0), L::new(0)), 1), forks: RowIndex::default() }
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
