//! The PLT stubs and relocations of AArch64.

use super::named_address;
use crate::isa::linking::{Linking, Relocation, Stub, StubSite, fitting};
use crate::model::{Address, Endian};
use object::elf::*;

pub const LINKING: Linking =
    Linking { has_mapping_symbols: true, stub, relocate, ..Linking::UNKNOWN };

/// `adrp x16; ldr x17, [x16, #low]; add x16; br x17`, perhaps with `bti c` and `autia1716`.
fn stub(site: &StubSite) -> Option<Stub> {
    const BTI_C: u32 = 0xd503_245f;
    const BR_X17: u32 = 0xd61f_0220;
    let site = StubSite { endian: Endian::Little, ..*site };
    let first = u32::from(site.word(0)?.0 == BTI_C);
    let adrp = site.word(first)?;
    let ldr = site.word(first + 1)?;
    if !adrp.is(0x9f00_001f, 0x9000_0010) || !ldr.is(0xffc0_03ff, 0xf940_0211) {
        return None;
    }
    let page = named_address(adrp, Address(site.address_of_word(first)))?;
    let last = (first + 2..first + 5)
        .find(|&index| site.word(index).is_some_and(|word| word.0 == BR_X17))?;
    Some(site.stub(4 * (last + 1), page.0.wrapping_add((8 * ldr.bits(10, 12)).into())))
}

fn relocate(relocation: &mut Relocation) -> Option<()> {
    match relocation.kind {
        R_AARCH64_ABS64 => relocation.absolute(8),
        R_AARCH64_ABS32 => relocation.absolute(4),
        R_AARCH64_PREL64 => relocation.relative(8),
        R_AARCH64_PREL32 => relocation.relative(4),
        _ => relocate_instruction(relocation),
    }
}

fn relocate_instruction(relocation: &mut Relocation) -> Option<()> {
    relocation.endian = Endian::Little;
    let kind = relocation.kind;
    let target = relocation.target(0);
    let mut in_page = |shift: u32| relocation.insert(10, 12, (target & 0xfff) >> shift);
    match kind {
        R_AARCH64_ADD_ABS_LO12_NC | R_AARCH64_LDST8_ABS_LO12_NC => in_page(0),
        R_AARCH64_LDST16_ABS_LO12_NC => in_page(1),
        R_AARCH64_LDST32_ABS_LO12_NC => in_page(2),
        R_AARCH64_LDST64_ABS_LO12_NC => in_page(3),
        R_AARCH64_LDST128_ABS_LO12_NC => in_page(4),
        R_AARCH64_CALL26 | R_AARCH64_JUMP26 => relocation.branch(0, 26),
        R_AARCH64_CONDBR19 | R_AARCH64_LD_PREL_LO19 => relocation.branch(5, 19),
        R_AARCH64_TSTBR14 => relocation.branch(5, 14),
        R_AARCH64_ADR_PREL_LO21 => split(relocation, relocation.distance(0)),
        R_AARCH64_ADR_PREL_PG_HI21 => {
            split(relocation, (target >> 12).wrapping_sub(relocation.at >> 12).cast_signed())
        }
        _ => None,
    }
}

/// Relocates `adr` or `adrp`, whose immediate is split in two fields.
fn split(relocation: &mut Relocation, distance: i64) -> Option<()> {
    let bits = fitting(distance, 21)?;
    relocation.insert(29, 2, bits)?;
    relocation.insert(5, 19, bits >> 2)
}
