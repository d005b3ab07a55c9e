//! A weight for each id. The table is sparse if the samples are few, since a recording of thousands
//! of events would otherwise pay for all its sites once for each event.

use std::ops::Index;

use super::Weight;
use crate::store::{Id, Table};

#[derive(Debug)]
pub enum WeightTable<I> {
    Dense(Table<I, Weight>),
    /// The ids that have samples, sorted.
    Sparse(Vec<(I, Weight)>),
}

impl<I: Id> WeightTable<I> {
    /// The ids that have samples, in order.
    pub fn sampled(&self) -> impl Iterator<Item = (I, Weight)> {
        let (dense, sparse) = match self {
            Self::Dense(table) => (table.values().as_slice(), &[][..]),
            Self::Sparse(pairs) => (&[][..], pairs.as_slice()),
        };
        let dense = dense.iter().enumerate().map(|(index, &weight)| (I::new(index), weight));
        dense.chain(sparse.iter().copied()).filter(|(_, weight)| !weight.is_zero())
    }

    /// Sums the weights by the `owner` of each id. There are `len` owners.
    pub(super) fn sum_by<O: Id>(&self, len: usize, owner: impl Fn(I) -> O) -> WeightTable<O> {
        let by_owner = self.sampled().map(|(id, weight)| (owner(id), weight));
        if let Self::Sparse(_) = self {
            return by_owner.collect();
        }
        let mut table = Table::filled(Weight::default(), len);
        by_owner.for_each(|(id, weight)| table[id] += weight);
        WeightTable::Dense(table)
    }
}

/// Adds one sample to each of `ids`. The loop does nothing else, so its cache misses overlap.
#[inline(never)]
pub(super) fn add_each<I: Id>(table: &mut Table<I, Weight>, ids: &[I], periods: &[u64]) {
    ids.iter().zip(periods).for_each(|(&id, &period)| table[id] += Weight::one(period));
}

pub(super) fn add_all<I: Id>(sums: &mut Table<I, Weight>, more: &Table<I, Weight>) {
    more.iter().for_each(|(id, &more)| sums[id] += more);
}

impl<I> Default for WeightTable<I> {
    fn default() -> Self {
        Self::Sparse(Vec::new())
    }
}

/// Sums the weights of equal ids.
impl<I: Id> FromIterator<(I, Weight)> for WeightTable<I> {
    fn from_iter<P: IntoIterator<Item = (I, Weight)>>(pairs: P) -> Self {
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort_unstable_by_key(|(id, _)| id.index());
        let runs = pairs.chunk_by(|a, b| a.0.index() == b.0.index());
        Self::Sparse(runs.map(|run| (run[0].0, run.iter().map(|pair| pair.1).sum())).collect())
    }
}

impl<I: Id> Index<I> for WeightTable<I> {
    type Output = Weight;

    #[inline]
    fn index(&self, id: I) -> &Weight {
        match self {
            Self::Dense(table) => &table[id],
            Self::Sparse(pairs) => pairs
                .binary_search_by_key(&id.index(), |(id, _)| id.index())
                .map_or(&Weight { period: 0, samples: 0 }, |at| &pairs[at].1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FunctionId, SiteId};

    #[test]
    fn both_forms_give_the_same_sums() {
        let pairs = [(4, 1), (1, 2), (4, 4), (5, 8)].map(|(id, n)| (SiteId(id), Weight::one(n)));
        let mut dense = Table::filled(Weight::default(), 6);
        pairs.iter().for_each(|&(id, weight)| dense[id] += weight);
        for sites in [WeightTable::Dense(dense), pairs.into_iter().collect()] {
            let functions = sites.sum_by(3, |site| FunctionId(site.0 / 2));
            assert_eq!([0, 1, 2].map(|id| functions[FunctionId(id)].period), [2, 0, 13]);
            assert_eq!(sites.sampled().map(|(id, _)| id.0).collect::<Vec<_>>(), [1, 4, 5]);
        }
    }
}
