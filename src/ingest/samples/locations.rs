//! Finds the site of each address that the shards have seen.
//!
//! Samples jump all over the code, so resolving their addresses as they arrive would miss the cache
//! in every table on the way. Here the addresses are sorted first, and each is resolved once.

use std::cmp::Reverse;
use std::marker::PhantomData;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Sites;
use super::areas::{AREA_SIZE, Area, IpId};
use super::callers::CallerId;
use crate::ingest::owners::{AddressMap, Hit, Interval, Location, SpaceAtTime};
use crate::model::{SiteId, Time};
use crate::store::{Id, MaybeId, Table, ids};
use crate::work::parallel;

ids! {
    /// A row of [`Merged`].
    RowId,
    GroupId,
}

const ROWS_PER_CHUNK: usize = 256;

/// A row of a shard's table of addresses: an [`Area`] of sampled addresses, or the [`Interval`] in
/// which one caller was seen.
pub trait SeenAddresses: Copy + Sync {
    /// The id of one address in such a table.
    type Id: Copy;
    /// The number of addresses that a row covers.
    const SIZE: usize;

    /// Returns the index of the address's row, and its offset from the start of the row.
    fn split(id: Self::Id) -> (usize, u8);
    fn merge(&mut self, other: &Self);
    fn to_area(self) -> Area;
}

impl SeenAddresses for Area {
    type Id = IpId;
    const SIZE: usize = AREA_SIZE as usize;

    #[inline]
    fn split(id: IpId) -> (usize, u8) {
        let (area, offset) = id.split();
        (area.index(), offset)
    }

    fn merge(&mut self, other: &Self) {
        self.bits.iter_mut().zip(other.bits).for_each(|(own, other)| *own |= other);
        self.seen.widen(other.seen);
    }

    #[inline]
    fn to_area(self) -> Area {
        self
    }
}

impl SeenAddresses for Interval {
    type Id = CallerId;
    const SIZE: usize = 1;

    #[inline]
    fn split(id: CallerId) -> (usize, u8) {
        (id.index(), 0)
    }

    fn merge(&mut self, other: &Self) {
        self.widen(*other);
    }

    #[inline]
    fn to_area(self) -> Area {
        Area { bits: [1, 0, 0, 0], seen: self }
    }
}

/// The rows of all shards, sorted by their start and without duplicates.
pub struct Merged<S> {
    rows: Vec<(Location, S)>,
    /// For each shard, where its rows are in `rows`.
    row_ids: Vec<Vec<RowId>>,
}

impl<S: SeenAddresses> Merged<S> {
    pub fn new(shards: Vec<Vec<(Location, S)>>) -> Self {
        let mut order = Vec::with_capacity(shards.iter().map(Vec::len).sum());
        for (rows, shard) in shards.iter().zip(0u32..) {
            let starts = rows.iter().map(|&(start, _)| start).enumerate();
            order.extend(starts.map(|(row, it)| (it.space, it.address, shard, row as u32)));
        }
        order.sort_unstable_by_key(|&(space, address, ..)| {
            u128::from(space.0) << 64 | u128::from(address.0)
        });
        let mut row_ids = Vec::from_iter(shards.iter().map(|rows| vec![RowId(0); rows.len()]));
        let mut rows = Vec::<(Location, S)>::with_capacity(order.len());
        for (.., shard, row) in order {
            let (start, seen) = &shards[shard as usize][row as usize];
            match rows.last_mut() {
                Some((last_start, last)) if last_start == start => last.merge(seen),
                _ => rows.push((*start, *seen)),
            }
            row_ids[shard as usize][row as usize] = RowId::new(rows.len() - 1);
        }
        Self { rows, row_ids }
    }
}

/// Maps the address ids of all shards to sites.
pub struct LocationSites<S> {
    row_ids: Vec<Vec<RowId>>,
    starts: Table<RowId, Location>,
    /// Each row has [`Self::GROUPS_PER_ROW`] groups, in the order of the rows.
    groups: Table<GroupId, Group>,
    /// The sites of the groups whose site ids are not consecutive. A reused address has none.
    listed: Vec<MaybeId<SiteId>>,
    seen: PhantomData<S>,
}

/// The sites of 32 neighbouring addresses. They usually have consecutive ids, and need no list.
#[derive(Clone, Copy)]
struct Group {
    /// Has a bit for each address that was seen.
    bits: u32,
    /// The site of the first seen address or, with [`Self::LISTED`] set, its index in `listed`.
    first: u32,
}

impl Group {
    const LISTED: u32 = 1 << 31;

    fn new(bits: u32, sites: &[MaybeId<SiteId>], listed: &mut Vec<MaybeId<SiteId>>) -> Self {
        let first = sites.first().and_then(|site| site.get()).map_or(0, |site| site.0);
        let is_next = |(site, id): (&MaybeId<_>, _)| site.get() == Some(SiteId(id));
        if first < Self::LISTED && sites.iter().zip(first..).all(is_next) {
            return Self { bits, first };
        }
        let first = Self::LISTED | listed.len() as u32;
        listed.extend(sites);
        Self { bits, first }
    }
}

/// Consecutive seen addresses of one row that lie in the same function.
struct Run {
    count: usize,
    /// `None` if the addresses were reused for other code while the row was seen.
    function: Option<Hit>,
}

impl<S: SeenAddresses> LocationSites<S> {
    const GROUPS_PER_ROW: usize = S::SIZE.div_ceil(32);

    /// All cores search the address map. One thread hands out the ids, so that they are the same
    /// for any number of cores.
    pub fn new(Merged { rows, row_ids }: Merged<S>, sites: &mut Sites) -> Self {
        let map = sites.memory;
        let mut groups = Vec::with_capacity(Self::GROUPS_PER_ROW * rows.len());
        let mut listed = Vec::new();
        open_files(&rows, map);
        let mut row_sites = Vec::new();
        let search = |rows| (rows, find_runs(rows, map));
        parallel::in_order(rows.chunks(ROWS_PER_CHUNK), search, |(rows, runs)| {
            let mut runs = runs.into_iter();
            for &(start, seen) in rows {
                let area = seen.to_area();
                row_sites.clear();
                add_sites(start, &area, &mut runs, sites, &mut row_sites);
                let mut rest = &row_sites[..];
                let halves = area.bits.into_iter().flat_map(|it| [it as u32, (it >> 32) as u32]);
                for bits in halves.take(Self::GROUPS_PER_ROW) {
                    let group_sites;
                    (group_sites, rest) = rest.split_at(bits.count_ones() as usize);
                    groups.push(Group::new(bits, group_sites, &mut listed));
                }
            }
        });
        let starts = rows.iter().map(|&(start, _)| start).collect();
        Self { row_ids, starts, groups: groups.into(), listed, seen: PhantomData }
    }

    #[inline(always)]
    fn group_of(&self, shard: usize, id: S::Id) -> GroupId {
        let (row, offset) = S::split(id);
        let first = Self::GROUPS_PER_ROW * self.row_ids[shard][row].index();
        GroupId::new(first + usize::from(offset / 32))
    }

    #[inline(always)]
    fn site_in(&self, group: Group, id: S::Id) -> MaybeId<SiteId> {
        let (_, offset) = S::split(id);
        let site = group.first + (group.bits & !(u32::MAX << (offset % 32))).count_ones();
        match site.checked_sub(Group::LISTED) {
            Some(index) => self.listed[index as usize],
            None => Some(SiteId(site)).into(),
        }
    }

    /// Returns the site of each address, if the address is stable.
    pub fn stable_sites(&self, shard: usize, ids: &[S::Id]) -> Vec<MaybeId<SiteId>> {
        let groups = Vec::from_iter(ids.iter().map(|&id| self.group_of(shard, id)));
        let groups = self.groups.gather(&groups);
        groups.into_iter().zip(ids).map(|(group, &id)| self.site_in(group, id)).collect()
    }

    /// Returns the site of an address at `time`, and the interval in which that answer holds.
    #[inline]
    pub fn site_at(
        &self,
        shard: usize,
        id: S::Id,
        time: Time,
        sites: &mut Sites,
    ) -> (SiteId, Interval) {
        if let Some(site) = self.site_in(self.groups[self.group_of(shard, id)], id).get() {
            return (site, Interval::ALWAYS);
        }
        let (row, offset) = S::split(id);
        sites.at_with_interval(self.starts[self.row_ids[shard][row]].plus(offset), time)
    }
}

/// Reads the symbol tables of the most sampled files on several cores at once, by looking up one
/// address in each. In order of address, all cores would wait for the same file.
fn open_files<S: SeenAddresses>(rows: &[(Location, S)], map: &AddressMap) {
    const PROBES: usize = 256;
    let mut files = FxHashMap::default();
    for (start, seen) in rows.iter().step_by(rows.len() / PROBES + 1) {
        let area = seen.to_area();
        let address = start.plus(area.offsets().next().unwrap_or(0)).address;
        let space_at_time = SpaceAtTime { space: start.space, time: area.seen.first };
        if let Some(mapping) = map.images.mapping_at(space_at_time, address) {
            files.entry(mapping.owner.binary).or_insert((0, space_at_time, address)).0 += 1;
        }
    }
    // The file with the most sampled addresses is likely the biggest, and should not come last.
    let mut files = Vec::from_iter(files.into_values());
    files.sort_unstable_by_key(|&(probes, ..)| Reverse(probes));
    let open = |(_, space_at_time, address)| map.function_at(space_at_time, address);
    parallel::in_order(files.into_iter(), open, drop);
}

/// Appends the site of each seen address of `area` to `found`, and consumes the area's `runs`.
#[inline(always)]
fn add_sites(
    start: Location,
    area: &Area,
    runs: &mut impl Iterator<Item = Run>,
    sites: &mut Sites,
    found: &mut Vec<MaybeId<SiteId>>,
) {
    let space_at_time = SpaceAtTime { space: start.space, time: area.seen.first };
    let mut addresses = area.offsets().map(|offset| start.plus(offset).address).peekable();
    while addresses.peek().is_some()
        && let Some(run) = runs.next()
    {
        let function = run
            .function
            .map(|hit| (sites.functions.id(hit, space_at_time, sites.memory), hit.start));
        for address in addresses.by_ref().take(run.count) {
            let site = function.map(|(id, start)| sites.id(id, start, address, space_at_time));
            found.push(site.into());
        }
    }
}

/// The result of a search, which also holds for other `locations` and `times`.
struct Lookup {
    hit: Hit,
    locations: Range<Location>,
    times: Interval,
}

/// Finds the functions of all seen addresses in `rows`. A run never spans two rows.
fn find_runs<S: SeenAddresses>(rows: &[(Location, S)], map: &AddressMap) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    let mut last_lookup: Option<Lookup> = None;
    for &(start, seen) in rows {
        let area = seen.to_area();
        let space_at_time = SpaceAtTime { space: start.space, time: area.seen.first };
        let first_run = runs.len();
        for location in area.offsets().map(|offset| start.plus(offset)) {
            last_lookup.take_if(|last| {
                !last.locations.contains(&location) || !last.times.contains(space_at_time.time)
            });
            if last_lookup.is_some()
                && let Some(run) = runs[first_run..].last_mut()
            {
                run.count += 1;
                continue;
            }
            let lookup = last_lookup.get_or_insert_with(|| {
                let mut times = Interval::ALWAYS;
                let address = location.address;
                let hit = map.find(space_at_time, address, &mut times);
                // A function has few call sites, so for callers it does not pay to find its end.
                let end =
                    if S::SIZE > 1 { map.end_of_answer(space_at_time, address, hit) } else { None };
                let end = Location { address: end.unwrap_or(address), ..location };
                Lookup { hit, locations: location..end, times }
            });
            let function = lookup.times.contains(area.seen.last).then_some(lookup.hit);
            match runs[first_run..].last_mut() {
                Some(run) if run.function == function => run.count += 1,
                _ => runs.push(Run { count: 1, function }),
            }
        }
    }
    runs
}
