//! The callers of each sample as a tree of locations, with one lookup for a chain that was seen
//! before.

use std::ops::Range;

use super::RecordId;
use super::locations::{LocationId, Locations, Sightings};
use super::reader::Batch;
use crate::ingest::owners::{Interval, Location};
use crate::model::Time;
use crate::store::{Interner, Table, Trie, ids};

ids! {
    /// A chain of callers, or an outer part of one.
    NodeId,
    ChainId,
}

/// The chain without callers.
pub const ROOT: NodeId = NodeId(0);

pub type Nodes = Table<NodeId, (NodeId, LocationId)>;

/// Stands for a chain. With 128 bits, two of 10^9 chains agree once in 10^20 recordings.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Fingerprint(u64, u64);

impl Fingerprint {
    /// Of the chain without callers: the fractions of the square roots of 2 and 3.
    const EMPTY: Self = Self(0x6a09_e667_f3bc_c909, 0xbb67_ae85_84ca_a73b);

    #[inline]
    fn add(&mut self, caller: Location) {
        // The fractions of the square roots of 5 and 7.
        const FACTORS: [u64; 2] = [0x3c6e_f372_fe94_f82b, 0xa54f_f53a_5f1d_36f1];
        let mix = |state: u64, factor: u64| {
            let factor = factor ^ u64::from(caller.space.0) << 1;
            let product = u128::from(state ^ caller.address.0) * u128::from(factor);
            product as u64 ^ (product >> 64) as u64
        };
        *self = Self(mix(self.0, FACTORS[0]), mix(self.1, FACTORS[1]));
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
        let (start, mut fingerprint) = (all.len(), Fingerprint::EMPTY);
        all.extend(callers.iter().map(|&caller| {
            fingerprint.add(caller);
            caller
        }));
        Self { fingerprint, callers: start as u32..all.len() as u32 }
    }
}

#[derive(Default)]
pub struct Calls {
    /// Their times are filled in from those of the chains, when they are needed.
    locations: Locations,
    tree: Trie<NodeId, LocationId>,
    /// With the times of their samples.
    chains: Interner<ChainId, Fingerprint, (NodeId, Interval)>,
    /// For each record, or for none.
    of_record: Table<RecordId, ChainId>,
}

/// What a snapshot needs of [`Calls`].
pub struct CallTree {
    pub callers: Sightings,
    pub nodes: Nodes,
    /// For each record, or for none.
    pub of_record: Table<RecordId, NodeId>,
}

impl Calls {
    pub fn add(&mut self, batch: &Batch) {
        let (mut new, mut paths, mut callers) = (Vec::new(), Vec::new(), Vec::new());
        let mut times = batch.leaves.iter().map(|&(_, time)| Interval::at(time));
        self.chains.entries(
            &batch.chains,
            |chain| chain.fingerprint,
            |chain, id, (_, seen)| {
                if *seen == Interval::NEVER {
                    let (start, Range { start: from, end: to }) = (callers.len(), &chain.callers);
                    callers
                        .extend(batch.callers[*from as usize..*to as usize].iter().rev().copied());
                    paths.push((ROOT, start..callers.len()));
                    new.push(id);
                }
                seen.widen(times.next().unwrap_or_default());
                self.of_record.push(id);
            },
        );
        let mut labels = Vec::with_capacity(callers.len());
        self.locations.entries(&callers, |&caller| caller, |_, id, _| labels.push(id));
        self.tree.follow(&mut paths, &labels);
        for (id, (node, _)) in new.into_iter().zip(paths) {
            self.chains.rows[id].1.0 = node;
        }
    }

    /// Those of `records` alone, which are numbered anew.
    pub fn of_only(&self, records: &[(RecordId, Time)]) -> Self {
        let (mut new, mut path) = (Self::default(), Vec::new());
        let mut copies = Table::<NodeId, _>::filled(None, self.tree.nodes().len());
        copies[ROOT] = Some(ROOT);
        for &(record, time) in records {
            let Some(&chain) = self.of_record.get(record) else { break };
            let (fingerprint, (mut node, _)) = self.chains.rows[chain];
            let mut copy = loop {
                if let Some(copy) = copies[node] {
                    break copy;
                }
                path.push(node);
                node = self.tree.node(node).0;
            };
            for node in path.drain(..).rev() {
                let caller = new.locations.entry(self.locations[self.tree.node(node).1]).0;
                copy = *copies[node].insert(new.tree.child(copy, caller));
            }
            let (id, (node, seen)) = new.chains.entry(fingerprint);
            *node = copy;
            seen.widen(Interval::at(time));
            new.of_record.push(id);
        }
        new
    }

    pub fn to_tree(&self) -> CallTree {
        CallTree::new(
            self.locations.rows.clone(),
            self.tree.nodes().clone(),
            &self.chains.rows,
            self.of_record.clone(),
        )
    }

    pub fn into_tree(self) -> CallTree {
        let (callers, chains) = (self.locations.into_rows(), self.chains.into_rows());
        CallTree::new(callers, self.tree.into_nodes(), &chains, self.of_record)
    }
}

impl CallTree {
    fn new(
        mut callers: Sightings,
        nodes: Nodes,
        chains: &Table<ChainId, (Fingerprint, (NodeId, Interval))>,
        of_record: Table<RecordId, ChainId>,
    ) -> Self {
        let mut seen = Table::<NodeId, _>::filled(Interval::NEVER, nodes.len());
        chains.values().for_each(|&(_, (node, times))| seen[node].widen(times));
        // A parent's id is below its children's.
        for (node, &(parent, caller)) in nodes.iter().rev().filter(|&(node, _)| node != ROOT) {
            let times = seen[node];
            callers[caller].1.widen(times);
            seen[parent].widen(times);
        }
        drop(seen);
        // Unlike the chains, this stays in the cache.
        let ends: Table<ChainId, _> = chains.values().map(|&(_, (node, _))| node).collect();
        Self {
            callers,
            nodes,
            of_record: Vec::from(of_record).into_iter().map(|chain| ends[chain]).collect(),
        }
    }
}
