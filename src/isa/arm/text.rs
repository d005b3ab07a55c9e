//! ARM and Thumb text as GNU objdump writes it.

use super::Seen;
use crate::isa::operands::{Spelling, TARGET, integer, words};
use capstone::arch::arm::{ArmCC, ArmInsn};
use std::fmt::Write;

pub fn spell(seen: &Seen, mnemonic: &str, operands: &str) -> Spelling {
    let mut spelling = Spelling::new(rename(seen, mnemonic), restyle(operands));
    if seen.target().is_some() {
        let last = spelling.operands.rfind('#').unwrap_or(0);
        spelling.operands.replace_range(last.., TARGET);
    }
    spelling
}

fn rename(seen: &Seen, mnemonic: &str) -> String {
    let (stem, suffix) = mnemonic.split_at(mnemonic.find('.').unwrap_or(mnemonic.len()));
    let narrow = if seen.id == ArmInsn::ARM_INS_B && seen.size == 2 { ".n" } else { "" };
    match (seen.condition, stem.strip_suffix("hs"), stem.strip_suffix("lo")) {
        (ArmCC::ARM_CC_HS, Some(stem), _) => format!("{stem}cs{suffix}{narrow}"),
        (ArmCC::ARM_CC_LO, _, Some(stem)) => format!("{stem}cc{suffix}{narrow}"),
        _ => format!("{mnemonic}{narrow}"),
    }
}

fn restyle(operands: &str) -> String {
    let mut text = String::with_capacity(operands.len());
    for piece in words(operands) {
        let _ = match (piece, piece.strip_prefix('#').and_then(integer)) {
            (_, Some(value)) => write!(text, "#{value}"),
            ("sb", _) => write!(text, "r9"),
            ("hs", _) => write!(text, "cs"),
            ("lo", _) => write!(text, "cc"),
            _ => write!(text, "{piece}"),
        };
    }
    text
}
