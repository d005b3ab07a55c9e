//! A hash index over the rows of a table that is too big for the processor's caches.
//!
//! A lookup misses the cache twice: once for the slot and once for the row.
//! [`RowIndex::look_ahead`] prefetches both for later lookups, which the standard hash tables
//! cannot do.

use std::hash::{BuildHasher, Hash};
use std::marker::PhantomData;

use rustc_hash::FxBuildHasher;

use super::prefetch::prefetch;
use super::{Id, Table};

/// A row is prefetched this many lookups ahead, and its slot twice as early.
pub(super) const PREFETCH_DISTANCE: usize = 12;

/// Marks an empty slot. No hash is odd, so no used slot has this value. It is not 0, because a
/// zeroed page would be read before it is written, and so fault twice.
const FREE: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub struct KeyHash(u32);

impl KeyHash {
    #[inline]
    pub fn of(key: impl Hash) -> Self {
        // 2^64 over the golden ratio.
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = FxBuildHasher.hash_one(key).wrapping_mul(SPREAD) >> 32;
        Self(hash as u32 & !1)
    }

    #[inline]
    fn get(self) -> u64 {
        self.0.into()
    }
}

/// Uses open addressing, and is at most five eighths full. Slots are ordered by hash, so growing is
/// a sequential copy that reads no row.
pub struct RowIndex<I> {
    /// Each slot has a hash in its upper half and a row id in its lower half, or is [`FREE`].
    slots: Vec<u64>,
    len: usize,
    id: PhantomData<I>,
}

impl<I: Id> RowIndex<I> {
    #[cold]
    fn grow(&mut self) {
        let size = 2 * self.slots.len();
        for slot in std::mem::replace(&mut self.slots, vec![FREE; size]) {
            if slot != FREE {
                let free = self.probe(slot >> 32, |_| false);
                self.slots[free] = slot;
            }
        }
    }

    /// Prefetches for later lookups. `hash_ahead(n)` returns the hash of the lookup that comes `n`
    /// after the next.
    #[inline(always)]
    pub fn look_ahead<T>(&self, rows: &Table<I, T>, hash_ahead: impl Fn(usize) -> Option<KeyHash>) {
        let slots = |hash: KeyHash| self.slots[self.home(hash.get())..].first_chunk::<2>();
        if let Some(slots) = hash_ahead(2 * PREFETCH_DISTANCE).and_then(slots) {
            prefetch(&slots[0]);
        }
        if let Some(hash) = hash_ahead(PREFETCH_DISTANCE)
            && let Some(&[first, second]) = slots(hash)
        {
            let slot = std::hint::select_unpredictable(first >> 32 == hash.get(), first, second);
            rows.prefetch(Self::row(slot));
        }
    }

    /// Finds the row that has `hash` and `matches`.
    #[inline]
    pub fn find(&self, hash: KeyHash, matches: impl Fn(I) -> bool) -> Option<I> {
        Some(self.slots[self.probe(hash.get(), matches)])
            .filter(|&slot| slot != FREE)
            .map(Self::row)
    }

    /// Like [`Self::find`], but inserts and returns `new` if there is no such row.
    #[inline(always)]
    pub fn find_or(&mut self, hash: KeyHash, matches: impl Fn(I) -> bool, new: I) -> I {
        if 8 * self.len >= 5 * self.slots.len() {
            self.grow();
        }
        let hash = hash.get();
        let position = self.probe(hash, matches);
        let slot = &mut self.slots[position];
        if *slot == FREE {
            *slot = hash << 32 | new.index() as u64;
            self.len += 1;
        }
        Self::row(*slot)
    }

    /// Returns the position of the row's slot, or of the free slot where it belongs.
    #[inline(always)]
    fn probe(&self, hash: u64, matches: impl Fn(I) -> bool) -> usize {
        let mut position = self.home(hash);
        loop {
            let slot = self.slots[position];
            if slot == FREE || slot >> 32 == hash && matches(Self::row(slot)) {
                return position;
            }
            position = if position + 1 == self.slots.len() { 0 } else { position + 1 };
        }
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        (hash.wrapping_mul(self.slots.len() as u64) >> 32) as usize
    }

    #[inline]
    fn row(slot: u64) -> I {
        I::new(slot as u32 as usize)
    }
}

impl<I> Default for RowIndex<I> {
    fn default() -> Self {
        Self { slots: vec![FREE; 16], len: 0, id: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::ids;

    ids!(Row);

    #[test]
    fn finds_each_row_again_even_where_hashes_agree() {
        let mut index = RowIndex::default();
        let mut rows = Table::<Row, u32>::default();
        for key in (0..1000).chain(0..1000) {
            let id = index.find_or(KeyHash::of(key / 3), |id| rows[id] == key, rows.next_id());
            rows.put(id, || key);
            assert_eq!(id, Row(key));
        }
        assert_eq!(rows.len(), 1000);
    }
}
