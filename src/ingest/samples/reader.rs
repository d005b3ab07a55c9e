//! Parses sample records, and passes them on in batches.

use super::calls::{Chain, ChainId};
use super::leaves::LeafId;
use super::readings::Total;
use super::{Position, Sites};
use crate::ingest::chains::Chains;
use crate::ingest::owners::{Location, SpaceId, Viewpoint};
use crate::model::{Access, Address, Branches, EventId, Pid, Tid, Time};
use crate::perf::{CpuMode, Events, RawSample, Record};
use crate::work::parallel::Pass;

/// A batch is full with so many records, or with so many other locations. It stays in the cache.
const MOST_RECORDS: usize = 1024;
const MOST_LOCATIONS: usize = 16 << 10;

/// What every sample record says.
pub struct Parsed {
    pub location: Location,
    /// The time by which addresses are looked up. Where records have none, it is their position.
    pub moment: Time,
    pub time: Time,
    pub period: u64,
    pub thread: (Pid, Tid),
    pub cpu: Option<u32>,
    /// `None` if the record's [`Batch::totals`] say which events have a sample.
    pub event: Option<EventId>,
}

/// Sample records in the order of the file.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<Parsed>,
    /// By record, up to the last that has one.
    pub accesses: Vec<Option<Access>>,
    /// With the indices of their records.
    pub totals: Vec<(usize, Total)>,
    /// One for each record, or none if stacks are not wanted.
    pub chains: Vec<Chain>,
    pub callers: Vec<Location>,
    pub branches: Branches<Location>,
    /// For each record and each chain, once they are numbered.
    pub leaf_ids: Vec<LeafId>,
    pub chain_ids: Vec<ChainId>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.records.len() >= MOST_RECORDS
            || self.callers.len() + 2 * self.branches.all().len() >= MOST_LOCATIONS
    }

    fn clear(&mut self) {
        self.records.clear();
        self.accesses.clear();
        self.totals.clear();
        self.chains.clear();
        self.callers.clear();
        self.branches.clear();
        self.leaf_ids.clear();
        self.chain_ids.clear();
    }

    /// Adds what few recordings have, for the last record.
    #[inline(never)]
    fn add_readouts(&mut self, record: Record, events: &Events) -> Option<()> {
        let ((event, raw), index) = (events.parse_sample(&record)?, self.records.len() - 1);
        if raw.attr.has_accesses() {
            self.accesses.resize(index, None);
            self.accesses.push(Some(raw.access()));
        }
        let totals = raw.counters()?.iter().filter_map(|it| Total::new(it, &raw, event, events));
        self.totals.extend(totals.map(|total| (index, total)));
        self.records[index].event = None;
        Some(())
    }
}

pub struct Reader<'a> {
    pub events: &'a Events,
    /// `None` if neither callers nor branches are wanted.
    pub(super) chains: Option<&'a mut Chains>,
    pub(super) most_callers: usize,
    /// Only for the questions of `chains`. The profile's sites are numbered elsewhere.
    pub(super) sites: Sites<'a>,
    pub(super) batch: Batch,
    pub(super) pass: Pass<'a, Batch>,
}

impl Reader<'_> {
    /// Takes any record. The survey has counted the samples that cannot be read.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, position: Position) {
        if record.is_sample()
            && let Some(sample) = self.events.parse_sample(record)
        {
            self.add_sample(record, sample, position);
        }
    }

    #[inline(never)]
    pub(super) fn flush(&mut self) {
        (self.pass)(&mut self.batch);
        self.batch.clear();
    }

    #[inline(always)]
    pub fn add_sample(
        &mut self,
        record: &Record,
        (event, raw): (EventId, RawSample),
        position: Position,
    ) {
        let (events, index) = (self.events, self.batch.records.len());
        let moment = if events.are_timed() { raw.time } else { Time(position.0) };
        let viewpoint = Viewpoint { space: SpaceId::of(raw.pid), time: moment };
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
        let location = match raw.mode {
            CpuMode::Unknown => locate(raw.ip),
            mode => Location { space: viewpoint.space.in_mode(mode), address: raw.ip },
        };
        let (time, period, cpu, thread) = (raw.time, raw.period, raw.cpu, (raw.pid, raw.tid));
        let parsed = Parsed { location, moment, time, period, thread, cpu, event: Some(event) };
        self.batch.records.push(parsed);
        if raw.attr.has_accesses() || raw.attr.reads_counters() {
            self.batch.add_readouts(*record, events);
        }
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
        if self.batch.is_full() {
            self.flush();
        }
    }
}
