//! Self time: the weight of each function and symbol, and of each site.

use super::weight_table::{add_all, add_each};
use super::{Scope, Weight, WeightTable};
use crate::model::{FunctionId, Sample, SiteId, SymbolId};
use crate::store::{Id, Table};
use crate::work::parallel;

#[derive(Debug, Default)]
pub struct Tally {
    /// What passed the filter.
    pub selected: Weight,
    /// What passed its time and CPU conditions.
    pub base: Weight,
    pub functions: WeightTable<FunctionId>,
    pub symbols: WeightTable<SymbolId>,
}

/// A list of symbols does without this table, which is many times as large.
#[derive(Debug, Default)]
pub struct SiteTally {
    pub sites: WeightTable<SiteId>,
    base: Weight,
}

impl SiteTally {
    pub fn new(scope: &Scope) -> Self {
        let (sites, base) = weigh(scope, scope.profile.sites.len(), <[_]>::to_vec);
        Self { sites, base }
    }
}

impl Tally {
    /// With the `sites` of the same scope, it takes no pass over the samples.
    pub fn new(scope: &Scope, sites: Option<&SiteTally>) -> Self {
        let (profile, len) = (scope.profile, scope.profile.functions.len());
        let function = |&id: &SiteId| profile.sites[id].function;
        let (functions, base) = match sites {
            Some(SiteTally { sites, base }) => (sites.by(len, |id| function(&id)), *base),
            None => weigh(scope, len, |sites| sites.iter().map(function).collect()),
        };
        let symbols = functions.by(profile.symbols.len(), |id| profile.functions[id].symbol);
        let selected = symbols.sampled().map(|(_, weight)| weight).sum();
        Self { selected, base, functions, symbols }
    }

    /// What 100% is: the samples that pass the filter if `relative`, and otherwise also those that it hides.
    pub fn whole(&self, relative: bool) -> Weight {
        if relative { self.selected } else { self.base }
    }

    /// The functions that have samples, the hottest first.
    pub fn sampled_functions(&self) -> Vec<FunctionId> {
        self.hottest_first(self.functions.sampled().map(|(id, _)| id).collect())
    }

    pub fn hottest_first(&self, mut functions: Vec<FunctionId>) -> Vec<FunctionId> {
        functions.sort_by_key(|&id| std::cmp::Reverse(self.functions[id]));
        functions
    }
}

/// The weight of each of the `len` ids that `owners` gives for sites, and that of the base.
fn weigh<I: Id + Send>(
    scope: &Scope,
    len: usize,
    owners: impl Fn(&[SiteId]) -> Vec<I> + Sync,
) -> (WeightTable<I>, Weight) {
    let site = |_, sample: Sample| sample.site;
    if scope.is_few_among(len) {
        let mut weights = Vec::new();
        let base = scope.weigh(0..scope.event_len(), site, |sites, periods| {
            weights.extend(owners(sites).into_iter().zip(periods.iter().copied().map(Weight::one)));
        });
        return (weights.into_iter().collect(), base);
    }
    // Each share has a whole table, which must not cost more than its samples do.
    let shares = parallel::shares_of_at_least(len, scope.event_len(), |share| {
        let mut sums = Table::filled(Weight::default(), len);
        (
            scope.weigh(share, site, |sites, periods| add_each(&mut sums, &owners(sites), periods)),
            sums,
        )
    });
    let all = shares.into_iter().reduce(|a, b| (a.0 + b.0, add_all(a.1, &b.1)));
    let (base, sums) = all.unwrap_or_default();
    (WeightTable::Dense(sums), base)
}
