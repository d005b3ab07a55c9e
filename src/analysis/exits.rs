//! Where the guards of a function lead. A JIT checks its guesses with branches that are hardly ever
//! taken, and puts what they go to behind the hot code.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Disassembly;
use crate::isa::{Flow, Instruction, Operation};
use crate::model::ObjectKind;
use crate::words::tier;

/// An exit that runs for more instructions than this is code like any other.
const LONGEST: usize = 64;
/// Parts of the names, in lower case and without `_`, of what is called when a check has failed.
const CALLEES: [(&str, Ending); 11] = [
    ("uncommontrap", Ending::UncommonTrap),
    ("deopt", Ending::Deoptimisation),
    ("panicboundscheck", Ending::Bounds),
    ("panicindex", Ending::Bounds),
    ("outofbounds", Ending::Bounds),
    ("throwoutofrange", Ending::Bounds),
    ("throwrangecheck", Ending::Bounds),
    ("core::panicking::", Ending::Failure),
    ("assertfail", Ending::Failure),
    ("stackchkfail", Ending::Failure),
    ("wasmtrap", Ending::Trap),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Deoptimisation,
    UncommonTrap,
    Bounds,
    Failure,
    Trap,
    /// It leaves a JIT's function by a jump.
    Departure,
    /// It makes a call, and jumps back.
    SlowPath,
}

impl Ending {
    /// Whether the code alone shows that it is not the usual way.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Departure | Self::SlowPath)
    }
}

/// Straight code that a conditional branch leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub ending: Ending,
    /// Its first stretch, and its last instruction.
    pub start: Range<usize>,
    pub last: usize,
}

/// By the instruction at which each starts.
pub(super) fn find(code: &Disassembly) -> FxHashMap<usize, Exit> {
    let is_branch = |from: usize| code.instructions[from].flow == Flow::Branch;
    // A guard may also be a jump that a branch skips.
    let is_guard = |from: usize| {
        is_branch(from) || from > 0 && is_branch(from - 1) && code.graph.incoming(from).is_empty()
    };
    let edges = code.graph.edges.iter().filter(|edge| is_guard(edge.from) && edge.to > edge.from);
    let mut starts = Vec::from_iter(edges.map(|edge| edge.to));
    starts.sort_unstable();
    starts.dedup();
    let deopts = v8_deoptimisations(code);
    starts.into_iter().filter_map(|start| Some((start, follow(code, start, &deopts)?))).collect()
}

/// V8's optimising compilers end a function with one call for each way to deoptimise, and nothing else.
fn v8_deoptimisations(code: &Disassembly) -> Range<usize> {
    let rows = &code.instructions;
    if !matches!(tier(&code.routine.name), Some((_, "TurboFan" | "Maglev"))) {
        return 0..0;
    }
    let is_other =
        |row: &Instruction| !matches!(row.flow, Flow::Call | Flow::Data) && !row.is_padding();
    rows.iter().rposition(is_other).map_or(0, |last| last + 1)..rows.len()
}

fn follow(code: &Disassembly, start: usize, deopts: &Range<usize>) -> Option<Exit> {
    let (mut index, mut has_call, mut first_end) = (start, false, None);
    // Code that the instruction before it runs into is a part of the usual way.
    let before = &code.instructions[start - 1];
    let is_aside = !before.falls_through || before.flow == Flow::Call;
    for _ in 0..LONGEST {
        let row = code.instructions.get(index)?;
        let jump = code.local_destination(index).filter(|_| row.target.is_some());
        let ending = match row.flow {
            Flow::Call if deopts.contains(&index) => Some(Ending::Deoptimisation),
            Flow::Call | Flow::Jump if let Some(ending) = ending_of_call(code, index) => {
                Some(ending)
            }
            _ if row.facts.operation == Operation::Trap && !row.falls_through => {
                Some(if has_call { Ending::Failure } else { Ending::Trap })
            }
            Flow::Branch | Flow::Return | Flow::Data => return None,
            Flow::Jump if jump.is_some_and(|to| to < start) && has_call && is_aside => {
                Some(Ending::SlowPath)
            }
            Flow::Jump if jump.is_none() => {
                let is_jit = code.routine.object.kind == ObjectKind::Jit;
                Some((is_jit && is_aside && row.table.is_empty()).then_some(Ending::Departure)?)
            }
            _ => None,
        };
        if ending.is_some() || row.flow == Flow::Jump {
            first_end.get_or_insert(index + 1);
        }
        if let Some(ending) = ending {
            return Some(Exit { ending, start: start..first_end?, last: index });
        }
        has_call |= row.flow == Flow::Call;
        index = jump.filter(|_| row.flow == Flow::Jump).unwrap_or(index + 1);
    }
    None
}

/// By the name of the callee, or by what the compiler said about the call.
fn ending_of_call(code: &Disassembly, index: usize) -> Option<Ending> {
    if code.traps.contains_key(&index) {
        return Some(Ending::UncommonTrap);
    }
    let remarks = code.comments_at(index).filter(|line| line.contains("runtime_call"));
    code.callee(index).into_iter().chain(remarks).find_map(|text| {
        let text = text.to_ascii_lowercase().replace(['_', ' '], "");
        CALLEES.iter().find(|(part, _)| text.contains(part)).map(|&(_, ending)| ending)
    })
}

impl Instruction {
    /// Whether it is of those that compilers fill a gap with.
    pub fn is_padding(&self) -> bool {
        match self.facts.operation {
            Operation::Nop => true,
            Operation::Trap => self.flow == Flow::Next && !self.falls_through || self.size == 1,
            _ => false,
        }
    }
}
