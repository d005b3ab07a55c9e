//! The keys that switch what the annotation pane shows.

use super::App;
use crate::isa::Syntax;
use crate::listing::{Comments, Counts, Offsets};
use crate::query::Measure;
use crate::tui::Action;
use crate::tui::cursor::round;

impl App {
    pub(super) fn toggle_option(&mut self, action: Action) -> bool {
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
                &mut self.settings.analysis.syntax,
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
            Action::Fusion if annotation.fusion.core.is_none() => Some(self.ask_for_core()),
            Action::Cycles if !annotation.view.has_branch_records() => {
                Some("The recording has no branch records; record with perf record -b".into())
            }
            Action::Comments if !annotation.code.has_comments() => {
                Some("This code has no comments; those come from a HotSpot log".into())
            }
            _ => None,
        }
    }

    fn ask_for_core(&self) -> String {
        format!(
            "The core is not known, so no fused pairs are marked; {} chooses one",
            self.key(Action::Core)
        )
    }
}

/// Sets `value` to the next of `states`, and returns what that is called.
fn cycle<T: Copy + PartialEq>(value: &mut T, states: &[(T, &'static str)]) -> &'static str {
    let next = round(states.iter().position(|(state, _)| state == value), true, states.len());
    *value = states[next].0;
    states[next].1
}
