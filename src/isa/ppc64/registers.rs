//! Which registers a POWER instruction reads and writes.

use crate::isa::operands::{Mention, begins, mentioned, numbered};
use crate::isa::{Facts, Register, Registers};

pub const STACK: Register = Register(1);
/// The floating-point registers are the first half of the VSX registers, and AltiVec's the second.
const FIRST_VSX: u8 = 32;
const FIRST_CONDITION: u8 = 96;
pub const LINK: Register = Register(104);
pub const COUNT: Register = Register(105);
const CARRY: Register = Register(106);
const FIRST_ACCUMULATOR: u8 = 112;

pub fn condition_field(number: u32) -> Register {
    Register(FIRST_CONDITION + number as u8)
}

pub fn named(word: &str) -> Option<Register> {
    const FILES: [(&str, u8, u8); 6] = [
        ("r", 0, 32),
        ("f", FIRST_VSX, 32),
        ("vs", FIRST_VSX, 64),
        ("v", FIRST_VSX + 32, 32),
        ("cr", FIRST_CONDITION, 8),
        ("a", FIRST_ACCUMULATOR, 8),
    ];
    if matches!(word, "lt" | "gt" | "eq" | "so") {
        return Some(condition_field(0));
    }
    let name = word.split_once('+').map_or(word, |(field, _)| field);
    FILES
        .iter()
        .find_map(|&(prefix, first, count)| Some(Register(first + numbered(name, prefix, count)?)))
}

/// Adds the registers in the operands to `facts`, which already has a branch's implied registers.
pub fn fill(mnemonic: &str, mentions: &[Mention], facts: &mut Facts) {
    let name = mnemonic.trim_end_matches('.');
    let compares = begins(name, &["cmp"]) && name != "cmpb";
    let names_field = mentions.first().is_some_and(|first| first.register.0 >= FIRST_CONDITION);
    let has_result = !is_branch(name) && if compares { names_field } else { has_result(name) };
    let is_result = |mention: &Mention| has_result && mention.operand == 0;
    let merges = merges(name);
    let mut reads = mentioned(mentions, |mention| merges || !is_result(mention));
    let mut writes = mentioned(mentions, is_result);
    if begins(name, &["l", "st"]) && (name.ends_with('u') || name.ends_with("ux")) {
        writes = writes.with(mentioned(mentions, |mention| mention.operand == 1));
    }
    if compares && !has_result {
        writes.insert(condition_field(0));
    }
    if name != mnemonic {
        writes.insert(condition_field(recorded_field(name)));
    }
    let (also_reads, also_writes) = implied(name);
    reads = reads.with(also_reads);
    facts.reads = facts.reads.with(reads);
    facts.writes = facts.writes.with(writes).with(also_writes);
}

pub fn is_branch(name: &str) -> bool {
    name.starts_with('b') && !begins(name, &["br", "bcd", "bperm"])
}

fn has_result(name: &str) -> bool {
    match name.strip_prefix("mt") {
        Some(rest) => begins(rest, &["vsr", "fpr", "vrd", "vrw"]),
        None => !begins(name, &["st", "pst", "dcb", "icb", "tw", "td", "tlb", "hash", "nop"]),
    }
}

/// Whether the result depends on what its register held before.
fn merges(name: &str) -> bool {
    let accumulates = name.starts_with('x') && (name.contains("madd") || name.contains("msub"));
    accumulates
        || name.contains("ger") && name.ends_with(['p', 'n'])
        || begins(
            name,
            &["rlwimi", "rldimi", "vins", "xxinsert", "xxsplti32dx", "xxmfacc", "xxmtacc"],
        )
}

/// The condition field that the instruction's record form, such as `add.`, sets.
fn recorded_field(name: &str) -> u32 {
    match name {
        _ if begins(name, &["v", "xv", "bcd"]) => 6,
        _ if begins(name, &["f", "mffs", "mtfs"]) => 1,
        _ => 0,
    }
}

/// The registers that are read and written without being named.
fn implied(name: &str) -> (Registers, Registers) {
    let one = |register| Registers::from_iter([register]);
    let none = Registers::default();
    let conditions = (0..8).map(condition_field).collect();
    match name.strip_suffix('o').unwrap_or(name) {
        "mflr" => (one(LINK), none),
        "mtlr" => (none, one(LINK)),
        "mfctr" => (one(COUNT), none),
        "mtctr" => (none, one(COUNT)),
        "mfcr" | "mfocrf" => (conditions, none),
        "mtcr" | "mtcrf" | "mtocrf" => (none, conditions),
        "isellt" | "iselgt" | "iseleq" => (one(condition_field(0)), none),
        "mfxer" => (one(CARRY), none),
        "mtxer" | "addc" | "addic" | "subfc" | "subfic" | "sraw" | "srawi" | "srad" | "sradi" => {
            (none, one(CARRY))
        }
        "adde" | "addze" | "addme" | "subfe" | "subfze" | "subfme" => (one(CARRY), one(CARRY)),
        "sc" | "scv" => (one(Register(0)), one(Register(3)).with(one(condition_field(0)))),
        _ => (none, none),
    }
}
