//! Chooses the source line that is shown for a loop.

use crate::analysis::{Disassembly, LoopId};
use crate::code::{Lines, SourceFrame};
use crate::store::Table;

/// The line of each loop's back edge, which is usually the line of its `for` or `while`.
///
/// If functions are inlined there, the line is taken from the innermost one that holds at least
/// three quarters of the loop. For example, an iterator's `next` has the jump but not the loop.
pub fn of_each_loop(code: &Disassembly, lines: &Lines) -> Table<LoopId, Option<SourceFrame>> {
    let frames = |index: usize| lines.at(code.instructions[index].offset);
    let closing = |id: LoopId| {
        let head = code.loops.all[id].head;
        let jumps = code.graph.incoming(head).iter().map(|&edge| code.graph.edges[edge].from);
        let from_within = jumps.filter(|&from| code.loops.holds(id, code.graph.block_of(from)));
        let mut candidates = from_within.chain([head]).map(frames);
        candidates.find(|frames| frames.first().is_some_and(|it| it.line > 0)).unwrap_or_default()
    };
    let anchors: Table<LoopId, _> = code.loops.all.ids().map(closing).collect();
    // For each depth of inlining, this counts the loop's instructions that lie in that call.
    let mut held: Table<LoopId, _> = anchors.values().map(|it| vec![0; it.len()]).collect();
    for index in 0..code.instructions.len() {
        let Some(id) = code.loops_around(index).next() else { continue };
        let pairs = anchors[id].iter().rev().zip(frames(index).iter().rev());
        for (depth, (anchor, frame)) in pairs.enumerate() {
            held[id][depth] += usize::from(anchor.function == frame.function);
            if (&anchor.file, anchor.line) != (&frame.file, frame.line) {
                break;
            }
        }
    }
    let line = |(anchor, held): (&&[SourceFrame], &Vec<usize>)| {
        let depth = held.iter().rposition(|&count| 4 * count >= 3 * held[0])?;
        anchor.iter().rev().nth(depth).cloned()
    };
    anchors.values().zip(held.values()).map(line).collect()
}
