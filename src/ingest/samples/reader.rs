//! Parses sample records, and passes their locations on in batches.

use super::calls::Chain;
use super::readings::Readings;
use super::{Position, RecordId, Sites};
use crate::ingest::chains::Chains;
use crate::ingest::owners::{Location, SpaceId, Viewpoint};
use crate::model::{Address, Branches, Time};
use crate::perf::{CpuMode, Events, RawSample, Record};
use crate::store::Id;
use crate::work::parallel::Pass;

/// A batch is full with so many records, or with so many other locations.
const MOST_RECORDS: usize = 4096;
const MOST_LOCATIONS: usize = 32 << 10;

/// Sample records in the order of the file.
///
/// Each byte that another core reads is slow to write again, so this holds as few as it can.
#[derive(Default)]
pub struct Batch {
    /// One for each record, with the time by which it is looked up.
    pub leaves: Vec<(Location, Time)>,
    /// One for each record, or none if stacks are not wanted.
    pub chains: Vec<Chain>,
    pub callers: Vec<Location>,
    pub branches: Branches<Location>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.leaves.len() >= MOST_RECORDS
            || self.callers.len() + 2 * self.branches.all().len() >= MOST_LOCATIONS
    }

    fn clear(&mut self) {
        self.leaves.clear();
        self.chains.clear();
        self.callers.clear();
        self.branches.clear();
    }
}

pub struct Reader<'a> {
    pub(super) events: &'a Events,
    pub(super) readings: &'a mut Readings,
    /// `None` if neither callers nor branches are wanted.
    pub(super) chains: Option<&'a mut Chains>,
    pub(super) most_callers: usize,
    /// Only for the questions of `chains`. The profile's sites are numbered elsewhere.
    pub(super) sites: Sites<'a>,
    pub(super) batch: Batch,
    /// How many records came before the batch.
    pub(super) passed: usize,
    pub(super) pass: Pass<'a, Batch>,
}

impl Reader<'_> {
    /// Takes any record. The survey has counted the samples that cannot be read.
    #[inline]
    pub fn add(&mut self, record: &Record, position: Position) {
        if record.is_sample() && self.add_sample(record, position).is_some() && self.batch.is_full()
        {
            self.flush();
        }
    }

    pub(super) fn flush(&mut self) {
        self.passed += self.batch.leaves.len();
        (self.pass)(&mut self.batch);
        self.batch.clear();
    }

    #[inline]
    fn add_sample(&mut self, record: &Record, position: Position) -> Option<()> {
        let (events, index) = (self.events, self.batch.leaves.len());
        let event = events.of_sample(record)?;
        let raw = RawSample::parse(record, &events.all[event].attr)?;
        let (time, position) = match events.are_timed() {
            true => (raw.time, Position(0)),
            false => (Time(position.0), position),
        };
        self.readings.add(&raw, event, RecordId::new(self.passed + index), position, events);
        let viewpoint = Viewpoint { space: SpaceId::of(raw.pid), time };
        let map = self.sites.memory;
        // For an address that comes without a mode.
        let locate = |address: Address| {
            let space = if map.is_in_kernel(viewpoint, address) {
                SpaceId::KERNEL
            } else {
                viewpoint.space
            };
            Location { space, address }
        };
        let leaf = match raw.mode {
            CpuMode::Unknown => locate(raw.ip),
            mode => Location { space: viewpoint.space.in_mode(mode), address: raw.ip },
        };
        self.batch.leaves.push((leaf, time));
        if let Some(chains) = &mut self.chains {
            let trace = raw.trace();
            let callers = chains.callers(&raw, &trace, viewpoint, &mut self.sites);
            let callers = &callers[..callers.len().min(self.most_callers)];
            self.batch.chains.push(Chain::new(callers, &mut self.batch.callers));
            let is_hosts = matches!(raw.mode, CpuMode::User | CpuMode::Kernel | CpuMode::Unknown);
            if is_hosts && !raw.attr.has_call_stack_branches() {
                self.batch.branches.set(index, trace.branches().map(|branch| branch.map(locate)));
            }
        }
        Some(())
    }
}
