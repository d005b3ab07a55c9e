//! `jittui record`: runs `perf record`, keeps the JIT's code, and opens the result.

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use super::output::{say, warn};
use super::{Viewer, report};
use crate::capture::{self, Options, Outcome};

const EXAMPLES: &str = "\
Examples:
  jittui record -- node app.js             switch on node's jitdump, record, and open the result
  jittui record -g -o java.data java Main  with call chains, to another file
  jittui record -p 1234 -- sleep 5         a running process, for five seconds

`perf record -h` lists perf's options. `-k 1` is added unless they name a clock.";

#[derive(Debug, clap::Args)]
#[command(override_usage = "jittui record [OPTIONS] [PERF OPTIONS] [--] COMMAND...", after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    pub recording: RecordingArgs,
    /// For `jittui diff --run`: write the command's processor time to FILE, in seconds
    #[arg(long, value_name = "FILE", hide = true)]
    processor_time_to: Option<std::path::PathBuf>,
}

/// The arguments that `record` and `top` share.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RecordingArgs {
    /// Add nothing to the command's arguments or environment
    #[arg(long)]
    no_jit_flags: bool,
    /// Also use the runtime switches that cost time or change the run, such as HotSpot's log
    #[arg(long, conflicts_with = "no_jit_flags")]
    jit_log: bool,
    /// Do not read any process's memory; code that no JIT writes to a file cannot be annotated
    #[arg(long)]
    no_copy: bool,
    /// perf's flags and the command, which are split off before clap sees the rest.
    #[arg(skip)]
    pub perf: Options,
}

impl RecordingArgs {
    pub fn options(&self) -> Options {
        Options {
            adds_nothing: self.no_jit_flags,
            jit_log: self.jit_log,
            copies_nothing: self.no_copy,
            ..self.perf.clone()
        }
    }
}

/// Returns the command's exit status.
pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let Outcome { status, recording, jvm_errors, diagnostics, processor_time } =
        capture::record(args.recording.options(), |text| say(text))?;
    jvm_errors
        .iter()
        .flat_map(|words| words.lines())
        .for_each(|line| say(format_args!("java: {line}")));
    diagnostics.iter().for_each(warn);
    if let Some(file) = &args.processor_time_to {
        std::fs::write(file, processor_time.as_secs_f64().to_string())?;
    }
    let is_on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    if is_on_terminal
        && let Some(recording) = recording
        && let Err(error) = super::view(
            &Viewer::Default(report::Args::of(recording, Default::default())),
            Vec::new(),
        )
    {
        warn(format_args!("{error:#}"));
    }
    Ok(status.into())
}
