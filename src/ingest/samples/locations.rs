//! The sites of the locations that samples have.
//!
//! Samples hop all over the code, and resolving their addresses as they come would miss the cache
//! in every table on the way. Nor may it be known yet what lies there. So locations are only
//! numbered at first, and are resolved in their own order for each snapshot.

use std::ops::Range;

use super::Sites;
use super::leaves::{AreaId, LeafId, Sighting};
use super::merged::{Merged, MergedId};
use crate::ingest::owners::{AddressMap, Hit, Interval, Location, Viewpoint};
use crate::model::{SiteId, Time};
use crate::store::{Id, OPEN, Table, ids};
use crate::work::parallel;

ids!(WordId);

const AREAS_A_TURN: usize = 256;

pub struct LocationSites {
    /// By intake.
    merged: Vec<Table<AreaId, MergedId>>,
    starts: Table<MergedId, Location>,
    /// So many for each area.
    area_words: usize,
    words: Table<WordId, Word>,
    /// The sites of the words whose sites do not follow each other.
    listed: Vec<SiteId>,
}

/// 32 addresses.
#[derive(Clone, Copy)]
struct Word {
    /// One for each that was seen.
    bits: u32,
    /// The site of the first of those or, with [`Self::LISTED`], where that is listed.
    first: u32,
}

impl Word {
    const LISTED: u32 = 1 << 31;
}

/// So many addresses in a row were in one function for as long as their area was seen, or else
/// each changed hands.
type Run = (usize, Option<Hit>);

impl LocationSites {
    pub const CONTESTED: SiteId = SiteId(OPEN);

    pub fn new<S: Sighting>(Merged { ids: merged, all }: Merged<S>, sites: &mut Sites) -> Self {
        let (map, mut listed, mut found) = (sites.memory, Vec::new(), Vec::new());
        let area_words = S::SIZE.div_ceil(32);
        let mut words = Vec::with_capacity(area_words * all.len());
        let search = |areas| (areas, search(areas, map));
        parallel::in_order(all.chunks(AREAS_A_TURN), search, |(areas, runs)| {
            let mut runs = runs.into_iter();
            for (start, area) in areas.iter().map(|&(start, it)| (start, it.area())) {
                let viewpoint = Viewpoint { space: start.space, time: area.seen.first };
                let mut addresses = area.distances().map(|it| start.plus(it).address).peekable();
                found.clear();
                while addresses.peek().is_some()
                    && let Some((count, hit)) = runs.next()
                {
                    let function =
                        hit.map(|hit| (sites.functions.id(hit, viewpoint, map), hit.start));
                    for address in addresses.by_ref().take(count) {
                        let site =
                            |(function, start)| sites.id(function, start, address, viewpoint);
                        found.push(function.map_or(Self::CONTESTED, site));
                    }
                }
                let mut rest = &found[..];
                let halves = area.bits.into_iter().flat_map(|it| [it as u32, (it >> 32) as u32]);
                for bits in halves.take(area_words) {
                    let own;
                    (own, rest) = rest.split_at(bits.count_ones() as usize);
                    let mut first = own.first().map_or(0, |site| site.0);
                    if first >= Word::LISTED
                        || !own.iter().zip(first..).all(|(site, id)| site.0 == id)
                    {
                        first = Word::LISTED | listed.len() as u32;
                        listed.extend(own);
                    }
                    words.push(Word { bits, first });
                }
            }
        });
        Self {
            merged,
            starts: all.iter().map(|area| area.0).collect(),
            area_words,
            words: words.into(),
            listed,
        }
    }

    #[inline(always)]
    fn word_of(&self, intake: usize, location: LeafId) -> WordId {
        let (area, distance) = location.split();
        WordId::new(
            self.area_words * self.merged[intake][area].index() + usize::from(distance / 32),
        )
    }

    #[inline(always)]
    fn site_in(&self, Word { bits, first }: Word, location: LeafId) -> SiteId {
        let site = first + (bits & !(u32::MAX << (location.split().1 % 32))).count_ones();
        site.checked_sub(Word::LISTED).map_or(SiteId(site), |place| self.listed[place as usize])
    }

    /// The site that each of `locations` always had, or [`Self::CONTESTED`].
    pub fn lasting(&self, intake: usize, locations: &[LeafId]) -> Vec<SiteId> {
        let words = Vec::from_iter(locations.iter().map(|&it| self.word_of(intake, it)));
        self.words
            .gather(&words)
            .into_iter()
            .zip(locations)
            .map(|(word, &it)| self.site_in(word, it))
            .collect()
    }

    /// The site of the location at `time`, and the times at which it is that.
    #[inline]
    pub fn at(
        &self,
        intake: usize,
        location: LeafId,
        time: Time,
        sites: &mut Sites,
    ) -> (SiteId, Interval) {
        let (area, distance) = location.split();
        match self.site_in(self.words[self.word_of(intake, location)], location) {
            Self::CONTESTED => {
                sites.lasting(self.starts[self.merged[intake][area]].plus(distance), time)
            }
            site => (site, Interval::ALWAYS),
        }
    }
}

/// No run goes on from one area into the next.
fn search<S: Sighting>(areas: &[(Location, S)], map: &AddressMap) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    // The last answer, with the locations and the times for which it is known to hold.
    let mut known: Option<(Hit, Range<Location>, Interval)> = None;
    for (start, area) in areas.iter().map(|&(start, it)| (start, it.area())) {
        let (viewpoint, first) =
            (Viewpoint { space: start.space, time: area.seen.first }, runs.len());
        for location in area.distances().map(|distance| start.plus(distance)) {
            let is_stale = |(_, range, interval): &mut (_, Range<_>, Interval)| {
                !range.contains(&location) || !interval.contains(viewpoint.time)
            };
            let is_same = known.take_if(is_stale).is_none() && known.is_some();
            if let Some(run) = runs[first..].last_mut().filter(|_| is_same) {
                run.0 += 1;
                continue;
            }
            let &mut (hit, _, interval) = known.get_or_insert_with(|| {
                let mut interval = Interval::ALWAYS;
                let hit = map.find(viewpoint, location.address, &mut interval);
                // A function has few calls, so for those that would not pay.
                let end =
                    (S::SIZE > 1).then(|| map.end_of_answer(viewpoint, location.address, hit));
                let end = end.flatten().unwrap_or(location.address);
                (hit, location..Location { address: end, ..location }, interval)
            });
            let hit = interval.contains(area.seen.last).then_some(hit);
            match runs[first..].last_mut() {
                Some((count, last)) if *last == hit => *count += 1,
                _ => runs.push((1, hit)),
            }
        }
    }
    runs
}
