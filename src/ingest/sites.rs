//! From an address to its site. Each address is resolved once for each of its tenants.

use super::code::{Code, Hit, Viewpoint};
use super::functions::Functions;
use super::history::Span;
use super::memory::Memory;
use super::spaces::SpaceId;
use crate::model::{Address, FunctionId, Offset, Site, SiteId, SymbolId, Time};
use crate::store::{KeyHash, RowIndex, Table, ids};

ids!(KnownId);

/// An address with the space that it is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    pub space: SpaceId,
    pub address: Address,
}

impl Frame {
    pub const TRUNCATED: Self = Self { space: SpaceId::TRUNCATED, address: Address(0) };
    pub const MISSING_CALLER: Self = Self { space: SpaceId::MISSING_CALLER, address: Address(0) };

    /// The frame of the call that returns to `address`.
    #[inline]
    pub fn returning_to(address: Address, space: SpaceId) -> Self {
        Self { space, address: Address(address.0.wrapping_sub(1)) }
    }
}

/// The last answer for a frame, and when it holds.
struct Known {
    frame: Frame,
    site: SiteId,
    span: Span,
}

pub struct Sites<'a> {
    pub memory: &'a Memory,
    pub functions: Functions,
    pub table: Table<SiteId, Site>,
    index: RowIndex<SiteId>,
    known: Table<KnownId, Known>,
    known_index: RowIndex<KnownId>,
}

impl<'a> Sites<'a> {
    pub fn new(memory: &'a Memory) -> Self {
        let (functions, table, index, known, known_index) = Default::default();
        Self { memory, functions, table, index, known, known_index }
    }

    #[inline]
    pub fn at(&mut self, frame: Frame, time: Time) -> SiteId {
        let id = self.known_id(frame);
        self.lasting(id, time).0
    }

    /// The site of each frame at its time, and the times at which the frame is there.
    pub fn all_lasting(&mut self, frames: &[(Frame, Time)]) -> Vec<(SiteId, Span)> {
        let (mut answers, mut misses) = (Vec::with_capacity(frames.len()), Vec::new());
        for (at, &(frame, time)) in frames.iter().enumerate() {
            self.known_index.look_ahead(&self.known, |n| Some(KeyHash::of(frames.get(at + n)?.0)));
            let id = self.known_id(frame);
            let Known { site, span, .. } = self.known[id];
            if !span.contains(time) {
                misses.push((frame, time, at, id));
            }
            answers.push((site, span));
        }
        // Neighbouring addresses are found in neighbouring parts of every table.
        misses.sort_unstable();
        for (_, time, at, id) in misses {
            answers[at] = self.lasting(id, time);
        }
        answers
    }

    #[inline]
    fn known_id(&mut self, frame: Frame) -> KnownId {
        let known = &mut self.known;
        let matches = |id| known[id].frame == frame;
        let id = self.known_index.find_or(KeyHash::of(frame), matches, known.next_id());
        known.put(id, || Known { frame, site: SiteId::default(), span: Span::NEVER });
        id
    }

    #[inline]
    fn lasting(&mut self, id: KnownId, time: Time) -> (SiteId, Span) {
        let Known { frame, span, .. } = self.known[id];
        if !span.contains(time) {
            self.known[id] = self.resolve(frame, time);
        }
        (self.known[id].site, self.known[id].span)
    }

    #[inline(never)]
    fn resolve(&mut self, frame: Frame, time: Time) -> Known {
        let (viewpoint, mut span) = (Viewpoint { space: frame.space, time }, Span::ALWAYS);
        let hit = self.memory.find(viewpoint, frame.address, &mut span);
        let function = self.functions.id(hit, viewpoint, self.memory);
        Known { frame, site: self.id(self.within(function, hit, frame.address)), span }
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
        self.code_at(site)
    }

    pub fn code_at(&self, site: SiteId) -> (Code, Offset) {
        let Site { function, offset } = self.table[site];
        (self.functions.origins.all[function].code, offset)
    }

    pub fn symbol(&mut self, frame: Frame, time: Time) -> SymbolId {
        let site = self.at(frame, time);
        self.functions.table[self.table[site].function].symbol
    }
}
