//! The [`Facts`] of an ARM or Thumb instruction.

use super::{CapstoneInsn, STACK};
use crate::isa::operands::{AsmText, Mention, begins, numbered, words};
use crate::isa::{Facts, Operation};
use capstone::arch::arm::ArmInsn;

pub fn fill(insn: &CapstoneInsn, asm: &AsmText, mentions: &[Mention], facts: &mut Facts) {
    if let Some(operation) = operation(insn, asm) {
        facts.operation = operation;
    }
    let name = asm.mnemonic.strip_prefix('v').unwrap_or(&asm.mnemonic);
    let swaps = asm.mnemonic.starts_with("swp");
    facts.loads = swaps || begins(name, &["ld", "pop", "tbb", "tbh", "fldm"]);
    facts.stores = swaps || begins(name, &["st", "push", "fstm"]);
    facts.atomic = swaps || begins(name, &["strex", "stlex"]);
    facts.base = match () {
        () if !facts.uses_memory() => None,
        () if begins(name, &["push", "pop"]) => Some(STACK),
        () if begins(name, &["ldm", "stm", "fldm", "fstm"]) => {
            mentions.first().map(|it| it.register)
        }
        () if asm.operands.contains("[pc") => None,
        () => mentions.iter().find(|it| it.addresses).map(|it| it.register),
    };
    facts.set_vector_bits(vector_bits(asm));
}

fn operation(insn: &CapstoneInsn, asm: &AsmText) -> Option<Operation> {
    use ArmInsn::*;
    Some(match insn.id {
        _ if asm.mnemonic == "nop" => Operation::Nop,
        ARM_INS_DMB | ARM_INS_DSB | ARM_INS_ISB => Operation::Barrier,
        ARM_INS_SDIV | ARM_INS_UDIV | ARM_INS_VDIV | ARM_INS_VSQRT => Operation::Divide,
        ARM_INS_CMP | ARM_INS_CMN | ARM_INS_TST | ARM_INS_TEQ | ARM_INS_VCMP | ARM_INS_VCMPE => {
            Operation::Compare
        }
        ARM_INS_MOV | ARM_INS_MOVS | ARM_INS_VMOV => match asm.parts()[..] {
            [_, "#0"] => Operation::Zero,
            _ if !asm.operands.contains(['#', '[']) => Operation::Move,
            _ => return None,
        },
        ARM_INS_VORR | ARM_INS_VEOR => match asm.parts()[..] {
            [_, a, b] if a == b && insn.id == ARM_INS_VORR => Operation::Move,
            [_, a, b] if a == b => Operation::Zero,
            _ => return None,
        },
        _ => return None,
    })
}

/// VFP's scalar doubles and NEON's 64-bit vectors share the `d` registers, so the mnemonic decides.
fn vector_bits(AsmText { mnemonic, operands }: &AsmText) -> u16 {
    let names = |file| words(operands).filter(|word| numbered(word, file, 32).is_some()).count();
    let is_vfp = mnemonic.contains(".f64")
        || begins(mnemonic, &["vldr", "vstr", "vldm", "vstm", "vpush", "vpop", "fldm", "fstm"]);
    let moves_structures = begins(mnemonic, &["vld", "vst"]);
    let moves_lane = (moves_structures || mnemonic.starts_with("vmov"))
        && operands
            .match_indices('[')
            .any(|(at, _)| operands[at + 1..].starts_with(|first: char| first.is_ascii_digit()));
    match names("d") {
        _ if names("q") > 0 => 128,
        0 => 0,
        _ if is_vfp || moves_lane => 0,
        2.. if moves_structures => 128,
        _ => 64,
    }
}
