//! What an ARM or Thumb instruction does.

use super::{STACK, Seen};
use crate::isa::operands::{Mention, Spelling, begins, numbered, words};
use crate::isa::{Facts, Operation};
use capstone::arch::arm::ArmInsn;

pub fn fill(seen: &Seen, spelling: &Spelling, mentions: &[Mention], facts: &mut Facts) {
    if let Some(operation) = operation(seen, spelling) {
        facts.operation = operation;
    }
    let name = spelling.mnemonic.strip_prefix('v').unwrap_or(&spelling.mnemonic);
    let swaps = spelling.mnemonic.starts_with("swp");
    facts.loads = swaps || begins(name, &["ld", "pop", "tbb", "tbh", "fldm"]);
    facts.stores = swaps || begins(name, &["st", "push", "fstm"]);
    facts.atomic = swaps || begins(name, &["strex", "stlex"]);
    facts.base = match () {
        () if !facts.uses_memory() => None,
        () if begins(name, &["push", "pop"]) => Some(STACK),
        () if begins(name, &["ldm", "stm", "fldm", "fstm"]) => {
            mentions.first().map(|it| it.register)
        }
        () if spelling.operands.contains("[pc") => None,
        () => mentions.iter().find(|it| it.addresses).map(|it| it.register),
    };
    facts.set_vector_bits(vector_bits(spelling));
}

fn operation(seen: &Seen, spelling: &Spelling) -> Option<Operation> {
    use ArmInsn::*;
    Some(match seen.id {
        _ if spelling.mnemonic == "nop" => Operation::Nop,
        ARM_INS_SDIV | ARM_INS_UDIV | ARM_INS_VDIV | ARM_INS_VSQRT => Operation::Divide,
        ARM_INS_CMP | ARM_INS_CMN | ARM_INS_TST | ARM_INS_TEQ | ARM_INS_VCMP | ARM_INS_VCMPE => {
            Operation::Compare
        }
        ARM_INS_MOV | ARM_INS_MOVS | ARM_INS_VMOV => match spelling.parts()[..] {
            [_, "#0"] => Operation::Zero,
            _ if !spelling.operands.contains(['#', '[']) => Operation::Move,
            _ => return None,
        },
        ARM_INS_VORR | ARM_INS_VEOR => match spelling.parts()[..] {
            [_, a, b] if a == b && seen.id == ARM_INS_VORR => Operation::Move,
            [_, a, b] if a == b => Operation::Zero,
            _ => return None,
        },
        _ => return None,
    })
}

/// VFP's doubles and NEON's short vectors share the `d` registers.
fn vector_bits(Spelling { mnemonic, operands }: &Spelling) -> u16 {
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
