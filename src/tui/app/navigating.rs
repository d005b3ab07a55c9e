//! Actions that move the cursor of the annotation pane, within a function and between functions.

use std::sync::Arc;

use super::App;
use super::annotating::Way;
use crate::isa::Flow;
use crate::listing::{Row, percent};
use crate::tui::Action;
use crate::tui::cursor::round;
use crate::tui::screens::{Landing, Prompt, Question};

impl App {
    /// Returns whether `action` is a move.
    pub(super) fn navigate(&mut self, action: Action) -> bool {
        let Some(pane) = &mut self.pane else { return false };
        if let Some(source) = pane.source.as_mut().filter(|source| source.focused) {
            match action {
                Action::Back => pane.source = None,
                Action::Follow => source.focused = false,
                Action::Hottest => source.step_by_heat(None),
                Action::NextHot | Action::PreviousHot => {
                    source.step_by_heat(Some(action == Action::NextHot))
                }
                _ if source.cursor.apply(action) => {}
                _ => return self.navigate_code(action),
            }
            pane.source
                .as_mut()
                .and_then(|source| source.lead())
                .into_iter()
                .for_each(|index| pane.point_at(index));
            return true;
        }
        self.navigate_code(action)
    }

    fn navigate_code(&mut self, action: Action) -> bool {
        let Some(pane) = &mut self.pane else { return false };
        let annotation = pane.annotation.clone();
        let ask = |question| Some(Prompt { question, text: String::new() });
        match action {
            Action::Back => self.leave(),
            Action::Retrace => match pane.history.pop() {
                Some(stop) => self.return_to(stop),
                None => self.pane = None,
            },
            Action::Follow => self.follow(),
            Action::Hottest | Action::NextHot | Action::PreviousHot
                if annotation.weights.by_heat.is_empty() =>
            {
                self.say("No instruction of this function has samples");
            }
            Action::Hottest => pane.go(annotation.weights.by_heat[0]),
            Action::NextHot | Action::PreviousHot => {
                pane.step_through(&annotation.weights.by_heat, action == Action::NextHot);
            }
            Action::NextLoop => self.next_loop(),
            Action::LoopHead => match pane.enclosing_head() {
                Some(head) => pane.go(head),
                None => self.say("No loop encloses this"),
            },
            Action::Incoming => self.show_incoming(),
            Action::Callers => self.show_callers(),
            Action::Search | Action::SearchBackward => {
                self.prompt = ask(Question::Search { backward: action != Action::Search })
            }
            Action::GoTo => self.prompt = ask(Question::GoTo),
            Action::NextMatch | Action::PreviousMatch => match pane.search.clone() {
                Some((text, backward)) => {
                    self.find(text, backward != (action == Action::PreviousMatch))
                }
                None => {
                    self.prompt = ask(Question::Search { backward: action != Action::NextMatch })
                }
            },
            Action::NextSymbol | Action::PreviousSymbol => {
                match self.symbols.step_to_symbol(action == Action::NextSymbol) {
                    Some(symbol) => self.open_symbol(symbol, Landing::Hottest),
                    None => self.say("The list ends here"),
                }
            }
            Action::NextCompilation | Action::PreviousCompilation | Action::Compilations
                if annotation.siblings().len() < 2 =>
            {
                self.say("This name has no other compilation in the profile");
            }
            Action::NextCompilation | Action::PreviousCompilation => {
                let current = Some(annotation.position_among_siblings());
                let next =
                    round(current, action == Action::NextCompilation, annotation.siblings().len());
                self.open_function_at(annotation.siblings()[next], Landing::Hottest);
            }
            Action::Compilations => self.show_compilations(),
            _ => return pane.cursor.apply(action),
        }
        true
    }

    /// Drops the selection or the source, or else leaves the function, as perf does.
    fn leave(&mut self) {
        let Some(pane) = &mut self.pane else { return };
        if pane.anchor.take().is_some() || pane.source.take().is_some() {
            return;
        }
        match pane.caller.clone() {
            Some(call) => {
                pane.history.truncate(call.depth);
                self.return_to(Arc::unwrap_or_clone(call));
            }
            None => self.pane = None,
        }
    }

    fn follow(&mut self) {
        let Some(pane) = &mut self.pane else { return };
        let annotation = pane.annotation.clone();
        let index = match pane.row() {
            Some(&Row::Instruction(index)) => index,
            Some(row) => return pane.point_at(row.instruction()),
            None => return,
        };
        let instruction = &annotation.code.instructions[index];
        let cases = annotation.code.graph.outgoing(index);
        // A stub that no sample has seen only leads on to what the call chains show.
        let destination =
            annotation.code.destination(index).and_then(|(routine, _)| routine.function);
        let goes_where_it_says = instruction.target.is_some()
            && (instruction.flow != Flow::Call || destination.is_some());
        if cases.len() > 1 {
            self.show_cases(index);
        } else if let Some(target) = annotation.code.graph.edges[cases].first().map(|edge| edge.to)
        {
            pane.go(target);
        } else if instruction.flow == Flow::Return {
            self.go_to_caller();
        } else if !goes_where_it_says
            && !annotation.weights.callees_at(&annotation.code, index).is_empty()
        {
            self.show_callees(index);
        } else if let Some((routine, offset)) = annotation.code.destination(index) {
            let (routine, landing) = (
                routine.clone(),
                if offset.0 == 0 { Landing::Hottest } else { Landing::At(offset) },
            );
            self.open(|_| routine, landing, Way::Call);
        } else if let Some(target) = annotation.code.local_destination(index) {
            pane.go(target);
        } else if let Some(target) = instruction.target {
            self.complain(format!("No known function lies at {target}"));
        } else if instruction.flow == Flow::Call && !annotation.view.profile().stacks.has_calls() {
            self.say(
                "This call is indirect; call chains (perf record -g) would show where it went",
            );
        } else if matches!(instruction.flow, Flow::Call | Flow::Jump | Flow::Branch) {
            self.say("Where this goes is decided at run time, and no sample shows it");
        } else {
            self.say(format!("{} follows jumps, calls and returns", self.key(Action::Follow)));
        }
    }

    /// To the call that was followed, or else to one that the call chains show.
    fn go_to_caller(&mut self) {
        let Some(pane) = &mut self.pane else { return };
        match (pane.caller.clone(), pane.annotation.weights.calls.incoming.as_slice()) {
            (Some(call), _) => {
                pane.remember();
                self.return_to(Arc::unwrap_or_clone(call));
            }
            (None, []) => self.pane = None,
            (None, &[only]) => {
                self.open_function_at(only.site.function, Landing::At(only.site.offset))
            }
            (None, _) => self.show_callers(),
        }
    }

    fn next_loop(&mut self) {
        let Some(pane) = &mut self.pane else { return };
        let annotation = pane.annotation.clone();
        let loops = annotation.weights.loops_by_heat(&annotation.code);
        let heads: Vec<_> = loops.iter().map(|&id| annotation.code.loops.all[id].head).collect();
        let Some(rank) = pane.step_through(&heads, true) else {
            return self.say("This function has no loop");
        };
        let share =
            annotation.weights.share(annotation.weights.loops[loops[rank]], &self.settings.options);
        let depth = annotation.code.loops_around(heads[rank]).count();
        self.say(format!(
            "Loop {} of {}, at depth {depth}: {}",
            rank + 1,
            loops.len(),
            percent(share)
        ));
    }
}
