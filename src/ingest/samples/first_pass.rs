//! The first pass over the records. It collects everything but the samples, which it only counts.
//! With that, samples can be resolved in whatever order they come.

use rustc_hash::{FxHashMap, FxHashSet};

use super::losses::Losses;
use crate::ingest::owners::{Change, ChangeId, Interval, Needs};
use crate::model::{EventId, Pid, Tid, Time};
use crate::perf::{CpuMode, Events, Metadata, RawSample, Record, SideRecord, TimeConversion};
use crate::store::Table;

/// The number of records so far that are not samples. It takes the place of the time in a recording
/// that has no times.
#[derive(Clone, Copy, Default)]
pub struct Position(pub u64);

impl Position {
    /// Counts `record`. This must be called once for each record.
    #[inline]
    pub fn advance(&mut self, record: &Record) -> Self {
        self.0 += u64::from(!record.is_sample());
        *self
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ThreadState {
    Running,
    Stopped,
}

#[derive(Default)]
pub struct FirstPass {
    /// The mappings, forks, execs and other records that change what an address or a tid means.
    pub changes: Table<ChangeId, Change>,
    /// How many samples each process has.
    pub sample_counts: FxHashMap<Pid, u64>,
    /// Samples come in runs of one process. This is the last run, which is not yet in
    /// `sample_counts`.
    current_run: (Pid, u64),
    /// The times of the first and the last sample.
    pub span: Interval,
    /// The time of the latest exit of a thread.
    newest: Time,
    pub time_conversion: Option<TimeConversion>,
    /// The user parts of call chains that were written apart from their samples, with their cookies.
    pub deferred_chains: Vec<(u64, Vec<u64>)>,
    /// The context switches, if they are wanted.
    pub switches: Option<Vec<(Time, Tid, ThreadState)>>,
    pub thread_counts: Vec<(Pid, Tid, EventId, u64)>,
    pub position: Position,
    /// Whether each change keeps its raw record, so that it can be written out again.
    pub keeps_bytes: bool,
    /// Whether some sample does not say if it was taken in user or kernel mode.
    pub lacks_modes: bool,
    unreadable: u64,
}

/// The part of the first pass that one chunk of a file can do without the chunks before it.
#[derive(Default)]
pub struct ChunkScan {
    samples: FirstPass,
    /// The raw bytes of the records that are not samples.
    pub other_records: Vec<u8>,
    /// Whether one of the other records adds an event, which changes how later samples are parsed.
    pub adds_event: bool,
}

impl ChunkScan {
    /// Returns the parsed sample, if `record` is one.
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
        record.write_to(&mut self.other_records);
    }
}

impl FirstPass {
    /// Adds the counts of the chunk's samples. Its other records must be passed to [`Self::add`].
    pub fn add_samples_of(&mut self, chunk: &mut ChunkScan) {
        let other = &mut chunk.samples;
        other.flush_run();
        for (&pid, &count) in &other.sample_counts {
            *self.sample_counts.entry(pid).or_default() += count;
        }
        self.span.widen(other.span);
        self.unreadable += other.unreadable;
        self.lacks_modes |= other.lacks_modes;
    }

    /// Adds a record. A pipe also describes its events and features in records, which go to
    /// `metadata`.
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
        if sample.pid != self.current_run.0 {
            self.flush_run();
            self.current_run.0 = sample.pid;
        }
        self.current_run.1 += 1;
        if sample.time.is_timestamp() {
            self.span.widen(Interval::at(sample.time));
        }
        Some((event, sample))
    }

    fn flush_run(&mut self) {
        if self.current_run.1 > 0 {
            *self.sample_counts.entry(self.current_run.0).or_default() +=
                std::mem::take(&mut self.current_run.1);
        }
    }

    #[inline(never)]
    fn add_side(&mut self, side: SideRecord, record: &Record, events: &Events) {
        let time = if events.are_timed() {
            events.time_of(record).unwrap_or(Time::UNKNOWN)
        } else {
            Time(self.position.0)
        };
        match side {
            SideRecord::TimeConversion(conversion) => self.time_conversion = Some(conversion),
            SideRecord::DeferredChain { cookie, addresses } => {
                self.deferred_chains.push((cookie, addresses))
            }
            SideRecord::Switch { is_out } => {
                let state = if is_out { ThreadState::Stopped } else { ThreadState::Running };
                self.add_switch(time, events.thread_of(record), state)
            }
            SideRecord::Count { pid, tid, count } => {
                self.thread_counts
                    .extend(events.of_other(record).map(|event| (pid, tid, event, count)));
            }
            side => {
                if let SideRecord::Exit { tid, .. } = side {
                    self.add_switch(time, Some(tid), ThreadState::Stopped);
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

    fn add_switch(&mut self, time: Time, tid: Option<Tid>, state: ThreadState) {
        // Tid 0 is the idle task.
        if let Some(switches) = &mut self.switches
            && let Some(tid) = tid.filter(|&tid| tid != Tid(0))
        {
            switches.push((time, tid, state));
        }
    }

    /// Sorts `changes` by time, and brings `sample_counts` up to date.
    pub fn finish(&mut self) {
        self.flush_run();
        self.changes.sort_by_key(|change| change.time);
    }

    pub fn newest(&self) -> Time {
        self.newest.max(self.span.last)
    }

    /// Counts what has been lost since `start`.
    pub fn losses(&self, start: Time) -> Losses {
        let mut losses = Losses::default();
        losses.unreadable = self.unreadable;
        for change in self.changes.values() {
            match &change.record {
                SideRecord::Loss(loss) if change.time >= start => losses.add(loss, change.time),
                SideRecord::Mmap(mmap) => losses.cut_map_lists += u64::from(mmap.ends_list_early),
                _ => {}
            }
        }
        losses
    }

    /// Returns the number of running threads after each context switch.
    pub fn parallelism(&mut self) -> Vec<(Time, u32)> {
        let Some(switches) = &mut self.switches else { return Vec::new() };
        if switches.iter().all(|&(.., state)| state == ThreadState::Stopped) {
            return Vec::new();
        }
        switches.sort_by_key(|&(time, ..)| time);
        let mut running = FxHashSet::default();
        let count = |&(time, tid, state): &(Time, Tid, ThreadState)| {
            match state {
                ThreadState::Running => running.insert(tid),
                ThreadState::Stopped => running.remove(&tid),
            };
            (time, running.len() as u32)
        };
        switches.iter().map(count).collect()
    }

    /// Drops the changes that are no longer needed, and the counts of all but these `processes`.
    pub fn retain(&mut self, needs: &Needs, processes: &FxHashSet<Pid>) {
        let changes = Vec::from(std::mem::take(&mut self.changes)).into_iter();
        self.changes = changes
            .zip(needs.changes.values())
            .filter_map(|(change, &is_needed)| is_needed.then_some(change))
            .collect();
        self.sample_counts.retain(|pid, _| processes.contains(pid));
    }
}
