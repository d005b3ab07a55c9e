//! Ids, and tables that can be indexed only by their own type of id.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::prefetch::prefetch;

/// A row number in a [`Table`].
pub trait Id: Copy {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares `u32` newtypes that implement [`Id`].
macro_rules! declare_ids {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $crate::store::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("a table has fewer than 2^32 rows"))
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
pub(crate) use declare_ids as ids;

/// An `Option<I>` in four bytes, for big tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaybeId<I>(I);

impl<I: Id> MaybeId<I> {
    const NONE: usize = u32::MAX as usize;

    #[inline]
    pub fn get(self) -> Option<I> {
        (self.0.index() != Self::NONE).then_some(self.0)
    }
}

impl<I: Id> From<Option<I>> for MaybeId<I> {
    #[inline]
    fn from(id: Option<I>) -> Self {
        Self(id.unwrap_or(I::new(Self::NONE)))
    }
}

/// A vector indexed by one kind of id.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<I, T> {
    rows: Vec<T>,
    id: PhantomData<I>,
}

impl<I: Id, T> Table<I, T> {
    /// A table of `len` equal rows.
    pub fn filled(value: T, len: usize) -> Self
    where
        T: Clone,
    {
        vec![value; len].into()
    }

    #[inline]
    pub fn push(&mut self, row: T) -> I {
        let id = I::new(self.rows.len());
        self.rows.push(row);
        id
    }

    /// The id that the next row will get.
    #[inline]
    pub fn next_id(&self) -> I {
        I::new(self.rows.len())
    }

    /// Returns the row `id`. If `id` is the next id, the row is created first.
    #[inline]
    pub fn put(&mut self, id: I, make: impl FnOnce() -> T) -> &mut T {
        if id.index() == self.rows.len() {
            self.rows.push(make());
        }
        &mut self[id]
    }

    /// Replaces the row `id`, or adds it if that is the next id.
    pub fn set(&mut self, id: I, row: T) {
        match self.rows.get_mut(id.index()) {
            Some(old) => *old = row,
            None => assert_eq!(self.push(row).index(), id.index(), "a table has no holes"),
        }
    }

    /// Prefetches the row, if it exists.
    #[inline(always)]
    pub(super) fn prefetch(&self, id: I) {
        if let Some(row) = self.rows.get(id.index()) {
            prefetch(row);
        }
    }

    /// Copies the rows of `ids`. The loop does nothing else, so its cache misses overlap.
    #[inline]
    pub fn gather(&self, ids: &[I]) -> Vec<T>
    where
        T: Copy,
    {
        ids.iter().map(|&id| self[id]).collect()
    }

    /// Sorts the rows stably, which changes their ids.
    pub fn sort_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        self.rows.sort_by_key(key);
    }

    pub fn get(&self, id: I) -> Option<&T> {
        self.rows.get(id.index())
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> {
        (0..self.rows.len()).map(I::new)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (I, &T)> {
        self.rows.iter().enumerate().map(|(index, row)| (I::new(index), row))
    }

    pub fn values(&self) -> std::slice::Iter<'_, T> {
        self.rows.iter()
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(rows: Vec<T>) -> Self {
        Self { rows, id: PhantomData }
    }
}

impl<I, T> From<Table<I, T>> for Vec<T> {
    fn from(table: Table<I, T>) -> Self {
        table.rows
    }
}

impl<I, T> FromIterator<T> for Table<I, T> {
    fn from_iter<R: IntoIterator<Item = T>>(rows: R) -> Self {
        Vec::from_iter(rows).into()
    }
}

impl<I: Id, T> Index<I> for Table<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.rows[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Table<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.rows[id.index()]
    }
}
