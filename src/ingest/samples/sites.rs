//! From a location to its site. Each location is resolved once for each of its owners.

use super::Functions;
use super::site_table::SiteTable;
use crate::ingest::owners::{AddressMap, CodeRef, Interval, Location, Viewpoint};
use crate::model::{Address, FunctionId, Offset, Site, SiteId, SymbolId, Time};
use crate::store::{Interner, Table, ids};

ids!(AnswerId);

pub struct Sites<'a> {
    pub memory: &'a AddressMap,
    pub functions: Functions,
    pub table: SiteTable,
    /// Where each site was seen. If that is wanted, no two locations share a site's id.
    pub addresses: Option<Table<SiteId, (Address, Viewpoint)>>,
    /// The last answer for each location, and when it holds.
    answers: Interner<AnswerId, Location, (SiteId, Interval)>,
}

impl<'a> Sites<'a> {
    pub fn new(memory: &'a AddressMap, functions: Functions) -> Self {
        let (table, addresses, answers) = Default::default();
        Self { memory, functions, table, addresses, answers }
    }

    #[inline]
    pub fn at(&mut self, location: Location, time: Time) -> SiteId {
        self.lasting(location, time).0
    }

    /// The site of `location` at `time`, and the times at which it is that.
    #[inline]
    pub fn lasting(&mut self, location: Location, time: Time) -> (SiteId, Interval) {
        match self.answers.entry(location) {
            (_, &mut answer) if answer.1.contains(time) => answer,
            (id, _) => self.resolve(id, time),
        }
    }

    #[inline(never)]
    fn resolve(&mut self, id: AnswerId, time: Time) -> (SiteId, Interval) {
        let (Location { space, address }, mut interval) = (self.answers[id], Interval::ALWAYS);
        let hit = self.memory.find(Viewpoint { space, time }, address, &mut interval);
        let function = self.functions.id(hit, Viewpoint { space, time }, self.memory);
        let answer = (self.id(function, hit.start, address, Viewpoint { space, time }), interval);
        self.answers.rows[id].1 = answer;
        answer
    }

    /// The site of `address`, in a function that lay at `start`.
    #[inline]
    pub fn id(
        &mut self,
        function: FunctionId,
        start: Address,
        address: Address,
        viewpoint: Viewpoint,
    ) -> SiteId {
        let offset = address.within(start, self.functions.table[function].size);
        let site = Site { function, offset: offset.unwrap_or_default() };
        let Some(addresses) = &mut self.addresses else { return self.table.id(site) };
        addresses.push((address, viewpoint));
        self.table.rows.push(site)
    }

    /// The function that `location` is in, and how far into it.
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
        self.functions.table[self.table[site].function].symbol
    }
}
