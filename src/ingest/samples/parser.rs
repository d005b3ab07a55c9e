//! Parses sample records, and passes them on in batches.

use super::areas::IpId;
use super::callers::{Chain, ChainId};
use super::unresolved::CounterValue;
use super::{Position, Sites};
use crate::ingest::chains::Chains;
use crate::ingest::owners::{Location, SpaceAtTime, SpaceId};
use crate::model::{Access, Address, Branches, EventId, Pid, Tid, Time};
use crate::perf::{CpuMode, Events, RawSample, Record};
use crate::work::parallel::Sink;

/// These limits keep a batch small enough to stay in the cache. Locations are callers and ends of
/// branches.
const MAX_BATCH_RECORDS: usize = 1024;
const MAX_BATCH_LOCATIONS: usize = 16 << 10;

/// The fields that every sample record has.
pub struct ParsedRecord {
    pub ip: Location,
    /// The time at which addresses are looked up. In a recording without times, it is the
    /// [`Position`].
    pub lookup_time: Time,
    pub time: Time,
    pub period: u64,
    pub pid: Pid,
    pub tid: Tid,
    pub cpu: Option<u32>,
    /// `None` if the record has [`Batch::counters`], which then say which events get a sample.
    pub event: Option<EventId>,
}

/// Sample records in the order of the file.
#[derive(Default)]
pub struct Batch {
    pub records: Vec<ParsedRecord>,
    /// The memory access of each record, up to the last record that has one.
    pub accesses: Vec<Option<Access>>,
    /// The values of leader sampling, each with the index of its record.
    pub counters: Vec<(usize, CounterValue)>,
    /// The call chain of each record. This is empty if stacks are not wanted.
    pub chains: Vec<Chain>,
    pub callers: Vec<Location>,
    pub branches: Branches<Location>,
    /// The shard's tables fill in these ids, one for each record and each chain.
    pub ip_ids: Vec<IpId>,
    pub chain_ids: Vec<ChainId>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.records.len() >= MAX_BATCH_RECORDS
            || self.callers.len() + 2 * self.branches.all().len() >= MAX_BATCH_LOCATIONS
    }

    fn clear(&mut self) {
        self.records.clear();
        self.accesses.clear();
        self.counters.clear();
        self.chains.clear();
        self.callers.clear();
        self.branches.clear();
        self.ip_ids.clear();
        self.chain_ids.clear();
    }

    /// Adds the last record's memory access and counter values, which few recordings have.
    #[inline(never)]
    fn add_rare_fields(&mut self, record: Record, events: &Events) -> Option<()> {
        let (event, raw) = events.parse_sample(&record)?;
        let index = self.records.len() - 1;
        if raw.attr.has_accesses() {
            self.accesses.resize(index, None);
            self.accesses.push(Some(raw.access()));
        }
        let counters =
            raw.counters()?.iter().filter_map(|it| CounterValue::new(it, &raw, event, events));
        self.counters.extend(counters.map(|counter| (index, counter)));
        self.records[index].event = None;
        Some(())
    }
}

pub struct SampleParser<'a> {
    pub events: &'a Events,
    /// Finds the callers of a sample. It is `None` if neither callers nor branches are wanted.
    pub(super) chains: Option<&'a mut Chains>,
    pub(super) max_callers: usize,
    /// Lets `chains` look at the code. These site ids are not those of the profile.
    pub(super) sites: Sites<'a>,
    pub(super) batch: Batch,
    pub(super) sink: Sink<'a, Batch>,
}

impl SampleParser<'_> {
    /// Adds `record` if it is a readable sample. The first pass has counted the unreadable ones.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, position: Position) {
        if record.is_sample()
            && let Some((event, raw)) = self.events.parse_sample(record)
        {
            self.add_sample(record, event, raw, position);
        }
    }

    #[inline(never)]
    pub(super) fn flush(&mut self) {
        (self.sink)(&mut self.batch);
        self.batch.clear();
    }

    #[inline(always)]
    pub fn add_sample(
        &mut self,
        record: &Record,
        event: EventId,
        raw: RawSample,
        position: Position,
    ) {
        let events = self.events;
        let index = self.batch.records.len();
        let lookup_time = if events.are_timed() { raw.time } else { Time(position.0) };
        let space_at_time = SpaceAtTime { space: SpaceId::of(raw.pid), time: lookup_time };
        let map = self.sites.memory;
        // A branch, and sometimes a sample, does not say whether its address is the kernel's.
        let locate = |address: Address| {
            let space = if map.is_in_kernel(space_at_time, address) {
                SpaceId::KERNEL
            } else {
                space_at_time.space
            };
            Location { space, address }
        };
        let ip = match raw.mode {
            CpuMode::Unknown => locate(raw.ip),
            mode => Location { space: space_at_time.space.in_mode(mode), address: raw.ip },
        };
        let RawSample { time, period, pid, tid, cpu, .. } = raw;
        let event = Some(event);
        self.batch.records.push(ParsedRecord {
            ip,
            lookup_time,
            time,
            period,
            pid,
            tid,
            cpu,
            event,
        });
        if raw.attr.has_accesses() || raw.attr.reads_counters() {
            self.batch.add_rare_fields(*record, events);
        }
        if let Some(chains) = &mut self.chains {
            let trace = raw.trace();
            let callers = chains.callers(&raw, &trace, space_at_time, &mut self.sites);
            let callers = &callers[..callers.len().min(self.max_callers)];
            self.batch.chains.push(Chain::new(callers, &mut self.batch.callers));
            let is_host_mode =
                matches!(raw.mode, CpuMode::User | CpuMode::Kernel | CpuMode::Unknown);
            if is_host_mode && !raw.attr.has_call_stack_branches() {
                self.batch.branches.set(index, trace.branches().map(|branch| branch.map(locate)));
            }
        }
        if self.batch.is_full() {
            self.flush();
        }
    }
}
