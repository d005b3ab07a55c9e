//! Loads a recording as it arrives, in pieces of any size.

use super::journal::Journal;
use super::loader::Loader;
use super::lookup::{Completeness, Recording};
use super::samples::Position;
use crate::model::Time;
use crate::perf::{PIPE_HEADER_SIZE, Record, Splitter};

/// Reading held samples builds a new address map. So it waits until this many bytes are held, and
/// at least this many for each change and code load in the map.
const MIN_RELEASE: usize = 4 << 20;
const MIN_RELEASE_PER_CHANGE: usize = 256;
/// Beyond this many bytes, samples are read even if older records may still come.
const MAX_HELD: usize = 256 << 20;

pub struct Stream {
    pub loader: Loader,
    /// This is `None` once damage has been found.
    splitter: Option<Splitter>,
    held: Held,
    journal: Option<Journal>,
}

/// What the program at the other end of the pipe is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Writer {
    /// It has been silent for a while, so it has no older records left to write.
    Idle,
    Busy,
    /// It writes faster than the stream is read.
    Ahead,
}

/// Sample records that wait for older records. perf reads the CPUs' buffers in turn, so an older
/// record can come up to a round later.
#[derive(Default)]
struct Held {
    records: Vec<u8>,
    positions: Vec<Position>,
    /// The offsets in `records` at which the last two rounds ended, the earlier one first.
    round_ends: [usize; 2],
    has_rounds: bool,
    /// The cookies of the deferred chains that were released last. A held sample may still refer to
    /// one.
    released_cookies: Vec<u64>,
}

impl Stream {
    /// If the pipe's `header` is given, snapshots keep their raw records, so that they can be
    /// saved.
    pub fn new(mut loader: Loader, header: Option<&[u8]>) -> Self {
        let splitter = Splitter::new(loader.metadata.endian(), PIPE_HEADER_SIZE as u64);
        loader.first_pass.keeps_bytes = header.is_some();
        Self {
            loader,
            splitter: Some(splitter),
            held: Held::default(),
            journal: header.map(Journal::new),
        }
    }

    /// Returns false once damage has made the rest unreadable.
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
        self.loader.scan(record);
        let held = &mut self.held;
        if record.is_sample() || record.deferred_cookie().is_some() {
            record.write_to(&mut held.records);
            held.positions.push(self.loader.first_pass.position);
            if held.records.len() > MAX_HELD {
                self.release(MAX_HELD / 2);
            }
        } else if record.ends_round() {
            held.round_ends = [held.round_ends[1], held.records.len()];
            held.has_rounds = true;
            let settled = held.round_ends[0];
            if settled > MIN_RELEASE && settled > MIN_RELEASE_PER_CHANGE * self.loader.map_size() {
                self.release(settled);
            }
        } else if record.is_preamble()
            && let Some(journal) = &mut self.journal
        {
            journal.add_preamble(record);
        }
    }

    /// Reads the held samples that end within the first `end` bytes.
    fn release(&mut self, end: usize) {
        let held = &mut self.held;
        let endian = self.loader.metadata.endian();
        let mut count = 0;
        let mut len = 0;
        let mut cookies = Vec::new();
        self.loader.read(|parser| {
            for (record, &position) in
                Record::all_of(&held.records[..end], endian).zip(&held.positions)
            {
                parser.add(&record, position);
                cookies.extend(record.deferred_cookie());
                count += 1;
                len += record.size();
            }
        });
        if end >= held.round_ends[0] && len > 0 {
            self.loader.forget_deferred(&std::mem::replace(&mut held.released_cookies, cookies));
        }
        if let Some(journal) = &mut self.journal {
            journal.add_samples(
                &held.records[..len],
                self.loader.first_pass.newest(),
                self.loader.window_start,
            );
        }
        held.records.drain(..len);
        held.positions.drain(..count);
        held.round_ends = held.round_ends.map(|end| end.saturating_sub(len));
    }

    /// Whether an event is known yet. Without one, there can be no snapshot.
    pub fn has_events(&self) -> bool {
        !self.loader.metadata.events.all.is_empty()
    }

    /// Moves the start of the window. Later snapshots drop the samples before it.
    pub fn begin_at(&mut self, start: Time) {
        if self.loader.metadata.events.are_timed() {
            self.loader.window_start = self.loader.window_start.max(Some(start));
        }
    }

    /// Makes a snapshot of the samples for which all older records have arrived.
    pub fn snapshot(&mut self, writer: Writer) -> anyhow::Result<Recording> {
        let is_behind = writer == Writer::Ahead;
        let end = if writer == Writer::Idle || !self.held.has_rounds {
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
        self.loader.invalidate_map();
        self.release(end);
        let mut recording = self.loader.snapshot(completeness)?;
        recording.records = self.journal.as_ref().map(|journal| {
            journal.excerpt(&self.loader.first_pass.changes, self.loader.window_start)
        });
        Ok(recording)
    }
}
