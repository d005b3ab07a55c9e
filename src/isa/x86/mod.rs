//! x86-64 and i386, through iced-x86.

mod look;
mod steps;
mod text;

use super::decoder::{Architecture, Decoded, Decoder};
use super::{Code, Flow, Mode, Register, Registers, Syntax, Text};
use crate::model::{Address, Offset};
use iced_x86::{
    self as iced, DecoderOptions, FlowControl, InstructionInfoFactory, InstructionInfoOptions,
    Mnemonic, OpAccess, OpKind, RflagsBits,
};
use object::elf;
use text::Printer;

pub const X86_64: Architecture = Architecture {
    decoder: Some(|syntax| Box::new(X86::new(64, syntax))),
    ..Architecture::undecoded(elf::EM_X86_64.0, "x86_64", &["x86_64", "x86-64", "amd64"])
};

pub const I386: Architecture = Architecture {
    decoder: Some(|syntax| Box::new(X86::new(32, syntax))),
    ..Architecture::undecoded(elf::EM_386.0, "i386", &["i386", "i486", "i586", "i686", "x86"])
};

const RAX: Register = Register(0);
/// The carry flag stands apart because `inc` and `dec` leave it alone.
const CARRY: Register = Register(64);
const OTHER_FLAGS: Register = Register(65);

/// The instruction at `offset` as iced-x86 decodes it, which may be as invalid.
pub fn decode(code: &Code, offset: Offset) -> iced::Instruction {
    let bitness = if code.machine.number == I386.number { 32 } else { 64 };
    let bytes = code.bytes.get(offset.0 as usize..).unwrap_or_default();
    iced::Decoder::with_ip(bitness, bytes, code.address.plus(offset).0, DecoderOptions::NONE)
        .decode()
}

struct X86 {
    bitness: u32,
    printer: Printer,
    info: InstructionInfoFactory,
}

impl X86 {
    fn new(bitness: u32, syntax: Syntax) -> Self {
        Self { bitness, printer: Printer::new(syntax), info: InstructionInfoFactory::new() }
    }

    /// The registers that are read, and those that are written.
    fn registers(&mut self, instruction: &iced::Instruction) -> (Registers, Registers) {
        let mut reads = flags(instruction.rflags_read());
        let mut writes = flags(instruction.rflags_modified());
        let info = self.info.info_options(instruction, InstructionInfoOptions::NO_MEMORY_USAGE);
        for used in info.used_registers() {
            let Some(register) = register(used.register()) else { continue };
            if !matches!(used.access(), OpAccess::Write | OpAccess::None) {
                reads.insert(register);
            }
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::None) {
                writes.insert(register);
            }
        }
        if instruction.mnemonic() == Mnemonic::Syscall {
            reads.insert(RAX);
        }
        if matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Syscall | Mnemonic::Int) {
            writes.insert(RAX);
        }
        (reads, writes)
    }
}

impl Decoder for X86 {
    fn decode(&mut self, code: &Code, offset: Offset, _: Mode) -> Option<Decoded> {
        let instruction = Some(decode(code, offset)).filter(|decoded| !decoded.is_invalid())?;
        let instruction = with_wait(instruction, code, offset).unwrap_or(instruction);
        let bytes = &code.bytes[offset.0 as usize..][..instruction.len()];
        let mut decoded = Decoded::new(bytes.len() as u32);
        (decoded.instruction.reads, decoded.instruction.writes) = self.registers(&instruction);
        decoded.instruction.text = self.printer.text(&instruction, bytes);
        decoded.look = look::look(&instruction, bytes);
        set_flow(&instruction, offset.0 as usize + bytes.len() == code.bytes.len(), &mut decoded);
        decoded.steps = steps::steps(&instruction, code, self.bitness);
        Some(decoded)
    }

    fn prefixes(&self, bytes: &[u8]) -> Option<Decoded> {
        let name = match bytes {
            [0xf0] => "lock",
            [0x9b] => "fwait",
            _ => return None,
        };
        let mut decoded = Decoded::new(1);
        decoded.instruction.text = Text::starting(name);
        Some(decoded)
    }

    fn alignment(&self, _: Mode) -> u32 {
        1
    }

    fn preserved(&self) -> Registers {
        let numbers: &[u8] =
            if self.bitness == 64 { &[3, 5, 12, 13, 14, 15] } else { &[3, 5, 6, 7] };
        numbers.iter().copied().map(Register).collect()
    }
}

/// `fwait; fnstsw` and its like are one instruction to an assembler: `fstsw`.
fn with_wait(wait: iced::Instruction, code: &Code, offset: Offset) -> Option<iced::Instruction> {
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

fn flags(bits: u32) -> Registers {
    let others = RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::PF;
    let groups = [(RflagsBits::CF, CARRY), (others, OTHER_FLAGS)];
    groups.into_iter().filter(|(mask, _)| bits & mask != 0).map(|(_, flag)| flag).collect()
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
    decoded.instruction.target = target;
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
        (FlowControl::Exception, _) | (_, Mnemonic::Int3) => decoded.transfers(Flow::Next, false),
        (_, Mnemonic::Hlt) => decoded.transfers(Flow::Next, in_kernel(instruction)),
        _ => {}
    }
}
