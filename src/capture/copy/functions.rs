//! Which stretches make one function.
//!
//! Joining them by every edge would make one function of a whole code heap, since traces share
//! their exits. So an edge joins only neighbours, and sampled code on a hot cycle; and no edge
//! but falling through joins two hot loops that run apart.

use std::ops::Range;

use super::graph::{Edge, Graph};
use super::ranges::HasRange;
use super::stretch::Stretch;

/// Code is no further than this from its neighbour: padding, a few constants, an unreached handler.
const NEAR: u64 = 256;
/// No edge that is longer than this joins anything.
pub const FAR: u64 = 64 << 10;
/// A join makes new neighbours, so the edges are tried up to so many times.
const PASSES: usize = 4;
/// Code with this percentage of its samples in loops of its own is a hot loop by itself.
const LOOP_PERCENTAGE: u64 = 95;

/// The functions that have samples, each as ascending indices of `stretches`, which are in order of
/// address. One may lie in a gap of another, and then comes behind it.
pub fn group(stretches: &[&Stretch]) -> Vec<Vec<usize>> {
    let graph = Graph::new(stretches);
    let mut sets = Sets::of_chains(stretches, &graph);
    let mut edges: Vec<_> = graph.edges().collect();
    edges.sort_by_key(|edge| stretches[edge.from].start.abs_diff(stretches[edge.to].start));
    for _ in 0..PASSES {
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

/// Disjoint sets of stretches, each known by its first.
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
}

impl Sets {
    fn of_chains(stretches: &[&Stretch], graph: &Graph) -> Self {
        let sampled =
            stretches.iter().filter(|it| it.since().is_some()).map(|it| it.start).collect();
        let all = vec![Set::default(); stretches.len()];
        let mut sets = Self { parents: Vec::new(), all, sampled };
        for indices in &graph.chains {
            let (first, chain) = (indices.start, &stretches[indices.clone()]);
            sets.parents.resize(indices.end, first);
            let range = chain[0].start..chain[chain.len() - 1].range().end;
            let steps = || chain.iter().flat_map(|it| &it.steps);
            // Backwards, an instruction is in a loop if a later one goes back to it or beyond.
            let (mut head, mut in_loops, mut all) = (u64::MAX, 0, 0);
            for step in steps().rev() {
                let heads =
                    step.targets.iter().filter(|it| (range.start..=step.address).contains(it));
                head = heads.fold(head, |head, &other| head.min(other));
                all += u64::from(step.samples);
                in_loops += u64::from(step.samples) * u64::from(head <= step.address);
            }
            let is_looping = |stretch: usize| {
                let mut steps = stretches[stretch].steps.iter().enumerate();
                steps.any(|(step, it)| it.samples > 0 && graph.is_on_hot_cycle(stretch, step))
            };
            sets.all[first] = Set {
                is_sampled: chain.iter().any(|it| it.since().is_some()),
                is_looping: indices.clone().any(is_looping),
                has_own_hot_loop: all > 0 && 100 * in_loops >= LOOP_PERCENTAGE * all,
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

    /// Returns whether its ends are now in one set.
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
        let joins = from == to || !run_apart && (are_neighbours || share_loop);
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

    /// A load is one range. It can lie in another's gap, but two cannot take turns.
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
