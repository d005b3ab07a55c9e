//! Resolves one location at a time to its site, and caches the result for as long as it holds.

use super::Functions;
use super::site_table::SiteTable;
use crate::ingest::owners::{AddressMap, CodeRef, Interval, Location, SpaceAtTime};
use crate::model::{Address, FunctionId, Offset, Site, SiteId, SymbolId, Time};
use crate::store::{Interner, Table, ids};

ids!(CacheId);

pub struct Sites<'a> {
    pub memory: &'a AddressMap,
    pub functions: Functions,
    pub table: SiteTable,
    /// The address of each site, if addresses are wanted. Then two locations never share a site id.
    pub addresses: Option<Table<SiteId, (Address, SpaceAtTime)>>,
    /// The site that was last found for each location, and the interval in which it holds.
    cache: Interner<CacheId, Location, (SiteId, Interval)>,
}

impl<'a> Sites<'a> {
    pub fn new(memory: &'a AddressMap, functions: Functions) -> Self {
        Self {
            memory,
            functions,
            table: Default::default(),
            addresses: Default::default(),
            cache: Default::default(),
        }
    }

    #[inline]
    pub fn at(&mut self, location: Location, time: Time) -> SiteId {
        self.at_with_interval(location, time).0
    }

    /// Returns the site of `location` at `time`, and the interval in which that holds.
    #[inline]
    pub fn at_with_interval(&mut self, location: Location, time: Time) -> (SiteId, Interval) {
        match self.cache.entry(location) {
            (_, &mut cached) if cached.1.contains(time) => cached,
            (id, _) => self.resolve(id, time),
        }
    }

    #[inline(never)]
    fn resolve(&mut self, id: CacheId, time: Time) -> (SiteId, Interval) {
        let Location { space, address } = self.cache[id];
        let space_at_time = SpaceAtTime { space, time };
        let mut interval = Interval::ALWAYS;
        let hit = self.memory.find(space_at_time, address, &mut interval);
        let function = self.functions.id(hit, space_at_time, self.memory);
        let cached = (self.id(function, hit.start, address, space_at_time), interval);
        self.cache.rows[id].1 = cached;
        cached
    }

    /// Returns the site of `address` in `function`, which started at `start`.
    #[inline]
    pub fn id(
        &mut self,
        function: FunctionId,
        start: Address,
        address: Address,
        space_at_time: SpaceAtTime,
    ) -> SiteId {
        let offset = address.within(start, self.functions.table[function].size);
        let site = Site { function, offset: offset.unwrap_or_default() };
        let Some(addresses) = &mut self.addresses else { return self.table.id(site) };
        addresses.push((address, space_at_time));
        self.table.rows.push(site)
    }

    /// Returns the function at `location`, and the offset into it.
    pub fn code(&mut self, location: Location, time: Time) -> (CodeRef, Offset) {
        let site = self.at(location, time);
        self.code_at(site)
    }

    pub fn code_at(&self, site: SiteId) -> (CodeRef, Offset) {
        let Site { function, offset } = self.table[site];
        (self.functions.origins.all[function].code, offset)
    }

    pub fn symbol(&mut self, location: Location, time: Time) -> SymbolId {
        let site = self.at(location, time);
        self.functions.name_all(self.memory);
        self.functions.table[self.table[site].function].symbol
    }
}
