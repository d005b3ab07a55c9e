//! Bytes to instructions, and the fusion rules of each core. Nothing here knows about samples.
//!
//! An architecture supplies a [`decoder::Decoder`] for one instruction at a time. Telling code
//! from data, reading jump tables and following addresses through registers is left to [`sweep`].

mod aarch64;
mod arm;
mod decoder;
mod facts;
mod instruction;
mod operands;
mod ppc64;
mod sweep;
#[cfg(test)]
mod tests;
mod x86;

pub mod fusion;

pub use facts::{Facts, Float, Operation};
pub use instruction::{
    Flow, Instruction, MachineCode, Mode, Opcode, Reference, Register, Registers, Role, Syntax,
    Targets, Text,
};

/// The former name of [`MachineCode`].
pub type Code<'a> = MachineCode<'a>;

use crate::model::{Address, Endian, Machine, Offset};
use decoder::{Architecture, Decoder, Look};
use object::elf;

const ARCHITECTURES: &[Architecture] = &[
    x86::X86_64,
    x86::I386,
    aarch64::AARCH64,
    arm::ARM,
    ppc64::PPC64,
    Architecture::undecoded(elf::EM_RISCV.0, "riscv64", &["riscv"]),
    Architecture::undecoded(elf::EM_S390.0, "s390x", &["s390"]),
    Architecture::undecoded(elf::EM_LOONGARCH.0, "loongarch64", &["loongarch"]),
    Architecture::undecoded(elf::EM_MIPS.0, "mips", &["mips"]),
    Architecture::undecoded(elf::EM_SPARCV9.0, "sparc64", &["sparc"]),
    Architecture::undecoded(elf::EM_PPC.0, "ppc", &["ppc", "powerpc"]),
];

fn architecture(machine: Machine) -> Option<&'static Architecture> {
    ARCHITECTURES.iter().find(|architecture| architecture.number == machine.number)
}

/// Every byte of `code` as a row: an instruction, or data.
pub fn disassemble(code: &MachineCode, syntax: Syntax) -> Vec<Instruction> {
    match architecture(code.machine).and_then(|architecture| architecture.decoder) {
        Some(decoder) => sweep::rows(code, decoder(syntax).as_mut()),
        None => sweep::raw_rows(code),
    }
}

/// Decodes single instructions, for those who follow control flow themselves.
pub struct InstructionReader {
    machine: Machine,
    decoder: Box<dyn Decoder>,
}

impl InstructionReader {
    pub fn new(machine: Machine) -> Option<Self> {
        Some(Self { machine, decoder: architecture(machine)?.decoder?(Syntax::Att) })
    }

    /// The instruction at the start of `bytes`, which lie at `address`, unless it is cut off or no
    /// compiler emits it. Its `reference` is what it names without help from other instructions.
    pub fn read(&mut self, address: Address, bytes: &[u8]) -> Option<Instruction> {
        let (machine, read) = (self.machine, &|_, _| None);
        let code = MachineCode { machine, address, bytes, modes: &[], executed: &[], read };
        let decoded = self.decoder.decode(&code, Offset(0), Mode::Code)?;
        (decoded.look != Look::Nonsense)
            .then(|| sweep::lone_row(address, decoded, self.decoder.convention()))
    }
}

/// The name of the instruction set in JSON: `x86_64`, `i386`, `aarch64`, `arm`, `ppc64`, `ppc64le`.
pub fn name(machine: Machine) -> String {
    match (architecture(machine), machine.endian) {
        (Some(architecture), Endian::Little) => architecture.little_endian_name.into(),
        (Some(architecture), Endian::Big) => architecture.big_endian_name.into(),
        (None, _) if machine.number == 0 => "unknown".into(),
        (None, _) => format!("machine-{}", machine.number),
    }
}

/// The machine that `uname -m`, and so a recording's header, calls `name`.
pub fn machine_named(name: &str, endian: Endian) -> Option<Machine> {
    let name = name.trim().to_ascii_lowercase();
    // The longest prefix decides, since `arm` also begins `arm64`.
    let prefixes = ARCHITECTURES.iter().flat_map(|architecture| {
        architecture.uname_prefixes.iter().map(|prefix| (prefix, architecture.number))
    });
    let (_, number) = prefixes
        .filter(|(prefix, _)| name.starts_with(**prefix))
        .max_by_key(|(prefix, _)| prefix.len())?;
    Some(Machine { number, endian })
}

/// Whether there is a decoder for `machine`. Without one, its code is shown as raw bytes.
pub fn decodes(machine: Machine) -> bool {
    architecture(machine).is_some_and(|architecture| architecture.decoder.is_some())
}
