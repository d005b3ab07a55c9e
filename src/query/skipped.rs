//! Finds the places in call chains where a `[missing caller]` marker stands for a skipped caller.

use rustc_hash::FxHashMap;

use super::weight_table::add_each;
use super::{Call, Scope, Weight};
use crate::model::{FunctionId, Sample, SiteId, StackId, Symbol};
use crate::store::Table;

/// Each result has the function below a marker as its `callee`, and the call above the marker as
/// its `site`. A sample counts once for each marker in its stack.
pub(super) fn skipped_calls(scope: &Scope) -> Vec<Call> {
    let profile = scope.profile;
    let stacks = &profile.stacks;
    let mut symbols = profile.symbols.iter();
    let Some((marker, _)) = symbols.find(|(_, symbol)| &*symbol.name == Symbol::MISSING_CALLER)
    else {
        return Vec::new();
    };
    let mut ends_in_marker = Table::<StackId, _>::filled(false, stacks.len());
    for stack in ends_in_marker.ids() {
        ends_in_marker[stack] =
            stacks.split(stack).is_some_and(|(_, site)| profile.symbol_of(site) == marker);
    }
    let mut calls = FxHashMap::<(SiteId, FunctionId), Weight>::default();
    let mut add = |stack: StackId, callee: SiteId, weight: Weight| {
        if ends_in_marker[stack]
            && let Some(call) = stacks.callers(stack).nth(1)
        {
            *calls.entry((call, profile.sites[callee].function)).or_default() += weight;
        }
    };
    let mut totals = Table::filled(Weight::default(), stacks.len());
    let site_and_stack = |_, sample: Sample| (sample.site, sample.stack);
    scope.weigh(0..scope.event_len(), site_and_stack, |samples, periods| {
        for (&(site, stack), &period) in samples.iter().zip(periods) {
            add(stack, site, Weight::one(period));
        }
        add_each(&mut totals, &Vec::from_iter(samples.iter().map(|&(_, stack)| stack)), periods);
    });
    for stack in totals.ids().rev() {
        let weight = totals[stack];
        if !weight.is_zero()
            && let Some((parent, site)) = stacks.split(stack)
        {
            totals[parent] += weight;
            add(parent, site, weight);
        }
    }
    let call = |((site, callee), weight)| Call { site: profile.sites[site], callee, weight };
    calls.into_iter().map(call).collect()
}
