//! The line table of a file that `perf inject` wrote for one JIT function.
//!
//! The file's compile unit has no address range, so a lookup by address does not find it. The line
//! program is a copy of the jitdump's table, with its quirks. Its addresses count from the first
//! address that it sets.

use std::num::NonZero;
use std::sync::Arc;

use gimli::{DebugLine, DebugLineOffset, LineInstruction};

use super::byte_order;
use crate::code::jit::LineEntry;
use crate::model::Endian;

/// The rows of the only program in `debug_line`. Returns `None` if it is garbage, as some from V8
/// are.
pub fn entries(debug_line: &[u8], endian: Endian, address_size: u8) -> Option<Vec<LineEntry>> {
    let section = DebugLine::new(debug_line, byte_order(endian));
    let program = section.program(DebugLineOffset(0), address_size, None, None).ok()?;
    let base = match program.header().instructions().next_instruction(program.header()).ok()? {
        Some(LineInstruction::SetAddress(address)) => address,
        _ => 0,
    };
    let mut entries = Vec::new();
    let mut file = (u64::MAX, Arc::<str>::default());
    let mut rows = program.rows();
    while let Some((header, row)) = rows.next_row().ok()? {
        if row.end_sequence() {
            break;
        }
        if row.file_index() != file.0 {
            let gimli::AttributeValue::String(name) = row.file(header)?.path_name() else {
                return None;
            };
            let name = name.to_string_lossy();
            if name.is_empty() || name.contains(char::is_control) {
                return None;
            }
            file = (row.file_index(), name.into());
        }
        entries.push(LineEntry {
            offset: row.address().wrapping_sub(base).cast_signed(),
            file: file.1.clone(),
            line: row.line().map_or(0, NonZero::get).try_into().ok()?,
            discriminator: row.discriminator().try_into().unwrap_or(0),
        });
    }
    Some(entries)
}
