//! How rarely compilers emit an x86 instruction. Almost any bytes decode to something, so validity
//! alone cannot tell code from data.

use super::in_kernel;
use crate::isa::decoder::Rarity;
use iced_x86::{Instruction, Mnemonic, Register};

pub fn rarity(instruction: &Instruction, bytes: &[u8]) -> Rarity {
    use Mnemonic::*;
    match (instruction.mnemonic(), bytes) {
        (Nop | Int3 | Hlt, _) => Rarity::Padding,
        // The `lea 0(%esi),%esi` with which GNU as pads 32-bit code.
        (Lea, [0x8d, 0x74 | 0x76 | 0xb4 | 0xb6, ..]) if instruction.memory_displacement64() == 0 => {
            Rarity::Padding
        }
        // Zero bytes, and small numbers followed by them.
        (_, [0x00..=0x03, 0x00] | [0x00, 0xff]) => Rarity::Never,
        // A return that pops kilobytes, an odd interrupt, and a branch that goes nowhere.
        (_, [0xc2, _, 1..=0xff] | [0xcd, 0..=0x7f | 0x81..=0xff] | [0x70..=0x7f, 0]) => Rarity::Rare,
        _ if instruction.is_privileged() && !in_kernel(instruction) => Rarity::Rare,
        (Retf | Iretd | Enter | Xlatb | Int1 | Into | Bound | Arpl | Les | Lds, _)
        | (Aaa | Aad | Aam | Aas | Daa | Das | Salc | Loope | Loopne | Rcl | Rcr, _)
        | (Lahf | Sahf | Cmc | Std | Wait | Lodsb | Lodsd | Cmpsd | Scasd, _)
        // Byte arithmetic, exchanges with `eax`, absolute `mov`, and moves of segment registers.
        | (_, [0x00 | 0x02 | 0x10 | 0x12 | 0x14 | 0x15 | 0x18 | 0x1a | 0x1c | 0x1d, ..])
        | (_, [0x91..=0x97 | 0x8c | 0x8e | 0xa0 | 0xa2, ..]) => Rarity::Rare,
        _ if instruction.is_call_far_indirect() || instruction.is_jmp_far_indirect() => Rarity::Rare,
        _ if is_unusual(instruction, bytes) => Rarity::Unusual,
        _ => Rarity::Usual,
    }
}

fn is_unusual(instruction: &Instruction, bytes: &[u8]) -> bool {
    let is_large = |value: u32| value.cast_signed().unsigned_abs() >= 1 << 24;
    let has_base = !matches!(instruction.memory_base(), Register::None | Register::RIP);
    let high_byte = |register| (Register::AH..=Register::BH).contains(&register);
    match bytes {
        _ if has_base && is_large(instruction.memory_displacement32()) => true,
        // Compilers set, clear, test and extract the second byte of flags this way.
        [0x80, 0xcc..=0xcf | 0xe4..=0xe7, _] | [0xf6, 0xc4..=0xc7, _] | [0x0f, 0xb6, _] => false,
        _ if high_byte(instruction.op0_register()) || high_byte(instruction.op1_register()) => true,
        // Arithmetic on `eax` with a large constant, and a push of one.
        [0x05 | 0x0d | 0x25 | 0x2d | 0x35 | 0x3d | 0x68 | 0xa9, ..] => is_large(instruction.immediate32()),
        // Arithmetic on bytes, with a carry, or into memory; `imul` with a constant.
        [0x04 | 0x08 | 0x0a | 0x0c | 0x10..=0x1d | 0x20 | 0x22 | 0x28 | 0x2a | 0x2c | 0x30 | 0x32 | 0x34, ..]
        | [0x01 | 0x09 | 0x21 | 0x29 | 0x31, 0..=0xbf, ..]
        | [0x69 | 0x6b | 0x86 | 0xc0 | 0xd0 | 0xd2 | 0xfe, ..]
        // Segment prefixes, strings, x87, `loop`, and instructions on flags.
        | [0x26 | 0x2e | 0x36 | 0x63 | 0xa1 | 0xa3..=0xa7 | 0xaa..=0xaf, ..]
        | [0xd8..=0xdf | 0xe2 | 0xe3 | 0xf8 | 0xf9 | 0xfc | 0x9c | 0x9d, ..] => true,
        _ => false,
    }
}
