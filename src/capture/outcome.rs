//! What a run of `perf record` leaves.

use std::path::PathBuf;

use crate::model::Diagnostic;

#[derive(Default)]
pub struct Outcome {
    /// As a shell gives it: the command's, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// The latest, if perf wrote several; `None` if it failed before it wrote one.
    pub recording: Option<PathBuf>,
    /// What the command would have printed about its failure, but for our switches.
    pub last_words: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}
