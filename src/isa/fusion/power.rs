//! Instruction fusion on POWER. Source: LLVM's `PPCMacroFusion.def` and `PPC.td`.

use super::Ruling;
use crate::isa::decoder::Word;
use crate::isa::ppc64::{self, primary, shift_and_bound};
use crate::isa::{Instruction, MachineCode};

#[derive(Debug, PartialEq, Eq)]
pub enum Rules {
    Unlisted,
    Power8,
    Power10,
}

const ADDI: u32 = 14;
const ADDIS: u32 = 15;
const ORI: u32 = 24;
const ORIS: u32 = 25;
const XORI: u32 = 26;
const XORIS: u32 = 27;

// Extended opcodes under primary opcode 31.
const ADD: u32 = 266;
const SUBF: u32 = 40;
const MULLD: u32 = 233;
const XOR: u32 = 316;
const MTSPR: u32 = 467;
/// `and`, `nand`, `nor`, `or`.
const PLAIN_LOGIC: [u32; 4] = [28, 476, 124, 444];
/// `PLAIN_LOGIC`, and also `andc`, `eqv`, `orc`, `xor`.
const LOGIC: [u32; 8] = [28, 476, 124, 444, 60, 284, 412, XOR];
/// `lxvd2x`, `lxvw4x`, `lxvdsx`, `lvebx`, `lvehx`, `lvewx`, `lvx`, `lxsdx`.
const VECTOR_LOADS: [u32; 8] = [844, 780, 332, 7, 39, 71, 103, 588];

// Extended opcodes under primary opcode 4.
const VADDUDM: u32 = 192;
/// `vand`, `vandc`, `veqv`, `vnand`, `vnor`, `vor`, `vorc`, `vxor`.
const VECTOR_LOGIC: [u32; 8] = [1028, 1092, 1668, 1412, 1284, 1156, 1348, 1220];

impl Rules {
    pub(super) fn judge(
        &self,
        code: &MachineCode,
        first: &Instruction,
        second: &Instruction,
    ) -> Option<Ruling> {
        let (a, b) = (ppc64::word(code, first.offset)?, ppc64::word(code, second.offset)?);
        if !first.facts.writes.overlaps(second.facts.reads) {
            return None;
        }
        let compares = matches!(primary(a), 10 | 11) || matches!(extended(a), Some(0 | 32));
        match self {
            _ if compares && primary(b) == 16 => {
                Some(Ruling::no("no POWER core fuses a compare with a branch"))
            }
            Self::Power8 => {
                (indexed_vector_load(a, b) || high_displacement_load(a, b)).then_some(Ruling::YES)
            }
            Self::Power10 if arithmetic(a, b) => Some(Ruling::YES),
            Self::Power10 if load_compare(a, b) || wide_immediate(a, b) || move_branch(a, b) => {
                Some(Ruling::likely("LLVM defines this pair for POWER10, but does not tune for it"))
            }
            Self::Power10 | Self::Unlisted => None,
        }
    }
}

fn extended(word: Word) -> Option<u32> {
    (primary(word) == 31).then(|| word.bits(1, 10))
}

/// The extended opcode of a form that does not set `cr0`.
fn plain(word: Word) -> Option<u32> {
    if word.bit(0) { None } else { extended(word) }
}

fn indexed_vector_load(addi: Word, load: Word) -> bool {
    primary(addi) == ADDI
        && extended(load).is_some_and(|opcode| VECTOR_LOADS.contains(&opcode))
        && load.register(11) == addi.register(21)
        && load.bits(16, 5) != 0
}

fn high_displacement_load(addis: Word, load: Word) -> bool {
    let result = addis.bits(21, 5);
    let is_load = matches!(primary(load), 32 | 34 | 40) || load.is(0xfc00_0003, 0xe800_0000);
    let in_reach = match addis.bits(4, 12) {
        0 => true,
        0xfff => load.signed(0, 16) >= 0,
        _ => false,
    };
    primary(addis) == ADDIS
        && is_load
        && in_reach
        && result != 0
        && load.bits(16, 5) == result
        && load.bits(21, 5) == result
}

fn arithmetic(first: Word, second: Word) -> bool {
    if primary(first) == 4 && primary(second) == 4 {
        let opcodes = [first, second].map(|word| word.bits(0, 11));
        return opcodes == [VADDUDM; 2]
            || opcodes.iter().all(|opcode| VECTOR_LOGIC.contains(opcode));
    }
    let Some(next) = plain(second) else { return false };
    let sums = matches!(next, ADD | SUBF);
    if primary(first) == 30 && !first.bit(0) {
        return match (first.bits(2, 3), shift_and_bound(first)) {
            // `sldi` by 3 or 6, and `rotldi` by 1.
            (1, (3, 60) | (6, 57)) => sums,
            (0, (1, 0)) | (1, (1, 63)) => next == XOR && second.register(21) == first.register(16),
            _ => false,
        };
    }
    match plain(first) {
        Some(ADD | MULLD) if next == ADD => true,
        Some(ADD | SUBF) => PLAIN_LOGIC.contains(&next),
        Some(opcode) => LOGIC.contains(&opcode) && (sums || LOGIC.contains(&next)),
        None => false,
    }
}

/// A load, then its comparison with 0, 1 or -1 into `cr0`.
fn load_compare(load: Word, compare: Word) -> bool {
    let signed = primary(compare) == 11;
    let doubleword = compare.bit(21);
    let fits = match (primary(load), extended(load), load.bits(0, 2)) {
        (32 | 34 | 40, ..) | (_, Some(23 | 87 | 279), _) => true,
        (58, _, 0) | (_, Some(21), _) => doubleword,
        (42, ..) | (58, _, 2) | (_, Some(341 | 343), _) => signed,
        _ => false,
    };
    let min = if signed { -1 } else { 0 };
    fits && matches!(primary(compare), 10 | 11)
        && compare.bits(23, 3) == 0
        && (min..=1).contains(&compare.signed(0, 16))
}

fn wide_immediate(first: Word, second: Word) -> bool {
    match (primary(first), primary(second)) {
        (ADDIS, ORI) => first.bits(16, 5) == 0,
        (ORI, ORIS)
        | (ORIS, ORI)
        | (XORI, XORIS)
        | (XORIS, XORI)
        | (ADDIS, ADDI)
        | (ADDI, ADDIS) => true,
        _ => false,
    }
}

/// `mtctr` or `mtlr`, then the branch to that register.
fn move_branch(first: Word, second: Word) -> bool {
    extended(first) == Some(MTSPR)
        && primary(second) == 19
        && matches!((first.bits(11, 10), second.bits(1, 10)), (0x100, 16) | (0x120, 528))
}
