//! What the kernel's walk along frame pointers makes of a frame's caller, going by the frame's code.

use super::reading::Spot;
use super::tables::Tables;
use crate::ingest::owners::CodeRef;
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, FrameState, PlainFrame, Rule, Rules};
use crate::model::{FunctionId, Offset, SiteId};
use crate::store::{Lists, Table};
use crate::work::parallel;

/// What the walk makes of a frame's caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Or nothing is known against that.
    Found,
    Skipped,
    /// Skipped, and still in the link register.
    InLink,
    /// The code does not tell, and nowhere sets up a frame pointer.
    Unclear,
}

impl Caller {
    #[inline]
    pub fn is_lost(self, has_link: bool) -> bool {
        self != Self::Found && !(self == Self::InLink && has_link)
    }
}

/// The callers of one function, from each offset on.
#[derive(Clone)]
pub struct Runs(Box<[(Offset, Caller)]>, &'static Abi);

/// That of each site so far. Each function is read once.
pub fn of_all_sites(sites: &Sites) -> Table<SiteId, Caller> {
    let (all, functions) = (&sites.table.rows, sites.functions.table.len());
    let lists = Lists::new(functions, || all.iter().map(|(id, site)| (site.function, id)));
    let sites_of = |function: usize| &lists[FunctionId(function as u32)];
    let shares = parallel::shares(functions, |share| {
        let (mut tables, mut others) = (Tables::default(), Vec::new());
        for own in share.map(sites_of) {
            let runs = own.first().and_then(|&site| Runs::of(&Spot::of(site, sites)));
            let callers =
                own.iter().map(|&it| (it, Caller::at(it, runs.as_ref(), &mut tables, sites)));
            others.extend(callers.filter(|&(_, caller)| caller != Caller::Found));
        }
        others
    });
    let mut callers = Table::filled(Caller::Found, all.len());
    shares.into_iter().flatten().for_each(|(site, caller)| callers[site] = caller);
    callers
}

impl Caller {
    /// `runs` are those of the site's function.
    pub fn at(site: SiteId, runs: Option<&Runs>, tables: &mut Tables, sites: &Sites) -> Self {
        let place = sites.table[site];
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
        match (tables.of_file(&spot, abi), by_code) {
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
}

impl Runs {
    /// `None` if nothing is to be said about the function's callers.
    pub fn of(spot: &Spot) -> Option<Self> {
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
