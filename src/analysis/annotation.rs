//! A function's code together with its weights: all that a listing of it needs.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Disassembly, Exit, Fusion, LoopId, Modelled, Modeller, Sources, Weights};
use crate::ingest::{DataPlace, Routine};
use crate::isa::Syntax;
use crate::isa::fusion::Core;
use crate::model::{Diagnostic, EventId, FunctionId};
use crate::query::{Accesses, View, Weight};

/// The percentage of a function below which an exit is cold.
const COLD: f64 = 1.0;

/// The choices that an annotation has to be made again for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AnalysisOptions {
    pub syntax: Syntax,
    /// Names a core in place of the recorded one.
    pub cpuid: Option<Arc<str>>,
    pub lines: bool,
    /// Whether to weigh the calls in and out, which takes a pass over all samples.
    pub calls: bool,
    pub all_events: bool,
    /// Global percentages are shares of what passes the filter.
    pub relative: bool,
    /// Set if the hot loops are to be modelled.
    pub modeller: Option<Modeller>,
}

pub struct Annotation {
    pub view: Arc<View>,
    pub options: AnalysisOptions,
    pub code: Arc<Disassembly>,
    pub fusion: Arc<Fusion>,
    pub sources: Option<Arc<Sources>>,
    /// In the view's event.
    pub weights: Weights,
    /// Empty unless all events were asked for.
    pub other_events: Vec<Weights>,
    pub models: FxHashMap<LoopId, Modelled>,
    /// If the view's event has no sample in the function, the events that have some, and how many.
    pub samples_elsewhere: Vec<(EventId, u64)>,
}

impl Annotation {
    pub fn new(view: Arc<View>, routine: Routine, options: AnalysisOptions) -> Self {
        let code = Arc::new(Disassembly::new(&view, routine, options.syntax));
        Self::of(view, code, options, None)
    }

    pub fn of_function(view: &Arc<View>, id: FunctionId, options: &AnalysisOptions) -> Self {
        Self::new(view.clone(), view.recording().routine(id), options.clone())
    }

    /// The same function in another view of its recording, or of a later state of that. It is
    /// decoded again only if it must be.
    pub fn again(&self, view: Arc<View>, options: AnalysisOptions) -> Self {
        let is_same = view.is_of_same_recording(&self.view);
        let earlier = &self.code.routine;
        let routine =
            if is_same { earlier.clone() } else { view.recording().same_routine(earlier) };
        let is_alike = (routine.function, routine.size) == (earlier.function, earlier.size);
        let holds = is_same || is_alike && self.code.holds_for(&view);
        if holds && options.syntax == self.code.syntax {
            Self::of(view, self.code.clone(), options, Some(self))
        } else {
            Self::new(view, routine, options)
        }
    }

    /// `earlier` is of the same code.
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
        let idle = code.routine.function.filter(|_| weights.function.is_zero());
        let count_in = |event| Some((event, view.tally_of(event).functions[idle?].samples));
        let elsewhere = idle.into_iter().flat_map(|_| view.other_events()).filter_map(count_in);
        let samples_elsewhere = elsewhere.filter(|&(_, samples)| samples > 0).collect();
        let mut annotation = Self {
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

    /// The weights of each event that is shown, the view's first. A file of code has none.
    pub fn events(&self) -> impl Iterator<Item = &Weights> {
        self.weights.event.map(|_| &self.weights).into_iter().chain(&self.other_events)
    }

    /// Why there are no instructions, or why they or their samples are in doubt.
    pub fn problems(&self) -> Vec<Diagnostic> {
        let (code, stray) = (&self.code, self.weights.stray_samples());
        let cut_short = (stray > 0 && !code.instructions.is_empty()).then(|| {
            let name = &code.routine.name;
            Diagnostic::new(format!("the code of {name} ends before {stray} of its samples"))
                .affecting(stray)
        });
        code.problems.iter().cloned().chain(cut_short).collect()
    }

    /// The exit that starts at the instruction, if it is cold: it fails, or the function has samples
    /// and next to none are there.
    pub fn cold_exit(&self, start: usize) -> Option<&Exit> {
        let (exit, all) = (self.code.exits.get(&start)?, &self.weights);
        let own = all.instructions[exit.start.clone()].iter().copied();
        let beneath = exit.start.clone().filter_map(|index| all.beneath.get(&index).copied());
        let is_cold = own.chain(beneath).sum::<Weight>().percent_of(all.function) < COLD;
        (is_cold && (exit.ending.is_failure() || !all.function.is_zero())).then_some(exit)
    }

    /// The cold exit that the instruction jumps to.
    pub fn exit_from(&self, jump: usize) -> Option<&Exit> {
        let &[edge] = &self.code.graph.edges[self.code.graph.outgoing(jump)] else { return None };
        self.cold_exit(edge.to).filter(|_| edge.to > jump)
    }

    /// The data that the instruction's samples touched, or those of the whole function.
    pub fn data_at(&self, instruction: Option<usize>) -> Vec<(DataPlace, Accesses)> {
        let touches = self.code.routine.function.into_iter().flat_map(|id| self.view.touches(id));
        self.view.data_of(
            touches.filter(|it| instruction.is_none() || self.code.at(it.offset) == instruction),
        )
    }

    /// As [`Self::data_at`], for each instruction that has memory samples.
    pub fn data_by_instruction(&self) -> FxHashMap<usize, Vec<(DataPlace, Accesses)>> {
        let mut touches = FxHashMap::<_, Vec<_>>::default();
        for touch in self.code.routine.function.into_iter().flat_map(|id| self.view.touches(id)) {
            self.code
                .at(touch.offset)
                .into_iter()
                .for_each(|at| touches.entry(at).or_default().push(touch));
        }
        touches.into_iter().map(|(at, own)| (at, self.view.data_of(own.into_iter()))).collect()
    }

    /// The functions of this symbol, itself included, in the order in which they were loaded.
    pub fn siblings(&self) -> &[FunctionId] {
        let symbol = |id| self.view.profile().functions[id].symbol;
        self.code.routine.function.map_or(&[], |id| self.view.functions_of(symbol(id)))
    }

    pub fn position_among_siblings(&self) -> usize {
        self.code.routine.function.map_or(0, |id| self.view.position_among_siblings(id))
    }
}

/// The core that the user named or else the recorded one, if it runs this code.
fn core_of(view: &View, code: &Disassembly, options: &AnalysisOptions) -> Option<&'static Core> {
    let machine = code.machine.filter(|_| !code.instructions.is_empty())?;
    let ids = [options.cpuid.as_deref(), view.profile().header.cpuid.as_deref()];
    let mut cores = ids.into_iter().filter_map(|id| Core::identify(id?, view.event_name()));
    cores.find(|core| core.runs(machine))
}
