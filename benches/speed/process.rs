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
const TURN: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Amount,
    /// The peak resident set, mapped pages included.
    pub memory: Amount,
}

/// One run of something: its wall time, and its peak resident set in KiB.
pub type Run<'a> = Box<dyn FnMut() -> anyhow::Result<(Duration, u64)> + 'a>;

/// `program` with the words of `arguments`. `folder` is also its home, and so has its caches.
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
    pub fn jittui(&self, folder: &Path, arguments: &str, expected: &'static str) -> Run<'_> {
        self.run_of(command(&self.jittui, folder, arguments), expected)
    }

    pub fn earlier(
        &self,
        folder: &Path,
        arguments: &str,
        expected: &'static str,
    ) -> Option<Run<'_>> {
        Some(self.run_of(command(self.earlier.as_ref()?, folder, arguments), expected))
    }

    /// `None` if perf is not to be timed.
    pub fn perf(&self, folder: &Path, arguments: &str, expected: &'static str) -> Option<Run<'_>> {
        (!self.alone).then(|| self.run_of(command("perf", folder, arguments), expected))
    }

    /// The output must have `expected` in it, so that no failure is timed.
    fn run_of(&self, mut command: Command, expected: &'static str) -> Run<'_> {
        Box::new(move || {
            let output = self.folder.join("output");
            command.stdout(File::create(&output)?).stderr(Stdio::null());
            let run = once(&mut command).with_context(|| format!("{command:?} failed"))?;
            let mut lines = BufReader::new(File::open(output)?).lines().map_while(Result::ok);
            ensure!(lines.any(|line| line.contains(expected)), "{command:?} printed no {expected}");
            Ok(run)
        })
    }

    /// The median cost of each rival. They take turns, since a machine's speed drifts.
    pub fn measure(&self, mut rivals: Vec<Run>) -> anyhow::Result<Vec<Cost>> {
        let mut runs = vec![Vec::new(); rivals.len()];
        for _ in 0..self.rounds {
            for (rival, runs) in rivals.iter_mut().zip(&mut runs) {
                let start = Instant::now();
                while start.elapsed() < TURN {
                    runs.push(rival()?);
                }
            }
        }
        let cost = |runs: &Vec<(Duration, u64)>| Cost {
            time: Amount::Time(median(runs.iter().map(|run| run.0))),
            memory: Amount::Memory { kibibytes: median(runs.iter().map(|run| run.1)) },
        };
        Ok(runs.iter().map(cost).collect())
    }
}

fn once(command: &mut Command) -> anyhow::Result<(Duration, u64)> {
    // A child inherits its parent's peak, which making an input may have raised.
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
        let (mut status, mut usage) = (0, std::mem::zeroed());
        (libc::wait4(pid, &mut status, 0, &mut usage), status, usage)
    };
    let time = start.elapsed();
    ensure!(waited == pid, io::Error::last_os_error());
    ensure!(status == 0, "wait status {status}");
    Ok((time, usage.ru_maxrss.try_into()?))
}
