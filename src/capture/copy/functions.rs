//! Which stretches make one function.
//!
//! Joining them by every edge would make one function of a whole code heap, since traces share
//! their exits. So an edge joins only neighbours, and sampled code on a common cycle; and no edge
//! but falling through joins two hot loops that run apart.

use std::ops::Range;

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
    let components = components(&graph.successors);
    let mut sets = Sets::of_chains(stretches, &graph, &components);
    let mut edges: Vec<_> = graph.edges(&components).collect();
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

/// Its nodes are the instructions.
struct Graph {
    /// The first node of each stretch, and then the number of nodes.
    firsts: Vec<usize>,
    successors: Vec<smallvec::SmallVec<[usize; 2]>>,
}

/// Between two stretches.
struct Edge {
    from: usize,
    to: usize,
    is_on_cycle: bool,
}

impl Graph {
    fn new(stretches: &[&Stretch]) -> Self {
        let mut firsts = vec![0];
        stretches.iter().for_each(|it| firsts.push(firsts[firsts.len() - 1] + it.steps.len()));
        let mut successors = Vec::new();
        for stretch in stretches {
            let node = |address: u64| {
                let index = stretches.partition_point(|it| it.start <= address).checked_sub(1)?;
                // What has come there since is nothing to code that may be long gone.
                let target = Some(stretches[index]).filter(|it| it.seen <= stretch.verified)?;
                Some(firsts[index] + target.step_at(address)?)
            };
            for (index, step) in stretch.steps.iter().enumerate() {
                let next = match index + 1 < stretch.steps.len() {
                    true => Some(successors.len() + 1),
                    false => stretch.falls_through.then(|| node(stretch.range().end)).flatten(),
                };
                let targets = step.targets.iter().filter_map(|&target| node(target));
                successors.push(next.into_iter().chain(targets).collect());
            }
        }
        Self { firsts, successors }
    }

    fn edges(&self, components: &[usize]) -> impl Iterator<Item = Edge> {
        let stretch = |node| self.firsts.partition_point(|&first| first <= node) - 1;
        let nodes = self.successors.iter().enumerate();
        let all = nodes.flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
        all.filter(|&(from, to)| to != from + 1 || self.firsts.binary_search(&to).is_ok())
            .map(move |(from, to)| Edge {
                from: stretch(from),
                to: stretch(to),
                is_on_cycle: components[from] == components[to],
            })
            .filter(|edge| edge.from != edge.to)
    }
}

/// For each node, a node that stands for its strongly connected component.
fn components(successors: &[impl AsRef<[usize]>]) -> Vec<usize> {
    const NONE: usize = usize::MAX;
    let mut components = vec![NONE; successors.len()];
    // Gabow's search: the nodes without a component yet, and where each candidate starts in them.
    let (mut open, mut candidates) = (Vec::new(), Vec::new());
    let mut depths = components.clone();
    for root in 0..successors.len() {
        let mut path = Vec::from_iter((depths[root] == NONE).then_some((root, 0)));
        while let Some((node, tried)) = path.pop() {
            if tried == 0 {
                depths[node] = open.len();
                candidates.push(open.len());
                open.push(node);
            }
            if let Some(&next) = successors[node].as_ref().get(tried) {
                path.push((node, tried + 1));
                if depths[next] == NONE {
                    path.push((next, 0));
                } else if components[next] == NONE {
                    candidates.truncate(candidates.partition_point(|&it| it <= depths[next]));
                }
            } else if candidates.pop_if(|it| *it == depths[node]).is_some() {
                open.drain(depths[node]..).for_each(|member| components[member] = node);
            }
        }
    }
    components
}

/// Disjoint sets of stretches, each known by its first.
struct Sets {
    parents: Vec<usize>,
    all: Vec<Set>,
}

#[derive(Clone, Default)]
struct Set {
    range: Range<u64>,
    is_sampled: bool,
    /// Whether some sample lies on a cycle.
    is_looping: bool,
    has_own_hot_loop: bool,
}

impl Sets {
    /// The stretches that fall through to each other.
    fn of_chains(stretches: &[&Stretch], graph: &Graph, components: &[usize]) -> Self {
        let mut sets = Self { parents: Vec::new(), all: vec![Set::default(); stretches.len()] };
        let mut sizes = vec![0; components.len()];
        components.iter().for_each(|&component| sizes[component] += 1);
        let goes_on = |a: &&Stretch, b: &&Stretch| {
            a.falls_through && a.range().end == b.start && b.seen <= a.verified
        };
        for chain in stretches.chunk_by(goes_on) {
            let first = sets.parents.len();
            sets.parents.resize(first + chain.len(), first);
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
            let mut nodes = steps().zip(graph.firsts[first]..);
            sets.all[first] = Set {
                is_sampled: chain.iter().any(|it| it.since().is_some()),
                is_looping: nodes.any(|(it, node)| it.samples > 0 && sizes[components[node]] > 1),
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
        let gap = a.range.start.max(b.range.start).saturating_sub(a.range.end.min(b.range.end));
        let is_hot = edge.is_on_cycle && a.is_sampled && b.is_sampled;
        let run_apart = a.has_own_hot_loop && b.has_own_hot_loop
            || a.is_looping && b.is_looping && !edge.is_on_cycle;
        let joins = from == to || !run_apart && gap <= if is_hot { FAR } else { NEAR };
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

#[cfg(test)]
mod tests {
    use super::components;

    #[test]
    fn components_are_the_nodes_that_reach_each_other() {
        let mut random = fastrand::Rng::with_seed(3);
        for size in 1..40 {
            let mut targets = || (0..random.usize(..3)).map(|_| random.usize(..size)).collect();
            let graph: Vec<Vec<usize>> = (0..size).map(|_| targets()).collect();
            let reaches = |from: usize, to: usize| {
                let mut seen = std::collections::BTreeSet::from([from]);
                for _ in 0..size {
                    seen.extend(seen.clone().into_iter().flat_map(|node| &graph[node]));
                }
                seen.contains(&to)
            };
            let found = components(&graph);
            for (a, b) in (0..size).flat_map(|a| (0..a).map(move |b| (a, b))) {
                assert_eq!(found[a] == found[b], reaches(a, b) && reaches(b, a), "{graph:?}");
            }
        }
    }
}
