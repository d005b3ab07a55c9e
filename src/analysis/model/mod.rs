//! Estimates the cycles of a loop's hot path with llvm-mca, and says what limits them. The figures
//! come from a model in which every load hits L1 and every branch is predicted, so they are a floor.

mod chain;
mod llvm;
mod path;
mod simulation;
mod stalls;
mod stored;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustc_hash::FxHashMap;

use super::{Annotation, LoopId};
use crate::isa::fusion::Core;
use crate::isa::{self, Flow, Instruction, MachineCode, Operation, Reload};
use crate::model::{Diagnostic, Machine, Offset};
use crate::query::Weight;
use crate::store::SharedSort;
use crate::work::parallel;
use llvm::{Failure, Llvm, SimulationInput};
use simulation::Simulation;
pub use stalls::{Cause, Stall};

/// Only this many of a function's loops get a model, the hottest first.
const MAX_LOOPS_PER_FUNCTION: usize = 20;
const MAX_PATH_LENGTH: usize = 2000;
/// A limit is named as the bound only if it accounts for this share of the cycles.
const MIN_SHARE_OF_BOUND: f64 = 0.75;
/// A greater share of a loop's samples after one load is never put down to the latency of a hit.
const MAX_SHARE_OF_HIT: f64 = 0.5;

#[derive(Debug)]
pub struct Model {
    /// The program and its version: `llvm-mca 19`.
    pub tool: String,
    /// Whether the figures came with a demo, and llvm-mca was not run here.
    pub is_stored: bool,
    pub core: &'static Core,
    /// The value of `-mcpu` that was used. It may be that of a similar core.
    pub cpu: &'static str,
    /// Cycles per iteration in the steady state. The other cycle counts are per iteration too.
    pub cycles: f64,
    pub bound: Bound,
    /// The cycles that the ports and the width of the core would need if there were no dependencies.
    pub port_cycles: f64,
    /// The ports that limit `port_cycles`. Empty if the width of the core is the limit.
    pub busiest: Vec<String>,
    /// The cycles that the longest loop-carried chain would need if there were unlimited ports.
    pub chain_cycles: f64,
    /// A store on that chain, and the load that reads it back.
    pub chain_through_memory: Option<(Offset, Offset)>,
    /// The hot path without its calls, in order of offset.
    pub path: Vec<Step>,
    pub left_out: LeftOut,
    pub doubts: Vec<Doubt>,
    /// What the samples suggest beyond the model, the largest first.
    pub stalls: Vec<Stall>,
}

/// What the figure does not cover. Percentages are of the loop's time with its callees.
#[derive(Clone, Copy, Debug)]
pub struct LeftOut {
    /// The number of calls on the hot path.
    pub calls: usize,
    /// The number of inner loops on the hot path, each of which counts for one iteration.
    pub inner_loops: usize,
    /// `None` without call chains.
    pub callees_percent: Option<f64>,
    pub inner_loops_percent: f64,
    /// The loop's own instructions that are not on the hot path.
    pub other_paths_percent: f64,
}

impl LeftOut {
    /// Whether the figure is for only a part of a typical iteration.
    pub fn is_on_path(self) -> bool {
        self.calls + self.inner_loops > 0
    }

    pub fn percent(self) -> f64 {
        self.callees_percent.unwrap_or(0.0) + self.inner_loops_percent + self.other_paths_percent
    }

    fn new(annotation: &Annotation, id: LoopId, path: &[usize]) -> Self {
        let Annotation { code, weights, view, .. } = annotation;
        let callees = code.callees_of_loop(view, id);
        let all = weights.loops[id] + callees.unwrap_or_default();
        let own = code.loops.self_weights(&weights.blocks)[id].percent_of(all);
        let is_own = |&&index: &&usize| code.loops_around(index).next() == Some(id);
        let on_path = path.iter().filter(is_own).map(|&index| weights.instructions[index]);
        let count = |is: &dyn Fn(usize) -> bool| path.iter().filter(|&&index| is(index)).count();
        Self {
            calls: count(&|index| code.instructions[index].flow == Flow::Call),
            inner_loops: count(&|index| code.loop_at(index).is_some_and(|inner| inner != id)),
            callees_percent: callees.map(|callees| callees.percent_of(all)),
            inner_loops_percent: weights.loops[id].percent_of(all) - own,
            other_paths_percent: own - on_path.sum::<Weight>().percent_of(all),
        }
    }
}

/// Something on the hot path that the model is known to get wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Atomic,
    Barrier,
    Divide,
    /// An integer passes from one iteration to the next through memory, which may take no time.
    FreeReload,
    /// The bounding chain waits for a load that may miss the cache. The samples cannot show whether
    /// it does, because they pile up after that load either way.
    ChainedLoad,
    /// The samples pile up after a load that steps through an array, as they would without misses.
    ShortStream,
    Load,
}

/// One instruction on the hot path.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub offset: Offset,
    pub latency: u32,
    /// The cycles that the instruction adds to the longest chain. `None` if it is not on that chain.
    pub chain: Option<u32>,
}

/// What limits a loop's speed in the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Chain,
    Ports,
    /// Neither accounts for the cycles. The iterations are independent, but too few of them overlap.
    Neither,
}

impl Model {
    pub fn step_at(&self, offset: Offset) -> Option<Step> {
        Some(self.path[self.path.binary_search_by_key(&offset, |step| step.offset).ok()?])
    }
}

/// Why a loop has no model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoModel {
    /// The loop closes through a jump whose targets are unknown.
    NoPath,
    TooLong,
    /// A problem that the user can fix, such as a missing llvm-mca.
    Problem(Diagnostic),
}

pub type ModelResult = Result<Arc<Model>, NoModel>;

/// Runs llvm-mca and caches its answers. Clones share the cache.
#[derive(Clone, Default)]
pub struct Modeller(Arc<ModelCache>);

type Answer = Result<Arc<Simulation>, Diagnostic>;

#[derive(Default)]
struct ModelCache {
    installed: OnceLock<Vec<Llvm>>,
    answers: Mutex<FxHashMap<SimulationInput, Answer>>,
    /// Set once LLVM has timed out, so that we do not wait for it again.
    hung: OnceLock<Diagnostic>,
}

impl Modeller {
    pub(super) fn models(&self, annotation: &Annotation) -> FxHashMap<LoopId, ModelResult> {
        let mut loops = annotation.weights.loops_by_heat(&annotation.code);
        loops.truncate(MAX_LOOPS_PER_FUNCTION);
        let models = self.model_all(&Vec::from_iter(loops.iter().map(|&id| (annotation, id))));
        loops.into_iter().zip(models).collect()
    }

    pub(super) fn model_all(&self, loops: &[(&Annotation, LoopId)]) -> Vec<ModelResult> {
        let paths =
            Vec::from_iter(loops.iter().map(|&(annotation, id)| HotPath::of(annotation, id)));
        let unanswered = paths.iter().zip(loops).filter_map(|(path, (annotation, _))| {
            let input = &path.as_ref().ok()?.input;
            self.known(input, annotation.options.stored_models).is_none().then_some(input)
        });
        self.simulate_together(unanswered.collect());
        parallel::collect(loops.len(), 1, |index| {
            let (annotation, id) = loops[index];
            self.model(annotation, id, paths[index].as_ref().map_err(NoModel::clone)?)
        })
    }

    fn model(&self, annotation: &Annotation, id: LoopId, hot_path: &HotPath) -> ModelResult {
        let &HotPath { instructions: ref path, machine, core, ref input } = hot_path;
        let code = &annotation.code;
        let rows = Vec::from_iter(path.iter().map(|&index| &code.instructions[index]));
        let simulation =
            self.answer(input, annotation.options.stored_models).map_err(NoModel::Problem)?;

        let address = code.function_ref.address;
        let read = &|_, _| None;
        let bytes =
            MachineCode { machine, address, bytes: &code.bytes, modes: &[], executed: &[], read };
        let memory = isa::loop_memory(&bytes, &Vec::from_iter(rows.iter().map(|row| row.offset)));
        let is_free = |reload: &Reload| reload.is_integer && core.may_rename_memory();
        let chain = chain::longest(&rows, &simulation, machine, &memory.reloads, is_free);
        let left_out = LeftOut::new(annotation, id, path);

        let port_cycles = simulation.port_cycles;
        let any = |is: &dyn Fn(&Instruction) -> bool| rows.iter().any(|row| is(row));
        // The simulation has no chains through memory. It may have false ones through a register that
        // a call would overwrite, through the stack pointer, or through a copy.
        let has_false_chains = left_out.calls > 0
            || any(&|it| it.facts.writes.overlaps(isa::stack_pointer(machine)))
            || chain.has_stale_copy;
        let cycles =
            if has_false_chains { port_cycles } else { simulation.cycles }.max(chain.cycles);
        let bound = match chain.cycles.max(port_cycles) {
            limit if limit < MIN_SHARE_OF_BOUND * cycles => Bound::Neither,
            _ if chain.cycles > port_cycles => Bound::Chain,
            _ => Bound::Ports,
        };

        let hits_cache = |at: usize| {
            rows[at].on_stack
                || memory.invariant_loads.contains(&at)
                || memory.reloads.iter().any(|reload| reload.load == at || reload.store == at)
        };
        let is_chained_load =
            |at: usize| bound == Bound::Chain && rows[at].facts.loads && chain.waits_in_full(at);
        // The samples also pile up after a slow link of the chain. In a long chain, a load that hits
        // the cache can hold up a link for its latency.
        let may_be_hit = |at: usize| {
            let weights = &annotation.weights;
            let after = weights.instructions.get(path[at] + 1).copied().unwrap_or_default();
            let share_of_hit = (f64::from(chain.latencies[at]) / cycles).min(MAX_SHARE_OF_HIT);
            after.percent_of(weights.loops[id]) <= 100.0 * share_of_hit
        };
        let is_slow_link = |at: usize| {
            bound == Bound::Chain && chain.shares[at].is_some_and(|it| it > 2 || may_be_hit(at))
        };
        let is_short_store =
            |at: usize| !rows[at].facts.loads && rows.len() <= stalls::MAX_SHORT_PATH;
        let is_explained = |at: usize| {
            hits_cache(at) || is_chained_load(at) || is_slow_link(at) || is_short_store(at)
        };
        let stalls_without = |is_cleared: &dyn Fn(usize) -> bool| {
            stalls::find(annotation, id, |index| {
                path.iter().position(|&it| it == index).is_some_and(is_cleared)
            })
        };
        let stalls = stalls_without(&|at| is_explained(at) || stalls::is_short_stream(&rows, at));
        let doubts = [
            (Doubt::Atomic, any(&|it| it.facts.atomic)),
            (Doubt::Barrier, any(&|it| it.facts.operation == Operation::Barrier)),
            (Doubt::Divide, any(&|it| it.facts.operation == Operation::Divide)),
            (Doubt::FreeReload, memory.reloads.iter().any(|it| it.distance > 0 && is_free(it))),
            (Doubt::ChainedLoad, (0..rows.len()).any(|at| is_chained_load(at) && !hits_cache(at))),
            (Doubt::ShortStream, stalls.is_empty() && !stalls_without(&is_explained).is_empty()),
            (Doubt::Load, any(&|it| it.facts.loads && !it.on_stack)),
        ];
        let step = |at: usize| Step {
            offset: rows[at].offset,
            latency: chain.latencies[at],
            chain: chain.shares[at],
        };
        let steps = (0..rows.len()).filter(|&at| rows[at].flow != Flow::Call).map(step);
        let mut steps = Vec::from_iter(steps);
        steps.shared_sort_by_key(|step| step.offset);
        Ok(Arc::new(Model {
            tool: simulation.tool.clone(),
            is_stored: simulation.is_stored,
            core,
            cpu: simulation.cpu,
            cycles,
            bound,
            port_cycles,
            busiest: simulation.busiest.clone(),
            chain_cycles: chain.cycles,
            chain_through_memory: chain
                .reload
                .map(|(store, load)| (rows[store].offset, rows[load].offset)),
            path: steps,
            left_out,
            doubts: doubts
                .into_iter()
                .filter_map(|(doubt, holds)| holds.then_some(doubt))
                .collect(),
            stalls,
        }))
    }

    fn answers(&self) -> MutexGuard<'_, FxHashMap<SimulationInput, Answer>> {
        self.0.answers.lock().expect("a look-up does not panic")
    }

    /// The answer, if it takes no run of LLVM.
    fn known(&self, input: &SimulationInput, stored: &'static str) -> Option<Answer> {
        let cached = self.answers().get(input).cloned();
        cached
            .or_else(|| Some(Ok(Arc::new(stored::find(stored, input)?))))
            .or_else(|| self.0.hung.get().cloned().map(Err))
    }

    /// Caches the answers for all `inputs` that are for the same core as the first. If LLVM fails on
    /// one of them, each half is tried, so that the others still share their runs.
    fn simulate_together(&self, mut inputs: Vec<&SimulationInput>) {
        let Some(&first) = inputs.first().filter(|_| self.0.hung.get().is_none()) else { return };
        inputs.retain(|it| (it.triple, it.core) == (first.triple, first.core));
        let installed = self.0.installed.get_or_init(Llvm::installed);
        match llvm::simulate(installed, &inputs) {
            Ok(all) => {
                let answers = all.into_iter().map(|simulation| Ok(Arc::new(simulation)));
                self.answers().extend(inputs.into_iter().cloned().zip(answers));
            }
            Err(failure @ Failure::TimedOut(..)) => {
                _ = self.0.hung.set(failure.explain(installed, first))
            }
            Err(Failure::Refused(..)) if inputs.len() > 1 => {
                let second_half = inputs.split_off(inputs.len() / 2);
                parallel::join(
                    || self.simulate_together(inputs),
                    || self.simulate_together(second_half),
                );
            }
            Err(failure) => {
                let problem = failure.explain(installed, first);
                self.answers()
                    .extend(inputs.into_iter().map(|it| (it.clone(), Err(problem.clone()))));
            }
        }
    }

    fn answer(&self, input: &SimulationInput, stored: &'static str) -> Answer {
        self.known(input, stored).unwrap_or_else(|| {
            self.simulate_together(vec![input]);
            self.known(input, stored)
                .expect("a simulation leaves an answer, or notes that LLVM hangs")
        })
    }
}

/// A loop's hot path, and what to ask llvm-mca about it.
struct HotPath {
    instructions: Vec<usize>,
    machine: Machine,
    core: &'static Core,
    input: SimulationInput,
}

impl HotPath {
    fn of(annotation: &Annotation, id: LoopId) -> Result<Self, NoModel> {
        let code = &annotation.code;
        let path = path::hot_path(code, &annotation.weights, id).ok_or(NoModel::NoPath)?;
        if path.len() > MAX_PATH_LENGTH {
            return Err(NoModel::TooLong);
        }
        let (machine, triple, core) = target(annotation).map_err(NoModel::Problem)?;
        // llvm-mca gives a call 100 cycles, so calls are not simulated.
        let simulated = path.iter().filter(|&&index| code.instructions[index].flow != Flow::Call);
        let instructions = simulated.map(|&index| code.bytes_of(index).to_vec()).collect();
        let cpus = core.llvm_models().collect();
        let input = SimulationInput { triple, core: core.name, cpus, instructions };
        Ok(Self { instructions: path, machine, core, input })
    }
}

/// The machine, LLVM's triple for it, and the core to model.
fn target(annotation: &Annotation) -> Result<(Machine, &'static str, &'static Core), Diagnostic> {
    let code = &annotation.code;
    let name = || code.machine.map_or_else(|| "this".into(), isa::name);
    let (machine, triple) = (code.machine.zip(code.machine.and_then(isa::llvm::triple)))
        .ok_or_else(|| Diagnostic::new(format!("jittui has no model for {} code", name())))?;
    if code.bytes.is_empty() {
        return Err(Diagnostic::new("the model needs the code's bytes, and the log has only text")
            .with_remedy("record with `jittui record`, or write the log without hsdis"));
    }
    let core = annotation.fusion.core.ok_or_else(|| {
        Diagnostic::new(format!("it is unknown which core ran this {} code", name()))
            .with_remedy("name one for the model with --cpuid")
    })?;
    if core.llvm_models().next().is_none() {
        let cause = format!("llvm-mca has no model for this core ({})", core.name);
        return Err(Diagnostic::new(cause).with_remedy("name a similar one with --cpuid"));
    }
    Ok((machine, triple, core))
}

impl PartialEq for Modeller {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Modeller {}

impl fmt::Debug for Modeller {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Modeller")
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_tool_that_hangs_is_given_up_and_not_run_again() {
        let folder = tempfile::tempdir().unwrap();
        let tool = folder.path().join("llvm-mc");
        let hangs = "#!/bin/sh\nexec sleep 600\n";
        // A child of another test may hold a file that this process has written, and then it cannot run.
        let mut write = std::process::Command::new("sh");
        write.args(["-c", r#"printf %s "$1" >"$2""#, "sh", hangs]).arg(&tool).status().unwrap();
        std::fs::set_permissions(&tool, std::fs::Permissions::from_mode(0o755)).unwrap();
        let llvm = Llvm::new(tool.clone(), tool.clone(), 17, Duration::from_millis(20));
        let modeller =
            Modeller(Arc::new(ModelCache { installed: vec![llvm].into(), ..Default::default() }));
        for byte in [0x90, 0xc3] {
            let instructions = vec![vec![byte]];
            let input = SimulationInput {
                triple: "x86_64",
                core: "Zen 3",
                cpus: vec!["znver3"],
                instructions,
            };
            let cause = modeller.answer(&input, "").unwrap_err().cause;
            assert_eq!(cause, format!("{} gave no answer in 0.02 s", tool.display()));
            _ = std::fs::remove_file(&tool);
        }
    }
}
