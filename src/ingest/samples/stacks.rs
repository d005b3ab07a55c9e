//! The stack of each chain of locations.

use rustc_hash::FxHashMap;

use super::Sites;
use super::calls::{ChainId, NodeId, Nodes};
use super::leaves::LeafId;
use super::locations::LocationSites;
use crate::ingest::owners::Interval;
use crate::model::{SiteId, StackId, Stacks, Time};
use crate::store::{Id, OPEN, Table, Trie};

const CONTESTED: StackId = StackId(OPEN);

/// The chains of one intake.
pub struct ChainStacks {
    intake: usize,
    /// The stack that each always had, or [`CONTESTED`] if a caller changed hands.
    of_chain: Table<ChainId, StackId>,
    /// These are empty unless some chain is contested.
    of_node: Table<NodeId, StackId>,
    nodes: Nodes,
    ends: Table<ChainId, NodeId>,
}

/// For each node that is contested, the last answer and when it holds.
pub type Answers = FxHashMap<NodeId, (StackId, Interval)>;

impl ChainStacks {
    pub fn new(
        intake: usize,
        (nodes, ends): (Nodes, Table<ChainId, NodeId>),
        callers: &LocationSites,
        tree: &mut Trie<StackId, SiteId>,
    ) -> Self {
        let locations = Vec::from_iter(nodes.values().skip(1).map(|&(_, it)| LeafId::new(it, 0)));
        let sites =
            Vec::from_iter(locations.chunks(4096).flat_map(|some| callers.lasting(intake, some)));
        drop(locations);
        let mut of_node = Table::filled(Stacks::EMPTY, nodes.len());
        for (at, (node, &(parent, _))) in nodes.iter().skip(1).enumerate() {
            tree.look_ahead(|distance| {
                let site = *sites.get(at + distance)?;
                let parent = of_node[nodes[NodeId::new(node.index() + distance)].0];
                (parent != CONTESTED).then_some((parent, site))
            });
            let site = Some(sites[at])
                .filter(|&it| it != LocationSites::CONTESTED && of_node[parent] != CONTESTED);
            of_node[node] = site.map_or(CONTESTED, |site| tree.child(of_node[parent], site));
        }
        let of_chain = ends.values().map(|&node| of_node[node]).collect();
        let (of_node, nodes, ends) = if sites.contains(&LocationSites::CONTESTED) {
            (of_node, nodes, ends)
        } else {
            Default::default()
        };
        Self { intake, of_chain, of_node, nodes, ends }
    }

    /// The stack that each of `chains` always had, or [`CONTESTED`].
    pub fn lasting(&self, chains: &[ChainId]) -> Vec<StackId> {
        if self.of_chain.is_empty() {
            vec![Stacks::EMPTY; chains.len()]
        } else {
            self.of_chain.gather(chains)
        }
    }

    /// The stack that a contested chain had at a time.
    pub fn at(
        &self,
        (chain, time): (ChainId, Time),
        answers: &mut Answers,
        callers: &LocationSites,
        tree: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> StackId {
        let (mut node, mut path) = (self.ends[chain], Vec::new());
        let (mut stack, mut interval) = loop {
            match (self.of_node[node], answers.get(&node)) {
                (CONTESTED, Some(&known)) if known.1.contains(time) => break known,
                (CONTESTED, _) => {
                    let parent = self.nodes[node].0;
                    path.push(std::mem::replace(&mut node, parent));
                }
                (stack, _) => break (stack, Interval::ALWAYS),
            }
        };
        for node in path.into_iter().rev() {
            let caller = LeafId::new(self.nodes[node].1, 0);
            let (site, lasts) = callers.at(self.intake, caller, time, sites);
            interval.narrow(lasts);
            stack = tree.child(stack, site);
            answers.insert(node, (stack, interval));
        }
        stack
    }
}
