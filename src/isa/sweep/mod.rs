//! Turns a function's bytes into rows, in the same way on every architecture.
//!
//! [`layout`] decides which bytes are code, [`data`] writes the rows for the rest, and
//! [`explain`] finds the addresses and tables that the instructions use.

mod candidates;
mod data;
mod explain;
mod layout;
mod straight;
mod table;
mod values;

pub use candidates::Candidate;
pub use data::raw_rows;
pub use straight::{Traced, straight_run};

use super::architecture::Architecture;
use super::decoder::Decoder;
use super::{Instruction, MachineCode};
use crate::model::Offset;

pub fn rows(
    code: &MachineCode,
    architecture: &Architecture,
    decoder: &mut dyn Decoder,
) -> Vec<Instruction> {
    let convention = architecture.convention;
    let (candidates, chosen) = layout::choose(code, architecture, decoder);
    let rows = chosen.iter().scan(0, |offset, &index| {
        let instruction = &candidates[index].instruction;
        let start = std::mem::replace(offset, *offset + instruction.size);
        Some(Instruction { offset: Offset(start), ..instruction.clone() })
    });
    let mut instructions = Vec::with_capacity(chosen.len());
    instructions.extend(rows);
    explain::explain(code, &mut instructions, &|row| &candidates[chosen[row]], convention);
    instructions
}
