//! The control flow graph of recovered runs of instructions ([`Stretch`]es), and its cycles. The
//! nodes are the instructions.

use std::ops::Range;

use smallvec::SmallVec;

use super::ranges::HasRange;
use super::stretch::Stretch;

/// Code is cold if the cycles through it have more than this many times its own samples.
const COLD_RATIO: u64 = 200;

pub struct Graph {
    /// The runs of stretches in which each falls through to the next.
    pub chains: Vec<Range<usize>>,
    /// The first node of each stretch, and then the number of nodes.
    firsts: Vec<usize>,
    successors: Vec<SmallVec<[usize; 2]>>,
    /// Each node's strongly connected component: in all the code, and without the cold chains.
    components: Vec<usize>,
    hot_components: Vec<usize>,
}

/// A way for control to go from one stretch to another.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_on_cycle: bool,
    pub is_on_hot_cycle: bool,
}

impl Graph {
    /// `stretches` are in order of address.
    pub fn new(stretches: &[&Stretch]) -> Self {
        let mut firsts = vec![0];
        stretches
            .iter()
            .for_each(|it| firsts.push(firsts[firsts.len() - 1] + it.instructions.len()));
        let goes_on = |a: &&Stretch, b: &&Stretch| {
            a.falls_through && a.range().end == b.start && b.seen <= a.verified
        };
        let chains: Vec<_> = (stretches.chunk_by(goes_on))
            .scan(0, |next, chain| Some(std::mem::replace(next, *next + chain.len())..*next))
            .collect();
        let successors = successors(stretches, &firsts);
        let components = components(&successors);

        let instructions = stretches.iter().flat_map(|it| &it.instructions);
        let samples: Vec<_> =
            instructions.map(|instruction| u64::from(instruction.samples)).collect();
        let mut totals = vec![0; samples.len()];
        samples.iter().zip(&components).for_each(|(count, &component)| totals[component] += count);
        let mut hot = successors.clone();
        for nodes in chains.iter().map(|chain| firsts[chain.start]..firsts[chain.end]) {
            let own: u64 = samples[nodes.clone()].iter().sum();
            let cold = nodes.filter(|&node| own * COLD_RATIO < totals[components[node]]);
            cold.for_each(|node| hot[node].clear());
        }
        Self { chains, firsts, successors, components, hot_components: self::components(&hot) }
    }

    /// Whether an instruction lies on a cycle that avoids cold code.
    pub fn is_on_hot_cycle(&self, stretch: usize, instruction: usize) -> bool {
        let node = self.firsts[stretch] + instruction;
        let components = &self.hot_components;
        self.successors[node].iter().any(|&next| components[next] == components[node])
    }

    pub fn edges(&self) -> impl Iterator<Item = Edge> {
        let stretch = |node| self.firsts.partition_point(|&first| first <= node) - 1;
        let nodes = self.successors.iter().enumerate();
        let all = nodes.flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
        all.map(move |(from, to)| Edge {
            from: stretch(from),
            to: stretch(to),
            is_on_cycle: self.components[from] == self.components[to],
            is_on_hot_cycle: self.hot_components[from] == self.hot_components[to],
        })
        .filter(|edge| edge.from != edge.to)
    }
}

fn successors(stretches: &[&Stretch], firsts: &[usize]) -> Vec<SmallVec<[usize; 2]>> {
    let mut successors = Vec::new();
    for stretch in stretches {
        let node = |address: u64| {
            let index = stretches.partition_point(|it| it.start <= address).checked_sub(1)?;
            // Code that appeared after this stretch was last seen may never have existed beside it.
            let target = Some(stretches[index]).filter(|it| it.seen <= stretch.verified)?;
            Some(firsts[index] + target.instruction_at(address)?)
        };
        for (index, instruction) in stretch.instructions.iter().enumerate() {
            let next = match index + 1 < stretch.instructions.len() {
                true => Some(successors.len() + 1),
                false => stretch.falls_through.then(|| node(stretch.range().end)).flatten(),
            };
            let targets = instruction.targets.iter().filter_map(|&target| node(target));
            successors.push(next.into_iter().chain(targets).collect());
        }
    }
    successors
}

/// For each node, a node that stands for its strongly connected component.
fn components(successors: &[impl AsRef<[usize]>]) -> Vec<usize> {
    const NONE: usize = usize::MAX;
    let mut components = vec![NONE; successors.len()];
    // Gabow's search: the nodes without a component yet, and where each candidate starts in them.
    let mut open = Vec::new();
    let mut candidates = Vec::new();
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
