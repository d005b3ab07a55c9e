//! The call stubs, local entries and relocations of 64-bit POWER.

use super::NOP;
use crate::isa::linking::{Linking, Relocation, Stub, StubSite};
use object::elf::*;

pub const LINKING: Linking = Linking {
    local_entry,
    descriptor_section: Some(".opd"),
    stub,
    has_scattered_stubs: true,
    relocate,
    ..Linking::UNKNOWN
};

/// In ELFv2, a caller with the same TOC enters a function after the instructions that compute the
/// TOC.
fn local_entry(other: u8) -> u8 {
    match other >> 5 {
        power @ 2..=6 => 1 << power,
        _ => 0,
    }
}

/// `std r2`, a load of `r12` through the TOC or with `pld`, `mtctr r12`, and soon after that a
/// `bctr`.
fn stub(site: &StubSite) -> Option<Stub> {
    const MTCTR_R12: u32 = 0x7d89_03a6;
    const BCTR: u32 = 0x4e80_0420;
    const BNECTR: u32 = 0x4ce2_0420;
    let word = |index| site.word(index).map(|word| word.0);
    let toc = site.got.wrapping_add(0x8000);
    let saves_toc = matches!(word(0)?, 0xf841_0018 | 0xf841_0028);
    let mut load = u32::from(saves_toc);
    load += u32::from(saves_toc && word(load)? == NOP);
    let (first, second) = (site.word(load)?, site.word(load + 1)?);
    let (slot, after) = match (first.bits(16, 16), second.bits(16, 16)) {
        (0xe982, _) => (toc.wrapping_add_signed(first.signed(2, 14) << 2), load + 1),
        (0x3d62, 0xe98b) | (0x3d82, 0xe98c) => (
            toc.wrapping_add_signed((first.signed(0, 16) << 16) + (second.signed(2, 14) << 2)),
            load + 2,
        ),
        (0x0410..=0x0413, 0xe580) => {
            let distance = first.signed(0, 18) << 16 | i64::from(second.bits(0, 16));
            (site.address_of_word(load).wrapping_add_signed(distance), load + 2)
        }
        _ => return None,
    };
    let mtctr = (after..after + 2).find(|&index| word(index) == Some(MTCTR_R12))?;
    let words = (mtctr + 1..mtctr + 6).find_map(|index| match word(index)? {
        BCTR => Some(index + 1),
        // A branch to the lazy resolver follows.
        BNECTR => Some(index + 2),
        _ => None,
    })?;
    Some(site.stub(4 * words, slot))
}

fn relocate(relocation: &mut Relocation) -> Option<()> {
    match relocation.kind {
        R_PPC64_ADDR64 => relocation.absolute(8),
        R_PPC64_ADDR32 => relocation.absolute(4),
        R_PPC64_REL64 => relocation.relative(8),
        R_PPC64_REL32 => relocation.relative(4),
        R_PPC64_REL24 | R_PPC64_REL24_NOTOC => relocation.branch(2, 24),
        R_PPC64_REL14 => relocation.branch(2, 14),
        _ => None,
    }
}
