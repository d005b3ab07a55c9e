//! Gives each key one id, in a table that may be too big for the processor's caches.

use std::hash::Hash;
use std::ops::Index;

use super::{Id, KeyHash, RowIndex, Table};

pub struct Interner<I, K, V = ()> {
    pub rows: Table<I, (K, V)>,
    index: RowIndex<I>,
}

impl<I: Id, K: Copy + Eq + Hash, V: Default> Interner<I, K, V> {
    /// The id of `key`, and its value.
    #[inline]
    pub fn entry(&mut self, key: K) -> (I, &mut V) {
        let rows = &mut self.rows;
        let id = self.index.find_or(KeyHash::of(key), |id| rows[id].0 == key, rows.next_id());
        (id, &mut rows.put(id, || (key, V::default())).1)
    }

    /// Visits the entry of each item's key. That is quicker than asking for one after the other,
    /// since the waits for memory overlap.
    #[inline]
    pub fn entries<T>(
        &mut self,
        items: &[T],
        key: impl Fn(&T) -> K,
        mut visit: impl FnMut(&T, I, &mut V),
    ) {
        for (at, item) in items.iter().enumerate() {
            self.index.look_ahead(&self.rows, |n| Some(KeyHash::of(key(items.get(at + n)?))));
            let (id, value) = self.entry(key(item));
            visit(item, id, value);
        }
    }

    /// Frees the index.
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
