//! A set of address ranges that may overlap, each with a value.

use std::ops::Range;

pub struct Ranges<T> {
    /// Sorted by start. Ranges with the same start keep the order in which they were given.
    items: Vec<(Range<u64>, T)>,
    /// For each item, the greatest end of it and of all items before it.
    reach: Vec<u64>,
}

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self { items: Vec::new(), reach: Vec::new() }
    }
}

impl<T> FromIterator<(Range<u64>, T)> for Ranges<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(items: I) -> Self {
        let mut items = Vec::from_iter(items.into_iter().filter(|(range, _)| !range.is_empty()));
        items.sort_by_key(|(range, _)| range.start);
        let reach = items.iter().scan(0, |reach, (range, _)| {
            *reach = range.end.max(*reach);
            Some(*reach)
        });
        Self { reach: reach.collect(), items }
    }
}

impl<T> Ranges<T> {
    pub fn overlapping(
        &self,
        &Range { start, end }: &Range<u64>,
    ) -> impl DoubleEndedIterator<Item = (&Range<u64>, &T)> + use<'_, T> {
        let after = self.items.partition_point(|(range, _)| range.start < end);
        let first = self.reach[..after].partition_point(|&reach| reach <= start);
        let near = self.items[first..after].iter();
        near.filter(move |(range, _)| range.end > start).map(|(range, item)| (range, item))
    }

    pub fn at(&self, address: u64) -> impl DoubleEndedIterator<Item = (&Range<u64>, &T)> {
        self.overlapping(&(address..address.saturating_add(1)))
    }

    pub fn holds(&self, address: u64) -> bool {
        let after = self.items.partition_point(|(range, _)| range.start <= address);
        self.reach[..after].last().is_some_and(|&reach| reach > address)
    }
}
