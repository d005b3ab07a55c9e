//! What the addresses in a function's instructions stand for.

use rustc_hash::FxHashMap;

use super::Disassembly;
use crate::ingest::{FunctionRef, Located, Recording};
use crate::isa::{Flow, Instruction, Reference};
use crate::model::{Address, Offset};

#[derive(Clone, Debug)]
pub enum Operand {
    /// The destination of a call, or of a jump out of the function.
    Leaves(Located),
    /// A variable or function that is read, written or pointed at.
    Names(Located),
    /// A constant inside the function, by its offset and its size in bytes.
    Value(Offset, u32),
    /// An address inside the function.
    Local(Offset),
    /// An address that no symbol covers.
    Unnamed(Address),
}

pub(super) fn explain(code: &Disassembly, recording: &Recording) -> FxHashMap<usize, Operand> {
    let mut known = FxHashMap::<Address, Option<Located>>::default();
    let mut locate = |address| {
        known
            .entry(address)
            .or_insert_with(|| recording.locate(&code.function_ref, address))
            .clone()
    };
    let mut explain = |instruction: &Instruction| {
        if let Some(target) = instruction.target {
            return match code.offset_of(target) {
                None => locate(target).map(Operand::Leaves),
                // A function that calls itself is named like any other callee.
                Some(_) if instruction.flow == Flow::Call => {
                    locate(target).filter(|to| to.distance == 0).map(Operand::Leaves)
                }
                Some(_) => None,
            };
        }
        Some(match instruction.reference? {
            Reference::Destination(address) => {
                locate(address).map_or(Operand::Unnamed(address), Operand::Leaves)
            }
            Reference::Memory { address, size } => match code.offset_of(address) {
                Some(at) if size > 0 && at.0 as usize + size as usize <= code.bytes.len() => {
                    Operand::Value(at, size)
                }
                Some(at) => Operand::Local(at),
                None => locate(address).map_or(Operand::Unnamed(address), Operand::Names),
            },
        })
    };
    let instructions = code.instructions.iter().enumerate();
    instructions.filter_map(|(index, instruction)| Some((index, explain(instruction)?))).collect()
}

impl Disassembly {
    /// The name of the function that a direct call or jump goes to.
    pub fn callee(&self, index: usize) -> Option<&str> {
        match self.operands.get(&index)? {
            Operand::Leaves(to) => Some(&to.name),
            _ => None,
        }
    }

    /// The function that the instruction goes to or points at, and the offset in that function.
    pub fn destination(&self, index: usize) -> Option<(&FunctionRef, Offset)> {
        match self.operands.get(&index)? {
            Operand::Leaves(to) | Operand::Names(to) => {
                Some((to.function_ref.as_ref()?, Offset(to.distance.try_into().ok()?)))
            }
            _ => None,
        }
    }

    /// The row of this function that the instruction goes to or refers to.
    pub fn local_destination(&self, index: usize) -> Option<usize> {
        match self.operands.get(&index) {
            Some(&(Operand::Value(offset, _) | Operand::Local(offset))) => self.at(offset),
            Some(_) => None,
            None => self.at(self.offset_of(self.instructions[index].target?)?),
        }
    }
}
