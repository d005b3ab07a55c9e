//! Bringing a function into the pane.

use std::sync::Arc;

use super::rows::Stop;
use super::{Annotator, Landing, Pane};
use crate::analysis::Annotation;
use crate::ingest::Routine;
use crate::model::{FunctionId, SymbolId};
use crate::query::{Calls, View, Weight};
use crate::tui::app::App;
use crate::tui::screen::{Addressee, Screen};
use crate::tui::shared::Shared;

/// A name's functions that have no samples of their own are ranked by their calls, up to this many.
const RANKED_BY_CALLS: usize = 16;

/// How the pane comes to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Through a call, to which a return comes back.
    Call,
    Aside,
}

/// In the pane if that is the top screen, and otherwise in a new one.
pub fn open(shared: &mut Shared, view: Arc<View>, function: FunctionId, landing: Landing) {
    open_chosen(shared, view, move |view| view.recording().routine(function), landing, Way::Aside);
}

/// Opens the hottest of the functions with that name.
pub fn open_symbol(shared: &mut Shared, symbol: SymbolId, landing: Landing) {
    let choose = move |view: &View| view.recording().routine(best_function(view, symbol, landing));
    open_chosen(shared, shared.view.clone(), choose, landing, Way::Aside);
}

fn open_chosen(
    shared: &mut Shared,
    view: Arc<View>,
    choose: impl FnOnce(&View) -> Routine + Send + 'static,
    landing: Landing,
    way: Way,
) {
    let options = shared.settings.analysis.clone();
    let work = move |_: &_| Arc::new(Annotation::new(view.clone(), choose(&view), options));
    shared.start("Annotating", work, move |top: &mut dyn Screen, shared, annotation| {
        if let Some(problem) = annotation.problems().first()
            && !annotation.code.instructions.is_empty()
        {
            shared.complain(problem.to_string());
        }
        if annotation.sources.is_some() {
            shared.errand(App::start_downloads);
        }
        let Some(Annotator { pane, successor }) = Annotator::of(top) else {
            let mut pane = Pane::new(annotation, shared.settings.options);
            pane.land(landing);
            return shared.open(Annotator { pane, successor: None });
        };
        let caller = (way == Way::Call).then(|| Arc::new(pane.here()));
        pane.remember();
        (pane.caller, *successor) = (caller, None);
        pane.show(annotation, landing);
    });
}

impl Annotator {
    pub(super) fn go_to(&self, routine: Routine, landing: Landing, way: Way, shared: &mut Shared) {
        open_chosen(shared, self.pane.annotation.view.clone(), |_| routine, landing, way);
    }

    pub(super) fn go_aside(&self, function: FunctionId, landing: Landing, shared: &mut Shared) {
        open(shared, self.pane.annotation.view.clone(), function, landing);
    }

    pub(super) fn return_to(&mut self, stop: Stop, shared: &mut Shared) {
        let now = &self.pane.annotation;
        self.successor.take_if(|_| stop.routine != now.code.routine);
        let is_current =
            |it: &Arc<Annotation>| Arc::ptr_eq(&it.view, &now.view) && it.options == now.options;
        if let Some(annotation) = stop.annotation.upgrade().filter(is_current) {
            return self.pane.restore(&stop, annotation);
        }
        let (view, routine, options) = (
            now.view.clone(),
            now.view.recording().same_routine(&stop.routine),
            now.options.clone(),
        );
        let work = move |_: &_| Arc::new(Annotation::new(view, routine, options));
        shared.start("Annotating", work, move |screen: &mut Self, _, annotation| {
            screen.pane.restore(&stop, annotation);
        });
    }

    /// Calls `then` if the function has source lines. They are read only once something needs them.
    pub(super) fn with_lines(
        &mut self,
        shared: &mut Shared,
        then: impl FnOnce(&mut Self, &mut Shared) + Send + 'static,
    ) {
        let go_on = |screen: &mut Self, shared: &mut Shared| {
            let Some(sources) = screen.pane.annotation.sources.clone() else { return };
            // Sources are asked of debuginfod only once they have been missed.
            shared.errand(App::start_downloads);
            sources.problem().iter().for_each(|problem| shared.complain(problem.to_string()));
            if !sources.is_empty() {
                then(screen, shared);
            }
        };
        let mut next = shared.basis();
        match std::mem::replace(&mut next.analysis.lines, true) {
            true => go_on(self, shared),
            false => shared.change_then(next, go_on),
        }
    }
}

/// The function of `symbol` with the most samples or, where that says nothing, the most time in its calls.
fn best_function(view: &View, symbol: SymbolId, landing: Landing) -> FunctionId {
    let functions = view.tally().hottest_first(view.functions_of(symbol).to_vec());
    let callee = if let Landing::CallOf(callee) = landing { Some(callee) } else { None };
    if functions.len() == 1 || callee.is_none() && !view.tally().functions[functions[0]].is_zero() {
        return functions[0];
    }
    let beneath = |&function: &FunctionId| -> Weight {
        let calls = Calls::of(&view.scope_of_calls(), function).outgoing.into_iter();
        let wanted = calls.filter(|call| {
            callee.is_none_or(|callee| view.profile().functions[call.callee].symbol == callee)
        });
        wanted.map(|call| call.weight).sum()
    };
    functions
        .iter()
        .copied()
        .take(RANKED_BY_CALLS)
        .rev()
        .max_by_key(beneath)
        .unwrap_or(functions[0])
}
