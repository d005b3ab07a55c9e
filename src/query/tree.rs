//! The call tree by name. Stacks that differ only in their call sites or compilations are one path.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::weight_table::add_each;
use super::{Scope, Weight};
use crate::model::{Event, EventId, Profile, Samples, SiteId, StackId, SymbolId};
use crate::store::{Id, Lists, Table, Trie, ids};
use crate::work::parallel;

ids! {
    /// The first ids are those of the symbols; inlined functions follow.
    FrameId,
    NodeId,
}

/// A name in a call path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// The symbol that holds the code.
    pub symbol: SymbolId,
    /// The name of the function, if it was inlined into `symbol`.
    pub inlined: Option<Arc<str>>,
    /// The address or line within the symbol, if frames are told apart by that.
    pub at: Option<Arc<str>>,
}

/// What tells two frames of a path apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameKey {
    Function,
    Address,
    Line,
}

impl Frame {
    pub fn name<'a>(&'a self, profile: &'a Profile) -> &'a str {
        self.inlined.as_deref().unwrap_or(profile.symbols[self.symbol].label())
    }

    /// Returns the name, followed by the address or line if there is one.
    pub fn describe(&self, profile: &Profile) -> String {
        match self.at.as_deref() {
            None | Some("") => self.name(profile).into(),
            Some(at) => format!("{} {at}", self.name(profile)),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub parent: NodeId,
    pub frame: FrameId,
}

/// The tree is built once for a profile, and weighed again for each filter. A parent has a lower id
/// than its children.
#[derive(Debug)]
pub struct CallTree {
    pub(super) frames: Table<FrameId, Frame>,
    pub(super) nodes: Table<NodeId, Node>,
    /// The node at which each sample's path ends.
    leaves: Table<EventId, Vec<NodeId>>,
    pub(super) children: Lists<NodeId, NodeId>,
    /// For each node, the outermost node on its path that has the same symbol. Without recursion,
    /// that is the node itself.
    pub(super) outermost: Table<NodeId, NodeId>,
    by_symbol: OnceLock<Lists<SymbolId, NodeId>>,
}

/// The parent of the outermost frame of every stack. Its own frame is meaningless.
pub(super) const ROOT: NodeId = NodeId(0);

/// Gives the functions inlined at a site, the outermost first.
pub type Inlining<'a> = &'a dyn Fn(SiteId) -> Vec<Arc<str>>;
/// Describes where in its symbol a site is.
pub type Positions<'a> = &'a dyn Fn(SiteId, SiteRole) -> Arc<str>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteRole {
    Sampled,
    Caller,
}

impl CallTree {
    pub fn new(
        profile: &Profile,
        inlining: Option<Inlining>,
        positions: Option<Positions>,
    ) -> Self {
        let mut paths = Paths::new(profile, inlining, positions);
        let mut of_stack = Table::<StackId, NodeId>::filled(ROOT, profile.stacks.len());
        for stack in of_stack.ids() {
            paths.nodes.look_ahead(|distance| {
                let later = Some(stack.index() + distance).filter(|&n| n < of_stack.len())?;
                let (parent, site) = profile.stacks.split(StackId::new(later))?;
                Some((of_stack[parent], paths.site_frames[site]))
            });
            if let Some((parent, site)) = profile.stacks.split(stack) {
                of_stack[stack] = paths.extend(of_stack[parent], site);
            }
        }
        let mut last_callees = Table::filled((FrameId(0), ROOT), of_stack.len());
        let ends = |event: &Event| paths.ends(&event.samples, &of_stack, &mut last_callees);
        let leaves = profile.events.values().map(ends).collect();
        let Paths { frames, nodes, site_frames, .. } = paths;
        drop((of_stack, last_callees, site_frames));
        Self::of_nodes(frames, nodes, leaves)
    }

    pub(super) fn of_nodes(
        frames: Table<FrameId, Frame>,
        nodes: Trie<NodeId, FrameId>,
        leaves: Table<EventId, Vec<NodeId>>,
    ) -> Self {
        let nodes = Vec::from(nodes.into_nodes()).into_iter();
        let nodes: Table<_, _> = nodes.map(|(parent, frame)| Node { parent, frame }).collect();
        let children =
            Lists::new(nodes.len(), || nodes.iter().skip(1).map(|(id, n)| (n.parent, id)));
        let mut tree = Self {
            frames,
            nodes,
            leaves,
            children,
            outermost: Table::default(),
            by_symbol: OnceLock::new(),
        };
        tree.outermost = tree.find_outermost(tree.frames.len());
        tree
    }

    pub(super) fn frame_of(&self, node: NodeId) -> &Frame {
        &self.frames[self.nodes[node].frame]
    }

    /// The nodes whose code is that of `symbol`.
    pub(super) fn nodes_of(&self, symbol: SymbolId) -> &[NodeId] {
        let owned = || self.nodes.ids().skip(1).map(|node| (self.frame_of(node).symbol, node));
        &self.by_symbol.get_or_init(|| Lists::new(self.frames.len(), owned))[symbol]
    }

    fn find_outermost(&self, symbols: usize) -> Table<NodeId, NodeId> {
        enum Visit {
            Enter(NodeId),
            Leave(SymbolId),
        }
        let mut outermost = Table::filled(ROOT, self.nodes.len());
        let mut open = Table::<SymbolId, Option<NodeId>>::filled(None, symbols);
        let mut steps = Vec::from_iter(self.children[ROOT].iter().copied().map(Visit::Enter));
        while let Some(step) = steps.pop() {
            match step {
                Visit::Leave(symbol) => open[symbol] = None,
                Visit::Enter(node) => {
                    let symbol = self.frame_of(node).symbol;
                    outermost[node] = *open[symbol].get_or_insert_with(|| {
                        steps.push(Visit::Leave(symbol));
                        node
                    });
                    steps.extend(self.children[node].iter().copied().map(Visit::Enter));
                }
            }
        }
        outermost
    }
}

/// Interns frames and paths.
struct Paths {
    frames: Table<FrameId, Frame>,
    nodes: Trie<NodeId, FrameId>,
    site_frames: Table<SiteId, FrameId>,
    /// The frames of sampled sites, if those differ from the frames of callers.
    leaf_frames: Option<Table<SiteId, FrameId>>,
    /// This is empty unless inlined frames were asked for.
    inlined_frames: Table<SiteId, Box<[FrameId]>>,
}

impl Paths {
    fn new(profile: &Profile, inlining: Option<Inlining>, positions: Option<Positions>) -> Self {
        let mut frames: Table<FrameId, Frame> =
            profile.symbols.ids().map(|symbol| Frame { symbol, inlined: None, at: None }).collect();
        let mut frame_ids = FxHashMap::default();
        let mut intern = |site, inlined, at| {
            let frame = Frame { symbol: profile.symbol_of(site), inlined, at };
            *frame_ids.entry(frame).or_insert_with_key(|frame| frames.push(frame.clone()))
        };
        let sites = || profile.sites.ids();
        let inlined_frames = inlining.map_or_else(Table::default, |inlined_at| {
            let of_site = |site| {
                inlined_at(site).into_iter().map(|it| intern(site, Some(it), None)).collect()
            };
            sites().map(of_site).collect()
        });
        let [caller_frames, leaf_frames] = [SiteRole::Caller, SiteRole::Sampled].map(|role| {
            positions.map(|at| sites().map(|it| intern(it, None, Some(at(it, role)))).collect())
        });
        let of_symbols = || sites().map(|site| FrameId(profile.symbol_of(site).0)).collect();
        Self {
            frames,
            nodes: Trie::default(),
            site_frames: caller_frames.unwrap_or_else(of_symbols),
            leaf_frames,
            inlined_frames,
        }
    }

    /// Returns the node for the code at `site`, called from `parent`.
    #[inline]
    fn extend(&mut self, parent: NodeId, site: SiteId) -> NodeId {
        let node = self.nodes.child(parent, self.site_frames[site]);
        inline(&mut self.nodes, &self.inlined_frames, node, site)
    }

    /// Returns the node at which the path of each sample ends. Most calls have only one callee, so
    /// `last_callees` caches the frame that was last sampled under each stack, and its node.
    fn ends(
        &mut self,
        samples: &Samples,
        of_stack: &Table<StackId, NodeId>,
        last_callees: &mut Table<StackId, (FrameId, NodeId)>,
    ) -> Vec<NodeId> {
        const BATCH: usize = 4096;
        let frames = self.leaf_frames.as_ref().unwrap_or(&self.site_frames);
        let look_up = |start: usize| {
            let mut stacks = Vec::with_capacity(BATCH);
            let mut sites = Vec::with_capacity(BATCH);
            samples.for_each_among(start..start + BATCH, |_, sample| {
                stacks.push(sample.stack);
                sites.push(sample.site);
            });
            (frames.gather(&sites), stacks, sites)
        };
        let mut ends = Vec::with_capacity(samples.len());
        parallel::in_order(
            (0..samples.len()).step_by(BATCH),
            look_up,
            |(frames, stacks, sites)| {
                let steps = last_callees.gather(&stacks);
                let first = ends.len();
                ends.extend(steps.iter().map(|&(_, node)| node));
                let is_new = |&at: &usize| steps[at].1 == ROOT || steps[at].0 != frames[at];
                let new = Vec::from_iter(
                    (0..steps.len()).filter(is_new).map(|at| (at, of_stack[stacks[at]])),
                );
                for (number, &(at, parent)) in new.iter().enumerate() {
                    self.nodes.look_ahead(|n| {
                        new.get(number + n).map(|&(at, parent)| (parent, frames[at]))
                    });
                    ends[first + at] = self.nodes.child(parent, frames[at]);
                    last_callees[stacks[at]] = (frames[at], ends[first + at]);
                }
                if !self.inlined_frames.is_empty() {
                    for (end, site) in ends[first..].iter_mut().zip(sites) {
                        *end = inline(&mut self.nodes, &self.inlined_frames, *end, site);
                    }
                }
            },
        );
        ends
    }
}

/// Extends the path at `node` with the functions that are inlined at `site`.
#[inline]
fn inline(
    nodes: &mut Trie<NodeId, FrameId>,
    frames: &Table<SiteId, Box<[FrameId]>>,
    node: NodeId,
    site: SiteId,
) -> NodeId {
    let inlined = if frames.is_empty() { &[] } else { &*frames[site] };
    inlined.iter().fold(node, |parent, &frame| nodes.child(parent, frame))
}

/// A call tree with the self and total weight of each node, for one scope.
#[derive(Debug)]
pub struct WeighedTree {
    pub(super) tree: Arc<CallTree>,
    pub(super) own: Table<NodeId, Weight>,
    pub(super) total: Table<NodeId, Weight>,
    pub(super) without_recursion: OnceLock<Arc<Self>>,
}

impl WeighedTree {
    pub fn new(tree: Arc<CallTree>, scope: &Scope) -> Self {
        let leaves = scope.event.map_or(&[][..], |event| &tree.leaves[event]);
        let (own, _) = scope.sum_into_table(tree.nodes.len(), |index, _| leaves[index], add_each);
        Self::of_self_times(tree, own)
    }

    pub(super) fn of_self_times(tree: Arc<CallTree>, own: Table<NodeId, Weight>) -> Self {
        let mut total = own.clone();
        for (node, &Node { parent, .. }) in
            tree.nodes.iter().rev().filter(|&(node, _)| node != ROOT)
        {
            let weight = total[node];
            total[parent] += weight;
        }
        Self { tree, own, total, without_recursion: OnceLock::new() }
    }

    /// Returns each path that has samples, from its outermost frame inwards, and their weight.
    pub fn paths(&self) -> impl Iterator<Item = (Vec<&Frame>, Weight)> {
        let tree = &*self.tree;
        self.own.iter().filter(|(_, weight)| !weight.is_zero()).map(move |(leaf, &weight)| {
            let nodes = std::iter::successors(Some(leaf), |&node| Some(tree.nodes[node].parent));
            let mut path: Vec<_> =
                nodes.take_while(|&node| node != ROOT).map(|node| tree.frame_of(node)).collect();
            path.reverse();
            (path, weight)
        })
    }

    /// The weight of the samples whose path has a frame that `matches`.
    pub fn weight_under(&self, matches: impl Fn(&Frame) -> bool + Sync) -> Weight {
        let frames = self.tree.frames.values().as_slice();
        let matching =
            Table::<FrameId, _>::from(parallel::tabulate(frames.len(), |at| matches(&frames[at])));
        let mut under = Table::<NodeId, bool>::filled(false, self.own.len());
        let mut weight = Weight::default();
        for (id, node) in self.tree.nodes.iter().skip(1) {
            under[id] = under[node.parent] | matching[node.frame];
            if under[id] & !under[node.parent] {
                weight += self.total[id];
            }
        }
        weight
    }
}
