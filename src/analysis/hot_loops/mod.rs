//! The sampled loops of the whole profile, by their own time.
//!
//! Functions are decoded from the hottest down. A loop weighs no more than its function. So a loop
//! that outweighs the next function to decode has its final rank, and can be shown at once.

mod ipc;
mod source_line;

use std::cmp::Reverse;
use std::sync::Arc;

pub use ipc::IpcEvents;

use super::{
    AnalysisOptions, Annotation, Disassembly, LoopBody, LoopId, ModelResult, Trips, Weights,
};
use crate::code::SourceFrame;
use crate::model::{Diagnostic, EventId, FunctionId, Offset};
use crate::query::{View, Weight};
use crate::runtimes;
use crate::work::parallel;

/// The number of functions that are decoded for the first rows. Each later batch is a quarter bigger.
const FIRST_BATCH: usize = 48;
const MAX_BATCH: usize = 4096;
/// A model takes milliseconds. So only the first few loops get one, and those that have
/// `MIN_MODELLED_PERCENT` with their callees, up to `MAX_MODELLED_LOOPS`.
const ALWAYS_MODELLED: usize = 10;
const MIN_MODELLED_PERCENT: f64 = 0.5;
const MAX_MODELLED_LOOPS: usize = 200;
/// The loops of one batch share their runs of llvm-mca.
const MODELS_AT_A_TIME: usize = 30;
/// A loop with too few samples of its own is listed if its callees have this percentage.
const MIN_CALLEES_PERCENT: f64 = 1.0;

#[derive(Clone, Debug)]
pub struct HotLoop {
    pub function: FunctionId,
    pub head: Offset,
    /// The head of the enclosing loop.
    pub parent: Option<Offset>,
    /// The weight without inner loops.
    pub own: Weight,
    /// The weight with inner loops.
    pub total: Weight,
    /// The weight in what the loop and its inner loops call. It is zero without call chains.
    pub callees: Weight,
    /// The weight without inner loops in each of [`LoopSearch::other_events`].
    pub others: Vec<Weight>,
    pub body: LoopBody,
    pub source: Option<SourceFrame>,
    pub trips: Option<Trips>,
    pub model: Option<ModelResult>,
    id: LoopId,
}

/// Yields the loops from the hottest down, in batches that are never empty.
pub struct LoopSearch {
    view: Arc<View>,
    options: AnalysisOptions,
    pub other_events: Vec<EventId>,
    /// Loops below this percentage are left out.
    limit: f64,
    /// The functions that are still to be decoded, the hottest last.
    functions: Vec<FunctionId>,
    /// The loops that are still to be yielded, the hottest last.
    found: Vec<HotLoop>,
    batch_size: usize,
    modelled: usize,
    /// Why the hottest function whose code was not found has no code.
    pub problem: Option<Diagnostic>,
    /// The total weight of the functions whose code was not found.
    pub unseen: Weight,
}

impl LoopSearch {
    /// An ELF file or a jitdump that was opened without a recording yields all its loops.
    pub fn new(view: Arc<View>, options: AnalysisOptions, limit: f64) -> Self {
        view.weigh_sites_and_functions();
        let profile = view.profile();
        let self_time = view.self_time();
        let limit = view.event.map_or(0.0, |_| limit);
        let mut functions = match view.event {
            Some(_) => self_time.sampled_functions(),
            None => profile.functions.ids().collect(),
        };
        let whole = view.whole(options.relative);
        functions.retain(|&id| {
            profile.functions[id].is_resolved()
                && self_time.functions[id].percent_of(whole) >= limit
        });
        // Under a filter on code, a caller that the filter hides must not be listed.
        if profile.stacks.has_calls() && view.callee_time().all == self_time.selected {
            let callee_time = view.callee_time();
            functions.extend(callee_time.callers().filter(|&id| {
                profile.functions[id].is_resolved()
                    && callee_time.of(id, |_| true).percent_of(whole)
                        >= limit.max(MIN_CALLEES_PERCENT)
            }));
            functions.sort_unstable();
            functions.dedup();
            functions = self_time.hottest_first(functions);
        }
        functions.reverse();
        let others = options.all_events.then(|| view.other_events()).into_iter().flatten();
        Self {
            other_events: others.collect(),
            limit,
            functions,
            found: Vec::new(),
            batch_size: FIRST_BATCH,
            modelled: 0,
            problem: None,
            unseen: Weight::default(),
            options,
            view,
        }
    }

    fn search_further(&mut self) {
        let mut batch =
            self.functions.split_off(self.functions.len().saturating_sub(self.batch_size));
        batch.reverse();
        self.batch_size = (self.batch_size + self.batch_size / 4).min(MAX_BATCH);
        let others: Vec<_> = self.other_events.iter().map(|&id| self.view.of_event(id)).collect();
        let results = parallel::map(&batch, |&function| self.loops_of(function, &others));
        for (function, result) in batch.into_iter().zip(results) {
            match result {
                Ok(loops) => self.found.extend(loops),
                Err(problem) => {
                    let weight = self.view.self_time().functions[function];
                    if !weight.is_zero() || self.view.event.is_none() {
                        self.unseen += weight;
                        self.problem = self.problem.take().or(problem);
                    }
                }
            }
        }
        self.found.sort_by_key(|it| (it.own, Reverse((it.function, it.head))));
    }

    fn loops_of(
        &self,
        function: FunctionId,
        others: &[View],
    ) -> Result<Vec<HotLoop>, Option<Diagnostic>> {
        let view = &self.view;
        let recording = self.view.recording();
        let code = Disassembly::of_control_flow(view, recording.function_ref(function));
        if code.instructions.is_empty() {
            return Err(code.problems.into_iter().next());
        } else if code.loops.all.is_empty() {
            return Ok(Vec::new());
        }
        let weigh = |view| Weights::new(view, &code, self.options.relative, false);
        let weights = weigh(view);
        let own = code.loops.self_weights(&weights.blocks);
        let callees = |id| code.callees_of_loop(view, id).unwrap_or_default();
        // Start-up code calls what never returns. The code after such a call can look like a loop.
        let symbol = &view.profile().symbols[view.profile().functions[function].symbol];
        let is_start_up = runtimes::starts_stack(&symbol.name);
        let is_listed = |&id: &LoopId| {
            view.event.is_none()
                || !weights.loops[id].is_zero() && own[id].percent_of(weights.whole) >= self.limit
                || !is_start_up
                    && callees(id).percent_of(weights.whole) >= self.limit.max(MIN_CALLEES_PERCENT)
        };
        let listed: Vec<_> = own.ids().filter(is_listed).collect();
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let others: Vec<_> =
            others.iter().map(|view| code.loops.self_weights(&weigh(view).blocks)).collect();
        let lines = recording.lines(&code.function_ref);
        let head = |id| code.instructions[code.loops.all[id].head].offset;
        let row = |id| HotLoop {
            function,
            head: head(id),
            parent: code.loops.all[id].parent.map(head),
            own: own[id],
            total: weights.loops[id],
            callees: callees(id),
            others: others.iter().map(|own| own[id]).collect(),
            body: code.bodies[id],
            source: source_line::of_loop(&code, &lines, id),
            trips: weights.edge_counts().and_then(|it| Trips::of(&code, it, id)),
            model: None,
            id,
        };
        Ok(listed.into_iter().map(row).collect())
    }

    /// How many of the loops in `found` have their final rank.
    fn settled(&self) -> usize {
        let Some(&next) = self.functions.last() else { return self.found.len() };
        let next_weight = self.view.self_time().functions[next];
        self.found.len() - self.found.partition_point(|found| found.own <= next_weight)
    }
}

impl Iterator for LoopSearch {
    type Item = Vec<HotLoop>;

    fn next(&mut self) -> Option<Vec<HotLoop>> {
        let modeller = self.options.modeller.clone().filter(|_| self.modelled < MAX_MODELLED_LOOPS);
        let (min, max) = match modeller {
            Some(_) => (MODELS_AT_A_TIME, MODELS_AT_A_TIME),
            None => (1, usize::MAX),
        };
        while self.settled() < min && !self.functions.is_empty() {
            self.search_further();
        }
        let mut batch = self.found.split_off(self.found.len() - self.settled().min(max));
        batch.reverse();
        if let Some(modeller) = modeller {
            let syntax = self.options.syntax;
            let cpuid = self.options.cpuid.clone();
            let stored_models = self.options.stored_models;
            let bare =
                AnalysisOptions { syntax, cpuid, stored_models, ..AnalysisOptions::default() };
            let whole = self.view.self_time().selected;
            let matters = |(rank, row): &(usize, &mut HotLoop)| {
                *rank < ALWAYS_MODELLED
                    || self.view.event.is_none()
                    || (row.own + row.callees).percent_of(whole) >= MIN_MODELLED_PERCENT
            };
            let chosen = (self.modelled..).zip(&mut batch).filter(matters).map(|(_, row)| row);
            let chosen = Vec::from_iter(chosen.take(MAX_MODELLED_LOOPS - self.modelled));
            self.modelled += chosen.len();
            let mut functions = Vec::from_iter(chosen.iter().map(|row| row.function));
            functions.sort_unstable();
            functions.dedup();
            let annotations =
                parallel::map(&functions, |&id| Annotation::of_function(&self.view, id, &bare));
            let loops = chosen.iter().map(|row| {
                (&annotations[functions.partition_point(|&id| id < row.function)], row.id)
            });
            let models = modeller.model_all(&Vec::from_iter(loops));
            chosen.into_iter().zip(models).for_each(|(row, model)| row.model = Some(model));
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }
}
