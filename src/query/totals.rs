//! Total time: the weight of the samples that have a function anywhere in their call path. A sample
//! counts once, however often recursion puts the function there.
//!
//! [`walk_paths`] is the definition, and works for any kind of group. [`Ancestors`] gives the same
//! result for symbols without visiting each sample's callers, which millions of samples need.

use std::hash::Hash;
use std::ops::Range;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::weight_table::{add_all, add_each};
use super::{Scope, Weight, WeightTable};
use crate::model::{EventId, Profile, Sample, Samples, SiteId, StackId, Stacks, SymbolId};
use crate::store::Table;
use crate::work::parallel;

/// Adds the weight of each path to each key in it, but only once to a key that it repeats.
pub fn walk_paths<K: Eq + Hash>(
    paths: impl IntoIterator<Item = (impl Iterator<Item = K>, Weight)>,
) -> impl Iterator<Item = (K, Weight)> {
    // Each total is stored with the number of the last path that added to it.
    let mut totals = FxHashMap::<K, (Weight, Option<usize>)>::default();
    for (number, (keys, weight)) in paths.into_iter().enumerate() {
        for key in keys {
            let (total, last_path) = totals.entry(key).or_default();
            if last_path.replace(number) != Some(number) {
                *total += weight;
            }
        }
    }
    totals.into_iter().map(|(key, (total, _))| (key, total))
}

/// Knows where the call paths of a profile repeat a symbol. That does not depend on the filter.
pub struct Ancestors {
    stacks: Table<StackId, Ancestor>,
    /// Whether the symbol of the stack's innermost caller is also further out.
    is_recursive: Table<StackId, bool>,
    /// For each site, the number of its symbol's [`bit`].
    site_bits: Table<SiteId, u8>,
    /// For each event, a bit for each sample whose own symbol is also among its callers.
    recursive_samples: Table<EventId, OnceLock<Vec<u64>>>,
}

/// The innermost caller of a stack.
#[derive(Clone, Copy, Default)]
struct Ancestor {
    parent: StackId,
    symbol: SymbolId,
    /// A Bloom filter of the stack's symbols, which has the [`bit`] of each.
    bits: u64,
}

#[inline]
fn bit(symbol: SymbolId) -> u64 {
    1 << (symbol.0 % u64::BITS)
}

/// The number of samples that are checked for recursion at a time, so that their cache misses overlap.
const BATCH: usize = 512;

impl Ancestors {
    pub fn new(profile: &Profile) -> Self {
        let calls =
            || (1..profile.stacks.len() as u32).filter_map(|id| profile.stacks.split(StackId(id)));
        let symbols = Vec::from_iter(calls().map(|(_, site)| profile.symbol_of(site)));
        let mut stacks = Table::from(Vec::with_capacity(profile.stacks.len()));
        stacks.push(Ancestor::default());
        let mut is_recursive = Table::filled(false, 1);
        let mut path = Path::new(profile);
        for ((parent, _), symbol) in calls().zip(symbols) {
            let bits = stacks[parent].bits;
            let may_recur = bits & bit(symbol) != 0;
            is_recursive.push(may_recur && path.go_to(parent, &stacks).counts[symbol] > 0);
            stacks.push(Ancestor { parent, symbol, bits: bits | bit(symbol) });
        }
        let site_bits =
            profile.sites.ids().map(|site| bit(profile.symbol_of(site)).ilog2() as u8).collect();
        let recursive_samples = Table::filled(OnceLock::new(), profile.events.len());
        Self { stacks, is_recursive, site_bits, recursive_samples }
    }

    /// A symbol's total is its `self_time`, plus the weight of the stacks in which it is the
    /// outermost caller of its name, minus the samples that are in both.
    pub fn totals(
        &self,
        scope: &Scope,
        self_time: &WeightTable<SymbolId>,
    ) -> WeightTable<SymbolId> {
        let Some(event) = scope.event else { return WeightTable::default() };
        let profile = scope.profile;
        let recursive = self.recursive_samples[event]
            .get_or_init(|| self.find_recursive(profile, &profile.events[event].samples));
        let key = |index: usize, sample: Sample| {
            (sample.stack, sample.site, recursive[index / 64] >> (index % 64) & 1 != 0)
        };
        let weigh = |share| {
            let mut by_stack = Table::filled(Weight::default(), self.stacks.len());
            let mut in_both = Table::filled(Weight::default(), profile.symbols.len());
            scope.weigh(share, key, |samples, periods| {
                add_each(&mut by_stack, &Vec::from_iter(samples.iter().map(|it| it.0)), periods);
                for (&(_, site, is_recursive), &period) in samples.iter().zip(periods) {
                    if is_recursive {
                        in_both[profile.symbol_of(site)] += Weight::one(period);
                    }
                }
            });
            (by_stack, in_both)
        };
        let (mut by_stack, in_both) =
            parallel::fold(scope.event_len(), self.stacks.len(), weigh, |sums, more| {
                add_all(&mut sums.0, &more.0);
                add_all(&mut sums.1, &more.1);
            });
        let mut totals: Table<_, _> =
            in_both.iter().map(|(symbol, &weight)| self_time[symbol].without(weight)).collect();
        // A stack has a greater id than its parent, so its weight is complete when its turn comes.
        for (stack, caller) in self.stacks.iter().rev().filter(|&(id, _)| id != Stacks::EMPTY) {
            let weight = by_stack[stack];
            by_stack[caller.parent] += weight;
            if !self.is_recursive[stack] {
                totals[caller.symbol] += weight;
            }
        }
        WeightTable::Dense(totals)
    }

    fn find_recursive(&self, profile: &Profile, samples: &Samples) -> Vec<u64> {
        let check = |indices: Range<usize>| {
            let mut paths = Vec::with_capacity(BATCH);
            samples.for_each_among(indices, |_, sample| paths.push((sample.stack, sample.site)));
            let may_recur = |&(stack, site): &(StackId, SiteId)| {
                self.stacks[stack].bits >> self.site_bits[site] & 1 != 0
            };
            let candidates = Vec::from_iter(paths.iter().map(may_recur));
            let mut words = [0; BATCH / 64];
            for index in (0..candidates.len()).filter(|&index| candidates[index]) {
                let (stack, site) = paths[index];
                let is_recursive = self.contains(stack, profile.symbol_of(site));
                words[index / 64] |= u64::from(is_recursive) << (index % 64);
            }
            words
        };
        let batches = samples.len().div_ceil(BATCH);
        parallel::collect(batches, 16, |batch| check(batch * BATCH..(batch + 1) * BATCH))
            .into_flattened()
    }

    /// Whether `symbol` is among the callers of `stack`.
    #[inline]
    fn contains(&self, stack: StackId, symbol: SymbolId) -> bool {
        let mut caller = self.stacks[stack];
        while caller.bits & bit(symbol) != 0 {
            if caller.symbol == symbol {
                return true;
            }
            caller = self.stacks[caller.parent];
        }
        false
    }
}

/// Counts the symbols of one stack at a time. Moving to another stack costs only the frames that
/// differ, and most stacks directly follow their parent.
struct Path {
    /// The current stack and its ancestors, the outermost first.
    stacks: Vec<StackId>,
    is_on_path: Table<StackId, bool>,
    counts: Table<SymbolId, u32>,
}

impl Path {
    fn new(profile: &Profile) -> Self {
        let mut is_on_path = Table::filled(false, profile.stacks.len());
        is_on_path[Stacks::EMPTY] = true;
        Self { stacks: Vec::new(), is_on_path, counts: Table::filled(0, profile.symbols.len()) }
    }

    fn go_to(&mut self, mut stack: StackId, all: &Table<StackId, Ancestor>) -> &Self {
        let mut inner = smallvec::SmallVec::<[_; 16]>::new();
        while !self.is_on_path[stack] {
            inner.push(stack);
            stack = all[stack].parent;
        }
        while let Some(left) = self.stacks.pop_if(|&mut last| last != stack) {
            self.is_on_path[left] = false;
            self.counts[all[left].symbol] -= 1;
        }
        for entered in inner.into_iter().rev() {
            self.is_on_path[entered] = true;
            self.counts[all[entered].symbol] += 1;
            self.stacks.push(entered);
        }
        self
    }
}
