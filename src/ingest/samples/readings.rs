//! What a sample says by itself: its time, its thread's ids and its weight for each event.

use rustc_hash::FxHashMap;

use super::calls::ChainId;
use super::leaves::{AreaId, LeafId};
use super::reader::Batch;
use crate::model::{Access, Branch, Branches, EventId, Pid, Tid, Time};
use crate::perf::{Events, RawSample};
use crate::store::{Interner, Row, Rows, Table, ids};

ids!(TaskId);

/// Whose sample it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Task {
    pub pid: Pid,
    pub tid: Tid,
    /// Takes the place of the sample's time, where not all records have one.
    pub position: Option<Time>,
}

/// With the moment of the last sample.
pub type Tasks = Table<TaskId, (Task, Time)>;

/// A sample whose site, stack and thread are not known yet. Its fields lie as a sample's do.
#[derive(Clone, Copy)]
pub struct Reading {
    pub time: Time,
    pub leaf: LeafId,
    /// Means nothing if stacks are not wanted.
    pub chain: ChainId,
    pub task: TaskId,
    pub cpu: Option<u32>,
    pub period: u64,
}

impl Reading {
    /// The first of the fields in which a sample differs: its site, its stack and its thread.
    pub const UNPLACED: usize = 1;
}

impl Row<6> for Reading {
    #[inline]
    fn fields(&self) -> [u64; 6] {
        let cpu = self.cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        [self.time.0, self.leaf.0, self.chain.0.into(), self.task.0.into(), cpu, self.period]
    }

    #[inline]
    fn from_fields([time, leaf, chain, task, cpu, period]: [u64; 6]) -> Self {
        let (chain, task) = (ChainId(chain as u32), TaskId(task as u32));
        let cpu = cpu.checked_sub(1).map(|cpu| cpu as u32);
        Self { time: Time(time), leaf: LeafId(leaf), chain, task, cpu, period }
    }
}

/// Those of one event.
#[derive(Clone, Default)]
pub struct Series {
    pub readings: Rows<Reading, 6>,
    /// One for each reading, or none.
    pub accesses: Rows<Access, 4>,
    pub branches: Branches<AreaId>,
}

impl Series {
    #[inline(always)]
    fn push(&mut self, reading: Reading, access: Option<Access>, branches: &[Branch<AreaId>]) {
        if !branches.is_empty() {
            self.branches.set(self.readings.len(), branches.iter().copied());
        }
        self.readings.push(reading);
        if let Some(access) = access {
            self.accesses.push(access);
        }
    }
}

/// A counter's id and, if each thread has a count of its own, the thread.
type Counter = (u64, Option<Tid>);

/// A running total of leader sampling (`:S`).
#[derive(Clone, Copy)]
pub struct Total {
    counter: Counter,
    total: u64,
    event: EventId,
    /// Whether it is of the event that took the sample.
    is_leaders: bool,
    has_access: bool,
    is_overwritten: bool,
}

impl Total {
    pub fn new(
        (id, total): (u64, u64),
        sample: &RawSample,
        leader: EventId,
        events: &Events,
    ) -> Option<Self> {
        let event = events.with_id(id)?;
        Some(Self {
            counter: (id, sample.attr.is_inherited().then_some(sample.tid)),
            total,
            event,
            is_leaders: event == leader,
            has_access: events.all[event].attr.has_accesses(),
            is_overwritten: sample.attr.is_overwritten(),
        })
    }
}

/// A total that waits, with all that its record says.
struct Waiting(Total, Reading, Option<Access>, Vec<Branch<AreaId>>);

#[derive(Default)]
pub struct Readings {
    pub events: Table<EventId, Series>,
    pub tasks: Interner<TaskId, Task, Time>,
    is_timed: bool,
    last_task: Option<(Task, TaskId)>,
    last_totals: FxHashMap<Counter, u64>,
    /// The totals of overwritten buffers, which come newest first.
    backwards: Vec<Waiting>,
}

impl Readings {
    /// Makes room for the events that a pipe has added.
    pub fn expect(&mut self, events: &Events) {
        (self.events.len()..events.all.len()).for_each(|_| _ = self.events.push(Series::default()));
        self.is_timed = events.are_timed();
    }

    /// `batch` has been numbered, and so have the ends of its `branches`.
    pub fn add(&mut self, batch: &Batch, branches: &Branches<AreaId>) {
        let mut totals = batch.totals.iter().peekable();
        for (index, (record, &leaf)) in batch.records.iter().zip(&batch.leaf_ids).enumerate() {
            let ((pid, tid), position) = (record.thread, (!self.is_timed).then_some(record.moment));
            let reading = Reading {
                time: record.time,
                leaf,
                chain: batch.chain_ids.get(index).copied().unwrap_or_default(),
                task: self.task(Task { pid, tid, position }),
                cpu: record.cpu,
                period: record.period,
            };
            let access = batch.accesses.get(index).copied().flatten();
            if let Some(event) = record.event {
                self.push(event, reading, access, branches.of(index));
                continue;
            }
            while let Some(&(_, total)) = totals.next_if(|total| total.0 == index) {
                let access = total.has_access.then(|| access.unwrap_or_default());
                if total.is_overwritten {
                    self.backwards.push(Waiting(total, reading, access, branches.of(index).into()));
                } else {
                    self.weigh(total, reading, access, branches.of(index));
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
        reading: Reading,
        access: Option<Access>,
        branches: &[Branch<AreaId>],
    ) {
        let (task, last) = &mut self.tasks.rows[reading.task];
        *last = task.position.unwrap_or(reading.time).max(*last);
        self.events[event].push(reading, access, branches);
    }

    /// Each event of a group weighs a sample by what it has counted since the last one, and has no
    /// sample if that is nothing.
    #[inline(never)]
    fn weigh(
        &mut self,
        Total { counter, total, event, .. }: Total,
        reading: Reading,
        access: Option<Access>,
        branches: &[Branch<AreaId>],
    ) {
        let last = self.last_totals.insert(counter, total).unwrap_or(0);
        // A total that falls is that of a new thread with an old tid.
        let period = total.checked_sub(last).unwrap_or(total);
        if period > 0 {
            self.push(event, Reading { period, ..reading }, access, branches);
        }
    }

    /// Weighs the totals of overwritten buffers, now that all have come. A counter's oldest total
    /// includes the samples that were overwritten, so only the leader's own period is known.
    pub fn settle(&mut self) {
        let mut totals = std::mem::take(&mut self.backwards);
        totals.sort_by_key(|Waiting(total, reading, ..)| (reading.time, total.total));
        for Waiting(total, reading, access, branches) in totals {
            let own = if total.is_leaders { reading.period } else { 0 };
            self.last_totals.entry(total.counter).or_insert(total.total.saturating_sub(own));
            self.weigh(total, reading, access, &branches);
        }
    }

    /// Those from `start` on, each with the locations that `renumber` gives it and its branches.
    pub fn retain_from(
        mut self,
        start: Time,
        mut renumber: impl FnMut(Reading, &mut [Branch<AreaId>]) -> Reading,
    ) -> Self {
        self.settle();
        let Self { events, tasks, is_timed, last_totals, .. } = self;
        let mut new = Self { is_timed, last_totals, ..Self::default() };
        for Series { readings, accesses, branches } in Vec::from(events) {
            let (event, accesses) = (new.events.push(Series::default()), accesses.seal());
            readings.seal().for_each_among(0..usize::MAX, |index, old| {
                if old.time >= start {
                    let (task, mut branches) =
                        (new.task(tasks[old.task]), branches.of(index).to_vec());
                    let reading = Reading { task, ..renumber(old, &mut branches) };
                    new.push(event, reading, accesses.get(index), &branches);
                }
            });
        }
        new
    }
}
