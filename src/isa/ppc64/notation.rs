//! POWER as other disassemblers write it.

use super::{facts, registers};
use crate::isa::Flow;
use crate::isa::decoder::Decoded;
use crate::isa::notation::Notation;
use crate::isa::operands::{Mention, Spelling};

pub const NOTATION: Notation =
    Notation { register: registers::named, describe, ..Notation::UNKNOWN };

fn describe(spelling: &Spelling, mentions: &[Mention], decoded: &mut Decoded) {
    match spelling.mnemonic.trim_end_matches(['+', '-']) {
        "trap" => decoded.traps(false),
        "b" | "ba" | "bctr" => decoded.transfers(Flow::Jump, false),
        "bl" | "bla" | "bctrl" | "blrl" | "bcl" => decoded.transfers(Flow::Call, false),
        name if registers::is_branch(name) => {
            let flow = if name.ends_with("lr") { Flow::Return } else { Flow::Jump };
            decoded.transfers(flow, name != "blr");
        }
        _ => {}
    }
    registers::fill(&spelling.mnemonic, mentions, &mut decoded.facts);
    facts::fill(spelling, mentions, &mut decoded.facts);
}
