//! Keeps the records that came through a pipe, so that a snapshot can be written out as a recording.
//! The samples lie in unlinked files, which go when neither the window nor a snapshot has them.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::owners::{Change, ChangeId};
use crate::model::Time;
use crate::perf::{
    Metadata, PIPE_HEADER_SIZE, RawSample, Record, SideRecord, Splitter, pipe_endian,
};
use crate::store::Table;

#[derive(Clone)]
pub struct Journal {
    /// The pipe's header, and the records that describe the recording.
    preamble: Arc<Vec<u8>>,
    /// The oldest first.
    segments: Vec<Segment>,
    /// Why samples are missing, and the newest time that those can have.
    failure: Option<(io::ErrorKind, Time)>,
}

#[derive(Clone)]
struct Segment {
    file: Arc<File>,
    len: u64,
    /// The newest time of the recording when it was begun, and when it was last added to.
    begun: Time,
    newest: Time,
}

impl Journal {
    pub fn new(header: &[u8]) -> Self {
        Self { preamble: header.to_vec().into(), segments: Vec::new(), failure: None }
    }

    pub fn add_preamble(&mut self, record: &Record) {
        record.write_to(Arc::make_mut(&mut self.preamble));
    }

    /// None of the `records` is later than `newest`. Those before `start` are no longer needed.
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
            (last.len, last.newest) = (last.len + records.len() as u64, newest);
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
    /// Writes them as `perf record -o -` would.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Journal { preamble, segments, failure } = &self.journal;
        if let Some((kind, _)) = *failure {
            let cause =
                format!("some could not be kept ({kind}); set TMPDIR to a folder with room");
            return Err(io::Error::new(kind, cause));
        }
        let (header, records) = preamble.split_at(PIPE_HEADER_SIZE);
        let endian = pipe_endian(header).expect("a journal is of a pipe");
        let (mut metadata, mut bytes) = (Metadata::new(endian), header.to_vec());
        for record in Record::all_of(records, endian) {
            metadata.absorb(&record);
            match self.start {
                Some(_) => record.write_without_past(&mut bytes),
                None => record.write_to(&mut bytes),
            }
        }
        out.write_all(&bytes)?;
        self.changes.iter().try_for_each(|change| out.write_all(change))?;

        let (events, mut splitter, mut piece) =
            (&metadata.events, Splitter::new(endian, 0), vec![0; 1 << 16]);
        let time = |record: &Record| match record.is_sample() {
            true => {
                Some(RawSample::parse(record, &events.all[events.of_sample(record)?].attr)?.time)
            }
            false => events.time_of(record),
        };
        for Segment { file, len, .. } in segments {
            for at in (0..*len).step_by(piece.len()) {
                let size = (len - at).min(piece.len() as u64) as usize;
                file.read_exact_at(&mut piece[..size], at)?;
                bytes.clear();
                let copy = |record: &Record| {
                    if time(record) >= self.start {
                        record.write_to(&mut bytes);
                    }
                };
                splitter.push(&piece[..size], copy).map_err(io::Error::other)?;
                out.write_all(&bytes)?;
            }
        }
        out.flush()
    }
}
