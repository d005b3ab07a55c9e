//! From records to samples, in two stages.
//!
//! An [`Intake`] takes sample records a batch at a time, and keeps what they say: addresses, not
//! functions. A big file has one for each core. A snapshot then places all samples by what is known
//! of their owners by now. So a record or a JIT's announcement that comes late mends those before it.

mod calls;
mod functions;
mod leaves;
mod locations;
mod losses;
mod merged;
mod placing;
mod reader;
mod readings;
mod site_table;
mod sites;
mod stacks;
mod survey;

pub use functions::{Functions, Origins};
pub use placing::{Taken, Unplaced};
pub use reader::Reader;
pub use sites::Sites;
pub use survey::{Glance, Position, Survey};

use std::mem::take;

use super::chains::Chains;
use super::owners::AddressMap;
use crate::model::Time;
use crate::perf::Events;
use crate::work::parallel::{Pass, pipeline};
use calls::Calls;
use leaves::Leaves;
use reader::Batch;
use readings::{Reading, Readings};

#[derive(Default)]
pub struct Intake {
    kept: Kept,
    /// `None` if neither callers nor branches are wanted.
    pub chains: Option<Chains>,
    most_callers: usize,
}

#[derive(Default)]
struct Kept {
    readings: Readings,
    leaves: Leaves,
    calls: Calls,
}

impl Kept {
    fn add(&mut self, batch: &mut Batch) {
        self.leaves.number(batch);
        self.calls.number(batch);
        let branches = self.calls.number_branches(batch);
        self.readings.add(batch, &branches);
    }
}

impl Intake {
    pub fn new(chains: Option<Chains>, most_callers: usize) -> Self {
        Self { chains, most_callers, ..Self::default() }
    }

    /// Takes the records that `feed` gives to the reader. `map` serves only to find their callers.
    /// If there is a `spare_core`, it keeps what this one has parsed.
    pub fn take<R>(
        &mut self,
        events: &Events,
        map: &AddressMap,
        spare_core: bool,
        feed: impl FnOnce(&mut Reader) -> R,
    ) -> R {
        // What a thread writes often is its own variable, which shares no cache line with another's.
        let (mut kept, mut chains) = (take(&mut self.kept), self.chains.take());
        kept.readings.expect(events);
        let read = |pass: Pass<Batch>| {
            let mut reader = Reader {
                events,
                chains: chains.as_mut(),
                most_callers: self.most_callers,
                sites: Sites::new(map, Functions::default()),
                batch: Batch::default(),
                pass,
            };
            let result = feed(&mut reader);
            reader.flush();
            result
        };
        let result;
        (result, self.kept) = match spare_core {
            true => pipeline(read, move |feed| {
                let mut kept = kept;
                feed.for_each(|batch| kept.add(batch));
                kept
            }),
            false => (read(&mut |batch| kept.add(batch)), kept),
        };
        self.chains = chains;
        result
    }

    /// Drops the samples before `start`, and all that only they had.
    pub fn retain_from(&mut self, start: Time) {
        let Kept { readings, leaves, calls } = take(&mut self.kept);
        let (new, mut calls) = (&mut self.kept, calls.into_remnant());
        new.readings = readings.retain_from(start, |reading, branches| {
            for branch in branches {
                *branch = branch.map(|end| calls.keep_location(end, reading.time));
            }
            Reading {
                leaf: new.leaves.see(leaves.location(reading.leaf), reading.time),
                chain: calls.keep_chain(reading.chain, reading.time),
                ..reading
            }
        });
        new.calls = calls.kept;
    }

    pub fn to_taken(&self) -> Taken {
        let Kept { readings, leaves, calls } = &self.kept;
        Taken {
            events: readings.events.clone(),
            tasks: readings.tasks.rows.clone(),
            leaves: leaves.to_areas(),
            calls: calls.to_tree(),
        }
    }

    /// As [`Self::to_taken`] when no more records will come, and without a copy.
    pub fn drain(&mut self) -> Taken {
        let Kept { mut readings, leaves, calls } = take(&mut self.kept);
        readings.settle();
        Taken {
            events: readings.events,
            tasks: readings.tasks.into_rows(),
            leaves: leaves.into_areas(),
            calls: calls.into_tree(),
        }
    }
}
