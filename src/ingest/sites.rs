//! From an address to its site. Each address is resolved once for each of its tenants.

use rustc_hash::FxHashMap;

use super::code::{Code, Hit, Viewpoint};
use super::functions::Functions;
use super::history::Span;
use super::memory::Memory;
use super::spaces::SpaceId;
use crate::model::{
    Address, FunctionId, KeyHash, Offset, RowIndex, Site, SiteId, SymbolId, Table, Time,
};

/// An address with the space that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub space: SpaceId,
    pub address: Address,
}

impl Frame {
    pub const TRUNCATED: Self = Self { space: SpaceId::TRUNCATED, address: Address(0) };

    /// The frame of the call that returns to `address`.
    #[inline]
    pub fn returning_to(address: Address, space: SpaceId) -> Self {
        Self { space, address: Address(address.0.wrapping_sub(1)) }
    }
}

pub struct Sites<'a> {
    pub memory: &'a Memory,
    pub functions: Functions,
    pub table: Table<SiteId, Site>,
    index: RowIndex<SiteId>,
    /// The last answer for each address, and when it holds.
    known: Table<SpaceId, FxHashMap<Address, (SiteId, Span)>>,
}

impl<'a> Sites<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        let known = Table::filled(FxHashMap::default(), memory.spaces.all.len());
        let (functions, table, index) = Default::default();
        Self { memory, functions, table, index, known }
    }

    #[inline]
    pub fn at(&mut self, frame: Frame, time: Time) -> SiteId {
        self.lasting(frame, time).0
    }

    /// The site, and the times at which the frame is there.
    #[inline]
    pub fn lasting(&mut self, frame: Frame, time: Time) -> (SiteId, Span) {
        match self.known[frame.space].get(&frame.address) {
            Some(&(site, span)) if span.contains(time) => (site, span),
            _ => self.resolve(frame, time),
        }
    }

    #[inline(never)]
    fn resolve(&mut self, Frame { space, address }: Frame, time: Time) -> (SiteId, Span) {
        let (viewpoint, mut span) = (Viewpoint { space, time }, Span::ALWAYS);
        let hit = self.memory.find(viewpoint, address, &mut span);
        let function = self.functions.id(hit, viewpoint, self.memory);
        let id = self.id(self.within(function, hit, address));
        self.known[space].insert(address, (id, span));
        (id, span)
    }

    /// The site of `address`, which was found to be in `hit`.
    #[inline]
    pub fn within(&self, function: FunctionId, hit: Hit, address: Address) -> Site {
        let offset = address.within(hit.start, self.functions.table[function].size);
        Site { function, offset: offset.unwrap_or_default() }
    }

    #[inline]
    fn id(&mut self, site: Site) -> SiteId {
        let table = &mut self.table;
        let id = self.index.find_or(KeyHash::of(site), |id| table[id] == site, table.next_id());
        table.put(id, || site);
        id
    }

    pub fn ids(&mut self, sites: &[Site]) -> impl Iterator<Item = SiteId> {
        sites.iter().enumerate().map(|(at, &site)| {
            self.index.look_ahead(&self.table, |n| sites.get(at + n).map(KeyHash::of));
            self.id(site)
        })
    }

    pub fn reserve(&mut self, more: usize) {
        self.index.reserve(more);
    }

    /// The function that `frame` is in, and how far into it.
    pub fn code(&mut self, frame: Frame, time: Time) -> (Code, Offset) {
        let site = self.at(frame, time);
        let Site { function, offset } = self.table[site];
        (self.functions.origins.all[function].code, offset)
    }

    pub fn symbol(&mut self, frame: Frame, time: Time) -> SymbolId {
        let site = self.at(frame, time);
        self.functions.table[self.table[site].function].symbol
    }
}
