//! Counts the instructions in a loop's body by class, and the loop's iterations. The instructions
//! of an inner loop count only for that inner loop.

use super::{BranchCounts, Disassembly, LoopId};
use crate::isa::{Flow, Operation};
use crate::query::{View, Weight};
use crate::store::Table;

/// A kind of instruction that a loop's summary counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionClass {
    Vector,
    Stack,
    Divide,
    Atomic,
    Barrier,
    Call,
    Load,
    Store,
    Exit,
}

impl InstructionClass {
    /// Every class, the most informative first.
    pub const ALL: [Self; 9] = [
        Self::Vector,
        Self::Stack,
        Self::Divide,
        Self::Atomic,
        Self::Barrier,
        Self::Call,
        Self::Load,
        Self::Store,
        Self::Exit,
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopBody {
    pub instructions: u32,
    /// The width of the widest packed operation, or 0 in scalar code.
    pub vector_bits: u16,
    counts: [u32; InstructionClass::ALL.len()],
}

impl LoopBody {
    pub fn count(&self, kind: InstructionClass) -> u32 {
        self.counts[kind as usize]
    }

    pub(super) fn of_each_loop(code: &Disassembly) -> Table<LoopId, Self> {
        let mut bodies = Table::filled(Self::default(), code.loops.all.len());
        for (block, range) in code.graph.blocks.iter() {
            let Some(id) = code.loops.around(block).next() else { continue };
            let body = &mut bodies[id];
            for index in range.clone() {
                body.instructions += 1;
                body.vector_bits = body.vector_bits.max(code.instructions[index].facts.vector_bits);
                for kind in InstructionClass::ALL {
                    body.counts[kind as usize] += u32::from(code.is_in_class(id, index, kind));
                }
            }
        }
        bodies
    }
}

/// A loop's iterations and exits, counted in the branch records. The records cover only short
/// windows of the run, so only the ratio of the two counts is meaningful.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trips {
    /// How often the loop's head ran.
    pub seen: u64,
    pub exits: u64,
}

impl Trips {
    pub fn of(code: &Disassembly, branches: &BranchCounts, id: LoopId) -> Option<Self> {
        let seen = Some(branches.passes(code.loops.all[id].head)).filter(|&seen| seen > 0)?;
        // Exits are counted, not entries, because a call enters a loop without any edge.
        let exits_at = |last: usize| {
            let edges = &code.graph.edges[code.graph.outgoing(last)];
            let is_outside = |to| !code.loops.holds(id, code.graph.block_of(to));
            let taken = match edges {
                _ if code.instructions[last].flow == Flow::Call => return 0,
                [] => branches.times_branched(last),
                [edge] => branches.times_branched(last) * u64::from(is_outside(edge.to)),
                _ => {
                    let leaving = edges.iter().filter(|edge| is_outside(edge.to));
                    leaving.map(|&edge| branches.times_taken(edge)).sum()
                }
            };
            let fallen = branches.passes(last).saturating_sub(branches.times_branched(last));
            taken + fallen * u64::from(code.falls_out(id, last))
        };
        let ends = code.loops.all[id].extent.clone().filter(|&index| {
            let block = code.graph.block_of(index);
            code.graph.blocks[block].end == index + 1 && code.loops.holds(id, block)
        });
        Some(Self {
            seen,
            exits: ends.filter(|&last| code.may_leave(id, last)).map(exits_at).sum(),
        })
    }

    pub fn per_entry(self) -> Option<f64> {
        // A window of records may start after the head, and then has an exit but no iteration.
        (self.exits > 0).then(|| (self.seen as f64 / self.exits as f64).max(1.0))
    }
}

impl Disassembly {
    /// The time in what the loop and its inner loops call. `None` without call chains.
    pub fn callees_of_loop(&self, view: &View, id: LoopId) -> Option<Weight> {
        if !view.profile().stacks.has_calls() {
            return None;
        }
        let function = self.function_ref.function?;
        let in_loop = |index| self.loops.holds(id, self.graph.block_of(index));
        Some(view.callee_time().of(function, |offset| self.at(offset).is_some_and(in_loop)))
    }

    /// Whether the instruction is in a loop, and counts as `kind` in that loop's [`LoopBody`].
    pub fn is_counted(&self, index: usize, kind: InstructionClass) -> bool {
        self.loops_around(index).next().is_some_and(|id| self.is_in_class(id, index, kind))
    }

    fn is_in_class(&self, id: LoopId, index: usize, kind: InstructionClass) -> bool {
        let instruction = &self.instructions[index];
        match kind {
            InstructionClass::Vector => instruction.facts.vector_bits > 0,
            InstructionClass::Stack => instruction.on_stack,
            InstructionClass::Divide => instruction.facts.operation == Operation::Divide,
            InstructionClass::Atomic => instruction.facts.atomic,
            InstructionClass::Barrier => instruction.facts.operation == Operation::Barrier,
            InstructionClass::Call => instruction.flow == Flow::Call,
            InstructionClass::Load => instruction.facts.loads,
            InstructionClass::Store => instruction.facts.stores,
            InstructionClass::Exit => self.may_leave(id, index),
        }
    }

    pub(super) fn may_leave(&self, id: LoopId, index: usize) -> bool {
        let edges = &self.graph.edges[self.graph.outgoing(index)];
        let jumps_out = || edges.iter().any(|e| !self.loops.holds(id, self.graph.block_of(e.to)));
        match self.instructions[index].flow {
            Flow::Return => true,
            // A branch without an edge leaves the function.
            Flow::Branch => edges.is_empty() || jumps_out() || self.falls_out(id, index),
            Flow::Jump => jumps_out(),
            Flow::Next | Flow::Call | Flow::Data => false,
        }
    }

    fn falls_out(&self, id: LoopId, index: usize) -> bool {
        let is_last = index + 1 == self.instructions.len();
        self.instructions[index].falls_through
            && (is_last || !self.loops.holds(id, self.graph.block_of(index + 1)))
    }
}
