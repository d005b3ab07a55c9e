//! Gives each key one id, in a table that may be too big for the processor's caches.

use std::hash::Hash;
use std::ops::Index;

use super::{Id, KeyHash, RowIndex, Table};

pub struct Interner<I, K, V = ()> {
    pub rows: Table<I, (K, V)>,
    index: RowIndex<I>,
}

impl<I: Id, K: Copy + Eq + Hash, V: Default> Interner<I, K, V> {
    /// Returns the id and the value of `key`, and adds the key if it is new.
    #[inline]
    pub fn entry(&mut self, key: K) -> (I, &mut V) {
        self.entry_with(KeyHash::of(key), key)
    }

    #[inline(always)]
    fn entry_with(&mut self, hash: KeyHash, key: K) -> (I, &mut V) {
        let rows = &mut self.rows;
        let id = self.index.find_or(hash, |id| rows[id].0 == key, rows.next_id());
        (id, &mut rows.put(id, || (key, V::default())).1)
    }

    /// Visits the entry of each item's key. This is faster than calling [`Self::entry`] in a loop,
    /// since the cache misses overlap.
    #[inline]
    pub fn entries<T>(
        &mut self,
        items: &[T],
        key: impl Fn(&T) -> K,
        mut visit: impl FnMut(&T, I, &mut V),
    ) {
        /// A table of this size stays in the caches, and gains nothing from prefetching.
        const MAX_CACHED_ROWS: usize = 2048;
        let hashes = Vec::from_iter(items.iter().map(|item| KeyHash::of(key(item))));
        let should_prefetch = self.rows.len() > MAX_CACHED_ROWS;
        for (at, (item, &hash)) in items.iter().zip(&hashes).enumerate() {
            if should_prefetch {
                self.index.look_ahead(&self.rows, |n| hashes.get(at + n).copied());
            }
            let (id, value) = self.entry_with(hash, key(item));
            visit(item, id, value);
        }
    }

    /// Returns the value of each key, or `None` for an unknown key.
    pub fn find_all(&self, keys: &[K]) -> impl Iterator<Item = Option<&V>> {
        keys.iter().enumerate().map(|(at, &key)| {
            self.index.look_ahead(&self.rows, |n| keys.get(at + n).map(KeyHash::of));
            Some(&self.rows[self.index.find(KeyHash::of(key), |id| self.rows[id].0 == key)?].1)
        })
    }

    /// Returns the rows, and frees the index.
    pub fn into_rows(self) -> Table<I, (K, V)> {
        self.rows
    }
}

impl<I: Id, K, V> Index<I> for Interner<I, K, V> {
    type Output = K;

    #[inline]
    fn index(&self, id: I) -> &K {
        &self.rows[id].0
    }
}

impl<I, K, V> Default for Interner<I, K, V> {
    fn default() -> Self {
        Self { rows: Table::default(), index: RowIndex::default() }
    }
}
