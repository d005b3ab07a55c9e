//! The conditions that Thumb's `it` puts on up to four instructions after it.
//!
//! Instructions are decoded in any order, and some turn out to be data. So no state is carried
//! forward, and the `it` is found by looking back.

use crate::isa::decoder::{Sum, ValueOp, number};
use crate::isa::{MachineCode, Mode};
use crate::model::{Address, Endian, Offset};
use rustc_hash::FxHashSet;

/// The longest distance from an `it` to an instruction in its block, in bytes.
const REACH: u32 = 14;
/// How far to look back, in halfwords, for one that cannot start a 32-bit instruction. A longer run
/// of such halfwords is not code.
const MAX_AMBIGUOUS: usize = 64;

#[derive(Default)]
pub struct ItBlocks {
    /// The offsets of the halfwords that are loaded as data. The top half of many negative floats
    /// decodes as an `it`.
    literals: FxHashSet<u32>,
}

impl ItBlocks {
    pub fn note_literal(&mut self, code: &MachineCode, value_ops: &[ValueOp]) {
        if let Some(&ValueOp::Access(Sum { constant, relative: true, index: None, .. }, size)) =
            value_ops.first()
            && let Some(Offset(start)) =
                Address(constant).within(code.address, code.bytes.len() as u32)
        {
            self.literals.extend((start..start + u32::from(size)).step_by(2));
        }
    }

    /// The condition of the instruction at `offset`, if it is in an IT block.
    pub fn condition(&self, code: &MachineCode, offset: Offset) -> Option<u8> {
        let earlier = |from: u32| {
            let positions = std::iter::successors(from.checked_sub(2), |at| at.checked_sub(2));
            positions.take_while(|&at| {
                !self.literals.contains(&at) && code.mode_at(Offset(at)) == Mode::Thumb
            })
        };
        // A halfword that cannot start a 32-bit instruction must end an instruction. The ambiguous
        // halfwords after it form pairs.
        let starts_instruction = |at: u32| {
            let ambiguous = earlier(at).take_while(|&at| thumb_size(code, Offset(at)) == Some(4));
            ambiguous.take(MAX_AMBIGUOUS).count().is_multiple_of(2)
        };
        let (it, mut state) =
            earlier(offset.0).take_while(|at| offset.0 - at <= REACH).find_map(|at| {
                let [state, 0xbf] = halfword(code, Offset(at))?.to_le_bytes() else { return None };
                (state & 0xf != 0 && starts_instruction(at)).then_some((at, state))
            })?;
        let mut next = it + 2;
        while next < offset.0 {
            next += thumb_size(code, Offset(next))?;
            state = state & 0xe0 | state << 1 & 0x1f;
        }
        (next == offset.0 && state & 0xf != 0).then_some(state >> 4)
    }
}

fn halfword(code: &MachineCode, offset: Offset) -> Option<u16> {
    Some(number(code.bytes.get(offset.0 as usize..)?.get(..2)?, Endian::Little) as u16)
}

pub fn thumb_size(code: &MachineCode, offset: Offset) -> Option<u32> {
    Some(if halfword(code, offset)? >= 0xe800 { 4 } else { 2 })
}
