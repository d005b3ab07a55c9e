//! What LLVM's tools call machines and cores.

use super::fusion::Core;
use crate::model::Machine;

pub fn triple(machine: Machine) -> Option<&'static str> {
    Some(super::architecture(machine)?.llvm_triple?.get(machine.endian))
}

/// The values of `-mcpu` to try for `core`. Later ones know more instructions. A family of cores
/// that differ too much has none.
pub fn cpus(core: &'static Core) -> &'static [&'static str] {
    core.llvm_names
}

/// Whether a line of `llvm-mc --disassemble` is only a prefix of the instruction on the next.
pub fn is_prefix(line: &str) -> bool {
    line.split_whitespace().all(|word| super::x86::PREFIXES.contains(&word))
}
