//! Indexes of a profile that no event or filter changes.

use super::View;
use crate::model::{FunctionId, Profile, SiteId, SymbolId};
use crate::store::{Lists, Table};

/// The sites of each function at which samples were taken.
pub(super) fn sampled_sites(view: &View) -> Lists<FunctionId, SiteId> {
    let profile = view.profile();
    let mut sampled = Table::<SiteId, bool>::filled(false, profile.sites.len());
    for (id, event) in profile.events.iter() {
        // The caller will need these weights anyway, so they save a pass over the samples.
        if view.event == Some(id) && view.filter.is_empty() {
            view.site_weights().sampled().for_each(|(site, _)| sampled[site] = true);
        } else {
            event.samples.for_each(|_, sample| sampled[sample.site] = true);
        }
    }
    let owned =
        || sampled.ids().filter(|&id| sampled[id]).map(|id| (profile.sites[id].function, id));
    Lists::new(profile.functions.len(), owned)
}

/// The functions of each symbol, in [`load_order`].
pub(super) fn functions_by_symbol(profile: &Profile) -> Lists<SymbolId, FunctionId> {
    let mut counts = Table::<SymbolId, u32>::filled(0, profile.symbols.len());
    profile.functions.values().for_each(|function| counts[function.symbol] += 1);
    let symbol = |id: FunctionId| profile.functions[id].symbol;
    let (mut shared, alone): (Vec<_>, Vec<_>) =
        profile.functions.ids().partition(|&id| counts[symbol(id)] > 1);
    shared.sort_unstable_by_key(|&id| load_order(profile, id));
    Lists::new(counts.len(), || shared.iter().chain(&alone).map(|&id| (symbol(id), id)))
}

pub(super) fn load_order(profile: &Profile, id: FunctionId) -> impl Ord + use<> {
    (profile.functions[id].loaded, profile.functions[id].address, id)
}
