//! Which registers an s390x instruction reads and writes.

use super::flow::{counts, tests_code};
use crate::isa::decoder::{Convention, Decoded};
use crate::isa::operands::{AsmText, Mention, begins, mentioned, numbered};
use crate::isa::{Flow, Operation, Register, Registers};

pub const STACK: Register = Register(15);
const RESULT: Register = Register(2);
/// The floating-point registers are parts of the first 16 vector registers.
const FIRST_VECTOR: u8 = 32;
const CONDITION_CODE: Register = Register(64);

pub const CONVENTION: Convention = Convention {
    preserved: Registers::numbered(&[6, 7, 8, 9, 10, 11, 12, 13]),
    stack_pointer: STACK,
    frame_pointers: Registers::numbered(&[11]),
};

pub fn named(word: &str) -> Option<Register> {
    const FILES: [(&str, u8, u8); 4] =
        [("%r", 0, 16), ("%a", 16, 16), ("%f", FIRST_VECTOR, 16), ("%v", FIRST_VECTOR, 32)];
    FILES
        .iter()
        .find_map(|&(prefix, first, count)| Some(Register(first + numbered(word, prefix, count)?)))
}

/// The flow and the other facts must be set first.
pub fn fill(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    let name = asm.mnemonic.as_str();
    let facts = &mut decoded.facts;
    let has_result = match decoded.flow {
        Flow::Next => {
            !matches!(facts.operation, Operation::Compare | Operation::Trap | Operation::Nop)
                && (!facts.stores || facts.atomic)
                && !begins(name, &["ex", "sfpc", "spm"])
                && !tests_code(name)
        }
        Flow::Call => true,
        _ => counts(name) || name == "bras",
    };
    let is_result = |it: &Mention| has_result && it.operand == 0 && !it.addresses;
    let merges = merges(name, mentions);
    facts.reads = mentioned(mentions, |it| merges || !is_result(it));
    facts.writes = mentioned(mentions, is_result);
    match (name, mentions) {
        ("lm" | "lmg" | "lmy" | "lmh" | "vlm", [first, last, ..]) => {
            facts.writes = range(first, last)
        }
        ("stm" | "stmg" | "stmy" | "stmh" | "vstm", [first, last, ..]) => {
            facts.reads = facts.reads.with(range(first, last));
        }
        (_, [first, ..]) if takes_pair(name) => {
            let pair = Registers::from_iter([first.register, Register(first.register.0 | 1)]);
            facts.reads = facts.reads.with(pair);
            facts.writes = pair;
        }
        _ => {}
    }
    if decoded.flow == Flow::Call || name == "svc" {
        facts.writes.insert(RESULT);
    }
    if tests_code(name) && decoded.falls_through
        || begins(name, &["loc", "stoc", "sel", "alc", "slb", "ipm"])
    {
        facts.reads.insert(CONDITION_CODE);
    }
    if decoded.flow == Flow::Next
        && (facts.operation == Operation::Compare || facts.atomic || sets_code(name))
    {
        facts.writes.insert(CONDITION_CODE);
    }
}

/// The registers from `first` to `last`. General registers wrap around from 15 to 0.
fn range(first: &Mention, last: &Mention) -> Registers {
    let (first, last) = (first.register.0, last.register.0);
    let numbers = (0..=last.wrapping_sub(first) % 16).map(|step| first + step);
    numbers.map(|number| Register(if first < 16 { number % 16 } else { number })).collect()
}

/// Whether the result depends on what its register held before, as in most two-operand forms.
fn merges(name: &str, mentions: &[Mention]) -> bool {
    const INSERTING: &[&str] = &[
        "loc", "rosbg", "rxsbg", "rnsbg", "risbhg", "risblg", "mad", "mae", "msd", "mse", "cs",
        "cds", "vle", "vlvg",
    ];
    let has_third = mentions.iter().any(|it| it.operand == 1 && !it.addresses)
        && mentions.iter().any(|it| it.operand == 2);
    let replaces = begins(
        name,
        &["l", "v", "w", "c", "sq", "ear", "efpc", "popcnt", "ris", "ba", "bras", "rll"],
    ) || name.ends_with('k')
        || matches!(name, "sllg" | "srlg" | "slag" | "srag" | "iilf");
    begins(name, INSERTING) || matches!(name, "risbg" | "risbgn") || !replaces && !has_third
}

/// Whether the first operand is a pair of an even register and the next one.
fn takes_pair(name: &str) -> bool {
    matches!(
        name.trim_end_matches('r'),
        "m" | "ml" | "mlg" | "mg" | "d" | "dl" | "dlg" | "dsg" | "dsgf" | "flog"
    ) || begins(name, &["mgrk", "sld", "srd", "cds", "lpq", "mvcl", "clcl"]) && !name.ends_with('t')
}

fn sets_code(name: &str) -> bool {
    const SETTING: &[&str] = &[
        "a", "s", "n", "o", "x", "lt", "lp", "ln", "lc", "icm", "rosbg", "rxsbg", "rnsbg", "flogr",
    ];
    const OTHERS: &[&str] = &["st", "sll", "srl", "sld", "srd", "sel", "sq", "sar", "nop"];
    begins(name, SETTING) && !begins(name, OTHERS)
        || matches!(name, "risbg" | "risbgz")
        || begins(name, &["vc", "vf", "wf", "vistr", "vstrc"]) && name.ends_with('s')
}
