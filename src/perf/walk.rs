//! Walks over the records of a recording in the order of its files, a window at a time.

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
        let (parts, endian) = (self.parts.as_slice(), self.endian);
        Walk { parts, endian, progress, place: None, read: 0, damage: Vec::new() }
    }
}

/// A walk that can be taken up again after any step.
pub struct Walk<'a> {
    /// Those that are not finished.
    parts: &'a [Part],
    endian: Endian,
    progress: &'a Progress,
    /// How far the first part is read.
    place: Option<(u64, Splitter)>,
    /// The bytes of all steps so far.
    pub read: u64,
    /// What kept it from reading more.
    pub damage: Vec<Diagnostic>,
}

impl Walk<'_> {
    pub fn is_finished(&self) -> bool {
        self.parts.is_empty()
    }

    /// Visits the records of the next window.
    #[inline]
    pub fn step(&mut self, mut visit: impl FnMut(&Record)) -> anyhow::Result<()> {
        let Some(Part { file, name, range }) = self.parts.first() else { return Ok(()) };
        let (position, splitter) = (self.place)
            .get_or_insert_with(|| (range.start, Splitter::new(self.endian, range.start)));
        let start = *position;
        *position += splitter.skip_payload(range.end - start);
        let room = splitter.room();
        let len = (range.end - *position).min(room.len() as u64) as usize;
        (file.read_exact_at(&mut room[..len], *position))
            .with_context(|| format!("cannot read {name} at offset {position}"))?;
        *position += len as u64;
        let (read, is_last) = (*position - start, *position == range.end);
        let taken = splitter.take(len, &mut visit);
        if is_last || taken.is_err() {
            let damage = taken.and_then(|()| splitter.end()).err();
            self.damage.extend(damage.map(|damage| damage.of_file(name)));
            (self.parts, self.place) = (&self.parts[1..], None);
        }
        self.read += read;
        Ok(self.progress.advance(read)?)
    }
}
