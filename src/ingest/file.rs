//! Loads a recording that is all there. It is walked twice: to survey it, and to take its samples.

use std::time::{Duration, Instant};

use super::Watcher;
use super::heap::ReturnFreedBlocks;
use super::loader::Loader;
use super::lookup::{Completeness, Recording};
use super::samples::{Position, Reader};
use crate::perf::{Records, Walk};
use crate::work::Progress;

/// The first snapshot has the records in so many bytes.
const PREVIEW: u64 = 2 << 20;
/// A file of fewer previews is loaded before anyone could read one.
const LEAST_PREVIEWS: u64 = 8;
/// Between two snapshots, reading goes on for at least so many times as long as the first took.
const READING_PER_SNAPSHOT: u32 = 4;

pub fn load(
    mut loader: Loader,
    records: &Records,
    progress: &Progress,
    mut watcher: Option<Watcher>,
) -> anyhow::Result<Recording> {
    let (_heap, total) = (ReturnFreedBlocks::begin(), records.size());
    progress.expect(2 * total);
    watcher.take_if(|_| total < LEAST_PREVIEWS * PREVIEW);
    let mut survey = records.begin_walk(progress);
    let mut survey_up_to = |loader: &mut Loader, end: u64| -> anyhow::Result<u64> {
        while !survey.is_finished() && survey.read < end {
            survey.step(|record| loader.survey(record))?;
        }
        loader.damage.append(&mut survey.damage);
        Ok(survey.read)
    };
    if let Some(watcher) = &mut watcher {
        let (read, unseen) = (survey_up_to(&mut loader, PREVIEW)?, Progress::default());
        let (mut walk, mut position) = (records.begin_walk(&unseen), Position(0));
        let feed =
            |reader: &mut Reader| feed(reader, &mut walk, &mut position, |walk| walk.read < read);
        (watcher.deliver)(loader.preview(feed, Completeness::Partial { read, total })?);
    }
    survey_up_to(&mut loader, u64::MAX)?;

    let (mut walk, mut position, mut cost) =
        (records.begin_walk(progress), Position(0), Duration::ZERO);
    loop {
        let (begun, first) = (Instant::now(), walk.read);
        let pause =
            watcher.as_ref().map(|watcher| watcher.pace.delay.max(cost * READING_PER_SNAPSHOT));
        loader.take(|reader| {
            feed(reader, &mut walk, &mut position, |walk| {
                walk.read <= first.max(PREVIEW) || pause.is_none_or(|pause| begun.elapsed() < pause)
            })
        })?;
        let Some(watcher) = watcher.as_mut().filter(|_| !walk.is_finished()) else {
            return loader.snapshot(Completeness::Whole);
        };
        let begun = Instant::now();
        let snapshot = loader.snapshot(Completeness::Partial { read: walk.read, total })?;
        cost = begun.elapsed();
        (watcher.deliver)(snapshot);
    }
}

fn feed(
    reader: &mut Reader,
    walk: &mut Walk,
    position: &mut Position,
    goes_on: impl Fn(&Walk) -> bool,
) -> anyhow::Result<()> {
    while !walk.is_finished() && goes_on(walk) {
        walk.step(|record| reader.add(record, position.advance(record)))?;
    }
    Ok(())
}
