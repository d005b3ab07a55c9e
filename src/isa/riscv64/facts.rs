//! The flow and the facts of a RISC-V instruction, from its mnemonic.

use super::registers::{LINK, RESULT};
use crate::isa::decoder::Decoded;
use crate::isa::operands::{AsmText, Mention, begins, mentioned};
use crate::isa::{Flow, Operation};

pub fn set_flow(asm: &AsmText, decoded: &mut Decoded) {
    match asm.mnemonic.as_str() {
        "ret" | "sret" | "mret" => decoded.transfers(Flow::Return, false),
        "j" | "jr" => decoded.transfers(Flow::Jump, false),
        // Calls to the routines that save registers link through `t0`. A PLT stub links through
        // `t1`, but never returns there.
        "jal" | "jalr" => {
            let calls = matches!(asm.parts()[..], [_] | ["ra" | "t0", ..]);
            decoded.transfers(if calls { Flow::Call } else { Flow::Jump }, false);
        }
        "ebreak" | "unimp" => decoded.traps(false),
        "nop" => decoded.pads(),
        name if begins(name, &["beq", "bne", "blt", "bge", "ble", "bgt"]) => {
            decoded.transfers(Flow::Jump, true)
        }
        _ => {}
    }
}

pub fn fill(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    let name = asm.mnemonic.as_str();
    let facts = &mut decoded.facts;
    if let Some(operation) = operation(asm) {
        facts.operation = operation;
    }
    if decoded.flow == Flow::Next && asm.operands.contains('(') {
        let exchanges = name.starts_with("amo");
        facts.loads = exchanges || begins(name, &["l", "fl", "vl"]);
        facts.stores = exchanges || begins(name, &["s", "fs", "vs", "cbo.zero"]);
        facts.atomic = exchanges || name.starts_with("sc.");
    }
    if facts.uses_memory() {
        facts.base = mentions.iter().find(|it| it.addresses).map(|it| it.register);
    }
    let moves_one = matches!(name, "vmv.x.s" | "vmv.s.x" | "vfmv.f.s" | "vfmv.s.f");
    if name.starts_with('v') && !name.starts_with("vset") && !moves_one {
        facts.set_vector_bits(128);
    }

    let count = asm.parts().len();
    let has_result = match name {
        "jal" | "jalr" | "fsflags" | "fsrm" | "fscsr" => count == 2,
        _ => decoded.flow == Flow::Next && (!facts.stores || facts.atomic) && name != "sfence.vma",
    };
    let is_result = |it: &Mention| has_result && it.operand == 0 && !it.addresses;
    let merges = name.starts_with('v')
        && ["macc", "msac", "madd", "msub", "slideup"].iter().any(|part| name.contains(part))
        || asm.operands.ends_with("v0.t")
        || name.starts_with("amocas");
    facts.reads = mentioned(mentions, |it| merges || !is_result(it));
    facts.writes = mentioned(mentions, is_result);
    match decoded.flow {
        Flow::Return => facts.reads.insert(LINK),
        Flow::Call if count == 1 => facts.writes = [LINK, RESULT].into_iter().collect(),
        _ if name == "ecall" => facts.writes.insert(RESULT),
        _ => {}
    }
}

fn operation(asm: &AsmText) -> Option<Operation> {
    let name = asm.mnemonic.as_str();
    let stem = name.trim_start_matches(['v', 'f']);
    let is_zero = || matches!(asm.parts()[..], [_, "0" | "zero"]);
    Some(match name {
        _ if begins(stem, &["div", "rdiv", "rem", "sqrt"]) => Operation::Divide,
        _ if begins(name, &["slt", "seqz", "snez", "sgtz", "feq", "flt", "fle"]) => {
            Operation::Compare
        }
        "li" | "vmv.v.i" | "vmv.v.x" | "fmv.d.x" | "fmv.w.x" if is_zero() => Operation::Zero,
        "vmclr.m" => Operation::Zero,
        "fence" | "fence.tso" => Operation::Barrier,
        "mv" | "vmv.v.v" | "vmmv.m" | "vmv1r.v" | "vmv2r.v" | "vmv4r.v" | "vmv8r.v" => {
            Operation::Move
        }
        _ if name.starts_with("fmv.") => Operation::Move,
        _ => return None,
    })
}
