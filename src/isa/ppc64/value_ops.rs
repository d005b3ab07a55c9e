//! The [`ValueOp`]s of POWER instructions, from their encodings.

use super::branch::reads_program_counter;
use super::primary;
use super::registers::{COUNT, LINK};
use super::text::shift_and_bound;
use crate::isa::Register;
use crate::isa::decoder::{Sum, ValueOp, Word, sign_extend};
use crate::model::{Address, Offset};

const TOC: Register = Register(2);
const BCTR: u32 = 0x4e80_0420;

pub fn of_word(word: Word, address: Address, offset: Offset) -> Vec<ValueOp> {
    let op = match primary(word) {
        _ if word.0 == BCTR => return vec![ValueOp::Goto(COUNT), ValueOp::TableMayFollow],
        _ if reads_program_counter(word) => {
            Some(ValueOp::Anchor(LINK, Sum::address(address).plus(4)))
        }
        // At an ELFv2 global entry, r12 holds the entry's address, and the TOC is computed from it.
        15 if offset.0 == 0 && word.is(0xffff_0000, 0x3c4c_0000) => {
            Some(ValueOp::Anchor(TOC, Sum::address(address).plus(word.signed(0, 16) << 16)))
        }
        // `ld r2,24(r1)` restores the TOC, which a call may have changed.
        58 if word.0 == 0xe841_0018 => Some(ValueOp::Assign(TOC, Sum::of(TOC))),
        // `lfs` and `lfd`.
        opcode @ (48 | 50) => {
            let size = if opcode == 48 { 4 } else { 8 };
            return vec![ValueOp::Access(displaced(word), size), ValueOp::FloatsInMemory(size)];
        }
        16 | 19 => branch(word),
        31 => with_registers(word),
        32.. => memory(word, primary(word), displaced(word)),
        _ => with_immediate(word),
    };
    op.into_iter().collect()
}

pub fn of_prefixed(prefix: Word, suffix: Word, address: Address) -> Vec<ValueOp> {
    let distance =
        sign_extend(u64::from(prefix.bits(0, 18)) << 16 | u64::from(suffix.bits(0, 16)), 34);
    let sum = if prefix.bit(20) { Sum::address(address) } else { base(suffix) }.plus(distance);
    let to = suffix.register(21);
    let op = match (prefix.bits(23, 3), primary(suffix)) {
        (4, 14) => Some(ValueOp::Assign(to, sum)),
        (4, opcode) => memory(suffix, opcode, sum),
        (0, 57) => Some(ValueOp::Load { to, from: sum, size: 8, signed: false }),
        (0, 41 | 43 | 47) => Some(ValueOp::Access(sum, 4)),
        (0, 42 | 46 | 61) => Some(ValueOp::Access(sum, 8)),
        (0, 58 | 62) => Some(ValueOp::Access(sum, 32)),
        (0, _) => Some(ValueOp::Access(sum, 16)),
        _ => None,
    };
    op.into_iter().collect()
}

/// The base register in the RA field. Number 0 means the value zero.
fn base(word: Word) -> Sum {
    if word.bits(16, 5) == 0 { Sum::number(0) } else { Sum::of(word.register(16)) }
}

fn displaced(word: Word) -> Sum {
    let scaled = matches!(primary(word), 57 | 58 | 61 | 62);
    base(word).plus(word.signed(0, 16) & if scaled { !3 } else { !0 })
}

fn memory(word: Word, opcode: u32, from: Sum) -> Option<ValueOp> {
    let load = |size, signed| ValueOp::Load { to: word.register(21), from, size, signed };
    Some(match (opcode, word.bits(0, 2)) {
        (32, _) => load(4, false),
        (34, _) => load(1, false),
        (40, _) => load(2, false),
        (42, _) => load(2, true),
        (58, 0) => load(8, false),
        (58, 2) => load(4, true),
        (38, _) => ValueOp::Access(from, 1),
        (44, _) => ValueOp::Access(from, 2),
        (36 | 48 | 52, _) => ValueOp::Access(from, 4),
        (50 | 54, _) | (62, 0) => ValueOp::Access(from, 8),
        _ => return None,
    })
}

fn branch(word: Word) -> Option<ValueOp> {
    let tests_only = word.bits(21, 5) & 0b10100 == 0b00100;
    match (primary(word), word.bits(1, 10)) {
        (19, 528) => Some(ValueOp::Goto(COUNT)),
        (19, 16) if word.bit(0) => Some(ValueOp::Goto(LINK)),
        (16, _) | (19, 16) if tests_only && word.bits(16, 2) < 2 => {
            Some(ValueOp::Guard { inclusive: word.bit(16) })
        }
        _ => None,
    }
}

fn with_immediate(word: Word) -> Option<ValueOp> {
    // Arithmetic writes its first register field, and logic its second.
    let (first, second) = (word.register(21), word.register(16));
    let unsigned = u64::from(word.bits(0, 16));
    let shifted = |shift: u32| ValueOp::Assign(second, Sum::number(0).indexed(first, shift as u8));
    let (shift, bound) = shift_and_bound(word);
    Some(match primary(word) {
        10 => ValueOp::Compare(second, unsigned),
        14 => ValueOp::Assign(first, base(word).plus(word.signed(0, 16))),
        15 => ValueOp::Anchor(first, base(word).plus(word.signed(0, 16) << 16)),
        24 if unsigned == 0 => ValueOp::Assign(second, Sum::of(first)),
        24 => ValueOp::Insert { to: second, from: first, keep: u64::MAX, bits: unsigned },
        25 => ValueOp::Insert { to: second, from: first, keep: u64::MAX, bits: unsigned << 16 },
        28 => ValueOp::Limit(second, unsigned),
        30 => match word.bits(2, 3) {
            0 if shift == 0 && bound == 32 => {
                ValueOp::Extend { to: second, from: first, size: 4, signed: false }
            }
            1 if shift + bound == 63 => shifted(shift),
            // `rldic`, which zero-extends and scales a 32-bit index at once.
            2 if shift + bound == 32 => shifted(shift),
            _ => return None,
        },
        _ => return None,
    })
}

fn with_registers(word: Word) -> Option<ValueOp> {
    let first = word.register(21);
    let second = word.register(16);
    let third = word.register(11);
    let from = base(word).indexed(third, 0);
    let load = |size, signed| ValueOp::Load { to: first, from, size, signed };
    let special = match word.bits(11, 10) {
        0x100 => Some(LINK),
        0x120 => Some(COUNT),
        _ => None,
    };
    Some(match word.bits(1, 10) {
        21 => load(8, false),
        23 => load(4, false),
        341 => load(4, true),
        103 | 268 | 780 | 844 => ValueOp::Access(from, 16),
        179 => ValueOp::FloatIn(second, 8),
        266 => ValueOp::Assign(first, Sum::of(second).indexed(third, 0)),
        339 => ValueOp::Assign(first, Sum::of(special?)),
        467 => ValueOp::Assign(special?, Sum::of(first)),
        444 if first == third => ValueOp::Assign(second, Sum::of(first)),
        986 => ValueOp::Extend { to: second, from: first, size: 4, signed: true },
        _ => return None,
    })
}
