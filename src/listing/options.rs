//! What an annotation shows. Keys, flags and preferences all set these options.

use crate::analysis::{InstructionClass, Weights};
use crate::query::{Measure, Weight};
use crate::words::base_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub counts: Counts,
    /// Whether percentages are shares of the event, and not of the function.
    pub global: bool,
    pub measure: Measure,
    pub offsets: Offsets,
    /// Shows run-time addresses in place of offsets.
    pub addresses: bool,
    /// Shows the disassembler's own text, with an address on every row.
    pub raw: bool,
    pub bytes: bool,
    pub edges: bool,
    /// Shows how many jumps reach each label.
    pub jump_counts: bool,
    pub fusion: bool,
    /// Whether a long function opens with its cold code folded.
    pub fold: bool,
    /// Shows the share of each basic block.
    pub blocks: bool,
    /// Shows the minimum and maximum cycles from the branch records, beside the mean.
    pub cycle_range: bool,
    pub comments: Comments,
    pub source: bool,
    pub line_numbers: bool,
    /// Shows `file:line` beside the instructions.
    pub locations: bool,
    /// The class of instructions to mark in loops, such as loads.
    pub marked: Option<InstructionClass>,
    /// Shows source files by their paths, and not by their base names.
    pub full_paths: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    Percent,
    Period,
    Samples,
}

/// Which rows show their offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offsets {
    Targets,
    TargetsAndCalls,
    All,
}

/// How much is shown of the compiler's comments on an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comments {
    FirstLine,
    All,
    Hidden,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            counts: Counts::Percent,
            global: false,
            measure: Measure::Period,
            offsets: Offsets::Targets,
            addresses: false,
            raw: false,
            bytes: false,
            edges: true,
            jump_counts: false,
            fusion: true,
            fold: true,
            blocks: false,
            cycle_range: false,
            comments: Comments::FirstLine,
            source: false,
            line_numbers: true,
            locations: false,
            marked: None,
            full_paths: false,
        }
    }
}

impl Options {
    /// `blend.c:7`, and the column if there is one.
    pub fn location(&self, file: &str, line: u32, column: Option<u32>) -> String {
        let file = if self.full_paths { file } else { base_name(file) };
        format!("{file}:{line}{}", column.map(|column| format!(":{column}")).unwrap_or_default())
    }

    pub fn needs_lines(&self) -> bool {
        self.source || self.locations
    }
}

impl Weights {
    /// `weight` as a percentage of the function, or of the event with `options.global`.
    pub fn share(&self, weight: Weight, options: &Options) -> f64 {
        weight.percent_by(options.measure, if options.global { self.whole } else { self.function })
    }
}
