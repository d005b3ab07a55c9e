//! The calls into and out of one function that the call chains show, site by site.

use rustc_hash::FxHashMap;

use super::weight_table::add_each;
use super::{Scope, Weight};
use crate::model::{FunctionId, Offset, Profile, Sample, Site, SiteId, StackId};
use crate::store::Table;

/// The samples taken while the call at `site` to `callee` was under way. A sample counts once,
/// however often recursion puts that call in its chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    pub site: Site,
    pub callee: FunctionId,
    pub weight: Weight,
}

#[derive(Debug, Default)]
pub struct Calls {
    /// The heaviest first.
    pub incoming: Vec<Call>,
    /// The heaviest first.
    pub outgoing: Vec<Call>,
    /// The samples beneath the function, by its call sites that are on their stack. Only recursion
    /// makes those more than one.
    pub beneath: Vec<(Vec<Offset>, Weight)>,
}

impl Calls {
    pub fn of(scope: &Scope, function: FunctionId) -> Self {
        let profile = scope.profile;
        let stacks = &profile.stacks;
        if !stacks.has_calls() {
            return Self::default();
        }
        let inside: Table<SiteId, bool> =
            profile.sites.values().map(|site| site.function == function).collect();
        // Whether the function is among the callers. No other stack needs to be weighed.
        let mut through = Table::<StackId, bool>::filled(false, stacks.len());
        for stack in through.ids() {
            through[stack] =
                stacks.split(stack).is_some_and(|(up, site)| through[up] || inside[site]);
        }
        // The samples for which the innermost call of a stack led to a function.
        let mut steps = FxHashMap::<(StackId, FunctionId), Weight>::default();
        // `own` has the steps that lead to the function itself, which are by far the most.
        let [mut totals, mut own] =
            [(); 2].map(|()| Table::filled(Weight::default(), stacks.len()));
        let is_called_from_inside =
            |stack| stacks.split(stack).is_some_and(|(_, site)| inside[site]);
        let place = |_, sample: Sample| (sample.site, sample.stack);
        scope.weigh(0..scope.event_len(), place, |places, periods| {
            let (mut in_it, mut under_it) = <((Vec<_>, Vec<_>), (Vec<_>, Vec<_>))>::default();
            for (&(site, stack), &period) in places.iter().zip(periods) {
                if inside[site] {
                    in_it.extend([(stack, period)]);
                } else if through[stack] && is_called_from_inside(stack) {
                    let callee = profile.sites[site].function;
                    *steps.entry((stack, callee)).or_default() += Weight::one(period);
                }
                under_it.extend(through[stack].then_some((stack, period)));
            }
            add_each(&mut own, &in_it.0, &in_it.1);
            add_each(&mut totals, &under_it.0, &under_it.1);
        });
        let beneath = by_call_sites(profile, &inside, &through, &totals);
        for stack in totals.ids().rev().filter(|&stack| through[stack]) {
            let weight = totals[stack];
            let Some((parent, site)) = stacks.split(stack).filter(|_| !weight.is_zero()) else {
                continue;
            };
            totals[parent] += weight;
            if inside[site] {
                own[parent] += weight;
            } else if is_called_from_inside(parent) {
                *steps.entry((parent, profile.sites[site].function)).or_default() += weight;
            }
        }

        let inwards = own.iter().filter(|(_, weight)| !weight.is_zero());
        let inwards = inwards.map(|(stack, &weight)| ((stack, function), weight));
        let calls = merge(profile, &through, inwards.chain(steps));
        let select = |keep: &dyn Fn(&Call) -> bool| calls.iter().copied().filter(keep).collect();
        Self {
            incoming: select(&|call| call.callee == function),
            outgoing: select(&|call| call.site.function == function),
            beneath,
        }
    }
}

/// `weights` are those of the samples with each stack.
fn by_call_sites(
    profile: &Profile,
    inside: &Table<SiteId, bool>,
    through: &Table<StackId, bool>,
    weights: &Table<StackId, Weight>,
) -> Vec<(Vec<Offset>, Weight)> {
    // The first set is the empty one.
    let mut sets = vec![(Vec::new(), Weight::default())];
    let (mut set_of, mut extended) = (FxHashMap::<StackId, usize>::default(), FxHashMap::default());
    for stack in through.ids().filter(|&stack| through[stack]) {
        let Some((parent, site)) = profile.stacks.split(stack) else { continue };
        let (mut set, offset) =
            (set_of.get(&parent).copied().unwrap_or(0), profile.sites[site].offset);
        if inside[site] && !sets[set].0.contains(&offset) {
            set = *extended.entry((set, offset)).or_insert_with(|| {
                sets.push(([&sets[set].0[..], &[offset]].concat(), Weight::default()));
                sets.len() - 1
            });
        }
        sets[set].1 += weights[stack];
        set_of.insert(stack, set);
    }
    sets.retain(|(_, weight)| !weight.is_zero());
    sets
}

/// Sums the steps by call site and callee, without those that repeat a call further out.
fn merge(
    profile: &Profile,
    through: &Table<StackId, bool>,
    steps: impl Iterator<Item = ((StackId, FunctionId), Weight)>,
) -> Vec<Call> {
    let mut weights = FxHashMap::<(SiteId, FunctionId), Weight>::default();
    for ((stack, callee), weight) in steps {
        let callers = || profile.stacks.callers(stack);
        let Some(site) = callers().next() else { continue };
        let mut outer_calls = callers().skip(1).zip(callers());
        let repeats =
            |(from, to): (_, SiteId)| from == site && profile.sites[to].function == callee;
        if !(through[stack] && outer_calls.any(repeats)) {
            *weights.entry((site, callee)).or_default() += weight;
        }
    }
    let mut calls: Vec<_> = (weights.into_iter())
        .map(|((site, callee), weight)| Call { site: profile.sites[site], callee, weight })
        .collect();
    calls.sort_unstable_by_key(|call| {
        (std::cmp::Reverse(call.weight), call.site.function, call.site.offset, call.callee)
    });
    calls
}
