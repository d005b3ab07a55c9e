//! Parses AArch64 instructions from another disassembler's text.

use super::{facts, registers};
use crate::isa::Flow;
use crate::isa::decoder::Decoded;
use crate::isa::notation::Notation;
use crate::isa::operands::{AsmText, Mention, begins};

pub const NOTATION: Notation =
    Notation { register: registers::named, describe, ..Notation::UNKNOWN };

fn describe(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    let mnemonic = asm.mnemonic.as_str();
    match mnemonic {
        "brk" | "udf" | "hlt" | "dcps1" => decoded.traps(false),
        "b" | "b.al" | "br" | "braa" | "braaz" | "brab" | "brabz" => {
            decoded.transfers(Flow::Jump, false)
        }
        _ if begins(mnemonic, &["b.", "bc.", "cbz", "cbnz", "tbz", "tbnz"]) => {
            decoded.transfers(Flow::Jump, true)
        }
        _ if mnemonic.starts_with("bl") => decoded.transfers(Flow::Call, false),
        _ if mnemonic.starts_with("ret") => decoded.transfers(Flow::Return, false),
        _ => {}
    }
    registers::fill(asm, mentions, decoded);
    facts::fill(asm, mentions, &mut decoded.facts);
}
