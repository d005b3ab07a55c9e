//! Loads a recording from a file. [`LoadPlan`] lists the ways to do that.

use std::time::{Duration, Instant};

use super::Watcher;
use super::chunks::{self, ChunkReader};
use super::heap::ReturnFreedBlocks;
use super::loader::Loader;
use super::lookup::{Completeness, Recording};
use super::samples::Position;
use crate::perf::{Boundary, Records, Walk};
use crate::work::Progress;

/// The head of a file is read first, by one thread. It ends at the first of these two limits.
const HEAD_SAMPLES: u64 = 4096;
const HEAD_SIZE: u64 = 2 << 20;
/// A smaller file is loaded before anyone could read a preview of its head.
const MIN_SIZE_FOR_PREVIEW: u64 = 8 * HEAD_SIZE;
/// A smaller file is loaded before a second snapshot would be due.
const MIN_SIZE_FOR_SNAPSHOTS: u64 = 256 << 20;
/// Between two snapshots, reading gets at least this many times as long as the last snapshot took.
const READING_PER_SNAPSHOT: u32 = 4;

/// How the file after its head is read. The boundaries are the starts of the chunks, which are read
/// by a thread each.
#[derive(Debug)]
pub enum LoadPlan {
    /// One pass scans the records and reads the samples. This is the fastest way.
    OnePass(Vec<Boundary>),
    /// The first pass scans the records, and the second reads the samples. That is needed if it takes
    /// the mappings to find a sample's callers, or if snapshots are shown while the file loads.
    TwoPass(Vec<Boundary>),
    /// Two passes over the whole file by one thread, for a file that cannot be split. The other plans
    /// fall back to this if a boundary turns out to be wrong.
    Serial,
}

pub fn load(
    loader: Loader,
    records: &Records,
    progress: &Progress,
    mut watcher: Option<Watcher>,
) -> anyhow::Result<Recording> {
    let _heap = ReturnFreedBlocks::begin();
    let mut file = FileLoader::new(loader, records, progress);
    file.scan_head()?;
    if let Some(watcher) = &mut watcher
        && records.size() >= MIN_SIZE_FOR_PREVIEW
    {
        (watcher.deliver)(file.preview()?);
    }
    if records.size() < MIN_SIZE_FOR_SNAPSHOTS {
        watcher = None;
    }
    let plan = file.plan(chunks::count(records), watcher.as_ref());
    file.run(plan, watcher)
}

pub struct FileLoader<'a> {
    loader: Loader,
    records: &'a Records,
    progress: &'a Progress,
    /// The first pass, as far as one thread has done it.
    walk: Walk<'a>,
}

impl<'a> FileLoader<'a> {
    pub fn new(loader: Loader, records: &'a Records, progress: &'a Progress) -> Self {
        progress.expect(2 * records.size());
        Self { loader, records, progress, walk: records.begin_walk(progress) }
    }

    fn scan_head(&mut self) -> anyhow::Result<()> {
        self.scan_while(|bytes, samples| bytes < HEAD_SIZE && samples < HEAD_SAMPLES)
    }

    /// Continues the first pass on this thread. `goes_on` gets the bytes and samples scanned so far.
    fn scan_while(&mut self, goes_on: impl Fn(u64, u64) -> bool) -> anyhow::Result<()> {
        let mut samples = 0;
        while !self.walk.is_finished() && goes_on(self.walk.read, samples) {
            self.walk.step(|record| {
                self.loader.scan(record);
                samples += u64::from(record.is_sample());
            })?;
        }
        self.loader.damage.append(&mut self.walk.damage);
        Ok(())
    }

    /// Makes a snapshot of the head.
    fn preview(&mut self) -> anyhow::Result<Recording> {
        let read = self.walk.read;
        let hidden_progress = Progress::default();
        let mut head = ChunkReader::new(self.records.begin_walk(&hidden_progress), Position(0));
        self.loader.preview(
            |parser| head.read_while(parser, |walk| walk.read < read),
            Completeness::Partial { read, total: self.records.size() },
        )
    }

    /// Chooses the plan, going by what the head has shown.
    pub fn plan(&self, chunk_count: u64, watcher: Option<&Watcher>) -> LoadPlan {
        let Some(head_end) = self.walk.boundary() else { return LoadPlan::Serial };
        let starts = chunks::guess_starts(self.records, head_end, chunk_count);
        if watcher.is_none() && self.loader.can_read_without_map() {
            LoadPlan::OnePass(starts)
        } else {
            LoadPlan::TwoPass(starts)
        }
    }

    pub fn run(mut self, plan: LoadPlan, watcher: Option<Watcher>) -> anyhow::Result<Recording> {
        let Self { records, progress, .. } = self;
        let scanned = match plan {
            LoadPlan::OnePass(starts) => {
                progress.expect(records.size());
                let head = records.walk_between(Boundary::START..starts[0], progress);
                let head = &mut [ChunkReader::new(head, Position(0))];
                self.loader.read_chunks(head, |head, parser| head.read_while(parser, |_| true))?;
                let scanned = chunks::scan_and_read(&mut self.loader, records, &starts, progress)?;
                // A later record may have shown that the samples need the map after all.
                if scanned.is_some() && self.loader.can_read_without_map() {
                    return self.loader.snapshot(Completeness::Whole);
                }
                self.loader.drop_samples();
                progress.expect(records.size());
                scanned
            }
            LoadPlan::TwoPass(starts) => {
                chunks::scan(&mut self.loader, records, &starts, progress)?
            }
            LoadPlan::Serial => None,
        };
        // The second pass reads the head as a part of the first chunk.
        let mut starts = vec![(Boundary::START, Position(0))];
        match scanned {
            Some(_) if self.loader.needs_samples_in_order() => {}
            Some(chunks) => starts.extend(&chunks[1..]),
            None => {
                progress.expect(2 * records.size() - self.walk.read);
                self.scan_while(|_, _| true)?;
            }
        }
        self.second_pass(starts, watcher)
    }

    /// Reads the samples of all chunks, and pauses for a snapshot whenever `watcher` is due one.
    fn second_pass(
        mut self,
        starts: Vec<(Boundary, Position)>,
        mut watcher: Option<Watcher>,
    ) -> anyhow::Result<Recording> {
        let (starts, positions): (Vec<_>, Vec<_>) = starts.into_iter().unzip();
        let walks = chunks::ranges(&starts).map(|it| self.records.walk_between(it, self.progress));
        let readers = walks.zip(positions).map(|(walk, position)| ChunkReader::new(walk, position));
        let mut readers = Vec::from_iter(readers);
        let mut snapshot_time = Duration::ZERO;
        loop {
            let min_delay = snapshot_time * READING_PER_SNAPSHOT;
            let due = watcher.as_ref().map(|it| Instant::now() + it.pace.delay.max(min_delay));
            self.loader.read_chunks(&mut readers, |reader, parser| {
                // Each round reads something, and the first reads more than the preview had.
                let min_read = reader.walk.read.max(HEAD_SIZE);
                reader.read_while(parser, |walk| {
                    walk.read <= min_read || due.is_none_or(|due| Instant::now() < due)
                })
            })?;
            let is_finished = readers.iter().all(|reader| reader.walk.is_finished());
            let (Some(watcher), false) = (&mut watcher, is_finished) else {
                return self.loader.snapshot(Completeness::Whole);
            };
            let started = Instant::now();
            let read = readers.iter().map(|reader| reader.walk.read).sum();
            let total = self.records.size();
            let snapshot = self.loader.snapshot(Completeness::Partial { read, total })?;
            snapshot_time = started.elapsed();
            (watcher.deliver)(snapshot);
        }
    }
}
