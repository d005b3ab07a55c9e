//! The areas of all intakes together.

use super::leaves::{AreaId, Sighting};
use crate::ingest::owners::Location;
use crate::store::{Id, Table, ids};

ids!(MergedId);

pub struct Merged<S> {
    /// In the order of their starts.
    pub all: Vec<(Location, S)>,
    /// Where the areas of each intake are among them.
    pub ids: Vec<Table<AreaId, MergedId>>,
}

impl<S: Sighting> Merged<S> {
    pub fn new(intakes: Vec<Table<AreaId, (Location, S)>>) -> Self {
        let mut order = Vec::with_capacity(intakes.iter().map(Table::len).sum());
        for (areas, intake) in intakes.iter().zip(0u32..) {
            order.extend(
                areas.iter().map(|(id, (start, _))| (start.space, start.address, intake, id)),
            );
        }
        order.sort_unstable_by_key(|&(space, address, ..)| {
            u128::from(space.0) << 64 | u128::from(address.0)
        });
        let mut ids = Vec::from_iter(intakes.iter().map(|it| Table::filled(MergedId(0), it.len())));
        let mut all = Vec::<(Location, S)>::with_capacity(order.len());
        for (.., intake, id) in order {
            let (start, area) = &intakes[intake as usize][id];
            match all.last_mut().filter(|last| last.0 == *start) {
                Some((_, last)) => last.merge(area),
                None => all.push((*start, *area)),
            }
            ids[intake as usize][id] = MergedId::new(all.len() - 1);
        }
        Self { all, ids }
    }
}
