//! The call tree by name: stacks that differ only in their call sites or compilations are one path.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::weight_table::{add_all, add_each};
use super::{Scope, Weight, WeightTable};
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
    /// The symbol whose code it is.
    pub symbol: SymbolId,
    /// Its own name, if it was inlined into that symbol.
    pub inlined: Option<Arc<str>>,
    /// Where in the symbol, if frames are told apart by that.
    pub at: Option<Arc<str>>,
}

/// What tells two frames of a path apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Function,
    Address,
    Line,
}

impl Frame {
    pub fn name<'a>(&'a self, profile: &'a Profile) -> &'a str {
        self.inlined.as_deref().unwrap_or(profile.symbols[self.symbol].label())
    }

    /// The name, and where in it.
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

/// Built once for a profile, and weighed again for each filter. A parent's id is below its children's.
#[derive(Debug)]
pub struct CallTree {
    pub(super) frames: Table<FrameId, Frame>,
    pub(super) nodes: Table<NodeId, Node>,
    /// The node at which each sample's path ends.
    leaves: Table<EventId, Vec<NodeId>>,
    pub(super) children: Lists<NodeId, NodeId>,
    /// The first node on the way to each node that has its symbol: itself, but for recursion.
    pub(super) outermost: Table<NodeId, NodeId>,
    by_symbol: OnceLock<Lists<SymbolId, NodeId>>,
}

/// Above the outermost frame of every stack. Its own frame means nothing.
pub(super) const ROOT: NodeId = NodeId(0);

/// Gives the functions inlined at a site, the outermost first.
pub type Inlining<'a> = &'a dyn Fn(SiteId) -> Vec<Arc<str>>;
/// Says where in its symbol a site is, given whether it is a caller's.
pub type Positions<'a> = &'a dyn Fn(SiteId, bool) -> Arc<str>;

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
                Some((of_stack[parent], paths.symbol_frames[site]))
            });
            if let Some((parent, site)) = profile.stacks.split(stack) {
                of_stack[stack] = paths.extend(of_stack[parent], site);
            }
        }
        let mut last_steps = Table::filled((FrameId(0), ROOT), of_stack.len());
        let ends = |event: &Event| paths.ends(&event.samples, &of_stack, &mut last_steps);
        let leaves = profile.events.values().map(ends).collect();
        let Paths { frames, nodes, symbol_frames, .. } = paths;
        drop((of_stack, last_steps, symbol_frames));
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
        let mut outermost = Table::filled(ROOT, self.nodes.len());
        let mut open = Table::<SymbolId, Option<NodeId>>::filled(None, symbols);
        let mut work: Vec<_> = self.children[ROOT].iter().map(|&node| (node, true)).collect();
        while let Some((node, entering)) = work.pop() {
            let slot = &mut open[self.frame_of(node).symbol];
            if !entering {
                *slot = None;
                continue;
            }
            outermost[node] = *slot.get_or_insert_with(|| {
                work.push((node, false));
                node
            });
            work.extend(self.children[node].iter().map(|&child| (child, true)));
        }
        outermost
    }
}

/// Interns frames and paths.
struct Paths {
    frames: Table<FrameId, Frame>,
    nodes: Trie<NodeId, FrameId>,
    symbol_frames: Table<SiteId, FrameId>,
    /// For sampled sites, where those differ from the frames of callers.
    leaf_frames: Option<Table<SiteId, FrameId>>,
    /// Empty unless inlined frames were asked for.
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
        let [caller_frames, leaf_frames] = [true, false].map(|is_caller| {
            positions
                .map(|at| sites().map(|it| intern(it, None, Some(at(it, is_caller)))).collect())
        });
        let of_symbols = || sites().map(|site| FrameId(profile.symbol_of(site).0)).collect();
        Self {
            frames,
            nodes: Trie::default(),
            symbol_frames: caller_frames.unwrap_or_else(of_symbols),
            leaf_frames,
            inlined_frames,
        }
    }

    /// The node for the code at `site`, called from `parent`.
    #[inline]
    fn extend(&mut self, parent: NodeId, site: SiteId) -> NodeId {
        let node = self.nodes.child(parent, self.symbol_frames[site]);
        inline(&mut self.nodes, &self.inlined_frames, node, site)
    }

    /// The node at which the path of each sample ends. `last_steps` has, for each stack, the frame
    /// that was last sampled under it and its node: most calls have one callee.
    fn ends(
        &mut self,
        samples: &Samples,
        of_stack: &Table<StackId, NodeId>,
        last_steps: &mut Table<StackId, (FrameId, NodeId)>,
    ) -> Vec<NodeId> {
        const BATCH: usize = 4096;
        let frames = self.leaf_frames.as_ref().unwrap_or(&self.symbol_frames);
        let look_up = |start: usize| {
            let (mut stacks, mut sites) = (Vec::with_capacity(BATCH), Vec::with_capacity(BATCH));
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
                let (steps, first) = (last_steps.gather(&stacks), ends.len());
                ends.extend(steps.iter().map(|&(_, node)| node));
                let is_new = |&at: &usize| steps[at].1 == ROOT || steps[at].0 != frames[at];
                let new = Vec::from_iter(
                    (0..steps.len()).filter(is_new).map(|at| (at, of_stack[stacks[at]])),
                );
                for (turn, &(at, parent)) in new.iter().enumerate() {
                    self.nodes.look_ahead(|n| {
                        new.get(turn + n).map(|&(at, parent)| (parent, frames[at]))
                    });
                    ends[first + at] = self.nodes.child(parent, frames[at]);
                    last_steps[stacks[at]] = (frames[at], ends[first + at]);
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

/// Goes on from `node` through the functions that are inlined at `site`.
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

/// A call tree with the samples of one scope on it.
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
        let shares = parallel::shares_of_at_least(tree.nodes.len(), leaves.len(), |share| {
            let mut own = Table::filled(Weight::default(), tree.nodes.len());
            scope.weigh(
                share,
                |index, _| leaves[index],
                |nodes, periods| add_each(&mut own, nodes, periods),
            );
            own
        });
        let own = shares.into_iter().reduce(|own, more| add_all(own, &more)).unwrap_or_default();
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

    /// For each of so many `symbols`, the samples that have it anywhere in their path.
    pub(super) fn symbol_totals(&self, symbols: usize) -> WeightTable<SymbolId> {
        let (tree, mut totals) = (&self.tree, Table::filled(Weight::default(), symbols));
        for node in tree.nodes.ids().skip(1).filter(|&node| tree.outermost[node] == node) {
            totals[tree.frame_of(node).symbol] += self.total[node];
        }
        WeightTable::Dense(totals)
    }

    /// Each path at whose end samples were taken, the outermost frame first, and their weight.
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
