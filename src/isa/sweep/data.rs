//! Rows for bytes that are not code.

use crate::isa::decoder::number;
use crate::isa::{Code, Flow, Instruction, Role, Text};
use crate::model::{Address, Offset};

/// What the use of some bytes says about them.
#[derive(Clone, Copy, Default)]
pub struct Datum {
    /// 0 when only the address is taken.
    pub size: u32,
    /// Where it leads, if it is an entry of a jump table.
    pub target: Option<Address>,
}

/// One row for the `datum` at `offset`, of at most `room` bytes.
pub fn row(code: &Code, offset: u32, room: u32, datum: Datum) -> Instruction {
    let wanted = if datum.size == 0 { 4 - offset % 4 } else { datum.size.min(8) };
    let size = wanted.min(room);
    let bytes = &code.bytes[offset as usize..][..size as usize];
    let mut text = match size {
        2 | 4 | 8 if size == datum.size || size >= 4 => {
            let mut text = Text::starting([".short", ".long", ".quad"][size as usize / 4]);
            let value = number(bytes, code.machine.endian);
            text.push(Role::Other, " ");
            text.push(Role::Number, &format!("{value:#0width$x}", width = 2 + 2 * bytes.len()));
            text
        }
        _ => byte_list(bytes),
    };
    let target = datum.target.filter(|_| size == datum.size);
    if let Some(target) = target {
        text.push(Role::Other, " → ");
        text.push(Role::Target, &format!("{:x}", target.0));
    }
    Instruction { target, ..data(offset, size, text) }
}

/// The rows for a machine without a decoder: four bytes each, and one at each executed offset.
pub fn raw_rows(code: &Code) -> Vec<Instruction> {
    let mut rows = Vec::new();
    let mut offset = 0;
    while (offset as usize) < code.bytes.len() {
        let next = code.executed.get(code.executed.partition_point(|start| start.0 <= offset));
        let room = next.map_or(u32::MAX, |start| start.0).min(code.bytes.len() as u32) - offset;
        let size = room.min(4);
        rows.push(data(offset, size, byte_list(&code.bytes[offset as usize..][..size as usize])));
        offset += size;
    }
    rows
}

fn data(offset: u32, size: u32, text: Text) -> Instruction {
    Instruction { offset: Offset(offset), size, flow: Flow::Data, text, ..Instruction::default() }
}

fn byte_list(bytes: &[u8]) -> Text {
    let mut text = Text::starting(".byte");
    for (index, byte) in bytes.iter().enumerate() {
        text.push(Role::Other, if index == 0 { " " } else { "," });
        text.push(Role::Number, &format!("{byte:#04x}"));
    }
    text
}
