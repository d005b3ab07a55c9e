//! Gives each site one id.

use std::ops::{Index, Range};

use rustc_hash::FxHashMap;

use crate::model::{FunctionId, Site, SiteId};
use crate::store::{Id, Table};

/// Most sites arrive sorted by function and offset. A binary search finds those, so they need no
/// hash index.
#[derive(Default)]
pub struct SiteTable {
    pub rows: Table<SiteId, Site>,
    /// For each function, the ids of its first sites, which are consecutive and sorted by offset.
    runs: Table<FunctionId, Range<u32>>,
    /// Indexes the sites that are in no run.
    others: FxHashMap<Site, SiteId>,
}

impl SiteTable {
    #[inline]
    pub fn id(&mut self, site: Site) -> SiteId {
        let next = self.rows.next_id().0;
        while self.runs.len() <= site.function.index() {
            self.runs.push(0..0);
        }
        let run = &mut self.runs[site.function];
        if run.start == run.end {
            *run = next..next;
        }
        let known = &self.rows.values().as_slice()[run.start as usize..run.end as usize];
        if run.end == next && known.last().is_none_or(|last| last.offset < site.offset) {
            run.end += 1;
            return self.rows.push(site);
        }
        match known.binary_search_by_key(&site.offset, |known| known.offset) {
            Ok(position) => SiteId(run.start + position as u32),
            Err(_) => *self.others.entry(site).or_insert_with(|| self.rows.push(site)),
        }
    }
}

impl Index<SiteId> for SiteTable {
    type Output = Site;

    #[inline]
    fn index(&self, id: SiteId) -> &Site {
        &self.rows[id]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Offset;

    #[test]
    fn a_site_has_one_id_in_whatever_order_it_comes() {
        let sites =
            [(2, 4), (2, 8), (2, 8), (2, 6), (2, 9), (0, 1), (2, 4), (0, 2), (2, 6), (2, 9)];
        let mut table = SiteTable::default();
        let ids =
            sites.map(|(id, at)| table.id(Site { function: FunctionId(id), offset: Offset(at) }));
        assert_eq!(ids.map(|id| id.0), [0, 1, 1, 2, 3, 4, 0, 5, 2, 3]);
    }
}
