//! Whether the kernel's walk along frame pointers finds the caller of a site, going by its code.

use std::sync::Arc;

use super::site_code::SiteCode;
use super::tables::Tables;
use crate::ingest::samples::Sites;
use crate::isa::frames::{
    Abi, ChainHead, FrameState, FrameStates, KernelWalk, PlainFrame, Rule, Rules,
};
use crate::model::{FunctionId, Offset, SiteId};
use crate::store::{Lists, Table};
use crate::work::parallel;

const MIN_FUNCTIONS_PER_THREAD: usize = 256;

/// What becomes of a frame's caller in the kernel's chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The caller is in the chain, or we cannot tell.
    Found,
    Skipped,
    /// The caller is skipped, but its address is still in the link register.
    InLinkRegister,
    /// No path from the function's start reaches the site, and none sets up a frame pointer.
    Unclear,
}

impl Caller {
    #[inline]
    pub fn is_lost(self, has_link_register: bool) -> bool {
        self != Self::Found && !(self == Self::InLinkRegister && has_link_register)
    }
}

/// What becomes of the caller in each part of one function.
#[derive(Clone)]
pub struct FunctionCallers {
    /// Each entry holds from its offset up to the next entry's.
    runs: Arc<[(Offset, Caller)]>,
    abi: &'static Abi,
}

/// What becomes of the caller of each site that is known so far. Each function is read once.
pub fn of_all_sites(sites: &Sites) -> Table<SiteId, Caller> {
    let all = &sites.table.rows;
    let functions = sites.functions.table.len();
    let lists = Lists::new(functions, || all.iter().map(|(id, site)| (site.function, id)));
    // Neighbouring functions cost about the same, so the threads take them in turns.
    let threads = parallel::cores().min(functions.div_ceil(MIN_FUNCTIONS_PER_THREAD));
    let shares = parallel::each(0..threads, |thread| {
        let share = (thread..functions).step_by(threads);
        let mut tables = Tables::default();
        let mut lost = Vec::new();
        for own in share.map(|function| &lists[FunctionId(function as u32)]) {
            let Some(&first) = own.first() else { continue };
            let function = FunctionCallers::of(&SiteCode::of(first, sites), &mut tables);
            for &site in own {
                match Caller::at(site, function.as_ref(), &mut tables, sites) {
                    Caller::Found => {}
                    caller => lost.push((site, caller)),
                }
            }
        }
        lost
    });
    let mut callers = Table::filled(Caller::Found, all.len());
    shares.into_iter().flatten().for_each(|(site, caller)| callers[site] = caller);
    callers
}

impl Caller {
    /// `function` describes the function that has the site.
    pub fn at(
        site: SiteId,
        function: Option<&FunctionCallers>,
        tables: &mut Tables,
        sites: &Sites,
    ) -> Self {
        let offset = sites.table[site].offset;
        let by_code = function.and_then(|FunctionCallers { runs, abi }| {
            let before = &runs[..runs.partition_point(|&(from, _)| from <= offset)];
            Some((before.last()?.1, *abi))
        });
        if matches!(by_code, Some((Caller::Found, _))) {
            return Caller::Found;
        }
        // From a signal handler, the walk goes straight to the caller of the interrupted function.
        let code = SiteCode::of(site, sites);
        let abi = code.file.and_then(|(elf, _)| crate::isa::abi(elf.machine()));
        if abi.is_some_and(|abi| code.signal_rules(true, abi).is_some()) {
            return Caller::Skipped;
        }
        let Some((by_code, abi)) = by_code else { return Caller::Found };
        // The unwind tables also know of a frame that another part of the function has made.
        match (tables.of_file(&code, abi), by_code) {
            (Some(rules), _) if rules.is_signal || rules.return_address == Rule::Undefined => {
                Caller::Found
            }
            (Some(rules), Caller::Unclear) if abi.link.is_none() => match rules.cfa {
                Rule::Sum(base, _) if base == abi.stack_pointer => Caller::Skipped,
                _ => Caller::Found,
            },
            (_, Caller::Unclear) => Caller::Found,
            (Some(rules), _) if show_a_frame(&rules, by_code, abi) => Caller::Found,
            _ => by_code,
        }
    }
}

impl FunctionCallers {
    /// The result is `None` if the code is missing, or if nothing calls the function.
    pub fn of(code: &SiteCode, tables: &mut Tables) -> Option<Self> {
        let bytes = code.bytes();
        if let Some(bytes) = &bytes
            && let Some(PlainFrame { body, returns }) = bytes.plain_frame()
        {
            let skipped = |from, to| [(from, Caller::Skipped), (to, Caller::Found)];
            let returns = returns.into_iter().flat_map(|at| skipped(at, Offset(at.0 + 1)));
            let runs = skipped(Offset(0), body).into_iter().chain(returns).collect();
            return Some(Self { runs, abi: bytes.abi });
        }
        if code.is_frameless_stub() {
            let abi =
                bytes.map(|it| it.abi).or_else(|| crate::isa::abi(code.map.binaries.machine?))?;
            let caller = Caller::in_state(FrameState::entry(abi), abi);
            return Some(Self { runs: [(Offset(0), caller)].into(), abi });
        }
        let bytes = bytes?;
        let abi = bytes.abi;
        // Decoding is slow. A function that cannot set up a frame pointer skips its caller, unless
        // its unwind tables show a frame that other code has made.
        let follows_tables = !bytes.may_link_frame()
            && tables.of_file(code, abi).is_some()
            && !code.is_in_c_library();
        let states = if follows_tables { FrameStates::default() } else { bytes.states() };
        if code.is_outermost(&states) || code.unmangled_name().is_some_and(|name| name == "main") {
            return None;
        } else if follows_tables {
            return Some(Self { runs: [(Offset(0), Caller::Skipped)].into(), abi });
        }
        let unreached = if states.links_frame(abi) { Caller::Found } else { Caller::Unclear };
        let caller = |state: Option<_>| state.map_or(unreached, |it| Caller::in_state(it, abi));
        let mut runs =
            Vec::from_iter(states.runs().iter().map(|&(from, state)| (from, caller(state))));
        runs.dedup_by_key(|&mut (_, caller)| caller);
        Some(Self { runs: runs.into(), abi })
    }
}

impl Caller {
    fn in_state(state: FrameState, abi: &Abi) -> Self {
        match state.chain_head(abi) {
            ChainHead::Own => Self::Found,
            _ if state.keeps_link() => Self::InLinkRegister,
            _ => Self::Skipped,
        }
    }
}

/// Whether `rules` describe a frame that the function's code does not show.
fn show_a_frame(rules: &Rules, by_code: Caller, abi: &Abi) -> bool {
    let uses_frame_pointer = abi.kernel_walk == KernelWalk::FramePointers
        && matches!(rules.cfa, Rule::Sum(base, _) if base == abi.frame_pointer);
    uses_frame_pointer
        || by_code == Caller::InLinkRegister && matches!(rules.return_address, Rule::At(..))
}
