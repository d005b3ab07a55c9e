//! Macro-fusion on x86.
//!
//! Sources: LLVM's `X86BaseInfo.h`, GCC's `x86-tune.def` and `x86-tune-sched.cc`, Peter Cawley's
//! notes on macro-op fusion, and uiCA for placement.

use super::Ruling;
use crate::isa::{self, Flow, MachineCode, x86};
use iced_x86::{CodeSize, ConditionCode, Instruction, Mnemonic, OpKind};

/// The classes of conditional jump that an instruction fuses with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Jumps(u8);

const NONE: Jumps = Jumps(0);
/// `je`, `jne`.
const E: u8 = 1;
/// `jl`, `jge`, `jle`, `jg`.
const LG: u8 = 2;
/// `jb`, `jae`, `jbe`, `ja`.
const AB: u8 = 4;
/// `js`, `jp`, `jo` and their opposites.
const SPO: u8 = 8;
const ALL: Jumps = Jumps(E | LG | AB | SPO);

/// The families of cores that differ in more than which jumps they fuse.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Design {
    /// No source says that the core fuses anything.
    Unlisted,
    Core2,
    Intel,
    /// Sources disagree on `inc`, `dec` and memory operands.
    IceLake,
    Amd,
    Zen5,
}

/// For each operation, the jumps that a core fuses it with.
#[derive(Debug, PartialEq, Eq)]
pub struct Rules {
    design: Design,
    test: Jumps,
    and: Jumps,
    cmp: Jumps,
    add_sub: Jumps,
    inc_dec: Jumps,
    or_xor: Jumps,
    pub jcc_erratum: bool,
}

pub const UNLISTED: Rules = Rules {
    design: Design::Unlisted,
    test: NONE,
    and: NONE,
    cmp: NONE,
    add_sub: NONE,
    inc_dec: NONE,
    or_xor: NONE,
    jcc_erratum: false,
};
pub const CORE_2: Rules =
    Rules { design: Design::Core2, test: ALL, cmp: Jumps(E | AB), ..UNLISTED };
pub const NEHALEM: Rules = Rules { design: Design::Intel, cmp: Jumps(E | AB | LG), ..CORE_2 };
pub const SANDY_BRIDGE: Rules =
    Rules { and: ALL, add_sub: NEHALEM.cmp, inc_dec: Jumps(E | LG), ..NEHALEM };
pub const SKYLAKE: Rules = Rules { jcc_erratum: true, ..SANDY_BRIDGE };
pub const ICE_LAKE: Rules = Rules { design: Design::IceLake, ..SANDY_BRIDGE };
pub const BULLDOZER: Rules = Rules { design: Design::Amd, test: ALL, cmp: ALL, ..UNLISTED };
pub const ZEN_3: Rules = Rules { and: ALL, add_sub: ALL, inc_dec: ALL, or_xor: ALL, ..BULLDOZER };
pub const ZEN_5: Rules = Rules { design: Design::Zen5, ..ZEN_3 };

impl Rules {
    pub(super) fn judge(
        &self,
        code: &MachineCode,
        earlier: &[isa::Instruction],
        first: &isa::Instruction,
        second: &isa::Instruction,
    ) -> Option<Ruling> {
        let decode = |row: &isa::Instruction| x86::decode(code, row.offset);
        if second.flow != Flow::Branch {
            let fuses = self.design == Design::Zen5 && move_fuses(&decode(first), &decode(second));
            return fuses.then_some(Ruling::YES);
        }
        let first = decode(first);
        let jump = decode(second);
        if first.rflags_modified() == 0 {
            let setter = earlier
                .iter()
                .rev()
                .take(3)
                .take_while(|row| row.flow == Flow::Next)
                .map(decode)
                .find(|before| before.rflags_modified() != 0)?;
            let compares = matches!(setter.mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
            return compares.then_some(Ruling::no(
                "another instruction stands between the compare and the jump",
            ));
        }
        Some(self.operation(&first, &jump).and(self.operands(&first)).and(self.placement(&jump)))
    }

    fn operation(&self, first: &Instruction, jump: &Instruction) -> Ruling {
        let jumps = match first.mnemonic() {
            Mnemonic::Test => self.test,
            Mnemonic::And => self.and,
            Mnemonic::Cmp => self.cmp,
            Mnemonic::Add | Mnemonic::Sub => self.add_sub,
            Mnemonic::Inc | Mnemonic::Dec => self.inc_dec,
            Mnemonic::Or | Mnemonic::Xor => self.or_xor,
            _ => {
                return Ruling::no(
                    "only cmp, test and simple integer arithmetic can fuse with a jump",
                );
            }
        };
        let Some(class) = class(jump) else {
            return Ruling::no("only a jump on flags can fuse");
        };
        match self.design {
            Design::Unlisted => Ruling::no("it is unknown whether this core fuses anything"),
            Design::Core2 if first.code_size() == CodeSize::Code64 => {
                Ruling::no("Core 2 fuses only in 32-bit mode")
            }
            _ if jumps == NONE => Ruling::no("this core does not fuse this operation with a jump"),
            _ if jumps.0 & class == 0 => Ruling::no(match class {
                LG => "this core does not fuse this operation with a signed jump",
                AB => "this core does not fuse inc or dec with a jump on the carry flag",
                _ => "this core does not fuse this operation with js, jp, jo or their opposites",
            }),
            Design::IceLake if matches!(first.mnemonic(), Mnemonic::Inc | Mnemonic::Dec) => {
                Ruling::likely("sources disagree on inc and dec since Ice Lake")
            }
            _ => Ruling::YES,
        }
    }

    fn is_amd(&self) -> bool {
        matches!(self.design, Design::Amd | Design::Zen5)
    }

    fn operands(&self, first: &Instruction) -> Ruling {
        if !has_memory(first) {
            return Ruling::YES;
        }
        let only_reads = matches!(first.mnemonic(), Mnemonic::Cmp | Mnemonic::Test);
        if first.op0_kind() == OpKind::Memory && !only_reads {
            return Ruling::no("the result goes to memory");
        }
        let immediate = match (immediate_size(first), self.design) {
            (None, Design::IceLake) => {
                Ruling::likely("sources disagree on memory operands since Ice Lake")
            }
            (None, _) => Ruling::YES,
            _ if !self.is_amd() => Ruling::no("it has both a memory operand and an immediate"),
            (Some(4), _) if first.memory_displ_size() > 2 => {
                Ruling::no("its displacement and its immediate are both 32 bits long")
            }
            (_, Design::Zen5) => Ruling::YES,
            _ => Ruling::likely("only Zen 5 is known to fuse memory with an immediate"),
        };
        immediate.and(match (first.is_ip_rel_memory_operand(), self.is_amd()) {
            (false, _) => Ruling::YES,
            (true, false) => Ruling::no("its operand is rip-relative"),
            (true, true) => Ruling::likely("AMD cores may not fuse a rip-relative operand"),
        })
    }

    fn placement(&self, jump: &Instruction) -> Ruling {
        if !self.is_amd() && jump.ip().is_multiple_of(64) {
            Ruling::no("the jump starts on a 64-byte boundary")
        } else {
            Ruling::YES
        }
    }
}

fn class(jump: &Instruction) -> Option<u8> {
    use ConditionCode as C;
    jump.is_jcc_short_or_near().then(|| match jump.condition_code() {
        C::e | C::ne => E,
        C::l | C::ge | C::le | C::g => LG,
        C::b | C::ae | C::be | C::a => AB,
        _ => SPO,
    })
}

fn has_memory(instruction: &Instruction) -> bool {
    instruction.op_kinds().any(|kind| kind == OpKind::Memory)
}

/// The size of the second operand in bytes as it is encoded, if it is an immediate.
fn immediate_size(instruction: &Instruction) -> Option<u8> {
    match instruction.op1_kind() {
        OpKind::Immediate8
        | OpKind::Immediate8to16
        | OpKind::Immediate8to32
        | OpKind::Immediate8to64 => Some(1),
        OpKind::Immediate16 => Some(2),
        OpKind::Immediate32 | OpKind::Immediate32to64 => Some(4),
        _ => None,
    }
}

/// Whether Zen 5 fuses this move between registers with an operation on the move's destination.
fn move_fuses(copy: &Instruction, operation: &Instruction) -> bool {
    use Mnemonic::{Adc, Add, And, Dec, Inc, Not, Or, Sal, Sar, Sbb, Shl, Shr, Sub, Xor};
    use iced_x86::Code::{
        Mov_r16_rm16, Mov_r32_rm32, Mov_r64_rm64, Mov_rm16_r16, Mov_rm32_r32, Mov_rm64_r64,
    };
    let destination = copy.op0_register();
    matches!(
        copy.code(),
        Mov_r16_rm16 | Mov_r32_rm32 | Mov_r64_rm64 | Mov_rm16_r16 | Mov_rm32_r32 | Mov_rm64_r64
    ) && matches!(
        operation.mnemonic(),
        Add | Adc | And | Xor | Or | Sub | Sbb | Inc | Dec | Not | Shl | Sal | Shr | Sar
    ) && !has_memory(copy)
        && !has_memory(operation)
        && operation.op0_register() == destination
        && operation.op1_register().full_register() != destination.full_register()
}
