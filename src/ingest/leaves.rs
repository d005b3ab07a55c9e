//! The addresses at which samples were taken.
//!
//! Samples hop all over the code, and resolving their addresses as they come would miss the cache
//! in every table on the way. So addresses are only numbered at first, and resolved in their own
//! order afterwards.

use rustc_hash::FxHashMap;

use super::code::{Hit, Viewpoint};
use super::history::Span;
use super::sites::{Frame, Sites};
use super::spaces::SpaceId;
use crate::model::{Address, KeyHash, RowIndex, SiteId, Table, Time, ids, parallel};

ids!(LeafId);

const BATCH: usize = 2048;

#[derive(Clone, Copy)]
struct Leaf {
    space: SpaceId,
    address: Address,
    id: LeafId,
    /// The times of its earliest and its latest sample.
    first: Time,
    last: Time,
}

impl Leaf {
    fn frame(&self) -> Frame {
        Frame { space: self.space, address: self.address }
    }

    fn viewpoint(&self) -> Viewpoint {
        Viewpoint { space: self.space, time: self.first }
    }
}

#[derive(Default)]
pub struct Leaves {
    table: Table<LeafId, Leaf>,
    index: RowIndex<LeafId>,
}

impl Leaves {
    /// `ahead` gives the frame that [`Self::id`] will get so many calls after the next.
    #[inline(always)]
    pub fn look_ahead(&self, ahead: impl Fn(usize) -> Option<Frame>) {
        self.index.look_ahead(&self.table, |distance| ahead(distance).map(KeyHash::of));
    }

    #[inline]
    pub fn id(&mut self, frame: Frame, time: Time) -> LeafId {
        let (table, Frame { space, address }) = (&mut self.table, frame);
        let id = self.index.find_or(
            KeyHash::of(frame),
            |id| table[id].frame() == frame,
            table.next_id(),
        );
        let leaf = table.put(id, || Leaf { space, address, id, first: time, last: time });
        (leaf.first, leaf.last) = (leaf.first.min(time), leaf.last.max(time));
        id
    }

    pub fn resolve(self, sites: &mut Sites) -> LeafSites {
        drop(self.index);
        let mut leaves = Vec::from(self.table);
        parallel::sort_by(&mut leaves, |a, b| (a.space, a.address).cmp(&(b.space, b.address)));
        sites.reserve(leaves.len());
        let mut lasting = Table::filled(LeafSites::CONTESTED, leaves.len());
        let mut contested = FxHashMap::default();
        let memory = sites.memory;
        let find = |leaf: &Leaf| {
            let mut span = Span::ALWAYS;
            let hit = memory.find(leaf.viewpoint(), leaf.address, &mut span);
            if !span.contains(leaf.last) {
                contested.insert(leaf.id, leaf.frame());
            }
            Some((*leaf, hit)).filter(|_| span.contains(leaf.last))
        };
        let search = |pass: parallel::Pass<Vec<(Leaf, Hit)>>| {
            let (mut batch, mut find) = (Vec::new(), find);
            for chunk in leaves.chunks(BATCH) {
                batch.clear();
                batch.extend(chunk.iter().filter_map(&mut find));
                pass(&mut batch);
            }
        };
        let mut found = Vec::new();
        parallel::pipeline(search, |batch| {
            found.clear();
            for run in batch.chunk_by(|a, b| a.1 == b.1) {
                let earliest = run.iter().min_by_key(|(leaf, _)| leaf.first).unwrap_or(&run[0]);
                let (viewpoint, hit) = (earliest.0.viewpoint(), earliest.1);
                let function = sites.functions.id(hit, viewpoint, memory);
                found.extend(run.iter().map(|(leaf, _)| sites.within(function, hit, leaf.address)));
            }
            for ((leaf, _), site) in batch.iter().zip(sites.ids(&found)) {
                lasting[leaf.id] = site;
            }
        });
        LeafSites { lasting, contested }
    }
}

pub struct LeafSites {
    lasting: Table<LeafId, SiteId>,
    /// The addresses that changed hands between two of their samples.
    contested: FxHashMap<LeafId, Frame>,
}

impl LeafSites {
    const CONTESTED: SiteId = SiteId(u32::MAX);

    /// The site of a sample that was taken in `leaf` at `time`.
    #[inline]
    pub fn at(&self, leaf: LeafId, time: impl FnOnce() -> Time, sites: &mut Sites) -> SiteId {
        match self.lasting[leaf] {
            Self::CONTESTED => sites.at(self.contested[&leaf], time()),
            site => site,
        }
    }
}
