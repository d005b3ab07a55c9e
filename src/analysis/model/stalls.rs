//! Finds where a loop's samples pile up although the model has no reason for it.
//!
//! A sample usually lands on the instruction after the one that the core was waiting for. So a pile
//! after a load or a store suggests cache misses, and a pile at the start of a branch's target suggests that
//! the branch is mispredicted.

use std::cmp::Reverse;

use crate::analysis::{Annotation, LoopId};
use crate::isa::{Flow, Instruction, Operation};
use crate::model::{EventKind, Offset};
use crate::store::SharedSort;

/// With fewer samples in the loop, or at one instruction, a pile may be chance.
const MIN_LOOP_SAMPLES: u64 = 20;
const MIN_PILE: f64 = 3.0;
/// A pile has this many times the mean of the loop's instructions, or else `SURE_SHARE` of all.
const TIMES_THE_MEAN: f64 = 2.5;
/// Instructions retire in groups, so one instruction of a short loop often has half of the samples.
const SURE_SHARE: f64 = 0.7;
/// The instructions of a loop this short may all retire together.
pub const MAX_SHORT_PATH: usize = 8;
/// A cause is named if the samples after one instruction are this percentage of the loop's own.
const MIN_PERCENT_OF_ONE: f64 = 20.0;
/// Or if all its piles have this percentage, as in an unrolled loop. In a long loop that never
/// misses the cache, small piles after its many loads add up to a third.
const MIN_PERCENT_OF_ALL: f64 = 60.0;
/// A direction of a branch counts as used if the block there has this share of the loop's samples.
const MIN_SHARE_OF_WAY: f64 = 0.01;
/// A branch is not blamed if branch records show it mispredicted less often than this.
const MIN_MISPREDICTED: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Memory,
    Misprediction,
    /// The samples follow both a memory access and a branch.
    Either,
}

/// A likely cause of time that the model does not account for.
#[derive(Clone, Copy, Debug)]
pub struct Stall {
    pub cause: Cause,
    /// The memory access or the branch with the most samples of this cause.
    pub offset: Offset,
    /// The percentage of the loop's own samples that all instructions with this cause have.
    pub percent: f64,
}

/// The likely causes, the largest first. `is_explained` returns true for a memory access that must
/// not be blamed.
pub fn find(
    annotation: &Annotation,
    id: LoopId,
    is_explained: impl Fn(usize) -> bool,
) -> Vec<Stall> {
    let Annotation { code, weights, .. } = annotation;
    let own = Vec::from_iter(code.loops.all[id].extent.clone().filter(|&index| {
        let block = code.graph.block_of(index);
        code.loops_around(index).next() == Some(id) && !weights.blocks[block].is_zero()
    }));
    let samples = |index: usize| weights.instructions[index].samples;
    let all: u64 = own.iter().map(|&index| samples(index)).sum();
    if all < MIN_LOOP_SAMPLES {
        return Vec::new();
    }
    let min_pile = (all as f64 * (TIMES_THE_MEAN / own.len() as f64).min(SURE_SHARE)).max(MIN_PILE);
    let suspects = Suspects {
        annotation,
        is_explained: &is_explained,
        min_way: MIN_SHARE_OF_WAY * all as f64,
    };
    let mut piles = Vec::<(Cause, usize, u64)>::new();
    for index in own.into_iter().filter(|&index| samples(index) as f64 >= min_pile) {
        let (cause, culprit) = match (suspects.access(index), suspects.branch(index)) {
            (Some(access), Some(_)) => (Cause::Either, access),
            (Some(access), None) => (Cause::Memory, access),
            (None, Some(branch)) => (Cause::Misprediction, branch),
            (None, None) => continue,
        };
        match piles.iter_mut().find(|pile| (pile.0, pile.1) == (cause, culprit)) {
            Some(pile) => pile.2 += samples(index),
            None => piles.push((cause, culprit, samples(index))),
        }
    }
    piles.shared_sort_by_key(|pile| Reverse(pile.2));
    let percent_of = |samples: u64| 100.0 * samples as f64 / all as f64;
    let sum = |causes: &[Cause]| {
        let of_causes = || piles.iter().filter(|pile| causes.contains(&pile.0));
        let &(_, culprit, most) = of_causes().next()?;
        let percent = percent_of(of_causes().map(|pile| pile.2).sum());
        let stall = Stall { cause: causes[0], offset: code.instructions[culprit].offset, percent };
        // A count of samples is uncertain by about its square root.
        let is_one_enough = percent_of(most - most.isqrt()) >= MIN_PERCENT_OF_ONE;
        (is_one_enough || percent >= MIN_PERCENT_OF_ALL).then_some(stall)
    };
    let causes = [Cause::Either, Cause::Memory, Cause::Misprediction];
    let mut stalls = Vec::from_iter(causes.chunks(1).filter_map(sum));
    if stalls.is_empty() {
        stalls.extend(sum(&causes));
    }
    stalls.shared_sort_by(|a, b| b.percent.total_cmp(&a.percent));
    stalls
}

/// Whether `path[at]` is a load that steps through an array in a very short loop. The samples of such
/// a loop pile up after the load even if it always hits L1.
pub fn is_short_stream(path: &[&Instruction], at: usize) -> bool {
    let writers = |reader: usize| {
        let writes = move |&it: &usize| {
            it != reader && path[it].facts.writes.overlaps(path[reader].facts.reads)
        };
        (0..path.len()).filter(writes)
    };
    let is_counter = |it: usize| !path[it].facts.loads && writers(it).next().is_none();
    path.len() <= MAX_SHORT_PATH && writers(at).all(is_counter)
}

struct Suspects<'a> {
    annotation: &'a Annotation,
    is_explained: &'a dyn Fn(usize) -> bool,
    min_way: f64,
}

impl Suspects<'_> {
    /// The load or store that the samples at `index` were probably waiting for.
    fn access(&self, index: usize) -> Option<usize> {
        let Annotation { code, view, .. } = self.annotation;
        let may_miss = |&index: &usize| {
            let instruction = &code.instructions[index];
            let facts = &instruction.facts;
            let is_access = (facts.loads || facts.stores) && !facts.atomic;
            // The stack and the globals that a loop uses stay in the cache.
            is_access
                && !instruction.on_stack
                && instruction.reference.is_none()
                && instruction.facts.operation != Operation::Divide
                && !(self.is_explained)(index)
        };
        let name = view.event_name();
        let modifiers = name.rsplit_once([':', '/']).map_or("", |(_, modifiers)| modifiers);
        // perf asks for `cpu-clock:ppp` by default in a virtual machine, but a timer is never precise.
        let is_timer = view.event().is_some_and(|event| event.kind == EventKind::Software);
        let is_precise =
            !is_timer && (name.starts_with("ibs_op") || modifiers.contains(['p', 'P']));
        let previous = index.checked_sub(1).filter(|&previous| {
            code.instructions[previous].flow == Flow::Next
                && code.instructions[previous].falls_through
        });
        previous.filter(may_miss).or(is_precise.then_some(index).filter(may_miss))
    }

    /// The branch that leads to `index` or to the instruction before it, if it goes both ways.
    fn branch(&self, index: usize) -> Option<usize> {
        let Annotation { code, weights, .. } = self.annotation;
        let graph = &code.graph;
        let start = graph.blocks[graph.block_of(index)].start;
        if index > start + 1 {
            return None;
        }
        let ran =
            |index: usize| weights.blocks[graph.block_of(index)].samples as f64 >= self.min_way;
        let goes_both_ways = |&branch: &usize| {
            let instruction = &code.instructions[branch];
            let targets = graph.edges[graph.outgoing(branch)].iter().map(|edge| edge.to);
            let falls = instruction.flow == Flow::Branch && branch + 1 < code.instructions.len();
            targets.chain(falls.then_some(branch + 1)).filter(|&to| ran(to)).count() > 1
        };
        let is_cleared = |&branch: &usize| {
            let taken = weights.branches.as_ref().and_then(|branches| branches.taken(branch));
            taken.is_some_and(|taken| {
                taken
                    .mispredicted
                    .is_some_and(|it| (it as f64) < MIN_MISPREDICTED * taken.times as f64)
            })
        };
        let jumps = graph.incoming(start).iter().map(|&edge| graph.edges[edge].from);
        let fall = start.checked_sub(1).filter(|&it| code.instructions[it].flow == Flow::Branch);
        let branches = jumps.chain(fall).filter(goes_both_ways).filter(|it| !is_cleared(it));
        branches.max_by_key(|&branch| weights.blocks[graph.block_of(branch)].samples)
    }
}
