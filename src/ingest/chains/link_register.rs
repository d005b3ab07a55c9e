//! On ARM and POWER a call leaves its return address in a register, which a function saves only if
//! it makes calls itself. So the register names the caller in a leaf, and is stale elsewhere.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, RegisterRule, RunTimeEndian, UnwindContext,
    UnwindSection,
};
use rustc_hash::FxHashMap;

use crate::code::Elf;
use crate::ingest::code::{Code, Gap};
use crate::ingest::sites::{Frame, Sites};
use crate::model::{Address, Endian, SiteId, Time};

/// Whether `link`, the call that the register returns to, called the function that has `pc`.
/// `saved` is the first caller that was found on the stack.
pub fn names_a_caller(
    pc: Frame,
    link: Frame,
    saved: Option<Frame>,
    time: Time,
    sites: &mut Sites,
) -> bool {
    // After a call has returned, the register points into the function itself. A compiler may
    // also keep anything in it.
    Some(link) != saved
        && sites.code(link, time).0 != Code::Unknown(Gap::Unmapped)
        && sites.symbol(link, time) != sites.symbol(pc, time)
}

/// Which of the two candidates that a POWER kernel records after the `pc` are callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Candidates {
    /// The function has no frame, so the slot is its caller's.
    Both,
    /// The function has a frame, but has not written the slot.
    Register,
    Slot,
}

#[derive(Default)]
pub struct PowerChains {
    /// What the unwind tables say at each site.
    known: FxHashMap<SiteId, Option<Candidates>>,
}

impl PowerChains {
    /// `frames[start..]` is a `pc`, the link register, the slot in which the innermost frame's
    /// function saves that register, and further callers. Removes what is not a caller.
    pub fn mend(&mut self, frames: &mut Vec<Frame>, start: usize, time: Time, sites: &mut Sites) {
        let &[pc, link, ..] = &frames[start..] else { return };
        let slot = frames.get(start + 2).copied();
        let site = sites.at(pc, time);
        let told = *self.known.entry(site).or_insert_with(|| {
            let (code, offset) = sites.code(pc, time);
            let (elf, extent) = sites.memory.extent(code)?;
            from_unwind_tables(elf, extent.start.0.wrapping_add(offset.0.into()))
        });
        let candidates = told.unwrap_or_else(|| {
            // The kernel writes 0 for a candidate that cannot be an address.
            let blank = Frame::returning_to(Address(0), pc.space);
            if link == blank || !names_a_caller(pc, link, slot, time, sites) {
                Candidates::Slot
            } else if slot.is_some_and(|slot| sites.symbol(slot, time) == sites.symbol(link, time))
            {
                // An earlier callee of the same caller left it there.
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

fn from_unwind_tables(elf: &Elf, address: u64) -> Option<Candidates> {
    const STACK_POINTER: gimli::Register = gimli::Register(1);
    let endian = match elf.machine().endian {
        Endian::Little => RunTimeEndian::Little,
        Endian::Big => RunTimeEndian::Big,
    };
    let (frames, index) = (elf.section(".eh_frame")?, elf.section(".eh_frame_hdr")?);
    let bases = BaseAddresses::default()
        .set_eh_frame(frames.range.start)
        .set_eh_frame_hdr(index.range.start);
    let frames = EhFrame::new(&frames.bytes, endian);
    let index = EhFrameHdr::new(&index.bytes, endian).parse(&bases, 8).ok()?;
    let entry =
        index.table()?.fde_for_address(&frames, &bases, address, EhFrame::cie_from_offset).ok()?;
    let mut context = UnwindContext::new();
    let row = entry.unwind_info_for_address(&frames, &bases, &mut context, address).ok()?;
    let has_frame = *row.cfa() != CfaRule::RegisterAndOffset { register: STACK_POINTER, offset: 0 };
    match (row.register(entry.cie().return_address_register()), has_frame) {
        (None | Some(RegisterRule::SameValue), false) => Some(Candidates::Both),
        (None | Some(RegisterRule::SameValue), true) => Some(Candidates::Register),
        (Some(RegisterRule::Offset(_)), true) => Some(Candidates::Slot),
        // In a prologue or an epilogue the register may be either.
        _ => None,
    }
}
