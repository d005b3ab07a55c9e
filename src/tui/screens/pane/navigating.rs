//! The actions that move the pane's cursor, within a function and between functions.

use super::code::{Spot, Subject};
use super::opening::{Way, load, open_pair};
use super::{Landing, Pane, open};
use crate::compare::Side;
use crate::ingest::FunctionRef;
use crate::isa::Flow;
use crate::listing::Row;
use crate::query::Call;
use crate::tui::prelude::*;
use crate::tui::screens::{callers, overview};

actions! {
    pub enum MoveAction => Pane::navigate, Pane::move_state;
    "Annotation: within the function" {
        Follow               "Enter Right"  "follow the jump, the call or the return"  [3 "follow"]
        Retrace              "Backspace"    "retrace the last move, across functions too"  [3 "retrace"]
        Hottest              "H"            "the hottest instruction, or the largest change"  [8 "hottest"]
        NextHot              "Tab"          "the next hottest instruction"  [3 "next hot"]
        PreviousHot          "Shift-Tab"    "the next hotter instruction"
        NextLoop             "@"            "the head of the next hottest loop"  [4 "loops"]
        LoopHead             "^"            "the head of the enclosing loop"
        Incoming             "&"            "list the jumps that lead here"
        NextChange           "."            "the next change of the code"  [1 "next change"]
        PreviousChange       ","            "the previous change of the code"
        Search               "/"            "search forward"  [5 "search"]
        SearchBackward       "?"            "search backward"
        NextMatch            "n"            "search again"  [5 "next match"]
        PreviousMatch        "N"            "search again in the other direction"
        GoTo                 ":"            "go to an offset, an address or a source line"  [9 "go to"]
    }
    "Annotation: to other functions" {
        Back                 "Left"         "leave the function"
        NextSymbol           ">"            "the next function of the list"  [9 "next function"]
        PreviousSymbol       "<"            "the previous function of the list"
        NextCompilation      "}"            "the next compilation of this name"  [5 "next compilation"]
        PreviousCompilation  "{"            "the previous compilation of this name"
        Compilations         ""             "list the compilations of this name"
        Compare              "="            "compare with another compilation, tier or clone"  [6 "compare"]
        Annotate             "a"            "annotate the function as it is after"  [7 "after"]
        AnnotateBefore       "-"            "annotate the function as it was before"  [7 "before"]
    }
}

pub const NEEDS_PAIR: &str = "This only works where two functions are compared";

impl Pane {
    /// The position of the shown compilation among those of its name, and their number. In a
    /// comparison, pairs are counted.
    pub(super) fn compilation(&self) -> (usize, usize) {
        let annotation = self.code.latest();
        match &self.code.subject {
            Subject::Function(_) => {
                (annotation.position_among_siblings(), annotation.siblings().len())
            }
            _ => self.code.nth_pair,
        }
    }

    fn move_state(&self, action: MoveAction, _: &Shared) -> State {
        use MoveAction::*;
        let is_pair = self.code.pair().is_some();
        let flow = self.spot().map(|spot| spot.instruction().flow);
        match action {
            Follow if self.source.as_ref().is_some_and(|source| source.focused) => State::Ready,
            Follow if matches!(self.row_kind(), Some(Row::Fold(_))) => State::Ready,
            Follow => State::ready_if(!matches!(flow, None | Some(Flow::Next | Flow::Data))),
            Retrace => State::ready_if(!self.history.is_empty()),
            Hottest | NextHot | PreviousHot if self.code.by_heat().is_empty() => match is_pair {
                true => State::Refused("No instruction's cost differs"),
                false => State::Refused("No instruction of this function has samples"),
            },
            Hottest => State::ready_if(self.current_step().as_ref() != self.code.by_heat().first()),
            NextLoop | LoopHead if !self.has_loops() => State::Refused("This function has no loop"),
            NextMatch => State::ready_if(self.search.is_some()),
            NextChange | PreviousChange | Annotate | AnnotateBefore if !is_pair => {
                State::Refused(NEEDS_PAIR)
            }
            NextCompilation if self.successor.is_some() => State::Ready,
            Compilations if is_pair => State::Ready,
            NextCompilation | PreviousCompilation | Compilations if self.compilation().1 < 2 => {
                State::Refused("This name has no other compilation in the profile")
            }
            Compare => State::ready_if(!is_pair && self.compilation().1 > 1),
            _ => State::Ready,
        }
    }

    pub(super) fn has_loops(&self) -> bool {
        self.code.annotations().any(|(_, it)| !it.code.loops.all.is_empty())
    }

    fn navigate(&mut self, action: MoveAction, shared: &mut Shared) {
        use MoveAction::*;
        let code = self.code.clone();
        let here = self.current_step();
        match (action, self.focused_source()) {
            (Back, _) => self.leave(shared),
            (Retrace, _) => match self.history.pop() {
                Some(stop) => self.return_to(stop, shared),
                None => shared.close(),
            },
            (Follow, Some(source)) => {
                source.focused = false;
                self.follow_source();
            }
            (Follow, None) => self.follow(shared),
            (Hottest | NextHot | PreviousHot, Some(source)) => {
                source.step_by_heat((action != Hottest).then_some(action == NextHot));
                self.follow_source();
            }
            (Hottest, None) => self.go(code.by_heat()[0]),
            (NextHot | PreviousHot, None) => self.step_through(code.by_heat(), action == NextHot),
            (NextLoop, _) => self.next_loop(shared),
            (LoopHead, _) => match self.loop_heads_around().iter().find(|&&it| Some(it) != here) {
                Some(&head) => self.go(head),
                None => shared.say("No loop encloses this"),
            },
            (Incoming, _) => self.show_incoming(shared),
            (NextChange | PreviousChange, _) => self.next_change(action == NextChange, shared),
            (Search | SearchBackward, _) => Self::ask_for_search(action == SearchBackward, shared),
            (NextMatch | PreviousMatch, _) => self.search_again(action == PreviousMatch, shared),
            (GoTo, Some(_)) => shared.ask("Line: ", Self::go_to_line),
            (GoTo, None) => shared.ask("Offset or address, in hex: ", Self::go_to_address),
            (NextSymbol | PreviousSymbol, _) => shared.defer(move |app| {
                match app.first_screen().select_neighbour(action == NextSymbol) {
                    None => app.shared.say("The list ends here"),
                    selected => overview::annotate(selected, &mut app.shared),
                }
            }),
            (NextCompilation | PreviousCompilation, _) => {
                self.step_compilation(action == NextCompilation, shared)
            }
            (Compilations, _) => self.show_compilations(shared),
            (Compare, _) => self.compare_versions(shared),
            (Annotate, _) => self.annotate_side(Side::After, shared),
            (AnnotateBefore, _) => self.annotate_side(Side::Before, shared),
        }
    }

    pub(super) fn follow(&mut self, shared: &mut Shared) {
        let code = self.code.clone();
        let Some(step) = self.current_step() else { return };
        let (Some(spot), Some(Row::Instruction(_))) = (code.spots(step).next(), self.row_kind())
        else {
            return self.point_at(step);
        };
        let Spot { side, annotation, index } = spot;
        let instruction = &annotation.code.instructions[index];
        let cases = annotation.code.graph.outgoing(index);
        let destination = annotation.code.destination(index);
        // A call of a stub that no sample has seen leads on to what the call chains show.
        let is_sampled =
            destination.is_some_and(|(function_ref, _)| function_ref.function.is_some());
        let goes_where_it_says =
            instruction.target.is_some() && (instruction.flow != Flow::Call || is_sampled);
        if cases.len() > 1 {
            self.offer_edges(spot, cases.collect(), false, shared);
        } else if let Some(edge) = annotation.code.graph.edges[cases].first() {
            self.go(code.step_of(side, edge.to));
        } else if instruction.flow == Flow::Return {
            self.go_to_caller(shared);
        } else if !goes_where_it_says
            && !annotation.weights.callees_at(&annotation.code, index).is_empty()
        {
            Self::show_callees(spot, shared);
        } else if let Some((function_ref, offset)) = destination {
            let landing = if offset.0 == 0 { Landing::Hottest } else { Landing::At(offset) };
            self.enter(side, function_ref.clone(), landing, shared);
        } else if let Some(target) = annotation.code.local_destination(index) {
            self.go(code.step_of(side, target));
        } else if let Some(target) = instruction.target {
            shared.warn(format!("No known function lies at {target}"));
        } else if instruction.flow == Flow::Call && !annotation.view.profile().stacks.has_calls() {
            shared.say(
                "This call is indirect; call chains (perf record -g) would show where it went",
            );
        } else if matches!(instruction.flow, Flow::Call | Flow::Jump | Flow::Branch) {
            shared.say("Where this goes is decided at run time, and no sample shows it");
        } else {
            shared.say(shared.key(MoveAction::Follow) + " follows jumps, calls and returns");
        }
    }

    /// Follows a call from one side. In a comparison, the callee is compared too if it has a row.
    pub(super) fn enter(
        &self,
        side: Side,
        callee: FunctionRef,
        landing: Landing,
        shared: &mut Shared,
    ) {
        let Some(view) = self.code.annotation(side).map(|it| it.view.clone()) else { return };
        if let (Subject::Change(comparison, ..), Some(id)) = (&self.code.subject, callee.function)
            && let Some(row) = comparison.row_of(side, &view, id)
        {
            return open_pair(shared, Subject::Change(comparison.clone(), row, 0), Way::Call);
        }
        load(shared, view, |_| Subject::Function(callee), landing, Way::Call);
    }

    /// Goes back to the call that was followed, or else to one that the call chains show.
    fn go_to_caller(&mut self, shared: &mut Shared) {
        let view = self.code.latest().view.clone();
        match (self.caller.clone(), self.code.latest().weights.calls.incoming.as_slice()) {
            (Some(call), _) => {
                self.remember();
                self.return_to(Arc::unwrap_or_clone(call), shared);
            }
            (None, []) => shared.close(),
            (None, &[Call { site, .. }]) => {
                open(shared, view, site.function, Landing::At(site.offset))
            }
            (None, _) => callers::show(self, shared),
        }
    }

    /// The heads of the loops around the cursor, the innermost first.
    pub(super) fn loop_heads_around(&self) -> Vec<usize> {
        let Some(Spot { side, annotation, index }) = self.spot() else { return Vec::new() };
        let loops = annotation.code.loops_around(index);
        loops.map(|id| self.code.step_of(side, annotation.code.loops.all[id].head)).collect()
    }

    pub(super) fn next_loop(&mut self, shared: &mut Shared) {
        let code = self.code.clone();
        let mut heads = Vec::new();
        for (side, it) in code.annotations() {
            let loops = it.weights.loops_by_heat(&it.code).into_iter();
            heads.extend(loops.map(|id| code.step_of(side, it.code.loops.all[id].head)));
        }
        self.step_through(&heads, true);
        let Some(Spot { annotation, index, .. }) = self.spot() else { return };
        let loops = annotation.weights.loops_by_heat(&annotation.code);
        let is_here = |&id| annotation.code.loops.all[id].head == index;
        let Some(rank) = loops.iter().position(is_here) else { return };
        let share = annotation.labelled_share(annotation.weights.loops[loops[rank]], &self.options);
        let depth = annotation.code.loops_around(index).count();
        shared.say(format!("Loop {} of {}, at depth {depth}: {share}", rank + 1, loops.len()));
    }

    /// Neighbouring instructions that changed count as one change.
    fn next_change(&mut self, forward: bool, shared: &mut Shared) {
        let steps = self.code.pair().map_or(&[][..], |pair| &pair.steps);
        let code = Vec::from_iter(steps.iter().enumerate().filter(|(_, step)| !step.is_filler));
        let runs = code.chunk_by(|a, b| a.1.is_change() == b.1.is_change());
        let starts = Vec::from_iter(runs.filter(|run| run[0].1.is_change()).map(|run| run[0].0));
        if starts.is_empty() {
            return shared.say("No instruction changed");
        }
        let passed = starts
            .partition_point(|&it| self.rows.row_of(it) < self.cursor.row() + usize::from(forward));
        let next = (passed + if forward { 0 } else { starts.len() - 1 }) % starts.len();
        shared.say(format!("Change {} of {}", next + 1, starts.len()));
        self.go(starts[next]);
    }

    fn step_compilation(&self, forward: bool, shared: &mut Shared) {
        let annotation = self.code.latest();
        let (current, count) = self.compilation();
        let next = round(Some(current), forward, count.max(1));
        match (&self.code.subject, self.successor) {
            (Subject::Change(all, row, _), _) => {
                open_pair(shared, Subject::Change(all.clone(), *row, next), Way::Aside)
            }
            (_, Some(successor)) if forward => {
                open(shared, annotation.view.clone(), successor, Landing::Hottest)
            }
            _ => {
                open(shared, annotation.view.clone(), annotation.siblings()[next], Landing::Hottest)
            }
        }
    }

    /// Opens one side on its own, at the cursor's instruction or else the nearest above it.
    fn annotate_side(&self, side: Side, shared: &mut Shared) {
        let shown = self.code.annotation(side);
        let Some((annotation, id)) =
            shown.and_then(|it| Some((it, it.code.function_ref.function?)))
        else {
            return shared.say(format!("This function was not seen {}", side.name()));
        };
        let so_far = (0..self.current_step().map_or(0, |step| step + 1)).rev();
        let spot = so_far.flat_map(|step| self.code.spots(step)).find(|spot| spot.side == side);
        let landing = spot.map_or(Landing::Hottest, |it| Landing::At(it.instruction().offset));
        open(shared, annotation.view.clone(), id, landing);
    }
}
