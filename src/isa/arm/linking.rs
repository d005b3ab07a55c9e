//! The PLT stubs and relocations of ARM and Thumb.

use crate::isa::Mode;
use crate::isa::decoder::{Parts, Word, sign_extend};
use crate::isa::linking::{Linking, Relocation, Stub, StubSite, fitting};
use crate::model::{Endian, Offset};
use object::elf::*;

pub const LINKING: Linking = Linking {
    has_mapping_symbols: true,
    has_thumb: true,
    call_reach: 16 << 20,
    stub,
    stub_modes,
    relocate,
    ..Linking::UNKNOWN
};

fn stub(site: &StubSite) -> Option<Stub> {
    let site = StubSite { endian: Endian::Little, ..*site };
    // Thumb callers may enter an ARM stub through a `bx pc` before it.
    if let [0x78, 0x47, _, _, bytes @ ..] = site.bytes {
        let inner = arm_stub(&StubSite { address: site.address_of_word(1), bytes, ..site })?;
        return Some(site.stub(4 + inner.size, inner.slot));
    }
    arm_stub(&site).or_else(|| thumb_stub(&site))
}

fn stub_modes(bytes: &[u8]) -> &'static [(Offset, Mode)] {
    match bytes {
        [0x78, 0x47, ..] => &[(Offset(0), Mode::Thumb), (Offset(4), Mode::Code)],
        [_, _, _, _, _, _, _, _, 0xfc, 0x44, ..] => &[(Offset(0), Mode::Thumb)],
        _ => &[(Offset(0), Mode::Code)],
    }
}

/// `add ip, pc, #…`, more `add ip, ip, #…` and `ldr pc, [ip, #…]!`; or a stub that loads the offset
/// from a literal.
fn arm_stub(site: &StubSite) -> Option<Stub> {
    let mut slot = site.address_of_word(2) as u32;
    if [site.word(0)?.0, site.word(1)?.0, site.word(2)?.0]
        == [0xe59f_c004, 0xe08c_c00f, 0xe59c_f000]
    {
        return Some(site.stub(16, slot.wrapping_add(4).wrapping_add(site.word(3)?.0).into()));
    }
    for index in 0..4 {
        let word = site.word(index)?;
        match (index, word.bits(12, 20)) {
            (0, 0xe28fc) | (1.., 0xe28cc) => {
                slot = slot.wrapping_add(word.bits(0, 8).rotate_right(2 * word.bits(8, 4)));
            }
            (1.., 0xe5bcf) => {
                return Some(
                    site.stub(4 * (index + 1), slot.wrapping_add(word.bits(0, 12)).into()),
                );
            }
            _ => break,
        }
    }
    None
}

/// `movw ip; movt ip; add ip, pc; ldr.w pc, [ip]`, for cores that run only Thumb code.
fn thumb_stub(site: &StubSite) -> Option<Stub> {
    let (low, high) = (site.word(0)?, site.word(1)?);
    let is_stub = low.is(0x8f00_fbf0, 0x0c00_f240)
        && high.is(0x8f00_fbf0, 0x0c00_f2c0)
        && site.word(2)?.0 == 0xf8dc_44fc;
    let distance = high.gather(THUMB_IMMEDIATE) << 16 | low.gather(THUMB_IMMEDIATE);
    let slot = (site.address_of_word(3) as u32).wrapping_add(distance);
    is_stub.then(|| site.stub(16, slot.into()))
}

/// The immediate of `movw` and `movt`. In a word of Thumb code, the first halfword is the low one.
const ARM_IMMEDIATE: Parts = &[(16, 4), (0, 12)];
const THUMB_IMMEDIATE: Parts = &[(0, 4), (10, 1), (28, 3), (16, 8)];
/// The distance of a branch or a call, in halfwords.
const THUMB_BRANCH: Parts = &[(10, 1), (27, 1), (29, 1), (0, 6), (16, 11)];
const THUMB_CALL: Parts = &[(10, 1), (29, 1), (27, 1), (0, 10), (16, 11)];

fn relocate(relocation: &mut Relocation) -> Option<()> {
    match relocation.kind {
        R_ARM_ABS32 | R_ARM_TARGET1 => relocation.absolute(4),
        R_ARM_REL32 => relocation.relative(4),
        R_ARM_CALL if relocation.symbol & 1 == 1 || relocation.read(4)? >> 28 == 0xf => {
            exchanging_call(relocation)
        }
        R_ARM_CALL | R_ARM_JUMP24 | R_ARM_PC24 | R_ARM_PLT32 => relocation.branch(0, 24),
        R_ARM_THM_PC22 | R_ARM_THM_JUMP24 => thumb_call(relocation),
        R_ARM_THM_JUMP19 => {
            let word = Word(relocation.read(4)? as u32);
            let stored = sign_extend(word.gather(THUMB_BRANCH).into(), 20) << 1;
            relocation.scatter(THUMB_BRANCH, fitting(relocation.distance(stored) >> 1, 20)?)
        }
        R_ARM_THM_PC11 => {
            let old = relocation.read(2)?;
            let halfwords = fitting(relocation.distance(sign_extend(old, 11) << 1) >> 1, 11)?;
            relocation.write(2, old & !0x7ff | halfwords & 0x7ff)
        }
        R_ARM_MOVW_ABS_NC => half(relocation, ARM_IMMEDIATE, 0, 0),
        R_ARM_MOVT_ABS => half(relocation, ARM_IMMEDIATE, 0, 16),
        R_ARM_MOVW_PREL_NC => half(relocation, ARM_IMMEDIATE, relocation.at, 0),
        R_ARM_MOVT_PREL => half(relocation, ARM_IMMEDIATE, relocation.at, 16),
        R_ARM_THM_MOVW_ABS_NC => half(relocation, THUMB_IMMEDIATE, 0, 0),
        R_ARM_THM_MOVT_ABS => half(relocation, THUMB_IMMEDIATE, 0, 16),
        R_ARM_THM_MOVW_PREL_NC => half(relocation, THUMB_IMMEDIATE, relocation.at, 0),
        R_ARM_THM_MOVT_PREL => half(relocation, THUMB_IMMEDIATE, relocation.at, 16),
        _ => None,
    }
}

/// Relocates a call from ARM code. It becomes `blx` if the target is Thumb code, and `bl` if not.
fn exchanging_call(relocation: &mut Relocation) -> Option<()> {
    let distance =
        fitting(relocation.distance(Word(relocation.read(4)? as u32).signed(0, 24) << 2), 26)?;
    let opcode = if relocation.symbol & 1 == 1 { 0xfa | distance >> 1 & 1 } else { 0xeb };
    relocation.write(4, opcode << 24 | distance >> 2 & 0xff_ffff)
}

/// Relocates `b.w`, `bl` and `blx`. A `blx` becomes `bl`, whose distance counts from its exact
/// address.
fn thumb_call(relocation: &mut Relocation) -> Option<()> {
    // The two bits below the sign bit are stored inverted when the sign bit is clear.
    let flip = |field: u64| if field >> 23 & 1 == 0 { field ^ 3 << 21 } else { field };
    let stored =
        sign_extend(flip(Word(relocation.read(4)? as u32).gather(THUMB_CALL).into()), 24) << 1;
    relocation.scatter(THUMB_CALL, flip(fitting(relocation.distance(stored) >> 1, 24)?))?;
    relocation.insert(28, 1, 1)
}

/// Relocates `movw` or `movt` with 16 bits of the target's distance from `origin`.
fn half(relocation: &mut Relocation, parts: Parts, origin: u64, shift: u32) -> Option<()> {
    let stored = sign_extend(Word(relocation.read(4)? as u32).gather(parts).into(), 16);
    relocation.scatter(parts, relocation.target(stored).wrapping_sub(origin) >> shift)
}
