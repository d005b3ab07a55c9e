//! Caller chains as a tree: a stack is its innermost call site and the stack that led there.

use super::{SiteId, StackId};
use crate::store::{Table, Trie};

/// A stack's id is always greater than its parent's, so one backward pass sums a tree.
/// Equal chains usually share an id, but nothing may rely on that.
#[derive(Clone, Debug)]
pub struct Stacks {
    nodes: Table<StackId, (StackId, SiteId)>,
}

impl Stacks {
    /// The stack without callers.
    pub const EMPTY: StackId = StackId(0);

    /// The number of ids, [`Self::EMPTY`] included.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether any sample has a caller.
    pub fn has_calls(&self) -> bool {
        self.nodes.len() > 1
    }

    /// The stack's parent and innermost call site.
    #[inline]
    pub fn split(&self, stack: StackId) -> Option<(StackId, SiteId)> {
        (stack != Self::EMPTY).then(|| self.nodes[stack])
    }

    /// The call sites of `stack`, from the innermost outwards.
    pub fn callers(&self, stack: StackId) -> impl Iterator<Item = SiteId> + '_ {
        std::iter::successors(self.split(stack), |&(parent, _)| self.split(parent))
            .map(|(_, site)| site)
    }
}

impl From<Trie<StackId, SiteId>> for Stacks {
    fn from(trie: Trie<StackId, SiteId>) -> Self {
        Self { nodes: trie.into_nodes() }
    }
}

impl Default for Stacks {
    fn default() -> Self {
        Self { nodes: Table::filled((Self::EMPTY, SiteId(0)), 1) }
    }
}
