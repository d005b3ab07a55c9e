//! What an annotation shows. The user's keys, flags and preferences all end here.

use crate::analysis::{Trait, Weights};
use crate::query::{Measure, Weight};
use crate::words::base_name;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub counts: Counts,
    /// Percentages are shares of the event, and not of the function.
    pub global: bool,
    pub measure: Measure,
    pub offsets: Offsets,
    /// Run-time addresses in place of offsets.
    pub addresses: bool,
    /// The disassembler's own text, with an address on every row.
    pub raw: bool,
    pub bytes: bool,
    pub edges: bool,
    /// How many jumps reach each label.
    pub jump_counts: bool,
    pub fusion: bool,
    /// Whether a long function opens with its cold code folded.
    pub fold: bool,
    /// The share of each basic block.
    pub blocks: bool,
    /// The least and the most cycles of a run, beside the mean.
    pub cycle_range: bool,
    pub comments: Comments,
    pub source: bool,
    pub line_numbers: bool,
    /// `file:line` beside the instructions.
    pub locations: bool,
    /// The count of each loop's summary whose instructions are marked.
    pub marked: Option<Trait>,
    /// Source files go by their paths, and not by their base names.
    pub full_paths: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counts {
    Percent,
    Period,
    Samples,
}

/// Which rows have their offset before them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Offsets {
    Targets,
    TargetsAndCalls,
    All,
}

/// How much is shown of what the compiler said about an instruction.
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
    /// `weight` as a percentage of the function or of the event, as `options` have it.
    pub fn share(&self, weight: Weight, options: &Options) -> f64 {
        weight.percent_by(options.measure, if options.global { self.whole } else { self.function })
    }
}
