//! The calls into and out of one function that the call chains show, site by site.

use rustc_hash::FxHashMap;

use super::{Scope, Weight};
use crate::model::{FunctionId, Offset, Profile, Site, SiteId, StackId, Table};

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
    /// For each call site of the function, the samples beneath it, whatever the callee.
    pub beneath: Vec<(Offset, Weight)>,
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
        let concerns = |stack, next: SiteId| {
            stacks.split(stack).is_some_and(|(_, site)| inside[site] || inside[next])
        };

        // Each entry: the samples for which the innermost call of a stack led to a function.
        let mut steps = FxHashMap::<(StackId, FunctionId), Weight>::default();
        let mut totals = Table::<StackId, Weight>::filled(Weight::default(), stacks.len());
        scope.for_each(|_, sample| {
            totals[sample.stack] += Weight::one(sample.period);
            if concerns(sample.stack, sample.site) {
                let callee = profile.sites[sample.site].function;
                *steps.entry((sample.stack, callee)).or_default() += Weight::one(sample.period);
            }
        });
        let mut beneath = FxHashMap::<Offset, Weight>::default();
        for stack in totals.ids().rev() {
            let weight = totals[stack];
            let Some((parent, site)) = stacks.split(stack).filter(|_| !weight.is_zero()) else {
                continue;
            };
            totals[parent] += weight;
            if concerns(parent, site) {
                *steps.entry((parent, profile.sites[site].function)).or_default() += weight;
            }
            if inside[site] && stacks.callers(parent).all(|outer| outer != site) {
                *beneath.entry(profile.sites[site].offset).or_default() += weight;
            }
        }

        let calls = merge(profile, steps);
        let select = |keep: &dyn Fn(&Call) -> bool| calls.iter().copied().filter(keep).collect();
        Self {
            incoming: select(&|call| call.callee == function),
            outgoing: select(&|call| call.site.function == function),
            beneath: beneath.into_iter().collect(),
        }
    }
}

/// Sums the steps by call site and callee, without those that repeat a call further out.
fn merge(profile: &Profile, steps: FxHashMap<(StackId, FunctionId), Weight>) -> Vec<Call> {
    let mut weights = FxHashMap::<(SiteId, FunctionId), Weight>::default();
    for ((stack, callee), weight) in steps {
        let callers = || profile.stacks.callers(stack);
        let Some(site) = callers().next() else { continue };
        let mut outer_calls = callers().skip(1).zip(callers());
        if !outer_calls.any(|(from, to)| from == site && profile.sites[to].function == callee) {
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
