//! Builds functions for tests from a short description of their control flow.

use crate::isa::{Flow, Instruction};
use crate::model::{Address, Offset};

pub const START: Address = Address(0x1000);

/// Each word is a one-byte instruction: `.` falls through, `>N` jumps to instruction N, `?N`
/// branches to it, `*N,M` jumps through a table, and `*` jumps to an unknown target. `call`, `ret`
/// and `data` are what they say.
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
            target: if direct { offsets.clone().next().map(|at| START.plus(at)) } else { None },
            table: if direct { Default::default() } else { offsets.collect() },
            ..Instruction::default()
        }
    };
    words.split_whitespace().enumerate().map(instruction).collect()
}
