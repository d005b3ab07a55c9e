//! POWER text as GNU objdump writes it, for all but branches and prefixed instructions.

use super::forms::condition_bit;
use super::{forms, primary};
use crate::isa::decoder::Word;
use crate::isa::operands::{AsmText, integer, numbered, words};
use crate::model::Address;
use capstone::arch::{BuildsCapstone, BuildsCapstoneEndian, ppc::ArchMode};
use capstone::{Capstone, Endian};
use std::fmt::Write;

thread_local! {
    static CAPSTONE: Capstone = Capstone::new()
        .ppc()
        .mode(ArchMode::Mode64)
        .endian(Endian::Big)
        .build()
        .expect("capstone is built with PowerPC");
}

pub fn to_asm(word: Word) -> Option<AsmText> {
    alias(word).or_else(|| forms::to_asm(word.0.into())).or_else(|| from_capstone(word))
}

fn from_capstone(word: Word) -> Option<AsmText> {
    let bytes = word.0.to_be_bytes();
    let mut asm = CAPSTONE.with(|capstone| AsmText::from_capstone(capstone, &bytes, Address(0)))?;
    let vsx = primary(word) == 60;
    let mut operands = String::with_capacity(asm.operands.len());
    for piece in words(&asm.operands).filter(|&piece| piece != " ") {
        // Capstone calls a VSX register by the name of the register that it overlays.
        let overlaid = || numbered(piece, "f", 32).or(numbered(piece, "v", 32).map(|n| n + 32));
        let _ = if let Some(value) = integer(piece) {
            write!(operands, "{}", value as i64)
        } else if let Some(number) = vsx.then(overlaid).flatten() {
            write!(operands, "vs{number}")
        } else {
            write!(operands, "{piece}")
        };
    }
    asm.operands = operands;
    Some(asm)
}

/// The extended mnemonics that depend on how fields relate to each other.
fn alias(word: Word) -> Option<AsmText> {
    let first = word.bits(21, 5);
    let second = word.bits(16, 5);
    let third = word.bits(11, 5);
    let dot = if word.bit(0) { "." } else { "" };
    let (name, numbers) = match (primary(word), word.bits(1, 10)) {
        (21, _) => rotate_word(third, word.bits(6, 5), word.bits(1, 5))?,
        (30, _) => rotate_doubleword(word)?,
        // If all three registers are the same, `or` may be a hint, which has a name of its own.
        (31, 444) if first == third && (second != first || word.bit(0)) => ("mr", String::new()),
        (31, 124) if first == third => ("not", String::new()),
        (4 | 19, _) => return logic_alias(word),
        (60, _) => return vsx_alias(word),
        _ => return None,
    };
    Some(AsmText::new(format!("{name}{dot}"), format!("r{second},r{first}{numbers}")))
}

/// Chooses the extended mnemonic of `rlwinm`, and prints its numbers.
fn rotate_word(shift: u32, begin: u32, end: u32) -> Option<(&'static str, String)> {
    let (name, count) = match (shift, begin, end) {
        (_, 0, 31) => ("rotlwi", shift),
        (0, _, 31) => ("clrlwi", begin),
        (0, 0, _) => ("clrrwi", 31 - end),
        (_, 0, _) if shift + end == 31 => ("slwi", shift),
        (_, _, 31) if shift + begin == 32 => ("srwi", begin),
        _ => return Some(("rlwinm", format!(",{shift},{begin},{end}"))),
    };
    Some((name, format!(",{count}")))
}

/// The shift and the mask's bound of `rldicl` and the other 64-bit rotates.
pub fn shift_and_bound(word: Word) -> (u32, u32) {
    (word.bits(1, 1) << 5 | word.bits(11, 5), word.bits(5, 1) << 5 | word.bits(6, 5))
}

fn rotate_doubleword(word: Word) -> Option<(&'static str, String)> {
    let (shift, bound) = shift_and_bound(word);
    let kind = word.bits(2, 3);
    let (name, count) = match (kind, shift, bound) {
        (0, _, 0) => ("rotldi", shift),
        (0, 0, _) => ("clrldi", bound),
        (0, ..) if shift + bound == 64 => ("srdi", bound),
        (1, 0, _) => ("clrrdi", 63 - bound),
        (1, ..) if shift + bound == 63 => ("sldi", shift),
        _ => {
            let name = ["rldicl", "rldicr", "rldic", "rldimi"].get(kind as usize)?;
            return Some((name, format!(",{shift},{bound}")));
        }
    };
    Some((name, format!(",{count}")))
}

/// The extended mnemonics of AltiVec and condition-register logic whose two sources are the same.
fn logic_alias(word: Word) -> Option<AsmText> {
    let result = word.bits(21, 5);
    let source = word.bits(16, 5);
    let vectors = || format!("v{result},v{source}");
    let bits = || format!("{},{}", condition_bit(result), condition_bit(source));
    Some(match (primary(word), word.bits(0, 11)) {
        _ if source != word.bits(11, 5) => return None,
        (4, 1156) => AsmText::new("vmr", vectors()),
        (4, 1284) => AsmText::new("vnot", vectors()),
        (19, 66) => AsmText::new("crnot", bits()),
        (19, 898) => AsmText::new("crmove", bits()),
        (19, 386) if result == source => AsmText::new("crclr", condition_bit(result)),
        (19, 578) if result == source => AsmText::new("crset", condition_bit(result)),
        _ => return None,
    })
}

fn vsx_alias(word: Word) -> Option<AsmText> {
    let register = |low, high| word.bits(high, 1) << 5 | word.bits(low, 5);
    let result = register(21, 0);
    let a = register(16, 2);
    let b = register(11, 1);
    let (name, rest) = match (word.bits(3, 8), a == b) {
        (146, true) => ("xxmr", String::new()),
        (162, true) => ("xxlnot", String::new()),
        (208, true) => ("xvmovsp", String::new()),
        (240, true) => ("xvmovdp", String::new()),
        (10, true) => ("xxspltd", ",0".into()),
        (106, true) => ("xxspltd", ",1".into()),
        (74, true) => ("xxswapd", String::new()),
        (10, false) => ("xxmrghd", format!(",vs{b}")),
        (106, false) => ("xxmrgld", format!(",vs{b}")),
        _ => return None,
    };
    Some(AsmText::new(name, format!("vs{result},vs{a}{rest}")))
}
