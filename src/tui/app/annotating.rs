//! Opening the annotation pane, and the actions that change what it shows.

use std::sync::Arc;

use super::App;
use crate::ingest::Routine;
use crate::isa::Syntax;
use crate::listing::{Annotation, Comments, Counts, Offsets, Recipe, Shape, View, plural};
use crate::model::{FunctionId, SymbolId};
use crate::query::{Calls, Measure, Weight};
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
    fn recipe(&self) -> Recipe {
        Recipe {
            lines: self.settings.recipe.lines || self.settings.options.needs_lines(),
            ..self.settings.recipe.clone()
        }
    }

    /// Annotates the function that `choose` gives, and hands the result to `then`.
    fn annotate(
        &mut self,
        choose: impl FnOnce(&View) -> Routine + Send + 'static,
        then: impl FnOnce(&mut Self, Arc<Annotation>) + Send + 'static,
    ) {
        let (view, recipe) = (self.view().clone(), self.recipe());
        self.start(
            "Annotating",
            move |_| Arc::new(Annotation::new(view.clone(), choose(&view), recipe)),
            then,
        );
    }

    pub(super) fn open(
        &mut self,
        choose: impl FnOnce(&View) -> Routine + Send + 'static,
        landing: Landing,
        way: Way,
    ) {
        self.annotate(choose, move |app, annotation| {
            if let Some(pane) = &mut app.pane {
                pane.caller = (way == Way::Call).then(|| Arc::new(pane.here()));
                pane.remember();
            } else {
                app.pane = Some(Pane::new(annotation.clone(), app.settings.options));
                app.fit();
            }
            if let Some(problem) =
                annotation.problems.first().filter(|_| !annotation.instructions.is_empty())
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
        let routine = stop.annotation.routine.clone();
        self.annotate(
            |_| routine,
            move |app, annotation| {
                app.pane.iter_mut().for_each(|pane| pane.restore(&stop, annotation.clone()));
            },
        );
    }

    fn is_current(&self, annotation: &Annotation) -> bool {
        Arc::ptr_eq(&annotation.view, self.view()) && annotation.recipe == self.recipe()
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
        self.settings.recipe = annotation.recipe.clone();
        self.settings.options.source &= annotation.recipe.lines;
        self.settings.options.locations &= annotation.recipe.lines;
    }

    /// Reads the function's lines first if that has not been done, and then repeats `action`.
    fn has_lines_for(&mut self, action: Action) -> bool {
        let Some(pane) = &self.pane else { return false };
        let Some(sources) = &pane.annotation.sources else {
            let stop = pane.here();
            let routine = stop.annotation.routine.clone();
            self.settings.recipe.lines = true;
            self.annotate(
                |_| routine,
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

    fn toggle_option(&mut self, action: Action) -> bool {
        let shown = self.settings.options;
        let needs_lines = action == Action::Source && !shown.source
            || action == Action::Locations && !shown.locations;
        if needs_lines && !self.has_lines_for(action) {
            return true;
        }
        let options = &mut self.settings.options;
        let flip = |flag: &mut bool, on, off| {
            *flag = !*flag;
            if *flag { on } else { off }
        };
        let said = match action {
            Action::Edges => {
                flip(&mut options.edges, "Jump edges are drawn", "Jump edges are hidden")
            }
            Action::JumpCounts => flip(
                &mut options.jump_counts,
                "Labels show how many jumps lead to them",
                "Jumps are not counted",
            ),
            Action::Raw => flip(&mut options.raw, "The disassembler's own text", "Simplified text"),
            Action::Addresses => flip(
                &mut options.addresses,
                "Run-time addresses",
                "Offsets from the function's start",
            ),
            Action::Bytes => flip(&mut options.bytes, "Bytes are shown", "Bytes are hidden"),
            Action::Global => {
                flip(&mut options.global, "Percent of the whole event", "Percent of this function")
            }
            Action::Blocks => {
                flip(&mut options.blocks, "Blocks show their share", "Blocks are not marked")
            }
            Action::Fusion => {
                flip(&mut options.fusion, "Fused pairs are marked", "Fused pairs are not marked")
            }
            Action::Source => {
                flip(&mut options.source, "Source lines are shown", "Source lines are hidden")
            }
            Action::Locations => {
                flip(&mut options.locations, "File and line are shown", "File and line are hidden")
            }
            Action::LineNumbers => flip(
                &mut options.line_numbers,
                "Source lines are numbered",
                "Source lines are not numbered",
            ),
            Action::Cycles => {
                flip(&mut options.cycle_range, "Mean, least and most cycles", "Mean cycles")
            }
            Action::Hits => cycle(
                &mut options.measure,
                &[
                    (Measure::Period, "Percent of the period"),
                    (Measure::Hits, "Percent of the samples"),
                ],
            ),
            Action::Counts => cycle(
                &mut options.counts,
                &[
                    (Counts::Percent, "Percentages"),
                    (Counts::Period, "Periods"),
                    (Counts::Samples, "Numbers of samples"),
                ],
            ),
            Action::Offsets => cycle(
                &mut options.offsets,
                &[
                    (Offsets::Targets, "Offsets on jump targets"),
                    (Offsets::TargetsAndCalls, "Offsets on jump targets and calls"),
                    (Offsets::All, "Offsets on every instruction"),
                ],
            ),
            Action::Comments => cycle(
                &mut options.comments,
                &[
                    (Comments::FirstLine, "The first line of each comment"),
                    (Comments::All, "Whole comments"),
                    (Comments::Hidden, "Comments are hidden"),
                ],
            ),
            Action::Syntax => cycle(
                &mut self.settings.recipe.syntax,
                &[(Syntax::Att, "AT&T syntax for x86"), (Syntax::Intel, "Intel syntax for x86")],
            ),
            _ => return false,
        };
        match self.why_no_effect(action) {
            Some(why) => self.complain(why),
            None if self.message.is_none() => self.say(said),
            None => {}
        }
        true
    }

    /// Why a toggle changes nothing in this function.
    fn why_no_effect(&self, action: Action) -> Option<String> {
        let annotation = &self.pane.as_ref()?.annotation;
        match action {
            Action::Fusion if annotation.core.is_none() => Some(self.ask_for_core()),
            Action::Cycles if !annotation.view.has_branch_records() => {
                Some("The recording has no branch records; record with perf record -b".into())
            }
            Action::Comments if !annotation.has_comments() => {
                Some("This code has no comments; those come from a HotSpot log".into())
            }
            _ => None,
        }
    }

    pub fn ask_for_core(&self) -> String {
        format!(
            "The core is not known, so no fused pairs are marked; {} chooses one",
            self.key(Action::Core)
        )
    }

    fn change_pane(&mut self, action: Action) {
        let Some(pane) = &mut self.pane else { return };
        match (action, pane.instruction()) {
            (Action::NextEvent, _) => self.step_event(true),
            (Action::AllEvents, _) if self.has_other_events() => {
                let shape = &self.symbols.report.shape;
                self.reshape(Shape { all_events: !shape.all_events, ..shape.clone() });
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
            Action::InlinedFunctions => {
                if self.has_lines_for(action) {
                    self.show_inlined_functions();
                }
            }
            _ => {}
        }
    }
}

/// Sets `value` to the next of `states`, and returns what that is called.
fn cycle<T: Copy + PartialEq>(value: &mut T, states: &[(T, &'static str)]) -> &'static str {
    let next =
        states.iter().position(|(state, _)| state == value).map_or(0, |at| (at + 1) % states.len());
    *value = states[next].0;
    states[next].1
}

/// The function of `symbol` with the most samples or, where that says nothing, the most time in its calls.
fn best_function(view: &View, symbol: SymbolId, landing: Landing) -> FunctionId {
    let functions = view.tally().hottest_first(view.functions_of(symbol));
    let callee = if let Landing::CallOf(callee) = landing { Some(callee) } else { None };
    if functions.len() == 1 || callee.is_none() && !view.tally().functions[functions[0]].is_zero() {
        return functions[0];
    }
    let beneath = |&function: &FunctionId| -> Weight {
        let calls = Calls::of(&view.scope(), function).outgoing.into_iter();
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
