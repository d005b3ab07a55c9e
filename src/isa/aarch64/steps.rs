//! What AArch64 instructions do with addresses, from their encodings.
//!
//! Register 31 is the stack pointer or zero, and is never given a value.

use super::{is_literal_load, is_register_branch, named_address};
use crate::isa::Register;
use crate::isa::decoder::{SCRATCH, Step, Sum, Word};
use crate::model::Address;

const ZERO: Register = Register(31);

pub fn steps(word: Word, address: Address) -> Vec<Step> {
    if word.is(0xffe0_0000, 0x8b20_0000) {
        return add_extended(word);
    }
    // `ldr s0` and `ldr d0`.
    if word.is(0xbf00_0000, 0x1c00_0000) || word.is(0xbfc0_0000, 0xbd40_0000) {
        let floats = Step::FloatsInMemory(4 << word.bits(30, 1));
        return load_or_store(word, address).into_iter().chain([floats]).collect();
    }
    let step = match word.bits(25, 4) {
        0b1000 | 0b1001 => with_immediate(word, address),
        0b1010 | 0b1011 => branch(word),
        0b0101 => with_registers(word),
        0b1100 | 0b1110 => load_or_store(word, address),
        0b0111 | 0b1111 => to_float(word),
        _ => None,
    };
    let to_zero = |step: &Step| match *step {
        Step::Assign(to, _)
        | Step::Anchor(to, _)
        | Step::Insert { to, .. }
        | Step::Limit(to, _) => to == ZERO,
        _ => false,
    };
    step.into_iter().filter(|step| !to_zero(step)).collect()
}

fn with_immediate(word: Word, address: Address) -> Option<Step> {
    let (to, from) = (word.register(0), word.register(5));
    let width = if word.bit(31) { u64::MAX } else { u32::MAX.into() };
    let immediate = i64::from(word.bits(10, 12) << (12 * word.bits(22, 1)));
    let position = 16 * word.bits(21, 2);
    let piece = u64::from(word.bits(5, 16)) << position;
    Some(match (word.bits(23, 3), word.bits(29, 2)) {
        (0 | 1, _) if word.bit(31) => Step::Anchor(to, Sum::address(named_address(word, address)?)),
        (0 | 1, _) => Step::Assign(to, Sum::address(named_address(word, address)?)),
        (2, 0) if word.bit(31) => Step::Assign(to, Sum::of(from).plus(immediate)),
        (2, 3) if to == ZERO => Step::Compare(from, immediate.cast_unsigned()),
        // `and` with a mask of low bits.
        (4, 0) if word.bits(16, 6) == 0 && word.bits(10, 6) < 16 => {
            Step::Limit(to, (2 << word.bits(10, 6)) - 1)
        }
        (4, 1) if from == ZERO => Step::Assign(to, Sum::number(bit_pattern(word)? & width)),
        (5, 0) => Step::Assign(to, Sum::number(!piece & width)),
        (5, 2) => Step::Assign(to, Sum::number(piece)),
        (5, 3) => Step::Insert { to, from: to, keep: !(0xffff << position) & width, bits: piece },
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
fn to_float(word: Word) -> Option<Step> {
    let size = match () {
        () if word.is(0xffff_fc00, 0x1e27_0000) || word.is(0xbfff_fc00, 0x0e04_0c00) => 4,
        () if word.is(0xffff_fc00, 0x9e67_0000) || word.is(0xffff_fc00, 0x4e08_0c00) => 8,
        () => return None,
    };
    Some(Step::FloatIn(word.register(5), size))
}

fn branch(word: Word) -> Option<Step> {
    if is_register_branch(word) {
        return (word.bits(21, 3) < 2).then(|| Step::Goto(word.register(5)));
    }
    match word.0 & 0xff00_001e {
        0x5400_0002 => Some(Step::Guard { inclusive: false }),
        0x5400_0008 => Some(Step::Guard { inclusive: true }),
        _ => None,
    }
}

fn with_registers(word: Word) -> Option<Step> {
    let (to, second) = (word.register(0), word.register(16));
    Some(match () {
        () if word.is(0xffe0_ffe0, 0xaa00_03e0) => Step::Assign(to, Sum::of(second)),
        () if word.is(0xffe0_ffe0, 0x2a00_03e0) && to != ZERO => {
            Step::Extend { to, from: second, size: 4, signed: false }
        }
        () if word.is(0xffe0_0000, 0x8b00_0000) => {
            Step::Assign(to, Sum::of(word.register(5)).indexed(second, word.bits(10, 6) as u8))
        }
        () => return None,
    })
}

fn add_extended(word: Word) -> Vec<Step> {
    if word.register(0) == ZERO {
        return Vec::new();
    }
    let (size, signed) = (1 << word.bits(13, 2), word.bit(15));
    let sum = Sum::of(word.register(5)).indexed(SCRATCH, word.bits(10, 3) as u8);
    vec![
        Step::Extend { to: SCRATCH, from: word.register(16), size, signed },
        Step::Assign(word.register(0), sum),
    ]
}

fn load_or_store(word: Word, address: Address) -> Option<Step> {
    let vector = word.bit(26);
    if is_literal_load(word) {
        let size = if vector { [4, 8, 16, 0] } else { [4, 8, 4, 0] }[word.bits(30, 2) as usize];
        return Some(Step::Access(Sum::address(named_address(word, address)?), size));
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
    let (to, size, signed) = (word.register(0), 1 << scale, word.bit(23));
    let prefetch = signed && scale == 3;
    let loads = !vector && word.bits(22, 2) != 0 && !prefetch && to != ZERO;
    Some(if loads { Step::Load { to, from, size, signed } } else { Step::Access(from, size) })
}
