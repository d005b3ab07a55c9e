//! The keys that switch what the pane shows.

use super::Annotator;
use super::source_panel::SourcePanel;
use crate::analysis::Modeller;
use crate::isa::Syntax;
use crate::listing::{Comments, Counts, Offsets, plural, trait_name};
use crate::query::Measure;
use crate::tui::cursor::round;
use crate::tui::keys::actions;
use crate::tui::shared::Shared;

actions! {
    pub enum ShowAction => Annotator::toggle;
    "Annotation: folds and source" {
        Fold              "z"  "fold or unfold the cold code here"
        FoldAll           "Z"  "fold or unfold all cold code"  [7 "fold"]
        Source            "s"  "source lines between the instructions"  [4 "source"]
        LineNumbers       "k"  "line numbers of the source"
        Locations         "l"  "file and line beside the instructions"
        SourceView        "S"  "the source with samples per line, in step with the code"
        InlinedFunctions  "I"  "list the inlined functions by weight"
        Comments          ";"  "the compiler's comments: first lines, all or none"
    }
    "Annotation: marks" {
        Fusion            "F"  "marks on fused pairs"  [5 "fusion"]
        Core              "m"  "choose the core whose fusion rules apply"
        Register          "R"  "mark the uses of each of this instruction's registers in turn"
        Inputs            "w"  "mark what last wrote this instruction's inputs"
        MarkCount         "*"  "mark the instructions behind the loop's next count"
        Model             "B"  "ask llvm-mca what bounds the hot loops"
        Edges             "j"  "jump edges"
        JumpCounts        "J"  "the number of jumps to each label"
    }
    "Annotation: numbers" {
        Blocks            "#"  "the share of each basic block"
        Counts            "t"  "percent, period or number of samples"
        Global            "p"  "percent of the function, or of the event"
        Hits              "b"  "percent of the period, or of the samples"
        Cycles            "c"  "least and most cycles, from branch records"
        Data              "d"  "the data that this instruction, or else the function, touched"
        AllEvents         "A"  "all events side by side"
        NextEvent         "e"  "the next event"
    }
    "Annotation: text" {
        Raw               "o"  "the disassembler's own text"
        Offsets           "O"  "offsets on targets, on calls too, or everywhere"
        Addresses         "f"  "offsets or run-time addresses"
        Bytes             "x"  "instruction bytes"
        Syntax            "M"  "AT&T or Intel syntax"
    }
}

impl Annotator {
    fn toggle(&mut self, action: ShowAction, shared: &mut Shared) {
        let needs_lines = match action {
            ShowAction::Source => !shared.settings.options.source,
            ShowAction::Locations => !shared.settings.options.locations,
            ShowAction::SourceView => self.pane.source.is_none(),
            other => other == ShowAction::InlinedFunctions,
        };
        match needs_lines {
            true => self.with_lines(shared, move |screen, shared| screen.switch(action, shared)),
            false => self.switch(action, shared),
        }
    }

    fn switch(&mut self, action: ShowAction, shared: &mut Shared) {
        use ShowAction as Do;
        let pane = &mut self.pane;
        let said = match action {
            Do::Inputs => flip(
                &mut pane.inputs,
                "What last wrote this instruction's inputs, within its block, is marked",
                "Inputs are not marked",
            ),
            Do::Model => {
                let mut next = shared.basis();
                next.analysis.modeller = next.analysis.modeller.is_none().then(Modeller::default);
                return shared.change(next);
            }
            Do::MarkCount => {
                shared.settings.options.marked =
                    pane.annotation.next_mark(shared.settings.options.marked, pane.instruction());
                &match shared.settings.options.marked {
                    Some(kind) => format!("Marked: {}", trait_name(kind)),
                    None => "No count is marked".into(),
                }
            }
            Do::Register => &match pane.next_register() {
                Some(name) => format!("The uses of {name} are marked"),
                None => "No register is marked".into(),
            },
            Do::Fold | Do::FoldAll => return self.fold(action == Do::FoldAll, shared),
            Do::SourceView => {
                return match &mut pane.source {
                    Some(source) if source.focused => pane.source = None,
                    Some(source) => source.focused = true,
                    None => pane.source = SourcePanel::new(&pane.annotation, true),
                };
            }
            Do::InlinedFunctions => return self.show_inlined_functions(shared),
            Do::Data => return self.show_data(shared),
            Do::Core => return self.show_cores(shared),
            Do::NextEvent if !self.is_of_shared_recording(shared) => {
                "The event of this recording is chosen on the screen before"
            }
            Do::NextEvent => return shared.step_event(true),
            Do::AllEvents => return shared.toggle_all_events(),
            _ => switch_shared(action, shared).unwrap_or_default(),
        };
        match self.why_no_effect(action, shared) {
            Some(why) => shared.complain(why),
            None if shared.message.is_none() => shared.say(said),
            None => {}
        }
    }

    fn fold(&mut self, all: bool, shared: &mut Shared) {
        let (here, folds) = (self.pane.instruction(), &mut self.pane.folds);
        if folds.is_empty() {
            return shared.say("This function has no long run of cold code");
        } else if all {
            shared.say(match folds.toggle_all() {
                0 => "Nothing is folded".into(),
                folded => format!("Folded {} of cold code", plural(folded as u64, "run")),
            });
        } else if !here.is_some_and(|index| folds.toggle(index)) {
            let key = shared.key(ShowAction::FoldAll);
            return shared
                .say(format!("This code is not cold; {key} folds or unfolds all that is"));
        }
        self.pane.refold();
    }

    /// Why a toggle changes nothing in this function.
    fn why_no_effect(&self, action: ShowAction, shared: &Shared) -> Option<String> {
        let annotation = &self.pane.annotation;
        match action {
            ShowAction::Fusion if annotation.fusion.core.is_none() => Some(format!(
                "The core is not known, so no fused pairs are marked; {} chooses one",
                shared.key(ShowAction::Core)
            )),
            ShowAction::Cycles if !annotation.view.has_branch_records() => {
                Some("The recording has no branch records; record with perf record -b".into())
            }
            ShowAction::Comments if !annotation.code.has_comments() => {
                Some("This code has no comments; those come from a HotSpot log".into())
            }
            _ => None,
        }
    }
}

/// Switches what all listings have in common, if the action is such, and says how that is now.
pub fn switch_shared(action: ShowAction, shared: &mut Shared) -> Option<&'static str> {
    use ShowAction as Do;
    let options = &mut shared.settings.options;
    Some(match action {
        Do::Edges => flip(&mut options.edges, "Jump edges are drawn", "Jump edges are hidden"),
        Do::JumpCounts => flip(
            &mut options.jump_counts,
            "Labels show how many jumps lead to them",
            "Jumps are not counted",
        ),
        Do::Raw => flip(&mut options.raw, "The disassembler's own text", "Simplified text"),
        Do::Addresses => {
            flip(&mut options.addresses, "Run-time addresses", "Offsets from the function's start")
        }
        Do::Bytes => flip(&mut options.bytes, "Bytes are shown", "Bytes are hidden"),
        Do::Global => {
            flip(&mut options.global, "Percent of the whole event", "Percent of this function")
        }
        Do::Blocks => flip(&mut options.blocks, "Blocks show their share", "Blocks are not marked"),
        Do::Fusion => {
            flip(&mut options.fusion, "Fused pairs are marked", "Fused pairs are not marked")
        }
        Do::Source => {
            flip(&mut options.source, "Source lines are shown", "Source lines are hidden")
        }
        Do::Locations => {
            flip(&mut options.locations, "File and line are shown", "File and line are hidden")
        }
        Do::LineNumbers => flip(
            &mut options.line_numbers,
            "Source lines are numbered",
            "Source lines are not numbered",
        ),
        Do::Cycles => flip(&mut options.cycle_range, "Mean, least and most cycles", "Mean cycles"),
        Do::Hits => cycle(
            &mut options.measure,
            &[
                (Measure::Period, "Percent of the period"),
                (Measure::Hits, "Percent of the samples"),
            ],
        ),
        Do::Counts => cycle(
            &mut options.counts,
            &[
                (Counts::Percent, "Percentages"),
                (Counts::Period, "Periods"),
                (Counts::Samples, "Numbers of samples"),
            ],
        ),
        Do::Offsets => cycle(
            &mut options.offsets,
            &[
                (Offsets::Targets, "Offsets on jump targets"),
                (Offsets::TargetsAndCalls, "Offsets on jump targets and calls"),
                (Offsets::All, "Offsets on every instruction"),
            ],
        ),
        Do::Comments => cycle(
            &mut options.comments,
            &[
                (Comments::FirstLine, "The first line of each comment"),
                (Comments::All, "Whole comments"),
                (Comments::Hidden, "Comments are hidden"),
            ],
        ),
        Do::Syntax => {
            let mut next = shared.basis();
            let said = cycle(
                &mut next.analysis.syntax,
                &[(Syntax::Att, "AT&T syntax for x86"), (Syntax::Intel, "Intel syntax for x86")],
            );
            shared.change(next);
            said
        }
        _ => return None,
    })
}

fn flip(flag: &mut bool, on: &'static str, off: &'static str) -> &'static str {
    *flag = !*flag;
    if *flag { on } else { off }
}

/// Sets `value` to the next of `states`, and returns what that is called.
fn cycle<T: Copy + PartialEq>(value: &mut T, states: &[(T, &'static str)]) -> &'static str {
    let next = round(states.iter().position(|(state, _)| state == value), true, states.len());
    *value = states[next].0;
    states[next].1
}
