//! Opening the annotation pane, and keeping it up to date.

use std::sync::Arc;

use super::App;
use crate::analysis::{AnalysisOptions, Annotation};
use crate::ingest::Routine;
use crate::listing::{ReportOptions, plural};
use crate::model::{FunctionId, SymbolId};
use crate::query::View;
use crate::query::{Calls, Weight};
use crate::tui::Action;
use crate::tui::screens::{Landing, Pane, SourcePanel, Stop};

/// A name's functions that have no samples of their own are ranked by their calls, up to this many.
const RANKED_BY_CALLS: usize = 16;

/// How the pane comes to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Through a call, to which a return comes back.
    Call,
    Aside,
}

impl App {
    pub(super) fn act_in_pane(&mut self, action: Action) {
        if !self.navigate(action) && !self.toggle_option(action) {
            self.change_pane(action);
        }
    }

    /// What the pane's annotation should be made by. Lines are read only once something shows them.
    fn analysis(&self) -> AnalysisOptions {
        AnalysisOptions {
            lines: self.settings.analysis.lines || self.settings.options.needs_lines(),
            ..self.settings.analysis.clone()
        }
    }

    /// Hands `then` what `make` makes of the view and the options.
    fn annotate(
        &mut self,
        make: impl FnOnce(Arc<View>, AnalysisOptions) -> Annotation + Send + 'static,
        then: impl FnOnce(&mut Self, Arc<Annotation>) + Send + 'static,
    ) {
        let (view, analysis) = (self.view().clone(), self.analysis());
        self.start("Annotating", move |_| Arc::new(make(view, analysis)), then);
    }

    pub(super) fn open(
        &mut self,
        choose: impl FnOnce(&View) -> Routine + Send + 'static,
        landing: Landing,
        way: Way,
    ) {
        let make = |view: Arc<View>, options| Annotation::new(view.clone(), choose(&view), options);
        self.annotate(make, move |app, annotation| {
            if let Some(pane) = &mut app.pane {
                let caller = (way == Way::Call).then(|| Arc::new(pane.here()));
                pane.remember();
                pane.caller = caller;
            } else {
                app.pane = Some(Pane::new(annotation.clone(), app.settings.options));
                app.fit();
            }
            if let Some(problem) =
                annotation.problems().first().filter(|_| !annotation.code.instructions.is_empty())
            {
                app.complain(problem.to_string());
            }
            app.pane.iter_mut().for_each(|pane| pane.show(annotation.clone(), landing));
        });
    }

    pub(super) fn open_function(&mut self, function: FunctionId) {
        self.symbols.select(self.view().profile().functions[function].symbol);
        self.open_function_at(function, Landing::Hottest);
    }

    pub(super) fn open_function_at(&mut self, function: FunctionId, landing: Landing) {
        self.open(move |view| view.recording().routine(function), landing, Way::Aside);
    }

    /// Opens the hottest of the functions with that name.
    pub(super) fn open_symbol(&mut self, symbol: SymbolId, landing: Landing) {
        self.open(
            move |view| view.recording().routine(best_function(view, symbol, landing)),
            landing,
            Way::Aside,
        );
    }

    pub(super) fn return_to(&mut self, stop: Stop) {
        if self.is_current(&stop.annotation) {
            return self
                .pane
                .iter_mut()
                .for_each(|pane| pane.restore(&stop, stop.annotation.clone()));
        }
        let earlier = stop.annotation.clone();
        self.annotate(
            move |view, options| earlier.again(view, options),
            move |app, annotation| {
                app.pane.iter_mut().for_each(|pane| pane.restore(&stop, annotation.clone()));
            },
        );
    }

    fn is_current(&self, annotation: &Annotation) -> bool {
        Arc::ptr_eq(&annotation.view, self.view()) && annotation.options == self.analysis()
    }

    /// Makes the annotation again if the event, the syntax, the core or the need for lines has changed.
    pub(super) fn update_annotation(&mut self) {
        if let Some(pane) = self.pane.as_ref().filter(|pane| !self.is_current(&pane.annotation)) {
            self.return_to(pane.here());
        }
    }

    /// Undoes the choices that the pane's annotation has not been made for, when making it is cancelled.
    pub(super) fn keep_annotation(&mut self) {
        let Some(annotation) = self.pane.as_ref().map(|pane| pane.annotation.clone()) else {
            return;
        };
        self.settings.analysis = annotation.options.clone();
        self.settings.options.source &= annotation.options.lines;
        self.settings.options.locations &= annotation.options.lines;
    }

    /// Reads the function's lines first if that has not been done, and then repeats `action`.
    pub(super) fn has_lines_for(&mut self, action: Action) -> bool {
        let Some(pane) = &self.pane else { return false };
        let Some(sources) = &pane.annotation.sources else {
            let stop = pane.here();
            let earlier = stop.annotation.clone();
            self.settings.analysis.lines = true;
            self.annotate(
                move |view, options| earlier.again(view, options),
                move |app, annotation| {
                    app.pane.iter_mut().for_each(|pane| pane.restore(&stop, annotation.clone()));
                    app.act(action);
                },
            );
            return false;
        };
        let (problem, is_empty) = (sources.problem(), sources.is_empty());
        problem.into_iter().for_each(|problem| self.complain(problem.to_string()));
        !is_empty
    }

    fn change_pane(&mut self, action: Action) {
        let Some(pane) = &mut self.pane else { return };
        match (action, pane.instruction()) {
            (Action::NextEvent, _) => self.step_event(true),
            (Action::AllEvents, _) if self.has_other_events() => {
                let shape = &self.symbols.report.options;
                self.reshape(ReportOptions { all_events: !shape.all_events, ..shape.clone() });
            }
            (Action::Save, _) => self.save_annotation(),
            (_, None) | (Action::AllEvents, _) => {}
            (_, Some(index)) => self.change_code(action, index),
        }
    }

    /// The actions that need an instruction, of which the cursor is on the one at `index`.
    fn change_code(&mut self, action: Action, index: usize) {
        let Some(pane) = &mut self.pane else { return };
        match action {
            Action::Fold if pane.folds.toggle(index) => pane.refold(),
            Action::Fold | Action::FoldAll if pane.folds.is_empty() => {
                self.say("This function has no long run of cold code")
            }
            Action::Fold => self.say(format!(
                "This code is not cold; {} folds or unfolds all that is",
                self.key(Action::FoldAll)
            )),
            Action::FoldAll => {
                let folded = pane.folds.toggle_all();
                pane.refold();
                self.say(if folded == 0 {
                    "Nothing is folded".into()
                } else {
                    format!("Folded {} of cold code", plural(folded as u64, "run"))
                });
            }
            Action::Register => match pane.next_register() {
                Some(name) => self.say(format!("The uses of {name} are marked")),
                None => self.say("No register is marked"),
            },
            Action::Inputs => {
                pane.inputs = !pane.inputs;
                let on = pane.inputs;
                self.say(if on {
                    "What last wrote this instruction's inputs, within its block, is marked"
                } else {
                    "Inputs are not marked"
                });
            }
            Action::Mark => pane.anchor = pane.anchor.xor(Some(index)),
            Action::Copy => self.copy(index),
            Action::Core => self.show_cores(),
            Action::SourceView => match &mut pane.source {
                Some(source) if source.focused => pane.source = None,
                Some(source) => source.focused = true,
                None => {
                    if self.has_lines_for(action) {
                        self.pane.iter_mut().for_each(|pane| {
                            pane.source = SourcePanel::new(&pane.annotation, true)
                        });
                    }
                }
            },
            Action::InlinedFunctions if self.has_lines_for(action) => self.show_inlined_functions(),
            _ => {}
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
