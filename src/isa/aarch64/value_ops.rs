//! The [`ValueOp`]s of AArch64 instructions, from their encodings.
//!
//! Register 31 is the stack pointer or zero, so no value is ever tracked in it.

use super::{is_literal_load, is_register_branch, named_address};
use crate::isa::Register;
use crate::isa::decoder::{SCRATCH, Sum, ValueOp, Word};
use crate::model::Address;

const ZERO: Register = Register(31);

pub fn value_ops(word: Word, address: Address) -> Vec<ValueOp> {
    if word.is(0xffe0_0000, 0x8b20_0000) {
        return add_extended(word);
    }
    // `ldr s0` and `ldr d0`.
    if word.is(0xbf00_0000, 0x1c00_0000) || word.is(0xbfc0_0000, 0xbd40_0000) {
        let floats = ValueOp::FloatsInMemory(4 << word.bits(30, 1));
        return load_or_store(word, address).into_iter().chain([floats]).collect();
    }
    let op = match word.bits(25, 4) {
        0b1000 | 0b1001 => with_immediate(word, address),
        0b1010 | 0b1011 => branch(word),
        0b0101 => with_registers(word),
        0b1100 | 0b1110 => load_or_store(word, address),
        0b0111 | 0b1111 => to_float(word),
        _ => None,
    };
    let to_zero = |op: &ValueOp| match *op {
        ValueOp::Assign(to, _)
        | ValueOp::Anchor(to, _)
        | ValueOp::Insert { to, .. }
        | ValueOp::Limit(to, _) => to == ZERO,
        _ => false,
    };
    op.into_iter().filter(|op| !to_zero(op)).collect()
}

fn with_immediate(word: Word, address: Address) -> Option<ValueOp> {
    let (to, from) = (word.register(0), word.register(5));
    let width = if word.bit(31) { u64::MAX } else { u32::MAX.into() };
    let immediate = i64::from(word.bits(10, 12) << (12 * word.bits(22, 1)));
    let position = 16 * word.bits(21, 2);
    let piece = u64::from(word.bits(5, 16)) << position;
    Some(match (word.bits(23, 3), word.bits(29, 2)) {
        (0 | 1, _) if word.bit(31) => {
            ValueOp::Anchor(to, Sum::address(named_address(word, address)?))
        }
        (0 | 1, _) => ValueOp::Assign(to, Sum::address(named_address(word, address)?)),
        (2, 0) if word.bit(31) => ValueOp::Assign(to, Sum::of(from).plus(immediate)),
        (2, 3) if to == ZERO => ValueOp::Compare(from, immediate.cast_unsigned()),
        // `and` with a mask of low bits.
        (4, 0) if word.bits(16, 6) == 0 && word.bits(10, 6) < 16 => {
            ValueOp::Limit(to, (2 << word.bits(10, 6)) - 1)
        }
        (4, 1) if from == ZERO => ValueOp::Assign(to, Sum::number(bit_pattern(word)? & width)),
        (5, 0) => ValueOp::Assign(to, Sum::number(!piece & width)),
        (5, 2) => ValueOp::Assign(to, Sum::number(piece)),
        (5, 3) => {
            ValueOp::Insert { to, from: to, keep: !(0xffff << position) & width, bits: piece }
        }
        _ => return None,
    })
}

/// The immediate of a logical instruction: a rotated run of ones, repeated.
fn bit_pattern(word: Word) -> Option<u64> {
    let size = 1 << (word.bits(22, 1) << 6 | !word.bits(10, 6) & 0x3f).checked_ilog2()?;
    let run = u64::MAX >> (63 - word.bits(10, 6) % size);
    let repeated = (0..64).step_by(size as usize).fold(0, |all, shift| all | run << shift);
    Some(repeated.rotate_right(word.bits(16, 6)))
}

/// `fmov` and `dup` from a general register.
fn to_float(word: Word) -> Option<ValueOp> {
    let size = match () {
        () if word.is(0xffff_fc00, 0x1e27_0000) || word.is(0xbfff_fc00, 0x0e04_0c00) => 4,
        () if word.is(0xffff_fc00, 0x9e67_0000) || word.is(0xffff_fc00, 0x4e08_0c00) => 8,
        () => return None,
    };
    Some(ValueOp::FloatIn(word.register(5), size))
}

fn branch(word: Word) -> Option<ValueOp> {
    if is_register_branch(word) {
        return (word.bits(21, 3) < 2).then(|| ValueOp::Goto(word.register(5)));
    }
    match word.0 & 0xff00_001e {
        0x5400_0002 => Some(ValueOp::Guard { inclusive: false }),
        0x5400_0008 => Some(ValueOp::Guard { inclusive: true }),
        _ => None,
    }
}

fn with_registers(word: Word) -> Option<ValueOp> {
    let to = word.register(0);
    let second = word.register(16);
    Some(match () {
        () if word.is(0xffe0_ffe0, 0xaa00_03e0) => ValueOp::Assign(to, Sum::of(second)),
        () if word.is(0xffe0_ffe0, 0x2a00_03e0) && to != ZERO => {
            ValueOp::Extend { to, from: second, size: 4, signed: false }
        }
        () if word.is(0xffe0_0000, 0x8b00_0000) => {
            ValueOp::Assign(to, Sum::of(word.register(5)).indexed(second, word.bits(10, 6) as u8))
        }
        () => return None,
    })
}

fn add_extended(word: Word) -> Vec<ValueOp> {
    if word.register(0) == ZERO {
        return Vec::new();
    }
    let size = 1 << word.bits(13, 2);
    let signed = word.bit(15);
    let sum = Sum::of(word.register(5)).indexed(SCRATCH, word.bits(10, 3) as u8);
    vec![
        ValueOp::Extend { to: SCRATCH, from: word.register(16), size, signed },
        ValueOp::Assign(word.register(0), sum),
    ]
}

fn load_or_store(word: Word, address: Address) -> Option<ValueOp> {
    let vector = word.bit(26);
    if is_literal_load(word) {
        let size = if vector { [4, 8, 16, 0] } else { [4, 8, 4, 0] }[word.bits(30, 2) as usize];
        return Some(ValueOp::Access(Sum::address(named_address(word, address)?), size));
    }
    let scale = if vector && word.bit(23) { 4 } else { word.bits(30, 2) };
    let base = Sum::of(word.register(5));
    let from = match () {
        () if word.is(0x3b00_0000, 0x3900_0000) => base.plus((word.bits(10, 12) << scale).into()),
        () if word.is(0x3b20_0c00, 0x3800_0000) => base.plus(word.signed(12, 9)),
        () if word.is(0x3b20_0c00, 0x3820_0800) => {
            base.indexed(word.register(16), (scale * word.bits(12, 1)) as u8)
        }
        () => return None,
    };
    let to = word.register(0);
    let size = 1 << scale;
    let signed = word.bit(23);
    let prefetch = signed && scale == 3;
    let loads = !vector && word.bits(22, 2) != 0 && !prefetch && to != ZERO;
    Some(if loads { ValueOp::Load { to, from, size, signed } } else { ValueOp::Access(from, size) })
}
