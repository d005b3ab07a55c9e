//! Self time: the weight of each function and symbol, and of each site.

use super::weight_table::add_each;
use super::{Scope, Weight, WeightTable};
use crate::model::{FunctionId, Sample, SiteId, SymbolId};
use crate::store::Id;

#[derive(Debug, Default)]
pub struct SelfTime {
    /// The samples that pass the filter.
    pub selected: Weight,
    /// The samples that pass the filter's conditions on time and CPU.
    pub base: Weight,
    pub functions: WeightTable<FunctionId>,
    pub symbols: WeightTable<SymbolId>,
}

/// The self time of each site. This table is many times as large as [`SelfTime`], and the symbol
/// list does not need it.
#[derive(Debug, Default)]
pub struct SiteSelfTime {
    pub sites: WeightTable<SiteId>,
    base: Weight,
}

impl SiteSelfTime {
    pub fn new(scope: &Scope) -> Self {
        let (sites, base) = weigh(scope, scope.profile.sites.len(), <[_]>::to_vec);
        Self { sites, base }
    }
}

impl SelfTime {
    /// If the `sites` of the same scope are given, this needs no pass over the samples.
    pub fn new(scope: &Scope, sites: Option<&SiteSelfTime>) -> Self {
        let profile = scope.profile;
        let len = scope.profile.functions.len();
        let function = |&id: &SiteId| profile.sites[id].function;
        let (functions, base) = match sites {
            Some(SiteSelfTime { sites, base }) => (sites.sum_by(len, |id| function(&id)), *base),
            None => weigh(scope, len, |sites| sites.iter().map(function).collect()),
        };
        let symbols = functions.sum_by(profile.symbols.len(), |id| profile.functions[id].symbol);
        let selected = symbols.sampled().map(|(_, weight)| weight).sum();
        Self { selected, base, functions, symbols }
    }

    /// Returns the weight that counts as 100%. Unless it is `relative`, that includes the samples
    /// that the filter hides.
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

/// Sums the samples by the ids that `owners` gives their sites. There are `len` such ids. Also
/// returns [`SelfTime::base`].
fn weigh<I: Id + Send>(
    scope: &Scope,
    len: usize,
    owners: impl Fn(&[SiteId]) -> Vec<I> + Sync,
) -> (WeightTable<I>, Weight) {
    let site = |_, sample: Sample| sample.site;
    if scope.has_few_samples_for(len) {
        let mut weights = Vec::new();
        let base = scope.weigh(0..scope.event_len(), site, |sites, periods| {
            weights.extend(owners(sites).into_iter().zip(periods.iter().copied().map(Weight::one)));
        });
        return (weights.into_iter().collect(), base);
    }
    let (sums, base) = scope
        .sum_into_table(len, site, |sums, sites, periods| add_each(sums, &owners(sites), periods));
    (WeightTable::Dense(sums), base)
}
