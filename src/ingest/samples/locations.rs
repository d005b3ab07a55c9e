//! The locations that samples have, and their sites.
//!
//! Samples hop all over the code, and resolving their addresses as they come would miss the cache
//! in every table on the way. Nor may it be known yet what lies there. So locations are only
//! numbered at first, and are resolved in their own order for each snapshot.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Sites;
use crate::ingest::owners::{AddressMap, Hit, Interval, Location, SpaceId, Viewpoint};
use crate::model::{Address, SiteId, Time};
use crate::store::{Interner, Table, ids};
use crate::work::parallel::{self, Feed, Pass};

ids!(LocationId);

/// With the times at which each was seen.
pub type Locations = Interner<LocationId, Location, Interval>;
pub type Sightings = Table<LocationId, (Location, Interval)>;

const BATCH: usize = 4096;

/// Ranges of the sorted sightings, each in one function.
type Hits = Vec<(Range<usize>, Hit)>;

/// As small as a row of [`Sightings`], whose memory it takes over.
#[derive(Clone, Copy)]
struct Sighting {
    space: SpaceId,
    address: Address,
    id: LocationId,
    seen: Interval,
}

impl Sighting {
    fn location(&self) -> Location {
        Location { space: self.space, address: self.address }
    }

    fn viewpoint(&self) -> Viewpoint {
        Viewpoint { space: self.space, time: self.seen.first }
    }
}

pub struct LocationSites {
    lasting: Table<LocationId, SiteId>,
    /// Those that changed hands between two of their samples.
    contested: FxHashMap<LocationId, Location>,
}

impl LocationSites {
    const CONTESTED: SiteId = SiteId(u32::MAX);

    pub fn new(sightings: Sightings, sites: &mut Sites) -> Self {
        let sighting = |((Location { space, address }, seen), id)| Sighting {
            space,
            address,
            id: LocationId(id),
            seen,
        };
        let mut sightings = Vec::from_iter(Vec::from(sightings).into_iter().zip(0..).map(sighting));
        parallel::sort_by(&mut sightings, |a, b| a.location().cmp(&b.location()));
        let map = sites.memory;
        let (contested, lasting) = parallel::pipeline(
            |pass| search(&sightings, map, pass),
            |feed| number(feed, &sightings, sites),
        );
        Self { lasting, contested }
    }

    /// The site that `location` always had, if there is one.
    #[inline]
    pub fn lasting(&self, location: LocationId) -> Option<SiteId> {
        Some(self.lasting[location]).filter(|&site| site != Self::CONTESTED)
    }

    /// The site of `location` at `time`, and the times at which it is that.
    #[inline]
    pub fn at(&self, location: LocationId, time: Time, sites: &mut Sites) -> (SiteId, Interval) {
        match self.lasting(location) {
            Some(site) => (site, Interval::ALWAYS),
            None => sites.lasting(self.contested[&location], time),
        }
    }
}

/// Passes on the sightings that were in one function all the time, and returns the others.
fn search(
    sightings: &[Sighting],
    map: &AddressMap,
    pass: Pass<Hits>,
) -> FxHashMap<LocationId, Location> {
    let (mut contested, mut hits) = (FxHashMap::default(), Hits::new());
    for (first, chunk) in (0..).step_by(BATCH).zip(sightings.chunks(BATCH)) {
        hits.clear();
        for (at, sighting) in (first..).zip(chunk) {
            let mut interval = Interval::ALWAYS;
            let hit = map.find(sighting.viewpoint(), sighting.address, &mut interval);
            match hits.last_mut() {
                _ if !interval.contains(sighting.seen.last) => {
                    _ = contested.insert(sighting.id, sighting.location())
                }
                Some((run, last)) if run.end == at && *last == hit => run.end += 1,
                _ => hits.push((at..at + 1, hit)),
            }
        }
        pass(&mut hits);
    }
    contested
}

fn number(
    feed: Feed<Hits>,
    sightings: &[Sighting],
    sites: &mut Sites,
) -> Table<LocationId, SiteId> {
    let (mut lasting, mut found) =
        (Table::filled(LocationSites::CONTESTED, sightings.len()), Vec::new());
    feed.for_each(|hits| {
        let runs = || hits.iter().map(|(run, hit)| (&sightings[run.clone()], *hit));
        found.clear();
        for (run, hit) in runs() {
            let earliest = run.iter().min_by_key(|sighting| sighting.seen.first).unwrap_or(&run[0]);
            let function = sites.functions.id(hit, earliest.viewpoint(), sites.memory);
            found.extend(run.iter().map(|at| (sites.within(function, hit, at.address), at)));
        }
        sites.ids(&found, |at| (at.address, at.viewpoint()), |at, site| lasting[at.id] = site);
    });
    lasting
}
