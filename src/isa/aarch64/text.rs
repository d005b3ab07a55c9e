//! AArch64 text as GNU objdump writes it.

use super::{is_direct_branch, named_address};
use crate::isa::decoder::Word;
use crate::isa::operands::{Spelling, TARGET, begins, integer, words};
use crate::model::Address;
use capstone::Capstone;
use capstone::arch::{BuildsCapstone, arm64::ArchMode};
use std::fmt::Write;
use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::InstDecoder;

thread_local! {
    static CAPSTONE: Capstone = Capstone::new()
        .arm64()
        .mode(ArchMode::Arm)
        .build()
        .expect("capstone is built with AArch64");
}

pub fn spell(word: Word, address: Address) -> Option<Spelling> {
    let mut spelling = from_yaxpeax(word).or_else(|| {
        CAPSTONE.with(|capstone| Spelling::from_capstone(capstone, &word.0.to_le_bytes(), address))
    })?;
    rename(word, &mut spelling);
    spelling.operands = restyle(word, &spelling);
    if let Some(named) = named_address(word, address) {
        let last = spelling.operands.rfind(' ').map_or(0, |space| space + 1);
        let text = if is_direct_branch(word) { TARGET.into() } else { named.to_string() };
        spelling.operands.replace_range(last.., &text);
    }
    Some(spelling)
}

/// Nothing for what yaxpeax-arm rejects (SVE, above all) or is known to misprint.
fn from_yaxpeax(word: Word) -> Option<Spelling> {
    let system = word.is(0xffc0_0000, 0xd500_0000);
    let extended_register = word.is(0x1f20_0000, 0x0b20_0000);
    if system || extended_register {
        return None;
    }
    let bytes = word.0.to_le_bytes();
    let mut mnemonic = InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok()?.to_string();
    let space = mnemonic.find(' ').unwrap_or(mnemonic.len());
    let operands = mnemonic[space..].trim_start().to_owned();
    mnemonic.truncate(space);
    Some(Spelling { mnemonic, operands })
}

/// Chooses among synonyms as objdump does.
fn rename(word: Word, spelling: &mut Spelling) {
    let _ = word;
    let mnemonic = match spelling.mnemonic.as_str() {
        "b.hs" => "b.cs",
        "b.lo" => "b.cc",
        _ => return,
    };
    spelling.mnemonic = mnemonic.into();
}

fn restyle(word: Word, spelling: &Spelling) -> String {
    let Spelling { mnemonic, operands } = spelling;
    let sve = word.is(0x1e00_0000, 0x0400_0000);
    let mut hex = has_hex_immediates(mnemonic, sve);
    let mut text = String::with_capacity(operands.len() + 8);
    for piece in words(operands) {
        hex &= !matches!(piece, "[" | "lsl" | "lsr" | "asr" | "ror" | "msl")
            && !begins(piece, &["uxt", "sxt"]);
        let _ = match (piece, piece.strip_prefix('#').and_then(integer)) {
            (_, Some(value)) if hex && operands.starts_with('w') => {
                write!(text, "#{:#x}", value as u32)
            }
            (_, Some(value)) if hex => write!(text, "#{:#x}", value as u64),
            (_, Some(value)) => write!(text, "#{value}"),
            ("hs", _) => write!(text, "cs"),
            ("lo", _) => write!(text, "cc"),
            _ => write!(text, "{piece}"),
        };
    }
    let text = text.replace("{ ", "{").replace(" }", "}");
    register_range(&text).unwrap_or(text)
}

fn has_hex_immediates(mnemonic: &str, sve: bool) -> bool {
    match mnemonic {
        "and" | "ands" | "orr" | "eor" | "tst" | "bic" | "dupm" => true,
        "add" | "adds" | "sub" | "subs" | "cmp" | "cmn" | "ccmp" | "ccmn" | "mov" | "movz"
        | "movn" | "movk" | "movi" | "mvni" | "fccmp" | "fccmpe" | "svc" | "hvc" | "smc"
        | "brk" | "hlt" | "hint" | "msr" | "addg" | "subg" => !sve,
        _ => false,
    }
}

/// `{v0.4s-v2.4s}` for a list of three or four registers that does not wrap around.
fn register_range(operands: &str) -> Option<String> {
    let (before, rest) = operands.split_once('{')?;
    let (list, after) = rest.split_once('}')?;
    let (first, others) = list.split_once(", ")?;
    let (middle, last) = others.rsplit_once(", ")?;
    let wraps = [middle, last].iter().any(|names| names.contains("v0.") || names.contains("z0."));
    (!wraps).then(|| format!("{before}{{{first}-{last}}}{after}"))
}
