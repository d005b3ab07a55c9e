//! What LLVM's tools call machines and prefixes.

use crate::model::Machine;

pub fn triple(machine: Machine) -> Option<&'static str> {
    Some(super::architecture(machine)?.llvm_triple?.get(machine.endian))
}

/// Whether a line of `llvm-mc --disassemble` is only a prefix of the instruction on the next.
pub fn is_prefix(line: &str) -> bool {
    line.split_whitespace().all(|word| super::x86::PREFIXES.contains(&word))
}
