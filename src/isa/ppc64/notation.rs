//! Parses POWER instructions from another disassembler's text.

use super::{facts, registers};
use crate::isa::Flow;
use crate::isa::decoder::Decoded;
use crate::isa::notation::Notation;
use crate::isa::operands::{AsmText, Mention};

pub const NOTATION: Notation =
    Notation { register: registers::named, describe, ..Notation::UNKNOWN };

fn describe(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    match asm.mnemonic.trim_end_matches(['+', '-']) {
        "trap" => decoded.traps(false),
        "b" | "ba" | "bctr" => decoded.transfers(Flow::Jump, false),
        "bl" | "bla" | "bctrl" | "blrl" | "bcl" => decoded.transfers(Flow::Call, false),
        name if registers::is_branch(name) => {
            let flow = if name.ends_with("lr") { Flow::Return } else { Flow::Jump };
            decoded.transfers(flow, name != "blr");
        }
        _ => {}
    }
    registers::fill(&asm.mnemonic, mentions, &mut decoded.facts);
    facts::fill(asm, mentions, &mut decoded.facts);
}
