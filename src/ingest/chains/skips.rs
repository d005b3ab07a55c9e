//! Where the kernel's walk along frame pointers has gone wrong.
//!
//! In a function that has set up no frame pointer, the walk starts from its caller's, and so skips
//! that caller. If the register holds something else, the walk ends or goes astray. The code shows
//! which functions those are, so the stacks can say so.

use std::ops::AddAssign;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::callers::{self, Caller, Runs};
use super::cuts::{Cut, Cuts};
use super::reading::{Spot, is_no_code};
use super::tables::Tables;
use crate::ingest::owners::{AddressMap, CodeRef, Gap, Location};
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, KernelWalk};
use crate::model::{Diagnostic, Machine, SiteId, StackId, Stacks, Time};
use crate::perf::Attr;
use crate::store::{Id, Table, Trie};

/// A stack with its marks, and which it has.
#[derive(Clone, Copy)]
struct Marked {
    stack: StackId,
    skips: bool,
    is_cut: bool,
}

/// How many samples have a stack that skips a caller, and how many one that is cut.
#[derive(Clone, Copy, Default)]
pub struct SkipCounts {
    skipping: u64,
    cut: u64,
}

impl SkipCounts {
    #[inline]
    fn count(&mut self, marked: Marked) -> StackId {
        *self += Self { skipping: marked.skips.into(), cut: marked.is_cut.into() };
        marked.stack
    }
}

impl AddAssign for SkipCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self { skipping: self.skipping + other.skipping, cut: self.cut + other.cut };
    }
}

/// What was known of all sites and stacks at one time, for any thread to read.
pub struct Marks {
    has_link: bool,
    callers: Table<SiteId, Caller>,
    /// Whether a stack has a frame whose caller is lost. Unlike `marked`, this stays in the cache.
    is_marked: Table<StackId, bool>,
    marked: FxHashMap<StackId, Marked>,
}

impl Marks {
    /// The fast path of [`Skips::mark`], for a block of samples. It sets `is_slow` for a sample that
    /// needs a new stack, and leaves the stacks of all slow samples alone.
    pub fn apply(
        &self,
        sites: &[SiteId],
        stacks: &mut [StackId],
        is_slow: &mut [bool],
    ) -> SkipCounts {
        let callers = Vec::from_iter(sites.iter().map(|&site| self.callers.get(site).copied()));
        for ((caller, stack), is_slow) in callers.into_iter().zip(&*stacks).zip(&mut *is_slow) {
            if caller.is_none_or(|it| it.is_lost(self.has_link)) && *stack != Stacks::EMPTY {
                *is_slow = true;
            }
        }
        let mut counts = SkipCounts::default();
        for (stack, &is_slow) in stacks.iter_mut().zip(&*is_slow) {
            if self.is_marked.get(*stack) == Some(&true) && !is_slow {
                *stack = counts.count(self.marked[stack]);
            }
        }
        counts
    }
}

#[derive(Default)]
pub struct Skips {
    abi: Option<&'static Abi>,
    /// For events without the link register and for those with it.
    marks: [Option<Arc<Marks>>; 2],
    /// By site.
    callers: Vec<Option<Caller>>,
    /// By stack, for the same two kinds of event.
    marked: [Vec<Option<Marked>>; 2],
    /// The same, for a sampled frame whose caller is lost.
    under_skip: [Vec<Option<Marked>>; 2],
    /// By function.
    functions: Vec<Option<Option<Runs>>>,
    tables: Tables,
    pub counts: SkipCounts,
}

impl Skips {
    pub fn new(machine: Option<Machine>) -> Self {
        let abi = machine.and_then(crate::isa::abi);
        let abi = abi.filter(|abi| abi.kernel_walk == KernelWalk::FramePointers);
        Self { abi, ..Self::default() }
    }

    /// `None` if the stacks of that event get no marks.
    pub fn marks(
        &mut self,
        attr: &Attr,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Option<Arc<Marks>> {
        let abi = self.abi.filter(|_| trie.nodes().len() > 1 && attr.walks_user_stack())?;
        let has_link = abi.link.and_then(|_| abi.sampled_link());
        let has_link = has_link.is_some_and(|number| attr.has_user_register(number));
        if self.marks[usize::from(has_link)].is_none() {
            let callers = callers::of_all_sites(sites);
            self.callers = callers.values().copied().map(Some).collect();
            let mut is_marked = Table::filled(false, trie.nodes().len());
            for (stack, &(parent, site)) in trie.nodes().iter().skip(1) {
                is_marked[stack] = is_marked[parent] | callers[site].is_lost(has_link);
            }
            let stacks = is_marked.ids().filter(|&stack| is_marked[stack]);
            let marked =
                stacks.map(|it| (it, self.mark_stack(it, has_link, trie, sites))).collect();
            let marks = Marks { has_link, callers, is_marked, marked };
            self.marks[usize::from(has_link)] = Some(Arc::new(marks));
        }
        self.marks[usize::from(has_link)].clone()
    }

    /// The `stack` of a sample at `site`, with a frame wherever callers are known to be missing.
    pub fn mark(
        &mut self,
        marks: &Marks,
        site: SiteId,
        stack: StackId,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> StackId {
        let has_link = marks.has_link;
        let unmarked = Marked { stack, skips: false, is_cut: false };
        let known = Some(unmarked).filter(|_| marks.is_marked.get(stack) == Some(&false));
        if stack == Stacks::EMPTY {
            return stack;
        } else if !self.caller(site, sites).is_lost(has_link) {
            let marked = known.unwrap_or_else(|| self.mark_stack(stack, has_link, trie, sites));
            return self.counts.count(marked);
        }
        let table = usize::from(has_link);
        let marked = entry(&mut self.under_skip[table], stack).unwrap_or_else(|| {
            let callers = known.unwrap_or_else(|| self.mark_stack(stack, has_link, trie, sites));
            self.above(site, callers, has_link, trie, sites)
        });
        self.under_skip[table][stack.index()] = Some(marked);
        self.counts.count(marked)
    }

    #[inline(never)]
    fn mark_stack(
        &mut self,
        mut stack: StackId,
        has_link: bool,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Marked {
        let (known, mut path) = (usize::from(has_link), smallvec::SmallVec::<[_; 32]>::new());
        let mut marked = loop {
            match *entry(&mut self.marked[known], stack) {
                Some(marked) => break marked,
                _ if stack == Stacks::EMPTY => break Marked { stack, skips: false, is_cut: false },
                _ => path.push(stack),
            }
            stack = trie.node(stack).0;
        };
        for stack in path.into_iter().rev() {
            let (parent, site) = trie.node(stack);
            marked = self.above(site, marked, has_link, trie, sites);
            marked.stack =
                if marked.stack == parent { stack } else { trie.child(marked.stack, site) };
            self.marked[known][stack.index()] = Some(marked);
        }
        marked
    }

    /// What is above a frame at `site`, for which the walk found `callers`.
    #[inline(never)]
    fn above(
        &mut self,
        site: SiteId,
        callers: Marked,
        has_link: bool,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Marked {
        if !self.caller(site, sites).is_lost(has_link) {
            return callers;
        }
        let next = (callers.stack != Stacks::EMPTY).then(|| trie.node(callers.stack).1);
        let next = next.map(|next| sites.code_at(next).0);
        match next {
            Some(CodeRef::Unknown(Gap::Foreign(_) | Gap::Marker(_))) => callers,
            Some(next) if !is_no_code(next, sites.memory) => {
                let stack = trie.child(callers.stack, sites.at(Location::MISSING_CALLER, Time(0)));
                Marked { stack, skips: true, ..callers }
            }
            _ => {
                let stack = trie.child(Stacks::EMPTY, sites.at(Location::TRUNCATED, Time(0)));
                Marked { stack, skips: false, is_cut: true }
            }
        }
    }

    fn caller(&mut self, site: SiteId, sites: &Sites) -> Caller {
        *entry(&mut self.callers, site).get_or_insert_with(|| {
            let runs = entry(&mut self.functions, sites.table[site].function);
            let runs = runs.get_or_insert_with(|| Runs::of(&Spot::of(site, sites)));
            Caller::at(site, runs.as_ref(), &mut self.tables, sites)
        })
    }

    pub fn diagnostics(&self, map: &AddressMap) -> Vec<Diagnostic> {
        let mut cuts = Cuts::default();
        let counts = [(Cut::FramePointers, self.counts.cut), (Cut::Skip, self.counts.skipping)];
        counts.into_iter().filter(|&(_, n)| n > 0).for_each(|(cut, n)| cuts.count(cut, n));
        cuts.diagnostics(map, self.abi)
    }
}

fn entry<T: Clone>(table: &mut Vec<Option<T>>, id: impl Id) -> &mut Option<T> {
    if table.len() <= id.index() {
        table.resize(id.index() + 1, None);
    }
    &mut table[id.index()]
}
