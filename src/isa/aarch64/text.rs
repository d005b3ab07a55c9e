//! AArch64 text as GNU objdump writes it.

use super::{is_direct_branch, named_address};
use crate::isa::decoder::{Word, sign_extend};
use crate::isa::operands::{AsmText, TARGET, begins, integer, words};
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

pub fn to_asm(word: Word, address: Address) -> Option<AsmText> {
    let mut asm = store_tagged_pair(word).or_else(|| from_yaxpeax(word)).or_else(|| {
        CAPSTONE.with(|capstone| AsmText::from_capstone(capstone, &word.0.to_le_bytes(), address))
    })?;
    rename(&mut asm);
    asm.operands = restyle(word, &asm);
    if let Some(named) = named_address(word, address) {
        let last = asm.operands.rfind(' ').map_or(0, |space| space + 1);
        let text = if is_direct_branch(word) { TARGET.into() } else { named.to_string() };
        asm.operands.replace_range(last.., &text);
    }
    Some(asm)
}

/// Prints `stgp`, which neither library knows.
fn store_tagged_pair(word: Word) -> Option<AsmText> {
    if !word.is(0xfe40_0000, 0x6800_0000) {
        return None;
    }
    let name = |low, last: &str| match word.bits(low, 5) {
        31 => last.into(),
        number => format!("x{number}"),
    };
    let base = name(5, "sp");
    let distance = 16 * word.signed(15, 7);
    let address = match (word.bits(23, 2), distance) {
        (0, _) => return None,
        (1, _) => format!("[{base}], #{distance}"),
        (2, 0) => format!("[{base}]"),
        (2, _) => format!("[{base}, #{distance}]"),
        _ => format!("[{base}, #{distance}]!"),
    };
    Some(AsmText::new("stgp", format!("{}, {}, {address}", name(0, "xzr"), name(10, "xzr"))))
}

/// Returns `None` for what yaxpeax-arm rejects (mainly SVE) or is known to misprint.
fn from_yaxpeax(word: Word) -> Option<AsmText> {
    let system = word.is(0xffc0_0000, 0xd500_0000);
    let extended_register = word.is(0x1f20_0000, 0x0b20_0000);
    // yaxpeax-arm cannot show whether an index is scaled by one or not scaled.
    let unscaled_index = word.is(0x3b20_0c00, 0x3820_0800)
        && if word.bit(12) { word.bits(30, 2) == 0 } else { word.bits(13, 3) != 3 };
    if system || extended_register || unscaled_index {
        return None;
    }
    let bytes = word.0.to_le_bytes();
    let text = InstDecoder::default().decode(&mut U8Reader::new(&bytes)).ok()?.to_string();
    let (mnemonic, operands) = text.split_once(' ').unwrap_or((&text, ""));
    let misprinted = begins(mnemonic, &["invalid", "fmlal", "fmlsl"])
        || ["lsr", "asr", "ror"].iter().any(|shift| operands.ends_with(shift));
    (!misprinted).then(|| AsmText::new(mnemonic, operands))
}

/// Chooses among synonyms as objdump does.
fn rename(asm: &mut AsmText) {
    let AsmText { mnemonic, operands } = asm;
    match mnemonic.as_str() {
        "b.hs" | "bc.hs" => *mnemonic = mnemonic.replace("hs", "cs"),
        "b.lo" | "bc.lo" => *mnemonic = mnemonic.replace("lo", "cc"),
        "sshll" | "ushll" | "sshll2" | "ushll2" => {
            if let Some((registers, shift)) = operands.rsplit_once(", ")
                && integer(shift) == Some(0)
            {
                *mnemonic = mnemonic.replace("shll", "xtl");
                operands.truncate(registers.len());
            }
        }
        _ => {}
    }
}

fn restyle(word: Word, asm: &AsmText) -> String {
    let AsmText { mnemonic, operands } = asm;
    let sve = word.is(0x1e00_0000, 0x0400_0000);
    let mut hex = has_hex_immediates(mnemonic, sve);
    let width = immediate_width(operands, sve);
    let mut text = String::with_capacity(operands.len() + 8);
    for piece in words(operands) {
        hex &= !matches!(piece, "[" | "lsl" | "lsr" | "asr" | "ror" | "msl")
            && !begins(piece, &["uxt", "sxt"]);
        let immediate = piece.strip_prefix('#');
        let is_float_move = matches!(&**mnemonic, "fmov" | "fdup");
        let _ = match (piece, immediate.and_then(integer).map(|value| value as u64)) {
            (_, Some(value)) if hex => write!(text, "#{:#x}", value & u64::MAX >> (64 - width)),
            (_, Some(value)) if sve && mnemonic == "mov" => {
                write!(text, "#{}", sign_extend(value, width))
            }
            (_, Some(value)) => write!(text, "#{}", value.cast_signed()),
            ("hs", _) => write!(text, "cs"),
            ("lo", _) => write!(text, "cc"),
            _ if is_float_move && let Some(Ok(value)) = immediate.map(str::parse) => {
                write!(text, "#{}", scientific(value))
            }
            _ => write!(text, "{piece}"),
        };
    }
    if text.contains('{') {
        text = text.replace("{ ", "{").replace(" }", "}");
    }
    register_range(&text).unwrap_or(text)
}

/// The width of the instruction's immediate in bits, from its first operand.
fn immediate_width(operands: &str, sve: bool) -> u32 {
    match operands.split(',').next().unwrap_or("").as_bytes() {
        [b'w', ..] => 32,
        [.., b'.', b'b'] if sve => 8,
        [.., b'.', b'h'] if sve => 16,
        [.., b'.', b's'] if sve => 32,
        _ => 64,
    }
}

/// Formats `value` like C's `%.18e`.
fn scientific(value: f64) -> String {
    let text = format!("{value:.18e}");
    match text.split_once('e').map(|(digits, power)| (digits, power.parse::<i32>())) {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => text,
    }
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

/// Shortens a list of three or four registers to `{v0.4s-v2.4s}`, unless it wraps around to
/// register 0.
fn register_range(operands: &str) -> Option<String> {
    let (before, rest) = operands.split_once('{')?;
    let (list, after) = rest.split_once('}')?;
    let (first, others) = list.split_once(", ")?;
    let (middle, last) = others.rsplit_once(", ")?;
    let wraps = [middle, last].iter().any(|names| names.contains("v0.") || names.contains("z0."));
    (!wraps).then(|| format!("{before}{{{first}-{last}}}{after}"))
}
