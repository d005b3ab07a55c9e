//! Bytes to instructions, and the fusion rules of each core. Nothing here knows about samples.

mod instruction;

pub use instruction::{
    Code, Flow, Instruction, Mode, Reference, Register, Registers, Role, Syntax, Text,
};

use crate::model::{Endian, Machine};

pub mod fusion;

/// Every byte of `code` as a row: an instruction, or data.
pub fn disassemble(code: &Code, syntax: Syntax) -> Vec<Instruction> {
    todo!()
}

/// The name of the instruction set in JSON: `x86_64`, `i386`, `aarch64`, `arm`, `ppc64`, `ppc64le`.
pub fn name(machine: Machine) -> String {
    todo!()
}

/// The machine that `uname -m`, and so a recording's header, calls `name`.
pub fn machine_named(name: &str, endian: Endian) -> Option<Machine> {
    todo!()
}

/// Whether there is a decoder for `machine`. Without one, its code is shown as raw bytes.
pub fn decodes(machine: Machine) -> bool {
    todo!()
}
