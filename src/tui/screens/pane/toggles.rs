//! The actions that change what the pane shows.

use super::Pane;
use super::navigating::NEEDS_PAIR;
use super::source_panel::SourcePanel;
use crate::isa::{Role, Syntax};
use crate::listing::{Comments, Counts, Offsets, Options, Row, class_name, plural};
use crate::query::Measure;
use crate::tui::prelude::*;
use crate::tui::screens::overview;

actions! {
    pub enum ShowAction => Pane::toggle, Pane::show_state;
    "Annotation: source and model" {
        SourceView   "S"  "the source, with the samples of each line"  [1 "source"]
        Model        "B"  "llvm-mca's model of the loops"  [1 "model"]
        Source       "s"  "source lines between the instructions"  [6 "mix source"]
        LineNumbers  "k"  "numbers of those lines"
        Locations    "l"  "file and line beside the instructions"
        Inlined      "I"  "inlined functions, by their time"  [5 "inlined"]
        Comments     ";"  "the compiler's comments"  [6 "comments"]
        Data         ""   "the data that this code touched"
    }
    "Annotation: marks and folds" {
        Fusion       "Y"  "brackets on fused pairs"  [7 "fusion"]
        Core         ""   "choose the core for fusion and the model"
        Edges        "j"  "jump edges"  [9 "edges"]
        JumpCounts   "J"  "the number of jumps to each label"
        Blocks       "#"  "the share of each basic block"
        Inputs       ""   "mark what last wrote the cursor's inputs"
        Register     "\"" "mark each of the cursor's registers in turn"
        MarkCount    "*"  "mark the loop's loads, stores and so on in turn"
        Expand       "+"  "fold or unfold the cold code here"  [2 "unfold"]
        FoldAll      "Z"  "fold or unfold all cold code"  [7 "fold"]
        Columns      "|"  "two listings in one column"  [4 "columns"]
    }
    "Annotation: numbers and text" {
        Counts       "t"  "unit of the numbers"
        Global       "p"  "what 100% is"  [8 "% of run"]
        Hits         "b"  "what percentages count"
        Cycles       "c"  "min and max cycles, from branch records"  [7 "cycles"]
        AllEvents    "A"  "all events side by side"  [6 "all events"]
        NextEvent    ""   "the next event"
        NthEvent     "0 1 2 3 4 5 6 7 8 9"  "the event with that number"
        Raw          "o"  "the disassembler's own text"
        Offsets      "O"  "rows that show their offset"
        Addresses    "f"  "run-time addresses in place of offsets"
        Bytes        "x"  "instruction bytes"
        Syntax       "M"  "AT&T or Intel syntax"
    }
}

/// The values that a setting goes through, each with its name.
type Choices<T> = &'static [(T, &'static str)];

const COUNTS: Choices<Counts> =
    &[(Counts::Percent, "percent"), (Counts::Period, "period"), (Counts::Samples, "samples")];
const MEASURES: Choices<Measure> = &[(Measure::Period, "periods"), (Measure::Hits, "samples")];
const BASES: Choices<bool> = &[(false, "the function"), (true, "the run")];
const SWITCH: Choices<bool> = &[(false, "off"), (true, "on")];
const SYNTAXES: Choices<Syntax> = &[(Syntax::Att, "AT&T"), (Syntax::Intel, "Intel")];
const OFFSETS: Choices<Offsets> = &[
    (Offsets::Targets, "targets"),
    (Offsets::TargetsAndCalls, "calls too"),
    (Offsets::All, "all"),
];
const COMMENTS: Choices<Comments> =
    &[(Comments::FirstLine, "first lines"), (Comments::All, "whole"), (Comments::Hidden, "off")];

/// Moves `value` on to the next of `choices`, and returns the name of the value that it had.
fn advance<T: Copy + PartialEq>(value: &mut T, choices: Choices<T>) -> &'static str {
    let current = choices.iter().position(|choice| choice.0 == *value).unwrap_or(0);
    *value = choices[round(Some(current), true, choices.len())].0;
    choices[current].1
}

/// Calls [`advance`] on the option that `action` changes, if it changes one.
fn advance_option(action: ShowAction, options: &mut Options) -> Option<&'static str> {
    use ShowAction as Do;
    let flag = match action {
        Do::Counts => return Some(advance(&mut options.counts, COUNTS)),
        Do::Hits => return Some(advance(&mut options.measure, MEASURES)),
        Do::Global => return Some(advance(&mut options.global, BASES)),
        Do::Offsets => return Some(advance(&mut options.offsets, OFFSETS)),
        Do::Comments => return Some(advance(&mut options.comments, COMMENTS)),
        Do::Source => &mut options.source,
        Do::LineNumbers => &mut options.line_numbers,
        Do::Locations => &mut options.locations,
        Do::Fusion => &mut options.fusion,
        Do::Edges => &mut options.edges,
        Do::JumpCounts => &mut options.jump_counts,
        Do::Blocks => &mut options.blocks,
        Do::Cycles => &mut options.cycle_range,
        Do::Raw => &mut options.raw,
        Do::Addresses => &mut options.addresses,
        Do::Bytes => &mut options.bytes,
        _ => return None,
    };
    Some(advance(flag, SWITCH))
}

impl Pane {
    fn show_state(&self, action: ShowAction, shared: &Shared) -> State {
        use ShowAction as Do;
        let annotation = self.code.latest();
        let analysis = &shared.analysis;
        let depth = self.chains.1.as_ref().map(|chains| chains.depth);
        match action {
            Do::SourceView | Do::Source | Do::Locations if depth == Some(0) => State::Idle,
            Do::Inlined => State::ready_if(depth.is_some_and(|depth| depth > 1)),
            Do::SourceView => State::on_off(self.source.is_some()),
            Do::Model if !self.has_loops() => State::Refused("This function has no loop to model"),
            Do::Model => State::on_off(analysis.modeller.is_some()),
            Do::Comments if !annotation.code.has_comments() => {
                State::Refused("This code has no comments; HotSpot's need jittui record --jit-log")
            }
            Do::Fusion if annotation.fusion.core.is_none() => State::Refused(
                "The core is not known, so no fused pairs are marked; choose one in the menu",
            ),
            Do::Cycles if !annotation.view.has_branch_records() => {
                State::Refused("The recording has no branch records; record with perf record -b")
            }
            Do::Inputs => State::on_off(self.marks_inputs),
            Do::Expand | Do::FoldAll if self.folds.is_empty() => {
                State::Refused("There is no long run of cold code")
            }
            Do::Expand => State::ready_if(matches!(self.row_kind(), Some(Row::Fold(_)))),
            Do::Columns if self.code.pair().is_none() => State::Refused(NEEDS_PAIR),
            Do::Columns => State::on_off(self.shape.is_merged),
            Do::AllEvents | Do::NextEvent | Do::NthEvent if !self.follows_tabs(shared) => {
                State::Refused("The event of a comparison is chosen in the list of functions")
            }
            Do::AllEvents | Do::NextEvent | Do::NthEvent
                if shared.view.other_events().next().is_none() =>
            {
                State::Refused(overview::NO_OTHER_EVENT)
            }
            Do::AllEvents => State::on_off(analysis.all_events),
            Do::Syntax => State::Value(advance(&mut { analysis.syntax }, SYNTAXES)),
            _ => advance_option(action, &mut { shared.settings.options })
                .map_or(State::Ready, State::Value),
        }
    }

    fn toggle(&mut self, action: ShowAction, shared: &mut Shared) {
        let needs_lines = match action {
            ShowAction::Source => !self.options.source,
            ShowAction::Locations => !self.options.locations,
            ShowAction::SourceView => self.source.is_none(),
            other => other == ShowAction::Inlined,
        };
        match needs_lines {
            true => self.with_lines(shared, move |pane, shared| pane.switch(action, shared)),
            false => self.switch(action, shared),
        }
    }

    fn switch(&mut self, action: ShowAction, shared: &mut Shared) {
        use ShowAction as Do;
        match action {
            Do::SourceView => {
                shared.announced = None;
                match &mut self.source {
                    Some(source) if source.focused => self.source = None,
                    Some(source) => source.focused = true,
                    None => self.source = SourcePanel::new(self.code.latest(), true),
                }
            }
            Do::Model => shared.toggle_model(Self::show_model),
            Do::Inlined => self.show_inlined_functions(shared),
            Do::Data => self.show_data(shared),
            Do::Core => self.show_cores(shared),
            Do::Inputs => self.marks_inputs ^= true,
            Do::Register => self.mark_next_register(shared),
            Do::MarkCount => {
                let annotation = self.spot().map_or(self.code.latest(), |spot| spot.annotation);
                let marked =
                    annotation.next_mark(self.options.marked, self.spot().map(|it| it.index));
                shared.settings.options.marked = marked;
                shared.say(format!("Marked: {}", marked.map_or("nothing", class_name)));
            }
            Do::Expand | Do::FoldAll => self.fold(action == Do::FoldAll, shared),
            Do::Columns => self.is_merged = Some(!self.shape.is_merged),
            Do::AllEvents => shared.change(|next| next.report.all_events ^= true),
            Do::NextEvent => overview::change_event(Some(true), shared),
            Do::NthEvent => overview::change_event(None, shared),
            Do::Syntax => shared.change(|next| _ = advance(&mut next.analysis.syntax, SYNTAXES)),
            _ => _ = advance_option(action, &mut shared.settings.options),
        }
    }

    /// The model is shown at the head of a loop, so the cursor goes there.
    fn show_model(&mut self, shared: &mut Shared) {
        match self.loop_heads_around().first() {
            _ if shared.analysis.modeller.is_none() => return,
            Some(&head) => self.go(head),
            None => self.next_loop(shared),
        }
        self.frame_loop();
        shared.message = None;
    }

    fn fold(&mut self, all: bool, shared: &mut Shared) {
        if all {
            shared.say(match self.folds.toggle_all() {
                0 => "Nothing is folded".into(),
                folded => format!("Folded {} of cold code", plural(folded as u64, "run")),
            });
        } else if !self.current_step().is_some_and(|step| self.folds.toggle(step)) {
            let key = shared.key(ShowAction::FoldAll);
            return shared
                .say(format!("This code is not cold; {key} folds or unfolds all that is"));
        }
        self.refold();
    }

    /// Marks the next of the registers that the cursor's row names. After the last, none is marked.
    fn mark_next_register(&mut self, shared: &mut Shared) {
        let mut named = Vec::new();
        let spots = self.current_step().into_iter().flat_map(|step| self.code.spots(step));
        for (role, name) in spots.flat_map(|it| it.instruction().text.pieces()) {
            if let Role::Register(register) = role
                && named.iter().all(|&(known, _)| known != register)
            {
                named.push((register, name));
            }
        }
        let marked = named.iter().position(|&(register, _)| Some(register) == self.register);
        let next = named.get(marked.map_or(0, |at| at + 1));
        shared.say(format!("Marked: {}", next.map_or("nothing", |&(_, name)| name)));
        self.register = next.map(|&(register, _)| register);
    }
}
