//! The callers of each sample as a tree of locations, with one lookup for a chain that was seen
//! before. The ends of branches are among its locations.

use std::ops::Range;

use super::leaves::AreaId;
use super::reader::Batch;
use crate::ingest::owners::{Interval, Location};
use crate::model::{Branches, Time};
use crate::store::{Interner, Table, Trie, ids};

ids! {
    /// A chain of callers, or an outer part of one.
    NodeId,
    ChainId,
}

/// The chain without callers.
pub const ROOT: NodeId = NodeId(0);

pub type Nodes = Table<NodeId, (NodeId, AreaId)>;

/// Stands for a chain. With 96 bits, two of 10^7 chains agree once in 10^15 recordings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
struct Fingerprint(u64, u32);

/// Where a chain ends, and the times of its samples. With its fingerprint, it is half a cache line.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct Known {
    node: NodeId,
    seen: Interval,
}

impl Known {
    #[inline]
    fn see(&mut self, time: Time) {
        let mut seen = self.seen;
        seen.widen(Interval::at(time));
        self.seen = seen;
    }
}

impl Fingerprint {
    #[inline]
    fn of(callers: &[Location]) -> Self {
        // The fractions of the square roots of 2, 3, 5 and 7.
        const START: [u64; 2] = [0x6a09_e667_f3bc_c909, 0xbb67_ae85_84ca_a73b];
        const FACTORS: [u64; 2] = [0x3c6e_f372_fe94_f82b, 0xa54f_f53a_5f1d_36f1];
        let [first, second] = callers.iter().fold(START, |[first, second], caller| {
            let mix = |state: u64, factor: u64| {
                let factor = factor ^ u64::from(caller.space.0) << 1;
                let product = u128::from(state ^ caller.address.0) * u128::from(factor);
                product as u64 ^ (product >> 64) as u64
            };
            [mix(first, FACTORS[0]), mix(second, FACTORS[1])]
        });
        Self(first, second as u32)
    }
}

/// A sample's callers, the innermost first.
pub struct Chain {
    fingerprint: Fingerprint,
    /// Where they are among the callers of their batch.
    callers: Range<u32>,
}

impl Chain {
    /// Adds `callers` to `all`.
    #[inline]
    pub fn new(callers: &[Location], all: &mut Vec<Location>) -> Self {
        let start = all.len();
        all.extend_from_slice(callers);
        Self { fingerprint: Fingerprint::of(callers), callers: start as u32..all.len() as u32 }
    }
}

#[derive(Default)]
pub struct Calls {
    /// Each is an area of its own, with its own times. A chain's are added when they are needed.
    locations: Interner<AreaId, Location, Interval>,
    tree: Trie<NodeId, AreaId>,
    chains: Interner<ChainId, Fingerprint, Known>,
}

/// What a snapshot needs of [`Calls`].
pub struct CallTree {
    pub locations: Table<AreaId, (Location, Interval)>,
    pub nodes: Nodes,
    pub ends: Table<ChainId, NodeId>,
}

impl Calls {
    pub fn number(&mut self, batch: &mut Batch) {
        let mut new = Vec::new();
        self.chains.entries(
            &batch.chains,
            |chain| chain.fingerprint,
            |chain, id, known| {
                if { known.seen } == Interval::NEVER {
                    let Range { start, end } = chain.callers;
                    new.push((id, &batch.callers[start as usize..end as usize]));
                }
                known.see(batch.records[batch.chain_ids.len()].moment);
                batch.chain_ids.push(id);
            },
        );
        // A new chain often adds one call to a known one.
        let outer =
            |(_, chain): &(_, &[Location])| Fingerprint::of(chain.get(1..).unwrap_or_default());
        let outers = Vec::from_iter(new.iter().map(outer));
        let (mut paths, mut callers) = (Vec::new(), Vec::new());
        for (&(_, chain), outer) in new.iter().zip(self.chains.find_all(&outers)) {
            let (start, node) = (callers.len(), outer.map_or(ROOT, |outer| outer.node));
            callers.extend(if node == ROOT { chain } else { &chain[..1] }.iter().rev().copied());
            paths.push((node, start..callers.len()));
        }
        let mut labels = Vec::with_capacity(callers.len());
        self.locations.entries(&callers, |&caller| caller, |_, id, _| labels.push(id));
        self.tree.follow(&mut paths, &labels);
        for ((id, _), (node, _)) in new.into_iter().zip(paths) {
            self.chains.rows[id].1.node = node;
        }
    }

    pub fn number_branches(&mut self, batch: &Batch) -> Branches<AreaId> {
        let mut numbered = Branches::default();
        if !batch.branches.all().is_empty() {
            for (index, record) in batch.records.iter().enumerate() {
                let branches = batch.branches.of(index).iter();
                numbered.set(index, branches.map(|it| it.map(|end| self.see(end, record.moment))));
            }
        }
        numbered
    }

    #[inline]
    fn see(&mut self, location: Location, time: Time) -> AreaId {
        let (id, seen) = self.locations.entry(location);
        seen.widen(Interval::at(time));
        id
    }

    pub fn into_remnant(self) -> Remnant {
        let mut copies = Table::filled(None, self.tree.nodes().len());
        copies[ROOT] = Some(ROOT);
        Remnant { old: self, copies, kept: Self::default() }
    }

    pub fn to_tree(&self) -> CallTree {
        CallTree::new(self.locations.rows.clone(), self.tree.nodes().clone(), &self.chains.rows)
    }

    pub fn into_tree(self) -> CallTree {
        let (locations, chains) = (self.locations.into_rows(), self.chains.into_rows());
        CallTree::new(locations, self.tree.into_nodes(), &chains)
    }
}

/// Copies the part of some calls that is still needed, and numbers it anew.
pub struct Remnant {
    old: Calls,
    copies: Table<NodeId, Option<NodeId>>,
    pub kept: Calls,
}

impl Remnant {
    pub fn keep_location(&mut self, location: AreaId, time: Time) -> AreaId {
        self.kept.see(self.old.locations[location], time)
    }

    pub fn keep_chain(&mut self, chain: ChainId, time: Time) -> ChainId {
        let Self { old, copies, kept } = self;
        let Some(&(fingerprint, Known { mut node, .. })) = old.chains.rows.get(chain) else {
            return chain;
        };
        let mut path = Vec::new();
        let mut copy = loop {
            if let Some(copy) = copies[node] {
                break copy;
            }
            path.push(node);
            node = old.tree.node(node).0;
        };
        for node in path.into_iter().rev() {
            let caller = kept.locations.entry(old.locations[old.tree.node(node).1]).0;
            copy = *copies[node].insert(kept.tree.child(copy, caller));
        }
        let (id, known) = kept.chains.entry(fingerprint);
        known.node = copy;
        known.see(time);
        id
    }
}

impl CallTree {
    fn new(
        mut locations: Table<AreaId, (Location, Interval)>,
        nodes: Nodes,
        chains: &Table<ChainId, (Fingerprint, Known)>,
    ) -> Self {
        let mut seen = Table::<NodeId, _>::filled(Interval::NEVER, nodes.len());
        chains.values().for_each(|&(_, known)| seen[known.node].widen(known.seen));
        // A parent's id is below its children's.
        for (node, &(parent, caller)) in nodes.iter().rev().filter(|&(node, _)| node != ROOT) {
            let times = seen[node];
            locations[caller].1.widen(times);
            seen[parent].widen(times);
        }
        Self { locations, nodes, ends: chains.values().map(|(_, known)| known.node).collect() }
    }
}
