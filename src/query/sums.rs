//! Adds weights to the rows of a table that is too big for the processor's caches.

use super::Weight;
use crate::store::{Id, Table};

/// How many additions wait while their rows are loaded.
const WAITING: usize = 32;

pub struct Sums<I> {
    table: Table<I, Weight>,
    /// A ring.
    waiting: [Option<(I, u64)>; WAITING],
    next: usize,
}

impl<I: Id> Sums<I> {
    pub fn new(len: usize) -> Self {
        Self { table: Table::filled(Weight::default(), len), waiting: [None; WAITING], next: 0 }
    }

    /// Adds one sample.
    #[inline(always)]
    pub fn add(&mut self, id: I, period: u64) {
        self.table.prefetch(id);
        if let Some((id, period)) = self.waiting[self.next % WAITING].replace((id, period)) {
            self.table[id] += Weight::one(period);
        }
        self.next += 1;
    }

    pub fn finish(mut self) -> Table<I, Weight> {
        for (id, period) in self.waiting.into_iter().flatten() {
            self.table[id] += Weight::one(period);
        }
        self.table
    }
}
