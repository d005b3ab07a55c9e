//! The wall time and the peak memory of a whole process.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use crate::Bench;
use crate::table::Amount;

/// In each round, a command is run again until it has taken this long.
const MIN_DURATION: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Amount,
    /// The peak resident set, mapped pages included.
    pub memory: Amount,
}

/// Runs `program` in `folder`, which is also its home directory and so holds its caches.
pub fn command(program: impl AsRef<Path>, folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.args(arguments.split_whitespace()).current_dir(folder).stdin(Stdio::null());
    command.env_clear().env("HOME", folder).envs(std::env::var_os("PATH").map(|p| ("PATH", p)));
    command
}

/// Runs a command that is not measured.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {said}");
    Ok(())
}

pub fn median<T: Ord + Copy>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable();
    values[values.len() / 2]
}

impl Bench {
    pub fn jittui(&self, folder: &Path, arguments: &str, expected: &str) -> anyhow::Result<Cost> {
        self.cost_of(command(&self.jittui, folder, arguments), expected)
    }

    /// Returns `None` if perf is not to be timed.
    pub fn perf(
        &self,
        folder: &Path,
        arguments: &str,
        expected: &str,
    ) -> anyhow::Result<Option<Cost>> {
        (!self.alone)
            .then(|| self.cost_of(command("perf", folder, arguments), expected))
            .transpose()
    }

    /// The output must contain `expected`, so that no failure is timed.
    fn cost_of(&self, mut command: Command, expected: &str) -> anyhow::Result<Cost> {
        measure(|| {
            let output = self.folder.join("output");
            command.stdout(File::create(&output)?).stderr(Stdio::null());
            let run = once(&mut command).with_context(|| format!("{command:?} failed"))?;
            let mut lines = BufReader::new(File::open(output)?).lines().map_while(Result::ok);
            let is_there = expected.is_empty() || lines.any(|line| line.contains(expected));
            ensure!(is_there, "{command:?} printed no {expected}");
            Ok(run)
        })
    }
}

/// Returns the median cost of `run`, which returns its wall time and its peak RSS in KiB.
pub fn measure(mut run: impl FnMut() -> anyhow::Result<(Duration, u64)>) -> anyhow::Result<Cost> {
    let start = Instant::now();
    let mut runs = Vec::new();
    while start.elapsed() < MIN_DURATION {
        runs.push(run()?);
    }
    Ok(Cost {
        time: Amount::Time(median(runs.iter().map(|run| run.0))),
        memory: Amount::Memory { kibibytes: median(runs.iter().map(|run| run.1)) },
    })
}

fn once(command: &mut Command) -> anyhow::Result<(Duration, u64)> {
    // A child inherits its parent's peak RSS, so reset ours: making an input may have raised it.
    // SAFETY: this only gives free memory back.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
    fs::write("/proc/self/clear_refs", "5")?;
    let start = Instant::now();
    let pid = command.spawn()?.id().cast_signed();
    // SAFETY: `rusage` is plain numbers, and both pointers are to locals.
    let (waited, status, usage) = unsafe {
        let mut status = 0;
        let mut usage = std::mem::zeroed();
        (libc::wait4(pid, &mut status, 0, &mut usage), status, usage)
    };
    let time = start.elapsed();
    ensure!(waited == pid, io::Error::last_os_error());
    ensure!(status == 0, "wait status {status}");
    Ok((time, usage.ru_maxrss.try_into()?))
}
