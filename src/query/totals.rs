//! Total time: for each symbol, the samples that have it anywhere in their path. Recursion counts once.

use rustc_hash::FxHashSet;

use super::weight_table::{add_all, add_each};
use super::{Scope, Weight, WeightTable};
use crate::model::{Profile, Sample, StackId, Stacks, SymbolId};
use crate::store::Table;
use crate::work::parallel;

/// Tells quickly whether a symbol is among the callers of a stack. No filter changes it.
pub struct Ancestors {
    stacks: Table<StackId, Ancestor>,
    /// Whether the symbol of the innermost caller is also further out.
    recurs: Table<StackId, bool>,
}

#[derive(Clone, Copy, Default)]
struct Ancestor {
    parent: StackId,
    symbol: SymbolId,
    /// The [`bit`] of each symbol from here outwards.
    bits: u64,
}

#[inline]
fn bit(symbol: SymbolId) -> u64 {
    1 << (symbol.0 % u64::BITS)
}

impl Ancestors {
    pub fn new(profile: &Profile) -> Self {
        let stacks =
            || (1..profile.stacks.len() as u32).filter_map(|id| profile.stacks.split(StackId(id)));
        let symbols = Vec::from_iter(stacks().map(|(_, site)| profile.symbol_of(site)));
        let (mut all, mut recurs) = (Vec::with_capacity(profile.stacks.len()), vec![false]);
        all.push(Ancestor::default());
        let (mut all, mut path) = (Table::from(all), Path::new(profile));
        for ((parent, _), symbol) in stacks().zip(symbols) {
            let may_recur = all[parent].bits & bit(symbol) != 0;
            recurs.push(may_recur && path.go_to(parent, &all).counts[symbol] > 0);
            all.push(Ancestor { parent, symbol, bits: all[parent].bits | bit(symbol) });
        }
        Self { stacks: all, recurs: recurs.into() }
    }

    pub fn totals(&self, scope: &Scope) -> WeightTable<SymbolId> {
        let profile = scope.profile;
        let zeros = || {
            (
                Table::filled(Weight::default(), self.stacks.len()),
                Table::filled(Weight::default(), profile.symbols.len()),
            )
        };
        let shares = parallel::shares_of_at_least(self.stacks.len(), scope.event_len(), |share| {
            let (mut beneath, mut totals) = zeros();
            let place = |_, sample: Sample| (sample.stack, sample.site);
            scope.weigh(share, place, |places, periods| {
                let (stacks, sites): (Vec<_>, Vec<_>) = places.iter().copied().unzip();
                add_each(&mut beneath, &stacks, periods);
                let functions =
                    Vec::from_iter(profile.sites.gather(&sites).into_iter().map(|it| it.function));
                let symbols =
                    Vec::from_iter(functions.into_iter().map(|it| profile.functions[it].symbol));
                for ((caller, symbol), &period) in
                    self.stacks.gather(&stacks).into_iter().zip(symbols).zip(periods)
                {
                    if !has(&self.stacks, caller, symbol) {
                        totals[symbol] += Weight::one(period);
                    }
                }
            });
            (beneath, totals)
        });
        let all = shares.into_iter().reduce(|a, b| (add_all(a.0, &b.0), add_all(a.1, &b.1)));
        let (mut beneath, mut totals) = all.unwrap_or_else(zeros);
        // A stack's id is greater than its parent's.
        for (stack, caller) in self.stacks.iter().rev().filter(|&(id, _)| id != Stacks::EMPTY) {
            let weight = beneath[stack];
            beneath[caller.parent] += weight;
            if !self.recurs[stack] {
                totals[caller.symbol] += weight;
            }
        }
        WeightTable::Dense(totals)
    }
}

/// One stack at a time, with its symbols counted. Most stacks follow their parent, and are one step away.
struct Path {
    stacks: Vec<StackId>,
    is_on: Table<StackId, bool>,
    counts: Table<SymbolId, u32>,
}

impl Path {
    fn new(profile: &Profile) -> Self {
        let mut is_on = Table::filled(false, profile.stacks.len());
        is_on[Stacks::EMPTY] = true;
        Self { stacks: Vec::new(), is_on, counts: Table::filled(0, profile.symbols.len()) }
    }

    fn go_to(&mut self, mut stack: StackId, all: &Table<StackId, Ancestor>) -> &Self {
        let mut inner = smallvec::SmallVec::<[_; 16]>::new();
        while !self.is_on[stack] {
            inner.push(stack);
            stack = all[stack].parent;
        }
        while let Some(left) = self.stacks.pop_if(|&mut last| last != stack) {
            self.is_on[left] = false;
            self.counts[all[left].symbol] -= 1;
        }
        for entered in inner.into_iter().rev() {
            self.is_on[entered] = true;
            self.counts[all[entered].symbol] += 1;
            self.stacks.push(entered);
        }
        self
    }
}

/// Whether `symbol` is that of `caller` or of one further out.
#[inline]
fn has(all: &Table<StackId, Ancestor>, mut caller: Ancestor, symbol: SymbolId) -> bool {
    while caller.bits & bit(symbol) != 0 {
        if caller.symbol == symbol {
            return true;
        }
        caller = all[caller.parent];
    }
    false
}

/// The totals without any table, at the cost of walking each sample's callers.
pub fn of_few(scope: &Scope) -> WeightTable<SymbolId> {
    let (profile, mut totals) = (scope.profile, Vec::new());
    scope.for_each(|_, sample| {
        let path = profile.stacks.callers(sample.stack).chain([sample.site]);
        let symbols: FxHashSet<_> = path.map(|site| profile.symbol_of(site)).collect();
        totals.extend(symbols.into_iter().map(|symbol| (symbol, Weight::one(sample.period))));
    });
    totals.into_iter().collect()
}
