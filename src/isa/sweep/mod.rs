//! From a function's bytes to its rows, the same way on every architecture.
//!
//! [`layout`] decides which bytes are code, [`data`] writes the rows for the rest, and
//! [`explain`] finds the addresses and tables that the instructions use.

mod candidates;
mod data;
mod explain;
mod layout;
mod table;
mod values;

pub use data::raw_rows;

use super::decoder::{Convention, Decoded, Decoder};
use super::{Instruction, MachineCode};
use crate::model::{Address, Offset};
use candidates::Candidate;
use values::Values;

pub fn rows(code: &MachineCode, decoder: &mut dyn Decoder) -> Vec<Instruction> {
    let convention = decoder.convention();
    let (candidates, chosen) = layout::choose(code, decoder);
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

/// The row for an instruction at `address`, of whose surroundings nothing is known.
pub fn lone_row(address: Address, decoded: Decoded, convention: Convention) -> Instruction {
    let candidate = Candidate::new(decoded, Into::into);
    let end = address.plus(Offset(candidate.instruction.size));
    let findings = Values::default().run(&candidate, end, convention);
    Instruction {
        reference: findings.reference,
        on_stack: findings.on_stack,
        ..candidate.instruction
    }
}
