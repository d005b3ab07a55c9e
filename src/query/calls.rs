//! The calls into and out of one function, by call site, as the call chains show them.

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
    /// The calls to the function, the heaviest first.
    pub incoming: Vec<Call>,
    /// The calls that it makes, the heaviest first.
    pub outgoing: Vec<Call>,
    /// The samples in the function's callees, grouped by the set of its call sites on their stack.
    /// Only recursion puts more than one site in a set.
    pub in_callees: Vec<(Vec<Offset>, Weight)>,
}

impl Calls {
    pub fn of(scope: &Scope, function: FunctionId) -> Self {
        let profile = scope.profile;
        let stacks = &profile.stacks;
        if !stacks.has_calls() {
            return Self::default();
        }
        let is_own: Table<SiteId, bool> =
            profile.sites.values().map(|site| site.function == function).collect();
        // A stack is under the function if it has the function among its callers.
        let mut is_under = Table::<StackId, bool>::filled(false, stacks.len());
        for stack in is_under.ids() {
            is_under[stack] =
                stacks.split(stack).is_some_and(|(up, site)| is_under[up] || is_own[site]);
        }
        // The weight of each callee of the innermost call of a stack.
        let mut calls_by_stack = FxHashMap::<(StackId, FunctionId), Weight>::default();
        // Calls of the function itself are by far the most common, so they get a table and not a
        // hash map.
        let mut into_function = Table::filled(Weight::default(), stacks.len());
        let mut totals = Table::filled(Weight::default(), stacks.len());
        let is_called_from_inside =
            |stack| stacks.split(stack).is_some_and(|(_, site)| is_own[site]);
        let site_and_stack = |_, sample: Sample| (sample.site, sample.stack);
        scope.weigh(0..scope.event_len(), site_and_stack, |samples, periods| {
            // Each is a list of stacks and a list of periods.
            let mut in_function = (Vec::new(), Vec::new());
            let mut in_callees = (Vec::new(), Vec::new());
            for (&(site, stack), &period) in samples.iter().zip(periods) {
                if is_own[site] {
                    in_function.extend([(stack, period)]);
                } else if is_under[stack] && is_called_from_inside(stack) {
                    let callee = profile.sites[site].function;
                    *calls_by_stack.entry((stack, callee)).or_default() += Weight::one(period);
                }
                in_callees.extend(is_under[stack].then_some((stack, period)));
            }
            add_each(&mut into_function, &in_function.0, &in_function.1);
            add_each(&mut totals, &in_callees.0, &in_callees.1);
        });
        let in_callees = by_call_sites(profile, &is_own, &is_under, &totals);
        for stack in totals.ids().rev().filter(|&stack| is_under[stack]) {
            let weight = totals[stack];
            if weight.is_zero() {
                continue;
            }
            let Some((parent, site)) = stacks.split(stack) else { continue };
            totals[parent] += weight;
            if is_own[site] {
                into_function[parent] += weight;
            } else if is_called_from_inside(parent) {
                *calls_by_stack.entry((parent, profile.sites[site].function)).or_default() +=
                    weight;
            }
        }

        let inwards = into_function.iter().filter(|(_, weight)| !weight.is_zero());
        let inwards = inwards.map(|(stack, &weight)| ((stack, function), weight));
        let calls = merge(profile, &is_under, inwards.chain(calls_by_stack));
        let select = |keep: &dyn Fn(&Call) -> bool| calls.iter().copied().filter(keep).collect();
        Self {
            incoming: select(&|call| call.callee == function),
            outgoing: select(&|call| call.site.function == function),
            in_callees,
        }
    }
}

/// Computes [`Calls::in_callees`] from the `weights` of the samples that have each stack.
fn by_call_sites(
    profile: &Profile,
    is_own: &Table<SiteId, bool>,
    is_under: &Table<StackId, bool>,
    weights: &Table<StackId, Weight>,
) -> Vec<(Vec<Offset>, Weight)> {
    // The first set is the empty one.
    let mut sets = vec![(Vec::new(), Weight::default())];
    let mut set_of = FxHashMap::<StackId, usize>::default();
    let mut extended = FxHashMap::default();
    for stack in is_under.ids().filter(|&stack| is_under[stack]) {
        let Some((parent, site)) = profile.stacks.split(stack) else { continue };
        let mut set = set_of.get(&parent).copied().unwrap_or(0);
        let offset = profile.sites[site].offset;
        if is_own[site] && !sets[set].0.contains(&offset) {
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

/// Sums the calls by call site and callee. A call that also occurs further out in its stack is
/// skipped, since it has been counted there.
fn merge(
    profile: &Profile,
    is_under: &Table<StackId, bool>,
    calls_by_stack: impl Iterator<Item = ((StackId, FunctionId), Weight)>,
) -> Vec<Call> {
    let mut weights = FxHashMap::<(SiteId, FunctionId), Weight>::default();
    for ((stack, callee), weight) in calls_by_stack {
        let callers = || profile.stacks.callers(stack);
        let Some(site) = callers().next() else { continue };
        let mut outer_calls = callers().skip(1).zip(callers());
        let repeats =
            |(from, to): (_, SiteId)| from == site && profile.sites[to].function == callee;
        if !(is_under[stack] && outer_calls.any(repeats)) {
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
