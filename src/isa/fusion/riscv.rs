//! Macro-op fusion on RISC-V cores.
//!
//! Sources: LLVM's `RISCVMacroFusion.td` and `RISCVProcessors.td`.

use super::Ruling;
use crate::isa::operands::integer;
use crate::isa::{Instruction, MachineCode, riscv64};
use Kind::{IndexedLoad, OtherLoad, UpperAndLower, ZeroExtension};

/// The kinds of pair. In each, the second instruction reads the first one's result and overwrites
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `lui` then `addi` or `addiw`, or `auipc` then `addi`.
    UpperAndLower,
    /// `slli` and `srli` by 48, or by 32 and at most 32.
    ZeroExtension,
    /// `add`, then `ld` without a displacement.
    IndexedLoad,
    /// `add`, `add.uw`, `lui` or `auipc`, then any load of an integer.
    OtherLoad,
}

pub type Rules = &'static [Kind];

pub const UNLISTED: Rules = &[];
pub const SIFIVE_P: Rules = &[UpperAndLower];
pub const XIANGSHAN: Rules = &[ZeroExtension];
pub const VEYRON: Rules = &[UpperAndLower, ZeroExtension, IndexedLoad, OtherLoad];

pub(super) fn judge(
    rules: Rules,
    code: &MachineCode,
    first: &Instruction,
    second: &Instruction,
) -> Option<Ruling> {
    let is_short = second.size == 2;
    let (first, second) = (riscv64::asm(code, first.offset)?, riscv64::asm(code, second.offset)?);
    let one = first.parts();
    let other = second.parts();
    let source = other.get(1)?.trim_end_matches(')').rsplit('(').next()?;
    if one[0] != other[0] || one[0] != source {
        return None;
    }
    let immediates = (integer(one.last()?), integer(other.last()?));
    let kind = match (first.mnemonic.as_str(), second.mnemonic.as_str(), immediates) {
        ("lui", "add" | "addw", (_, Some(_))) | ("auipc", "add", (_, Some(_))) => UpperAndLower,
        // These add zero.
        ("lui" | "auipc", "mv", _) | ("lui", "sext.w", _) if !is_short => UpperAndLower,
        ("sll", "srl", (Some(48), Some(48)) | (Some(32), Some(0..=32))) => ZeroExtension,
        ("add", "ld", (None, _)) if other[1].starts_with("0(") => IndexedLoad,
        ("add", _, (Some(_), _)) => return None,
        (
            "add" | "add.uw" | "lui" | "auipc",
            "lb" | "lh" | "lw" | "ld" | "lbu" | "lhu" | "lwu",
            _,
        ) => OtherLoad,
        _ => return None,
    };
    let doubt = Ruling::likely("only the later versions of LLVM list this pair");
    rules.contains(&kind).then_some(if kind == OtherLoad { doubt } else { Ruling::YES })
}
