//! The [`Facts`] of an AArch64 instruction, from its mnemonic and the shapes of its registers.

use crate::isa::operands::{AsmText, Mention, begins, integer, numbered, words};
use crate::isa::{Facts, Operation};

/// The operations that follow `ld` or `st` in the mnemonic of an LSE atomic.
pub const ATOMIC_OPERATIONS: &[&str] =
    &["add", "clr", "eor", "set", "smax", "smin", "umax", "umin"];

pub fn fill(asm: &AsmText, mentions: &[Mention], facts: &mut Facts) {
    if let Some(operation) = operation(asm) {
        facts.operation = operation;
    }
    set_memory(asm, facts);
    facts.pc_relative = asm.mnemonic == "adrp";
    if facts.uses_memory() {
        facts.base = mentions.iter().find(|it| it.addresses).map(|it| it.register);
    }
    if !asm.mnemonic.starts_with("prf") {
        facts.set_vector_bits(vector_bits(&asm.operands));
    }
}

fn operation(asm: &AsmText) -> Option<Operation> {
    let is_zero = |word: &str| {
        matches!(word, "xzr" | "wzr") || integer(word) == Some(0) || word.starts_with("#0.000")
    };
    let whole = |word: &str| !word.starts_with('#') && !word.ends_with(']');
    // `mov z0.s, w1` fills every lane, so it is not a plain move.
    let alike = |to: &str, from: &str| to.contains('.') == from.contains('.');
    Some(match asm.mnemonic.as_str() {
        "nop" => Operation::Nop,
        "dmb" | "dsb" | "isb" => Operation::Barrier,
        "sdiv" | "udiv" | "sdivr" | "udivr" | "fdiv" | "fdivr" | "fsqrt" => Operation::Divide,
        "cmp" | "cmn" | "tst" | "ccmp" | "ccmn" | "fcmp" | "fcmpe" | "fccmp" | "fccmpe"
        | "ptest" => Operation::Compare,
        "movprfx" => Operation::Move,
        "mov" | "movz" | "movi" | "fmov" | "dup" => match asm.parts()[..] {
            [to, from] if whole(to) && is_zero(from) => Operation::Zero,
            [to, from] if whole(to) && whole(from) && alike(to, from) => Operation::Move,
            _ => return None,
        },
        "eor" if matches!(asm.parts()[..], [_, a, b] if a == b) => Operation::Zero,
        _ => return None,
    })
}

fn set_memory(AsmText { mnemonic, operands }: &AsmText, facts: &mut Facts) {
    let (stem, rest) = mnemonic.split_at_checked(2).unwrap_or_default();
    let exchanges = matches!(stem, "ld" | "st") && begins(rest, ATOMIC_OPERATIONS)
        || begins(mnemonic, &["cas", "swp"]);
    let copies = begins(mnemonic, &["cpyf", "cpyp", "cpym", "cpye"]);
    let fills = begins(mnemonic, &["setp", "setm", "sete", "setg"])
        || mnemonic == "dc" && begins(operands, &["zva", "gzva"]);
    facts.loads = stem == "ld" || exchanges || copies;
    facts.stores = stem == "st" || exchanges || copies || fills;
    facts.atomic = exchanges || begins(mnemonic, &["stx", "stlx"]);
}

/// The width of the widest whole vector among the operands. A lane, such as `v0.s[1]`, does not
/// count.
fn vector_bits(operands: &str) -> u16 {
    let mut words = words(operands).peekable();
    let mut widest = 0;
    while let Some(word) = words.next() {
        let (name, shape) = word.split_once('.').unwrap_or((word, ""));
        let is = |file| numbered(name, file, 32).is_some();
        widest = widest.max(match shape {
            _ if words.peek() == Some(&"[") => 0,
            "16b" | "8h" | "4s" | "2d" | "1q" => 128,
            "8b" | "4h" | "2s" => 64,
            _ if is("z") || is("q") => 128,
            _ => 0,
        });
    }
    widest
}
