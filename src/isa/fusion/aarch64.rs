//! Instruction fusion on Arm's and Apple's cores.
//!
//! Sources: LLVM's `AArch64MacroFusion.cpp` and `AArch64Processors.td`, the pull requests that
//! quote Arm's optimisation guides, and Dougall Johnson's measurements of the M1. Where LLVM's
//! tuning and a measurement disagree (`adrp`+`add`, `movz`+`movk`), the measurement wins.

use super::{Ruling, Verdict};
use crate::isa::decoder::Word;
use crate::isa::{Instruction, MachineCode, aarch64};
use Kind::{
    Aes, ArithmeticBranch, CompareBranch, CompareSelect, CompareSet, CryptoXor, TestBranch,
    ZeroBranch,
};
use Verdict::{Likely, Yes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `cmp` or `cmn`, then `b.cond`.
    CompareBranch,
    /// `tst`, or `bics` to the zero register, then `b.cond`.
    TestBranch,
    /// `adds`, `subs`, `ands` or `bics` with a result, then `b.cond`.
    ArithmeticBranch,
    /// Arithmetic or logic, then `cbz` or `cbnz` on its result.
    ZeroBranch,
    /// `aese` then `aesmc`, or `aesd` then `aesimc`.
    Aes,
    /// `aese`, `aesd` or `pmull`, then a 128-bit `eor`.
    CryptoXor,
    CompareSelect,
    CompareSet,
}

pub type Rules = &'static [(Kind, Verdict)];

pub const UNLISTED: Rules = &[];
pub const NEOVERSE_N1: Rules = &[(Aes, Yes)];
pub const CORTEX_A77: Rules = &[(Aes, Yes), (CompareBranch, Yes), (TestBranch, Yes)];
pub const CORTEX_A78: Rules =
    &[(Aes, Yes), (CompareBranch, Yes), (TestBranch, Yes), (CompareSelect, Yes)];
pub const NEOVERSE_V1: Rules =
    &[(Aes, Yes), (CompareBranch, Likely), (TestBranch, Likely), (CompareSelect, Yes)];
pub const NEOVERSE_V2: Rules = &[
    (Aes, Yes),
    (CompareBranch, Yes),
    (TestBranch, Likely),
    (CompareSelect, Yes),
    (CompareSet, Yes),
];
pub const APPLE_M1: Rules = &[
    (Aes, Yes),
    (CompareBranch, Yes),
    (TestBranch, Yes),
    (ArithmeticBranch, Yes),
    (ZeroBranch, Yes),
    (CryptoXor, Yes),
];

const ZERO: u32 = 31;

pub(super) fn judge(
    rules: Rules,
    code: &MachineCode,
    first: &Instruction,
    second: &Instruction,
) -> Option<Ruling> {
    let (first, second) = (aarch64::word(code, first.offset)?, aarch64::word(code, second.offset)?);
    let operation = Operation::of(first);
    let kind = operation
        .map_or_else(|| crypto(first, second), |operation| operation.followed_by(second))?;
    let is_plain_cmp = first.is(0x7fc0_0000, 0x7100_0000) || first.is(0x7f20_fc00, 0x6b00_0000);
    if matches!(kind, CompareSelect | CompareSet) && !is_plain_cmp {
        return None;
    }
    let ruling = match rules.iter().find(|(listed, _)| *listed == kind) {
        Some((_, Yes)) => Ruling::YES,
        Some(_) => Ruling::likely("it is not certain that this core fuses this pair"),
        None if matches!(kind, CompareBranch | TestBranch | ArithmeticBranch) => {
            Ruling::no("this core is not known to fuse this operation with a branch")
        }
        None => return None,
    };
    let shifted = operation.is_some_and(|operation| operation.shifted);
    Some(if shifted {
        ruling.and(Ruling::no("its operand is shifted or extended"))
    } else {
        ruling
    })
}

/// Integer addition, subtraction or logic.
#[derive(Clone, Copy)]
struct Operation {
    logical: bool,
    sets_flags: bool,
    shifted: bool,
    result: u32,
}

impl Operation {
    fn of(word: Word) -> Option<Self> {
        let (logical, shifted) = match word.bits(23, 6) {
            0b10_0010 => (false, false),
            0b10_0100 => (true, false),
            0b01_0100 | 0b01_0101 => (true, word.bits(10, 6) != 0),
            0b01_0110 | 0b01_0111 => (false, word.bit(21) || word.bits(10, 6) != 0),
            _ => return None,
        };
        let sets_flags = word.bit(29) && (word.bit(30) || !logical);
        Some(Self { logical, sets_flags, shifted, result: word.bits(0, 5) })
    }

    fn followed_by(self, next: Word) -> Option<Kind> {
        let discards = self.sets_flags && self.result == ZERO;
        if next.is(0xff00_0000, 0x5400_0000) && self.sets_flags {
            Some(match (discards, self.logical) {
                (true, false) => CompareBranch,
                (true, true) => TestBranch,
                (false, _) => ArithmeticBranch,
            })
        } else if next.is(0x7e00_0000, 0x3400_0000) {
            (next.bits(0, 5) == self.result && self.result != ZERO).then_some(ZeroBranch)
        } else if !discards || self.logical {
            None
        } else if next.is(0x7fe0_0c00, 0x1a80_0000) {
            Some(CompareSelect)
        } else {
            next.is(0x7fff_0fe0, 0x1a9f_07e0).then_some(CompareSet)
        }
    }
}

fn crypto(first: Word, second: Word) -> Option<Kind> {
    let is_round = first.is(0xffff_ec00, 0x4e28_4800);
    let result = first.bits(0, 5);
    if is_round && second.is(0xffff_ec00, 0x4e28_6800) {
        let same_direction = first.bit(12) == second.bit(12);
        return (same_direction && second.bits(5, 5) == result && second.bits(0, 5) == result)
            .then_some(Aes);
    }
    let is_pmull = first.is(0xbf20_fc00, 0x0e20_e000);
    let uses_result = second.bits(5, 5) == result || second.bits(16, 5) == result;
    ((is_round || is_pmull) && second.is(0xffe0_fc00, 0x6e20_1c00) && uses_result)
        .then_some(CryptoXor)
}
