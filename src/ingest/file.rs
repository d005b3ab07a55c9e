//! Loads a recording that is all there. It is walked to survey it, and again to take its samples,
//! unless one walk can do both.

use std::time::{Duration, Instant};

use super::heap::ReturnFreedBlocks;
use super::loader::Loader;
use super::lookup::{Completeness, Recording};
use super::samples::{Position, Reader};
use super::{Watcher, pieces};
use crate::perf::{Cut, Records, Walk};
use crate::work::Progress;

/// The first snapshot has about so many samples, or else those in so many bytes.
const PREVIEW_SAMPLES: u64 = 4096;
const PREVIEW: u64 = 2 << 20;
/// A file of fewer previews is loaded before anyone could read one.
const LEAST_PREVIEWS: u64 = 8;
/// A smaller file is loaded before its second snapshot would be due.
const LEAST_WATCHED: u64 = 256 << 20;
/// Between two snapshots, reading goes on for at least so many times as long as the first took.
const READING_PER_SNAPSHOT: u32 = 4;

/// How a file is shared out.
#[derive(Clone, Copy)]
pub struct Cutting {
    /// The most bytes that are surveyed before the first cut.
    pub head: u64,
    /// With none, the file is walked twice by one thread.
    pub pieces: u64,
}

impl Cutting {
    pub fn of(records: &Records) -> Self {
        Self { head: PREVIEW, pieces: pieces::count(records) }
    }
}

struct Piece<'a> {
    walk: Walk<'a>,
    position: Position,
}

impl Piece<'_> {
    fn feed(&mut self, reader: &mut Reader, goes_on: impl Fn(&Walk) -> bool) -> anyhow::Result<()> {
        let (walk, mut position) = (&mut self.walk, self.position);
        while !walk.is_finished() && goes_on(walk) {
            walk.step(
                #[inline(always)]
                |record| reader.add(record, position.advance(record)),
            )?;
        }
        self.position = position;
        Ok(())
    }
}

pub fn load(
    mut loader: Loader,
    (records, cutting): (&Records, Cutting),
    progress: &Progress,
    mut watcher: Option<Watcher>,
) -> anyhow::Result<Recording> {
    let (_heap, total) = (ReturnFreedBlocks::begin(), records.size());
    progress.expect(2 * total);
    watcher.take_if(|_| total < LEAST_PREVIEWS * PREVIEW);
    let mut survey = records.begin_walk(progress);
    let mut samples = 0;
    while !survey.is_finished() && survey.read < cutting.head && samples < PREVIEW_SAMPLES {
        survey.step(|record| {
            loader.survey(record);
            samples += u64::from(record.is_sample());
        })?;
    }
    loader.damage.append(&mut survey.damage);
    if let Some(watcher) = &mut watcher {
        let (read, unseen) = (survey.read, Progress::default());
        let mut head = Piece { walk: records.begin_walk(&unseen), position: Position(0) };
        let feed = |reader: &mut Reader| head.feed(reader, |walk| walk.read < read);
        (watcher.deliver)(loader.preview(feed, Completeness::Partial { read, total })?);
    }
    watcher.take_if(|_| total < LEAST_WATCHED);

    let mut starts = vec![(Cut::START, Position(0))];
    let mut positions = None;
    if let Some(first) = survey.cut().filter(|_| cutting.pieces > 0) {
        let cuts = pieces::guess(records, first, cutting.pieces);
        let takes = watcher.is_none() && loader.needs_no_map();
        if takes {
            progress.expect(total);
            let head = Piece {
                walk: records.walk_between(Cut::START..first, progress),
                position: Position(0),
            };
            let feed = |head: &mut Piece, reader: &mut Reader| head.feed(reader, |_| true);
            loader.take_each(&mut [head], feed).into_iter().collect::<anyhow::Result<()>>()?;
        }
        positions = pieces::survey(&mut loader, records, &cuts, takes, progress)?;
        if takes && positions.is_some() && loader.needs_no_map() {
            return loader.snapshot(Completeness::Whole);
        } else if takes || positions.is_none() {
            progress.expect(if positions.is_some() { total } else { 2 * total });
        }
        loader.drop_samples();
        let later = cuts.into_iter().zip(positions.iter().flatten().copied()).skip(1);
        starts.extend(later.filter(|_| !loader.needs_samples_in_order()));
    }
    if positions.is_none() {
        while !survey.is_finished() {
            survey.step(|record| loader.survey(record))?;
        }
        loader.damage.append(&mut survey.damage);
    }
    let (cuts, positions): (Vec<_>, Vec<_>) = starts.into_iter().unzip();
    let piece = |(cuts, position)| Piece { walk: records.walk_between(cuts, progress), position };
    take(loader, pieces::between(&cuts).zip(positions).map(piece).collect(), total, watcher)
}

/// The second walk.
fn take(
    mut loader: Loader,
    mut pieces: Vec<Piece>,
    total: u64,
    mut watcher: Option<Watcher>,
) -> anyhow::Result<Recording> {
    let mut cost = Duration::ZERO;
    loop {
        let begun = Instant::now();
        let pause =
            watcher.as_ref().map(|watcher| watcher.pace.delay.max(cost * READING_PER_SNAPSHOT));
        let feed = |piece: &mut Piece, reader: &mut Reader| {
            let first = piece.walk.read;
            piece.feed(reader, |walk| {
                walk.read <= first.max(PREVIEW) || pause.is_none_or(|pause| begun.elapsed() < pause)
            })
        };
        loader.take_each(&mut pieces, feed).into_iter().collect::<anyhow::Result<()>>()?;
        let is_finished = pieces.iter().all(|piece| piece.walk.is_finished());
        let Some(watcher) = watcher.as_mut().filter(|_| !is_finished) else {
            return loader.snapshot(Completeness::Whole);
        };
        let (begun, read) = (Instant::now(), pieces.iter().map(|piece| piece.walk.read).sum());
        let snapshot = loader.snapshot(Completeness::Partial { read, total })?;
        cost = begun.elapsed();
        (watcher.deliver)(snapshot);
    }
}
