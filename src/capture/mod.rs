//! Running perf, and getting code out of JITs that write no jitdump.
//!
//! While perf runs, whatever is captured goes to a scratch folder beside the recording. Afterwards
//! it is gathered, with the runtimes' own files, into the recording's folder.

// `build.rs` compiles it on its own. It is a module here so that it is linted and formatted.
#[cfg(test)]
mod collector;
mod copy;
mod exit_stop;
mod follow;
mod gather;
mod map_events;
mod options;
mod pace;
mod perf_process;
mod process;
mod records;
mod runtime;
#[cfg(test)]
mod tests;
mod watch;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, anyhow, ensure};
use tempfile::TempDir;

use crate::model::Diagnostic;
use follow::Leftovers;
use gather::Gathering;
use options::Options;
use perf_process::{HeldSignals, PerfProcess};
use runtime::Additions;
use watch::Watcher;

/// Where JITs write perf maps, whatever `TMPDIR` says.
const MAP_FOLDER: &str = "/tmp";

/// Empty if the target has no shared libraries.
const COLLECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/collector.so"));
const COLLECTOR_VARIABLE: &str =
    if cfg!(target_pointer_width = "32") { "INTEL_JIT_PROFILER32" } else { "INTEL_JIT_PROFILER64" };

/// A run of `perf record` that is ready to start.
pub struct Capture {
    options: Options,
    additions: Additions,
    /// The collector's variables.
    collector: Vec<(&'static str, OsString)>,
    folder: PathBuf,
    scratch: TempDir,
}

pub struct Outcome {
    /// As a shell gives it: the command's, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// The latest, if perf wrote several; `None` if it failed before it wrote one.
    pub recording: Option<PathBuf>,
    /// The files that describe JIT code, now beside the recording.
    pub gathered: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Capture {
    /// `arguments` are those of `perf record`.
    pub fn prepare(arguments: &[OsString]) -> anyhow::Result<Self> {
        let options = Options::parse(arguments)?;
        perf_process::check_installed()?;
        // perf would find these out only after it has put the previous recording aside.
        if let Some(program) = options.command.first() {
            let found = process::find_program(program).is_some();
            ensure!(
                found,
                "cannot run {}: no such program, or it is not executable",
                program.display()
            );
        }
        for &pid in &options.attached {
            ensure!(process::process_of(pid).is_some(), "there is no process {}", pid.0);
        }
        let output = std::path::absolute(&options.output)?;
        let folder = output.parent().context("-o needs the name of a file")?.to_owned();
        ensure!(folder.is_dir(), "there is no folder {}; make it, or change -o", folder.display());
        let scratch = tempfile::Builder::new().prefix(".jittui-").tempdir_in(&folder);
        let scratch = scratch.map_err(|error| {
            anyhow!(
                "cannot write to {}: {}; name another place with -o",
                folder.display(),
                error.kind()
            )
        })?;
        // Beside `-p`, a command only says how long to record.
        let is_recorded = !options.command.is_empty() && options.attached.is_empty();
        let (additions, collector) = if options.adds_nothing || !is_recorded {
            Default::default()
        } else {
            let additions =
                Additions::for_command(&options, scratch.path(), &|name| env::var_os(name));
            (additions, install_collector(scratch.path())?)
        };
        Ok(Self { options, additions, collector, folder, scratch })
    }

    /// What is added to the command and its environment, as one would type it.
    pub fn added(&self) -> Vec<String> {
        let collector =
            self.collector.first().map(|(name, _)| format!("{name}=(jittui's collector)"));
        self.additions.words().into_iter().chain(collector).collect()
    }

    /// What the user should know before the run, or must do for a process that is running already.
    pub fn advice(&self) -> Vec<String> {
        let attached =
            self.options.attached.iter().filter_map(|&pid| runtime::advice_for_running(pid));
        attached.chain(self.additions.side_effect()).collect()
    }

    /// Runs perf to its end. Call it while the program has no other thread.
    pub fn run(self) -> anyhow::Result<Outcome> {
        // Until the scratch folder is gone, Ctrl-C ends only the recording.
        let signals = HeldSignals::new()?;
        self.run_holding(&signals)
    }

    fn run_holding(self, signals: &HeldSignals) -> anyhow::Result<Outcome> {
        let Self { options, folder, scratch, .. } = &self;
        let leftovers = Leftovers::in_folder(MAP_FOLDER.as_ref());
        let gathering = Gathering::new(options, folder, scratch.path(), &leftovers)?;
        let watcher = (!options.copies_nothing)
            .then(|| Watcher::new(&options.attached, scratch.path(), &leftovers));
        let (to_watcher, from_here) = UnixStream::pair()?;
        to_watcher.set_nonblocking(true)?;

        let environment = self.additions.environment.iter().chain(&self.collector).cloned();
        let perf = PerfProcess::start(
            options,
            &self.additions.applied_to(&options.command),
            environment,
            signals,
        )?;
        let pid = perf.pid();
        let (status, mut diagnostics) = thread::scope(|scope| {
            let watching = watcher.map(|watcher| scope.spawn(move || watcher.run(pid, from_here)));
            let status = perf.wait(signals, move || _ = (&to_watcher).write(&[0]));
            let joined = watching.map(|thread| thread.join().expect("the watcher does not panic"));
            (status, joined.unwrap_or_default())
        });

        let (status, mut recordings, mut gathered) = (status?, gathering.recordings(), Vec::new());
        if !recordings.is_empty() {
            gathered = gathering.gather(&recordings, &mut diagnostics);
        } else if status != 0 {
            diagnostics.extend(perf_process::paranoia());
        }
        Ok(Outcome { status, recording: recordings.pop(), gathered, diagnostics })
    }
}

/// Returns the variables that make a program use it. A collector that is set up already is left.
fn install_collector(folder: &Path) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    if COLLECTOR.is_empty() || env::var_os(COLLECTOR_VARIABLE).is_some() {
        return Ok(Vec::new());
    }
    let library = folder.join("collector.so");
    fs::write(&library, COLLECTOR)
        .with_context(|| format!("cannot write {}", library.display()))?;
    Ok(vec![(COLLECTOR_VARIABLE, library.into()), ("JITTUI_DUMP_DIR", folder.into())])
}
