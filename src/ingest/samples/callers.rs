//! The call chains of one shard, as a tree of callers. A chain that was seen before costs one lookup.
//! The ends of branches are stored as callers too.

use std::ops::Range;

use super::parser::Batch;
use crate::ingest::owners::{Interval, Location};
use crate::model::{Branches, Time};
use crate::store::{Interner, Table, Trie, ids};

ids! {
    /// The location of a call, or of an end of a branch.
    CallerId,
    /// A node of the tree. It stands for the callers from the outermost one down to it.
    NodeId,
    /// The call chain of one or more samples.
    ChainId,
}

/// The chain without callers.
const ROOT: NodeId = NodeId(0);

/// A hash that identifies a chain. It has 96 bits, so among 10^7 chains a collision happens once in
/// 10^15 recordings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(Rust, packed(4))]
struct Fingerprint(u64, u32);

/// The node of a chain, and when the chain was sampled. With its fingerprint, it fills half a cache
/// line.
#[derive(Clone, Copy, Default)]
#[repr(Rust, packed(4))]
struct ChainEntry {
    node: NodeId,
    seen: Interval,
}

impl ChainEntry {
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
        // The constants are the fractional parts of the square roots of 2, 3, 5 and 7.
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
    /// The range of the chain in [`Batch::callers`].
    callers: Range<u32>,
}

impl Chain {
    /// Appends `callers` to `all`, and returns the chain that refers to them.
    #[inline]
    pub fn new(callers: &[Location], all: &mut Vec<Location>) -> Self {
        let start = all.len();
        all.extend_from_slice(callers);
        Self { fingerprint: Fingerprint::of(callers), callers: start as u32..all.len() as u32 }
    }
}

#[derive(Default)]
pub struct Callers {
    /// The intervals cover only branches. The times of the chains are added for a snapshot.
    locations: Interner<CallerId, Location, Interval>,
    tree: Trie<NodeId, CallerId>,
    chains: Interner<ChainId, Fingerprint, ChainEntry>,
}

/// The parts of [`Callers`] that a snapshot needs.
pub struct CallerTables {
    /// The location of each [`CallerId`], and when it was seen.
    pub callers: Vec<(Location, Interval)>,
    pub tree: ChainTree,
}

#[derive(Default)]
pub struct ChainTree {
    /// The parent and the caller of each node.
    pub nodes: Table<NodeId, (NodeId, CallerId)>,
    /// The node of each chain's innermost caller.
    pub ends: Table<ChainId, NodeId>,
}

impl Callers {
    /// Fills [`Batch::chain_ids`].
    pub fn intern_chains(&mut self, batch: &mut Batch) {
        let mut new_chains = Vec::new();
        self.chains.entries(
            &batch.chains,
            |chain| chain.fingerprint,
            |chain, id, entry| {
                if { entry.seen } == Interval::NEVER {
                    let Range { start, end } = chain.callers;
                    new_chains.push((id, &batch.callers[start as usize..end as usize]));
                }
                entry.see(batch.records[batch.chain_ids.len()].lookup_time);
                batch.chain_ids.push(id);
            },
        );
        self.add_to_tree(&new_chains);
    }

    fn add_to_tree(&mut self, chains: &[(ChainId, &[Location])]) {
        // A new chain is often a known chain with one more call, and then only that call is added.
        let outer =
            |(_, chain): &(_, &[Location])| Fingerprint::of(chain.get(1..).unwrap_or_default());
        let outer_chains = Vec::from_iter(chains.iter().map(outer));
        let mut paths = Vec::new();
        let mut callers = Vec::new();
        for (&(_, chain), outer) in chains.iter().zip(self.chains.find_all(&outer_chains)) {
            let node = outer.map_or(ROOT, |outer| outer.node);
            let missing = if node == ROOT { chain } else { &chain[..1] };
            paths.push((node, callers.len()..callers.len() + missing.len()));
            callers.extend(missing.iter().rev().copied());
        }
        let mut labels = Vec::with_capacity(callers.len());
        self.locations.entries(&callers, |&caller| caller, |_, id, _| labels.push(id));
        self.tree.follow(&mut paths, &labels);
        for (&(id, _), (node, _)) in chains.iter().zip(paths) {
            self.chains.rows[id].1.node = node;
        }
    }

    pub fn intern_branches(&mut self, batch: &Batch) -> Branches<CallerId> {
        let mut interned = Branches::default();
        if !batch.branches.all().is_empty() {
            for (index, record) in batch.records.iter().enumerate() {
                let branches = batch.branches.of(index).iter();
                interned.set(
                    index,
                    branches.map(|it| it.map(|end| self.intern(end, record.lookup_time))),
                );
            }
        }
        interned
    }

    #[inline]
    fn intern(&mut self, location: Location, time: Time) -> CallerId {
        let (id, seen) = self.locations.entry(location);
        seen.widen(Interval::at(time));
        id
    }

    pub fn into_compactor(self) -> Compactor {
        let mut copies = Table::filled(None, self.tree.nodes().len());
        copies[ROOT] = Some(ROOT);
        Compactor { old: self, copies, new: Self::default() }
    }

    pub fn to_tables(&self) -> CallerTables {
        CallerTables::new(self.locations.rows.clone(), self.tree.nodes().clone(), &self.chains.rows)
    }

    pub fn into_tables(self) -> CallerTables {
        let locations = self.locations.into_rows();
        let chains = self.chains.into_rows();
        CallerTables::new(locations, self.tree.into_nodes(), &chains)
    }
}

/// Copies the callers and chains that a live window still needs into new tables, with new ids.
pub struct Compactor {
    old: Callers,
    /// The node in `new` for each node of `old` that has been copied.
    copies: Table<NodeId, Option<NodeId>>,
    pub new: Callers,
}

impl Compactor {
    pub fn keep_caller(&mut self, location: CallerId, time: Time) -> CallerId {
        self.new.intern(self.old.locations[location], time)
    }

    pub fn keep_chain(&mut self, chain: ChainId, time: Time) -> ChainId {
        let Self { old, copies, new } = self;
        let Some(&(fingerprint, ChainEntry { mut node, .. })) = old.chains.rows.get(chain) else {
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
            let caller = new.locations.entry(old.locations[old.tree.node(node).1]).0;
            copy = *copies[node].insert(new.tree.child(copy, caller));
        }
        let (id, entry) = new.chains.entry(fingerprint);
        entry.node = copy;
        entry.see(time);
        id
    }
}

impl CallerTables {
    /// Adds the times of each chain to all its callers.
    fn new(
        mut locations: Table<CallerId, (Location, Interval)>,
        nodes: Table<NodeId, (NodeId, CallerId)>,
        chains: &Table<ChainId, (Fingerprint, ChainEntry)>,
    ) -> Self {
        let mut seen = Table::<NodeId, _>::filled(Interval::NEVER, nodes.len());
        chains.values().for_each(|&(_, entry)| seen[entry.node].widen(entry.seen));
        // A parent has a lower id than its children, so one backward pass reaches all callers.
        for (node, &(parent, caller)) in nodes.iter().rev().filter(|&(node, _)| node != ROOT) {
            let times = seen[node];
            locations[caller].1.widen(times);
            seen[parent].widen(times);
        }
        let ends = chains.values().map(|(_, entry)| entry.node).collect();
        Self { callers: locations.into(), tree: ChainTree { nodes, ends } }
    }
}
