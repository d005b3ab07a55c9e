//! Total time: for each symbol, the samples that have it anywhere in their path. Recursion counts once.

use rustc_hash::FxHashSet;

use super::weight_table::{add_all, add_each};
use super::{Scope, Weight, WeightTable};
use crate::model::{Profile, SiteId, StackId, Stacks, SymbolId};
use crate::store::Table;
use crate::work::parallel;

/// Tells quickly whether a symbol is among the callers of a stack. No filter changes it.
pub struct Ancestors {
    stacks: Table<StackId, Ancestor>,
    /// Whether the symbol of the innermost caller is also further out.
    recurs: Table<StackId, bool>,
    /// Which bit the symbol of each site has.
    sites: Table<SiteId, u8>,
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
        let sites =
            profile.sites.ids().map(|site| bit(profile.symbol_of(site)).ilog2() as u8).collect();
        Self { stacks: all, recurs: recurs.into(), sites }
    }

    /// `own` is the self time in the same scope.
    pub fn totals(&self, scope: &Scope, own: &WeightTable<SymbolId>) -> WeightTable<SymbolId> {
        let profile = scope.profile;
        let shares = parallel::shares_of_at_least(self.stacks.len(), scope.event_len(), |share| {
            let mut beneath = Table::filled(Weight::default(), self.stacks.len());
            // The samples whose own symbol is also among their callers.
            let mut recursive = Table::filled(Weight::default(), profile.symbols.len());
            scope.weigh(
                share,
                |_, sample| (sample.stack, sample.site),
                |places, periods| {
                    let stacks = Vec::from_iter(places.iter().map(|&(stack, _)| stack));
                    add_each(&mut beneath, &stacks, periods);
                    let may_recur = |&(stack, site): &(StackId, SiteId)| {
                        self.stacks[stack].bits >> self.sites[site] & 1 != 0
                    };
                    let doubts = Vec::from_iter(places.iter().map(may_recur));
                    for index in (0..doubts.len()).filter(|&index| doubts[index]) {
                        let symbol = profile.symbol_of(places[index].1);
                        if has(&self.stacks, self.stacks[stacks[index]], symbol) {
                            recursive[symbol] += Weight::one(periods[index]);
                        }
                    }
                },
            );
            (beneath, recursive)
        });
        let all = shares.into_iter().reduce(|a, b| (add_all(a.0, &b.0), add_all(a.1, &b.1)));
        let (mut beneath, recursive) = all.unwrap_or_default();
        let mut totals: Table<_, _> =
            recursive.iter().map(|(id, &it)| own[id].without(it)).collect();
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
