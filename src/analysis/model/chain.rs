//! Finds the longest loop-carried chain of dependencies.
//!
//! The decoder says which instruction reads which result, and llvm-mca's timeline says how long it
//! waited for that result. Latencies alone would mislead: an add from memory needs its register
//! late, and a load that updates its base register does so early.

use super::simulation::Simulation;
use crate::isa::{Instruction, Operation};

/// Chains are followed for this many iterations, so that the longest one clearly outgrows the rest.
const ITERATIONS: usize = 128;

/// A result that an instruction waits for.
#[derive(Clone, Copy)]
struct Input {
    /// The position on the hot path of the instruction that produces the result.
    from: usize,
    /// Whether the result comes from the previous iteration.
    carried: bool,
    /// The cycles from the start of the producer to the start of the reader.
    delay: i64,
}

/// Returns the chain's cycles per iteration, and the cycles that each of `rows` adds to the chain.
/// A row that is not on the chain has `None`.
pub fn longest(rows: &[&Instruction], simulation: &Simulation) -> (f64, Vec<Option<u32>>) {
    let (inputs, latencies) = timed_inputs(rows, simulation);
    let cycle = heaviest_cycle(&inputs);
    let span = cycle.iter().filter(|(_, input)| input.carried).count().max(1);
    let cycles = cycle.iter().map(|(_, input)| input.delay).sum::<i64>() as f64 / span as f64;
    // An instruction's share is the time from its input's result to its own result, like a latency.
    // If any such time is negative, the times from start to start are used instead.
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

/// For each instruction, the last writers of the registers that it reads. A writer may be in the
/// previous iteration.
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

/// Returns the inputs that each instruction waited for in the simulation, each with its smallest
/// delay, and the latency of each instruction. An eliminated move takes the times of its input.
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
        if is_free
            && let [input] = inputs[at].as_slice()
            && let Some(source) = step_of(input)
        {
            let issued = timeline[source].issued;
            timeline[step].ready = issued;
            timeline[step].issued = issued;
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
        // An instruction that was ready before its input started does not depend on it: `xor a,a`.
        inputs.retain(|input| (0..i64::MAX).contains(&input.delay));
        inputs.iter_mut().for_each(|input| input.delay = input.delay.min(latencies[input.from]));
    }
    (inputs, latencies)
}

/// The dependency cycle with the most delay per iteration. Each item is an instruction and the
/// input that it waits for.
fn heaviest_cycle(inputs: &[Vec<Input>]) -> Vec<(usize, Input)> {
    let len = inputs.len();
    let source = |step: usize, input: &Input| {
        step - step % len + input.from - if input.carried { len } else { 0 }
    };
    // A step is one instruction in one iteration. For each step that depends on the first
    // iteration, this has its earliest start and the input that arrives last.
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
    // The last iterations of the trail may lead away from the cycle, so they are skipped.
    let mut cycle = Vec::new();
    let mut seen_at = vec![None; len];
    for (step, input) in trail.skip_while(|(step, _)| step / len > ITERATIONS / 2) {
        if let Some(start) = seen_at[step % len].replace(cycle.len()) {
            return cycle.split_off(start);
        }
        cycle.push((step % len, input));
    }
    Vec::new()
}
