//! The sampled loops of the whole profile, by their own time.
//!
//! Functions are decoded from the hottest down. A loop weighs no more than its function, so those
//! that outweigh the next function are in their final order, and can be shown at once.

mod ipc;
mod place;

use std::cmp::Reverse;
use std::sync::Arc;

pub use ipc::IpcEvents;

use super::{AnalysisOptions, Annotation, Disassembly, LoopBody, LoopId, Modelled, Trips, Weights};
use crate::code::SourceFrame;
use crate::model::{Diagnostic, EventId, FunctionId, Offset};
use crate::query::{View, Weight};
use crate::work::parallel;

/// So many functions are decoded for the first rows, and twice as many at each further step.
const FIRST_STEP: usize = 64;
const LONGEST_STEP: usize = 4096;
/// Each model takes two processes, so only the hottest loops get one, and a few at a time.
pub const LOOPS_MODELLED: usize = 200;
const MODELS_AT_A_TIME: usize = 8;

#[derive(Clone, Debug)]
pub struct HotLoop {
    pub function: FunctionId,
    pub head: Offset,
    /// The head of the loop around it.
    pub parent: Option<Offset>,
    /// Without its inner loops.
    pub own: Weight,
    pub total: Weight,
    /// As `own`, in each of [`LoopSearch::other_events`].
    pub others: Vec<Weight>,
    pub body: LoopBody,
    pub place: Option<SourceFrame>,
    pub trips: Option<Trips>,
    pub model: Option<Modelled>,
    id: LoopId,
}

/// Gives the loops in order, a batch at a time. No batch is empty.
pub struct LoopSearch {
    view: Arc<View>,
    options: AnalysisOptions,
    pub other_events: Vec<EventId>,
    /// Loops below this percentage are left out.
    limit: f64,
    /// The hottest last, as in `found`.
    functions: Vec<FunctionId>,
    found: Vec<HotLoop>,
    step: usize,
    given: usize,
    /// Why the hottest of the functions without code has none.
    pub problem: Option<Diagnostic>,
    /// The weight of all those functions.
    pub unseen: Weight,
}

impl LoopSearch {
    /// A file of code has no samples, and gives all its loops.
    pub fn new(view: Arc<View>, options: AnalysisOptions, limit: f64) -> Self {
        view.site_weights();
        let (profile, tally) = (view.profile(), view.tally());
        let limit = view.event.map_or(0.0, |_| limit);
        let mut functions = match view.event {
            Some(_) => tally.sampled_functions(),
            None => profile.functions.ids().collect(),
        };
        let whole = view.whole(options.relative);
        functions.retain(|&id| {
            profile.functions[id].size > 0 && tally.functions[id].percent_of(whole) >= limit
        });
        functions.reverse();
        let others = options.all_events.then(|| view.other_events()).into_iter().flatten();
        Self {
            other_events: others.collect(),
            limit,
            functions,
            found: Vec::new(),
            step: FIRST_STEP,
            given: 0,
            problem: None,
            unseen: Weight::default(),
            options,
            view,
        }
    }

    fn search_further(&mut self) {
        let mut batch = self.functions.split_off(self.functions.len().saturating_sub(self.step));
        batch.reverse();
        self.step = (2 * self.step).min(LONGEST_STEP);
        let others: Vec<_> = self.other_events.iter().map(|&id| self.view.of_event(id)).collect();
        let results = parallel::map(&batch, |&function| self.loops_of(function, &others));
        for (function, result) in batch.into_iter().zip(results) {
            match result {
                Ok(loops) => self.found.extend(loops),
                Err(problem) => {
                    self.unseen += self.view.tally().functions[function];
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
        let (view, recording) = (&self.view, self.view.recording());
        let code = Disassembly::new(view, recording.routine(function), self.options.syntax);
        if code.instructions.is_empty() {
            return Err(code.problems.into_iter().next());
        } else if code.loops.all.is_empty() {
            return Ok(Vec::new());
        }
        let weigh = |view| Weights::new(view, &code, self.options.relative, false);
        let weights = weigh(view);
        let own = weights.of_loops_alone(&code);
        let is_listed = |&id: &LoopId| {
            view.event.is_none()
                || !weights.loops[id].is_zero() && own[id].percent_of(weights.whole) >= self.limit
        };
        let listed: Vec<_> = own.ids().filter(is_listed).collect();
        if listed.is_empty() {
            return Ok(Vec::new());
        }
        let others: Vec<_> = others.iter().map(|view| weigh(view).of_loops_alone(&code)).collect();
        let mut places = place::of_each_loop(&code, &recording.lines(&code.routine));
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

    /// How many of the loops found so far no other loop can come before.
    fn settled(&self) -> usize {
        let Some(&next) = self.functions.last() else { return self.found.len() };
        let most = self.view.tally().functions[next];
        self.found.len() - self.found.partition_point(|found| found.own <= most)
    }
}

impl Iterator for LoopSearch {
    type Item = Vec<HotLoop>;

    fn next(&mut self) -> Option<Vec<HotLoop>> {
        while self.settled() == 0 && !self.functions.is_empty() {
            self.search_further();
        }
        let unmodelled = LOOPS_MODELLED.saturating_sub(self.given);
        let modeller = self.options.modeller.as_ref().filter(|_| unmodelled > 0);
        let most = modeller.map_or(usize::MAX, |_| unmodelled.min(MODELS_AT_A_TIME));
        let mut batch = self.found.split_off(self.found.len() - self.settled().min(most));
        batch.reverse();
        self.given += batch.len();
        if let Some(modeller) = modeller {
            let (syntax, cpuid) = (self.options.syntax, self.options.cpuid.clone());
            let bare = AnalysisOptions { syntax, cpuid, ..AnalysisOptions::default() };
            let models = parallel::map(&batch, |row| {
                modeller.model(&Annotation::of_function(&self.view, row.function, &bare), row.id)
            });
            batch.iter_mut().zip(models).for_each(|(row, model)| row.model = Some(model));
        }
        Some(batch).filter(|batch| !batch.is_empty())
    }
}
