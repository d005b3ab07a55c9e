//! The [`ValueOp`]s of ARM and Thumb instructions.

use super::{CapstoneInsn, PC, registers};
use crate::isa::decoder::{SCRATCH, Sum, ValueOp, number};
use crate::isa::{MachineCode, Register};
use crate::model::Address;
use capstone::arch::arm::{ArmCC, ArmInsn, ArmOperand, ArmOperandType, ArmShift};

pub fn value_ops(insn: &CapstoneInsn, code: &MachineCode) -> Vec<ValueOp> {
    let mut value_ops = match insn.operands.iter().find_map(|operand| insn.memory(operand)) {
        Some(sum) => insn.access(sum, code),
        None => insn.arithmetic().into_iter().collect(),
    };
    if insn.register(0) == Some(PC) && !value_ops.is_empty() {
        value_ops.push(ValueOp::Goto(PC));
    } else if insn.is_conditional() {
        // A conditional instruction may not run, so its result is unknown.
        value_ops.retain(|op| {
            matches!(op, ValueOp::Access(..) | ValueOp::Guard { .. } | ValueOp::Goto(_))
        });
    }
    if matches!(value_ops.last(), Some(ValueOp::Goto(_))) {
        value_ops.push(ValueOp::ModeBit);
    }
    if let Some(inclusive) = insn.guard() {
        value_ops.insert(0, ValueOp::Guard { inclusive });
    }
    value_ops
}

impl CapstoneInsn {
    /// The value that the instruction reads from `pc`.
    fn program_counter(&self) -> Address {
        Address(self.address.0.wrapping_add(if self.thumb { 4 } else { 8 }))
    }

    fn aligned_program_counter(&self) -> Sum {
        Sum::address(Address(self.program_counter().0 & !3))
    }

    fn value_of(&self, register: Register) -> Sum {
        if register == PC { Sum::address(self.program_counter()) } else { Sum::of(register) }
    }

    fn guard(&self) -> Option<bool> {
        let jumps = self.id == ArmInsn::ARM_INS_B || self.register(0) == Some(PC);
        match self.condition {
            ArmCC::ARM_CC_HI | ArmCC::ARM_CC_LS if jumps => Some(true),
            ArmCC::ARM_CC_HS | ArmCC::ARM_CC_LO if jumps => Some(false),
            _ => None,
        }
    }

    fn memory(&self, operand: &ArmOperand) -> Option<Sum> {
        let ArmOperandType::Mem(memory) = operand.op_type else { return None };
        let base = registers(memory.base()).next()?;
        Some(match registers(memory.index()).next() {
            _ if self.writes_back => return None,
            Some(_) if operand.subtracted => return None,
            Some(index) => self.value_of(base).indexed(index, left_shift(operand)?),
            None if base == PC => self.aligned_program_counter().plus(memory.disp().into()),
            None => Sum::of(base).plus(memory.disp().into()),
        })
    }

    fn access(&self, from: Sum, code: &MachineCode) -> Vec<ValueOp> {
        use ArmInsn::*;
        let size = match self.id {
            ARM_INS_LDRB | ARM_INS_LDRSB | ARM_INS_STRB | ARM_INS_TBB => 1,
            ARM_INS_LDRH | ARM_INS_LDRSH | ARM_INS_STRH | ARM_INS_TBH => 2,
            ARM_INS_LDRD | ARM_INS_STRD => 8,
            ARM_INS_LDR | ARM_INS_STR => 4,
            ARM_INS_VLDR | ARM_INS_VSTR if self.names_single() => 4,
            ARM_INS_VLDR | ARM_INS_VSTR => 8,
            _ => 0,
        };
        match (self.id, self.register(0)) {
            (ARM_INS_TBB | ARM_INS_TBH, _) => vec![
                ValueOp::Load { to: SCRATCH, from, size, signed: false },
                ValueOp::Assign(SCRATCH, self.value_of(PC).indexed(SCRATCH, 1)),
                ValueOp::Goto(SCRATCH),
            ],
            (ARM_INS_LDR, Some(to)) if from.index.is_some() => {
                vec![ValueOp::Load { to, from, size, signed: false }]
            }
            (ARM_INS_LDR, Some(to)) => {
                let literal = literal(from, code).map(|value| ValueOp::Anchor(to, value));
                [ValueOp::Access(from, size)].into_iter().chain(literal).collect()
            }
            (ARM_INS_VLDR, _) => vec![ValueOp::Access(from, size), ValueOp::FloatsInMemory(size)],
            _ => vec![ValueOp::Access(from, size)],
        }
    }

    fn names_single(&self) -> bool {
        use capstone::arch::arm::ArmReg::{ARM_REG_S0, ARM_REG_S31};
        matches!(self.operands.first(), Some(ArmOperand { op_type: ArmOperandType::Reg(id), .. })
            if (ARM_REG_S0..=ARM_REG_S31).contains(&id.0.into()))
    }

    fn arithmetic(&self) -> Option<ValueOp> {
        use ArmInsn::*;
        let to = self.register(0)?;
        let last = self.operands.len() - 1;
        // Thumb leaves out the first source if it is also the destination.
        let from = self.register(last.saturating_sub(1))?;
        let base = if from == PC { self.aligned_program_counter() } else { Sum::of(from) };
        let unsigned = self.immediate(last).map(|value| u64::from(value.cast_unsigned()));
        Some(match (self.id, unsigned, self.register(last)) {
            (ARM_INS_BX | ARM_INS_BLX, ..) => ValueOp::Goto(to),
            (ARM_INS_VMOV, _, Some(source)) if last == 1 && self.names_single() => {
                ValueOp::FloatIn(source, 4)
            }
            (ARM_INS_CMP, Some(bound), _) => ValueOp::Compare(to, bound),
            (ARM_INS_AND, Some(mask), _) => ValueOp::Limit(to, mask),
            (ARM_INS_MOV | ARM_INS_MOVS | ARM_INS_MOVW, Some(value), _) => {
                ValueOp::Assign(to, Sum::number(value))
            }
            (ARM_INS_MOVT, Some(high), _) => {
                ValueOp::Insert { to, from: to, keep: 0xffff, bits: high << 16 }
            }
            (ARM_INS_MOV, _, Some(source)) if left_shift(&self.operands[last]) == Some(0) => {
                ValueOp::Assign(to, Sum::of(source))
            }
            (ARM_INS_ADR, ..) => ValueOp::Assign(
                to,
                self.aligned_program_counter().plus(self.immediate(last)?.into()),
            ),
            (ARM_INS_ADD | ARM_INS_ADDW, Some(_), _) => {
                ValueOp::Assign(to, base.plus(self.immediate(last)?.into()))
            }
            (ARM_INS_SUB | ARM_INS_SUBW, Some(_), _) => {
                ValueOp::Assign(to, base.plus(-i64::from(self.immediate(last)?)))
            }
            (ARM_INS_ADD, _, Some(PC)) => ValueOp::Assign(to, self.value_of(PC).indexed(from, 0)),
            (ARM_INS_ADD, _, Some(index)) => ValueOp::Assign(
                to,
                self.value_of(from).indexed(index, left_shift(&self.operands[last])?),
            ),
            _ => return None,
        })
    }
}

fn left_shift(operand: &ArmOperand) -> Option<u8> {
    match operand.shift {
        ArmShift::Invalid => Some(0),
        ArmShift::Lsl(count) => u8::try_from(count).ok(),
        _ => None,
    }
}

/// The word that a load from the function's own literal pool gives. A word just below 2^32 is
/// assumed to be a negative offset, which the code then adds to `pc`.
fn literal(from: Sum, code: &MachineCode) -> Option<Sum> {
    if !from.relative {
        return None;
    }
    let offset = Address(from.constant).within(code.address, code.bytes.len() as u32)?;
    let bytes = code.bytes[offset.0 as usize..].get(..4)?;
    let value = number(bytes, code.machine.endian) as u32;
    let value = if value >= 0xf000_0000 { value.cast_signed().into() } else { value.into() };
    Some(Sum::number(0).plus(value))
}
