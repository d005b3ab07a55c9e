//! Keeps the raw records of a pipe, so that a snapshot can be saved as a recording. Samples go to
//! unlinked temporary files, which are closed once neither the window nor a snapshot needs them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::owners::{Change, ChangeId};
use crate::model::Time;
use crate::perf::{Metadata, PIPE_HEADER_SIZE, Record, SideRecord, Splitter, pipe_endian};
use crate::store::Table;

#[derive(Clone)]
pub struct Journal {
    /// The pipe's header, and the records that describe the recording.
    preamble: Arc<Vec<u8>>,
    /// The files of samples, the oldest first.
    segments: Vec<Segment>,
    /// The error that kept samples from being written, and the newest time that those samples can
    /// have.
    failure: Option<(io::ErrorKind, Time)>,
}

#[derive(Clone)]
struct Segment {
    file: Arc<File>,
    len: u64,
    /// The newest time of the recording when the segment was created.
    begun: Time,
    /// The newest time of the recording when the segment was last written to.
    newest: Time,
}

impl Journal {
    pub fn new(header: &[u8]) -> Self {
        Self { preamble: header.to_vec().into(), segments: Vec::new(), failure: None }
    }

    pub fn add_preamble(&mut self, record: &Record) {
        record.write_to(Arc::make_mut(&mut self.preamble));
    }

    /// Appends `records`, of which none is later than `newest`. Frees the segments that end before
    /// `start`.
    pub fn add_samples(&mut self, records: &[u8], newest: Time, start: Option<Time>) {
        let is_past = |time| start.is_some_and(|start| time < start);
        self.segments.retain(|segment| !is_past(segment.newest));
        self.failure.take_if(|failure| is_past(failure.1));
        let mut append = || -> io::Result<()> {
            if self.segments.last().is_none_or(|last| is_past(last.begun)) {
                self.segments.push(Segment {
                    file: tempfile::tempfile()?.into(),
                    len: 0,
                    begun: newest,
                    newest,
                });
            }
            let last = self.segments.last_mut().expect("there is a segment now");
            last.file.write_all_at(records, last.len)?;
            last.len += records.len() as u64;
            last.newest = newest;
            Ok(())
        };
        if !records.is_empty()
            && let Err(error) = append()
        {
            self.failure = Some((error.kind(), newest));
        }
    }

    pub fn excerpt(&self, changes: &Table<ChangeId, Change>, start: Option<Time>) -> Excerpt {
        let is_past_loss = |change: &Change| {
            matches!(change.record, SideRecord::Loss(_)) && Some(change.time) < start
        };
        let changes = changes.values().filter(|change| !is_past_loss(change));
        Excerpt {
            journal: self.clone(),
            changes: changes.filter_map(|change| change.bytes.clone()).collect(),
            start,
        }
    }
}

/// The records of one snapshot.
pub struct Excerpt {
    journal: Journal,
    changes: Vec<Arc<[u8]>>,
    start: Option<Time>,
}

impl Excerpt {
    /// Writes the records in the format of `perf record -o -`.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Journal { preamble, segments, failure } = &self.journal;
        if let Some((kind, _)) = *failure {
            let cause =
                format!("some could not be kept ({kind}); set TMPDIR to a folder with room");
            return Err(io::Error::new(kind, cause));
        }
        let (header, records) = preamble.split_at(PIPE_HEADER_SIZE);
        let endian = pipe_endian(header).expect("a journal is of a pipe");
        let mut metadata = Metadata::new(endian);
        let mut bytes = header.to_vec();
        for record in Record::all_of(records, endian) {
            metadata.absorb(&record);
            match self.start {
                Some(_) => record.write_without_past(&mut bytes),
                None => record.write_to(&mut bytes),
            }
        }
        out.write_all(&bytes)?;
        self.changes.iter().try_for_each(|change| out.write_all(change))?;

        let events = &metadata.events;
        let mut splitter = Splitter::new(endian, 0);
        let mut buffer = vec![0; 1 << 16];
        let time = |record: &Record| {
            if record.is_sample() {
                Some(events.parse_sample(record)?.1.time)
            } else {
                events.time_of(record)
            }
        };
        for Segment { file, len, .. } in segments {
            for at in (0..*len).step_by(buffer.len()) {
                let size = (len - at).min(buffer.len() as u64) as usize;
                file.read_exact_at(&mut buffer[..size], at)?;
                bytes.clear();
                let copy = |record: &Record| {
                    if time(record) >= self.start {
                        record.write_to(&mut bytes);
                    }
                };
                splitter.push(&buffer[..size], copy).map_err(io::Error::other)?;
                out.write_all(&bytes)?;
            }
        }
        out.flush()
    }
}
