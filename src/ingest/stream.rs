//! Loads a recording as it arrives, in pieces of any size.

use super::journal::Journal;
use super::loader::Loader;
use super::lookup::{Completeness, Recording};
use super::samples::Position;
use crate::model::Time;
use crate::perf::{PIPE_HEADER_SIZE, Record, Splitter};

/// Samples are taken when so many bytes are held, and so many more for each change and load, since
/// taking them makes a new map.
const LEAST_TAKEN: usize = 4 << 20;
const TAKEN_PER_CHANGE: usize = 256;
/// More are not held, even if older records may still come.
const MOST_HELD: usize = 256 << 20;

pub struct Stream {
    pub loader: Loader,
    /// `None` once there is damage.
    splitter: Option<Splitter>,
    held: Held,
    journal: Option<Journal>,
}

/// The sample records that wait for the records that were made before them. perf reads the buffers
/// of the processors in turn, so those may come up to a round later.
#[derive(Default)]
struct Held {
    records: Vec<u8>,
    positions: Vec<Position>,
    /// Where in `records` the last round but one ended, and where the last did.
    round_ends: [usize; 2],
    has_rounds: bool,
    /// Of the deferred chains that went with the last samples. One of theirs may still be held.
    taken_cookies: Vec<u64>,
}

impl Stream {
    /// `header` is what the pipe starts with. If it is given, snapshots keep their records.
    pub fn new(mut loader: Loader, header: Option<&[u8]>) -> Self {
        let splitter = Splitter::new(loader.metadata.endian(), PIPE_HEADER_SIZE as u64);
        loader.survey.keeps_bytes = header.is_some();
        Self {
            loader,
            splitter: Some(splitter),
            held: Held::default(),
            journal: header.map(Journal::new),
        }
    }

    /// Whether more bytes could be read.
    pub fn is_intact(&self) -> bool {
        self.splitter.is_some()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let Some(mut splitter) = self.splitter.take() else { return };
        match splitter.push(bytes, |record| self.add(record)) {
            Ok(()) => self.splitter = Some(splitter),
            Err(damage) => self.loader.damage.push(damage.of_file(&self.loader.name)),
        }
    }

    #[inline]
    fn add(&mut self, record: &Record) {
        self.loader.survey(record);
        let held = &mut self.held;
        if record.is_sample() || record.deferred_cookie().is_some() {
            record.write_to(&mut held.records);
            held.positions.push(self.loader.survey.position);
            if held.records.len() > MOST_HELD {
                self.release(MOST_HELD / 2);
            }
        } else if record.ends_round() {
            (held.round_ends, held.has_rounds) = ([held.round_ends[1], held.records.len()], true);
            let settled = held.round_ends[0];
            if settled > LEAST_TAKEN && settled > TAKEN_PER_CHANGE * self.loader.map_size() {
                self.release(settled);
            }
        } else if let Some(journal) = self.journal.as_mut().filter(|_| record.is_preamble()) {
            journal.add_preamble(record);
        }
    }

    /// Takes the held samples that lie wholly before `end`.
    fn release(&mut self, end: usize) {
        let (held, endian) = (&mut self.held, self.loader.metadata.endian());
        let (mut count, mut len, mut cookies) = (0, 0, Vec::new());
        self.loader.take(|reader| {
            for (record, &position) in
                Record::all_of(&held.records[..end], endian).zip(&held.positions)
            {
                reader.add(&record, position);
                cookies.extend(record.deferred_cookie());
                (count, len) = (count + 1, len + record.size());
            }
        });
        if end >= held.round_ends[0] && len > 0 {
            self.loader.forget_deferred(&std::mem::replace(&mut held.taken_cookies, cookies));
        }
        if let Some(journal) = &mut self.journal {
            journal.add_samples(
                &held.records[..len],
                self.loader.survey.newest(),
                self.loader.start,
            );
        }
        held.records.drain(..len);
        held.positions.drain(..count);
        held.round_ends = held.round_ends.map(|end| end.saturating_sub(len));
    }

    /// Whether it has come far enough for a snapshot.
    pub fn has_events(&self) -> bool {
        !self.loader.metadata.events.all.is_empty()
    }

    /// Drops the samples before `start` from now on, and what only they needed.
    pub fn begin_at(&mut self, start: Time) {
        if self.loader.metadata.events.are_timed() {
            self.loader.start = self.loader.start.max(Some(start));
        }
    }

    /// If the writer `is_idle`, it has no older records left to write.
    pub fn snapshot(&mut self, is_idle: bool, is_behind: bool) -> anyhow::Result<Recording> {
        let end = if is_idle || !self.held.has_rounds {
            self.held.records.len()
        } else {
            self.held.round_ends[0]
        };
        let recording = self.snapshot_up_to(end, Completeness::Growing { is_behind });
        self.loader.forget_past();
        recording
    }

    pub fn finish(mut self) -> anyhow::Result<Recording> {
        let damage = self.splitter.take().and_then(|splitter| splitter.end().err());
        self.loader.damage.extend(damage.map(|damage| damage.of_file(&self.loader.name)));
        self.snapshot_up_to(self.held.records.len(), Completeness::Whole)
    }

    fn snapshot_up_to(
        &mut self,
        end: usize,
        completeness: Completeness,
    ) -> anyhow::Result<Recording> {
        self.loader.look_again();
        self.release(end);
        let mut recording = self.loader.snapshot(completeness)?;
        recording.records = self
            .journal
            .as_ref()
            .map(|journal| journal.excerpt(&self.loader.survey.changes, self.loader.start));
        Ok(recording)
    }
}
