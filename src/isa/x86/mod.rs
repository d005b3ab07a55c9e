//! x86-64 and i386, through iced-x86.

mod facts;
mod frames;
mod linking;
mod notation;
mod rarity;
mod reader;
mod text;
mod value_ops;

pub use notation::PREFIXES;

use super::architecture::{Architecture, ByEndian};
use super::decoder::{Convention, Decoded, Decoder, Encoding, Rarity};
use super::{Flow, MachineCode, Mode, Register, Registers, Syntax, Text};
use crate::model::{Address, Offset};
use iced_x86::{self as iced, FlowControl, InstructionInfoFactory, Mnemonic, OpKind};
use object::elf;
use reader::Reader;
use text::Printer;

pub const X86_64: Architecture = Architecture {
    abi: Some(&frames::X86_64),
    has_address_operands: true,
    companion: Some(I386.number),
    llvm_triple: Some(ByEndian::both("x86_64")),
    decoder: Some(|code, syntax| Box::new(X86::new(code, syntax))),
    convention: convention(&[3, 5, 12, 13, 14, 15]),
    linking: linking::X86_64,
    notation: notation::NOTATION,
    ..Architecture::named(elf::EM_X86_64, "x86_64", &["x86_64", "x86-64", "amd64"])
};

pub const I386: Architecture = Architecture {
    abi: Some(&frames::I386),
    has_address_operands: true,
    llvm_triple: Some(ByEndian::both("i386")),
    decoder: Some(|code, syntax| Box::new(X86::new(code, syntax))),
    convention: convention(&[3, 5, 6, 7]),
    linking: linking::I386,
    notation: notation::NOTATION,
    ..Architecture::named(elf::EM_386, "i386", &["i386", "i486", "i586", "i686", "x86"])
};

const RAX: Register = Register(0);
const RSP: Register = Register(4);
const RBP: Register = Register(5);

const fn convention(preserved: &[u8]) -> Convention {
    let frame_pointers = Registers::numbered(&[RBP.0]);
    Convention { preserved: Registers::numbered(preserved), stack_pointer: RSP, frame_pointers }
}

fn reader<'a>(code: &MachineCode<'a>) -> Reader<'a> {
    let bitness = if code.machine.number == I386.number { 32 } else { 64 };
    Reader::new(bitness, code.bytes, code.address)
}

/// The instruction at `offset` as iced-x86 decodes it. It may be invalid.
pub fn decode(code: &MachineCode, offset: Offset) -> iced::Instruction {
    *reader(code).at(offset.0 as usize)
}

struct X86<'a> {
    reader: Reader<'a>,
    /// This is `None` if the text is not wanted.
    printer: Option<Printer>,
    info: InstructionInfoFactory,
}

impl<'a> X86<'a> {
    fn new(code: &MachineCode<'a>, syntax: Option<Syntax>) -> Self {
        let printer = syntax.map(Printer::new);
        Self { reader: reader(code), printer, info: InstructionInfoFactory::new() }
    }
}

impl Decoder for X86<'_> {
    fn decode(&mut self, code: &MachineCode, offset: Offset, _: Mode) -> Option<Decoded> {
        let instruction = Some(*self.reader.at(offset.0 as usize)).filter(|it| !it.is_invalid())?;
        let instruction = with_wait(instruction, code, offset).unwrap_or(instruction);
        let bytes = &code.bytes[offset.0 as usize..][..instruction.len()];
        let mut decoded = Decoded::new(bytes.len() as u32);
        decoded.facts = facts::facts(&instruction, self.info.info(&instruction));
        if let Some(printer) = &mut self.printer {
            decoded.text = printer.text(&instruction, bytes);
        }
        decoded.rarity = rarity::rarity(&instruction, bytes);
        if decoded.rarity == Rarity::Padding && instruction.mnemonic() == Mnemonic::Lea {
            decoded.pads();
        }
        set_flow(&instruction, offset.0 as usize + bytes.len() == code.bytes.len(), &mut decoded);
        decoded.value_ops = value_ops::value_ops(&instruction, code, self.reader.bitness());
        Some(decoded)
    }

    fn encoding(&mut self, code: &MachineCode, offset: Offset) -> Option<Encoding> {
        let instruction = self.reader.at(offset.0 as usize);
        let is_position_independent = instruction.flow_control() == FlowControl::Next
            && !instruction.is_ip_rel_memory_operand()
            && instruction.mnemonic() != Mnemonic::Wait;
        is_position_independent
            .then(|| Encoding::of(&code.bytes[offset.0 as usize..][..instruction.len()]))
    }

    fn prefixes(&self, bytes: &[u8]) -> Option<Decoded> {
        let name = match bytes {
            [0xf0] => "lock",
            [0x9b] => "fwait",
            _ => return None,
        };
        let mut decoded = Decoded::new(1);
        decoded.text = Text::starting(name);
        Some(decoded)
    }
}

/// Joins `fwait` with the next instruction where an assembler has one name for both: `fwait;
/// fnstsw` is `fstsw`.
fn with_wait(
    wait: iced::Instruction,
    code: &MachineCode,
    offset: Offset,
) -> Option<iced::Instruction> {
    use iced::Code::*;
    let mut next =
        (wait.code() == Wait && wait.len() == 1).then(|| decode(code, Offset(offset.0 + 1)))?;
    next.set_code(match next.code() {
        Fnstcw_m2byte => Fstcw_m2byte,
        Fnstsw_m2byte => Fstsw_m2byte,
        Fnstsw_AX => Fstsw_AX,
        Fnstenv_m28byte => Fstenv_m28byte,
        Fnsave_m108byte => Fsave_m108byte,
        Fnclex => Fclex,
        Fninit => Finit,
        _ => return None,
    });
    next.set_len(next.len() + 1);
    Some(next)
}

fn register(register: iced::Register) -> Option<Register> {
    let full = register.full_register();
    let first = match full {
        _ if full.is_gpr() => 0,
        _ if full.is_vector_register() => 16,
        _ if full.is_k() => 48,
        _ if full.is_mm() || full.is_st() => 56,
        _ if full.is_tmm() => 72,
        iced::Register::FS | iced::Register::GS => 80,
        _ => return None,
    };
    Some(Register(first + full.number() as u8))
}

fn direct_target(instruction: &iced::Instruction) -> Option<Address> {
    let direct = matches!(
        instruction.op0_kind(),
        OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64
    );
    direct.then(|| Address(instruction.near_branch_target()))
}

fn in_kernel(instruction: &iced::Instruction) -> bool {
    instruction.ip() >> 63 == 1
}

fn set_flow(instruction: &iced::Instruction, is_last: bool, decoded: &mut Decoded) {
    let target = direct_target(instruction);
    decoded.target = target;
    match (instruction.flow_control(), instruction.mnemonic()) {
        // A call to the next instruction only pushes the program counter, unless a function starts there.
        (_, Mnemonic::Call) if !is_last && target == Some(Address(instruction.next_ip())) => {}
        (_, Mnemonic::Call) => decoded.transfers(Flow::Call, false),
        (FlowControl::UnconditionalBranch | FlowControl::IndirectBranch, _) => {
            decoded.transfers(Flow::Jump, false);
        }
        (FlowControl::ConditionalBranch, _) | (_, Mnemonic::Xbegin) => {
            decoded.transfers(Flow::Jump, true);
        }
        (FlowControl::Return, _) => decoded.transfers(Flow::Return, false),
        (FlowControl::Exception, _) | (_, Mnemonic::Int3) => decoded.traps(false),
        (_, Mnemonic::Hlt) if !in_kernel(instruction) => decoded.traps(false),
        _ => {}
    }
}
