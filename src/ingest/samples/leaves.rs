//! Where each sample was taken, and the branches that led there.

use super::RecordId;
use super::locations::{LocationId, Locations};
use super::reader::Batch;
use crate::ingest::owners::{Interval, Location};
use crate::model::{Branches, Time};
use crate::store::{Id, Table};

#[derive(Default)]
pub struct Leaves {
    pub locations: Locations,
    pub of_record: Table<RecordId, LocationId>,
    /// By record.
    pub branches: Branches<LocationId>,
}

impl Leaves {
    pub fn add(&mut self, batch: &Batch) {
        let first = self.of_record.len();
        self.locations.entries(
            &batch.leaves,
            |leaf| leaf.0,
            |&(_, time), id, seen| {
                seen.widen(Interval::at(time));
                self.of_record.push(id);
            },
        );
        if !batch.branches.all().is_empty() {
            for (index, &(_, time)) in batch.leaves.iter().enumerate() {
                let branches = batch.branches.of(index).iter();
                let locations = &mut self.locations;
                self.branches.set(
                    first + index,
                    branches.map(|branch| branch.map(|end| see(locations, end, time))),
                );
            }
        }
    }

    /// Those of `records` alone, which are numbered anew.
    pub fn of_only(&self, records: &[(RecordId, Time)]) -> Self {
        let mut new = Self::default();
        for &(record, time) in records {
            let mut copy = |id: LocationId| see(&mut new.locations, self.locations[id], time);
            let index = new.of_record.push(copy(self.of_record[record])).index();
            new.branches.set(
                index,
                self.branches.of(record.index()).iter().map(|branch| branch.map(&mut copy)),
            );
        }
        new
    }
}

#[inline]
fn see(locations: &mut Locations, location: Location, time: Time) -> LocationId {
    let (id, seen) = locations.entry(location);
    seen.widen(Interval::at(time));
    id
}
