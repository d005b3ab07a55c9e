//! From an address to its site. Each address is resolved once for each of its tenants.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::code::{Code, Viewpoint};
use super::functions::Functions;
use super::history::Span;
use super::memory::Memory;
use super::spaces::SpaceId;
use crate::model::{Address, Offset, Site, SiteId, SymbolId, Table, Time, ids};

ids!(SpanId);

/// Few spans differ, so caches hold their ids.
#[derive(Default)]
pub struct Spans {
    pub all: Table<SpanId, Span>,
    ids: FxHashMap<Span, SpanId>,
}

impl Spans {
    pub fn id(&mut self, span: Span) -> SpanId {
        *self.ids.entry(span).or_insert_with(|| self.all.push(span))
    }
}

/// An address with the space that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub spans: Spans,
    ids: HashTable<SiteId>,
    /// The last answer for each address, and when it holds.
    known: Table<SpaceId, FxHashMap<Address, (SiteId, SpanId)>>,
}

impl<'a> Sites<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        let known = Table::filled(FxHashMap::default(), memory.spaces.all.len());
        let (functions, table, spans, ids) = Default::default();
        Self { memory, functions, table, spans, ids, known }
    }

    #[inline]
    pub fn at(&mut self, frame: Frame, time: Time) -> SiteId {
        self.lasting(frame, time).0
    }

    /// The site, and the times at which the frame is there.
    #[inline]
    pub fn lasting(&mut self, frame: Frame, time: Time) -> (SiteId, Span) {
        let known = self.known[frame.space].get(&frame.address);
        match known.map(|&(site, span)| (site, self.spans.all[span])) {
            Some((site, span)) if span.contains(time) => (site, span),
            _ => self.resolve(frame, time),
        }
    }

    #[inline(never)]
    fn resolve(&mut self, Frame { space, address }: Frame, time: Time) -> (SiteId, Span) {
        let (viewpoint, mut span) = (Viewpoint { space, time }, Span::ALWAYS);
        let hit = self.memory.find(viewpoint, address, &mut span);
        let function = self.functions.id(hit, viewpoint, self.memory);
        let offset = address.within(hit.start, self.functions.table[function].size);
        let site = Site { function, offset: offset.unwrap_or_default() };

        let (table, hash) = (&mut self.table, |site: Site| FxBuildHasher.hash_one(site));
        let entry = self.ids.entry(hash(site), |&id| table[id] == site, |&id| hash(table[id]));
        let id = *entry.or_insert_with(|| table.push(site)).get();
        self.known[space].insert(address, (id, self.spans.id(span)));
        (id, span)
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
