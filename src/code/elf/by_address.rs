//! A list in order of address that is quick to sort and to search.
//!
//! A big binary has hundreds of thousands of symbols, and a binary search of them misses the cache
//! at every step. They are spread evenly over the code, so an address's high bits say roughly where
//! it is in the list.

use std::ops::Deref;

/// A bucket holds about this many items.
const ITEMS_PER_BUCKET: usize = 2;

pub trait Addressed: Copy {
    fn start(&self) -> u64;
}

pub struct ByAddress<T> {
    items: Vec<T>,
    buckets: Buckets,
    /// The index of the first item of each bucket. One more entry marks the end.
    firsts: Vec<u32>,
}

/// Address ranges of one size, which is a power of two.
#[derive(Clone, Copy)]
struct Buckets {
    start: u64,
    shift: u32,
    last: u64,
}

impl Buckets {
    fn of(self, address: u64) -> usize {
        (address.saturating_sub(self.start) >> self.shift).min(self.last) as usize
    }
}

impl<T: Addressed> ByAddress<T> {
    /// Items with the same address keep their order.
    pub fn new(mut items: Vec<T>) -> Self {
        let widen = |(low, high): (u64, u64), it: &T| (low.min(it.start()), high.max(it.start()));
        let (start, end) = items.iter().fold((u64::MAX, 0), widen);
        let span = end.saturating_sub(start);
        let shift = (span / (items.len() / ITEMS_PER_BUCKET).max(2) as u64).max(1).ilog2() + 1;
        let buckets = Buckets { start, shift, last: span >> shift };
        let mut firsts = vec![0; buckets.last as usize + 2];
        items.iter().for_each(|item| firsts[buckets.of(item.start()) + 1] += 1);
        (1..firsts.len()).for_each(|bucket| firsts[bucket] += firsts[bucket - 1]);
        if !items.is_sorted_by_key(T::start) {
            let mut nexts = firsts.clone();
            for item in items.clone() {
                let next = &mut nexts[buckets.of(item.start())];
                items[*next as usize] = item;
                *next += 1;
            }
            for bucket in firsts.windows(2) {
                items[bucket[0] as usize..bucket[1] as usize].sort_by_key(T::start);
            }
        }
        Self { items, buckets, firsts }
    }

    /// The items that start at or before `address`.
    pub fn up_to(&self, address: u64) -> &[T] {
        let (first, bucket) = self.bucket(address);
        &self.items[..first + bucket.partition_point(|item| item.start() <= address)]
    }

    pub fn starting_at(&self, address: u64) -> &[T] {
        let (_, bucket) = self.bucket(address);
        let rest = &bucket[bucket.partition_point(|item| item.start() < address)..];
        &rest[..rest.partition_point(|item| item.start() == address)]
    }

    /// The index of the first item in the bucket of `address`, and the bucket's items.
    fn bucket(&self, address: u64) -> (usize, &[T]) {
        let bucket = self.buckets.of(address);
        let first = self.firsts[bucket] as usize;
        (first, &self.items[first..self.firsts[bucket + 1] as usize])
    }
}

impl<T: Addressed> Default for ByAddress<T> {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl<T> Deref for ByAddress<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Addressed for (u64, usize) {
        fn start(&self) -> u64 {
            self.0
        }
    }

    #[test]
    fn agrees_with_a_stable_sort_and_a_scan() {
        let mut random = fastrand::Rng::with_seed(1);
        let spreads = [5..=5, 0..=40, 0x1000..=0x9000, 0..=u64::MAX, u64::MAX - 9..=u64::MAX];
        for (len, spread) in
            [0, 1, 2, 500].into_iter().flat_map(|n| spreads.clone().map(|s| (n, s)))
        {
            let mut items = Vec::from_iter((0..len).map(|n| (random.u64(spread.clone()), n)));
            let list = ByAddress::new(items.clone());
            items.sort_unstable();
            assert_eq!(*list, items);
            let near =
                items.iter().flat_map(|it| [it.0.wrapping_sub(1), it.0, it.0.wrapping_add(1)]);
            for address in near.chain([0, u64::MAX]) {
                let some = |is: fn(&u64, &u64) -> bool| {
                    Vec::from_iter(items.iter().copied().filter(|it| is(&it.0, &address)))
                };
                assert_eq!(list.up_to(address), some(u64::le));
                assert_eq!(list.starting_at(address), some(u64::eq));
            }
        }
    }
}
