//! `diff --run`: records two commands alternately, until the hot functions have a clear verdict or
//! the time budget is spent.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, IsTerminal};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use super::DiffTask;
use super::pairs::{self, Manifest};
use super::runs::Loaded;
use crate::capture::{RunOutcome, Runner};
use crate::commands::output::{pass_on, say};
use crate::commands::plan::Output;
use crate::commands::session::Session;
use crate::compare::{Comparison, Design, MIN_PAIRS_TO_STOP, RunTimes, Side, Sides};
use crate::ingest::{self, Request};
use crate::listing::diff::describe_progress;
use crate::listing::plural;
use crate::query::View;
use crate::work::Progress;

/// Every run stays loaded, with its symbol tables and a few open files, so the runs end at these limits.
const MAX_PAIRS: usize = 100;
const MAX_KILOBYTES: u64 = 1 << 20;
/// A first pair that takes less than this fraction of the budget only warms the caches, and is dropped.
const MAX_WARM_UP: f64 = 0.1;
/// At most this fraction of the time goes into comparing the runs so far.
const MAX_LOOKING: f64 = 0.05;
/// A short run needs many samples. A prime rate avoids sampling in lockstep with a periodic
/// program.
const FREQUENCY: &str = "9973";

pub struct RunTask {
    pub commands: Sides<String>,
    pub budget: Duration,
    pub keep: Option<PathBuf>,
    /// The flags for `jittui record`.
    pub flags: Vec<String>,
}

/// The flags for `jittui record`: the user's, after those that save time and leave no trace.
pub fn record_flags(given: &str, event: Option<&str>) -> anyhow::Result<Vec<String>> {
    let given = Vec::from_iter(given.split_whitespace());
    let has = |flags: &[&str]| given.iter().any(|word| flags.iter().any(|it| word.starts_with(it)));
    ensure!(
        !has(&[
            "-o",
            "--output",
            "-p",
            "--pid",
            "-t",
            "--tid",
            "--switch-output",
            "--timestamp-f",
            "--threads"
        ]),
        "--run records each command into one file of its own; drop that from --record-flags"
    );
    // Without --no-bpf-event, perf waits up to a second for a thread at the end of each run.
    let mut flags = vec!["--no-bpf-event", "--no-buildid-cache"];
    if !has(&["-F", "--freq", "-c", "--count"]) {
        flags.extend(["-F", FREQUENCY]);
    }
    if let Some(event) = event
        && !has(&["-e", "--event"])
    {
        flags.extend(["-e", event]);
    }
    Ok(flags.into_iter().chain(given).map(String::from).collect())
}

/// A command of plain words runs without a shell, so that `record` sees which runtime it starts.
fn words_of(command: &str) -> Vec<&str> {
    let words = Vec::from_iter(command.split_whitespace());
    let sets_variable = words.first().is_some_and(|first| first.contains('='));
    if sets_variable || command.contains(|c| "|&;<>()$`\\\"'*?[]#~{}!\n".contains(c)) {
        vec!["sh", "-c", command]
    } else {
        words
    }
}

/// Why no more runs were made.
enum End {
    Decided,
    OutOfTime,
    Full,
    Interrupted,
}

/// Records and loads the runs. They go to the runner's temporary folder, or to that of `--keep`.
pub fn record(
    session: &mut Session,
    task: &DiffTask,
    run: &RunTask,
    runner: &Runner,
) -> anyhow::Result<Loaded> {
    let folder = run.keep.as_deref().unwrap_or(runner.folder());
    if run.keep.is_some() {
        make_empty_folder(folder)?;
    }
    // The first Ctrl-C ends the runs, and the second ends jittui.
    let interrupted = Arc::new(AtomicBool::new(false));
    let exit_on_second = flag::register_conditional_default(SIGINT, interrupted.clone())?;
    flag::register(SIGINT, interrupted.clone())?;
    let mut series = Series {
        bar: progress_bar(run.budget, session.plan.quiet),
        session,
        task,
        run,
        runner,
        folder,
        interrupted: &interrupted,
        started: Instant::now(),
        manifest: Manifest::new(run.commands.clone()),
        runs: Sides::default(),
        warnings: Vec::new(),
    };
    let end = series.record_all();
    series.bar.finish_and_clear();
    interrupted.store(true, SeqCst);
    let Series { started, manifest, runs, warnings, .. } = series;
    if session.plan.output == Output::Tui {
        signal_hook::low_level::unregister(exit_on_second);
    }
    let why = match end? {
        End::Decided => "the hot rows are decided",
        End::OutOfTime => "the budget is spent",
        End::Full => "jittui keeps no more runs in memory",
        End::Interrupted if manifest.pairs.is_empty() => {
            bail!("interrupted before both commands had run once")
        }
        End::Interrupted => "interrupted",
    };
    let count = plural(manifest.pairs.len() as u64, "run");
    let mut summary = format!("{count} a side in {:.0} s: {why}", started.elapsed().as_secs_f64());
    if let Some(folder) = &run.keep {
        summary += &format!("; `jittui diff {}` opens them again", folder.display());
    }
    match session.plan.output {
        Output::Tui => session.notify(summary),
        _ if session.plan.quiet => {}
        _ => say(summary),
    }
    warnings.into_iter().for_each(|warning| session.notify(warning));
    Ok(Loaded::of_pairs(runs, manifest))
}

fn make_empty_folder(folder: &Path) -> anyhow::Result<()> {
    let name = folder.display();
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    let mut entries =
        made.and_then(|()| fs::read_dir(folder)).context(format!("cannot make {name}"))?;
    ensure!(entries.next().is_none(), "{name} is not empty; give --keep a new folder");
    Ok(())
}

/// The memory of this process, without the files that it has mapped.
fn kilobytes_in_use() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    status.split_once("RssAnon:")?.1.split_whitespace().next()?.parse().ok()
}

fn progress_bar(budget: Duration, quiet: bool) -> ProgressBar {
    if quiet || !io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let template = "{prefix} {wide_bar} {elapsed}  Ctrl-C stops and compares\n{msg}";
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    ProgressBar::new(budget.as_secs().max(1)).with_style(style)
}

/// The runs so far.
struct Series<'a, 'plan> {
    session: &'a mut Session<'plan>,
    task: &'a DiffTask,
    run: &'a RunTask,
    runner: &'a Runner,
    folder: &'a Path,
    interrupted: &'a AtomicBool,
    bar: ProgressBar,
    started: Instant,
    manifest: Manifest,
    runs: Sides<Vec<Arc<View>>>,
    /// What `jittui record` has warned of, each once.
    warnings: Vec<String>,
}

impl Series<'_, '_> {
    fn record_all(&mut self) -> anyhow::Result<End> {
        let budget = self.run.budget;
        let mut is_first = true;
        let mut looking = Duration::ZERO;
        loop {
            let pair_started = Instant::now();
            let times = self.record_pair();
            let is_warm_up = std::mem::take(&mut is_first)
                && self.started.elapsed() < budget.mul_f64(MAX_WARM_UP);
            match times {
                Ok(Some(_)) if is_warm_up => self.remove_pair(),
                Ok(Some(times)) => self.add_pair(times)?,
                Ok(None) | Err(_) => {
                    self.remove_pair();
                    return times.map(|_| End::Interrupted);
                }
            }
            let pair_time = pair_started.elapsed();
            let pairs = self.manifest.pairs.len();
            if pairs > 0 && looking <= self.started.elapsed().mul_f64(MAX_LOOKING) {
                let look_started = Instant::now();
                // After an even number of pairs, each side has gone first equally often.
                if self.look() && pairs >= MIN_PAIRS_TO_STOP && pairs.is_multiple_of(2) {
                    return Ok(End::Decided);
                }
                looking += look_started.elapsed();
            }
            if pairs == MAX_PAIRS || pairs > 0 && kilobytes_in_use() > Some(MAX_KILOBYTES) {
                return Ok(End::Full);
            } else if pairs > 0 && self.started.elapsed() + pair_time > budget {
                return Ok(End::OutOfTime);
            }
        }
    }

    /// Returns `None` if the user interrupts it.
    fn record_pair(&mut self) -> anyhow::Result<Option<Sides<RunTimes>>> {
        let pair = self.manifest.pairs.len();
        // The sides run in the order before, after, after, before, so that a steady drift of the
        // machine cancels out.
        let first = if pair.is_multiple_of(2) { Side::Before } else { Side::After };
        let mut times = Sides::<RunTimes>::default();
        for side in [first, first.other()] {
            let command = &self.run.commands[side];
            let flags = self.run.flags.iter().map(String::as_str);
            let words = flags.chain(["--"]).chain(words_of(command)).map(OsString::from);
            fs::create_dir(pairs::run_folder(self.folder, side, pair))?;
            self.bar.set_prefix(format!("Run {}, {:6}", pair + 1, side.name()));
            let is_cancelled = || {
                let seconds = self.started.elapsed().as_secs();
                if seconds != self.bar.position() {
                    self.bar.set_position(seconds);
                }
                self.interrupted.load(SeqCst)
            };
            let recording = pairs::recording(self.folder, side, pair);
            match self.runner.record(&recording, &Vec::from_iter(words), is_cancelled)? {
                RunOutcome::Cancelled => return Ok(None),
                RunOutcome::Failed { status, output } => {
                    self.bar.finish_and_clear();
                    let is_chatter = |line: &&str| {
                        line.starts_with("[ perf record:") || line.starts_with("jittui: adding ")
                    };
                    output.lines().filter(|line| !is_chatter(line)).for_each(pass_on);
                    bail!("the command {} ended with status {status}: {command}", side.name());
                }
                RunOutcome::Recorded { times: measured, output } => {
                    times[side] = measured;
                    // Later runs would repeat the warnings, with other process ids in them.
                    if pair == 0 {
                        self.note_warnings(&output);
                    }
                }
            }
        }
        Ok(Some(times))
    }

    fn note_warnings(&mut self, output: &str) {
        for warning in output.lines().filter_map(|line| line.strip_prefix("jittui: warning: ")) {
            if !self.warnings.iter().any(|known| known == warning) {
                self.warnings.push(warning.into());
            }
        }
    }

    /// Deletes the runs of the pair that was recorded last and not added.
    fn remove_pair(&self) {
        for side in Side::BOTH {
            _ = fs::remove_dir_all(pairs::run_folder(self.folder, side, self.manifest.pairs.len()));
        }
    }

    fn add_pair(&mut self, times: Sides<RunTimes>) -> anyhow::Result<()> {
        for side in Side::BOTH {
            let input = pairs::recording(self.folder, side, self.manifest.pairs.len());
            let request = Request { input, ..self.session.plan.request.clone() };
            let view = View::new(ingest::load(&request, &Progress::default())?);
            self.runs[side].push(self.session.select(view, &self.run.commands[side])?);
        }
        self.manifest.pairs.push(times);
        self.manifest.write(self.folder)
    }

    /// Shows the intervals so far, and returns whether the rows that matter are decided.
    fn look(&self) -> bool {
        let design = Design::Paired { times: self.manifest.pairs.clone().into(), is_interim: true };
        let relative = self.session.plan.report.relative;
        let comparison = Comparison::new(self.runs.clone(), self.task.compared, relative, design);
        let rows = match &self.task.symbol {
            Some(name) => comparison.find(name).0,
            None => comparison.hot_rows(),
        };
        let lines = describe_progress(&comparison, &rows);
        self.bar.set_message(Vec::from_iter(lines.iter().map(ToString::to_string)).join("\n"));
        let whole = self.task.symbol.is_none().then_some(&comparison.whole);
        let mut changes = rows.iter().map(|&index| &comparison.row(index).change).chain(whole);
        !rows.is_empty() && changes.all(|change| change.is_decided())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_needs_a_shell_gets_one() {
        assert_eq!(words_of(" java -Dn=3  Main"), ["java", "-Dn=3", "Main"]);
        for command in ["N=3 ./app", "./app < in", "a | b", "node -e 'f()'", "./app *.txt"] {
            assert_eq!(words_of(command), ["sh", "-c", command]);
        }
    }

    #[test]
    fn the_users_flags_replace_the_default_rate_and_event() {
        let flags = |given, event| record_flags(given, event).unwrap()[2..].join(" ");
        assert_eq!(flags("-g", Some("cycles")), "-F 9973 -e cycles -g");
        assert_eq!(flags("-c 1000 -e faults", Some("faults")), "-c 1000 -e faults");
        assert!(record_flags("-g -o x", None).is_err());
    }
}
