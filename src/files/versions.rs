//! Tells apart the contents that one inode had during a recording.
//!
//! `cp` overwrites a program in place. On overlayfs, which records no generation, a new file also
//! gets the number of a deleted one. The mappings of both versions then have the same inode, and
//! only their times differ.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::finder::entries_of;
use super::{Finder, RecordedInode, Wanted, open_regular};
use crate::model::Time;

/// perf's clock may drift from the time of day by one part in this many.
const DRIFT_DIVISOR: u64 = 1000;
/// File times are taken from a clock that ticks at least this often, in nanoseconds.
const FILE_CLOCK_TICK: u64 = 10_000_000;

#[derive(Default)]
pub struct Versions {
    /// For each inode, the start time of each later version, in order. A mapping made at or after
    /// that time has that version.
    starts: FxHashMap<RecordedInode, Vec<Time>>,
}

impl Versions {
    /// `mappings` are in order of time. `times` spans the records that have a time, and its start
    /// stands in for the time of a mapping that was there before perf attached.
    pub fn update<'a>(
        &mut self,
        finder: &Finder,
        mappings: impl Iterator<Item = (Time, &'a Path, RecordedInode)>,
        times: RangeInclusive<Time>,
    ) {
        let stored = finder.stored_versions();
        for (time, path, inode) in mappings {
            if !stored.is_empty()
                && let Some(starts) = stored.get(&inode.to_string())
            {
                self.starts.insert(inode, starts.clone());
            }
            self.starts.entry(inode).or_insert_with(|| {
                let written = finder.time_of_writing(path, inode, &times);
                let first_mapped = time.max(*times.start());
                Vec::from_iter(written.filter(|&written| written > first_mapped))
            });
        }
    }

    /// The version of `inode` that a mapping made at `time` has.
    pub fn at(&self, inode: RecordedInode, time: Time) -> RecordedInode {
        let starts = self.starts.get(&inode).map_or(&[][..], Vec::as_slice);
        let (begun, later) = starts.split_at(starts.partition_point(|&start| start <= time));
        let mut version = inode;
        version.since = begun.last().copied();
        version.is_overwritten = !later.is_empty();
        version
    }
}

impl Finder {
    /// The later versions that the recorder has seen, by the name of their inode's entry.
    fn stored_versions(&self) -> FxHashMap<String, Vec<Time>> {
        let entries = self.store().map(|store| entries_of(&store, |name| name.contains('@')));
        let mut versions = FxHashMap::<String, Vec<Time>>::default();
        for entry in entries.unwrap_or_default() {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if let Some((inode, since)) = name.split_once('@')
                && let Ok(since) = since.parse()
            {
                versions.entry(inode.into()).or_default().push(Time(since));
            }
        }
        versions.values_mut().for_each(|starts| starts.sort());
        versions
    }

    /// If the file at `path` has `inode` and was written during the recording, returns the earliest
    /// time at which that can have been. Returns `None` if the recorder has kept a copy of the
    /// file.
    fn time_of_writing(
        &self,
        path: &Path,
        inode: RecordedInode,
        times: &RangeInclusive<Time>,
    ) -> Option<Time> {
        let path = self.host.path(path)?;
        let status = path.metadata().ok()?;
        let written = status.modified().ok().max(status.created().ok())?;
        // The recording's creation time is used, since a later `touch` does not change it.
        let started = self.recording.metadata().ok()?.created().ok()?;
        let length = times.end().0.saturating_sub(times.start().0);
        let kept = self.stored_path(&Wanted { inode: Some(inode), ..Wanted::default() });
        if written.duration_since(started).ok()? > Duration::from_nanos(length)
            || self.is_unpacked
            || kept.is_some_and(|entry| entry.exists())
            || !inode.is(&open_regular(&path).ok()?)
        {
            return None;
        }
        let age = u64::try_from(self.finished?.duration_since(written).ok()?.as_nanos()).ok()?;
        times.end().0.checked_sub(age + age / DRIFT_DIVISOR + FILE_CLOCK_TICK).map(Time)
    }
}
