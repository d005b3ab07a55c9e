//! The events of a recording, and which of them a record belongs to.

use linux_perf_data::linux_perf_event_reader::SampleFormat as Field;
use linux_perf_data::linux_perf_event_reader::constants::PERF_TYPE_TRACEPOINT;
use rustc_hash::FxHashMap;

use super::cursor::Words;
use super::event_name::default_name;
use super::{Attr, Record};
use crate::model::{EventId, Time};
use crate::store::Table;

pub struct Event {
    pub attr: Attr,
    /// One for each counter that perf opened: per CPU, per thread, or both.
    pub(super) ids: Vec<u64>,
    pub name: String,
}

#[derive(Default)]
pub struct Events {
    pub all: Table<EventId, Event>,
    by_id: FxHashMap<u64, EventId>,
    /// Whether some event's samples or other records come without a time.
    untimed: bool,
}

impl Events {
    const FIRST: EventId = EventId(0);

    pub(super) fn add(&mut self, attr: Attr, ids: Words) -> EventId {
        self.untimed |= !(attr.has(Field::TIME) && attr.has_trailers());
        let event = self.all.push(Event { name: default_name(&attr), attr, ids: Vec::new() });
        self.add_ids(event, ids);
        event
    }

    pub(super) fn add_ids(&mut self, event: EventId, ids: Words) {
        for id in ids.iter() {
            self.by_id.entry(id).or_insert_with(|| {
                self.all[event].ids.push(id);
                event
            });
        }
    }

    /// Whether all records have times. If not, only their order in the file relates them.
    pub fn are_timed(&self) -> bool {
        !self.untimed
    }

    pub fn have_branch_records(&self) -> bool {
        self.all.values().any(|event| !event.attr.branch_sample_type.is_empty())
    }

    pub fn has_tracepoints(&self) -> bool {
        self.all.values().any(|event| event.attr.kind == PERF_TYPE_TRACEPOINT)
    }

    /// The event whose counter has `id`.
    #[inline]
    pub fn with_id(&self, id: u64) -> Option<EventId> {
        match self.all.len() {
            0 => None,
            // perf gives id 0 to the records that it makes up itself.
            len if len == 1 || id == 0 => Some(Self::FIRST),
            _ => self.by_id.get(&id).copied(),
        }
    }

    /// The event of a sample. perf sees to it that all events have their id in the same place.
    #[inline]
    pub fn of_sample(&self, record: &Record) -> Option<EventId> {
        let first = &self.all.values().next()?.attr;
        let index = if first.has(Field::IDENTIFIER) {
            0
        } else if first.has(Field::ID) {
            first.count(Field::IP | Field::TID | Field::TIME | Field::ADDR)
        } else {
            return Some(Self::FIRST);
        };
        self.with_id(record.body.into_words().get(index)?)
    }

    /// The time in the trailer of a record that is not a sample.
    pub fn time_of(&self, record: &Record) -> Option<Time> {
        let words = record.body.into_words();
        let from_end = |skip: usize| words.get(words.len().checked_sub(skip + 1)?);
        let mut attr = &self.all.values().next()?.attr;
        if attr.has(Field::IDENTIFIER) {
            attr = self.with_id(from_end(0)?).map_or(attr, |event| &self.all[event].attr);
        }
        if !(attr.has(Field::TIME) && attr.has_trailers()) {
            return None;
        }
        let time =
            from_end(attr.count(Field::ID | Field::STREAM_ID | Field::CPU | Field::IDENTIFIER))?;
        // perf writes -1 or 0 for what was there before the recording began.
        Some(Time(if time == u64::MAX { 0 } else { time }))
    }
}
