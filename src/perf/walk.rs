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
    pub(super) parts: Vec<Part>,
}

/// Records that follow each other in one file. `perf record --threads` writes several.
pub(super) struct Part {
    pub file: File,
    pub name: String,
    pub range: Range<u64>,
}

impl Records {
    pub fn size(&self) -> u64 {
        self.parts.iter().map(|part| part.range.end - part.range.start).sum()
    }

    /// Visits the records until `visit` has seen enough.
    pub fn walk(
        &self,
        progress: &Progress,
        mut visit: impl FnMut(&Record) -> ControlFlow<()>,
    ) -> anyhow::Result<()> {
        let (mut walk, mut goes_on) = (self.begin_walk(progress), true);
        while goes_on && !walk.is_finished() {
            walk.step(|record| goes_on = goes_on && visit(record).is_continue())?;
        }
        Ok(())
    }

    pub fn begin_walk<'a>(&'a self, progress: &'a Progress) -> Walk<'a> {
        self.walk_between(Boundary::START..Boundary::END, progress)
    }

    /// It finds damage unless the last record ends just at the end of `cuts`.
    pub fn walk_between<'a>(&'a self, cuts: Range<Boundary>, progress: &'a Progress) -> Walk<'a> {
        let clip = |(index, part): (usize, &'a Part)| {
            let offset = |cut: Boundary| match cut.part.cmp(&index) {
                Ordering::Less => part.range.start,
                Ordering::Equal => cut.offset.clamp(part.range.start, part.range.end),
                Ordering::Greater => part.range.end,
            };
            Some((index, offset(cuts.start)..offset(cuts.end))).filter(|(_, it)| !it.is_empty())
        };
        let stretches = self.parts.iter().enumerate().filter_map(clip).collect();
        let (place, damage) = (None, Vec::new());
        Walk { records: self, stretches, progress, place, read: 0, is_compressed: false, damage }
    }

    /// Where a record seems to start, soon after the first `bytes` of all parts. Only a walk up to
    /// there can tell whether one does.
    pub fn guess_boundary(&self, mut bytes: u64) -> Option<Boundary> {
        /// Twice the largest record.
        const SEEN: u64 = 128 << 10;
        let (part, Part { file, range, .. }) =
            self.parts.iter().enumerate().find(|(_, part)| {
                bytes
                    .checked_sub(part.range.end - part.range.start)
                    .map(|rest| bytes = rest)
                    .is_none()
            })?;
        let start = range.start + bytes / 8 * 8;
        let mut window = vec![0; SEEN.min(range.end - start) as usize];
        file.read_exact_at(&mut window, start).ok()?;
        let starts_records = |&at: &usize| Record::seem_to_fill(&window[at..], self.endian);
        let distance = (0..window.len() / 2).step_by(8).find(starts_records)?;
        Some(Boundary { part, offset: start + distance as u64 })
    }
}

/// A place between two records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Boundary {
    part: usize,
    offset: u64,
}

impl Boundary {
    pub const START: Self = Self { part: 0, offset: 0 };
    pub const END: Self = Self { part: usize::MAX, offset: 0 };
}

/// A walk that can be taken up again after any step.
pub struct Walk<'a> {
    records: &'a Records,
    /// Those that are not finished, each with the index of its part.
    stretches: VecDeque<(usize, Range<u64>)>,
    progress: &'a Progress,
    /// How far the first stretch is read.
    place: Option<(u64, Splitter)>,
    /// The bytes of all steps so far.
    pub read: u64,
    /// Whether it has met compressed records, which cannot be read without those before.
    pub is_compressed: bool,
    /// What kept it from reading more.
    pub damage: Vec<Diagnostic>,
}

impl Walk<'_> {
    pub fn is_finished(&self) -> bool {
        self.stretches.is_empty()
    }

    /// Where another walk could go on in its place.
    pub fn boundary(&self) -> Option<Boundary> {
        let (part, range) = self.stretches.front().filter(|_| !self.is_compressed)?;
        let offset = self.place.as_ref().map_or(Some(range.start), |it| it.1.next_record())?;
        Some(Boundary { part: *part, offset })
    }

    /// Visits the records of the next window.
    #[inline]
    pub fn step(&mut self, mut visit: impl FnMut(&Record)) -> anyhow::Result<()> {
        let Some((part, range)) = self.stretches.front() else { return Ok(()) };
        let Part { file, name, .. } = &self.records.parts[*part];
        let (position, splitter) = (self.place)
            .get_or_insert_with(|| (range.start, Splitter::new(self.records.endian, range.start)));
        let start = *position;
        *position += splitter.skip_payload(range.end - start);
        let room = splitter.room();
        let len = (range.end - *position).min(room.len() as u64) as usize;
        (file.read_exact_at(&mut room[..len], *position))
            .with_context(|| format!("cannot read {name} at offset {position}"))?;
        *position += len as u64;
        let (read, is_last) = (*position - start, *position == range.end);
        let taken = splitter.take(len, &mut visit);
        self.is_compressed |= splitter.is_compressed();
        if is_last || taken.is_err() {
            let damage = taken.and_then(|()| splitter.end()).err();
            self.damage.extend(damage.map(|damage| damage.of_file(name)));
            self.stretches.pop_front();
            self.place = None;
        }
        self.read += read;
        Ok(self.progress.advance(read)?)
    }
}
