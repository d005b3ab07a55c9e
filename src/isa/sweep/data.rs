//! Rows for bytes that are not code.

use super::candidates::Candidates;
use crate::isa::decoder::{Decoded, number};
use crate::isa::{Flow, Instruction, MachineCode, Role, Text};
use crate::model::{Address, Offset};

/// A piece of data inside a function, as known from the instructions that use it.
#[derive(Clone, Copy, Default)]
pub struct Datum {
    /// The size in bytes, or 0 if only the address is taken.
    pub size: u32,
    /// The jump target, if this is an entry of a jump table.
    pub target: Option<Address>,
}

/// One row for the `datum` at `offset`, of at most `room` bytes.
pub fn row(code: &MachineCode, offset: u32, room: u32, datum: Datum) -> Decoded {
    let wanted = if datum.size == 0 { 4 - offset % 4 } else { datum.size.min(8) };
    let size = wanted.min(room);
    let bytes = &code.bytes[offset as usize..][..size as usize];
    let mut text = match size {
        2 | 4 | 8 if size == datum.size || size >= 4 => {
            let name = [".short", ".long", ".quad"][size as usize / 4];
            Text::directive(name, size, number(bytes, code.machine.endian))
        }
        _ => byte_list(bytes),
    };
    let target = if size == datum.size { datum.target } else { None };
    if let Some(target) = target {
        text.push(Role::Other, " → ");
        text.push(Role::Target, &format!("{:x}", target.0));
    }
    Decoded { target, ..data(size, text) }
}

pub fn zeros(size: u32) -> Decoded {
    let mut text = Text::starting(".zero");
    text.push(Role::Other, " ");
    text.push(Role::Number, &size.to_string());
    data(size, text)
}

/// The rows for a machine without a decoder. Each has four bytes, and a new row starts at every
/// sampled offset.
pub fn raw_rows(code: &MachineCode) -> Vec<Instruction> {
    let mut rows = Vec::new();
    let mut candidates = Candidates::default();
    let mut offset = 0;
    while (offset as usize) < code.bytes.len() {
        let next = code.executed.get(code.executed.partition_point(|start| start.0 <= offset));
        let room = next.map_or(u32::MAX, |start| start.0).min(code.bytes.len() as u32) - offset;
        let size = room.min(4);
        let text = byte_list(&code.bytes[offset as usize..][..size as usize]);
        let id = candidates.add(data(size, text));
        rows.push(Instruction { offset: Offset(offset), ..candidates[id].instruction.clone() });
        offset += size;
    }
    rows
}

fn data(size: u32, text: Text) -> Decoded {
    Decoded { size, flow: Flow::Data, text, ..Decoded::default() }
}

fn byte_list(bytes: &[u8]) -> Text {
    let mut text = Text::starting(".byte");
    for (index, byte) in bytes.iter().enumerate() {
        text.push(Role::Other, if index == 0 { " " } else { "," });
        text.push(Role::Number, &format!("{byte:#04x}"));
    }
    text
}
