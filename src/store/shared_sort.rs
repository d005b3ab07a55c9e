//! A stable sort whose code all callers share.
//!
//! The standard library compiles a sort anew for each caller, at about 6 kB a copy, and that adds up
//! in the time of a build. This one sorts the positions of the items, with a call for each
//! comparison. That is about half as fast, so the sorts of samples and addresses do not use it.

use std::cmp::Ordering;

pub trait SharedSort<T> {
    fn shared_sort_by(&mut self, order: impl FnMut(&T, &T) -> Ordering);

    /// `key` is called once for each item.
    fn shared_sort_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);
}

impl<T> SharedSort<T> for [T] {
    fn shared_sort_by(&mut self, mut order: impl FnMut(&T, &T) -> Ordering) {
        let positions = sorted_positions(self.len(), &mut |a, b| order(&self[a], &self[b]));
        rearrange(positions, &mut |a, b| self.swap(a, b));
    }

    fn shared_sort_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        let mut keys = Vec::with_capacity(self.len());
        for item in &*self {
            keys.push(key(item));
        }
        let positions = sorted_positions(self.len(), &mut |a, b| keys[a].cmp(&keys[b]));
        rearrange(positions, &mut |a, b| self.swap(a, b));
    }
}

#[inline(never)]
fn sorted_positions(len: usize, order: &mut dyn FnMut(usize, usize) -> Ordering) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..len);
    positions.sort_by(|&a, &b| order(a, b));
    positions
}

/// Moves the item at `sources[n]` to `n`, one cycle of the permutation at a time.
#[inline(never)]
fn rearrange(mut sources: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..sources.len() {
        let mut at = start;
        loop {
            let source = std::mem::replace(&mut sources[at], at);
            if source == start {
                break;
            }
            swap(at, source);
            at = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sorts_as_the_standard_library_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..80 {
            let mut items = Vec::from_iter((0..len).map(|position| (random.u8(..9), position)));
            let [mut by_key, mut by_order] = [items.clone(), items.clone()];
            by_key.shared_sort_by_key(|it| it.0);
            by_order.shared_sort_by(|a, b| a.0.cmp(&b.0));
            items.sort_unstable();
            assert_eq!([&by_key, &by_order], [&items; 2]);
        }
    }
}
