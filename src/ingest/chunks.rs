//! Splits a big file into a chunk for each core, and walks the chunks in parallel.
//!
//! In the middle of a file, the start of a record can only be guessed. So the scan also checks that
//! the last record of each chunk ends where the next chunk starts.

use std::ops::Range;

use super::loader::Loader;
use super::samples::{ChunkScan, Position, SampleParser};
use crate::model::Diagnostic;
use crate::perf::{Boundary, Events, Record, Records, Walk};
use crate::work::{Progress, parallel};

/// Each chunk has tables of its own, and for a smaller chunk they would cost more than they save.
const MIN_CHUNK_SIZE: u64 = 8 << 20;

/// Returns the number of chunks to split the file into.
pub fn count(records: &Records) -> u64 {
    (records.size() / MIN_CHUNK_SIZE).clamp(1, parallel::cores() as u64)
}

/// Guesses the starts of up to `count` chunks, of which the first starts at `first`.
pub fn guess_starts(records: &Records, first: Boundary, count: u64) -> Vec<Boundary> {
    let guesses = (1..count).filter_map(|n| records.guess_boundary(records.size() / count * n));
    let mut starts = Vec::from_iter(guesses.filter(|&start| start > first).chain([first]));
    starts.sort_unstable();
    starts
}

/// Returns the range of each chunk. The last one runs to the end of the file.
pub fn ranges(starts: &[Boundary]) -> impl Iterator<Item = Range<Boundary>> {
    let ends = starts.iter().skip(1).chain([&Boundary::END]);
    starts.iter().zip(ends).map(|(&start, &end)| start..end)
}

/// Reads the samples of a chunk that has been scanned. It can pause and continue.
pub struct ChunkReader<'a> {
    pub walk: Walk<'a>,
    position: Position,
}

impl<'a> ChunkReader<'a> {
    pub fn new(walk: Walk<'a>, position: Position) -> Self {
        Self { walk, position }
    }

    pub fn read_while(
        &mut self,
        parser: &mut SampleParser,
        goes_on: impl Fn(&Walk) -> bool,
    ) -> anyhow::Result<()> {
        let mut position = self.position;
        while !self.walk.is_finished() && goes_on(&self.walk) {
            self.walk.step(
                #[inline(always)]
                |record| parser.add(record, position.advance(record)),
            )?;
        }
        self.position = position;
        Ok(())
    }
}

/// The start and the position of each chunk. `None` means that the file cannot be split like that,
/// and that the loader's first pass is unchanged.
pub type Scanned = Option<Vec<(Boundary, Position)>>;

/// Does the first pass over the chunks at `starts`.
pub fn scan(
    loader: &mut Loader,
    records: &Records,
    starts: &[Boundary],
    progress: &Progress,
) -> anyhow::Result<Scanned> {
    let scan = |range| scan_chunk(records, range, progress, &loader.metadata.events, None);
    let scans = parallel::each(ranges(starts), scan).into_iter().collect::<Result<_, _>>()?;
    Ok(merge(loader, starts, scans))
}

/// Like [`scan`], but also reads the samples of each chunk into a shard.
pub fn scan_and_read(
    loader: &mut Loader,
    records: &Records,
    starts: &[Boundary],
    progress: &Progress,
) -> anyhow::Result<Scanned> {
    let scans = loader.read_chunks(&mut Vec::from_iter(ranges(starts)), |range, parser| {
        scan_chunk(records, range.clone(), progress, parser.events, Some(parser))
    })?;
    Ok(merge(loader, starts, scans))
}

/// Returns `None` if the chunk does not end between two records, or if it has records that depend
/// on an earlier chunk or that a later chunk depends on.
#[inline(always)]
fn scan_chunk(
    records: &Records,
    range: Range<Boundary>,
    progress: &Progress,
    events: &Events,
    mut parser: Option<&mut SampleParser>,
) -> anyhow::Result<Option<(ChunkScan, Vec<Diagnostic>)>> {
    let is_last = range.end == Boundary::END;
    let mut walk = records.walk_between(range, progress);
    let mut scan = ChunkScan::default();
    while !walk.is_finished() {
        walk.step(
            #[inline(always)]
            |record| {
                if let Some((event, sample)) = scan.add(record, events)
                    && let Some(parser) = &mut parser
                {
                    // Only a recording with times is read in one pass, so the position is not used.
                    parser.add_sample(record, event, sample, Position(0));
                }
            },
        )?;
        if walk.is_compressed || scan.adds_event || !is_last && !walk.damage.is_empty() {
            return Ok(None);
        }
    }
    Ok(Some((scan, walk.damage)))
}

/// Adds the scans to the loader's first pass, in the order of the file.
fn merge(
    loader: &mut Loader,
    starts: &[Boundary],
    scans: Vec<Option<(ChunkScan, Vec<Diagnostic>)>>,
) -> Scanned {
    let scans = scans.into_iter().collect::<Option<Vec<_>>>()?;
    let mut chunks = Vec::new();
    for (&start, (mut scan, damage)) in starts.iter().zip(scans) {
        chunks.push((start, loader.first_pass.position));
        for record in Record::all_of(&scan.other_records, loader.metadata.endian()) {
            loader.scan(&record);
        }
        loader.first_pass.add_samples_of(&mut scan);
        loader.damage.extend(damage);
    }
    loader.invalidate_map();
    Some(chunks)
}
