//! Mends the stacks in which the kernel's walk along frame pointers has gone wrong.
//!
//! In a function that has set up no frame pointer, the walk starts from the frame of its caller, and
//! so skips that caller. If the register holds something else, the walk ends or goes astray. The
//! code shows which functions those are. A stack then gets the skipped caller if that can be named,
//! or else a marker: `[missing caller]` or `[truncated]`.

use std::ops::AddAssign;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cuts::{Cut, Cuts};
use super::infer::Inference;
use super::kernel_walk::{self, Caller, FunctionCallers};
use super::site_code::{SiteCode, is_not_code};
use super::tables::Tables;
use crate::ingest::owners::{AddressMap, CodeRef, Gap, Location};
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, KernelWalk};
use crate::model::{Diagnostic, FunctionId, Machine, SiteId, StackId, Stacks, Time};
use crate::perf::Attr;
use crate::store::{Id, Table, Trie};

/// A stack after mending, and the markers that it has.
#[derive(Clone, Copy)]
struct Mended {
    stack: StackId,
    skips: bool,
    is_cut: bool,
}

impl Mended {
    fn unchanged(stack: StackId) -> Self {
        Self { stack, skips: false, is_cut: false }
    }
}

/// What the mended stack is for a function whose caller the walk has skipped.
#[derive(Clone, Copy)]
enum SkipRepair {
    /// The stack is the same for any such function.
    Fixed(Mended),
    /// The skipped caller may be named, which depends on the function. These are the frames above it.
    ByFunction(Mended),
}

/// How many samples have a stack with `[missing caller]`, and how many one with `[truncated]`.
#[derive(Clone, Copy, Default)]
pub struct SkipCounts {
    skipping: u64,
    cut: u64,
}

impl SkipCounts {
    #[inline]
    fn count(&mut self, mended: Mended) -> StackId {
        *self += Self { skipping: mended.skips.into(), cut: mended.is_cut.into() };
        mended.stack
    }
}

impl AddAssign for SkipCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self { skipping: self.skipping + other.skipping, cut: self.cut + other.cut };
    }
}

/// The mended form of all the stacks that were known at one time. Any thread can read it.
pub struct Marks {
    /// Whether the event's samples have the link register.
    has_link: bool,
    /// See [`Abi::chain_starts_with_link`]. Any stack may then need mending.
    starts_with_link: bool,
    callers: Table<SiteId, Caller>,
    /// Whether a stack has a frame whose caller is lost. This table is small enough to stay in
    /// the processor's cache, which `mended` is not.
    needs_mending: Table<StackId, bool>,
    mended: FxHashMap<StackId, Mended>,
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
            let is_lost = caller.is_none_or(|caller| caller.is_lost(self.has_link));
            if (is_lost || self.starts_with_link) && *stack != Stacks::EMPTY {
                *is_slow = true;
            }
        }
        let mut counts = SkipCounts::default();
        for (stack, &is_slow) in stacks.iter_mut().zip(&*is_slow) {
            if self.needs_mending.get(*stack) == Some(&true) && !is_slow {
                *stack = counts.count(self.mended[stack]);
            }
        }
        counts
    }
}

#[derive(Default)]
pub struct Skips {
    abi: Option<&'static Abi>,
    /// The first is for events without the link register, and the second for events with it.
    caches: [Cache; 2],
    /// What becomes of the caller of each site.
    callers: Vec<Option<Caller>>,
    /// What becomes of the callers in each function. The inner `None` is a function about which
    /// nothing is known.
    functions: Vec<Option<Option<FunctionCallers>>>,
    tables: Tables,
    inference: Inference,
    /// The result of [`Self::below_skip`] for the stacks where that depends on the function.
    named: FxHashMap<(StackId, FunctionId), Mended>,
    pub counts: SkipCounts,
}

/// What has been worked out for one kind of event. Its tables are indexed by the recorded stack.
#[derive(Default)]
struct Cache {
    marks: Option<Arc<Marks>>,
    mended: Vec<Option<Mended>>,
    /// For a sample in a function whose caller is skipped.
    repairs: Vec<Option<SkipRepair>>,
}

impl Skips {
    pub fn new(machine: Option<Machine>) -> Self {
        let abi = machine.and_then(crate::isa::abi);
        Self { abi: abi.filter(|abi| abi.kernel_walk != KernelWalk::BackChain), ..Self::default() }
    }

    /// Mends all stacks that are known so far. The result is `None` if the event needs no mending.
    pub fn marks(
        &mut self,
        attr: &Attr,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Option<Arc<Marks>> {
        let abi = self.abi?;
        if trie.nodes().len() <= 1 || !attr.walks_user_stack() {
            return None;
        }
        let starts_with_link = abi.chain_starts_with_link;
        let has_link = !starts_with_link
            && abi.sampled_link().is_some_and(|number| attr.has_user_register(number));
        if self.cache(has_link).marks.is_none() {
            let callers = kernel_walk::of_all_sites(sites);
            self.callers = callers.values().copied().map(Some).collect();
            let mut needs_mending = Table::filled(false, trie.nodes().len());
            for (stack, &(parent, site)) in trie.nodes().iter().skip(1) {
                needs_mending[stack] = needs_mending[parent] | callers[site].is_lost(has_link);
            }
            let stacks = needs_mending.ids().filter(|&stack| needs_mending[stack]);
            let mended = stacks.map(|it| (it, self.mend(it, has_link, trie, sites))).collect();
            let marks = Marks { has_link, starts_with_link, callers, needs_mending, mended };
            self.cache(has_link).marks = Some(Arc::new(marks));
        }
        self.cache(has_link).marks.clone()
    }

    /// The mended `stack` of a sample at `site`.
    pub fn mark(
        &mut self,
        marks: &Marks,
        site: SiteId,
        stack: StackId,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> StackId {
        if stack == Stacks::EMPTY {
            return stack;
        }
        let has_link = marks.has_link;
        let callers = |skips: &mut Self, trie: &mut _, sites: &mut Sites| match marks
            .needs_mending
            .get(stack)
        {
            Some(false) => Mended::unchanged(stack),
            _ => skips.mend(stack, has_link, trie, sites),
        };
        let mended = if marks.starts_with_link {
            self.mend_first_link(site, stack, trie, sites)
        } else if self.caller(site, sites).is_lost(has_link) {
            let repair = entry(&mut self.cache(has_link).repairs, stack).unwrap_or_else(|| {
                let callers = callers(self, trie, sites);
                self.repair(callers, trie, sites)
            });
            self.cache(has_link).repairs[stack.index()] = Some(repair);
            self.below_skip(repair, site, trie, sites)
        } else {
            callers(self, trie, sites)
        };
        self.counts.count(mended)
    }

    #[inline(never)]
    fn mend(
        &mut self,
        mut stack: StackId,
        has_link: bool,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Mended {
        let starts_with_link = self.abi.is_some_and(|abi| abi.chain_starts_with_link);
        let mut path = smallvec::SmallVec::<[_; 32]>::new();
        let mut mended = loop {
            match *entry(&mut self.cache(has_link).mended, stack) {
                Some(mended) => break mended,
                None if stack == Stacks::EMPTY => break Mended::unchanged(stack),
                None => path.push(stack),
            }
            stack = trie.node(stack).0;
        };
        for stack in path.into_iter().rev() {
            let (parent, site) = trie.node(stack);
            let caller = self.caller(site, sites);
            if caller == Caller::InLinkRegister && starts_with_link && parent != Stacks::EMPTY {
                // This is the user part of a sample in the kernel.
                mended = self.mend_first_link(site, parent, trie, sites);
            } else if caller.is_lost(has_link) {
                let repair = self.repair(mended, trie, sites);
                mended = self.below_skip(repair, site, trie, sites);
            }
            mended.stack =
                if mended.stack == parent { stack } else { trie.child(mended.stack, site) };
            self.cache(has_link).mended[stack.index()] = Some(mended);
        }
        mended
    }

    /// The mended `stack` of the function at `site`, where the first caller is the link register.
    /// One return address is lost to make room for it, unless the two are the same.
    fn mend_first_link(
        &mut self,
        site: SiteId,
        stack: StackId,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Mended {
        let (outer, link) = trie.node(stack);
        let (function, _) = sites.code_at(site);
        let (link_code, _) = sites.code_at(link);
        let as_recorded = self.mend(stack, false, trie, sites);
        if matches!(function, CodeRef::Kernel { .. } | CodeRef::Unknown(_)) {
            return as_recorded;
        }
        // After a call has returned, the register points into the function itself.
        let is_stale = link_code == function || is_not_code(link_code, sites.memory);
        if !is_stale {
            let is_root = outer == Stacks::EMPTY && self.function(link, sites).is_none();
            if self.caller(site, sites) == Caller::Found || is_root {
                return as_recorded;
            }
            // A call that cannot have gone straight to the function is not from the register.
            if !self.inference.may_enter(link, function, sites)
                && let Some(skipped) = self.inference.skipped_callers(link, function, sites)
            {
                return with_frames(as_recorded, &skipped, trie);
            }
        }
        let outer = self.mend(outer, false, trie, sites);
        let repair = self.repair(outer, trie, sites);
        if is_stale {
            self.below_skip(repair, site, trie, sites)
        } else {
            with_frames(self.below_skip(repair, link, trie, sites), &[link], trie)
        }
    }

    /// How to mend the stack of a function whose caller is lost. The walk has found `callers`.
    #[inline(never)]
    fn repair(
        &mut self,
        callers: Mended,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> SkipRepair {
        let call = (callers.stack != Stacks::EMPTY).then(|| trie.node(callers.stack).1);
        SkipRepair::Fixed(match call.map(|call| (call, sites.code_at(call).0)) {
            Some((_, CodeRef::Unknown(Gap::Foreign(_) | Gap::Marker(_)))) => callers,
            Some((call, code)) if !is_not_code(code, sites.memory) => {
                if self.inference.can_name_callers(call, sites) {
                    return SkipRepair::ByFunction(callers);
                }
                with_missing_caller(callers, trie, sites)
            }
            _ => {
                let stack = trie.child(Stacks::EMPTY, sites.at(Location::TRUNCATED, Time::MIN));
                Mended { stack, skips: false, is_cut: true }
            }
        })
    }

    /// The mended stack of the function at `site`, whose caller the walk has skipped.
    #[inline]
    fn below_skip(
        &mut self,
        repair: SkipRepair,
        site: SiteId,
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) -> Mended {
        let callers = match repair {
            SkipRepair::Fixed(mended) => return mended,
            SkipRepair::ByFunction(callers) => callers,
        };
        *self.named.entry((callers.stack, sites.table[site].function)).or_insert_with(|| {
            let call = trie.node(callers.stack).1;
            match self.inference.skipped_callers(call, sites.code_at(site).0, sites) {
                Some(skipped) => with_frames(callers, &skipped, trie),
                None => with_missing_caller(callers, trie, sites),
            }
        })
    }

    fn cache(&mut self, has_link: bool) -> &mut Cache {
        &mut self.caches[usize::from(has_link)]
    }

    fn caller(&mut self, site: SiteId, sites: &Sites) -> Caller {
        if let Some(caller) = *entry(&mut self.callers, site) {
            return caller;
        }
        let function = self.function(site, sites);
        *self.callers[site.index()].insert(Caller::at(
            site,
            function.as_ref(),
            &mut self.tables,
            sites,
        ))
    }

    fn function(&mut self, site: SiteId, sites: &Sites) -> Option<FunctionCallers> {
        let function = entry(&mut self.functions, sites.table[site].function);
        let read = || FunctionCallers::of(&SiteCode::of(site, sites), &mut self.tables);
        function.get_or_insert_with(read).clone()
    }

    pub fn diagnostics(&self, map: &AddressMap) -> Vec<Diagnostic> {
        let mut cuts = Cuts::default();
        let counts = [(Cut::FramePointers, self.counts.cut), (Cut::Skip, self.counts.skipping)];
        counts.into_iter().filter(|&(_, n)| n > 0).for_each(|(cut, n)| cuts.count(cut, n));
        cuts.diagnostics(map, self.abi)
    }
}

fn with_missing_caller(
    callers: Mended,
    trie: &mut Trie<StackId, SiteId>,
    sites: &mut Sites,
) -> Mended {
    let marker = sites.at(Location::MISSING_CALLER, Time::MIN);
    Mended { skips: true, ..with_frames(callers, &[marker], trie) }
}

/// `callers`, and below them `frames`, the outermost first.
fn with_frames(callers: Mended, frames: &[SiteId], trie: &mut Trie<StackId, SiteId>) -> Mended {
    let stack = frames.iter().fold(callers.stack, |stack, &site| trie.child(stack, site));
    Mended { stack, ..callers }
}

/// The entry for `id` in a table that grows as needed.
fn entry<T: Clone>(table: &mut Vec<Option<T>>, id: impl Id) -> &mut Option<T> {
    if table.len() <= id.index() {
        table.resize(id.index() + 1, None);
    }
    &mut table[id.index()]
}
