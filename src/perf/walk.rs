//! Walks over the records of a recording in the order of its files, a window at a time.

use std::cmp::Ordering;
use std::collections::VecDeque;
use std::fs::File;
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;

use anyhow::Context;

use super::{Record, Splitter};
use crate::model::{Diagnostic, Endian};
use crate::work::Progress;

/// The records of a recording. They can be walked any number of times.
pub struct Records {
    pub(super) endian: Endian,
    pub(super) files: Vec<DataFile>,
}

/// One file of records. `perf record --threads` writes several.
pub(super) struct DataFile {
    pub file: File,
    pub name: String,
    pub range: Range<u64>,
}

impl Records {
    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.range.end - file.range.start).sum()
    }

    /// Visits the records until `visit` has seen enough.
    pub fn walk(
        &self,
        progress: &Progress,
        mut visit: impl FnMut(&Record) -> ControlFlow<()>,
    ) -> anyhow::Result<()> {
        let mut walk = self.begin_walk(progress);
        let mut goes_on = true;
        while goes_on && !walk.is_finished() {
            walk.step(|record| goes_on = goes_on && visit(record).is_continue())?;
        }
        Ok(())
    }

    pub fn begin_walk<'a>(&'a self, progress: &'a Progress) -> Walk<'a> {
        self.walk_between(Boundary::START..Boundary::END, progress)
    }

    /// Walks a part of the recording. It reports damage unless the last record ends exactly at the
    /// end of `range`.
    pub fn walk_between<'a>(&'a self, range: Range<Boundary>, progress: &'a Progress) -> Walk<'a> {
        let clip = |(index, file): (usize, &'a DataFile)| {
            let offset = |boundary: Boundary| match boundary.file_index.cmp(&index) {
                Ordering::Less => file.range.start,
                Ordering::Equal => boundary.offset.clamp(file.range.start, file.range.end),
                Ordering::Greater => file.range.end,
            };
            Some((index, offset(range.start)..offset(range.end))).filter(|(_, it)| !it.is_empty())
        };
        let ranges = self.files.iter().enumerate().filter_map(clip).collect();
        let current = None;
        let damage = Vec::new();
        Walk { records: self, ranges, progress, current, read: 0, is_compressed: false, damage }
    }

    /// Guesses the start of a record soon after the first `bytes` of all files. Only a walk up to
    /// there can confirm it.
    pub fn guess_boundary(&self, mut bytes: u64) -> Option<Boundary> {
        /// This is twice the size of the largest record.
        const WINDOW_SIZE: u64 = 128 << 10;
        let mut files = self.files.iter().enumerate();
        let (file_index, DataFile { file, range, .. }) = loop {
            let (index, file) = files.next()?;
            match bytes.checked_sub(file.range.end - file.range.start) {
                Some(rest) => bytes = rest,
                None => break (index, file),
            }
        };
        let start = range.start + bytes / 8 * 8;
        let mut window = vec![0; WINDOW_SIZE.min(range.end - start) as usize];
        file.read_exact_at(&mut window, start).ok()?;
        let starts_records = |&at: &usize| Record::seem_to_fill(&window[at..], self.endian);
        let distance = (0..window.len() / 2).step_by(8).find(starts_records)?;
        Some(Boundary { file_index, offset: start + distance as u64 })
    }
}

/// A position between two records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Boundary {
    file_index: usize,
    offset: u64,
}

impl Boundary {
    pub const START: Self = Self { file_index: 0, offset: 0 };
    pub const END: Self = Self { file_index: usize::MAX, offset: 0 };
}

/// A walk over records, which can pause after any step.
pub struct Walk<'a> {
    records: &'a Records,
    /// The byte ranges that are not finished, each with the index of its file.
    ranges: VecDeque<(usize, Range<u64>)>,
    progress: &'a Progress,
    /// The read offset in the first range, and its splitter.
    current: Option<(u64, Splitter)>,
    /// The number of bytes read so far.
    pub read: u64,
    /// Whether the walk has met compressed records, which cannot be read without the ones before.
    pub is_compressed: bool,
    /// The damage that ended the reading of a file early.
    pub damage: Vec<Diagnostic>,
}

impl Walk<'_> {
    pub fn is_finished(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Returns the position at which another walk could continue this one.
    pub fn boundary(&self) -> Option<Boundary> {
        if self.is_compressed {
            return None;
        }
        let (file_index, range) = self.ranges.front()?;
        let offset = self.current.as_ref().map_or(Some(range.start), |it| it.1.next_record())?;
        Some(Boundary { file_index: *file_index, offset })
    }

    /// Visits the records of the next window.
    #[inline]
    pub fn step(&mut self, mut visit: impl FnMut(&Record)) -> anyhow::Result<()> {
        let Some((file_index, range)) = self.ranges.front() else { return Ok(()) };
        let DataFile { file, name, .. } = &self.records.files[*file_index];
        let (position, splitter) = (self.current)
            .get_or_insert_with(|| (range.start, Splitter::new(self.records.endian, range.start)));
        let start = *position;
        *position += splitter.skip_payload(range.end - start);
        let room = splitter.room();
        let len = (range.end - *position).min(room.len() as u64) as usize;
        (file.read_exact_at(&mut room[..len], *position))
            .with_context(|| format!("cannot read {name} at offset {position}"))?;
        *position += len as u64;
        let read = *position - start;
        let is_last = *position == range.end;
        let outcome = splitter.take(len, &mut visit);
        self.is_compressed |= splitter.is_compressed();
        if is_last || outcome.is_err() {
            let damage = outcome.and_then(|()| splitter.end()).err();
            self.damage.extend(damage.map(|damage| damage.of_file(name)));
            self.ranges.pop_front();
            self.current = None;
        }
        self.read += read;
        Ok(self.progress.advance(read)?)
    }
}
