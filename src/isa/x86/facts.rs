//! The [`Facts`] of an x86 instruction.

use super::{RAX, RSP, register};
use crate::isa::{Facts, Operation, Register, Registers};
use iced_x86::{
    self as iced, Instruction, InstructionInfo, Mnemonic, OpAccess, OpKind, RflagsBits,
};

/// The carry flag is tracked separately, because `inc` and `dec` do not change it.
const CARRY: Register = Register(64);
const OTHER_FLAGS: Register = Register(65);

pub fn facts(instruction: &Instruction, info: &InstructionInfo) -> Facts {
    let mut facts = Facts { operation: operation(instruction), ..Facts::default() };
    set_registers(instruction, info, &mut facts);
    set_memory(instruction, info, &mut facts);
    facts.pc_relative = instruction.is_ip_rel_memory_operand();
    facts.set_vector_bits(vector_bits(instruction));
    facts
}

fn is_write(access: OpAccess) -> bool {
    use OpAccess::*;
    matches!(access, Write | CondWrite | ReadWrite | ReadCondWrite)
}

fn set_registers(instruction: &Instruction, info: &InstructionInfo, facts: &mut Facts) {
    facts.reads = flags(instruction.rflags_read());
    facts.writes = flags(instruction.rflags_modified());
    for used in info.used_registers() {
        let Some(register) = register(used.register()) else { continue };
        if !matches!(used.access(), OpAccess::Write | OpAccess::None) {
            facts.reads.insert(register);
        }
        if is_write(used.access()) {
            facts.writes.insert(register);
        }
    }
    if instruction.mnemonic() == Mnemonic::Syscall {
        facts.reads.insert(RAX);
    }
    if matches!(instruction.mnemonic(), Mnemonic::Call | Mnemonic::Syscall | Mnemonic::Int) {
        facts.writes.insert(RAX);
    }
}

fn flags(bits: u32) -> Registers {
    let others = RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::AF | RflagsBits::PF;
    let groups = [(RflagsBits::CF, CARRY), (others, OTHER_FLAGS)];
    groups.into_iter().filter(|(mask, _)| bits & mask != 0).map(|(_, flag)| flag).collect()
}

fn set_memory(instruction: &Instruction, info: &InstructionInfo, facts: &mut Facts) {
    use Mnemonic::*;
    use OpAccess::{CondRead, Read, ReadCondWrite, ReadWrite};
    let mnemonic = instruction.mnemonic();
    if matches!(mnemonic, Call | Ret | Retf | Clflush | Clflushopt | Clwb | Cldemote) {
        return;
    }
    for used in info.used_memory() {
        facts.loads |= matches!(used.access(), Read | CondRead | ReadWrite | ReadCondWrite);
        facts.stores |= is_write(used.access());
        if facts.uses_memory() && facts.base != Some(RSP) {
            facts.base = register(used.base());
        }
    }
    facts.atomic = facts.stores && (instruction.has_lock_prefix() || mnemonic == Xchg);
}

#[rustfmt::skip]
fn operation(instruction: &Instruction) -> Operation {
    use Mnemonic::*;
    let count = instruction.op_count();
    let only_registers = instruction.op_kinds().all(|kind| kind == OpKind::Register)
        && instruction.op_mask() == iced::Register::None;
    let same_sources = only_registers && count >= 2
        && instruction.op_register(count - 2) == instruction.op_register(count - 1);
    match instruction.mnemonic() {
        Nop | Fnop | Reservednop => Operation::Nop,
        Mfence | Lfence | Sfence => Operation::Barrier,
        Div | Idiv | Divss | Divsd | Divps | Divpd | Sqrtss | Sqrtsd | Sqrtps | Sqrtpd
        | Vdivss | Vdivsd | Vdivsh | Vdivps | Vdivpd | Vdivph
        | Vsqrtss | Vsqrtsd | Vsqrtsh | Vsqrtps | Vsqrtpd | Vsqrtph
        | Fdiv | Fdivp | Fdivr | Fdivrp | Fidiv | Fidivr | Fsqrt | Fprem | Fprem1 => Operation::Divide,
        Cmp | Test | Bt | Comiss | Comisd | Ucomiss | Ucomisd | Ptest
        | Vcomiss | Vcomisd | Vcomish | Vucomiss | Vucomisd | Vucomish | Vptest | Vtestps | Vtestpd
        | Kortestb | Kortestw | Kortestd | Kortestq | Ktestb | Ktestw | Ktestd | Ktestq
        | Fcom | Fcomp | Fcompp | Fcomi | Fcomip | Fucom | Fucomp | Fucompp | Fucomi | Fucomip => {
            Operation::Compare
        }
        Vzeroupper | Vzeroall => Operation::Zero,
        Mov if instruction.op0_kind() == OpKind::Register && instruction.try_immediate(1).is_ok_and(|value| value == 0) => {
            Operation::Zero
        }
        Xor | Sub | Pxor | Xorps | Xorpd | Vpxor | Vpxord | Vpxorq | Vxorps | Vxorpd
        | Psubb | Psubw | Psubd | Psubq | Vpsubb | Vpsubw | Vpsubd | Vpsubq
        | Kxorb | Kxorw | Kxord | Kxorq if same_sources => Operation::Zero,
        Mov | Movd | Movq | Movss | Movsd | Movaps | Movapd | Movups | Movupd | Movdqa | Movdqu
        | Vmovd | Vmovq | Vmovss | Vmovsd | Vmovaps | Vmovapd | Vmovups | Vmovupd | Vmovdqa | Vmovdqu
        | Vmovdqa32 | Vmovdqa64 | Vmovdqu8 | Vmovdqu16 | Vmovdqu32 | Vmovdqu64
        | Movq2dq | Movdq2q | Kmovb | Kmovw | Kmovd | Kmovq if only_registers => Operation::Move,
        _ => Operation::Other,
    }
}

/// Uses iced's memory size to tell packed from scalar operations. A register form has the memory
/// size of its memory form.
#[rustfmt::skip]
fn vector_bits(instruction: &Instruction) -> u16 {
    use Mnemonic::*;
    let registers = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let vectors = registers.chain([instruction.memory_index()])
        .filter(|register| register.is_vector_register() || register.is_mm());
    let Some(widest) = vectors.map(iced::Register::size).max() else { return 0 };
    let memory = instruction.memory_size();
    let is_packed = match instruction.mnemonic() {
        Movddup | Vmovddup | Vbroadcastss | Vbroadcastsd
        | Vpbroadcastb | Vpbroadcastw | Vpbroadcastd | Vpbroadcastq => true,
        // These move one element, or one half of a register.
        Movd | Movq | Vmovd | Vmovq | Movntq | Pextrw | Vpextrw | Movlps | Movhps | Vmovlps | Vmovhps => false,
        _ => {
            memory.is_packed() || memory.is_broadcast() || instruction.is_vsib()
                || !(1..=8).contains(&memory.size()) || widest == 8
        }
    };
    // A narrowing conversion reads more than its result holds.
    if is_packed { 8 * widest.max(memory.size()) as u16 } else { 0 }
}
