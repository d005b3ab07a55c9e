//! Actions that move the cursor of the pane, within a function and between functions.

use std::sync::Arc;

use super::opening::Way;
use super::{Annotator, Landing, open_symbol};
use crate::isa::Flow;
use crate::listing::{Row, percent};
use crate::tui::cursor::round;
use crate::tui::keys::actions;
use crate::tui::screen::Screen;
use crate::tui::screens::list::SymbolList;
use crate::tui::shared::Shared;

actions! {
    pub enum MoveAction => Annotator::navigate;
    "Annotation: within the function" {
        Follow               "Enter Right"  "follow the jump or call; on a return, go to the caller"  [0 "follow"]
        Retrace              "Backspace"    "retrace the last move, across functions too"  [0 "back"]
        Hottest              "H"            "the hottest instruction"
        NextHot              "Tab"          "the next hottest instruction"  [1 "next hot"]
        PreviousHot          "Shift-Tab"    "the next hotter instruction"
        NextLoop             "L"            "the head of the next hottest loop"  [3 "loops"]
        LoopHead             "u"            "up to the head of the enclosing loop"
        Incoming             "i"            "list the jumps that lead here"
    }
    "Annotation: to other functions" {
        Back                 "Left"         "leave the function"
        Callers              "C"            "list the function's callers, to go to a call site"  [6 "callers"]
        NextSymbol           ">"            "the next symbol of the list"
        PreviousSymbol       "<"            "the previous symbol of the list"
        NextCompilation      "]"            "the next compilation of this name"
        PreviousCompilation  "["            "the previous compilation of this name"
        Compilations         "V"            "list the compilations of this name"
        Compare              "="            "compare with another compilation, tier or clone"
    }
    "Annotation: searching" {
        Search               "/"            "search forward"  [2 "search"]
        SearchBackward       "?"            "search backward"
        NextMatch            "n"            "search again"
        PreviousMatch        "N"            "search again in the other direction"
        GoTo                 ": g"          "go to an offset or an address; in the source, to a line"
    }
}

impl Annotator {
    fn navigate(&mut self, action: MoveAction, shared: &mut Shared) {
        use MoveAction::*;
        let (annotation, pane) = (self.pane.annotation.clone(), &mut self.pane);
        match (action, pane.focused_source()) {
            (Back, _) => self.leave(shared),
            (Compare, _) => crate::tui::screens::diff::compare_versions(shared, &annotation),
            (Retrace, _) => match pane.history.pop() {
                Some(stop) => self.return_to(stop, shared),
                None => shared.close(),
            },
            (Follow, Some(source)) => {
                source.focused = false;
                pane.follow_source();
            }
            (Follow, None) => self.follow(shared),
            (Hottest | NextHot | PreviousHot, Some(source)) => {
                source.step_by_heat((action != Hottest).then_some(action == NextHot));
                pane.follow_source();
            }
            (Hottest | NextHot | PreviousHot, None) if annotation.weights.by_heat.is_empty() => {
                shared.say("No instruction of this function has samples");
            }
            (Hottest, None) => pane.go(annotation.weights.by_heat[0]),
            (NextHot | PreviousHot, None) => {
                pane.step_through(&annotation.weights.by_heat, action == NextHot);
            }
            (NextLoop, _) => self.next_loop(shared),
            (LoopHead, _) => match pane.enclosing_head() {
                Some(head) => pane.go(head),
                None => shared.say("No loop encloses this"),
            },
            (Incoming, _) => self.show_incoming(shared),
            (Callers, _) => self.show_callers(shared),
            (Search | SearchBackward, _) => Self::ask_for_search(action == SearchBackward, shared),
            (NextMatch | PreviousMatch, _) => self.search_again(action == PreviousMatch, shared),
            (GoTo, Some(_)) => shared.ask("Line: ", Self::go_to_line),
            (GoTo, None) => shared.ask("Offset or address, in hex: ", Self::go_to_place),
            (NextSymbol | PreviousSymbol, _) => step_to_symbol(action == NextSymbol, shared),
            (NextCompilation, _) if self.successor.is_some() => {
                self.successor.iter().for_each(|&id| self.go_aside(id, Landing::Hottest, shared));
            }
            (NextCompilation | PreviousCompilation | Compilations, _)
                if annotation.siblings().len() < 2 =>
            {
                shared.say("This name has no other compilation in the profile");
            }
            (NextCompilation | PreviousCompilation, _) => {
                let (all, current) = (annotation.siblings(), annotation.position_among_siblings());
                let next = round(Some(current), action == NextCompilation, all.len());
                self.go_aside(all[next], Landing::Hottest, shared);
            }
            (Compilations, _) => self.show_compilations(shared),
        }
    }

    pub(super) fn follow(&mut self, shared: &mut Shared) {
        let pane = &mut self.pane;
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
            self.show_cases(index, shared);
        } else if let Some(target) = annotation.code.graph.edges[cases].first().map(|edge| edge.to)
        {
            pane.go(target);
        } else if instruction.flow == Flow::Return {
            self.go_to_caller(shared);
        } else if !goes_where_it_says
            && !annotation.weights.callees_at(&annotation.code, index).is_empty()
        {
            self.show_callees(index, shared);
        } else if let Some((routine, offset)) = annotation.code.destination(index) {
            let (routine, landing) = (
                routine.clone(),
                if offset.0 == 0 { Landing::Hottest } else { Landing::At(offset) },
            );
            self.go_to(routine, landing, Way::Call, shared);
        } else if let Some(target) = annotation.code.local_destination(index) {
            pane.go(target);
        } else if let Some(target) = instruction.target {
            shared.complain(format!("No known function lies at {target}"));
        } else if instruction.flow == Flow::Call && !annotation.view.profile().stacks.has_calls() {
            shared.say(
                "This call is indirect; call chains (perf record -g) would show where it went",
            );
        } else if matches!(instruction.flow, Flow::Call | Flow::Jump | Flow::Branch) {
            shared.say("Where this goes is decided at run time, and no sample shows it");
        } else {
            shared.say(format!(
                "{} follows jumps, calls and returns",
                shared.key(MoveAction::Follow)
            ));
        }
    }

    /// To the call that was followed, or else to one that the call chains show.
    fn go_to_caller(&mut self, shared: &mut Shared) {
        let pane = &mut self.pane;
        match (pane.caller.clone(), pane.annotation.weights.calls.incoming.as_slice()) {
            (Some(call), _) => {
                pane.remember();
                self.return_to(Arc::unwrap_or_clone(call), shared);
            }
            (None, []) => shared.close(),
            (None, &[only]) => {
                self.go_aside(only.site.function, Landing::At(only.site.offset), shared)
            }
            (None, _) => self.show_callers(shared),
        }
    }

    fn next_loop(&mut self, shared: &mut Shared) {
        let pane = &mut self.pane;
        let annotation = pane.annotation.clone();
        let loops = annotation.weights.loops_by_heat(&annotation.code);
        let heads: Vec<_> = loops.iter().map(|&id| annotation.code.loops.all[id].head).collect();
        let Some(rank) = pane.step_through(&heads, true) else {
            return shared.say("This function has no loop");
        };
        let share = annotation
            .weights
            .share(annotation.weights.loops[loops[rank]], &shared.settings.options);
        let depth = annotation.code.loops_around(heads[rank]).count();
        shared.say(format!(
            "Loop {} of {}, at depth {depth}: {}",
            rank + 1,
            loops.len(),
            percent(share)
        ));
    }
}

fn step_to_symbol(forward: bool, shared: &mut Shared) {
    shared.say("The list ends here");
    shared.reach(move |list: &mut SymbolList, shared| {
        if let Some(symbol) = list.step_to_symbol(forward) {
            shared.message = None;
            open_symbol(shared, symbol, Landing::Hottest);
        }
    });
}
