//! The [`Facts`] of a POWER instruction, from its mnemonic.

use super::registers::STACK;
use crate::isa::operands::{AsmText, Mention, begins};
use crate::isa::{Facts, Operation};

pub fn fill(asm: &AsmText, mentions: &[Mention], facts: &mut Facts) {
    let name = asm.mnemonic.trim_end_matches('.');
    // A prefixed form has the same facts as the form without the `p`.
    let name = if begins(name, &["pl", "pst", "pnop"]) { &name[1..] } else { name };
    facts.operation = operation(name, asm);
    let exchanges = matches!(name, "lwat" | "ldat" | "stwat" | "stdat");
    let only_computes =
        matches!(name, "li" | "lis" | "la" | "lnia" | "lvsl" | "lvsr" | "lxvkq" | "lwsync");
    facts.loads =
        exchanges || name.starts_with('l') && !only_computes || name.starts_with("hashchk");
    facts.stores = exchanges
        || begins(name, &["st", "dcbz", "hashst"]) && name != "stop" && !name.ends_with("sync");
    facts.atomic = exchanges || matches!(name, "stbcx" | "sthcx" | "stwcx" | "stdcx" | "stqcx");
    if facts.uses_memory() {
        // Either register of an indexed form may be its base.
        let address = mentions.iter().filter(|it| it.operand > 0 || name.starts_with("dcbz"));
        facts.base = address.map(|it| it.register).min_by_key(|&register| register != STACK);
    }
    facts.set_vector_bits(vector_bits(name));
}

fn operation(name: &str, asm: &AsmText) -> Operation {
    let stem =
        ["xs", "xv", "f", "v"].iter().find_map(|unit| name.strip_prefix(unit)).unwrap_or(name);
    let same_sources = || matches!(asm.parts()[..], [_, a, b] if a == b);
    match name {
        "nop" | "xnop" => Operation::Nop,
        _ if name.ends_with("sync") || name == "eieio" => Operation::Barrier,
        _ if begins(stem, &["div", "mod", "sqrt", "ddiv"]) => Operation::Divide,
        _ if begins(name, &["tw", "td", "trap"]) => Operation::Trap,
        _ if name != "cmpb" && begins(name, &["cmp", "fcmp", "xscmpu", "xscmpo", "dcmp"]) => {
            Operation::Compare
        }
        "mr" | "fmr" | "vmr" | "xxmr" | "xvmovsp" | "xvmovdp" => Operation::Move,
        "xxlor" | "vor" | "xscpsgndp" if same_sources() => Operation::Move,
        "xor" | "vxor" | "xxlxor" if same_sources() => Operation::Zero,
        "li" | "vspltisb" | "vspltish" | "vspltisw" | "xxspltib" | "xxspltiw" | "xxspltidp"
            if matches!(asm.parts()[..], [_, "0"]) =>
        {
            Operation::Zero
        }
        "xxsetaccz" => Operation::Zero,
        _ => Operation::Other,
    }
}

fn vector_bits(name: &str) -> u16 {
    const ONE_ELEMENT: &[&str] = &[
        "lve",
        "stve",
        "lxvr",
        "stxvr",
        "vextu",
        "vextd",
        "vextractu",
        "vins",
        "xxextract",
        "xxinsert",
    ];
    match name {
        _ if begins(name, ONE_ELEMENT) => 0,
        _ if begins(name, &["lxvp", "stxvp"]) => 256,
        _ if begins(name, &["v", "xv", "xx", "pmxv", "lv", "stv", "lxv", "stxv"]) => 128,
        _ => 0,
    }
}
