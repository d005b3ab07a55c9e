//! Which registers an AArch64 instruction reads and writes.

use super::facts::ATOMIC_OPERATIONS;
use crate::isa::decoder::Decoded;
use crate::isa::operands::{AsmText, Mention, begins, mentioned, numbered};
use crate::isa::{Flow, Register};
use std::ops::Range;

const LINK: Register = Register(30);
pub const STACK: Register = Register(31);
const FIRST_VECTOR: u8 = 32;
const FIRST_PREDICATE: u8 = 64;
const FLAGS: Register = Register(80);

pub fn named(word: &str) -> Option<Register> {
    let name = word.split_once('.').map_or(word, |(name, _)| name);
    let (first, count) = match name.as_bytes().first()? {
        _ if matches!(name, "sp" | "wsp") => return Some(STACK),
        b'x' | b'w' => (0, 31),
        b'b' | b'h' | b's' | b'd' | b'q' | b'v' | b'z' => (FIRST_VECTOR, 32),
        b'p' => (FIRST_PREDICATE, 16),
        _ => return None,
    };
    numbered(name, &name[..1], count).map(|number| Register(first + number))
}

pub fn fill(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    let mnemonic = asm.mnemonic.as_str();
    let results = if decoded.flow == Flow::Next { results(mnemonic) } else { 0..0 };
    let is_result = |mention: &Mention| results.contains(&mention.operand) && !mention.addresses;
    let merges = merges(asm);
    let mut reads = mentioned(mentions, |mention| merges || !is_result(mention));
    let mut writes = mentioned(mentions, is_result);
    let writes_back = asm.operands.ends_with('!')
        || begins(mnemonic, &["ld", "st"])
            && asm.operands.rsplit_once(']').is_some_and(|(_, rest)| !rest.is_empty());
    if let Some(base) = mentions.iter().find(|mention| mention.addresses && writes_back) {
        writes.insert(base.register);
    }
    if decoded.flow == Flow::Call || mnemonic == "svc" {
        writes.insert(Register(0));
    }
    let signs = matches!(mnemonic, "paciasp" | "pacibsp" | "autiasp" | "autibsp" | "xpaclri");
    if decoded.flow == Flow::Call || signs {
        writes.insert(LINK);
    }
    if decoded.flow == Flow::Return && mentions.is_empty() || signs {
        reads.insert(LINK);
    }
    if begins(mnemonic, &["b.", "cs", "cin", "cneg", "ccm", "fccmp", "fcsel", "adc", "sbc", "ngc"])
    {
        reads.insert(FLAGS);
    }
    if sets_flags(mnemonic) {
        writes.insert(FLAGS);
    }
    decoded.facts.reads = reads;
    decoded.facts.writes = writes;
}

/// The indices of the operands that are written.
fn results(mnemonic: &str) -> Range<usize> {
    match mnemonic {
        "cmp" | "cmn" | "tst" | "ccmp" | "ccmn" | "fcmp" | "fcmpe" | "fccmp" | "fccmpe"
        | "ptest" | "wrffr" => 0..0,
        "ldp" | "ldnp" | "ldpsw" | "ldxp" | "ldaxp" => 0..2,
        _ if mnemonic.starts_with("casp") => 0..2,
        _ if begins(mnemonic, &["stx", "stlx"]) => 0..1,
        _ if mnemonic.starts_with("st") => 0..0,
        _ if mnemonic.strip_prefix("ld").is_some_and(|rest| begins(rest, ATOMIC_OPERATIONS))
            || mnemonic.starts_with("swp") =>
        {
            1..2
        }
        _ => 0..1,
    }
}

/// Whether the result depends on what its register held before.
fn merges(asm: &AsmText) -> bool {
    const ACCUMULATING: &[&str] = &[
        "movk", "bfi", "bfxil", "bfm", "bfc", "bsl", "bit", "bif", "sli", "sri", "tbx", "cas",
        "aese", "aesd", "sha", "inc", "dec", "pac", "aut", "xpac", "mla", "mls", "fcmla", "insr",
    ];
    // These follow a letter that gives the type: `fmla`, `udot`, `ssra`.
    const TYPED: &[&str] = &["mla", "mls", "dot", "sra", "rsra", "aba", "adalp", "mmla"];
    let AsmText { mnemonic, operands } = asm;
    let first = operands.split_once(',').map_or("", |(first, _)| first);
    let one_lane = first.ends_with(']') || operands.contains("}[");
    one_lane
        || operands.contains("/m")
        || begins(mnemonic, ACCUMULATING)
        || first.contains('.')
            && (begins(mnemonic.get(1..).unwrap_or(""), TYPED) || mnemonic.ends_with("n2"))
}

#[rustfmt::skip]
fn sets_flags(mnemonic: &str) -> bool {
    begins(mnemonic, &["cmp", "ccm", "fcmp", "fccmp", "while"])
        || matches!(mnemonic,
            "adds" | "subs" | "ands" | "bics" | "adcs" | "sbcs" | "negs" | "ngcs" | "cmn" | "tst"
            | "ptest" | "ptrues" | "orrs" | "eors" | "movs" | "nots" | "brkas" | "brkbs" | "rdffrs"
            | "match" | "nmatch" | "pfirst" | "pnext")
}
