//! Instructions from the text of an hsdis plug-in, for logs that hold no bytes.

use anyhow::ensure;

use super::listing::MAX_GAP;
use crate::code::jit::Load;
use crate::isa::Instruction;
use crate::isa::notation::TextParser;
use crate::model::{Machine, Offset};

/// The text does not give an instruction's size, so each is assumed to end where the next row
/// starts.
pub(super) fn instructions(
    rows: &[(Offset, String)],
    machine: Machine,
    load: Load,
) -> anyhow::Result<Vec<Instruction>> {
    ensure!(rows.first().is_some_and(|row| row.0 == Offset(0)), "its listing lacks its start");
    let mut reader = TextParser::new(machine, load.address);
    let ends = rows.iter().skip(1).map(|row| row.0.0).chain([load.size]);
    let instructions = rows.iter().zip(ends).map(|(&(offset, ref text), end)| {
        let size = end.saturating_sub(offset.0);
        ensure!((1..=MAX_GAP).contains(&size), "its listing breaks off at {:#x}", offset.0);
        Ok(reader.read(text, offset, size))
    });
    instructions.collect()
}
