//! Loads code on another thread, and brings it into a pane.

use super::Pane;
use super::code::{Code, Subject};
use super::position::Stop;
use crate::compare::Sides;
use crate::ingest::FunctionRef;
use crate::model::{FunctionId, Offset, SymbolId};
use crate::query::{Calls, Weight};
use crate::tui::prelude::*;

/// If a name's functions have no samples of their own, at most this many are ranked by their calls.
const MAX_RANKED_BY_CALLS: usize = 16;

/// Where the cursor goes in a function that is opened.
#[derive(Clone, Copy, Debug)]
pub enum Landing {
    Hottest,
    At(Offset),
    /// The guard that fired first, if that is known.
    Guard,
    /// The heaviest call of that symbol.
    CallOf(SymbolId),
}

impl Landing {
    pub(super) fn step_in(self, code: &Code) -> usize {
        let annotation = code.latest();
        let functions = &annotation.view.profile().functions;
        let mut calls = annotation.weights.calls.outgoing.iter();
        let offset = match self {
            Self::Hottest => None,
            Self::At(offset) => Some(offset),
            Self::Guard => {
                let guard = annotation.deopts.iter().find_map(|(_, guard)| *guard);
                guard.map(|index| annotation.code.instructions[index].offset)
            }
            Self::CallOf(symbol) => {
                calls.find(|it| functions[it.callee].symbol == symbol).map(|it| it.site.offset)
            }
        };
        let chosen =
            offset.and_then(|it| Some(code.step_of(code.latest_side(), annotation.code.at(it)?)));
        let first_change = || code.pair()?.steps.iter().position(|step| step.is_change());
        chosen.or(code.by_heat().first().copied()).or_else(first_change).unwrap_or(0)
    }
}

/// How the pane comes to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// The user followed a call, to which a return comes back.
    Call,
    Aside,
}

pub fn open(shared: &mut Shared, view: Arc<View>, function: FunctionId, landing: Landing) {
    let choose = move |view: &View| Subject::Function(view.recording().function_ref(function));
    load(shared, view, choose, landing, Way::Aside);
}

/// Opens the hottest of the functions with that name.
pub fn open_symbol(shared: &mut Shared, symbol: SymbolId, landing: Landing) {
    let choose = move |view: &View| {
        Subject::Function(view.recording().function_ref(best_function(view, symbol, landing)))
    };
    load(shared, shared.view.clone(), choose, landing, Way::Aside);
}

pub fn open_at_guard(shared: &mut Shared, code: FunctionRef) {
    load(shared, shared.view.clone(), |_| Subject::Function(code), Landing::Guard, Way::Aside);
}

/// Compares two compilations of the recording.
pub fn open_compilations(shared: &mut Shared, pair: [FunctionRef; 2]) {
    let [before, after] = pair.map(|code| Some((shared.view.clone(), code)));
    open_pair(shared, Subject::Versions(Sides { before, after }.into()), Way::Aside);
}

/// Opens the two listings of a row of the comparison.
pub fn open_change(shared: &mut Shared, row: usize) {
    if let Some(comparison) = shared.comparison.clone() {
        open_pair(shared, Subject::Change(comparison, row, 0), Way::Aside);
    }
}

pub(super) fn open_pair(shared: &mut Shared, subject: Subject, way: Way) {
    load(shared, shared.view.clone(), |_| subject, Landing::Hottest, way);
}

/// The code replaces that of the top pane if both are pairs, or both are functions of one recording.
/// Otherwise it gets a new pane.
pub(super) fn load(
    shared: &mut Shared,
    view: Arc<View>,
    choose: impl FnOnce(&View) -> Subject + Send + 'static,
    landing: Landing,
    way: Way,
) {
    let options = shared.analysis.clone();
    let work = move |_: &_| Arc::new(choose(&view).load(view, options));
    shared.start("Annotating", work, move |top: &mut dyn Screen, shared, code| {
        let decoded = code.annotations().filter(|(_, it)| !it.code.instructions.is_empty());
        if let Some(problem) = decoded.flat_map(|(_, it)| it.problems()).next() {
            shared.warn(problem.to_string());
        }
        if code.latest().sources.is_some() {
            shared.defer(App::start_downloads);
        }
        let is_alike = |pane: &&mut Pane| match (pane.code.pair(), code.pair()) {
            (None, None) => pane.code.latest().view.is_of_same_recording(&code.latest().view),
            (old, new) => old.is_some() && new.is_some(),
        };
        let Some(pane) = Pane::of_mut(top).filter(is_alike) else {
            return shared.open(Pane::new(code, shared.settings.options, landing));
        };
        let caller = (way == Way::Call).then(|| Arc::new(pane.here()));
        pane.remember();
        pane.caller = caller;
        pane.successor = None;
        pane.show(code.clone(), landing.step_in(&code));
    });
}

impl Pane {
    pub(super) fn return_to(&mut self, stop: Stop, shared: &mut Shared) {
        let now = self.code.latest();
        self.successor.take_if(
            |_| !matches!(&stop.subject, Subject::Function(it) if *it == now.code.function_ref),
        );
        let is_current = |it: &Arc<Code>| {
            Arc::ptr_eq(&it.latest().view, &now.view) && it.latest().options == now.options
        };
        if let Some(code) = stop.code.upgrade().filter(is_current) {
            return self.restore(&stop, code);
        }
        let view = now.view.clone();
        let options = shared.analysis.clone();
        let subject = match &stop.subject {
            Subject::Function(function_ref) => {
                Subject::Function(view.recording().same_function_ref(function_ref))
            }
            pair => pair.clone(),
        };
        let work = move |_: &_| Arc::new(subject.load(view, options));
        shared.start("Annotating", work, move |pane: &mut Self, _, code| pane.restore(&stop, code));
    }

    /// Calls `then` if the function has source lines. They are read only once something needs them.
    pub(super) fn with_lines(
        &mut self,
        shared: &mut Shared,
        then: impl FnOnce(&mut Self, &mut Shared) + Send + 'static,
    ) {
        let go_on = |pane: &mut Self, shared: &mut Shared| {
            let Some(sources) = pane.code.latest().sources.clone() else { return };
            // debuginfod is only asked for sources that were found to be missing.
            shared.defer(App::start_downloads);
            sources.problem().iter().for_each(|problem| shared.warn(problem.to_string()));
            if !sources.is_empty() {
                then(pane, shared);
            }
        };
        match shared.analysis.lines {
            true => go_on(self, shared),
            false => shared.change_then(|next| next.analysis.lines = true, go_on),
        }
    }
}

/// The function of `symbol` with the most samples or, if none has any, the most time in its callees.
fn best_function(view: &View, symbol: SymbolId, landing: Landing) -> FunctionId {
    let functions = view.self_time().hottest_first(view.functions_of(symbol).to_vec());
    let callee = if let Landing::CallOf(callee) = landing { Some(callee) } else { None };
    if functions.len() == 1
        || callee.is_none() && !view.self_time().functions[functions[0]].is_zero()
    {
        return functions[0];
    }
    let time_in_callees = |&function: &FunctionId| -> Weight {
        let calls = Calls::of(&view.scope_of_calls(), function).outgoing.into_iter();
        let wanted = calls.filter(|call| {
            callee.is_none_or(|it| view.profile().functions[call.callee].symbol == it)
        });
        wanted.map(|call| call.weight).sum()
    };
    let candidates = functions.iter().copied().take(MAX_RANKED_BY_CALLS);
    candidates.rev().max_by_key(time_in_callees).unwrap_or(functions[0])
}
