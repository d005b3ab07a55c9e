//! The events of a recording, and which of them a record belongs to.

use linux_perf_data::linux_perf_event_reader::SampleFormat as Field;
use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Words};
use super::event_name::default_name;
use super::{Attr, RawSample, Record};
use crate::model::{self, EventId, Samples, Tid, Time};
use crate::store::Table;

pub struct Event {
    pub attr: Attr,
    /// The id of each counter that perf opened: per CPU, per thread, or both.
    pub(super) ids: Vec<u64>,
    pub name: String,
}

impl Event {
    /// Makes the event of a profile.
    pub fn with(&self, samples: Samples) -> model::Event {
        let attr = &self.attr;
        model::Event {
            name: self.name.clone(),
            samples,
            has_chains: attr.has_chains(),
            branch_filter: attr.branch_filter(),
            fields: attr.fields(),
            kind: attr.event_kind(),
            call_graph: attr.call_graph(),
        }
    }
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

    /// Returns the event of a sample. perf ensures that all events have their id at the same
    /// offset.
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

    /// Returns `None` if the sample cannot be read.
    #[inline(always)]
    pub fn parse_sample<'a>(&'a self, record: &Record<'a>) -> Option<(EventId, RawSample<'a>)> {
        let event = self.of_sample(record)?;
        Some((event, RawSample::parse(record, &self.all[event].attr)?))
    }

    /// The event in the trailer of a record that is not a sample.
    pub fn of_other(&self, record: &Record) -> Option<EventId> {
        let first = &self.all.values().next()?.attr;
        let following = if first.has(Field::IDENTIFIER) {
            Field::empty()
        } else if first.has(Field::ID) {
            Field::STREAM_ID | Field::CPU
        } else {
            return Some(Self::FIRST);
        };
        self.with_id(from_end(record, first.count(following))?.u64()?)
    }

    /// Returns a cursor at `field` in the trailer. The `following` fields, the ids and the CPU come
    /// after it.
    fn trailer<'a>(
        &self,
        record: &Record<'a>,
        field: Field,
        following: Field,
    ) -> Option<Cursor<'a>> {
        let mut attr = &self.all.values().next()?.attr;
        if attr.has(Field::IDENTIFIER) {
            attr = self.of_other(record).map_or(attr, |event| &self.all[event].attr);
        }
        let following = following | Field::ID | Field::STREAM_ID | Field::CPU | Field::IDENTIFIER;
        if attr.has(field) && attr.has_trailers() {
            from_end(record, attr.count(following))
        } else {
            None
        }
    }

    /// The time in the trailer of a record that is not a sample.
    pub fn time_of(&self, record: &Record) -> Option<Time> {
        let time = self.trailer(record, Field::TIME, Field::empty())?.u64()?;
        // perf writes -1 or 0 for what was there before the recording began.
        Some(if time == u64::MAX { Time::UNKNOWN } else { Time(time) })
    }

    pub fn thread_of(&self, record: &Record) -> Option<Tid> {
        self.trailer(record, Field::TID, Field::TIME)?.at(4)?.i32().map(Tid)
    }
}

/// Returns a cursor at the word of `record` that has `skip` words after it.
fn from_end<'a>(record: &Record<'a>, skip: usize) -> Option<Cursor<'a>> {
    record.body.at(8 * record.body.into_words().len().checked_sub(skip + 1)?)
}
