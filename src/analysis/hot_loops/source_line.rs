//! Chooses the source line that is shown for a loop.

use crate::analysis::{Disassembly, LoopId};
use crate::code::{Lines, SourceFrame};
use crate::isa::{Flow, Operation};

/// The line of the loop's `for` or `while`, in the innermost inlined function that holds the whole
/// loop. For example, an iterator's `next` has the loop's test, but not its body.
pub fn of_loop(code: &Disassembly, lines: &Lines, id: LoopId) -> Option<SourceFrame> {
    if lines.runs.is_empty() {
        return None;
    }
    let frames = |index: usize| lines.at(code.instructions[index].offset);
    let head = code.loops.all[id].head;
    let located = code.loops.all[id].extent.clone().filter(|&index| {
        code.loops.holds(id, code.graph.block_of(index))
            && frames(index).first().is_some_and(|frame| frame.line > 0)
    });
    let jumps_to = |index: usize, target: usize| {
        code.graph.edges[code.graph.outgoing(index)].iter().any(|edge| edge.to == target)
    };
    // A jitdump does not say what was inlined, so any guard may have a line of another function.
    // The jump back to the top has the line of the loop statement.
    let top = code.loops.all[id].extent.start;
    if let Some([frame]) = located.clone().find(|&index| jumps_to(index, top)).map(frames)
        && frame.function.is_none()
    {
        return Some(frame.clone());
    }
    // Compilers give the moves, spills and jumps that they add the line of whatever is near.
    let is_telling = |&index: &usize| {
        let instruction = &code.instructions[index];
        let is_glue = matches!(
            instruction.facts.operation,
            Operation::Move | Operation::Zero | Operation::Nop
        );
        !is_glue && !instruction.on_stack && instruction.flow != Flow::Jump
    };
    let mut members = Vec::from_iter(located.clone().filter(is_telling));
    if members.is_empty() {
        members.extend(located);
    }
    let first = frames(*members.first()?);
    let depth = members.iter().map(|&index| shared_calls(first, frames(index))).min()?;

    // The loop statement tests for the end or jumps back, and comes before the loop's body.
    let is_control = |&index: &usize| code.may_leave(id, index) || jumps_to(index, head);
    let at_depth = |index: usize| frames(index).iter().rev().nth(depth);
    // A JIT may put lines of other files into a function without saying what it inlined.
    let file =
        &at_depth(members.iter().copied().find(|&it| it >= head).unwrap_or(members[0]))?.file;
    let order = |frame: &&SourceFrame| (frame.file != *file, frame.line);
    let controls = members.iter().copied().filter(is_control).filter_map(at_depth);
    let any = || members.iter().copied().filter_map(at_depth).min_by_key(order);
    controls.min_by_key(order).or_else(any).cloned()
}

/// The number of inlined calls, from the outermost, that two instructions are both inside.
fn shared_calls(a: &[SourceFrame], b: &[SourceFrame]) -> usize {
    let pairs = a.windows(2).rev().zip(b.windows(2).rev());
    pairs.take_while(|(a, b)| a[1] == b[1] && a[0].function == b[0].function).count()
}
