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
use crate::work::parallel;

/// The number of functions that are decoded for the first rows. Each later batch is twice as big.
const FIRST_BATCH: usize = 64;
const MAX_BATCH: usize = 4096;
/// Each model runs two processes, so only the hottest loops get one, and only a few at a time.
pub const MAX_MODELLED_LOOPS: usize = 200;
const MODELS_AT_A_TIME: usize = 8;

#[derive(Clone, Debug)]
pub struct HotLoop {
    pub function: FunctionId,
    pub head: Offset,
    /// The head of the enclosing loop.
    pub parent: Option<Offset>,
    /// The weight without inner loops.
    pub own: Weight,
    pub total: Weight,
    /// The weight without inner loops in each of [`LoopSearch::other_events`].
    pub others: Vec<Weight>,
    pub body: LoopBody,
    pub place: Option<SourceFrame>,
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
    yielded: usize,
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
        functions.reverse();
        let others = options.all_events.then(|| view.other_events()).into_iter().flatten();
        Self {
            other_events: others.collect(),
            limit,
            functions,
            found: Vec::new(),
            batch_size: FIRST_BATCH,
            yielded: 0,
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
        self.batch_size = (2 * self.batch_size).min(MAX_BATCH);
        let others: Vec<_> = self.other_events.iter().map(|&id| self.view.of_event(id)).collect();
        let results = parallel::map(&batch, |&function| self.loops_of(function, &others));
        for (function, result) in batch.into_iter().zip(results) {
            match result {
                Ok(loops) => self.found.extend(loops),
                Err(problem) => {
                    self.unseen += self.view.self_time().functions[function];
                    self.problem = self.problem.take().or(problem);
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
        let code = Disassembly::new(view, recording.routine(function), self.options.syntax);
        if code.instructions.is_empty() {
            return Err(code.problems.into_iter().next());
        } else if code.loops.all.is_empty() {
            return Ok(Vec::new());
        }
        let weigh = |view| Weights::new(view, &code, self.options.relative, false);
        let weights = weigh(view);
        let own = code.loops.self_weights(&weights.blocks);
        let is_listed = |&id: &LoopId| {
            view.event.is_none()
                || !weights.loops[id].is_zero() && own[id].percent_of(weights.whole) >= self.limit
        };
        let listed: Vec<_> = own.ids().filter(is_listed).collect();
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let others: Vec<_> =
            others.iter().map(|view| code.loops.self_weights(&weigh(view).blocks)).collect();
        let mut places = source_line::of_each_loop(&code, &recording.lines(&code.routine));
        let head = |id| code.instructions[code.loops.all[id].head].offset;
        let row = |id| HotLoop {
            function,
            head: head(id),
            parent: code.loops.all[id].parent.map(head),
            own: own[id],
            total: weights.loops[id],
            others: others.iter().map(|own| own[id]).collect(),
            body: code.bodies[id],
            place: places[id].take(),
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
        while self.settled() == 0 && !self.functions.is_empty() {
            self.search_further();
        }
        let unmodelled = MAX_MODELLED_LOOPS.saturating_sub(self.yielded);
        let modeller = if unmodelled > 0 { self.options.modeller.as_ref() } else { None };
        let max = if modeller.is_some() { unmodelled.min(MODELS_AT_A_TIME) } else { usize::MAX };
        let mut batch = self.found.split_off(self.found.len() - self.settled().min(max));
        batch.reverse();
        self.yielded += batch.len();
        if let Some(modeller) = modeller {
            let syntax = self.options.syntax;
            let cpuid = self.options.cpuid.clone();
            let stored_models = self.options.stored_models;
            let bare =
                AnalysisOptions { syntax, cpuid, stored_models, ..AnalysisOptions::default() };
            let models = parallel::map(&batch, |row| {
                modeller.model(&Annotation::of_function(&self.view, row.function, &bare), row.id)
            });
            batch.iter_mut().zip(models).for_each(|(row, model)| row.model = Some(model));
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }
}
