//! A function's code together with its weights: all that a listing of it needs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Disassembly, Exit, Fusion, LoopId, ModelResult, Modeller, Sources, Weights};
use crate::ingest::{DataSymbol, Deopt, FunctionRef};
use crate::isa::Syntax;
use crate::isa::fusion::Core;
use crate::model::{Diagnostic, EventId, FunctionId};
use crate::query::{Accesses, View, Weight};

/// An exit is cold if it has less than this percentage of its function's weight.
const MAX_COLD_PERCENT: f64 = 1.0;

/// The options that affect analysis. A change to any of them needs a new [`Annotation`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AnalysisOptions {
    pub syntax: Syntax,
    /// The value of `--cpuid`, which overrides the recorded core.
    pub cpuid: Option<Arc<str>>,
    pub lines: bool,
    /// Whether to weigh the function's callers and callees, which takes a pass over all samples.
    pub calls: bool,
    pub all_events: bool,
    /// Whether global percentages count only the samples that pass the filter.
    pub relative: bool,
    /// Runs llvm-mca on the hot loops. `None` without `--model`.
    pub modeller: Option<Modeller>,
    /// The answers of llvm-mca that come with a demo.
    pub stored_models: &'static str,
}

pub struct Annotation {
    pub view: Arc<View>,
    pub options: AnalysisOptions,
    pub code: Arc<Disassembly>,
    pub fusion: Arc<Fusion>,
    pub sources: Option<Arc<Sources>>,
    /// The weights in the view's event.
    pub weights: Weights,
    /// The weights in each other event. Empty unless `options.all_events` is set.
    pub other_events: Vec<Weights>,
    pub models: FxHashMap<LoopId, ModelResult>,
    /// If the view's event has no sample in the function, the events that have some, and how many.
    pub samples_elsewhere: Vec<(EventId, u64)>,
    /// The deoptimisations in a JIT's log, each with the guard that fired if that is known.
    pub deopts: Vec<(Deopt, Option<usize>)>,
}

impl Annotation {
    pub fn new(view: Arc<View>, function_ref: FunctionRef, options: AnalysisOptions) -> Self {
        let code = Arc::new(Disassembly::new(&view, function_ref, options.syntax));
        Self::of(view, code, options, None)
    }

    pub fn of_function(view: &Arc<View>, id: FunctionId, options: &AnalysisOptions) -> Self {
        Self::new(view.clone(), view.recording().function_ref(id), options.clone())
    }

    /// Annotates the same function in another view: of the same recording, or of a later snapshot
    /// of it. The disassembly is reused if it is still valid.
    pub fn again(&self, view: Arc<View>, options: AnalysisOptions) -> Self {
        let same_recording = view.is_of_same_recording(&self.view);
        let earlier = &self.code.function_ref;
        let function_ref = if same_recording {
            earlier.clone()
        } else {
            view.recording().same_function_ref(earlier)
        };
        let same_function =
            (function_ref.function, function_ref.size) == (earlier.function, earlier.size);
        let is_valid = same_recording || same_function && self.code.is_valid_for(&view);
        if is_valid && options.syntax == self.code.syntax {
            Self::of(view, self.code.clone(), options, Some(self))
        } else {
            Self::new(view, function_ref, options)
        }
    }

    /// `earlier` is an annotation of the same `code`, whose fusion and sources can be reused.
    fn of(
        view: Arc<View>,
        code: Arc<Disassembly>,
        options: AnalysisOptions,
        earlier: Option<&Self>,
    ) -> Self {
        let core = core_of(&view, &code, &options);
        let fusion = earlier.map(|it| it.fusion.clone()).filter(|fusion| fusion.core == core);
        let sources = options.lines.then(|| {
            let read = || Arc::new(Sources::new(view.recording(), &code));
            earlier.and_then(|it| it.sources.clone()).unwrap_or_else(read)
        });
        let others = options.all_events.then(|| view.other_events()).into_iter().flatten();
        let weigh = |event| Weights::new(&view.of_event(event), &code, options.relative, false);
        let other_events = others.map(weigh).collect();
        let weights = Weights::new(&view, &code, options.relative, options.calls);
        let mut samples_elsewhere = Vec::new();
        if let Some(id) = code.function_ref.function
            && weights.function.is_zero()
        {
            let count_in = |event| (event, view.self_time_of(event).functions[id].samples);
            samples_elsewhere.extend(view.other_events().map(count_in).filter(|it| it.1 > 0));
        }
        let with_guard = |deopt| {
            let guard = code.guard_of(&deopt, view.recording());
            (deopt, guard)
        };
        let mut annotation = Self {
            deopts: view
                .recording()
                .deopts(&code.function_ref)
                .into_iter()
                .map(with_guard)
                .collect(),
            models: FxHashMap::default(),
            samples_elsewhere,
            fusion: fusion.unwrap_or_else(|| Arc::new(Fusion::new(&code, core))),
            sources,
            weights,
            other_events,
            view,
            options,
            code,
        };
        if let Some(modeller) = &annotation.options.modeller {
            annotation.models = modeller.models(&annotation);
        }
        annotation
    }

    /// The weights of each event that is shown, the view's event first. An ELF file or a jitdump
    /// that was opened without a recording has no events.
    pub fn events(&self) -> impl Iterator<Item = &Weights> {
        self.weights.event.map(|_| &self.weights).into_iter().chain(&self.other_events)
    }

    /// Says why there are no instructions, or why the instructions or their samples may be wrong.
    pub fn problems(&self) -> Vec<Diagnostic> {
        let code = &self.code;
        let stray = self.weights.stray_samples();
        let cut_short = (stray > 0
            && !code.instructions.is_empty()
            && self.view.own_code().is_none())
        .then(|| {
            let name = &code.function_ref.name;
            Diagnostic::new(format!("{stray} samples of {name} lie past the end of its code"))
                .affecting(stray)
        });
        code.problems.iter().cloned().chain(cut_short).collect()
    }

    /// The exit that starts at instruction `start`, if it is cold. In a function without samples,
    /// only the exits that handle a failure count as cold.
    pub fn cold_exit(&self, start: usize) -> Option<&Exit> {
        let exit = self.code.exits.get(&start)?;
        let weights = &self.weights;
        let own = weights.instructions[exit.first_part.clone()].iter().copied();
        let in_callees =
            exit.first_part.clone().filter_map(|at| weights.in_callees.get(&at).copied());
        let percent = own.chain(in_callees).sum::<Weight>().percent_of(weights.function);
        let can_tell = exit.ending.is_failure() || !weights.function.is_zero();
        (percent < MAX_COLD_PERCENT && can_tell).then_some(exit)
    }

    /// The cold exit that the instruction jumps to.
    pub fn exit_from(&self, jump: usize) -> Option<&Exit> {
        let &[edge] = &self.code.graph.edges[self.code.graph.outgoing(jump)] else { return None };
        if edge.to > jump { self.cold_exit(edge.to) } else { None }
    }

    /// The data that an instruction's memory samples accessed. With `None`, the data that the whole
    /// function accessed.
    pub fn data_at(&self, instruction: Option<usize>) -> Vec<(DataSymbol, Accesses)> {
        let memory_samples =
            self.code.function_ref.function.into_iter().flat_map(|id| self.view.memory_samples(id));
        self.view.data_of(
            memory_samples
                .filter(|it| instruction.is_none() || self.code.at(it.offset) == instruction),
        )
    }

    /// As [`Self::data_at`], for each instruction that has memory samples.
    pub fn data_by_instruction(&self) -> FxHashMap<usize, Vec<(DataSymbol, Accesses)>> {
        let mut memory_samples = FxHashMap::<_, Vec<_>>::default();
        for sample in
            self.code.function_ref.function.into_iter().flat_map(|id| self.view.memory_samples(id))
        {
            if let Some(at) = self.code.at(sample.offset) {
                memory_samples.entry(at).or_default().push(sample);
            }
        }
        memory_samples
            .into_iter()
            .map(|(at, own)| (at, self.view.data_of(own.into_iter())))
            .collect()
    }

    /// All compilations of this function's symbol, this one included, in the order in which they
    /// were loaded.
    pub fn siblings(&self) -> &[FunctionId] {
        let symbol = |id| self.view.profile().functions[id].symbol;
        self.code.function_ref.function.map_or(&[], |id| self.view.functions_of(symbol(id)))
    }

    pub fn position_among_siblings(&self) -> usize {
        self.code.function_ref.function.map_or(0, |id| self.view.position_among_siblings(id))
    }
}

/// The core that `--cpuid` names, or else the recorded core. A core that cannot run this code is
/// skipped.
fn core_of(view: &View, code: &Disassembly, options: &AnalysisOptions) -> Option<&'static Core> {
    if code.instructions.is_empty() {
        return None;
    }
    let machine = code.machine?;
    let ids = [options.cpuid.as_deref(), view.profile().header.cpuid.as_deref()];
    let mut cores = ids.into_iter().filter_map(|id| Core::identify(id?, view.event_name()));
    cores.find(|core| core.runs(machine))
}
