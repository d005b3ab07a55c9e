//! Maps the call chains of one shard to stacks.

use rustc_hash::FxHashMap;

use super::Sites;
use super::callers::{ChainId, ChainTree, NodeId};
use super::locations::LocationSites;
use crate::ingest::owners::Interval;
use crate::model::{SiteId, StackId, Stacks, Time};
use crate::store::{Id, MaybeId, Table, Trie};

pub struct ChainStacks<'a> {
    shard: usize,
    callers: &'a LocationSites<Interval>,
    /// The stack of each stable chain.
    of_chain: Table<ChainId, MaybeId<StackId>>,
    /// The slow path needs this table and `tree`. Both are empty if all chains are stable.
    of_node: Table<NodeId, MaybeId<StackId>>,
    tree: ChainTree,
}

/// The stack that was last found for each unstable node, and the interval in which it holds.
pub type StackCache = FxHashMap<NodeId, (StackId, Interval)>;

impl<'a> ChainStacks<'a> {
    /// Adds the stacks of the stable chains to `trie`.
    pub fn new(
        shard: usize,
        tree: ChainTree,
        callers: &'a LocationSites<Interval>,
        trie: &mut Trie<StackId, SiteId>,
    ) -> Self {
        let nodes = &tree.nodes;
        let ids = Vec::from_iter(nodes.values().skip(1).map(|&(_, caller)| caller));
        let sites = Vec::from_iter(ids.chunks(4096).flat_map(|it| callers.stable_sites(shard, it)));
        drop(ids);
        let mut of_node = Table::filled(MaybeId::from(Some(Stacks::EMPTY)), nodes.len());
        for (index, (node, &(parent, _))) in nodes.iter().skip(1).enumerate() {
            trie.look_ahead(|distance| {
                let site = sites.get(index + distance)?.get()?;
                let (parent, _) = nodes[NodeId::new(node.index() + distance)];
                Some((of_node[parent].get()?, site))
            });
            let stable = of_node[parent].get().zip(sites[index].get());
            of_node[node] = stable.map(|(parent, site)| trie.child(parent, site)).into();
        }
        let of_chain = tree.ends.values().map(|&node| of_node[node]).collect();
        let is_stable = sites.iter().all(|site| site.get().is_some());
        let (of_node, tree) = if is_stable { Default::default() } else { (of_node, tree) };
        Self { shard, callers, of_chain, of_node, tree }
    }

    /// Returns the stack of each chain, if the chain is stable.
    pub fn stable_stacks(&self, chains: &[ChainId]) -> Vec<MaybeId<StackId>> {
        if self.of_chain.is_empty() {
            vec![Some(Stacks::EMPTY).into(); chains.len()]
        } else {
            self.of_chain.gather(chains)
        }
    }

    /// Returns the stack of an unstable chain at `time`.
    pub fn stack_at(
        &self,
        chain: ChainId,
        time: Time,
        cache: &mut StackCache,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> StackId {
        let mut node = self.tree.ends[chain];
        let mut unknown = Vec::new();
        let (mut stack, mut interval) = loop {
            if let Some(stack) = self.of_node[node].get() {
                break (stack, Interval::ALWAYS);
            }
            if let Some(&cached) = cache.get(&node).filter(|cached| cached.1.contains(time)) {
                break cached;
            }
            unknown.push(node);
            (node, _) = self.tree.nodes[node];
        };
        for node in unknown.into_iter().rev() {
            let (_, caller) = self.tree.nodes[node];
            let (site, site_interval) = self.callers.site_at(self.shard, caller, time, sites);
            interval.narrow(site_interval);
            stack = trie.child(stack, site);
            cache.insert(node, (stack, interval));
        }
        stack
    }
}
