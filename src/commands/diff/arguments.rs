//! The flags of `jittui diff`, and their plan.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;

use super::pairs::MANIFEST;
use super::record::{RunTask, record_flags};
use super::{DiffTask, Source};
use crate::commands::arguments::Common;
use crate::commands::plan::{Environment, Output, Plan, Task};
use crate::commands::top::seconds;
use crate::compare::{Compared, Sides};
use crate::ingest::input_name;

pub const EXAMPLES: &str = "\
Examples:
  jittui diff --run './old in' './new in'     run two commands alternately until it is clear what changed
  jittui diff                                 the last two recordings: perf.data.old and perf.data
  jittui diff old.data new.data -s matmul     one function's instructions, before and after
  jittui diff --before a*.data --after b*.data --fail-above 5   several runs a side, for CI
  jittui diff app.old app                     what the compiler did differently in two ELF files";

/// The keys that `perf diff -s` accepts.
const PERF_SORT_KEYS: &str = "addr cgroup cgroup_id comm cpu dso dso_size local_weight overhead parent \
    period pid sample socket srcfile srcline sym symbol symbol_size symoff tgid time trace transaction \
    type typeoff weight";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "diff")]
// In perf diff, -c is --compute and -C is --comms.
#[command(mut_arg("cpu", |arg| arg.short(None)), mut_arg("comms", |arg| arg.short('C')))]
pub struct Args {
    /// A recording, an archive, an ELF file, a jitdump, or the folder of --keep [default: perf.data.old]
    #[arg(value_name = "BEFORE", conflicts_with_all = ["before", "after"])]
    first: Option<PathBuf>,
    /// What to compare it with [default: perf.data]
    #[arg(value_name = "AFTER")]
    second: Option<PathBuf>,
    /// Treat BEFORE and AFTER as commands, and record them alternately
    #[arg(long, requires = "second", conflicts_with_all = ["before", "after"], help_heading = "Run")]
    run: bool,
    /// Stop after this time, even if some hot rows are still unclear
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds, requires = "run", help_heading = "Run")]
    budget: Duration,
    /// Keep the runs in DIR, which `jittui diff DIR` opens
    #[arg(long, value_name = "DIR", requires = "run", help_heading = "Run")]
    keep: Option<PathBuf>,
    /// Flags for `jittui record`, such as '-g -e cycles'
    #[arg(
        long,
        value_name = "FLAGS",
        allow_hyphen_values = true,
        requires = "run",
        help_heading = "Run"
    )]
    record_flags: Option<String>,
    /// Runs before the change (repeatable)
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Compare")]
    before: Vec<PathBuf>,
    /// Runs after the change (repeatable)
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Compare")]
    after: Vec<PathBuf>,
    /// Compare the instructions of the function with this name, or part of a name, on either side
    #[arg(long, value_name = "PART", allow_hyphen_values = true, help_heading = "Compare")]
    symbol: Option<String>,
    /// The same as --symbol, unless PART is one of perf's sort keys
    #[arg(short = 's', value_name = "PART", value_parser = symbol_or_sort_keys, allow_hyphen_values = true, conflicts_with = "symbol", help_heading = "Compare")]
    symbol_or_sort_keys: Option<String>,
    /// As in perf, but the rows are always symbols
    #[arg(long, value_name = "KEYS", value_parser = sort_keys, hide = true)]
    sort: Option<String>,
    /// Compare shares of a run and not amounts, for programs that run for a fixed time
    #[arg(long, help_heading = "Compare")]
    shares: bool,
    /// Exit with 3 if the whole, or the function of --symbol, grew by more than this and beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = growth, conflicts_with = "tui", help_heading = "Compare")]
    fail_above: Option<f64>,
    /// Also print the small functions that did not change, or with --symbol all instructions
    #[arg(long, help_heading = "Compare")]
    all: bool,
    #[command(flatten)]
    common: Common,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a number from 0 up")
}

fn are_sort_keys(text: &str) -> bool {
    text.split(',').all(|key| PERF_SORT_KEYS.split(' ').any(|known| known == key))
}

/// Accepts the keys that ask for the rows that a comparison has anyway.
fn sort_keys(text: &str) -> Result<String, String> {
    if text != "dso" && text.split(',').all(|key| matches!(key, "dso" | "sym" | "symbol")) {
        return Ok(text.into());
    }
    Err(format!(
        "jittui diff sorts only by symbol; run `perf diff -s {text}`, or for a function of that name \
         use --symbol"
    ))
}

fn symbol_or_sort_keys(text: &str) -> Result<String, String> {
    if are_sort_keys(text) { sort_keys(text) } else { Ok(text.into()) }
}

impl Args {
    pub fn of(before: PathBuf, after: PathBuf, common: Common) -> Self {
        Self { first: Some(before), second: Some(after), common, ..Self::default() }
    }

    fn source(&self, env: &Environment) -> anyhow::Result<Source> {
        match (&self.first, &self.second) {
            (Some(before), Some(after)) if self.run => {
                let commands = Sides { before, after }.map(|it| it.to_str().unwrap_or_default());
                ensure!(
                    commands.iter().all(|command| !command.trim().is_empty()),
                    "--run needs two commands, in UTF-8 and each in quotes"
                );
                let given = self.record_flags.as_deref().unwrap_or_default();
                Ok(Source::Run(RunTask {
                    commands: commands.map(String::from),
                    budget: self.budget,
                    keep: self.keep.clone(),
                    flags: record_flags(given, self.common.select.event.as_deref())?,
                }))
            }
            (Some(folder), None) if (env.exists)(&folder.join(MANIFEST)) => {
                Ok(Source::Kept(folder.clone()))
            }
            _ => self.files(env),
        }
    }

    fn files(&self, env: &Environment) -> anyhow::Result<Source> {
        let files = |several: &[PathBuf], one: &Option<PathBuf>, usual: &str| match several {
            [] => vec![one.clone().unwrap_or_else(|| usual.into())],
            several => several.to_vec(),
        };
        let inputs = Sides {
            before: files(&self.before, &self.first, "perf.data.old"),
            after: files(&self.after, &self.second, "perf.data"),
        };
        let pipes = inputs.iter().flatten().filter(|path| path.as_os_str() == "-").count();
        ensure!(pipes <= 1, "only one run can come from a pipe; save the others in files");
        ensure!(
            self.first.is_some() || !self.before.is_empty() || (env.exists)(&inputs.before[0]),
            "there is no perf.data.old to compare with; a second `jittui record` leaves the first \
             recording under that name, or name two files: jittui diff BEFORE AFTER"
        );
        let names =
            inputs.as_ref().map(|paths| paths.iter().map(|path| input_name(path)).collect());
        Ok(Source::Files { inputs, names })
    }
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let short_symbol = args.symbol_or_sort_keys.clone().filter(|text| !are_sort_keys(text));
    let symbol = args.symbol.clone().or(short_symbol);
    ensure!(
        args.fail_above.is_none() || !args.shares || symbol.is_some(),
        "the whole is always 100%, so it cannot grow; name a function with --symbol, or drop --shares"
    );
    let source = args.source(env)?;
    // This names the comparison in messages.
    let subject = match &source {
        Source::Files { inputs, .. } => inputs.after[inputs.after.len() - 1].clone(),
        Source::Run(run) => run.commands.after.clone().into(),
        Source::Kept(folder) => folder.clone(),
    };
    let task = DiffTask {
        source,
        symbol,
        compared: if args.shares { Compared::Shares } else { Compared::Amounts },
        fail_above: args.fail_above,
        shows_unchanged: args.all,
    };
    let mut plan = Plan::from_common_flags(Task::Diff(task), &args.common, Some(&subject), env)?;
    // Only the flame graph on the screen uses call chains.
    plan.request.stacks = plan.output == Output::Tui;
    plan.analysis.all_events = false;
    plan.analysis.calls = false;
    Ok(plan)
}
