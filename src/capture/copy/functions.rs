//! Groups recovered runs of instructions ([`Stretch`]es) into functions.
//!
//! Joining stretches by every jump would make one function of a whole code heap, since traces share
//! their exits. So a jump joins only neighbours, and sampled code on a hot cycle. Two hot loops that
//! run independently are joined only if one falls through to the other.

use std::collections::BTreeSet;
use std::ops::Range;

use super::graph::{Edge, Graph};
use super::ranges::HasRange;
use super::stretch::Stretch;
use crate::store::SharedSort;

/// Two stretches are neighbours if no more than this lies between them, such as padding, a few
/// constants or a handler that was not reached.
const NEAR: u64 = 256;
/// Stretches that are more bytes apart than this are never joined.
pub const FAR: u64 = 64 << 10;
/// A join makes new neighbours, so the edges are tried several times.
const MAX_PASSES: usize = 4;
/// Code with this percentage of its samples in loops of its own is a hot loop by itself.
const LOOP_PERCENTAGE: u64 = 95;

/// The functions that have samples. Each is a list of ascending indices into `stretches`, which are
/// in order of address. A function may lie in a gap of another, and then comes after it.
pub fn group(stretches: &[&Stretch], call_targets: &BTreeSet<u64>) -> Vec<Vec<usize>> {
    let graph = Graph::new(stretches);
    let mut sets = Sets::of_chains(stretches, &graph, call_targets);
    let mut edges: Vec<_> = graph.edges().collect();
    edges.shared_sort_by_key(|edge| stretches[edge.from].start.abs_diff(stretches[edge.to].start));
    for _ in 0..MAX_PASSES {
        edges.retain(|edge| !sets.try_join(edge));
    }
    sets.join_interleaved();
    let mut functions = vec![Vec::new(); stretches.len()];
    for stretch in 0..stretches.len() {
        let set = sets.find(stretch);
        if sets.all[set].is_sampled {
            functions[set].push(stretch);
        }
    }
    functions.retain(|function| !function.is_empty());
    functions
}

/// Disjoint sets of stretches, each known by the index of its first stretch.
struct Sets {
    parents: Vec<usize>,
    all: Vec<Set>,
    /// Where the sampled stretches start.
    sampled: Vec<u64>,
}

#[derive(Clone, Default)]
struct Set {
    range: Range<u64>,
    is_sampled: bool,
    /// Whether some sample lies on a hot cycle.
    is_looping: bool,
    has_own_hot_loop: bool,
    /// Whether a call goes to the start of `range`.
    starts_at_entry: bool,
}

impl Sets {
    fn of_chains(stretches: &[&Stretch], graph: &Graph, call_targets: &BTreeSet<u64>) -> Self {
        let sampled =
            stretches.iter().filter(|it| it.since().is_some()).map(|it| it.start).collect();
        let all = vec![Set::default(); stretches.len()];
        let mut sets = Self { parents: Vec::new(), all, sampled };
        for indices in &graph.chains {
            let first = indices.start;
            let chain = &stretches[indices.clone()];
            sets.parents.resize(indices.end, first);
            let range = chain[0].start..chain[chain.len() - 1].range().end;
            let instructions = || chain.iter().flat_map(|it| &it.instructions);
            // An instruction is in a loop if a later one jumps back to it, or to before it.
            let mut head = u64::MAX;
            let mut in_loops = 0;
            let mut all = 0;
            for instruction in instructions().rev() {
                let heads = instruction
                    .targets
                    .iter()
                    .filter(|it| (range.start..=instruction.address).contains(it));
                head = heads.fold(head, |head, &other| head.min(other));
                all += u64::from(instruction.samples);
                in_loops += u64::from(instruction.samples) * u64::from(head <= instruction.address);
            }
            let is_looping = |stretch: usize| {
                let mut instructions = stretches[stretch].instructions.iter().enumerate();
                instructions.any(|(instruction, it)| {
                    it.samples > 0 && graph.is_on_hot_cycle(stretch, instruction)
                })
            };
            sets.all[first] = Set {
                is_sampled: chain.iter().any(|it| it.since().is_some()),
                is_looping: indices.clone().any(is_looping),
                has_own_hot_loop: all > 0 && 100 * in_loops >= LOOP_PERCENTAGE * all,
                starts_at_entry: call_targets.contains(&range.start),
                range,
            };
        }
        sets
    }

    fn find(&mut self, mut stretch: usize) -> usize {
        while self.parents[stretch] != stretch {
            self.parents[stretch] = self.parents[self.parents[stretch]];
            stretch = self.parents[stretch];
        }
        stretch
    }

    /// Joins the two ends of `edge` if they belong together. Returns whether they are now in one set.
    fn try_join(&mut self, edge: &Edge) -> bool {
        let (from, to) = (self.find(edge.from), self.find(edge.to));
        let (a, b) = (&self.all[from], &self.all[to]);
        let gap = a.range.end.min(b.range.end)..a.range.start.max(b.range.start);
        let size = gap.end.saturating_sub(gap.start);
        let next_sampled = self.sampled.get(self.sampled.partition_point(|&it| it < gap.start));
        let are_neighbours = size <= NEAR && next_sampled.is_none_or(|it| !gap.contains(it));
        // The only loop that they have may go through a block that is too quick to be sampled.
        let is_only_loop = edge.is_on_cycle && !a.is_looping && !b.is_looping;
        let share_loop = (edge.is_on_hot_cycle || is_only_loop) && size <= FAR;
        let run_apart = a.has_own_hot_loop && b.has_own_hot_loop
            || a.is_looping && b.is_looping && !edge.is_on_hot_cycle;
        // A jump between a function and the code before its entry is a tail call.
        let passes_entry = self.all[from.max(to)].starts_at_entry && !edge.is_on_cycle;
        let joins = from == to || !run_apart && !passes_entry && (are_neighbours || share_loop);
        if joins {
            self.join(from, to);
        }
        joins
    }

    fn join(&mut self, a: usize, b: usize) {
        let (first, second) = (a.min(b), a.max(b));
        let other = self.all[second].clone();
        let set = &mut self.all[first];
        set.range.end = set.range.end.max(other.range.end);
        set.is_sampled |= other.is_sampled;
        set.is_looping |= other.is_looping;
        set.has_own_hot_loop |= other.has_own_hot_loop;
        self.parents[second] = first;
    }

    /// Joins functions whose parts alternate in memory. A load is one range of addresses, so it can
    /// lie in a gap of another load, but it cannot interleave with one.
    fn join_interleaved(&mut self) {
        let mut lasts = vec![0; self.all.len()];
        for stretch in 0..lasts.len() {
            lasts[self.find(stretch)] = stretch;
        }
        let mut open: Vec<usize> = Vec::new();
        for stretch in 0..lasts.len() {
            let set = self.find(stretch);
            if !self.all[set].is_sampled {
                continue;
            }
            if set == stretch {
                open.push(set);
            }
            while let Some(inner) = open.pop_if(|it| *it != set) {
                if lasts[inner] > stretch {
                    self.join(set, inner);
                    lasts[set] = lasts[set].max(lasts[inner]);
                }
            }
        }
    }
}
