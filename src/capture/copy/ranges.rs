//! A map of values by their ranges of addresses, which do not overlap.

use std::collections::BTreeMap;
use std::ops::Range;

pub trait HasRange {
    fn range(&self) -> Range<u64>;
}

pub struct RangeMap<T>(BTreeMap<u64, T>);

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: HasRange> RangeMap<T> {
    /// Nothing may overlap `value`.
    pub fn insert(&mut self, value: T) {
        self.0.insert(value.range().start, value);
    }

    pub fn at(&self, address: u64) -> Option<&T> {
        let (_, value) = self.0.range(..=address).next_back()?;
        Some(value).filter(|it| address < it.range().end)
    }

    pub fn at_mut(&mut self, address: u64) -> Option<&mut T> {
        let (_, value) = self.0.range_mut(..=address).next_back()?;
        Some(value).filter(|it| address < it.range().end)
    }

    /// Where the values that overlap `range` start.
    fn starts(&self, range: Range<u64>) -> Range<u64> {
        let reaching = if range.is_empty() { None } else { self.at(range.start) };
        reaching.map_or(range.start, |it| it.range().start)..range.end.max(range.start)
    }

    pub fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &T> {
        self.0.range(self.starts(range)).map(|(_, value)| value)
    }

    pub fn overlapping_mut(&mut self, range: Range<u64>) -> impl Iterator<Item = &mut T> {
        self.0.range_mut(self.starts(range)).map(|(_, value)| value)
    }

    /// Takes out all values that overlap `range`.
    pub fn remove(&mut self, range: Range<u64>) -> Vec<T> {
        self.0.extract_if(self.starts(range), |_, _| true).map(|(_, value)| value).collect()
    }

    pub fn retain(&mut self, mut keeps: impl FnMut(&T) -> bool) {
        self.0.retain(|_, value| keeps(value));
    }
}

pub const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// The range that has only `address`.
pub fn only(address: u64) -> Range<u64> {
    address..address.saturating_add(1)
}

pub fn widened(range: Range<u64>, by: u64) -> Range<u64> {
    range.start.saturating_sub(by)..range.end.saturating_add(by)
}
