//! Loads a recording that is all there. It is walked twice: to survey it, and to take its samples.
//!
//! A big one is cut into a piece for each core. Where a record starts can only be guessed from the
//! middle of a file, so the survey also checks that each piece ends where the next begins.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::Watcher;
use super::heap::ReturnFreedBlocks;
use super::loader::Loader;
use super::lookup::{Completeness, Recording};
use super::samples::{Glance, Position, Reader};
use crate::perf::{Cut, Record, Records, Walk};
use crate::work::{Progress, parallel};

/// The first snapshot has the records in so many bytes.
const PREVIEW: u64 = 2 << 20;
/// A file of fewer previews is loaded before anyone could read one.
const LEAST_PREVIEWS: u64 = 8;
/// Between two snapshots, reading goes on for at least so many times as long as the first took.
const READING_PER_SNAPSHOT: u32 = 4;

/// How a file is shared out.
#[derive(Clone, Copy)]
pub struct Cutting {
    /// The bytes that are surveyed before the first cut.
    pub head: u64,
    pub pieces: u64,
}

impl Cutting {
    /// Each piece has tables of its own, which a small one would not repay.
    pub fn of(records: &Records) -> Self {
        const LEAST_PIECE: u64 = 8 << 20;
        Self { head: PREVIEW, pieces: (records.size() / LEAST_PIECE).min(parallel::cores() as u64) }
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
    survey_up_to(&mut loader, &mut survey, cutting.head)?;
    if let Some(watcher) = &mut watcher {
        let (read, unseen) = (survey.read, Progress::default());
        let mut head = Piece { walk: records.begin_walk(&unseen), position: Position(0) };
        let feed = |reader: &mut Reader| head.feed(reader, |walk| walk.read < read);
        (watcher.deliver)(loader.preview(feed, Completeness::Partial { read, total })?);
    }
    let mut starts = survey_in_pieces(&mut loader, &survey, (records, cutting), progress)?;
    if starts.is_empty() {
        survey_up_to(&mut loader, &mut survey, u64::MAX)?;
    }
    starts.truncate(if loader.needs_samples_in_order() { 0 } else { usize::MAX });
    starts.splice(..starts.len().min(1), [(Cut::START, Position(0))]);
    let piece =
        |(cuts, &(_, position))| Piece { walk: records.walk_between(cuts, progress), position };
    let cuts = Vec::from_iter(starts.iter().map(|start| start.0));
    let mut pieces = Vec::from_iter(between(&cuts).zip(&starts).map(piece));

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

/// From each of `cuts` to the next, and from the last to the end.
fn between(cuts: &[Cut]) -> impl Iterator<Item = Range<Cut>> {
    cuts.iter().zip(cuts.iter().skip(1).chain([&Cut::END])).map(|(&start, &end)| start..end)
}

fn survey_up_to(loader: &mut Loader, walk: &mut Walk, end: u64) -> anyhow::Result<()> {
    while !walk.is_finished() && walk.read < end {
        walk.step(|record| loader.survey(record))?;
    }
    loader.damage.append(&mut walk.damage);
    Ok(())
}

/// Surveys all that `head` has not come to, and returns where each piece starts. If that returns
/// none, nothing has been surveyed.
pub(super) fn survey_in_pieces(
    loader: &mut Loader,
    head: &Walk,
    (records, Cutting { pieces, .. }): (&Records, Cutting),
    progress: &Progress,
) -> anyhow::Result<Vec<(Cut, Position)>> {
    let Some(first) = head.cut().filter(|_| pieces > 1) else {
        return Ok(Vec::new());
    };
    let guesses =
        (1..pieces).filter_map(|piece| records.guess_cut(records.size() / pieces * piece));
    let mut cuts = Vec::from_iter(guesses.filter(|&cut| cut > first).chain([first]));
    cuts.sort_unstable();
    let events = &loader.metadata.events;
    let glances = parallel::each(between(&cuts), |cuts| {
        let is_last = cuts.end == Cut::END;
        let (mut walk, mut glance) = (records.walk_between(cuts, progress), Glance::default());
        loop {
            walk.step(
                #[inline(always)]
                |record| glance.add(record, events),
            )?;
            if walk.has_unpacked || glance.has_preamble || !is_last && !walk.damage.is_empty() {
                return anyhow::Ok(None);
            } else if walk.is_finished() {
                return Ok(Some((glance, walk.damage)));
            }
        }
    });
    let Some(glances) = glances.into_iter().collect::<anyhow::Result<Option<Vec<_>>>>()? else {
        progress.expect(2 * records.size());
        return Ok(Vec::new());
    };
    let take = |(cut, (mut glance, damage)): (Cut, (Glance, _))| {
        let start = (cut, loader.survey.position);
        Record::all_of(&glance.others, loader.metadata.endian()).for_each(|it| loader.survey(&it));
        loader.survey.add_samples_of(&mut glance);
        loader.look_again();
        loader.damage.extend::<Vec<_>>(damage);
        start
    };
    Ok(cuts.into_iter().zip(glances).map(take).collect())
}
