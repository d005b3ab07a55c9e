//! The time that any set of a function's instructions spends in callees, for all functions at once.

use rustc_hash::FxHashMap;

use super::{Scope, Weight};
use crate::model::{FunctionId, Offset, Sample, SiteId, StackId, Stacks};
use crate::store::Table;

#[derive(Default)]
pub struct CalleeTime {
    /// The activations of each function. An outer one comes before those inside it.
    by_function: FxHashMap<FunctionId, Vec<Activation>>,
    /// The weight of all samples in the scope.
    pub all: Weight,
}

/// A function on a call stack, executing the instruction at `offset`. Under recursion, `outer` is
/// the index of the enclosing activation of the same function.
struct Activation {
    offset: Offset,
    outer: Option<usize>,
    /// The samples in what the instruction calls.
    in_callees: Weight,
    /// The samples at the instruction itself. They are counted only if there is an `outer`.
    own: Weight,
}

impl CalleeTime {
    pub fn new(scope: &Scope) -> Self {
        let profile = scope.profile;
        let stacks = &profile.stacks;
        let mut time = Self::default();
        if !stacks.has_calls() {
            return time;
        }
        let mut totals = Table::<StackId, _>::filled(Weight::default(), stacks.len());
        let mut leaves = FxHashMap::<(StackId, SiteId), Weight>::default();
        let stack_and_site = |_, sample: Sample| (sample.stack, sample.site);
        scope.weigh(0..scope.event_len(), stack_and_site, |samples, periods| {
            for (&key, &period) in samples.iter().zip(periods) {
                *leaves.entry(key).or_default() += Weight::one(period);
            }
        });
        let mut leaves = Vec::from_iter(leaves);
        leaves.sort_unstable_by_key(|&(key, _)| key);
        leaves.iter().for_each(|&((stack, _), weight)| totals[stack] += weight);
        // The tree of the stacks that have samples, as linked lists of children.
        let mut first_child = Table::<StackId, Option<StackId>>::filled(None, stacks.len());
        let mut next_sibling = Table::<StackId, Option<StackId>>::filled(None, stacks.len());
        for stack in totals.ids().rev() {
            let weight = totals[stack];
            if let Some((parent, _)) = stacks.split(stack)
                && !weight.is_zero()
            {
                totals[parent] += weight;
                next_sibling[stack] = first_child[parent].replace(stack);
            }
        }
        time.all = totals[Stacks::EMPTY];

        let mut indices = FxHashMap::<(SiteId, Option<usize>), usize>::default();
        let mut add = |site: SiteId, outer, in_callees, own| {
            let offset = profile.sites[site].offset;
            let list = time.by_function.entry(profile.sites[site].function).or_default();
            let index = *indices.entry((site, outer)).or_insert(list.len());
            if let Some(known) = list.get_mut(index) {
                known.in_callees += in_callees;
                known.own += own;
            } else {
                list.push(Activation { offset, outer, in_callees, own });
            }
            index
        };
        // A depth-first walk, which knows the innermost activation of each function on its path.
        let mut innermost = Table::<FunctionId, _>::filled(None, profile.functions.len());
        let mut path = Vec::new();
        let mut next = first_child[Stacks::EMPTY];
        loop {
            if let Some((stack, (_, site))) = next.and_then(|it| Some((it, stacks.split(it)?))) {
                let function = profile.sites[site].function;
                let outer = innermost[function];
                innermost[function] = Some(add(site, outer, totals[stack], Weight::default()));
                let first = leaves.partition_point(|leaf| leaf.0.0 < stack);
                for &((_, leaf), own) in leaves[first..].iter().take_while(|it| it.0.0 == stack) {
                    if let Some(outer) = innermost[profile.sites[leaf].function] {
                        add(leaf, Some(outer), Weight::default(), own);
                    }
                }
                path.push((stack, function, outer));
                next = first_child[stack];
            } else if let Some((stack, function, outer)) = path.pop() {
                innermost[function] = outer;
                next = next_sibling[stack];
            } else {
                return time;
            }
        }
    }

    /// The functions that have callees with samples.
    pub fn callers(&self) -> impl Iterator<Item = FunctionId> {
        self.by_function.keys().copied()
    }

    /// The weight of the samples that have a call from `part` of the function in their chain, but
    /// are not themselves in that part. Each counts once, even under recursion.
    pub fn of(&self, function: FunctionId, part: impl Fn(Offset) -> bool) -> Weight {
        let activations = self.by_function.get(&function).map_or(&[][..], Vec::as_slice);
        let mut is_under = Vec::<bool>::with_capacity(activations.len());
        let mut weight = Weight::default();
        let mut back_in_part = Weight::default();
        for activation in activations {
            let is_nested = activation.outer.is_some_and(|outer| is_under[outer]);
            let is_in_part = part(activation.offset);
            is_under.push(is_nested || is_in_part);
            if is_in_part && is_nested {
                back_in_part += activation.own;
            } else if is_in_part {
                weight += activation.in_callees;
            }
        }
        Weight {
            samples: weight.samples - back_in_part.samples,
            period: weight.period.saturating_sub(back_in_part.period),
        }
    }
}
