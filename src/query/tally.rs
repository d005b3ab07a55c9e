//! Self time: the weight of each site, function and symbol.

use super::sums::Sums;
use super::{Scope, Weight, WeightTable};
use crate::model::{FunctionId, Offset, Profile, SiteId, SymbolId};
use crate::work::parallel;

#[derive(Debug, Default)]
pub struct Tally {
    /// What passed the filter.
    pub selected: Weight,
    /// What passed its time and CPU conditions.
    pub base: Weight,
    pub sites: WeightTable<SiteId>,
    pub functions: WeightTable<FunctionId>,
    pub symbols: WeightTable<SymbolId>,
}

impl Tally {
    pub fn new(scope: &Scope) -> Self {
        let profile = scope.profile;
        let (sites, base) =
            if scope.is_few_among(profile.sites.len()) { few(scope) } else { many(scope) };
        let functions = sites.by(profile.functions.len(), |id| profile.sites[id].function);
        let symbols = functions.by(profile.symbols.len(), |id| profile.functions[id].symbol);
        let selected = symbols.sampled().map(|(_, weight)| weight).sum();
        Self { selected, base, sites, functions, symbols }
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

    /// Every site that has samples, in order of function and offset.
    pub fn sites_in_order(&self, profile: &Profile) -> Vec<(FunctionId, Offset, Weight)> {
        let place = |(id, weight)| (profile.sites[id].function, profile.sites[id].offset, weight);
        let mut sites: Vec<_> = self.sites.sampled().map(place).collect();
        sites.sort_unstable();
        sites
    }
}

fn few(scope: &Scope) -> (WeightTable<SiteId>, Weight) {
    let mut sites = Vec::new();
    let base = scope.weigh(0..scope.event_len(), |site, n| sites.push((site, Weight::one(n))));
    (sites.into_iter().collect(), base)
}

fn many(scope: &Scope) -> (WeightTable<SiteId>, Weight) {
    // Each share has a table of all sites, which must not cost more than its samples do.
    let len = scope.profile.sites.len();
    let shares = parallel::shares_of_at_least(len, scope.event_len(), |share| {
        let mut sites = Sums::new(len);
        let base = scope.weigh(share, |site, period| sites.add(site, period));
        (sites.finish(), base)
    });
    let all = shares.into_iter().reduce(|(mut sites, base), (more_sites, more_base)| {
        more_sites.iter().for_each(|(site, &more)| sites[site] += more);
        (sites, base + more_base)
    });
    let (sites, base) = all.unwrap_or_default();
    (WeightTable::Dense(sites), base)
}
