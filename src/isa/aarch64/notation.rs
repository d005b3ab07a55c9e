//! AArch64 as other disassemblers write it.

use super::{facts, registers};
use crate::isa::Flow;
use crate::isa::decoder::Decoded;
use crate::isa::notation::Notation;
use crate::isa::operands::{Mention, Spelling, begins};

pub const NOTATION: Notation =
    Notation { register: registers::named, describe, ..Notation::UNKNOWN };

fn describe(spelling: &Spelling, mentions: &[Mention], decoded: &mut Decoded) {
    let mnemonic = spelling.mnemonic.as_str();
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
    registers::fill(spelling, mentions, decoded);
    facts::fill(spelling, mentions, &mut decoded.facts);
}
