//! Records which mapping or load had an address at which time. These can overlap in any way, and
//! samples come in any order, so each lookup is a search. Nothing is replayed.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::{Address, Time};

/// A range of times, with both ends included.
///
/// Many lookups take one by `&mut`, and narrow it to the times for which their answer is the same.
/// The loader then reuses that answer for all samples in the interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub first: Time,
    pub last: Time,
}

impl Interval {
    pub const ALWAYS: Self = Self { first: Time::MIN, last: Time::MAX };
    pub const NEVER: Self = Self { first: Time::MAX, last: Time::MIN };

    #[inline]
    pub fn at(time: Time) -> Self {
        Self { first: time, last: time }
    }

    #[inline]
    pub fn contains(self, time: Time) -> bool {
        self.first <= time && time <= self.last
    }

    #[inline]
    pub fn narrow(&mut self, other: Self) {
        *self = Self { first: self.first.max(other.first), last: self.last.min(other.last) };
    }

    #[inline]
    pub fn widen(&mut self, other: Self) {
        *self = Self { first: self.first.min(other.first), last: self.last.max(other.last) };
    }

    /// Narrows this to the side of a change at `change` on which `now` lies.
    pub fn split_at(&mut self, change: Time, now: Time) {
        if change <= now {
            self.first = self.first.max(change);
        } else {
            self.last = self.last.min(Time(change.0 - 1));
        }
    }
}

impl Default for Interval {
    fn default() -> Self {
        Self::NEVER
    }
}

/// The value at `time`, and the times at which it holds. `changes` are sorted by time. The first
/// value also holds before its own time.
pub fn value_at<T>(changes: &[(Time, T)], time: Time) -> Option<(&T, Interval)> {
    let mut interval = Interval::ALWAYS;
    let (first, later) = changes.split_first()?;
    let (past, future) = later.split_at(later.partition_point(|change| change.0 <= time));
    for change in past.last().into_iter().chain(future.first()) {
        interval.split_at(change.0, time);
    }
    Some((&past.last().unwrap_or(first).1, interval))
}

/// A mapping or a load, which took a range of addresses at some time.
#[derive(Clone, Copy, Debug)]
pub struct Claim<T> {
    pub start: Address,
    pub size: u64,
    pub time: Time,
    pub owner: T,
}

impl<T> Claim<T> {
    pub fn end(&self) -> u64 {
        self.start.0.saturating_add(self.size)
    }
}

/// Claims in a segment tree. Its leaves are the ranges between neighbouring bounds, and each claim
/// is listed in the few nodes that together cover it.
pub struct History<T> {
    /// Sorted by time. Claims with equal times keep the order in which they were given.
    claims: Vec<Claim<T>>,
    /// The starts and ends of all claims, sorted.
    bounds: Vec<u64>,
    /// The leaves come first. The tree is only as high as the longest claim needs.
    levels: Vec<Level>,
}

struct Level {
    /// Where each node's list starts in `lists`, and then where the last one ends.
    starts: Vec<u32>,
    /// Ascending indices of claims.
    lists: Vec<u32>,
}

impl Level {
    /// `members` are pairs of a node and a claim, in the order of the claims.
    fn new(nodes: usize, mut members: Vec<(u32, u32)>) -> Self {
        members.sort_by_key(|&(node, _)| node);
        let mut starts = vec![0; nodes + 1];
        members.iter().for_each(|&(node, _)| starts[node as usize + 1] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        Self { starts, lists: members.into_iter().map(|(_, claim)| claim).collect() }
    }

    fn list(&self, node: usize) -> &[u32] {
        &self.lists[self.starts[node] as usize..self.starts[node + 1] as usize]
    }
}

impl<T> History<T> {
    pub fn new(mut claims: Vec<Claim<T>>) -> Self {
        claims.sort_by_key(|claim| claim.time);
        let mut bounds: Vec<_> = claims.iter().flat_map(|t| [t.start.0, t.end()]).collect();
        bounds.sort_unstable();
        bounds.dedup();
        let leaf = |address| bounds.partition_point(|&bound| bound < address) as u32;
        let mut open: Vec<(Range<u32>, u32)> =
            claims.iter().map(|t| leaf(t.start.0)..leaf(t.end())).zip(0..).collect();
        let mut levels = Vec::new();
        while !open.is_empty() {
            // A node whose sibling is not covered lists the claim. The rest is left to the parents.
            let mut members = Vec::new();
            open.retain_mut(|(nodes, claim)| {
                if nodes.start < nodes.end {
                    members.extend((nodes.start % 2 == 1).then_some((nodes.start, *claim)));
                    members.extend((nodes.end % 2 == 1).then(|| (nodes.end - 1, *claim)));
                }
                *nodes = nodes.start.div_ceil(2)..nodes.end / 2;
                nodes.start < nodes.end
            });
            levels.push(Level::new((bounds.len() >> levels.len()) + 1, members));
        }
        Self { claims, bounds, levels }
    }

    pub fn all(&self) -> &[Claim<T>] {
        &self.claims
    }

    /// The claims of `address` before and after `time`.
    pub fn around(&self, address: Address, time: Time) -> Around<'_, T> {
        let leaf = self.bounds.partition_point(|&bound| bound <= address.0).checked_sub(1);
        let (past, future) = self.neighbours(leaf, |index| self.claims[index].time <= time);
        Around { history: self, time, leaf, past, future }
    }

    /// The range from the lowest address of any claim to the highest.
    pub fn span(&self) -> Range<u64> {
        self.bounds.first().zip(self.bounds.last()).map_or(0..0, |(&start, &end)| start..end)
    }

    /// The first address after `address` that may have other claims.
    pub fn next_bound(&self, address: Address) -> Address {
        let next = self.bounds.get(self.bounds.partition_point(|&bound| bound <= address.0));
        Address(next.copied().unwrap_or(u64::MAX))
    }

    /// The claim that `address` was in at `time`.
    pub fn at(&self, address: Address, time: Time) -> Option<&Claim<T>> {
        self.around(address, time).past().next()
    }

    /// The addresses of each claim that was made up to `time`.
    pub fn ranges_until(&self, time: Time) -> impl Iterator<Item = Range<u64>> {
        let past = self.claims.iter().take_while(move |claim| claim.time <= time);
        past.map(|claim| claim.start.0..claim.end())
    }

    /// The claims that own some address at one of `times`, and those that are later than `now`.
    pub fn still_needed(&self, times: &[Time], now: Time) -> Vec<&Claim<T>> {
        let mut lasts = Vec::from_iter(self.claims.iter().map(|claim| claim.time > now));
        for &time in times {
            let mut taken = RangeSet::default();
            for (claim, lasts) in self.claims.iter().zip(&mut lasts).rev() {
                *lasts |= claim.time <= time && taken.add(claim.start.0..claim.end());
            }
        }
        self.claims.iter().zip(lasts).filter_map(|(claim, lasts)| lasts.then_some(claim)).collect()
    }

    /// The last claim of `leaf` that `is_past`, and the first that is not.
    fn neighbours(
        &self,
        leaf: Option<usize>,
        is_past: impl Fn(usize) -> bool,
    ) -> (Option<usize>, Option<usize>) {
        let Some(leaf) = leaf else { return (None, None) };
        let mut last = None;
        let mut next = None;
        for (height, level) in self.levels.iter().enumerate() {
            let list = level.list(leaf >> height);
            let (past, future) = list.split_at(list.partition_point(|&i| is_past(i as usize)));
            last = last.max(past.last());
            next = next.into_iter().chain(future.first()).min();
        }
        (last.map(|&index| index as usize), next.map(|&index| index as usize))
    }
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

/// A set of addresses. The map leads from the start of each range to its end, and no two touch.
#[derive(Default)]
pub struct RangeSet(BTreeMap<u64, u64>);

impl RangeSet {
    pub fn contains(&self, address: u64) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(_, &end)| address < end)
    }

    /// Returns whether any address of the range is new.
    pub fn add(&mut self, Range { mut start, mut end }: Range<u64>) -> bool {
        while let Some((&from, &to)) =
            self.0.range(..=end).next_back().filter(|(_, to)| **to >= start)
        {
            if from <= start && end <= to {
                return false;
            }
            (start, end) = (start.min(from), end.max(to));
            self.0.remove(&from);
        }
        self.0.insert(start, end);
        true
    }
}

/// The claims of one address before and after one time.
pub struct Around<'a, T> {
    history: &'a History<T>,
    time: Time,
    leaf: Option<usize>,
    past: Option<usize>,
    future: Option<usize>,
}

impl<'a, T> Around<'a, T> {
    /// Narrows `interval` to the times that have the same claims before and after them.
    pub fn narrowing(self, interval: &mut Interval) -> Self {
        for index in self.past.into_iter().chain(self.future) {
            interval.split_at(self.history.claims[index].time, self.time);
        }
        self
    }

    /// The claims up to the time, the latest first. Each is looked up only when it is asked for.
    pub fn past(&self) -> impl Iterator<Item = &'a Claim<T>> + use<'a, T> {
        let history = self.history;
        let leaf = self.leaf;
        let mut index = self.past;
        let mut given = false;
        std::iter::from_fn(move || {
            if std::mem::replace(&mut given, true) {
                let later = index?;
                index = history.neighbours(leaf, |other| other < later).0;
            }
            Some(&history.claims[index?])
        })
    }

    pub fn next(&self) -> Option<&'a Claim<T>> {
        self.future.map(|index| &self.history.claims[index])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_search_through_everything() {
        let mut random = fastrand::Rng::with_seed(7);
        for count in [0, 1, 2, 7, 60] {
            let claim = |owner: u32| {
                let start = Address(random.u64(..40));
                let size = random.u64(..30);
                Claim { start, size, time: Time(random.u64(1..12)), owner }
            };
            let history = History::new((0..count).map(claim).collect());
            let owners = |time| (0..72).map(move |at| (Address(at), Time(time)));
            let seen = (5..13)
                .chain([2])
                .flat_map(owners)
                .filter_map(|(address, time)| Some(history.at(address, time)?.owner));
            let lasting = history.still_needed(&[Time(2), Time(5)], Time(5));
            let seen = Vec::from_iter(seen);
            assert!(seen.iter().all(|&owner| lasting.iter().any(|claim| claim.owner == owner)));
            assert!(lasting.iter().all(|c| c.time.0 > 5 || c.size == 0 || seen.contains(&c.owner)));
            for (address, time) in (0..72).flat_map(|a| (0..13).map(move |t| (a, Time(t)))) {
                let here =
                    || history.all().iter().filter(|t| (t.start.0..t.end()).contains(&address));
                let past = |time| here().rev().filter(move |t| t.time <= time).map(|t| t.owner);
                let mut interval = Interval::ALWAYS;
                let around = history.around(Address(address), time).narrowing(&mut interval);
                assert!(around.past().map(|t| t.owner).eq(past(time)));
                assert_eq!(
                    around.next().map(|t| t.owner),
                    here().find(|t| t.time > time).map(|t| t.owner)
                );
                for other in (0..13).map(Time) {
                    assert_eq!(interval.contains(other), past(other).eq(past(time)));
                }
            }
        }
    }
}
