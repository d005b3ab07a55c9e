//! The keys that move about in two listings.

use super::{PairScreen, Subject, open};
use crate::compare::{Side, Step};
use crate::tui::cursor::round;
use crate::tui::fuzzy::contains;
use crate::tui::keys::actions;
use crate::tui::screens::pane::{self, Landing};
use crate::tui::shared::Shared;

actions! {
    pub enum PairMove => PairScreen::navigate;
    "Two listings: moving" {
        NextChange           "c"            "the next change of the code"  [0 "next change"]
        PreviousChange       "C"            "the previous change of the code"
        Hottest              "H"            "the largest change in cost"
        NextHot              "Tab"          "the next largest change in cost"  [0 "cost"]
        PreviousHot          "Shift-Tab"    "the next larger change in cost"
        NextLoop             "L"            "the head of the next hottest loop"  [3 "loops"]
        Follow               "Enter Right"  "follow the jump, or compare what is called"  [1 "follow"]
        Retrace              "Backspace"    "retrace the last move"  [4 "back"]
        Back                 "Left"         "leave the function"
        Annotate             "a"            "annotate the function as it is after"  [6 "after"]
        AnnotateBefore       "b"            "annotate the function as it was before"  [6 "before"]
        NextCompilation      "]"            "the next pair of compilations of this name"
        PreviousCompilation  "["            "the previous pair of compilations of this name"
        Compilations         "V"            "show another compilation on one side"
        Search               "/"            "search forward"  [2 "search"]
        SearchBackward       "?"            "search backward"
        NextMatch            "n"            "search again"
        PreviousMatch        "N"            "search again in the other direction"
    }
}

/// All `len` positions, from the one next to `start` round to `start` itself.
fn onward(start: usize, len: usize, forward: bool) -> impl Iterator<Item = usize> {
    (1..=len).map(move |distance| (start + if forward { distance } else { len - distance }) % len)
}

impl PairScreen {
    fn navigate(&mut self, action: PairMove, shared: &mut Shared) {
        use PairMove as Do;
        let here = self.step_at_cursor();
        match (action, here) {
            (Do::Back, _) => shared.close(),
            (Do::Compilations, _) => self.choose_version(shared),
            (Do::NextCompilation, _) => self.step_compilation(1, shared),
            (Do::PreviousCompilation, _) => self.step_compilation(-1, shared),
            (Do::Annotate, _) => self.annotate(Side::After, shared),
            (Do::AnnotateBefore, _) => self.annotate(Side::Before, shared),
            (_, None) => shared.say("There is no code to move in"),
            (Do::NextChange | Do::PreviousChange, _) => {
                self.next_change(action == Do::NextChange, shared)
            }
            (Do::Hottest | Do::NextHot | Do::PreviousHot, _) if self.by_change.is_empty() => {
                shared.say("No instruction's cost differs");
            }
            (Do::Hottest, _) => self.go(self.by_change[0]),
            (Do::NextHot | Do::PreviousHot, _) => {
                self.next_of(&self.by_change.clone(), action == Do::NextHot)
            }
            (Do::NextLoop, _) => match self.loop_heads().as_slice() {
                [] => shared.say("There are no loops"),
                heads => self.next_of(heads, true),
            },
            (Do::Follow, _) => self.follow(shared),
            (Do::Retrace, _) => match self.history.pop() {
                Some(step) => self.land(step),
                None => shared.say("There is no move to retrace"),
            },
            (Do::NextMatch | Do::PreviousMatch, _) if self.search.is_some() => {
                self.find(action == Do::PreviousMatch, shared);
            }
            (Do::Search | Do::NextMatch | Do::SearchBackward | Do::PreviousMatch, _) => {
                let forward = matches!(action, Do::Search | Do::NextMatch);
                let label = if forward { "Search: " } else { "Search backward: " };
                shared.ask(label, move |screen: &mut Self, shared, text| {
                    let text = Some(Vec::from_iter(text.split_whitespace()).join(" "));
                    let last = screen.search.take().map(|(text, _)| text);
                    screen.search =
                        text.filter(|it| !it.is_empty()).or(last).map(|text| (text, forward));
                    screen.find(false, shared);
                });
            }
        }
    }

    /// Goes on in a ring of steps. Two of them may share a row.
    fn next_of(&mut self, steps: &[usize], forward: bool) {
        let mut seen = rustc_hash::FxHashSet::default();
        let steps =
            Vec::from_iter(steps.iter().filter(|&&step| seen.insert(self.layout.row_of(step))));
        let current = steps.iter().position(|&&step| self.layout.row_of(step) == self.cursor.row());
        self.go(*steps[round(current, forward, steps.len())]);
    }

    /// Neighbouring instructions that changed are one change.
    fn next_change(&mut self, forward: bool, shared: &mut Shared) {
        let steps = &self.pair.steps;
        let code = Vec::from_iter(steps.iter().enumerate().filter(|(_, step)| !step.is_filler));
        let runs = code.chunk_by(|a, b| a.1.is_change() == b.1.is_change());
        let starts = Vec::from_iter(runs.filter(|run| run[0].1.is_change()).map(|run| run[0].0));
        let row = |&step: &usize| self.layout.row_of(step);
        let current = match forward {
            true => starts.iter().rposition(|it| row(it) <= self.cursor.row()),
            false => starts.iter().position(|it| row(it) >= self.cursor.row()).or(Some(0)),
        };
        if starts.is_empty() {
            return shared.say("No instruction changed");
        }
        let next = round(current, forward, starts.len());
        shared.say(format!("Change {} of {}", next + 1, starts.len()));
        self.go(starts[next]);
    }

    /// Those after by their heat, and then those before.
    fn loop_heads(&self) -> Vec<usize> {
        let heads = |side: Side| {
            let annotation = self.pair.annotation(side)?;
            let steps = Vec::from_iter(
                (0..self.pair.steps.len())
                    .filter(|&it| self.pair.steps[it].indices[side].is_some()),
            );
            let loops = annotation.weights.loops_by_heat(&annotation.code).into_iter();
            Some(loops.map(move |id| steps[annotation.code.loops.all[id].head]))
        };
        [Side::After, Side::Before].into_iter().filter_map(heads).flatten().collect()
    }

    pub(super) fn follow(&mut self, shared: &mut Shared) {
        if let Some(run) = self.layout.rows.get(self.cursor.row()).and_then(|row| row.fold.clone())
        {
            return self.land(run.start);
        }
        let (pair, indices) = (self.pair.clone(), self.instructions());
        for side in [Side::After, Side::Before] {
            let Some((annotation, index)) = pair.annotation(side).zip(indices[side]) else {
                continue;
            };
            if let Some(step) =
                annotation.code.local_destination(index).and_then(|to| pair.step_of(side, to))
            {
                return self.go(step);
            } else if let Some((callee, offset)) = annotation.code.destination(index) {
                let Some(id) = callee.function else {
                    return shared.say(format!(
                        "{} has no samples {}",
                        callee.label(),
                        side.name()
                    ));
                };
                let view = annotation.view.clone();
                return match &self.subject {
                    Subject::Row(all, ..) if let Some(row) = all.row_of(side, &view, id) => {
                        open(shared, all.clone(), row)
                    }
                    _ => pane::open(shared, view, id, Landing::At(offset)),
                };
            }
        }
        shared.say("This instruction leads to no known place");
    }

    fn annotate(&self, side: Side, shared: &mut Shared) {
        let Some((annotation, id)) =
            self.pair.annotation(side).and_then(|it| Some((it, it.code.routine.function?)))
        else {
            return shared.say(format!("This function was not seen {}", side.name()));
        };
        let so_far = &self.pair.steps[..self.step_at_cursor().map_or(0, |step| step + 1)];
        let index = self.instructions()[side]
            .or_else(|| so_far.iter().rev().find_map(|it| it.indices[side]));
        let landing = index
            .map_or(Landing::Hottest, |it| Landing::At(annotation.code.instructions[it].offset));
        pane::open(shared, annotation.view.clone(), id, landing);
    }

    /// Looks for the last text on both sides.
    fn find(&self, reversed: bool, shared: &mut Shared) {
        let Some((text, forward)) = self.search.clone() else { return };
        let (pair, options, forward) =
            (self.pair.clone(), shared.settings.options, forward != reversed);
        let here = self.layout.rows[self.cursor.row()].steps;
        let rows = Vec::from_iter((0..pair.steps.len()).map(|step| self.layout.row_of(step)));
        let start = rows[here.latest().unwrap_or(0)];
        let work = move |_: &_| {
            let has_it = |step: &Step, side: Side| {
                let parts = pair
                    .annotation(side)
                    .zip(step.indices[side])
                    .map(|(it, index)| it.searchable(index, &options));
                parts.into_iter().flatten().any(|part| contains(&part, &text).is_some())
            };
            let mut order = Vec::from_iter(0..rows.len());
            order.sort_by_key(|&step| rows[step]);
            let from = order.partition_point(|&step| rows[step] < start + usize::from(forward));
            let mut steps =
                onward(from - usize::from(forward), order.len(), forward).map(|at| order[at]);
            let found =
                steps.find(|&step| Side::BOTH.iter().any(|&side| has_it(&pair.steps[step], side)));
            (found, text)
        };
        shared.start("Searching", work, |screen: &mut Self, shared, (found, text)| match found {
            Some(step) => screen.go(step),
            None => shared.complain(format!("{text} was not found")),
        });
    }
}
