//! The [`Facts`] of an s390x instruction, from its mnemonic.

use super::registers::{self, STACK};
use crate::isa::decoder::Decoded;
use crate::isa::operands::{AsmText, Mention, begins};
use crate::isa::{Facts, Flow, Operation};

pub fn fill(asm: &AsmText, mentions: &[Mention], decoded: &mut Decoded) {
    let name = asm.mnemonic.as_str();
    let facts = &mut decoded.facts;
    if decoded.flow == Flow::Next && facts.operation == Operation::Other {
        facts.operation = operation(asm);
    }
    if decoded.flow == Flow::Next && facts.operation != Operation::Nop {
        set_memory(asm, facts);
    }
    facts.loads |= decoded.flow != Flow::Next && name.starts_with("bi");
    if facts.uses_memory() {
        // Compilers put the base in either the base or the index field, and some instructions have
        // two addresses.
        let address = mentions.iter().rev().filter(|it| it.addresses).map(|it| it.register);
        facts.base = address.min_by_key(|&register| register != STACK);
    }
    facts.set_vector_bits(vector_bits(name));
    registers::fill(asm, mentions, decoded);
}

#[rustfmt::skip]
fn operation(asm: &AsmText) -> Operation {
    let name = asm.mnemonic.as_str();
    let parts = asm.parts();
    let same_sources = matches!(parts[..], [.., a, b] if a == b);
    match name {
        "d" | "dr" | "dl" | "dlr" | "dlg" | "dlgr" | "dp" | "vdp" | "vrp" | "vsdp" => Operation::Divide,
        _ if begins(name, &["dsg", "dd", "de", "dx", "didb", "dieb", "sq", "vfd", "wfd", "vfsq", "wfsq"]) => Operation::Divide,
        "lr" | "lgr" | "ler" | "ldr" | "lxr" | "vlr" | "ldgr" | "lgdr" => Operation::Move,
        "bnor" | "br" if parts == ["%r0"] => Operation::Barrier,
        "lzer" | "lzdr" | "lzxr" | "vzero" => Operation::Zero,
        "lhi" | "lghi" | "vrepib" | "vrepih" | "vrepif" | "vrepig" if matches!(parts[..], [_, "0"]) => Operation::Zero,
        "xr" | "xgr" | "sr" | "sgr" | "slr" | "slgr" | "vx" if same_sources => Operation::Zero,
        _ if is_comparison(name) => Operation::Compare,
        _ => Operation::Other,
    }
}

/// The comparisons are listed, because conversions and checksums start with a `c` too.
#[rustfmt::skip]
fn is_comparison(name: &str) -> bool {
    let stem = ["rl", "r", "y"].iter().find_map(|form| name.strip_suffix(form)).unwrap_or(name);
    begins(name, &["tm", "tc", "tdc", "tdg", "vtm", "vec", "wfcs", "wfcd", "wfcx", "wfks", "wfkd", "wfkx"])
        || matches!(stem,
            "c" | "cg" | "cgf" | "ch" | "cgh" | "chi" | "cghi" | "cfi" | "cgfi" | "chsi" | "chhsi" | "cghsi"
            | "cl" | "clg" | "clgf" | "clh" | "clgh" | "cli" | "clfi" | "clgfi" | "clfhsi" | "clhhsi" | "clghsi"
            | "clc" | "clcl" | "clcle" | "clst" | "clm" | "clmh" | "chf" | "clhf" | "cih" | "clih" | "chh" | "clhh" | "cp"
            | "ceb" | "cdb" | "cxb" | "keb" | "kdb" | "kxb" | "cdt" | "cxt" | "kdt" | "kxt")
}

#[rustfmt::skip]
fn set_memory(AsmText { mnemonic, operands }: &AsmText, facts: &mut Facts) {
    let name = mnemonic.as_str();
    // These have an operand in the form of an address, but use it as a sum, a count or a hint.
    const NUMBERS: &[&str] = &[
        "sll", "srl", "sla", "sra", "sld", "srd", "slxt", "srxt", "rll", "tc", "tdc", "tdg", "vlgv", "vlvg", "vesl",
        "vesr", "verll", "srnm", "lcbb", "pfd", "bpp", "tabort", "ecag", "tbegin",
    ];
    if begins(name, NUMBERS) || matches!(name, "la" | "lay" | "lae" | "laey" | "larl" | "mc") {
        return;
    }
    // These keep their addresses in registers.
    let copies = begins(name, &["mvcl", "mvst", "mvpg", "tre", "troo", "trot", "trto", "trtt", "cu1", "cu2", "cu4", "km", "dfltcc"]);
    let scans = begins(name, &["clcl", "clst", "srst", "cksm", "cuse", "kimd", "klmd"]);
    let is_relative = name.ends_with("rl") && operands.contains("0x");
    if !(copies || scans || is_relative || operands.contains('(')) {
        return;
    }
    let only_stores = begins(name, &["st", "vst", "vsce", "mvi", "mvhi", "mvghi", "mvhhi", "cvd", "ntstg"]);
    let starts_with_address = !operands.starts_with('%') && facts.operation != Operation::Compare && !begins(name, &["lfpc", "trt", "lpsw"]);
    facts.atomic = begins(name, &["laa", "lan", "lao", "lax", "cds"]) || matches!(name, "cs" | "csy" | "csg" | "csst" | "ts" | "plo");
    facts.loads = !only_stores;
    facts.stores = only_stores || copies || starts_with_address || facts.atomic;
}

/// The mnemonics for a single element of a vector register start with a `w`, or are listed here.
fn vector_bits(name: &str) -> u16 {
    const ONE_ELEMENT: &[&str] = &[
        "vleb", "vleh", "vlef", "vleg", "vlei", "vsteb", "vsteh", "vstef", "vsteg", "vlgv", "vlvg",
        "vllez", "vllebrz", "vge", "vsce", "vec",
    ];
    if name.starts_with('v') && !begins(name, ONE_ELEMENT) { 128 } else { 0 }
}
