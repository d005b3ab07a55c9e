//! Finds the longest loop-carried chain of dependencies, through registers and through memory.
//!
//! The decoder says which instruction reads which result, and llvm-mca's timeline says how long it
//! waited for that result. Latencies alone would mislead: an add from memory needs its register
//! late, and a load that updates its base register does so early. llvm-mca assumes that no load
//! reads what a store wrote, so we add those links, each at the latency of a load from L1.

use super::simulation::{Simulation, Times};
use crate::isa::{Flow, Instruction, MAX_RELOAD_DISTANCE, Operation, Registers, Reload};

/// Chains are followed for this many iterations, so that the longest one clearly outgrows the rest.
const ITERATIONS: usize = 128;
/// The part of a load's latency that memory renaming saves.
const L1_LATENCY: i64 = 4;

/// Everything is by position on the hot path.
pub struct Chain {
    pub cycles: f64,
    /// The cycles that each instruction adds to the chain. `None` if it is not on the chain.
    pub shares: Vec<Option<u32>>,
    /// As llvm-mca gives them, and 0 for a call.
    pub latencies: Vec<u32>,
    /// A store on the chain, and the load that reads it back.
    pub reload: Option<(usize, usize)>,
}

impl Chain {
    /// Whether the chain has the instruction's whole latency. An add from memory whose address is
    /// not on the chain adds only a part.
    pub fn waits_in_full(&self, at: usize) -> bool {
        self.shares[at].is_some_and(|share| share >= self.latencies[at])
    }
}

/// A result that an instruction waits for.
#[derive(Clone, Copy)]
struct Input {
    /// The position on the hot path of the instruction that produces the result.
    from: usize,
    /// How many iterations earlier the result was produced.
    distance: usize,
    /// The cycles from the start of the producer to the start of the reader.
    delay: i64,
    is_reload: bool,
}

/// `simulation` covers `rows` without their calls. A call ends every chain, except in the
/// `preserved` registers and in memory. `is_free` says which of the `reloads` take no time.
pub fn longest(
    rows: &[&Instruction],
    simulation: &Simulation,
    preserved: Registers,
    reloads: &[Reload],
    is_free: impl Fn(&Reload) -> bool,
) -> Chain {
    let stated = with_calls(rows, &simulation.latencies, 0);
    let timeline = with_calls(rows, &simulation.timeline, Times { ready: 0, issued: 0 });
    let mut latencies: Vec<i64> = stated.iter().map(|&latency| latency.into()).collect();
    let mut inputs = timed_inputs(rows, preserved, timeline, &mut latencies);
    for reload in reloads {
        let &Reload { store, load, distance, .. } = reload;
        // An instruction that modifies memory has the new value only just before it ends.
        let stored = if rows[store].facts.loads { latencies[store] - 1 } else { 0 };
        let saved = if is_free(reload) { latencies[load].min(L1_LATENCY) } else { 0 };
        inputs[load].push(Input { from: store, distance, delay: stored - saved, is_reload: true });
    }
    let cycle = heaviest_cycle(&inputs);
    let span = cycle.iter().map(|(_, input)| input.distance).sum::<usize>().max(1);
    let delay = cycle.iter().map(|(_, input)| input.delay).sum::<i64>().max(0);
    // An instruction's share is the time from its input's result to its own result, like a latency.
    // If any such time is negative, the times from start to start are used instead.
    let to_result = |&(at, input): &(usize, Input)| {
        Some((at, u32::try_from(input.delay + latencies[at] - latencies[input.from]).ok()?))
    };
    let to_start = |&(_, input): &(usize, Input)| (input.from, input.delay.max(0) as u32);
    let links: Option<Vec<_>> = cycle.iter().map(to_result).collect();
    let mut shares = vec![None; rows.len()];
    for (at, cycles) in links.unwrap_or_else(|| cycle.iter().map(to_start).collect()) {
        shares[at] = Some(cycles);
    }
    let reloads = cycle.iter().filter(|(_, input)| input.is_reload);
    let reload =
        reloads.max_by_key(|(_, input)| input.distance).map(|&(at, input)| (input.from, at));
    Chain { cycles: delay as f64 / span as f64, shares, latencies: stated, reload }
}

/// Spreads `values`, which cover some iterations of `rows` without their calls, over all the rows.
fn with_calls<T: Copy>(rows: &[&Instruction], values: &[T], of_call: T) -> Vec<T> {
    let per_iteration = rows.iter().filter(|row| row.flow != Flow::Call).count().max(1);
    let all_rows = rows.iter().cycle().take(values.len() / per_iteration * rows.len());
    let mut values = values.iter().copied();
    all_rows
        .map_while(|row| if row.flow == Flow::Call { Some(of_call) } else { values.next() })
        .collect()
}

/// For each instruction, the last writers of the registers that it reads. A writer may be in the
/// previous iteration.
fn writers(rows: &[&Instruction], preserved: Registers) -> Vec<Vec<Input>> {
    let of = |reader: usize| {
        let is_call = |at: usize| rows[at].flow == Flow::Call;
        let mut wanted =
            if is_call(reader) { Registers::default() } else { rows[reader].facts.reads };
        let mut inputs = Vec::new();
        for from in (0..reader).rev().chain((reader..rows.len()).rev()) {
            if is_call(from) {
                wanted = wanted.shared_with(preserved);
            } else if wanted.overlaps(rows[from].facts.writes) {
                wanted = wanted.without(rows[from].facts.writes);
                let distance = usize::from(from >= reader);
                inputs.push(Input { from, distance, delay: i64::MAX, is_reload: false });
            }
        }
        inputs
    };
    (0..rows.len()).map(of).collect()
}

/// Returns the inputs that each instruction waited for in the simulation, each with its smallest
/// delay. An eliminated move takes the times and the latency of its input.
fn timed_inputs(
    rows: &[&Instruction],
    preserved: Registers,
    mut timeline: Vec<Times>,
    latencies: &mut [i64],
) -> Vec<Vec<Input>> {
    let mut inputs = writers(rows, preserved);
    let is_eliminated =
        |at: usize| rows[at].facts.operation == Operation::Move && latencies[at] == 0;
    let is_eliminated = Vec::from_iter((0..rows.len()).map(is_eliminated));
    for step in 0..timeline.len() {
        let at = step % rows.len();
        let step_of =
            |input: &Input| (step - at + input.from).checked_sub(input.distance * rows.len());
        if is_eliminated[at]
            && let [input] = inputs[at].as_slice()
            && let Some(source) = step_of(input)
        {
            let issued = timeline[source].issued;
            timeline[step] = Times { ready: issued, issued };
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
    inputs
}

/// The dependency cycle with the most delay per iteration. Each item is an instruction and the
/// input that it waits for.
fn heaviest_cycle(inputs: &[Vec<Input>]) -> Vec<(usize, Input)> {
    let len = inputs.len();
    let source = |step: usize, input: &Input| step - step % len + input.from - input.distance * len;
    // A step is one instruction in one iteration. For each step that depends on the first
    // iterations, this has its earliest start and the input that arrives last.
    let mut starts: Vec<Option<(i64, Option<Input>)>> =
        vec![Some((0, None)); len * MAX_RELOAD_DISTANCE];
    for step in starts.len()..len * ITERATIONS {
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
