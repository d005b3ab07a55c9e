//! On ARM and POWER a call leaves its return address in a register, which a function saves only if
//! it makes calls itself. So the register names the caller in a leaf, and is stale elsewhere.

use rustc_hash::FxHashMap;

use super::site_code::SiteCode;
use super::tables::Tables;
use crate::ingest::owners::{CodeRef, Gap, Location};
use crate::ingest::samples::Sites;
use crate::isa::frames::{Abi, Rule, Rules};
use crate::model::{Address, SiteId, Time};

/// Whether the link register names the caller of the function at `pc`. `link` is the call that the
/// register returns to, and `saved` is the first caller that was found on the stack.
pub fn names_a_caller(
    pc: Location,
    link: Location,
    saved: Option<Location>,
    time: Time,
    sites: &mut Sites,
) -> bool {
    // After a call has returned, the register points into the function itself. A compiler may
    // also keep anything in it.
    Some(link) != saved
        && sites.code(link, time).0 != CodeRef::Unknown(Gap::Unmapped)
        && sites.symbol(link, time) != sites.symbol(pc, time)
}

/// Which of the two candidates are real callers. After the `pc`, a POWER kernel records both the
/// link register and the stack slot in which a function saves that register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Candidates {
    /// The function has no frame, so the register has its caller and the slot has the next one.
    Both,
    /// The function has a frame, but has not written the slot.
    Register,
    /// The function has saved its return address in the slot, and the register is stale.
    Slot,
}

/// Corrects the call chains that a POWER kernel records by following the stack's back chain.
#[derive(Default)]
pub struct BackChains {
    /// Which candidates are callers at each site, if the unwind tables tell.
    known: FxHashMap<SiteId, Option<Candidates>>,
    tables: Tables,
}

impl BackChains {
    /// `frames[start..]` is a `pc`, the link register, the slot in which the innermost frame's
    /// function saves that register, and further callers. Removes what is not a caller.
    pub fn mend(
        &mut self,
        frames: &mut Vec<Location>,
        start: usize,
        abi: &Abi,
        time: Time,
        sites: &mut Sites,
    ) {
        let &[pc, link, ..] = &frames[start..] else { return };
        let slot = frames.get(start + 2).copied();
        let site = sites.at(pc, time);
        let by_tables = *self.known.entry(site).or_insert_with(|| {
            Candidates::of(&self.tables.of_file(&SiteCode::of(site, sites), abi)?, abi)
        });
        let candidates = by_tables.unwrap_or_else(|| {
            // The kernel writes 0 for a candidate that cannot be an address.
            let blank = Location::returning_to(Address(0), pc.space);
            if link == blank || !names_a_caller(pc, link, slot, time, sites) {
                Candidates::Slot
            } else if slot.is_some_and(|slot| sites.symbol(slot, time) == sites.symbol(link, time))
            {
                // An earlier callee of the same caller has left its return address in the slot.
                Candidates::Register
            } else {
                Candidates::Both
            }
        });
        match candidates {
            Candidates::Slot => _ = frames.remove(start + 1),
            Candidates::Register if slot.is_some() => _ = frames.remove(start + 2),
            _ => {}
        }
    }
}

impl Candidates {
    fn of(rules: &Rules, abi: &Abi) -> Option<Self> {
        let has_frame = rules.cfa != Rule::Sum(abi.stack_pointer, 0);
        match (&rules.return_address, has_frame) {
            (&Rule::Sum(link, 0), false) if Some(link) == abi.link => Some(Self::Both),
            (&Rule::Sum(link, 0), true) if Some(link) == abi.link => Some(Self::Register),
            (Rule::At(..), true) => Some(Self::Slot),
            // In a prologue or an epilogue the register may be either.
            _ => None,
        }
    }
}
