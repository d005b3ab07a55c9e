//! The sites of the locations that samples have.
//!
//! Samples hop all over the code, and resolving their addresses as they come would miss the cache
//! in every table on the way. Nor may it be known yet what lies there. So locations are only
//! numbered at first, and are resolved in their own order for each snapshot.

use super::Sites;
use super::leaves::{Area, AreaId, Areas, LeafId};
use crate::ingest::owners::{AddressMap, Hit, Interval, Location, Viewpoint};
use crate::model::{SiteId, Time};
use crate::store::{Id, Table, ids};
use crate::work::parallel;

ids! {
    /// An area of all intakes together. These are in the order of their starts.
    MergedId,
}

const AREAS_A_TURN: usize = 256;

pub struct LocationSites {
    /// By intake.
    merged: Vec<Table<AreaId, MergedId>>,
    starts: Table<MergedId, Location>,
    ranks: Table<MergedId, Ranks>,
    /// For each address of each area, in order.
    lasting: Vec<SiteId>,
}

/// Finds an address of an area in [`LocationSites::lasting`].
struct Ranks {
    bits: [u64; 4],
    /// Where those of each word begin.
    firsts: [u32; 4],
}

/// So many addresses in a row were in one function for as long as their area was seen, or else
/// each changed hands.
type Run = (usize, Option<Hit>);

impl LocationSites {
    const CONTESTED: SiteId = SiteId(u32::MAX);

    /// `areas` are those of each intake.
    pub fn new(areas: Vec<Areas>, sites: &mut Sites) -> Self {
        let (merged, all) = merge(areas);
        let (map, mut lasting, mut ranks) = (sites.memory, Vec::new(), Table::default());
        let search = |areas| (areas, search(areas, map));
        parallel::in_order(all.chunks(AREAS_A_TURN), search, |(areas, runs)| {
            let mut runs = runs.into_iter();
            for &(start, Area { bits, seen }) in areas {
                let mut next = lasting.len() as u32;
                let firsts = bits.map(u64::count_ones).map(|count| {
                    next += count;
                    next - count
                });
                ranks.push(Ranks { bits, firsts });
                let viewpoint = Viewpoint { space: start.space, time: seen.first };
                let mut addresses =
                    Area { bits, seen }.distances().map(|it| start.plus(it).address);
                while lasting.len() < next as usize
                    && let Some((count, hit)) = runs.next()
                {
                    let run = addresses.by_ref().take(count);
                    let Some(hit) = hit else {
                        lasting.extend(run.map(|_| Self::CONTESTED));
                        continue;
                    };
                    let function = sites.functions.id(hit, viewpoint, map);
                    lasting.extend(run.map(|address| sites.id(function, hit, address, viewpoint)));
                }
            }
        });
        Self { merged, starts: all.iter().map(|area| area.0).collect(), ranks, lasting }
    }

    /// The site that the location always had, if there is one.
    #[inline(always)]
    pub fn lasting(&self, intake: usize, location: LeafId) -> Option<SiteId> {
        let (area, distance) = location.split();
        let (ranks, word) = (&self.ranks[self.merged[intake][area]], usize::from(distance / 64));
        let before = (ranks.bits[word] & !(u64::MAX << (distance % 64))).count_ones();
        Some(self.lasting[(ranks.firsts[word] + before) as usize])
            .filter(|&it| it != Self::CONTESTED)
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
        match self.lasting(intake, location) {
            Some(site) => (site, Interval::ALWAYS),
            None => sites.lasting(self.starts[self.merged[intake][area]].plus(distance), time),
        }
    }
}

/// All areas in order, and where those of each intake are among them.
fn merge(areas: Vec<Areas>) -> (Vec<Table<AreaId, MergedId>>, Vec<(Location, Area)>) {
    let sorted = parallel::each(&areas, |areas| {
        let mut order = Vec::from_iter(areas.iter().map(|(id, area)| (area.0, id)));
        order.sort_unstable_by_key(|&(start, _)| start);
        order
    });
    let tag =
        |(intake, order): (usize, Vec<_>)| order.into_iter().map(move |it| (it, intake as u32));
    let mut order = Vec::from_iter(sorted.into_iter().enumerate().flat_map(tag));
    // This sort only merges the runs that it finds.
    order.sort_by_key(|&((start, _), _)| start);
    let mut merged = Vec::from_iter(areas.iter().map(|it| Table::filled(MergedId(0), it.len())));
    let mut all = Vec::<(Location, Area)>::new();
    for ((start, id), intake) in order {
        let area = &areas[intake as usize][id].1;
        match all.last_mut().filter(|last| last.0 == start) {
            Some((_, last)) => last.merge(area),
            None => all.push((start, *area)),
        }
        merged[intake as usize][id] = MergedId::new(all.len() - 1);
    }
    (merged, all)
}

/// No run goes on from one area into the next.
fn search(areas: &[(Location, Area)], map: &AddressMap) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    for (start, area) in areas {
        let (viewpoint, first) =
            (Viewpoint { space: start.space, time: area.seen.first }, runs.len());
        let mut known_until = None;
        for address in area.distances().map(|distance| start.plus(distance).address) {
            if let Some(run) = runs.last_mut().filter(|_| Some(address) < known_until) {
                run.0 += 1;
                continue;
            }
            let mut interval = Interval::ALWAYS;
            let hit = map.find(viewpoint, address, &mut interval);
            known_until = map.end_of_answer(viewpoint, address, hit);
            let hit = interval.contains(area.seen.last).then_some(hit);
            match runs[first..].last_mut() {
                Some((count, last)) if *last == hit => *count += 1,
                _ => runs.push((1, hit)),
            }
        }
    }
    runs
}
