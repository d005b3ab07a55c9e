//! Where the kernel's walk along frame pointers has gone wrong.
//!
//! In a function that has set up no frame pointer, the walk starts from its caller's, and so skips
//! that caller. If the register holds something else, the walk ends or goes astray. The code shows
//! which functions those are, so the stacks can say so.

use super::cuts::{Cut, Cuts};
use super::reading::{Spot, is_no_code};
use super::tables::Tables;
use crate::ingest::owners::{AddressMap, CodeRef, Gap, Location};
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, FrameState, KernelWalk, PlainFrame, Rule, Rules};
use crate::model::{Diagnostic, Machine, Offset, Sample, SiteId, StackId, Stacks, Time};
use crate::perf::Attr;
use crate::store::{Id, Trie};

/// What the walk makes of a frame's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Caller {
    /// Or nothing is known against that.
    Found,
    Skipped,
    /// Skipped, and still in the link register.
    InLink,
    /// The code does not tell, and nowhere sets up a frame pointer.
    Unclear,
}

impl Caller {
    fn is_lost(self, has_link: bool) -> bool {
        self != Self::Found && !(self == Self::InLink && has_link)
    }
}

/// The callers of one function, from each offset on.
#[derive(Clone)]
struct Runs(Box<[(Offset, Caller)]>, &'static Abi);

/// A stack with its marks, and which it has.
#[derive(Clone, Copy)]
struct Marked {
    stack: StackId,
    skips: bool,
    is_cut: bool,
}

#[derive(Default)]
pub struct Skips {
    abi: Option<&'static Abi>,
    /// By site.
    callers: Vec<Option<Caller>>,
    /// By stack, for events without the link register and for those with it.
    marked: [Vec<Option<Marked>>; 2],
    /// The same, for a sampled frame whose caller is lost.
    under_skip: [Vec<Option<Marked>>; 2],
    /// By function.
    functions: Vec<Option<Option<Runs>>>,
    tables: Tables,
    skipping: u64,
    cut: u64,
}

impl Skips {
    pub fn new(machine: Option<Machine>) -> Self {
        let abi = machine.and_then(crate::isa::abi);
        let abi = abi.filter(|abi| abi.kernel_walk == KernelWalk::FramePointers);
        Self { abi, ..Self::default() }
    }

    /// Gives the stacks of `samples` a frame wherever some callers are known to be missing.
    pub fn mark(
        &mut self,
        attr: &Attr,
        samples: &mut [Sample],
        trie: &mut Trie<StackId, SiteId>,
        sites: &mut Sites,
    ) {
        let has_callers = samples.iter().any(|sample| sample.stack != Stacks::EMPTY);
        let Some(abi) = self.abi.filter(|_| has_callers && attr.walks_user_stack()) else { return };
        let has_link = abi.link.and_then(|_| abi.sampled_link());
        let has_link = has_link.is_some_and(|number| attr.has_user_register(number));
        // In this order, the sites of one function follow each other.
        for site in (self.callers.len()..sites.table.rows.len()).map(SiteId::new) {
            let caller = self.caller(site, sites);
            self.callers.push(Some(caller));
        }
        // These miss the caches. In a loop of their own, many of them wait at once.
        let table = usize::from(has_link);
        let look_up = |sample: &Sample| {
            let marked = self.marked[table].get(sample.stack.index()).copied().flatten();
            (marked, self.callers[sample.site.index()])
        };
        let known = Vec::from_iter(samples.iter().map(look_up));
        for (sample, (marked, caller)) in samples.iter_mut().zip(known) {
            let Sample { site, stack, .. } = *sample;
            if stack == Stacks::EMPTY {
                continue;
            }
            let mut marked =
                marked.unwrap_or_else(|| self.mark_stack(stack, has_link, trie, sites));
            let caller = caller.unwrap_or_else(|| self.caller(site, sites));
            if caller.is_lost(has_link) {
                let known = *entry(&mut self.under_skip[table], stack);
                marked = known.unwrap_or_else(|| self.above(site, marked, has_link, trie, sites));
                self.under_skip[table][stack.index()] = Some(marked);
            }
            self.skipping += u64::from(marked.skips);
            self.cut += u64::from(marked.is_cut);
            sample.stack = marked.stack;
        }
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
        let caller = entry(&mut self.callers, site).unwrap_or_else(|| self.caller(site, sites));
        self.callers[site.index()] = Some(caller);
        if !caller.is_lost(has_link) {
            return callers;
        }
        let next = (callers.stack != Stacks::EMPTY).then(|| trie.node(callers.stack).1);
        let next = next.map(|next| sites.code_at(next).0);
        match next {
            Some(CodeRef::Unknown(Gap::Elsewhere(_))) => callers,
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
        let place = sites.table[site];
        let runs = entry(&mut self.functions, place.function);
        let runs = runs.get_or_insert_with(|| Runs::of(&Spot::of(site, sites))).as_ref();
        let by_code = runs.and_then(|Runs(runs, abi)| {
            let before = &runs[..runs.partition_point(|&(from, _)| from <= place.offset)];
            Some((before.last()?.1, *abi))
        });
        if matches!(by_code, Some((Caller::Found, _))) {
            return Caller::Found;
        }
        // The walk goes from a handler straight to the caller of what the signal interrupted.
        let spot = Spot::of(site, sites);
        let abi = spot.file.and_then(|(elf, _)| crate::isa::abi(elf.machine()));
        if abi.is_some_and(|abi| spot.signal_rules(true, abi).is_some()) {
            return Caller::Skipped;
        }
        let Some((by_code, abi)) = by_code else { return Caller::Found };
        // The tables know of a frame that another part of the function has made.
        match (self.tables.of_file(&spot, abi), by_code) {
            (Some(rules), _) if rules.is_signal || rules.return_address == Rule::Undefined => {
                Caller::Found
            }
            (Some(rules), Caller::Unclear) if abi.link.is_none() => match rules.cfa {
                Rule::Sum(base, _) if base == abi.stack_pointer => Caller::Skipped,
                _ => Caller::Found,
            },
            (_, Caller::Unclear) => Caller::Found,
            (Some(rules), _) if is_within_frame(&rules, by_code, abi) => Caller::Found,
            _ => by_code,
        }
    }

    pub fn diagnostics(&self, map: &AddressMap) -> Vec<Diagnostic> {
        let mut cuts = Cuts::default();
        let counts = [(Cut::FramePointers, self.cut), (Cut::Skip, self.skipping)];
        counts.into_iter().filter(|&(_, n)| n > 0).for_each(|(cut, n)| cuts.count(cut, n));
        cuts.diagnostics(map, self.abi)
    }
}

impl Runs {
    /// `None` if nothing is to be said about the function's callers.
    fn of(spot: &Spot) -> Option<Self> {
        let bytes = spot.bytes()?;
        if let Some(PlainFrame { body, returns }) = bytes.plain_frame() {
            let until = |from, to| [(from, Caller::Skipped), (to, Caller::Found)];
            let returns = returns.into_iter().flat_map(|at| until(at, Offset(at.0 + 1)));
            return Some(Self(
                until(Offset(0), body).into_iter().chain(returns).collect(),
                bytes.abi,
            ));
        }
        let states = bytes.states();
        let is_main =
            || matches!(spot.code, CodeRef::Native { .. }) && spot.map.name(spot.code) == "main";
        if spot.is_outermost(&states) || is_main() {
            return None;
        }
        let has_record =
            states.runs().iter().any(|(_, state)| state.is_some_and(FrameState::has_record));
        let caller = |state: Option<FrameState>| match state {
            Some(state) if state.has_record() => Caller::Found,
            Some(state) if state.keeps_link() => Caller::InLink,
            Some(_) => Caller::Skipped,
            None if has_record => Caller::Found,
            None => Caller::Unclear,
        };
        let mut runs =
            Vec::from_iter(states.runs().iter().map(|&(from, state)| (from, caller(state))));
        runs.dedup_by_key(|&mut (_, caller)| caller);
        Some(Self(runs.into(), bytes.abi))
    }
}

/// Whether `rules` tell of a frame that the code does not show.
fn is_within_frame(rules: &Rules, by_code: Caller, abi: &Abi) -> bool {
    matches!(rules.cfa, Rule::Sum(base, _) if base == abi.frame_pointer)
        || by_code == Caller::InLink && matches!(rules.return_address, Rule::At(..))
}

fn entry<T: Clone>(table: &mut Vec<Option<T>>, id: impl Id) -> &mut Option<T> {
    if table.len() <= id.index() {
        table.resize(id.index() + 1, None);
    }
    &mut table[id.index()]
}
