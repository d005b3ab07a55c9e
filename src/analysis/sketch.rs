//! Functions for tests, written as their control flow alone.

use crate::isa::{Flow, Instruction};
use crate::model::{Address, Offset};

pub const START: Address = Address(0x1000);

/// One word for each one-byte instruction: `.` goes on, `>N` jumps to instruction N, `?N` may do
/// so, `*N,M` jumps through a table, `*` jumps who knows where, and `call`, `ret` and `data`.
pub fn sketch(words: &str) -> Vec<Instruction> {
    let instruction = |(index, word): (usize, &str)| {
        let offsets = word[1..].split(',').filter_map(|number| number.parse().ok().map(Offset));
        let (flow, direct) = match word.as_bytes()[0] {
            b'>' => (Flow::Jump, true),
            b'?' => (Flow::Branch, true),
            b'*' => (Flow::Jump, false),
            b'c' => (Flow::Call, false),
            b'r' => (Flow::Return, false),
            b'd' => (Flow::Data, false),
            _ => (Flow::Next, false),
        };
        Instruction {
            offset: Offset(index as u32),
            size: 1,
            flow,
            falls_through: matches!(flow, Flow::Next | Flow::Branch | Flow::Call),
            target: offsets.clone().next().filter(|_| direct).map(|offset| START.plus(offset)),
            table: offsets.filter(|_| !direct).collect(),
            ..Instruction::default()
        }
    };
    words.split_whitespace().enumerate().map(instruction).collect()
}
