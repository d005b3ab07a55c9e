//! Copying one process's generated code into a jitdump: what its perf map names, and whatever else
//! its samples land in.
//!
//! A load (a `JIT_CODE_LOAD` record) is valid from its time on, until a later load covers the
//! address. So each load gets the time of its first sample, and never a time before the last sample
//! of the code that was there earlier.
//!
//! Code that a line of the perf map names is a [`NamedCopy`]. Other code is unannounced, and is
//! recovered as [`Stretch`]es: runs of instructions in which each falls through to the next.

mod announce;
mod dump;
mod entries;
mod functions;
mod graph;
mod memory;
mod named;
mod ranges;
mod recover;
mod store;
mod stretch;
#[cfg(test)]
mod tests;
mod unfinished;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::ops::Range;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::clock;
use crate::model::Pid;
use dump::{CopiedDump, StoredLoad};
use memory::ProcessMemory;
use named::NamedCopy;
use ranges::{EVERYWHERE, HasRange, RangeMap};
use stretch::Stretch;

/// How many of the latest changes to the mappings are kept.
const MAX_REMAPS: usize = 1024;
/// In a live view, code is forgotten after this many nanoseconds without a sample. It is copied
/// again if it gets another.
const MAX_IDLE_TIME: u64 = 10_000_000_000;
/// Named code is forgotten only while there are more copies than this.
const MAX_IDLE_NAMED: usize = 4096;

/// When the dump is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DumpReader {
    /// It is read after the recording, so functions are put together as late as possible.
    AtTheEnd,
    /// A live view gets the samples as they come, and needs their code first.
    Live,
}

#[derive(Clone, Copy)]
pub struct SampledAddress {
    pub time: u64,
    pub address: u64,
}

pub struct Copier {
    pid: Pid,
    memory: ProcessMemory,
    dump: CopiedDump,
    named: RangeMap<NamedCopy>,
    /// The address from which the next check of named copies goes on.
    next_check: u64,
    stretches: RangeMap<Stretch>,
    /// The names of perf map lines whose size was too small for their code, by address.
    short_lines: BTreeMap<u64, Box<str>>,
    /// The addresses that direct calls go to, and that are therefore entries of functions.
    call_targets: BTreeSet<u64>,
    /// The calls in named code whose targets have been noted, by their last bytes.
    named_calls: FxHashSet<u64>,
    /// When sampled bytes last did not look like code, by block of memory.
    refusals: FxHashMap<u64, u64>,
    replaced: RangeMap<Replaced>,
    /// The ranges that were made executable, each with its time. The latest comes last.
    remaps: VecDeque<(u64, Range<u64>)>,
    /// The live view has received the samples up to this time, so no load may be dated earlier.
    published: u64,
    /// A checksum of the recovered code that is not yet in the dump.
    unfinished_digest: u64,
}

/// Code that is in the dump, and no longer in the process.
#[derive(Clone)]
struct Replaced {
    range: Range<u64>,
    load: StoredLoad,
    /// The code was replaced at some time in this range.
    gone: Range<u64>,
    last_sample: u64,
}

impl HasRange for Replaced {
    fn range(&self) -> Range<u64> {
        self.range.clone()
    }
}

impl Copier {
    pub fn new(pid: Pid, folder: &Path, reader: DumpReader) -> Self {
        Self {
            pid,
            unfinished_digest: 0,
            memory: ProcessMemory::new(pid, reader == DumpReader::AtTheEnd),
            dump: CopiedDump::new(folder.join(format!("jit-{}.copied.dump", pid.0)), pid),
            named: RangeMap::default(),
            next_check: 0,
            stretches: RangeMap::default(),
            short_lines: BTreeMap::new(),
            call_targets: BTreeSet::new(),
            named_calls: FxHashSet::default(),
            refusals: FxHashMap::default(),
            replaced: RangeMap::default(),
            remaps: VecDeque::new(),
            published: 0,
        }
    }

    /// Whether the system forbids reading the process.
    pub fn is_forbidden(&self) -> bool {
        self.memory.is_forbidden
    }

    pub fn has_name_at(&self, address: u64) -> bool {
        self.named.at(address).is_some()
    }

    /// Closes the dump and the process's memory. They are opened again when they are needed.
    pub fn close_files(&mut self) -> io::Result<()> {
        self.memory.close();
        self.dump.close()
    }

    /// Notes that `range` was mapped, or made executable again.
    pub fn note_remap(&mut self, time: u64, range: Range<u64>) {
        self.memory.forget_mappings(&range);
        self.remaps.drain(..(self.remaps.len() + 1).saturating_sub(MAX_REMAPS));
        self.remaps.push_back((time, range));
    }

    /// The times within `window` at which `address` was remapped.
    fn remaps(&self, address: u64, window: Range<u64>) -> impl Iterator<Item = u64> {
        let since = self.remaps.iter().rev().take_while(move |(time, _)| *time >= window.start);
        since.filter(move |it| it.0 < window.end && it.1.contains(&address)).map(|it| it.0)
    }

    /// Notes that the process began to run another program at `time`.
    pub fn note_exec(&mut self, time: u64) -> io::Result<()> {
        self.finish()?;
        self.named.retain(|copy| copy.seen > time);
        self.stretches = RangeMap::default();
        self.short_lines.clear();
        self.replaced = RangeMap::default();
        self.call_targets.clear();
        self.named_calls = FxHashSet::default();
        self.memory.forget_mappings(&EVERYWHERE);
        Ok(())
    }

    /// Writes all known code to the dump.
    pub fn finish(&mut self) -> io::Result<()> {
        self.store(EVERYWHERE, |_| true)?;
        self.dump.flush()
    }

    /// Writes all known code for a live view that is about to get the samples up to `time`, and
    /// forgets the code that is idle.
    pub fn publish(&mut self, time: u64) -> io::Result<()> {
        self.finish()?;
        self.published = time + 1;
        let long_ago = clock::now().saturating_sub(MAX_IDLE_TIME);
        let is_recent = |it: &Stretch| it.sampled.is_some_and(|(_, last)| last > long_ago);
        let recent = self.stretches.overlapping(EVERYWHERE).filter(|it| is_recent(it));
        let loads: FxHashSet<_> = recent.filter_map(|it| it.stored).collect();
        self.stretches.retain(|it| it.stored.map_or(is_recent(it), |load| loads.contains(&load)));
        self.short_lines.retain(|&address, _| self.stretches.at(address).is_some());
        self.replaced.retain(|it| it.gone.end > long_ago);
        let mut idle = self.named.overlapping(EVERYWHERE).count().saturating_sub(MAX_IDLE_NAMED);
        self.named.retain(|it| {
            let is_dropped = idle > 0 && it.last_sample.max(it.seen) < long_ago;
            idle -= usize::from(is_dropped);
            !is_dropped
        });
        Ok(())
    }
}
