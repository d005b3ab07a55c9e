//! Finds the exits that a function's guards lead to.
//!
//! A guard is a branch that checks an assumption of the compiler, and is almost never taken. Its
//! exit is the cold code at its target, which usually lies after the hot code.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Disassembly;
use crate::isa::{Flow, Instruction, Operation};
use crate::model::ObjectKind;
use crate::runtimes::{self, Failure, v8};

/// Code with more instructions than this is not treated as an exit.
const MAX_EXIT_LENGTH: usize = 64;
/// Parts of the names of the functions that C, C++ and Rust call when a check fails. Names are
/// compared in lower case, without `_` and spaces.
const CALLEES: [(&str, ExitKind); 6] = [
    ("panicboundscheck", ExitKind::Bounds),
    ("outofbounds", ExitKind::Bounds),
    ("throwoutofrange", ExitKind::Bounds),
    ("core::panicking::", ExitKind::Failure),
    ("assertfail", ExitKind::Failure),
    ("stackchkfail", ExitKind::Failure),
];

/// How an exit ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitKind {
    Deoptimisation,
    UncommonTrap,
    Bounds,
    Failure,
    Trap,
    /// The exit jumps out of a JIT function.
    Departure,
    /// The exit makes a call, and then jumps back to the hot code.
    SlowPath,
}

impl ExitKind {
    /// Whether the exit handles a failed check, so that it is known to be cold without any samples.
    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Departure | Self::SlowPath)
    }
}

/// Straight code that a conditional branch leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub ending: ExitKind,
    /// The instructions from the exit's start to its first jump, or to its end if it has no jump.
    pub first_part: Range<usize>,
    /// The call, jump or trap that ends the exit.
    pub last: usize,
}

/// All exits of the function, by their first instruction.
pub(super) fn find(code: &Disassembly) -> FxHashMap<usize, Exit> {
    let is_branch = |from: usize| code.instructions[from].flow == Flow::Branch;
    // A guard may also be an unconditional jump that a conditional branch skips.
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

/// The instructions that call V8's deoptimiser. TurboFan and Maglev end a function with one such
/// call for each guard, and with nothing else.
fn v8_deoptimisations(code: &Disassembly) -> Range<usize> {
    let rows = &code.instructions;
    if !v8::is_optimised(&code.function_ref.name) {
        return 0..0;
    }
    let is_other =
        |row: &Instruction| !matches!(row.flow, Flow::Call | Flow::Data) && !row.is_padding();
    rows.iter().rposition(is_other).map_or(0, |last| last + 1)..rows.len()
}

fn follow(code: &Disassembly, start: usize, deopts: &Range<usize>) -> Option<Exit> {
    let mut index = start;
    let mut has_call = false;
    let mut first_end = None;
    // If the previous instruction falls through to `start`, this code is on the main path.
    let before = &code.instructions[start - 1];
    let is_out_of_line = !before.falls_through || before.flow == Flow::Call;
    for _ in 0..MAX_EXIT_LENGTH {
        let row = code.instructions.get(index)?;
        let jump = row.target.and_then(|_| code.local_destination(index));
        let ending = match row.flow {
            Flow::Call if deopts.contains(&index) => Some(ExitKind::Deoptimisation),
            Flow::Call | Flow::Jump if let Some(ending) = ending_of_call(code, index) => {
                Some(ending)
            }
            _ if row.facts.operation == Operation::Trap && !row.falls_through => {
                Some(if has_call { ExitKind::Failure } else { ExitKind::Trap })
            }
            Flow::Branch | Flow::Return | Flow::Data => return None,
            Flow::Jump if jump.is_some_and(|to| to < start) && has_call && is_out_of_line => {
                Some(ExitKind::SlowPath)
            }
            Flow::Jump if jump.is_none() => {
                let is_jit = code.function_ref.object.kind == ObjectKind::Jit;
                Some(
                    (is_jit && is_out_of_line && row.table.is_empty())
                        .then_some(ExitKind::Departure)?,
                )
            }
            _ => None,
        };
        if ending.is_some() || row.flow == Flow::Jump {
            first_end.get_or_insert(index + 1);
        }
        if let Some(ending) = ending {
            return Some(Exit { ending, first_part: start..first_end?, last: index });
        }
        has_call |= row.flow == Flow::Call;
        index = match (row.flow, jump) {
            (Flow::Jump, Some(to)) => to,
            _ => index + 1,
        };
    }
    None
}

/// Recognises a call that handles a failure, by the callee's name or by the compiler's comment.
fn ending_of_call(code: &Disassembly, index: usize) -> Option<ExitKind> {
    if code.traps.contains_key(&index) {
        return Some(ExitKind::UncommonTrap);
    }
    let remarks = code.comments_at(index).filter(|line| line.contains("runtime_call"));
    code.callee(index).into_iter().chain(remarks).find_map(|text| {
        let text = text.to_ascii_lowercase().replace(['_', ' '], "");
        match runtimes::failure_handled_by(&text) {
            Some(Failure::Deoptimisation) => Some(ExitKind::Deoptimisation),
            Some(Failure::UncommonTrap) => Some(ExitKind::UncommonTrap),
            Some(Failure::Bounds) => Some(ExitKind::Bounds),
            Some(Failure::Trap) => Some(ExitKind::Trap),
            None => CALLEES.iter().find(|(part, _)| text.contains(part)).map(|&(_, ending)| ending),
        }
    })
}

impl Instruction {
    /// Whether compilers use this instruction to fill the space between blocks.
    pub fn is_padding(&self) -> bool {
        match self.facts.operation {
            Operation::Nop => true,
            Operation::Trap => self.flow == Flow::Next && !self.falls_through || self.size == 1,
            _ => false,
        }
    }
}
