//! Self time: the weight of each site, function and symbol.

use super::sums::Sums;
use super::{Scope, Weight};
use crate::model::{FunctionId, Offset, Profile, SiteId, SymbolId};
use crate::store::Table;
use crate::work::parallel;

#[derive(Debug)]
pub struct Tally {
    /// What passed the filter.
    pub selected: Weight,
    /// What passed its time and CPU conditions.
    pub base: Weight,
    pub sites: Table<SiteId, Weight>,
    pub functions: Table<FunctionId, Weight>,
    pub symbols: Table<SymbolId, Weight>,
}

impl Tally {
    pub fn new(scope: &Scope) -> Self {
        let profile = scope.profile;
        let [(mut sites, base), (more_sites, more_base)] =
            parallel::halves(scope.event_len(), |half| {
                let (mut sites, mut base) = (Sums::new(profile.sites.len()), Weight::default());
                scope.for_each_in_base(half, |_, sample| {
                    base += Weight::one(sample.period);
                    if scope.admits_owner(sample) {
                        sites.add(sample.site, sample.period);
                    }
                });
                (sites.finish(), base)
            });
        let base = base + more_base;
        let mut functions = Table::filled(Weight::default(), profile.functions.len());
        for (site, &more) in more_sites.iter() {
            sites[site] += more;
            functions[profile.sites[site].function] += sites[site];
        }
        let mut symbols = Table::filled(Weight::default(), profile.symbols.len());
        for (function, &weight) in functions.iter() {
            symbols[profile.functions[function].symbol] += weight;
        }
        Self { selected: symbols.values().copied().sum(), base, sites, functions, symbols }
    }

    /// The functions that have samples, the hottest first.
    pub fn sampled_functions(&self) -> Vec<FunctionId> {
        let sampled = self.functions.ids().filter(|&id| !self.functions[id].is_zero());
        self.hottest_first(sampled.collect())
    }

    pub fn hottest_first(&self, mut functions: Vec<FunctionId>) -> Vec<FunctionId> {
        functions.sort_by_key(|&id| std::cmp::Reverse(self.functions[id]));
        functions
    }

    /// Every site that has samples, in order of function and offset.
    pub fn sites_in_order(&self, profile: &Profile) -> Vec<(FunctionId, Offset, Weight)> {
        let mut sites: Vec<_> = (profile.sites.values().zip(self.sites.values()))
            .filter(|(_, weight)| !weight.is_zero())
            .map(|(site, &weight)| (site.function, site.offset, weight))
            .collect();
        sites.sort_unstable();
        sites
    }
}
