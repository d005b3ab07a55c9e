//! A tree of callers or callees that is expanded on demand. The symbol list and the flame graph
//! both show one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tree::{FrameId, NodeId, ROOT};
use super::{Frame, WeighedTree, Weight};
use crate::model::SymbolId;
use crate::store::{Id, Table, ids};
use crate::work::parallel;

ids!(ItemId);

/// As in perf, call paths below this percentage are not expanded by default.
pub const PATH_LIMIT: f64 = 0.5;

/// What the children of an item are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    #[default]
    Callers,
    Callees,
}

impl Direction {
    pub fn reversed(self) -> Self {
        match self {
            Self::Callers => Self::Callees,
            Self::Callees => Self::Callers,
        }
    }
}

#[derive(Debug)]
pub struct CallTreeView {
    weighed: Arc<WeighedTree>,
    direction: Direction,
    items: Table<ItemId, Item>,
    /// If only some paths of the call tree count, this has the children of each node on them.
    restricted_children: Option<FxHashMap<NodeId, Vec<Member>>>,
}

#[derive(Debug)]
pub struct Item {
    pub parent: Option<ItemId>,
    /// In a tree of callees, this is the item's self time on this path. In a tree of callers, it is
    /// the self time of the root on this path.
    pub own: Weight,
    pub total: Weight,
    /// The number of its ancestors that have several children.
    pub forks_above: usize,
    frame: Option<FrameId>,
    /// The nodes of the call tree that the item merges. They are dropped once its children are
    /// made.
    members: Vec<Member>,
    children: Option<Range<usize>>,
}

#[derive(Clone, Copy, Debug)]
struct Member {
    node: NodeId,
    own: Weight,
    total: Weight,
}

impl CallTreeView {
    pub const ROOT: ItemId = ItemId(0);

    /// Shows the whole profile. Callees start at the outermost frames, and callers at the sampled
    /// functions.
    pub fn of_profile(weighed: Arc<WeighedTree>, direction: Direction) -> Self {
        let root = Member { node: ROOT, own: Weight::default(), total: weighed.total[ROOT] };
        let mut tree_view = Self::rooted(weighed.clone(), direction, None, vec![root]);
        if direction == Direction::Callers {
            let leaves = weighed.own.iter().map(|(node, &own)| Member { node, own, total: own });
            tree_view.add_children(Self::ROOT, leaves);
        }
        tree_view
    }

    /// Shows the callers or callees of `symbol`. A recursive call counts at its outermost frame.
    pub fn of_symbol(weighed: Arc<WeighedTree>, direction: Direction, symbol: SymbolId) -> Self {
        let tree = &weighed.tree;
        let mut own = FxHashMap::<NodeId, Weight>::default();
        for &node in tree.nodes_of(symbol) {
            *own.entry(tree.outermost[node]).or_default() += weighed.own[node];
        }
        let members =
            own.into_iter().map(|(node, own)| Member { node, own, total: weighed.total[node] });
        let members = members.collect();
        Self::rooted(weighed, direction, Some(FrameId(symbol.0)), members)
    }

    /// Shows the paths to the samples in `symbol` itself. The root has no frame: callers start at
    /// the sampled frames, and callees at the outermost ones.
    pub fn of_own_samples(
        weighed: Arc<WeighedTree>,
        direction: Direction,
        symbol: SymbolId,
    ) -> Self {
        let leaf = |&node| Member { node, own: weighed.own[node], total: weighed.own[node] };
        let leaves = weighed.tree.nodes_of(symbol).iter().map(leaf).filter(|it| !it.own.is_zero());
        let leaves = Vec::from_iter(leaves);
        let total = leaves.iter().map(|leaf| leaf.total).sum();
        let root = Member { node: ROOT, own: Weight::default(), total };
        let mut tree_view = Self::rooted(weighed.clone(), direction, None, vec![root]);
        match direction {
            Direction::Callers => tree_view.add_children(Self::ROOT, leaves.into_iter()),
            Direction::Callees => tree_view.restricted_children = Some(paths_to(&weighed, leaves)),
        }
        tree_view
    }

    fn rooted(
        weighed: Arc<WeighedTree>,
        direction: Direction,
        frame: Option<FrameId>,
        members: Vec<Member>,
    ) -> Self {
        Self {
            weighed,
            direction,
            restricted_children: None,
            items: vec![Item::new(None, frame, members)].into(),
        }
    }

    pub fn item(&self, id: ItemId) -> &Item {
        &self.items[id]
    }

    /// Returns the item's frame. The root of a whole profile has none.
    pub fn frame(&self, id: ItemId) -> Option<&Frame> {
        self.items[id].frame.map(|frame| &self.weighed.tree.frames[frame])
    }

    /// Expands the item, and returns its children, the heaviest first.
    pub fn open(&mut self, id: ItemId) -> impl DoubleEndedIterator<Item = ItemId> + use<> {
        if self.items[id].children.is_none() {
            let members = std::mem::take(&mut self.items[id].members);
            let weighed = self.weighed.clone();
            match self.direction {
                Direction::Callers => {
                    let up = |m: Member| Member { node: weighed.tree.nodes[m.node].parent, ..m };
                    self.add_children(id, members.into_iter().map(up));
                }
                Direction::Callees if self.restricted_children.is_some() => {
                    let mut below = |node| self.restricted_children.as_mut()?.remove(&node);
                    let members =
                        Vec::from_iter(members.iter().filter_map(|m| below(m.node)).flatten());
                    self.add_children(id, members.into_iter());
                }
                Direction::Callees => {
                    let nodes = members.iter().flat_map(|m| &weighed.tree.children[m.node]);
                    let member =
                        |&node| Member { node, own: weighed.own[node], total: weighed.total[node] };
                    self.add_children(id, nodes.map(member));
                }
            }
        }
        self.children(id)
    }

    /// Returns no children until the item has been opened.
    pub fn children(&self, id: ItemId) -> impl DoubleEndedIterator<Item = ItemId> + use<> {
        self.items[id].children.clone().unwrap_or_default().map(ItemId::new)
    }

    /// Returns the weight of the paths that end at the item, which must have been opened.
    pub fn ending_at(&self, id: ItemId) -> Weight {
        self.items[id].total.without(self.children(id).map(|child| self.items[child].total).sum())
    }

    pub fn direction(&self) -> Direction {
        self.direction
    }

    /// Whether the item has been opened and has more than one child.
    pub fn forks(&self, id: ItemId) -> bool {
        self.items[id].children.as_ref().is_some_and(|children| children.len() > 1)
    }

    /// The items from `id` up to the root.
    pub fn lineage(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(id), |&id| self.items[id].parent)
    }

    /// Makes a child of `parent` for each frame among `members`.
    fn add_children(&mut self, parent: ItemId, members: impl Iterator<Item = Member>) {
        let members = members.filter(|member| member.node != ROOT && !member.total.is_zero());
        let members = Vec::from_iter(members);
        let frame = |(member, at): (&Member, u32)| (self.weighed.tree.nodes[member.node].frame, at);
        let mut order = Vec::from_iter(members.iter().zip(0..).map(frame));
        parallel::sort_by(&mut order, |a, b| a.0.cmp(&b.0));
        let child = |run: &[(FrameId, u32)]| {
            Item::new(
                Some(parent),
                Some(run[0].0),
                run.iter().map(|it| members[it.1 as usize]).collect(),
            )
        };
        let mut children = Vec::from_iter(order.chunk_by(|a, b| a.0 == b.0).map(child));
        children.sort_unstable_by_key(|child| (std::cmp::Reverse(child.total), child.frame));
        let first = self.items.len();
        let forks_above = self.items[parent].forks_above + usize::from(children.len() > 1);
        for child in children {
            self.items.push(Item { forks_above, ..child });
        }
        self.items[parent].children = Some(first..self.items.len());
    }
}

/// For each node on a path to one of `leaves`, returns its children on such paths, with the weight
/// of the leaves under them.
fn paths_to(weighed: &WeighedTree, leaves: Vec<Member>) -> FxHashMap<NodeId, Vec<Member>> {
    let mut open: BTreeMap<_, _> = leaves.into_iter().map(|leaf| (leaf.node, leaf)).collect();
    let mut children = FxHashMap::<NodeId, Vec<Member>>::default();
    // A parent's id is below its children's.
    while let Some((node, member)) = open.pop_last().filter(|&(node, _)| node != ROOT) {
        let parent = weighed.tree.nodes[node].parent;
        let empty = Member { node: parent, own: Weight::default(), total: Weight::default() };
        open.entry(parent).or_insert(empty).total += member.total;
        children.entry(parent).or_default().push(member);
    }
    children
}

impl Item {
    fn new(parent: Option<ItemId>, frame: Option<FrameId>, members: Vec<Member>) -> Self {
        let own = members.iter().map(|member| member.own).sum();
        let total = members.iter().map(|member| member.total).sum();
        Self { parent, own, total, forks_above: 0, frame, members, children: None }
    }
}
