//! Disassembles machine code, and knows the fusion rules of each core. Nothing here knows about
//! samples.
//!
//! Each architecture is a folder that defines an [`Architecture`], with a decoder for one
//! instruction at a time. [`sweep`] does the rest for all of them: it tells code from data, reads
//! jump tables and tracks addresses through registers.

mod aarch64;
mod architecture;
mod arm;
mod decoder;
mod facts;
mod forms;
mod instruction;
mod operands;
mod ppc64;
mod reloads;
mod riscv64;
mod s390x;
mod sweep;
#[cfg(test)]
mod tests;
mod x86;

pub mod frames;
pub mod fusion;
pub mod linking;
pub mod llvm;
pub mod notation;

pub use decoder::number;
pub use facts::{Facts, Float, Operation};
pub use instruction::{
    Flow, Instruction, MachineCode, Mode, Reference, Register, Registers, Role, Syntax, Targets,
    Text,
};
pub use reloads::{MAX_RELOAD_DISTANCE, Reload, loop_memory};
pub use sweep::Traced;

use crate::model::{Address, Endian, Machine, Offset};
use architecture::Architecture;
use object::elf;

const ARCHITECTURES: &[Architecture] = &[
    x86::X86_64,
    x86::I386,
    aarch64::AARCH64,
    arm::ARM,
    ppc64::PPC64,
    riscv64::RISCV64,
    s390x::S390X,
    Architecture::named(elf::EM_LOONGARCH, "loongarch64", &["loongarch"]),
    Architecture::named(elf::EM_MIPS, "mips", &["mips"]),
    Architecture::named(elf::EM_SPARCV9, "sparc64", &["sparc"]),
    Architecture {
        abi: Some(&ppc64::frames::PPC),
        is_big_endian: true,
        ..Architecture::named(elf::EM_PPC, "ppc", &["ppc", "powerpc"])
    },
];

fn architecture(machine: Machine) -> Option<&'static Architecture> {
    ARCHITECTURES.iter().find(|architecture| architecture.number == machine.number)
}

/// The rules for unwinding the stack on `machine`.
pub fn abi(machine: Machine) -> Option<&'static frames::Abi> {
    architecture(machine)?.abi
}

/// Splits all of `code` into rows, each an instruction or data.
pub fn disassemble(code: &MachineCode, syntax: Syntax) -> Vec<Instruction> {
    rows(code, Some(syntax))
}

/// Like [`disassemble`], but faster, since the text of the rows may be empty.
pub fn disassemble_without_text(code: &MachineCode) -> Vec<Instruction> {
    rows(code, None)
}

fn rows(code: &MachineCode, syntax: Option<Syntax>) -> Vec<Instruction> {
    let Some(it @ Architecture { decoder: Some(new), .. }) = architecture(code.machine) else {
        return sweep::raw_rows(code);
    };
    sweep::rows(code, it, &mut *new(code, syntax))
}

/// Decodes from the start of `code` through the first instruction that does not fall through. It
/// stops early at bytes that no compiler emits. The time taken does not depend on the size of
/// `code`.
pub fn straight_run(code: &MachineCode) -> Vec<Traced> {
    let Some(Architecture { decoder: Some(new), convention, .. }) = architecture(code.machine)
    else {
        return Vec::new();
    };
    sweep::straight_run(code, *convention, &mut *new(code, Some(Syntax::Att)))
}

/// The size of the direct call at the start of `bytes`, if there is one.
pub fn direct_call_size(machine: Machine, bytes: &[u8]) -> Option<usize> {
    if bytes.is_empty() {
        return None;
    }
    let read = &|_, _| None;
    let code = MachineCode { machine, address: Address(0), bytes, modes: &[], executed: &[], read };
    let decoded =
        architecture(machine)?.decoder?(&code, None).decode(&code, Offset(0), Mode::Code)?;
    (decoded.flow == Flow::Call && decoded.target.is_some()).then_some(decoded.size as usize)
}

/// The machine of the 32-bit programs that a 64-bit `kernel` also runs.
pub fn companion(kernel: Machine) -> Option<Machine> {
    Some(Machine { number: architecture(kernel)?.companion?, ..kernel })
}

/// Whether `kernel` can run `program`. An unknown kernel is assumed to run anything.
pub fn runs(kernel: Machine, program: Machine) -> bool {
    // A 32-bit perf on a 64-bit kernel may record the 32-bit machine as the kernel's.
    let is_companion = companion(kernel) == Some(program) || companion(program) == Some(kernel);
    !kernel.is_known() || kernel == program || is_companion
}

/// The name of the instruction set in JSON: `x86_64`, `i386`, `aarch64`, `arm`, `ppc64`, `ppc64le`.
pub fn name(machine: Machine) -> String {
    match architecture(machine) {
        Some(architecture) => architecture.name.get(machine.endian).into(),
        None if !machine.is_known() => "unknown".into(),
        None => format!("machine-{}", machine.number),
    }
}

/// The machine that `uname -m`, and so a recording's header, calls `name`.
pub fn machine_named(name: &str, endian: Endian) -> Option<Machine> {
    let name = name.trim().to_ascii_lowercase();
    // The longest prefix wins, since `arm` is also a prefix of `arm64`.
    let prefixes = ARCHITECTURES.iter().flat_map(|architecture| {
        architecture.uname_prefixes.iter().map(|prefix| (prefix, architecture.number))
    });
    let (_, number) = prefixes
        .filter(|(prefix, _)| name.starts_with(**prefix))
        .max_by_key(|(prefix, _)| prefix.len())?;
    Some(Machine { number, endian })
}

/// Like [`machine_named`], where only the name says the byte order: `ppc64` or `ppc64le`.
pub fn machine_by_name_alone(name: &str) -> Option<Machine> {
    let machine = machine_named(name, Endian::Little)?;
    let is_big = architecture(machine)?.is_big_endian && !name.ends_with("le");
    Some(if is_big { Machine { endian: Endian::Big, ..machine } } else { machine })
}

/// The registers that keep their value across a call.
pub fn preserved_registers(machine: Machine) -> Registers {
    architecture(machine).map(|it| it.convention.preserved).unwrap_or_default()
}

/// The stack pointer alone, or no register for an unknown machine.
pub fn stack_pointer(machine: Machine) -> Registers {
    architecture(machine).map(|it| it.convention.stack_pointer).into_iter().collect()
}

/// See [`Architecture::has_address_operands`].
pub fn has_address_operands(machine: Machine) -> bool {
    architecture(machine).is_some_and(|architecture| architecture.has_address_operands)
}

/// Whether there is a decoder for `machine`. Without one, its code is shown as raw bytes.
pub fn decodes(machine: Machine) -> bool {
    architecture(machine).is_some_and(|architecture| architecture.decoder.is_some())
}
