//! 32-bit ARM and Thumb-2, through capstone.

mod facts;
mod frames;
mod it_blocks;
mod linking;
mod text;
mod value_ops;

use super::architecture::Architecture;
use super::decoder::{Convention, Decoded, Decoder, Rarity, number};
use super::operands::numbered;
use super::{Flow, MachineCode, Mode, Register, Registers};
use crate::model::{Address, Endian, Offset};
use capstone::arch::arm::{
    ArchExtraMode, ArchMode, ArmCC, ArmInsn, ArmOperand, ArmOperandType, ArmReg,
};
use capstone::arch::{BuildsCapstone, BuildsCapstoneExtraMode, DetailsArchInsn};
use capstone::{Capstone, Insn, RegId};
use it_blocks::{ItBlocks, thumb_size};
use object::elf;

pub const ARM: Architecture = Architecture {
    abi: Some(&frames::ARM),
    decoder: Some(|_, _| Box::new(Arm::default())),
    alignment: 4,
    convention: Convention {
        preserved: Registers::numbered(&[4, 5, 6, 7, 8, 9, 10, 11]),
        stack_pointer: STACK,
        // Thumb code uses r7 as its frame pointer.
        frame_pointers: Registers::numbered(&[7, 11]),
    },
    linking: linking::LINKING,
    ..Architecture::named(elf::EM_ARM, "arm", &["arm"])
};

const STACK: Register = Register(13);
const LINK: Register = Register(14);
const PC: Register = Register(15);
const FLAGS: Register = Register(16);
const FLOAT_FLAGS: Register = Register(17);
/// Vector registers are counted as `d` registers. An `s` is half of one, and a `q` is two.
const FIRST_DOUBLE: u8 = 32;

thread_local! {
    /// Two decoders each for ARM and for Thumb: ARMv8, then ARMv7 for the coprocessor instructions
    /// that v8 dropped.
    static CAPSTONES: [[Capstone; 2]; 2] = [ArchMode::Arm, ArchMode::Thumb].map(|mode| {
        [Some(ArchExtraMode::V8), None].map(|version| {
            let builder = Capstone::new().arm().mode(mode).extra_mode(version.into_iter());
            builder.detail(true).build().expect("capstone is built with ARM")
        })
    });
}

#[derive(Default)]
struct Arm {
    it_blocks: ItBlocks,
}

/// One instruction as capstone decodes it.
struct CapstoneInsn {
    id: ArmInsn,
    address: Address,
    size: u32,
    thumb: bool,
    condition: ArmCC,
    operands: Vec<ArmOperand>,
    writes_back: bool,
}

impl Decoder for Arm {
    fn decode(&mut self, code: &MachineCode, offset: Offset, mode: Mode) -> Option<Decoded> {
        let thumb = mode == Mode::Thumb;
        let size = if thumb { thumb_size(code, offset)? } else { 4 };
        let bytes = code.bytes.get(offset.0 as usize..)?.get(..size as usize)?;
        // Capstone forgets an `it` between calls, so it is given one for this instruction alone.
        let condition = thumb.then(|| self.it_blocks.condition(code, offset)).flatten();
        let it = condition.map(|condition| [condition << 4 | 8, 0xbf]);
        let input = [it.as_ref().map_or(&[][..], |it| it), bytes].concat();
        let address = code.address.plus(offset);
        let start = address.0.wrapping_sub((input.len() - bytes.len()) as u64);
        let decoded = CAPSTONES.with(|capstones| {
            capstones[usize::from(thumb)].iter().find_map(|capstone| {
                let instructions = capstone.disasm_all(&input, start).ok()?;
                describe(capstone, instructions.get(usize::from(it.is_some()))?, thumb, code)
            })
        });
        let mut decoded = decoded.unwrap_or_else(|| unknown(bytes, thumb));
        decoded.size = size;
        self.it_blocks.note_literal(code, &decoded.value_ops);
        match bytes {
            [0, 0] | [0, 0, 0, 0] => decoded.rarity = Rarity::Never,
            // In real code, few instructions other than branches are conditional. Most data decodes
            // as conditional.
            [.., top] if !thumb && *top < 0xe0 && decoded.flow == Flow::Next => {
                decoded.rarity = Rarity::Rare;
            }
            _ => {}
        }
        Some(decoded)
    }
}

fn unknown(bytes: &[u8], thumb: bool) -> Decoded {
    let value = number(bytes, Endian::Little) as u32;
    match (thumb, bytes.len()) {
        (false, _) => Decoded::unknown(".inst", 4, value.into()),
        (true, 2) => Decoded::unknown(".inst.n", 2, value.into()),
        (true, _) => Decoded::unknown(".inst.w", 4, value.rotate_left(16).into()),
    }
}

fn describe(
    capstone: &Capstone,
    instruction: &Insn,
    thumb: bool,
    code: &MachineCode,
) -> Option<Decoded> {
    let detail = capstone.insn_detail(instruction).ok()?;
    let architectural = detail.arch_detail();
    let arm = architectural.arm()?;
    let insn = CapstoneInsn {
        id: instruction.id().0.into(),
        address: Address(instruction.address()),
        size: instruction.len() as u32,
        thumb,
        condition: arm.cc(),
        operands: arm.operands().collect(),
        writes_back: arm.writeback(),
    };
    let mut decoded = Decoded::new(insn.size);
    decoded.facts.reads = detail.regs_read().iter().flat_map(|&id| registers(id)).collect();
    decoded.facts.writes = detail.regs_write().iter().flat_map(|&id| registers(id)).collect();
    if insn.is_conditional() && insn.id != ArmInsn::ARM_INS_IT {
        // If the condition fails, the results keep their old values, so they are also inputs.
        decoded.facts.reads = decoded.facts.reads.with(decoded.facts.writes);
        decoded.facts.reads.insert(FLAGS);
    }
    if arm.update_flags() {
        decoded.facts.writes.insert(FLAGS);
    }
    insn.set_flow(&mut decoded);
    let program_counter = Registers::from_iter([PC]);
    decoded.facts.reads = decoded.facts.reads.without(program_counter);
    decoded.facts.writes = decoded.facts.writes.without(program_counter);
    let asm = text::to_asm(&insn, instruction.mnemonic()?, instruction.op_str()?);
    let (text, mentions) = asm.tokenize(decoded.target, register_named);
    decoded.text = text;
    facts::fill(&insn, &asm, &mentions, &mut decoded.facts);
    decoded.value_ops = value_ops::value_ops(&insn, code);
    Some(decoded)
}

impl CapstoneInsn {
    fn is_conditional(&self) -> bool {
        !matches!(self.condition, ArmCC::ARM_CC_AL | ArmCC::ARM_CC_INVALID)
    }

    fn register(&self, operand: usize) -> Option<Register> {
        match self.operands.get(operand)?.op_type {
            ArmOperandType::Reg(id) => registers(id).next(),
            _ => None,
        }
    }

    fn immediate(&self, operand: usize) -> Option<i32> {
        match self.operands.get(operand)?.op_type {
            ArmOperandType::Imm(value) => Some(value),
            _ => None,
        }
    }

    fn target(&self) -> Option<Address> {
        use ArmInsn::*;
        let operand = match self.id {
            ARM_INS_B | ARM_INS_BL | ARM_INS_BLX => 0,
            ARM_INS_CBZ | ARM_INS_CBNZ => 1,
            _ => return None,
        };
        Some(Address(self.immediate(operand)?.cast_unsigned().into()))
    }

    fn set_flow(&self, decoded: &mut Decoded) {
        use ArmInsn::*;
        decoded.target = self.target();
        let sets_pc = self.register(0) == Some(PC);
        let last = self.register(self.operands.len().saturating_sub(1));
        let flow = match self.id {
            ARM_INS_BL | ARM_INS_BLX => Flow::Call,
            ARM_INS_CBZ | ARM_INS_CBNZ => return decoded.transfers(Flow::Jump, true),
            ARM_INS_BX if last == Some(LINK) => Flow::Return,
            ARM_INS_B | ARM_INS_BX | ARM_INS_TBB | ARM_INS_TBH => Flow::Jump,
            ARM_INS_POP | ARM_INS_LDM | ARM_INS_LDMDA | ARM_INS_LDMDB | ARM_INS_LDMIB
                if last == Some(PC) =>
            {
                Flow::Return
            }
            ARM_INS_LDR if sets_pc && decoded.facts.reads.contains(STACK) => Flow::Return,
            ARM_INS_MOV | ARM_INS_MOVS | ARM_INS_SUB
                if sets_pc && self.register(1) == Some(LINK) =>
            {
                Flow::Return
            }
            ARM_INS_LDR | ARM_INS_MOV | ARM_INS_ADD | ARM_INS_SUB if sets_pc => Flow::Jump,
            ARM_INS_UDF | ARM_INS_TRAP | ARM_INS_BKPT => {
                return decoded.traps(self.is_conditional());
            }
            ARM_INS_NOP => return decoded.pads(),
            _ => return,
        };
        decoded.transfers(flow, self.is_conditional());
        if flow == Flow::Call {
            decoded.facts.writes.insert(Register(0));
        }
    }
}

fn registers(id: RegId) -> impl Iterator<Item = Register> {
    use ArmReg::*;
    let id = u32::from(id.0);
    let (first, count) = match id {
        ARM_REG_R0..=ARM_REG_R12 => ((id - ARM_REG_R0) as u8, 1),
        ARM_REG_SP => (STACK.0, 1),
        ARM_REG_LR => (LINK.0, 1),
        ARM_REG_PC => (PC.0, 1),
        ARM_REG_CPSR | ARM_REG_APSR | ARM_REG_APSR_NZCV => (FLAGS.0, 1),
        ARM_REG_FPSCR | ARM_REG_FPSCR_NZCV => (FLOAT_FLAGS.0, 1),
        ARM_REG_S0..=ARM_REG_S31 => (FIRST_DOUBLE + (id - ARM_REG_S0) as u8 / 2, 1),
        ARM_REG_D0..=ARM_REG_D31 => (FIRST_DOUBLE + (id - ARM_REG_D0) as u8, 1),
        ARM_REG_Q0..=ARM_REG_Q15 => (FIRST_DOUBLE + (id - ARM_REG_Q0) as u8 * 2, 2),
        _ => (0, 0),
    };
    (first..first + count).map(Register)
}

fn register_named(name: &str) -> Option<Register> {
    let special = ["sl", "fp", "ip", "sp", "lr"].iter().position(|&special| special == name);
    special
        .map(|position| 10 + position as u8)
        .or_else(|| numbered(name, "r", 13))
        .or_else(|| Some(FIRST_DOUBLE + numbered(name, "s", 32)? / 2))
        .or_else(|| Some(FIRST_DOUBLE + numbered(name, "d", 32)?))
        .or_else(|| Some(FIRST_DOUBLE + numbered(name, "q", 16)? * 2))
        .map(Register)
}
