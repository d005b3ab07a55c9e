//! Cuts a big file into a piece for each core, and surveys the pieces at once.
//!
//! Where a record starts can only be guessed from the middle of a file, so the survey also checks
//! that each piece ends where the next begins.

use std::ops::Range;

use super::loader::Loader;
use super::samples::{Glance, Position, Reader};
use crate::model::Diagnostic;
use crate::perf::{Cut, Events, Record, Records, Walk};
use crate::work::{Progress, parallel};

/// Into how many pieces to cut. Each has tables of its own, which a small one would not repay.
pub fn count(records: &Records) -> u64 {
    const LEAST_SIZE: u64 = 8 << 20;
    (records.size() / LEAST_SIZE).clamp(1, parallel::cores() as u64)
}

/// Where `count` pieces of all that follows `first` seem to start.
pub fn guess(records: &Records, first: Cut, count: u64) -> Vec<Cut> {
    let guesses = (1..count).filter_map(|piece| records.guess_cut(records.size() / count * piece));
    let mut cuts = Vec::from_iter(guesses.filter(|&cut| cut > first).chain([first]));
    cuts.sort_unstable();
    cuts
}

/// From each of `cuts` to the next, and from the last to the end.
pub fn between(cuts: &[Cut]) -> impl Iterator<Item = Range<Cut>> {
    cuts.iter().zip(cuts.iter().skip(1).chain([&Cut::END])).map(|(&start, &end)| start..end)
}

/// Surveys the pieces that start at `cuts`, and returns the position of each. If it `takes` their
/// samples too, they follow those of the first intake. `None` means that the file cannot be cut
/// there, and that nothing has been surveyed.
pub fn survey(
    loader: &mut Loader,
    records: &Records,
    cuts: &[Cut],
    takes: bool,
    progress: &Progress,
) -> anyhow::Result<Option<Vec<Position>>> {
    let piece = |cuts: Range<Cut>| (cuts.end == Cut::END, records.walk_between(cuts, progress));
    let mut pieces = Vec::from_iter(between(cuts).map(piece));
    let glances = if takes {
        loader.take_each(&mut pieces, |piece, reader| glance(piece, reader.events, Some(reader)))
    } else {
        parallel::each(&mut pieces, |piece| glance(piece, &loader.metadata.events, None))
    };
    let Some(glances) = glances.into_iter().collect::<anyhow::Result<Option<Vec<_>>>>()? else {
        return Ok(None);
    };
    let absorb = |(mut glance, damage): (Glance, Vec<Diagnostic>)| {
        let position = loader.survey.position;
        Record::all_of(&glance.others, loader.metadata.endian()).for_each(|it| loader.survey(&it));
        loader.survey.add_samples_of(&mut glance);
        loader.damage.extend(damage);
        position
    };
    let positions = glances.into_iter().map(absorb).collect();
    loader.look_again();
    Ok(Some(positions))
}

/// `None` if the piece does not end at a record, or if it or the next needs those before.
#[inline(always)]
fn glance(
    (is_last, walk): &mut (bool, Walk),
    events: &Events,
    mut reader: Option<&mut Reader>,
) -> anyhow::Result<Option<(Glance, Vec<Diagnostic>)>> {
    let mut glance = Glance::default();
    while !walk.is_finished() {
        walk.step(
            #[inline(always)]
            |record| {
                if let Some(sample) = glance.add(record, events)
                    && let Some(reader) = &mut reader
                {
                    reader.add_sample(record, sample, Position(0));
                }
            },
        )?;
        if walk.has_unpacked || glance.adds_event || !*is_last && !walk.damage.is_empty() {
            return Ok(None);
        }
    }
    Ok(Some((glance, std::mem::take(&mut walk.damage))))
}
