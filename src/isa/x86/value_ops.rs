//! The [`ValueOp`]s of x86 instructions.

use super::{direct_target, register};
use crate::isa::decoder::{SCRATCH, Sum, ValueOp};
use crate::isa::{MachineCode, Register};
use crate::model::Address;
use iced_x86::{Instruction, MemorySize, Mnemonic, OpKind};

pub fn value_ops(instruction: &Instruction, code: &MachineCode, bitness: u32) -> Vec<ValueOp> {
    let memory = memory(instruction, bitness);
    let size = u8::try_from(instruction.memory_size().size()).unwrap_or(0);
    let load = |to, signed| memory.map(|from| ValueOp::Load { to, from, size, signed });
    let first = general(instruction, 0);
    let value_ops = match (instruction.mnemonic(), first) {
        (Mnemonic::Nop, _) => return Vec::new(),
        (Mnemonic::Jmp | Mnemonic::Call, Some(register)) => vec![ValueOp::Goto(register)],
        (Mnemonic::Jmp | Mnemonic::Call, None) if matches!(size, 4 | 8) => {
            load(SCRATCH, false).map_or(Vec::new(), |load| vec![load, ValueOp::Goto(SCRATCH)])
        }
        (Mnemonic::Call, None) if bitness == 32 => {
            pc_thunk(instruction, code).into_iter().collect()
        }
        (Mnemonic::Ja | Mnemonic::Jbe, _) => vec![ValueOp::Guard { inclusive: true }],
        (Mnemonic::Jae | Mnemonic::Jb, _) => vec![ValueOp::Guard { inclusive: false }],
        (Mnemonic::Cdqe, _) => {
            vec![ValueOp::Extend { to: super::RAX, from: super::RAX, size: 4, signed: true }]
        }
        (Mnemonic::Cmp, Some(register)) => immediate(instruction)
            .map(|bound| ValueOp::Compare(register, bound))
            .into_iter()
            .collect(),
        // A write to an 8-bit or 16-bit register leaves the other bits as they were.
        (_, Some(_)) if instruction.op0_register().size() < 4 => Vec::new(),
        (Mnemonic::Lea, Some(to)) => {
            memory.map(|sum| ValueOp::Assign(to, sum)).into_iter().collect()
        }
        (Mnemonic::Add, Some(to)) if memory.is_some() => {
            let sum = ValueOp::Assign(to, Sum::of(to).indexed(SCRATCH, 0));
            load(SCRATCH, false).into_iter().chain([sum]).collect()
        }
        (Mnemonic::Mov | Mnemonic::Movzx, Some(to)) if memory.is_some() => {
            load(to, false).into_iter().collect()
        }
        (Mnemonic::Movsx | Mnemonic::Movsxd, Some(to)) if memory.is_some() => {
            load(to, true).into_iter().collect()
        }
        (_, Some(to)) => arithmetic(instruction, to).into_iter().collect(),
        _ => Vec::new(),
    };
    match memory {
        Some(sum) if value_ops.is_empty() => {
            [ValueOp::Access(sum, size)].into_iter().chain(float(instruction)).collect()
        }
        None if value_ops.is_empty() => float(instruction).into_iter().collect(),
        _ => value_ops,
    }
}

fn float(instruction: &Instruction) -> Option<ValueOp> {
    use Mnemonic::{Movd, Movq, Vmovd, Vmovq};
    let element = instruction.memory_size().element_type();
    let fills_vector = matches!(instruction.mnemonic(), Movd | Movq | Vmovd | Vmovq)
        && instruction.op0_register().is_xmm();
    let size = element.size() as u8;
    match general(instruction, 1) {
        Some(from) => fills_vector.then_some(ValueOp::FloatIn(from, size)),
        None => {
            let is_float =
                fills_vector || matches!(element, MemorySize::Float32 | MemorySize::Float64);
            let in_memory = instruction.op_kinds().skip(1).any(|kind| kind == OpKind::Memory);
            (is_float && in_memory).then_some(ValueOp::FloatsInMemory(size))
        }
    }
}

fn arithmetic(instruction: &Instruction, to: Register) -> Option<ValueOp> {
    let narrow = instruction.op0_register().size() == 4
        && instruction.code_size() == iced_x86::CodeSize::Code64;
    let size = instruction.op1_register().size() as u8;
    let extend = |from, signed| ValueOp::Extend { to, from, size, signed };
    Some(match (instruction.mnemonic(), general(instruction, 1), immediate(instruction)) {
        (Mnemonic::Mov, _, Some(value)) => ValueOp::Assign(to, Sum::number(value)),
        (Mnemonic::And, _, Some(mask)) => ValueOp::Limit(to, mask),
        (Mnemonic::Movzx, Some(from), _) => extend(from, false),
        (Mnemonic::Mov, Some(from), _) if narrow => extend(from, false),
        (Mnemonic::Movsx | Mnemonic::Movsxd, Some(from), _) => extend(from, true),
        _ if narrow => return None,
        (Mnemonic::Mov, Some(from), _) => ValueOp::Assign(to, Sum::of(from)),
        (Mnemonic::Add, Some(other), _) => ValueOp::Assign(to, Sum::of(to).indexed(other, 0)),
        (Mnemonic::Add, _, Some(value)) => {
            ValueOp::Assign(to, Sum::of(to).plus(signed(instruction, value)))
        }
        _ => return None,
    })
}

fn signed(instruction: &Instruction, value: u64) -> i64 {
    crate::isa::decoder::sign_extend(value, 8 * instruction.op0_register().size() as u32)
}

/// 32-bit code learns its own address by calling `mov (%esp),%reg; ret`.
fn pc_thunk(call: &Instruction, code: &MachineCode) -> Option<ValueOp> {
    match (code.read)(direct_target(call)?, 4)?[..] {
        [0x8b, modrm, 0x24, 0xc3] if modrm & 0xc7 == 0x04 => {
            Some(ValueOp::Anchor(Register(modrm >> 3), Sum::address(Address(call.next_ip()))))
        }
        _ => None,
    }
}

fn general(instruction: &Instruction, operand: u32) -> Option<Register> {
    let found = instruction.op_register(operand);
    (instruction.op_kind(operand) == OpKind::Register && found.is_gpr()).then(|| register(found))?
}

/// The second operand if it is an immediate, truncated to the width of the first operand.
fn immediate(instruction: &Instruction) -> Option<u64> {
    let value = instruction.try_immediate(1).ok()?;
    Some(if instruction.op0_register().size() == 8 { value } else { value & 0xffff_ffff })
}

fn memory(instruction: &Instruction, bitness: u32) -> Option<Sum> {
    let thread_local =
        matches!(instruction.segment_prefix(), iced_x86::Register::FS | iced_x86::Register::GS);
    if thread_local || !instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
        return None;
    }
    if instruction.is_ip_rel_memory_operand() {
        return Some(Sum::address(Address(instruction.ip_rel_memory_address())));
    }
    let base = register(instruction.memory_base());
    let constant = match (bitness, base) {
        (32, Some(_)) => {
            i64::from(instruction.memory_displacement32().cast_signed()).cast_unsigned()
        }
        _ => instruction.memory_displacement64(),
    };
    let shift = instruction.memory_index_scale().ilog2() as u8;
    let index = register(instruction.memory_index());
    Some(Sum { constant, relative: false, base, index, shift })
}
