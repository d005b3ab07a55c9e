//! ARM and Thumb text as GNU objdump writes it.

use super::CapstoneInsn;
use crate::isa::operands::{AsmText, TARGET, integer, numbered, words};
use capstone::arch::arm::{ArmCC, ArmInsn};
use std::fmt::Write;

pub fn to_asm(insn: &CapstoneInsn, mnemonic: &str, operands: &str) -> AsmText {
    let mut asm = AsmText::new(condition_names(insn, mnemonic), restyle(insn, operands));
    if insn.target().is_some() {
        let last = asm.operands.rfind('#').unwrap_or(0);
        asm.operands.replace_range(last.., TARGET);
    }
    let synonym = if insn.thumb { thumb_synonym(insn, &asm) } else { None };
    synonym.or_else(|| common_synonym(insn, &asm)).unwrap_or(asm)
}

fn condition_names(insn: &CapstoneInsn, mnemonic: &str) -> String {
    let (stem, suffix) = mnemonic.split_at(mnemonic.find('.').unwrap_or(mnemonic.len()));
    match (insn.condition, stem.strip_suffix("hs"), stem.strip_suffix("lo")) {
        (ArmCC::ARM_CC_HS, Some(stem), _) => format!("{stem}cs{suffix}"),
        (ArmCC::ARM_CC_LO, _, Some(stem)) => format!("{stem}cc{suffix}"),
        _ => mnemonic.into(),
    }
}

fn restyle(insn: &CapstoneInsn, operands: &str) -> String {
    let mut text = String::with_capacity(operands.len());
    // Immediates of arithmetic are unsigned in Thumb, and signed in ARM.
    let mut unsigned = insn.thumb;
    for piece in words(operands) {
        unsigned &= piece != "[";
        let _ = match (piece, piece.strip_prefix('#').and_then(integer)) {
            (_, Some(value)) if unsigned && value < 0 => write!(text, "#{}", value as u32),
            (_, Some(value)) if !insn.thumb && value >> 32 == 0 => {
                write!(text, "#{}", value as i32)
            }
            (_, Some(value)) => write!(text, "#{value}"),
            (":", _) => write!(text, " :"),
            ("0x40" | "0x80" | "0x100", _) => write!(text, "{}", integer(piece).unwrap_or(0)),
            ("sb", _) => write!(text, "r9"),
            ("hs", _) => write!(text, "cs"),
            ("lo", _) => write!(text, "cc"),
            ("apsr_nzcv", _) => write!(text, "APSR_nzcv"),
            _ => write!(text, "{piece}"),
        };
    }
    vector_range(&text).unwrap_or(text)
}

/// Shortens a list of consecutive vector registers to `{d8-d11}`.
fn vector_range(operands: &str) -> Option<String> {
    let (before, rest) = operands.split_once('{')?;
    let (list, after) = rest.split_once('}')?;
    let file = list.get(..1).filter(|file| matches!(*file, "d" | "s"))?;
    let numbers: Vec<u8> =
        list.split(", ").map(|name| numbered(name, file, 32)).collect::<Option<_>>()?;
    let [first, .., last] = numbers[..] else { return None };
    let consecutive = numbers.iter().copied().eq(first..=last);
    consecutive.then(|| format!("{before}{{{file}{first}-{file}{last}}}{after}"))
}

/// Rewrites the Thumb instructions for which objdump prints the encoding's name, and capstone
/// prints an alias.
fn thumb_synonym(insn: &CapstoneInsn, AsmText { mnemonic, operands }: &AsmText) -> Option<AsmText> {
    use ArmInsn::*;
    let wide = insn.size == 4;
    // What follows a three-letter name: `s`, a condition, `.w`.
    let tail = mnemonic.get(3..).unwrap_or("");
    let (mnemonic, operands) = match insn.id {
        ARM_INS_B if !wide => (format!("{mnemonic}.n"), operands.clone()),
        ARM_INS_POP if wide => (format!("ldmia{tail}"), format!("sp!, {operands}")),
        ARM_INS_PUSH if wide => {
            (format!("stmdb{}", tail.get(1..)?.trim_end_matches(".w")), format!("sp!, {operands}"))
        }
        ARM_INS_LDM | ARM_INS_STM => (format!("{}ia{tail}", mnemonic.get(..3)?), operands.clone()),
        ARM_INS_RSB if !wide => (format!("neg{tail}"), operands.strip_suffix(", #0")?.into()),
        ARM_INS_RRX => (format!("mov{tail}.w"), format!("{operands}, rrx")),
        ARM_INS_MUL if !wide => (mnemonic.clone(), operands.rsplit_once(", ")?.0.into()),
        ARM_INS_ADR if !wide => (format!("add{tail}"), operands.replace(", ", ", pc, ")),
        ARM_INS_MOV if operands == "r8, r8" => ("nop".into(), String::new()),
        ARM_INS_LSL | ARM_INS_LSR | ARM_INS_ASR | ARM_INS_ROR if wide => {
            let (registers, count) = operands.split_once('#')?;
            (format!("mov{tail}"), format!("{registers}{} #{count}", mnemonic.get(..3)?))
        }
        _ if !wide => {
            let open = operands.strip_suffix(']').filter(|open| open.matches(',').count() == 1)?;
            (mnemonic.clone(), format!("{open}, #0]"))
        }
        _ => return None,
    };
    Some(AsmText { mnemonic, operands })
}

fn common_synonym(
    insn: &CapstoneInsn,
    AsmText { mnemonic, operands }: &AsmText,
) -> Option<AsmText> {
    match insn.id {
        ArmInsn::ARM_INS_MOV if !insn.thumb && mnemonic == "mov" && operands == "r0, r0" => {
            Some(AsmText::new("nop", ""))
        }
        ArmInsn::ARM_INS_SVC => Some(AsmText::new(mnemonic, operands.strip_prefix('#')?)),
        ArmInsn::ARM_INS_MRC | ArmInsn::ARM_INS_MCR => {
            let plain = operands.strip_prefix('p')?.replace('#', "").replace(", c", ", cr");
            let (first, last) = plain.rsplit_once(' ')?;
            Some(AsmText::new(mnemonic, format!("{first} {{{last}}}")))
        }
        _ => None,
    }
}
