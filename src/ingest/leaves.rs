//! The addresses at which samples were taken.
//!
//! Samples hop all over the code, and resolving their addresses as they come would miss the cache
//! in every table on the way. So addresses are only numbered at first, and resolved in their own
//! order afterwards.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::code::{Hit, Viewpoint};
use super::history::Span;
use super::memory::Memory;
use super::sites::{Frame, Sites};
use super::spaces::SpaceId;
use crate::model::{Address, SiteId, Time};
use crate::store::{KeyHash, RowIndex, Table, ids};
use crate::work::parallel::{self, Feed, Pass};

ids!(LeafId);

const BATCH: usize = 4096;

/// Ranges of the sorted leaves, each in one function.
type Hits = Vec<(Range<usize>, Hit)>;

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
    /// The number of each frame, which was sampled at its time.
    pub fn ids(&mut self, frames: &[(Frame, Time)]) -> impl Iterator<Item = LeafId> {
        frames.iter().enumerate().map(|(at, &(frame, time))| {
            self.index.look_ahead(&self.table, |n| Some(KeyHash::of(frames.get(at + n)?.0)));
            self.id(frame, time)
        })
    }

    #[inline]
    fn id(&mut self, frame: Frame, time: Time) -> LeafId {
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
        parallel::sort_by(&mut leaves, |a, b| a.frame().cmp(&b.frame()));
        let memory = sites.memory;
        let (contested, lasting) = parallel::pipeline(
            |pass| search(&leaves, memory, pass),
            |feed| number(feed, &leaves, sites),
        );
        LeafSites { lasting, contested }
    }
}

/// Passes on the leaves that were in one function all the time, and returns the others.
fn search(leaves: &[Leaf], memory: &Memory, pass: Pass<Hits>) -> FxHashMap<LeafId, Frame> {
    let (mut contested, mut hits) = (FxHashMap::default(), Hits::new());
    for (first, chunk) in (0..).step_by(BATCH).zip(leaves.chunks(BATCH)) {
        hits.clear();
        for (at, leaf) in (first..).zip(chunk) {
            let mut span = Span::ALWAYS;
            let hit = memory.find(leaf.viewpoint(), leaf.address, &mut span);
            match hits.last_mut() {
                _ if !span.contains(leaf.last) => _ = contested.insert(leaf.id, leaf.frame()),
                Some((run, last)) if run.end == at && *last == hit => run.end += 1,
                _ => hits.push((at..at + 1, hit)),
            }
        }
        pass(&mut hits);
    }
    contested
}

fn number(feed: Feed<Hits>, leaves: &[Leaf], sites: &mut Sites) -> Table<LeafId, SiteId> {
    sites.reserve(leaves.len());
    let (mut lasting, mut found) = (Table::filled(LeafSites::CONTESTED, leaves.len()), Vec::new());
    feed.for_each(|hits| {
        let runs = || hits.iter().map(|(run, hit)| (&leaves[run.clone()], *hit));
        found.clear();
        for (run, hit) in runs() {
            let earliest = run.iter().min_by_key(|leaf| leaf.first).unwrap_or(&run[0]);
            let function = sites.functions.id(hit, earliest.viewpoint(), sites.memory);
            found.extend(run.iter().map(|leaf| sites.within(function, hit, leaf.address)));
        }
        for (leaf, site) in runs().flat_map(|(run, _)| run).zip(sites.ids(&found)) {
            lasting[leaf.id] = site;
        }
    });
    lasting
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
