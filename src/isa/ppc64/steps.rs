//! What POWER instructions do with addresses, from their encodings.

use super::branch::reads_program_counter;
use super::primary;
use super::registers::{COUNT, LINK};
use super::text::shift_and_bound;
use crate::isa::Register;
use crate::isa::decoder::{Step, Sum, Word, sign_extend};
use crate::model::{Address, Offset};

const TOC: Register = Register(2);
const BCTR: u32 = 0x4e80_0420;

pub fn of_word(word: Word, address: Address, offset: Offset) -> Vec<Step> {
    let step = match primary(word) {
        _ if word.0 == BCTR => return vec![Step::Goto(COUNT), Step::TableMayFollow],
        _ if reads_program_counter(word) => Some(Step::Anchor(LINK, Sum::address(address).plus(4))),
        // At an ELFv2 global entry r12 holds the entry's address, and the TOC is found from it.
        15 if offset.0 == 0 && word.is(0xffff_0000, 0x3c4c_0000) => {
            Some(Step::Anchor(TOC, Sum::address(address).plus(word.signed(0, 16) << 16)))
        }
        // `ld r2,24(r1)` puts back the TOC that a call may have changed.
        58 if word.0 == 0xe841_0018 => Some(Step::Assign(TOC, Sum::of(TOC))),
        // `lfs` and `lfd`.
        opcode @ (48 | 50) => {
            let size = if opcode == 48 { 4 } else { 8 };
            return vec![Step::Access(displaced(word), size), Step::FloatsInMemory(size)];
        }
        16 | 19 => branch(word),
        31 => with_registers(word),
        32.. => memory(word, primary(word), displaced(word)),
        _ => with_immediate(word),
    };
    step.into_iter().collect()
}

pub fn of_prefixed(prefix: Word, suffix: Word, address: Address) -> Vec<Step> {
    let distance =
        sign_extend(u64::from(prefix.bits(0, 18)) << 16 | u64::from(suffix.bits(0, 16)), 34);
    let sum = if prefix.bit(20) { Sum::address(address) } else { base(suffix) }.plus(distance);
    let to = suffix.register(21);
    let step = match (prefix.bits(23, 3), primary(suffix)) {
        (4, 14) => Some(Step::Assign(to, sum)),
        (4, opcode) => memory(suffix, opcode, sum),
        (0, 57) => Some(Step::Load { to, from: sum, size: 8, signed: false }),
        (0, 41 | 43 | 47) => Some(Step::Access(sum, 4)),
        (0, 42 | 46 | 61) => Some(Step::Access(sum, 8)),
        (0, 58 | 62) => Some(Step::Access(sum, 32)),
        (0, _) => Some(Step::Access(sum, 16)),
        _ => None,
    };
    step.into_iter().collect()
}

/// The RA field, where 0 means zero.
fn base(word: Word) -> Sum {
    if word.bits(16, 5) == 0 { Sum::number(0) } else { Sum::of(word.register(16)) }
}

fn displaced(word: Word) -> Sum {
    let scaled = matches!(primary(word), 57 | 58 | 61 | 62);
    base(word).plus(word.signed(0, 16) & if scaled { !3 } else { !0 })
}

fn memory(word: Word, opcode: u32, from: Sum) -> Option<Step> {
    let load = |size, signed| Step::Load { to: word.register(21), from, size, signed };
    Some(match (opcode, word.bits(0, 2)) {
        (32, _) => load(4, false),
        (34, _) => load(1, false),
        (40, _) => load(2, false),
        (42, _) => load(2, true),
        (58, 0) => load(8, false),
        (58, 2) => load(4, true),
        (38, _) => Step::Access(from, 1),
        (44, _) => Step::Access(from, 2),
        (36 | 48 | 52, _) => Step::Access(from, 4),
        (50 | 54, _) | (62, 0) => Step::Access(from, 8),
        _ => return None,
    })
}

fn branch(word: Word) -> Option<Step> {
    let tests_only = word.bits(21, 5) & 0b10100 == 0b00100;
    match (primary(word), word.bits(1, 10)) {
        (19, 528) => Some(Step::Goto(COUNT)),
        (19, 16) if word.bit(0) => Some(Step::Goto(LINK)),
        (16, _) | (19, 16) if tests_only && word.bits(16, 2) < 2 => {
            Some(Step::Guard { inclusive: word.bit(16) })
        }
        _ => None,
    }
}

fn with_immediate(word: Word) -> Option<Step> {
    // Arithmetic writes its first register field, and logic its second.
    let (first, second) = (word.register(21), word.register(16));
    let unsigned = u64::from(word.bits(0, 16));
    let shifted = |shift: u32| Step::Assign(second, Sum::number(0).indexed(first, shift as u8));
    let (shift, bound) = shift_and_bound(word);
    Some(match primary(word) {
        10 => Step::Compare(second, unsigned),
        14 => Step::Assign(first, base(word).plus(word.signed(0, 16))),
        15 => Step::Anchor(first, base(word).plus(word.signed(0, 16) << 16)),
        24 if unsigned == 0 => Step::Assign(second, Sum::of(first)),
        24 => Step::Insert { to: second, from: first, keep: u64::MAX, bits: unsigned },
        25 => Step::Insert { to: second, from: first, keep: u64::MAX, bits: unsigned << 16 },
        28 => Step::Limit(second, unsigned),
        30 => match word.bits(2, 3) {
            0 if shift == 0 && bound == 32 => {
                Step::Extend { to: second, from: first, size: 4, signed: false }
            }
            1 if shift + bound == 63 => shifted(shift),
            // `rldic`, with which a 32-bit index is widened and scaled at once.
            2 if shift + bound == 32 => shifted(shift),
            _ => return None,
        },
        _ => return None,
    })
}

fn with_registers(word: Word) -> Option<Step> {
    let (first, second, third) = (word.register(21), word.register(16), word.register(11));
    let from = base(word).indexed(third, 0);
    let load = |size, signed| Step::Load { to: first, from, size, signed };
    let special = match word.bits(11, 10) {
        0x100 => Some(LINK),
        0x120 => Some(COUNT),
        _ => None,
    };
    Some(match word.bits(1, 10) {
        21 => load(8, false),
        23 => load(4, false),
        341 => load(4, true),
        103 | 268 | 780 | 844 => Step::Access(from, 16),
        179 => Step::FloatIn(second, 8),
        266 => Step::Assign(first, Sum::of(second).indexed(third, 0)),
        339 => Step::Assign(first, Sum::of(special?)),
        467 => Step::Assign(special?, Sum::of(first)),
        444 if first == third => Step::Assign(second, Sum::of(first)),
        986 => Step::Extend { to: second, from: first, size: 4, signed: true },
        _ => return None,
    })
}
