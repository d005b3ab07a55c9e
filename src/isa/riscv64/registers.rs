//! RISC-V's registers, by their names in the calling convention.

use crate::isa::decoder::Convention;
use crate::isa::operands::numbered;
use crate::isa::{Register, Registers};

pub const LINK: Register = Register(1);
pub const RESULT: Register = Register(10);
const FIRST_FLOAT: u8 = 32;
const FIRST_VECTOR: u8 = 64;

pub const CONVENTION: Convention = Convention {
    preserved: Registers::numbered(&[8, 9, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27]),
    stack_pointer: Register(2),
    frame_pointers: Registers::numbered(&[8]),
};

pub const GENERAL: [&str; 32] = [
    "zero", "ra", "sp", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4",
    "a5", "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4",
    "t5", "t6",
];

pub const FLOAT: [&str; 32] = [
    "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2",
    "fa3", "fa4", "fa5", "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9",
    "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
];

/// Parses a register name. `zero` carries no dependency, so it does not count as a register.
pub fn named(word: &str) -> Option<Register> {
    let among = |names: &[&str]| names.iter().position(|name| *name == word).map(|at| at as u8);
    let number = match word.as_bytes() {
        [b'f', ..] => FIRST_FLOAT + among(&FLOAT)?,
        [b'v', ..] => FIRST_VECTOR + numbered(word.trim_end_matches(".t"), "v", 32)?,
        [b'a'..=b't', ..] => among(&GENERAL)?,
        _ => return None,
    };
    Some(Register(number))
}
