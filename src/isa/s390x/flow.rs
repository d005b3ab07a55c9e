//! The control flow of an s390x instruction. Most conditions are part of the mnemonic.

use crate::isa::Flow;
use crate::isa::decoder::Decoded;
use crate::isa::operands::{AsmText, begins};

const CONDITIONS: [&str; 15] =
    ["", "o", "h", "nle", "l", "nhe", "lh", "ne", "e", "nlh", "he", "nl", "le", "nh", "no"];

/// Whether `name` is one of `stems`, with or without a condition.
pub fn is_conditional_form(name: &str, stems: &[&str]) -> bool {
    stems.iter().any(|stem| name.strip_prefix(stem).is_some_and(|rest| CONDITIONS.contains(&rest)))
}

pub fn compares_and_branches(name: &str) -> bool {
    const STEMS: &[&str] = &[
        "crj", "cgrj", "clrj", "clgrj", "cij", "cgij", "clij", "clgij", "crb", "cgrb", "clrb",
        "clgrb", "cib", "cgib", "clib", "clgib",
    ];
    is_conditional_form(name, STEMS)
}

/// Whether the instruction branches on the condition code.
pub fn tests_code(name: &str) -> bool {
    is_conditional_form(name, &["j", "jg", "bi"])
        || is_conditional_form(name.trim_end_matches('r'), &["b"])
}

/// Whether the instruction updates a counter or an index, and branches on the result.
pub fn counts(name: &str) -> bool {
    begins(name, &["brct", "bct", "brx", "bxh", "bxle"])
}

pub fn set(asm: &AsmText, decoded: &mut Decoded) {
    const TRAPS: &[&str] =
        &["crt", "cgrt", "clrt", "clgrt", "cit", "cgit", "clfit", "clgit", "clt", "clgt"];
    let name = asm.mnemonic.as_str();
    let operands = asm.operands.as_str();
    match name {
        "nop" | "nopr" | "jnop" | "jgnop" => decoded.pads(),
        // A branch to `%r0` is never taken. These only count, serialize or read the program
        // counter.
        _ if name.starts_with('b') && operands.ends_with("%r0") => {}
        // Old code steps over its literals this way, and keeps their address.
        "bras" if !operands.starts_with("%r14") => decoded.transfers(Flow::Jump, false),
        "brasl" | "bras" | "basr" | "bas" | "balr" | "bal" | "bassm" => {
            decoded.transfers(Flow::Call, false)
        }
        _ if tests_code(name) => {
            let flow = if operands == "%r14" { Flow::Return } else { Flow::Jump };
            decoded.transfers(flow, !matches!(name, "j" | "jg" | "b" | "br" | "bi"));
        }
        _ if counts(name) || compares_and_branches(name) => {
            let flow = if operands.ends_with(",0(%r14)") { Flow::Return } else { Flow::Jump };
            decoded.transfers(flow, true);
        }
        _ if is_conditional_form(name, TRAPS) => decoded.traps(true),
        _ => {}
    }
}
