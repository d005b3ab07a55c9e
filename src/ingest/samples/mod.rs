//! From records to samples, in two stages.
//!
//! The [`Intake`] takes sample records a batch at a time, and keeps what they say: addresses, not
//! functions. A snapshot then places all of them by what is known of their owners by now. So a
//! record or a JIT's announcement that comes late mends the samples before it.

mod calls;
mod functions;
mod leaves;
mod locations;
mod losses;
mod placing;
mod reader;
mod readings;
mod sites;
mod survey;

pub use functions::{Functions, Origins};
pub use placing::Unplaced;
pub use reader::Reader;
pub use sites::Sites;
pub use survey::{Position, Survey};

use std::mem::take;

use super::chains::Chains;
use super::owners::AddressMap;
use crate::model::Time;
use crate::perf::Events;
use crate::store::ids;
use crate::work::parallel::{Pass, pipeline};
use calls::Calls;
use leaves::Leaves;
use reader::Batch;
use readings::Readings;

ids! {
    /// A sample record. With leader sampling, one gives a sample to each event of its group.
    RecordId,
}

#[derive(Default)]
pub struct Intake {
    readings: Readings,
    leaves: Leaves,
    calls: Calls,
    /// `None` if neither callers nor branches are wanted.
    pub chains: Option<Chains>,
    most_callers: usize,
}

impl Intake {
    pub fn new(chains: Option<Chains>, most_callers: usize) -> Self {
        Self { chains, most_callers, ..Self::default() }
    }

    /// Takes the records that `feed` gives to the reader. Parsing them, numbering their chains and
    /// numbering their leaves each have a thread. `map` serves only to find their callers.
    pub fn take<R>(
        &mut self,
        events: &Events,
        map: &AddressMap,
        feed: impl FnOnce(&mut Reader) -> R,
    ) -> R {
        self.readings.expect(events);
        let (passed, has_chains) = (self.leaves.of_record.len(), self.chains.is_some());
        let read = |pass: Pass<Batch>| {
            let mut reader = Reader {
                events,
                readings: &mut self.readings,
                chains: self.chains.as_mut(),
                most_callers: self.most_callers,
                sites: Sites::new(map, Functions::default()),
                batch: Batch::default(),
                passed,
                pass,
            };
            let result = feed(&mut reader);
            reader.flush();
            result
        };
        let (calls, leaves) = (take(&mut self.calls), take(&mut self.leaves));
        let first_stages = |pass: Pass<Batch>| {
            if !has_chains {
                return (read(pass), calls);
            }
            pipeline(read, move |feed| {
                let mut calls = calls;
                feed.for_each(|batch| {
                    calls.add(batch);
                    pass(batch);
                });
                calls
            })
        };
        let result;
        ((result, self.calls), self.leaves) = pipeline(first_stages, move |feed| {
            let mut leaves = leaves;
            feed.for_each(|batch| leaves.add(batch));
            leaves
        });
        result
    }

    /// Drops the samples before `start`, and all that only they had.
    pub fn retain_from(&mut self, start: Time) {
        let records = self.readings.retain_from(start, self.leaves.of_record.len());
        (self.leaves, self.calls) = (self.leaves.of_only(&records), self.calls.of_only(&records));
    }

    pub fn to_unplaced(&self) -> Unplaced {
        Unplaced {
            events: self.readings.events.clone(),
            tasks: self.readings.tasks.rows.clone(),
            leaves: self.leaves.locations.rows.clone(),
            leaf_of_record: self.leaves.of_record.clone(),
            branches: self.leaves.branches.clone(),
            calls: self.calls.to_tree(),
        }
    }

    /// As [`Self::to_unplaced`] when no more records will come, and without a copy.
    pub fn drain(&mut self) -> Unplaced {
        self.readings.settle();
        let (readings, leaves) = (take(&mut self.readings), take(&mut self.leaves));
        Unplaced {
            events: readings.events,
            tasks: readings.tasks.into_rows(),
            leaves: leaves.locations.into_rows(),
            leaf_of_record: leaves.of_record,
            branches: leaves.branches,
            calls: take(&mut self.calls).into_tree(),
        }
    }
}
