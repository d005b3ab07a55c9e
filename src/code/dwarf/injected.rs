//! The line table of a file that `perf inject` wrote for one JIT function.
//!
//! Its compile unit has no address range, so no lookup by address finds it. The line program is the
//! jitdump's table, quirks included, counted from whichever address the program sets first.

use std::sync::Arc;

use gimli::{DebugLine, DebugLineOffset, LineInstruction};

use super::byte_order;
use crate::code::jit::LineEntry;
use crate::model::Endian;

/// The rows of the one program in `debug_line`.
pub fn entries(
    debug_line: &[u8],
    endian: Endian,
    address_size: u8,
) -> gimli::Result<Vec<LineEntry>> {
    let section = DebugLine::new(debug_line, byte_order(endian));
    let program = section.program(DebugLineOffset(0), address_size, None, None)?;
    let base = match program.header().instructions().next_instruction(program.header())? {
        Some(LineInstruction::SetAddress(address)) => address,
        _ => 0,
    };
    let mut entries = Vec::new();
    let mut file = (u64::MAX, Arc::<str>::default());
    let mut rows = program.rows();
    while let Some((header, row)) = rows.next_row()? {
        if row.end_sequence() {
            break;
        }
        if row.file_index() != file.0 {
            let name = match row.file(header).map(|file| file.path_name()) {
                Some(gimli::AttributeValue::String(name)) => name.to_string_lossy(),
                _ => "??".into(),
            };
            file = (row.file_index(), name.into());
        }
        entries.push(LineEntry {
            offset: row.address().wrapping_sub(base).cast_signed(),
            file: file.1.clone(),
            line: row.line().and_then(|line| line.get().try_into().ok()).unwrap_or(0),
            discriminator: row.discriminator().try_into().unwrap_or(0),
        });
    }
    Ok(entries)
}
