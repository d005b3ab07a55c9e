//! Finds the guard whose failure caused a deoptimisation.

use crate::analysis::{Disassembly, ExitKind};
use crate::ingest::{Deopt, Recording};
use crate::isa::Flow;

impl Disassembly {
    /// The instruction that went to the exit of `deopt`, or else that exit's call. It is `None` if the
    /// log does not tell which of several it was, or if no check of this code has failed.
    ///
    /// The log gives either the exit itself or only a source position. A position is enough if
    /// exactly one guard has it.
    pub fn guard_of(&self, deopt: &Deopt, recording: &Recording) -> Option<usize> {
        let jumps_to = |start: usize| self.graph.edges.iter().filter(move |edge| edge.to == start);
        let has_position = |index: usize, lines: &crate::code::Lines| {
            let own = lines.at(self.instructions[index].offset).first();
            own.zip(deopt.source.as_ref()).is_some_and(|(own, source)| {
                own.line == source.line && own.column.zip(source.column).is_none_or(|(a, b)| a == b)
            })
        };
        let call = deopt.exit.and_then(|offset| self.at(offset));
        let exits = self.exits.iter().filter(|(_, exit)| match call {
            Some(call) => exit.last == call,
            None => exit.ending == ExitKind::Deoptimisation,
        });
        let mut guards =
            Vec::from_iter(exits.flat_map(|(&start, _)| jumps_to(start)).map(|edge| edge.from));
        if call.is_none() || guards.len() > 1 {
            let lines = recording.lines(&self.function_ref);
            guards.retain(|&index| has_position(index, &lines));
        }
        match guards[..] {
            [guard] => Some(guard),
            _ => call.filter(|&call| self.instructions[call].flow == Flow::Call),
        }
    }
}
