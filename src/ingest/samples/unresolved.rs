//! Stores the samples of one shard by event, and works out the periods of leader sampling (`:S`).

use rustc_hash::FxHashMap;

use super::areas::IpId;
use super::callers::{CallerId, ChainId};
use super::parser::Batch;
use crate::model::{Access, Branch, Branches, EventId, Pid, Tid, Time};
use crate::perf::{Events, RawSample};
use crate::store::{Interner, Row, Rows, Table, ids};

ids!(TaskId);

/// The thread that a sample was taken in, before its name is known.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Task {
    pub pid: Pid,
    pub tid: Tid,
    /// In a recording without times, the sample's position among the other records.
    pub position: Option<Time>,
}

impl Task {
    /// Returns the time at which to look up the addresses of a sample that was taken at `time`.
    #[inline]
    pub fn lookup_time(&self, time: Time) -> Time {
        self.position.unwrap_or(time)
    }
}

/// Each task, and the lookup time of its last sample.
pub type Tasks = Table<TaskId, (Task, Time)>;

/// A sample whose site, stack and thread are not known yet. It has the same columns as a
/// [`crate::model::Sample`], so it can be resolved in place.
#[derive(Clone, Copy)]
pub struct UnresolvedSample {
    pub time: Time,
    pub ip: IpId,
    /// The chain is meaningless if stacks are not wanted.
    pub chain: ChainId,
    pub task: TaskId,
    pub cpu: Option<u32>,
    pub period: u64,
}

impl Row<6> for UnresolvedSample {
    #[inline]
    fn fields(&self) -> [u64; 6] {
        let cpu = self.cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        [self.time.0, self.ip.0, self.chain.0.into(), self.task.0.into(), cpu, self.period]
    }

    #[inline]
    fn from_fields([time, ip, chain, task, cpu, period]: [u64; 6]) -> Self {
        let chain = ChainId(chain as u32);
        let task = TaskId(task as u32);
        let cpu = cpu.checked_sub(1).map(|cpu| cpu as u32);
        Self { time: Time(time), ip: IpId(ip), chain, task, cpu, period }
    }
}

/// The unresolved samples of one event.
#[derive(Clone, Default)]
pub struct EventSamples {
    pub rows: Rows<UnresolvedSample, 6>,
    /// The memory access of each sample. This is empty if the event records none.
    pub accesses: Rows<Access, 4>,
    pub branches: Branches<CallerId>,
}

impl EventSamples {
    #[inline(always)]
    fn push(
        &mut self,
        sample: UnresolvedSample,
        access: Option<Access>,
        branches: &[Branch<CallerId>],
    ) {
        if !branches.is_empty() {
            self.branches.set(self.rows.len(), branches.iter().copied());
        }
        self.rows.push(sample);
        if let Some(access) = access {
            self.accesses.push(access);
        }
    }
}

/// Identifies a counter by its id and, if each thread has its own count, by the thread.
type CounterKey = (u64, Option<Tid>);

/// The running count of one event of a group, which leader sampling reads with each sample.
#[derive(Clone, Copy)]
pub struct CounterValue {
    key: CounterKey,
    value: u64,
    event: EventId,
    /// Whether this event took the sample.
    is_leader: bool,
    has_access: bool,
    is_overwritten: bool,
}

impl CounterValue {
    pub fn new(
        (id, value): (u64, u64),
        sample: &RawSample,
        leader: EventId,
        events: &Events,
    ) -> Option<Self> {
        let event = events.with_id(id)?;
        Some(Self {
            key: (id, sample.attr.is_inherited().then_some(sample.tid)),
            value,
            event,
            is_leader: event == leader,
            has_access: events.all[event].attr.has_accesses(),
            is_overwritten: sample.attr.is_overwritten(),
        })
    }
}

/// A sample whose period is not known until the older values of its counter have been read.
struct PendingSample {
    counter: CounterValue,
    sample: UnresolvedSample,
    access: Option<Access>,
    branches: Vec<Branch<CallerId>>,
}

/// The samples of one shard.
#[derive(Default)]
pub struct UnresolvedSamples {
    pub events: Table<EventId, EventSamples>,
    pub tasks: Interner<TaskId, Task, Time>,
    is_timed: bool,
    last_task: Option<(Task, TaskId)>,
    last_values: FxHashMap<CounterKey, u64>,
    /// The samples of `perf record --overwrite`, which come newest first.
    overwritten: Vec<PendingSample>,
}

impl UnresolvedSamples {
    /// Makes room for the events that a pipe has added.
    pub fn add_new_events(&mut self, events: &Events) {
        while self.events.len() < events.all.len() {
            self.events.push(EventSamples::default());
        }
        self.is_timed = events.are_timed();
    }

    /// Adds the samples of `batch`, whose ids have been filled in.
    pub fn add(&mut self, batch: &Batch, branches: &Branches<CallerId>) {
        let mut counters = batch.counters.iter().peekable();
        for (index, (record, &ip)) in batch.records.iter().zip(&batch.ip_ids).enumerate() {
            let position = (!self.is_timed).then_some(record.lookup_time);
            let sample = UnresolvedSample {
                time: record.time,
                ip,
                chain: batch.chain_ids.get(index).copied().unwrap_or_default(),
                task: self.task(Task { pid: record.pid, tid: record.tid, position }),
                cpu: record.cpu,
                period: record.period,
            };
            let access = batch.accesses.get(index).copied().flatten();
            if let Some(event) = record.event {
                self.push(event, sample, access, branches.of(index));
                continue;
            }
            while let Some(&(_, counter)) = counters.next_if(|&&(record, _)| record == index) {
                let access = counter.has_access.then(|| access.unwrap_or_default());
                if counter.is_overwritten {
                    let branches = branches.of(index).into();
                    self.overwritten.push(PendingSample { counter, sample, access, branches });
                } else {
                    self.push_counted(counter, sample, access, branches.of(index));
                }
            }
        }
    }

    #[inline(always)]
    fn task(&mut self, task: Task) -> TaskId {
        match self.last_task {
            Some((last, id)) if last == task => id,
            _ => self.last_task.insert((task, self.tasks.entry(task).0)).1,
        }
    }

    #[inline(always)]
    fn push(
        &mut self,
        event: EventId,
        sample: UnresolvedSample,
        access: Option<Access>,
        branches: &[Branch<CallerId>],
    ) {
        let (task, last) = &mut self.tasks.rows[sample.task];
        *last = task.lookup_time(sample.time).max(*last);
        self.events[event].push(sample, access, branches);
    }

    /// Adds a sample whose period is what its counter has counted since the last one. If the
    /// counter has not moved, there is no sample.
    #[inline(never)]
    fn push_counted(
        &mut self,
        CounterValue { key, value, event, .. }: CounterValue,
        sample: UnresolvedSample,
        access: Option<Access>,
        branches: &[Branch<CallerId>],
    ) {
        let last = self.last_values.insert(key, value).unwrap_or(0);
        // If the value has fallen, a new thread has reused the tid.
        let period = value.checked_sub(last).unwrap_or(value);
        if period > 0 {
            self.push(event, UnresolvedSample { period, ..sample }, access, branches);
        }
    }

    /// Adds the samples of overwritten buffers, once all have been read. A counter's oldest value
    /// includes the samples that were overwritten, so for that record only the leader's period is
    /// known.
    pub fn flush_overwritten(&mut self) {
        let mut pending = std::mem::take(&mut self.overwritten);
        pending.sort_by_key(|it| (it.sample.time, it.counter.value));
        for PendingSample { counter, sample, access, branches } in pending {
            let period = if counter.is_leader { sample.period } else { 0 };
            self.last_values.entry(counter.key).or_insert(counter.value.saturating_sub(period));
            self.push_counted(counter, sample, access, &branches);
        }
    }

    /// Keeps the samples from `start` on. `renumber` gives each sample and its branches their new
    /// ids.
    pub fn retain_from(
        mut self,
        start: Time,
        mut renumber: impl FnMut(UnresolvedSample, &mut [Branch<CallerId>]) -> UnresolvedSample,
    ) -> Self {
        self.flush_overwritten();
        let Self { events, tasks, is_timed, last_values, .. } = self;
        let mut new = Self { is_timed, last_values, ..Self::default() };
        for EventSamples { rows, accesses, branches } in Vec::from(events) {
            let event = new.events.push(EventSamples::default());
            let accesses = accesses.seal();
            rows.seal().for_each_among(0..usize::MAX, |index, old| {
                if old.time >= start {
                    let task = new.task(tasks[old.task]);
                    let mut branches = branches.of(index).to_vec();
                    let sample = UnresolvedSample { task, ..renumber(old, &mut branches) };
                    new.push(event, sample, accesses.get(index), &branches);
                }
            });
        }
        new
    }
}
