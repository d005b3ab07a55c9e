//! What a run of `perf record` leaves.

use std::path::PathBuf;
use std::time::Duration;

use crate::compare::RunTimes;
use crate::model::Diagnostic;

#[derive(Default)]
pub struct Outcome {
    /// As a shell gives it: the command's, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// The latest, if perf wrote several; `None` if it failed before it wrote one.
    pub recording: Option<PathBuf>,
    /// What the command would have printed about its failure, but for our switches.
    pub jvm_errors: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// The user and system time of the command and its children, without perf's own.
    pub processor_time: Duration,
}

/// How one run of `jittui diff --run` ended. `output` is what the command and the recorder printed.
pub enum RunOutcome {
    Recorded { times: RunTimes, output: String },
    Failed { status: i32, output: String },
    Cancelled,
}
