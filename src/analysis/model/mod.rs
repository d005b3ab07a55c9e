//! Estimates the cycles of a loop's hot path with llvm-mca. The figures come from a model, and are
//! not measured.

mod chain;
mod llvm;
mod path;
mod simulation;
mod stored;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;

use super::{Annotation, LoopId};
use crate::isa::{self, Flow, Instruction, Operation};
use crate::model::{Diagnostic, Offset};
use crate::query::Weight;
use crate::work::parallel;
use llvm::{Failure, Llvm, SimulationInput};
use simulation::Simulation;

/// Only this many of a function's loops get a model, the hottest first.
const MAX_LOOPS_PER_FUNCTION: usize = 20;
const MAX_PATH_LENGTH: usize = 2000;

#[derive(Debug)]
pub struct Model {
    /// The program and its version: `llvm-mca 19`.
    pub tool: String,
    /// Whether the figures came with a demo, and llvm-mca was not run here.
    pub is_stored: bool,
    /// The value of `-mcpu` that was used.
    pub cpu: &'static str,
    /// Cycles per iteration in the steady state. The other cycle counts are per iteration too.
    pub cycles: f64,
    /// The cycles that the ports and the width of the core would need if there were no
    /// dependencies.
    pub port_cycles: f64,
    /// The ports that limit `port_cycles`. Empty if the width of the core is the limit.
    pub busiest: Vec<String>,
    /// The cycles that the longest loop-carried chain would need if there were unlimited ports.
    pub chain_cycles: f64,
    /// The hot path, in order of offset.
    pub path: Vec<Step>,
    /// The percentage of the loop's samples that lie on the path. `None` if the loop has no
    /// samples.
    pub coverage: Option<f64>,
    pub doubts: Vec<Doubt>,
}

/// Something on the hot path that the model is known to get wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Atomic,
    Divide,
    /// The path both stores to the stack and loads from it.
    Reload,
    Load,
}

impl Doubt {
    fn about(path: &[&Instruction]) -> Vec<Self> {
        let any = |is: fn(&Instruction) -> bool| path.iter().any(|row| is(row));
        let reloads =
            any(|it| it.on_stack && it.facts.stores) && any(|it| it.on_stack && it.facts.loads);
        let doubts = [
            any(|it| it.facts.atomic).then_some(Self::Atomic),
            any(|it| it.facts.operation == Operation::Divide).then_some(Self::Divide),
            reloads.then_some(Self::Reload),
            any(|it| it.facts.loads && !it.on_stack).then_some(Self::Load),
        ];
        doubts.into_iter().flatten().collect()
    }
}

/// One instruction on the hot path.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub offset: Offset,
    pub latency: u32,
    /// The cycles that the instruction adds to the longest chain. `None` if it is not on that
    /// chain.
    pub chain: Option<u32>,
}

/// What limits a loop's speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    Chain,
    Ports,
}

impl Model {
    pub fn bound(&self) -> Bound {
        if self.chain_cycles > self.port_cycles { Bound::Chain } else { Bound::Ports }
    }

    pub fn step_at(&self, offset: Offset) -> Option<Step> {
        Some(self.path[self.path.binary_search_by_key(&offset, |step| step.offset).ok()?])
    }
}

/// Why a loop has no model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoModel {
    Call,
    InnerLoop,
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

#[derive(Default)]
struct ModelCache {
    installed: OnceLock<Vec<Llvm>>,
    answers: Mutex<FxHashMap<SimulationInput, Result<Arc<Simulation>, Diagnostic>>>,
    /// Set once LLVM has timed out, so that we do not wait for it again.
    hung: OnceLock<Diagnostic>,
}

impl Modeller {
    pub(super) fn models(&self, annotation: &Annotation) -> FxHashMap<LoopId, ModelResult> {
        let mut loops = annotation.weights.loops_by_heat(&annotation.code);
        loops.truncate(MAX_LOOPS_PER_FUNCTION);
        parallel::map(&loops, |&id| (id, self.model(annotation, id))).into_iter().collect()
    }

    pub(super) fn model(&self, annotation: &Annotation, id: LoopId) -> ModelResult {
        let code = &annotation.code;
        let weights = &annotation.weights;
        let path = path::hot_path(code, weights, id).ok_or(NoModel::NoPath)?;
        if path.iter().any(|&index| code.loops_around(index).next() != Some(id)) {
            return Err(NoModel::InnerLoop);
        } else if path.iter().any(|&index| code.instructions[index].flow == Flow::Call) {
            return Err(NoModel::Call);
        } else if path.len() > MAX_PATH_LENGTH {
            return Err(NoModel::TooLong);
        }
        let simulation = simulation_input(annotation, &path)
            .and_then(|input| self.answer(input, annotation.options.stored_models))
            .map_err(NoModel::Problem)?;
        let rows: Vec<_> = path.iter().map(|&index| &code.instructions[index]).collect();
        let (chain_cycles, chain) = chain::longest(&rows, &simulation);
        let on_path: Weight = path.iter().map(|&index| weights.instructions[index]).sum();
        let step = |at: usize| Step {
            offset: rows[at].offset,
            latency: simulation.latencies[at],
            chain: chain[at],
        };
        let mut path: Vec<_> = (0..rows.len()).map(step).collect();
        path.sort_unstable_by_key(|step| step.offset);
        Ok(Arc::new(Model {
            tool: simulation.tool.clone(),
            is_stored: simulation.is_stored,
            cpu: simulation.cpu,
            cycles: simulation.cycles,
            port_cycles: simulation.port_cycles,
            busiest: simulation.busiest.clone(),
            chain_cycles,
            path,
            doubts: Doubt::about(&rows),
            coverage: Some(weights.loops[id])
                .filter(|all| !all.is_zero())
                .map(|all| on_path.percent_of(all)),
        }))
    }

    fn answer(
        &self,
        input: SimulationInput,
        stored: &'static str,
    ) -> Result<Arc<Simulation>, Diagnostic> {
        let answers = || self.0.answers.lock().expect("a look-up does not panic");
        if let Some(known) = answers().get(&input) {
            return known.clone();
        } else if let Some(stored) = stored::find(stored, &input) {
            return Ok(Arc::new(stored));
        } else if let Some(hung) = self.0.hung.get() {
            return Err(hung.clone());
        }
        let installed = self.0.installed.get_or_init(Llvm::installed);
        let answer = llvm::simulate(installed, &input).map(Arc::new).map_err(|failure| {
            let problem = failure.explain(installed, &input);
            match failure {
                Failure::TimedOut(_) => self.0.hung.get_or_init(|| problem).clone(),
                _ => problem,
            }
        });
        answers().insert(input, answer.clone());
        answer
    }
}

fn simulation_input(
    annotation: &Annotation,
    path: &[usize],
) -> Result<SimulationInput, Diagnostic> {
    let code = &annotation.code;
    let name = || code.machine.map_or_else(|| "this".into(), isa::name);
    let triple = code.machine.and_then(isa::llvm::triple);
    let triple = triple
        .ok_or_else(|| Diagnostic::new(format!("jittui has no model for {} code", name())))?;
    if code.bytes.is_empty() {
        return Err(Diagnostic::new("the model needs the code's bytes, and the log has only text")
            .with_remedy("record with `jittui record`, or write the log without hsdis"));
    }
    let core = annotation.fusion.core.ok_or_else(|| {
        Diagnostic::new(format!("it is unknown which core ran this {} code", name()))
            .with_remedy("name one for the model with --cpuid")
    })?;
    let cpus = core.llvm_names;
    if cpus.is_empty() {
        let cause = format!("llvm-mca has no model for this core ({})", core.name);
        return Err(Diagnostic::new(cause).with_remedy("name a similar one with --cpuid"));
    }
    let instructions = path.iter().map(|&index| code.bytes_of(index).to_vec()).collect();
    Ok(SimulationInput { triple, core: core.name, cpus, instructions })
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
