//! What a sample says by itself: its time, its thread's ids and its weight for each event.

use rustc_hash::FxHashMap;

use super::{Position, RecordId};
use crate::model::{Access, EventId, Pid, Tid, Time};
use crate::perf::{Events, RawSample};
use crate::store::{Id, Interner, Row, Rows, Table, ids};

ids!(TaskId);

/// A sample whose site, stack and thread are not known yet. Its fields lie as a sample's do.
#[derive(Clone, Copy)]
pub struct Reading {
    pub time: Time,
    pub record: RecordId,
    /// 0 in a recording that has times.
    pub position: Position,
    pub task: TaskId,
    pub cpu: Option<u32>,
    pub period: u64,
}

impl Reading {
    /// The fields in which a sample differs.
    pub const UNPLACED: std::ops::Range<usize> = 1..4;

    /// The time by which its addresses are looked up.
    #[inline]
    pub fn moment(&self, is_timed: bool) -> Time {
        if is_timed { self.time } else { Time(self.position.0) }
    }
}

impl Row<6> for Reading {
    #[inline]
    fn fields(&self) -> [u64; 6] {
        let cpu = self.cpu.map_or(0, |cpu| u64::from(cpu) + 1);
        [self.time.0, self.record.0.into(), self.position.0, self.task.0.into(), cpu, self.period]
    }

    #[inline]
    fn from_fields([time, record, position, task, cpu, period]: [u64; 6]) -> Self {
        let (record, task) = (RecordId(record as u32), TaskId(task as u32));
        let cpu = cpu.checked_sub(1).map(|cpu| cpu as u32);
        Self { time: Time(time), record, position: Position(position), task, cpu, period }
    }
}

/// Those of one event.
#[derive(Clone, Default)]
pub struct Series {
    pub readings: Rows<Reading, 6>,
    /// One for each reading, or none.
    pub accesses: Rows<Access, 4>,
}

impl Series {
    #[inline(always)]
    fn push(&mut self, reading: Reading, access: Option<Access>) {
        self.readings.push(reading);
        if let Some(access) = access {
            self.accesses.push(access);
        }
    }
}

/// A counter's id and, if each thread has a count of its own, the thread.
type Counter = (u64, Option<Tid>);

/// A running total of leader sampling (`:S`).
struct Total {
    counter: Counter,
    total: u64,
    event: EventId,
    /// Whether it is of the event that took the sample.
    is_leaders: bool,
    reading: Reading,
    access: Option<Access>,
}

#[derive(Default)]
pub struct Readings {
    pub events: Table<EventId, Series>,
    pub tasks: Interner<TaskId, (Pid, Tid)>,
    last_task: Option<((Pid, Tid), TaskId)>,
    last_totals: FxHashMap<Counter, u64>,
    /// The totals of overwritten buffers, which come newest first.
    backwards: Vec<Total>,
}

impl Readings {
    /// Makes room for the events that a pipe has added.
    pub fn expect(&mut self, events: &Events) {
        (self.events.len()..events.all.len()).for_each(|_| _ = self.events.push(Series::default()));
    }

    #[inline]
    pub fn add(
        &mut self,
        raw: &RawSample,
        event: EventId,
        record: RecordId,
        position: Position,
        events: &Events,
    ) {
        let task = self.task((raw.pid, raw.tid));
        let reading =
            Reading { time: raw.time, record, position, task, cpu: raw.cpu, period: raw.period };
        let access = raw.attr.has_accesses().then(|| raw.access());
        let Some(counters) = raw.counters() else {
            return self.events[event].push(reading, access);
        };
        for (id, total) in counters.iter() {
            let Some(member) = events.with_id(id) else { continue };
            let counter = (id, raw.attr.is_inherited().then_some(raw.tid));
            let access = events.all[member].attr.has_accesses().then(|| access.unwrap_or_default());
            let total = Total {
                counter,
                total,
                event: member,
                is_leaders: member == event,
                reading,
                access,
            };
            if raw.attr.is_overwritten() { self.backwards.push(total) } else { self.weigh(total) }
        }
    }

    #[inline]
    fn task(&mut self, ids: (Pid, Tid)) -> TaskId {
        match self.last_task {
            Some((last, task)) if last == ids => task,
            _ => self.last_task.insert((ids, self.tasks.entry(ids).0)).1,
        }
    }

    /// Each event of a group weighs a sample by what it has counted since the last one, and has no
    /// sample if that is nothing.
    fn weigh(&mut self, Total { counter, total, event, reading, access, .. }: Total) {
        let last = self.last_totals.insert(counter, total).unwrap_or(0);
        // A total that falls is that of a new thread with an old tid.
        let period = total.checked_sub(last).unwrap_or(total);
        if period > 0 {
            self.events[event].push(Reading { period, ..reading }, access);
        }
    }

    /// Weighs the totals of overwritten buffers, now that all have come. A counter's oldest total
    /// includes the samples that were overwritten, so only the leader's own period is known.
    pub fn settle(&mut self) {
        let mut totals = std::mem::take(&mut self.backwards);
        totals.sort_by_key(|total| (total.reading.time, total.total));
        for total in totals {
            let own = if total.is_leaders { total.reading.period } else { 0 };
            self.last_totals.entry(total.counter).or_insert(total.total.saturating_sub(own));
            self.weigh(total);
        }
    }

    /// Drops the readings before `start`. Returns the records that are left, with their times, by
    /// the ids that they now have. There were so many `records`.
    pub fn retain_from(&mut self, start: Time, records: usize) -> Vec<(RecordId, Time)> {
        self.settle();
        let (events, tasks) = (std::mem::take(&mut self.events), std::mem::take(&mut self.tasks));
        self.last_task = None;
        let (mut kept, mut new_ids) = (Vec::new(), Table::<RecordId, _>::filled(None, records));
        for Series { readings, accesses } in events.values() {
            let mut series = Series::default();
            readings.for_each_among(0..readings.len(), |index, old| {
                if old.time >= start {
                    let record = *new_ids[old.record].get_or_insert_with(|| {
                        kept.push((old.record, old.time));
                        RecordId::new(kept.len() - 1)
                    });
                    let task = self.task(tasks[old.task]);
                    series.push(Reading { record, task, ..old }, accesses.get(index));
                }
            });
            self.events.push(series);
        }
        kept
    }
}
