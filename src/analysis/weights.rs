//! The weight of a function's instructions, blocks and loops, for one event and one filter.

use std::cmp::Reverse;
use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};

use super::uncounted::uncounted_callees;
use super::{BlockId, BranchCounts, Disassembly, Edge, LoopId};
use crate::model::{Event, EventId, ObjectKind, Offset};
use crate::query::{Accesses, Call, Calls, View, Weight};
use crate::store::Table;

pub struct Weights {
    pub event: Option<EventId>,
    pub instructions: Vec<Weight>,
    pub blocks: Table<BlockId, Weight>,
    /// The weight of each loop, its inner loops included.
    pub loops: Table<LoopId, Weight>,
    /// The weight of the hottest instruction.
    pub peak: Weight,
    pub function: Weight,
    /// The weight that counts as 100% in global percentages.
    pub whole: Weight,
    /// The instructions that have samples, the hottest first. If none has any, these are the call
    /// instructions, by the weight of their callees.
    pub by_heat: Vec<usize>,
    /// The function's callers and callees. Empty unless they were requested.
    pub calls: Calls,
    /// The weight of the callees of each call instruction.
    pub in_callees: FxHashMap<usize, Weight>,
    /// The extra weight that each call instruction's callees may have, from call chains that skip
    /// this function.
    pub uncounted: FxHashMap<usize, Weight>,
    pub branches: Option<BranchCounts>,
    /// The memory samples of each instruction.
    pub accesses: FxHashMap<usize, Accesses>,
    pub all_accesses: Accesses,
    /// Whether the branch filter lets every branch of this code through. Only then does a branch
    /// without records mean that it was not taken.
    pub has_every_branch: bool,
}

/// The offsets at which the function has samples that pass the view's filter, and their weights.
pub fn sampled_offsets(view: &View, code: &Disassembly) -> impl Iterator<Item = (Offset, Weight)> {
    let sites = code.function_ref.function.into_iter().flat_map(|id| view.sampled_sites(id));
    let weighed = sites.map(|&site| (view.profile().sites[site].offset, view.site_weights()[site]));
    weighed.filter(|(_, weight)| !weight.is_zero())
}

impl Weights {
    /// See [`View::whole`] for `relative`. Weighing the `calls` takes a pass over all samples.
    pub fn new(view: &View, code: &Disassembly, relative: bool, calls: bool) -> Self {
        let mut instructions = vec![Weight::default(); code.instructions.len()];
        let mut function = Weight::default();
        for (offset, weight) in sampled_offsets(view, code) {
            function += weight;
            if let Some(index) = code.at(offset) {
                instructions[index] += weight;
            }
        }
        let id = code.function_ref.function;
        let (uncounted, calls) = match id {
            Some(id) if calls => {
                let calls = Calls::of(&view.scope_of_calls(), id);
                (uncounted_callees(view, code, &calls), calls)
            }
            _ => Default::default(),
        };
        let in_callees = in_callees(&calls, |offset| Vec::from_iter(code.at(offset)));
        let blocks = code.graph.blocks.values();
        let blocks =
            blocks.map(|block| instructions[block.clone()].iter().copied().sum()).collect();
        let mut accesses = FxHashMap::<_, Accesses>::default();
        let mut all_accesses = Accesses::default();
        for sample in id.into_iter().flat_map(|id| view.memory_samples(id)) {
            all_accesses.add(sample);
            if let Some(at) = code.at(sample.offset) {
                accesses.entry(at).or_default().add(sample);
            }
        }
        let records_all = |event: &Event| {
            let filter = &event.branch_filter;
            let is_kernel = code.function_ref.object.kind == ObjectKind::Kernel;
            filter.kinds.is_none()
                && !if is_kernel { filter.skips_kernel } else { filter.skips_user }
        };
        Self {
            event: view.event,
            loops: code.loops.sum(&blocks),
            blocks,
            peak: instructions.iter().copied().max().unwrap_or_default(),
            function,
            whole: view.whole(relative),
            by_heat: rank(&instructions, &in_callees),
            instructions,
            calls,
            in_callees,
            uncounted,
            accesses,
            all_accesses,
            has_every_branch: view.has_branch_records() && view.event().is_some_and(records_all),
            branches: id
                .and_then(|id| Some(BranchCounts::new(view.branches(id)?, id, &code.instructions))),
        }
    }

    /// Adds the samples that the same instructions have in another run.
    pub fn absorb(&mut self, other: &Self, code: &Disassembly) {
        self.instructions.iter_mut().zip(&other.instructions).for_each(|(own, &more)| *own += more);
        for (id, block) in code.graph.blocks.iter() {
            self.blocks[id] = self.instructions[block.clone()].iter().copied().sum();
        }
        self.loops = code.loops.sum(&self.blocks);
        self.peak = self.instructions.iter().copied().max().unwrap_or_default();
        self.function += other.function;
        self.by_heat = rank(&self.instructions, &self.in_callees);
    }

    /// The function's samples that lie in none of its instructions.
    pub fn stray_samples(&self) -> u64 {
        self.function.samples - self.blocks.values().map(|block| block.samples).sum::<u64>()
    }

    /// The loops that have samples, sorted by their weight without inner loops. If no loop has
    /// samples, returns all loops in order of address.
    pub fn loops_by_heat(&self, code: &Disassembly) -> Vec<LoopId> {
        let own = code.loops.self_weights(&self.blocks);
        let any_sampled = own.values().any(|weight| !weight.is_zero());
        let mut loops: Vec<_> =
            own.ids().filter(|&id| !any_sampled || !self.loops[id].is_zero()).collect();
        loops.sort_by_key(|&id| (Reverse(own[id]), code.loops.all[id].head));
        loops
    }

    /// The functions that the call chains show the instruction to call, the heaviest first.
    pub fn callees_at(&self, code: &Disassembly, index: usize) -> Vec<Call> {
        let calls = self.calls.outgoing.iter().copied();
        calls.filter(|call| code.at(call.site.offset) == Some(index)).collect()
    }

    /// The branch records, if they count every edge.
    pub fn edge_counts(&self) -> Option<&BranchCounts> {
        if self.has_every_branch { self.branches.as_ref() } else { None }
    }

    /// How hot an edge is, as a number to compare with other edges of the function. With branch
    /// records, it is the times taken. Without them, a back edge has the samples of its loop, and
    /// any other edge has those of its colder end.
    pub fn edge_heat(&self, code: &Disassembly, edge: Edge) -> u64 {
        if let Some(branches) = self.edge_counts() {
            return branches.times_taken(edge);
        }
        let [from, to] = [edge.from, edge.to].map(|index| code.graph.block_of(index));
        if let Some(closed) = code.loop_at(edge.to).filter(|&id| code.loops.holds(id, from)) {
            return self.loops[closed].samples;
        }
        // Short blocks often get no samples, so an edge within a hot loop counts at least 1.
        let outermost = code.loops.outermost(from).filter(|&id| code.loops.holds(id, to));
        let in_hot_loop = outermost.is_some_and(|id| !self.loops[id].is_zero());
        self.blocks[from].samples.min(self.blocks[to].samples).max(in_hot_loop.into())
    }
}

/// Sums the weight of the callees by key, such as an instruction or a source line. `keys_of` gives
/// the keys of a call site. A sample counts only once for each key, even under recursion.
pub fn in_callees<K: Hash + Eq>(
    calls: &Calls,
    keys_of: impl Fn(Offset) -> Vec<K>,
) -> FxHashMap<K, Weight> {
    let mut weights = FxHashMap::<K, Weight>::default();
    for (offsets, weight) in &calls.in_callees {
        for key in FxHashSet::from_iter(offsets.iter().flat_map(|&offset| keys_of(offset))) {
            *weights.entry(key).or_default() += *weight;
        }
    }
    weights
}

fn rank(own: &[Weight], in_callees: &FxHashMap<usize, Weight>) -> Vec<usize> {
    let mut hot: Vec<_> = own.iter().copied().enumerate().filter(|(_, w)| !w.is_zero()).collect();
    if hot.is_empty() {
        hot.extend(in_callees.iter().map(|(&index, &weight)| (index, weight)));
    }
    hot.sort_unstable_by_key(|&(index, weight)| (Reverse(weight), index));
    hot.into_iter().map(|(index, _)| index).collect()
}
