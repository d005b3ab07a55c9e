//! Finds the longest loop-carried chain of dependencies, through registers and through memory.
//!
//! The decoder says which instruction reads which result, and llvm-mca's timeline says how long it
//! waited for that result. Latencies alone would mislead: an add from memory needs its register
//! late, and a load that updates its base register does so early. llvm-mca assumes that no load
//! reads what a store wrote, so we add those links, each at the latency of a load from L1.

use super::simulation::{Simulation, Times};
use crate::isa::{self, Flow, Instruction, MAX_RELOAD_DISTANCE, Operation, Registers, Reload};
use crate::model::Machine;

/// Chains are followed for this many iterations, so that the longest one clearly outgrows the rest.
const ITERATIONS: usize = 128;
/// The part of a load's latency that memory renaming saves.
const L1_LATENCY: i64 = 4;
/// A value is followed back through this many moves. Registers that only rotate have no first one.
const MAX_MOVES_IN_A_ROW: usize = 8;

/// Everything is by position on the hot path.
pub struct Chain {
    pub cycles: f64,
    /// The cycles that each instruction adds to the chain. `None` if it is not on the chain.
    pub shares: Vec<Option<u32>>,
    /// As llvm-mca gives them, and 0 for a call.
    pub latencies: Vec<u32>,
    /// A store on the chain, and the load that reads it back.
    pub reload: Option<(usize, usize)>,
    /// Whether llvm-mca gets a dependency of this loop wrong, and so its cycles. See [`stale_copies`].
    pub has_stale_copy: bool,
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

/// `simulation` covers `rows` without their calls. A call ends every chain, except in the registers
/// that it preserves and in memory. `is_free` says which of the `reloads` take no time.
pub fn longest(
    rows: &[&Instruction],
    simulation: &Simulation,
    machine: Machine,
    reloads: &[Reload],
    is_free: impl Fn(&Reload) -> bool,
) -> Chain {
    let stated = with_calls(rows, &simulation.latencies, 0);
    let timeline = with_calls(rows, &simulation.timeline, Times { ready: 0, issued: 0 });
    let mut latencies: Vec<i64> = stated.iter().map(|&latency| latency.into()).collect();
    let (mut inputs, has_stale_copy) = timed_inputs(rows, machine, timeline, &mut latencies);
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
    Chain { cycles: delay as f64 / span as f64, shares, latencies: stated, reload, has_stale_copy }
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

/// The registers that each instruction waits for, each with its delay, and whether any of them is one
/// of the [`stale_copies`]. Those get their delay from the latencies, and the others from `timeline`.
fn timed_inputs(
    rows: &[&Instruction],
    machine: Machine,
    timeline: Vec<Times>,
    latencies: &mut [i64],
) -> (Vec<Vec<Input>>, bool) {
    let mut inputs = writers(rows, machine);
    let is_eliminated =
        |at: usize| rows[at].facts.operation == Operation::Move && latencies[at] == 0;
    let is_eliminated = Vec::from_iter((0..rows.len()).map(is_eliminated));
    let stale_copies = stale_copies(rows, &inputs, &is_eliminated);
    set_delays(&mut inputs, &is_eliminated, timeline, latencies);
    for &(reader, nth) in &stale_copies {
        let input = &mut inputs[reader][nth];
        let facts = &rows[reader].facts;
        let is_base = facts.base.is_some_and(|base| rows[input.from].facts.writes.contains(base));
        // An instruction with a memory operand needs its other registers only after the load.
        let early = if facts.loads && !is_base { latencies[reader] - 1 } else { 0 };
        input.delay = (latencies[input.from] - early.max(0)).max(0);
    }
    for inputs in &mut inputs {
        // An instruction that was ready before its input started does not depend on it: `xor a,a`.
        inputs.retain(|input| (0..i64::MAX).contains(&input.delay));
        inputs.iter_mut().for_each(|input| input.delay = input.delay.min(latencies[input.from]));
    }
    (inputs, !stale_copies.is_empty())
}

/// For each instruction, the last writers of the registers that it reads. A writer may be in the
/// previous iteration. The stack pointer is left out: a `push` does not wait for the load of a `pop`.
fn writers(rows: &[&Instruction], machine: Machine) -> Vec<Vec<Input>> {
    let preserved = isa::preserved_registers(machine);
    let stack_pointer = isa::stack_pointer(machine);
    let of = |reader: usize| {
        let is_call = |at: usize| rows[at].flow == Flow::Call;
        let reads = rows[reader].facts.reads.without(stack_pointer);
        let mut wanted = if is_call(reader) { Registers::default() } else { reads };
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

/// The inputs that llvm-mca takes from the wrong instruction, each as its reader and its index among
/// that reader's inputs.
///
/// llvm-mca makes the target of an eliminated move another name for its source, and keeps it so when
/// the source is overwritten. After `mov a,b; load a`, a reader of `b` then waits for the load.
fn stale_copies(
    rows: &[&Instruction],
    inputs: &[Vec<Input>],
    is_eliminated: &[bool],
) -> Vec<(usize, usize)> {
    let len = rows.len();
    let is_stale = |reader: usize, input: &Input| {
        let earlier = |&at: &usize| inputs[at].first().map(|input| input.from);
        let moves = std::iter::successors(Some(input.from), earlier).take(MAX_MOVES_IN_A_ROW);
        moves.take_while(|&at| is_eliminated[at]).any(|copy| {
            let between = (copy + 1..).map(|at| at % len).take_while(|&at| at != reader);
            { between }.any(|at| rows[at].facts.writes.overlaps(rows[copy].facts.reads))
        })
    };
    let all = (0..len).flat_map(|reader| (0..inputs[reader].len()).map(move |nth| (reader, nth)));
    all.filter(|&(reader, nth)| !is_eliminated[reader] && is_stale(reader, &inputs[reader][nth]))
        .collect()
}

/// Gives each input the smallest delay that it had in the simulation. An eliminated move takes the
/// times and the latency of its input.
fn set_delays(
    inputs: &mut [Vec<Input>],
    is_eliminated: &[bool],
    mut timeline: Vec<Times>,
    latencies: &mut [i64],
) {
    let len = inputs.len();
    for step in 0..timeline.len() {
        let at = step % len;
        let step_of = |input: &Input| (step - at + input.from).checked_sub(input.distance * len);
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
