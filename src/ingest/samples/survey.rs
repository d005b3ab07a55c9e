//! The first look at each record. It gathers everything but the samples, so that they can be placed
//! in whatever order they come.

use rustc_hash::{FxHashMap, FxHashSet};

use super::losses::Losses;
use crate::ingest::owners::{Change, ChangeId, Interval, Needs};
use crate::model::{EventId, Pid, Tid, Time};
use crate::perf::{CpuMode, Events, Metadata, RawSample, Record, SideRecord, TimeConversion};
use crate::store::Table;

/// Puts the records of a recording without times in order: it counts those that are no samples.
#[derive(Clone, Copy, Default)]
pub struct Position(pub u64);

impl Position {
    /// Must be called once for each record.
    #[inline]
    pub fn advance(&mut self, record: &Record) -> Self {
        self.0 += u64::from(!record.is_sample());
        *self
    }
}

#[derive(Default)]
pub struct Survey {
    pub changes: Table<ChangeId, Change>,
    /// How many samples each process has.
    pub sampled: FxHashMap<Pid, u64>,
    /// Samples come in runs of one process, and the last run is not yet in `sampled`.
    run: (Pid, u64),
    /// The moments of the samples.
    pub span: Interval,
    /// The latest moment of any record.
    newest: Time,
    pub time_conversion: Option<TimeConversion>,
    /// The user parts of call chains that were written apart from their samples, with their cookies.
    pub deferred_chains: Vec<(u64, Vec<u64>)>,
    /// When each thread began (`true`) or ceased to run, if that is wanted.
    pub switches: Option<Vec<(Time, Tid, bool)>>,
    pub thread_counts: Vec<(Pid, Tid, EventId, u64)>,
    pub position: Position,
    /// Whether changes keep their bytes.
    pub keeps_bytes: bool,
    /// Whether some sample does not say whose code ran.
    pub lacks_modes: bool,
    unreadable: u64,
}

/// The survey of a later piece of a file, as far as that needs nothing of the pieces before.
#[derive(Default)]
pub struct Glance {
    samples: Survey,
    /// The other records, as the file has them.
    pub others: Vec<u8>,
    /// Whether one of those changes what the samples behind it mean.
    pub adds_event: bool,
}

impl Glance {
    /// Returns what a sample says.
    #[inline(always)]
    pub fn add<'a>(
        &mut self,
        record: &Record<'a>,
        events: &'a Events,
    ) -> Option<(EventId, RawSample<'a>)> {
        if record.is_sample() {
            return self.samples.add_sample(record, events);
        }
        self.add_other(*record);
        None
    }

    #[inline(never)]
    fn add_other(&mut self, record: Record) {
        self.adds_event |= record.adds_event();
        record.write_to(&mut self.others);
    }
}

impl Survey {
    /// The other records of `glance` must be added one by one.
    pub fn add_samples_of(&mut self, glance: &mut Glance) {
        let other = &mut glance.samples;
        other.end_run();
        other
            .sampled
            .iter()
            .for_each(|(&pid, &count)| *self.sampled.entry(pid).or_default() += count);
        self.span.widen(other.span);
        self.unreadable += other.unreadable;
        self.lacks_modes |= other.lacks_modes;
    }

    /// Also completes the `metadata` of a pipe.
    #[inline(always)]
    pub fn add(&mut self, record: &Record, metadata: &mut Metadata) {
        self.position.advance(record);
        if record.is_sample() {
            self.add_sample(record, &metadata.events);
        } else if let Some(side) = record.side() {
            self.add_side(side, record, &metadata.events);
        } else {
            metadata.absorb(record);
        }
    }

    #[inline(always)]
    fn add_sample<'a>(
        &mut self,
        record: &Record<'a>,
        events: &'a Events,
    ) -> Option<(EventId, RawSample<'a>)> {
        let Some((event, sample)) = events.parse_sample(record) else {
            self.unreadable += 1;
            return None;
        };
        self.lacks_modes |= sample.mode == CpuMode::Unknown;
        if sample.pid != self.run.0 {
            self.end_run();
            self.run.0 = sample.pid;
        }
        self.run.1 += 1;
        if sample.time.is_moment() {
            self.span.widen(Interval::at(sample.time));
        }
        Some((event, sample))
    }

    fn end_run(&mut self) {
        if self.run.1 > 0 {
            *self.sampled.entry(self.run.0).or_default() += std::mem::take(&mut self.run.1);
        }
    }

    #[inline(never)]
    fn add_side(&mut self, side: SideRecord, record: &Record, events: &Events) {
        let time = match events.are_timed() {
            true => events.time_of(record).unwrap_or_default(),
            false => Time(self.position.0),
        };
        match side {
            SideRecord::TimeConversion(conversion) => self.time_conversion = Some(conversion),
            SideRecord::DeferredChain { cookie, addresses } => {
                self.deferred_chains.push((cookie, addresses))
            }
            SideRecord::Switch { is_out } => {
                self.add_switch(time, events.thread_of(record), !is_out)
            }
            SideRecord::Count { pid, tid, count } => {
                self.thread_counts
                    .extend(events.of_other(record).map(|event| (pid, tid, event, count)));
            }
            side => {
                if let SideRecord::Exit { tid, .. } = side {
                    self.add_switch(time, Some(tid), false);
                    self.newest = self.newest.max(time);
                }
                let bytes = (self.keeps_bytes && record.payload_size() == 0).then(|| {
                    let mut bytes = Vec::new();
                    record.write_to(&mut bytes);
                    bytes.into()
                });
                self.changes.push(Change { time, record: side, bytes });
            }
        }
    }

    fn add_switch(&mut self, time: Time, tid: Option<Tid>, runs: bool) {
        // Tid 0 is a processor that has nothing to do.
        if let Some((switches, tid)) = self.switches.as_mut().zip(tid.filter(|&tid| tid != Tid(0)))
        {
            switches.push((time, tid, runs));
        }
    }

    /// Brings `changes`, which it sorts by time, and `sampled` up to date.
    pub fn settle(&mut self) {
        self.end_run();
        self.changes.sort_by_key(|change| change.time);
    }

    pub fn newest(&self) -> Time {
        self.newest.max(self.span.last)
    }

    /// What has been lost since `start`.
    pub fn losses(&self, start: Time) -> Losses {
        let mut losses = Losses::default();
        losses.unreadable = self.unreadable;
        for change in self.changes.values() {
            match &change.record {
                SideRecord::Loss(loss) if change.time >= start => losses.add(loss, change.time),
                SideRecord::Mmap(mmap) => losses.cut_lists += u64::from(mmap.ends_list_early),
                _ => {}
            }
        }
        losses
    }

    /// From each time on, how many threads were running.
    pub fn parallelism(&mut self) -> Vec<(Time, u32)> {
        let Some(switches) = self.switches.as_mut().filter(|all| all.iter().any(|switch| switch.2))
        else {
            return Vec::new();
        };
        switches.sort_by_key(|switch| switch.0);
        let mut running = FxHashSet::default();
        let count = |&(time, tid, runs): &(Time, Tid, bool)| {
            _ = if runs { running.insert(tid) } else { running.remove(&tid) };
            (time, running.len() as u32)
        };
        switches.iter().map(count).collect()
    }

    /// Keeps the changes that are needed, and the `processes`.
    pub fn retain(&mut self, needs: &Needs, processes: &FxHashSet<Pid>) {
        let changes = Vec::from(std::mem::take(&mut self.changes)).into_iter();
        self.changes = changes
            .zip(needs.changes.values())
            .filter_map(|(change, &is_needed)| is_needed.then_some(change))
            .collect();
        self.sampled.retain(|pid, _| processes.contains(pid));
    }
}
