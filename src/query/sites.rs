//! The sites of each function at which samples were taken, whatever the event or the filter.

use crate::model::{FunctionId, Profile, SiteId};
use crate::store::{Lists, Table};

pub fn sampled_sites(profile: &Profile) -> Lists<FunctionId, SiteId> {
    let mut sampled = Table::<SiteId, bool>::filled(false, profile.sites.len());
    for event in profile.events.values() {
        event.samples.for_each(|_, sample| sampled[sample.site] = true);
    }
    let owned =
        || sampled.ids().filter(|&id| sampled[id]).map(|id| (profile.sites[id].function, id));
    Lists::new(profile.functions.len(), owned)
}
