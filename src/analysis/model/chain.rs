//! The longest chain of dependences that runs on from one iteration to the next.
//!
//! The decoder says which instruction reads whose result, and the simulation how long it waited for
//! that. Latencies alone would mislead: an add from memory takes its register late, and a load
//! hands on its updated base early.

use super::simulation::Simulation;
use crate::isa::{Instruction, Operation};

/// Chains are followed through so many iterations, by which time the longest has outgrown the rest.
const ITERATIONS: usize = 128;

/// A result that an instruction waits for.
#[derive(Clone, Copy)]
struct Input {
    /// Positions are on the path.
    from: usize,
    /// Whether it is from the iteration before.
    carried: bool,
    /// From the start of one instruction to the start of the other.
    delay: i64,
}

/// The chain's cycles for each iteration, and what each of `rows` that is on it adds to it.
pub fn longest(rows: &[&Instruction], simulation: &Simulation) -> (f64, Vec<Option<u32>>) {
    let (inputs, latencies) = timed_inputs(rows, simulation);
    let cycle = heaviest_cycle(&inputs);
    let span = cycle.iter().filter(|(_, input)| input.carried).count().max(1);
    let cycles = cycle.iter().map(|(_, input)| input.delay).sum::<i64>() as f64 / span as f64;
    // From result to result is how latencies are told, unless a result came early.
    let to_result = |&(at, input): &(usize, Input)| {
        Some((at, u32::try_from(input.delay + latencies[at] - latencies[input.from]).ok()?))
    };
    let to_start = |&(_, input): &(usize, Input)| (input.from, input.delay as u32);
    let shares: Option<Vec<_>> = cycle.iter().map(to_result).collect();
    let shares = shares.unwrap_or_else(|| cycle.iter().map(to_start).collect());
    let mut links = vec![None; rows.len()];
    shares.into_iter().for_each(|(at, cycles)| links[at] = Some(cycles));
    (cycles, links)
}

/// For each instruction, the last writers of what it reads, going round the loop.
fn writers(rows: &[&Instruction]) -> Vec<Vec<Input>> {
    let of = |reader: usize| {
        let mut wanted = rows[reader].facts.reads;
        let earlier = (0..reader).rev().chain((reader..rows.len()).rev());
        let supplying = earlier.filter(|&from| {
            let supplies = wanted.overlaps(rows[from].facts.writes);
            wanted = wanted.without(rows[from].facts.writes);
            supplies
        });
        supplying.map(|from| Input { from, carried: from >= reader, delay: i64::MAX }).collect()
    };
    (0..rows.len()).map(of).collect()
}

/// The inputs that the simulation waited for, each with the least delay that it was seen to have,
/// and the latencies. A move that takes no time has the times of what it hands on.
fn timed_inputs(rows: &[&Instruction], simulation: &Simulation) -> (Vec<Vec<Input>>, Vec<i64>) {
    let mut inputs = writers(rows);
    let mut latencies: Vec<i64> = simulation.latencies.iter().map(|&it| it.into()).collect();
    let mut timeline = simulation.timeline.clone();
    for step in 0..timeline.len() {
        let at = step % rows.len();
        let step_of = |input: &Input| {
            (step - at + input.from).checked_sub(if input.carried { rows.len() } else { 0 })
        };
        let is_free = rows[at].facts.operation == Operation::Move && simulation.latencies[at] == 0;
        if let ([input], true) = (inputs[at].as_slice(), is_free)
            && let Some(source) = step_of(input)
        {
            let issued = timeline[source].issued;
            (timeline[step].ready, timeline[step].issued) = (issued, issued);
            latencies[at] = latencies[input.from];
        }
        for input in &mut inputs[at] {
            if let Some(source) = step_of(input) {
                let waited = i64::from(timeline[step].ready) - i64::from(timeline[source].issued);
                input.delay = input.delay.min(waited);
            }
        }
    }
    for inputs in &mut inputs {
        // What was ready before its input had started does not depend on that, as in `xor a,a`.
        inputs.retain(|input| (0..i64::MAX).contains(&input.delay));
        inputs.iter_mut().for_each(|input| input.delay = input.delay.min(latencies[input.from]));
    }
    (inputs, latencies)
}

/// The cycle with the most delay for each iteration, as its instructions with their inputs.
fn heaviest_cycle(inputs: &[Vec<Input>]) -> Vec<(usize, Input)> {
    let len = inputs.len();
    let source = |step: usize, input: &Input| {
        step - step % len + input.from - if input.carried { len } else { 0 }
    };
    // When each step could start at the earliest, if it hangs on the first iteration, and by what.
    let mut starts: Vec<Option<(i64, Option<Input>)>> = vec![Some((0, None)); len];
    for step in len..len * ITERATIONS {
        let after =
            |input: &Input| Some((starts[source(step, input)]?.0 + input.delay, Some(*input)));
        let latest = inputs[step % len].iter().filter_map(after).max_by_key(|start| start.0);
        starts.push(latest);
    }
    let last = (len * (ITERATIONS - 1)..len * ITERATIONS).filter(|&step| starts[step].is_some());
    let last = last.max_by_key(|&step| starts[step].map(|start| start.0));
    let waits = |step: usize| Some((step, starts[step]?.1?));
    let trail = std::iter::successors(last.and_then(waits), |(step, by)| waits(source(*step, by)));
    // The end of the trail may be a side branch.
    let (mut cycle, mut place) = (Vec::new(), vec![None; len]);
    for (step, input) in trail.skip_while(|(step, _)| step / len > ITERATIONS / 2) {
        if let Some(start) = place[step % len].replace(cycle.len()) {
            return cycle.split_off(start);
        }
        cycle.push((step % len, input));
    }
    Vec::new()
}
