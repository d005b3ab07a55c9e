//! Records one command after another, for `jittui diff --run`.
//!
//! Each run is a `jittui record` in a session of its own. So it is recorded exactly as by hand, it
//! cannot use the terminal, and Ctrl-C reaches only the caller, which decides what to end.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::Context;
use nix::sys::signal::{Signal, killpg};

use super::outcome::RunOutcome;
use super::perf_process::PerfProcess;
use crate::compare::RunTimes;
use crate::files::{Scratch, open_regular};
use crate::model::Time;
use crate::perf::{PerfFile, SideRecord};
use crate::work::Progress;

const POLL_PAUSE: Duration = Duration::from_millis(10);
/// The time between SIGTERM and SIGKILL for a run that is cancelled.
const GRACE: Duration = Duration::from_secs(2);
/// This many bytes at the end of a run's output are kept.
const MAX_OUTPUT: u64 = 64 << 10;

pub struct Runner {
    scratch: Scratch,
}

impl Runner {
    pub fn new() -> anyhow::Result<Self> {
        let scratch = Scratch::new_in(&env::temp_dir()).context(
            "cannot make a temporary folder; set TMPDIR to a folder that you can write to",
        )?;
        Ok(Self { scratch })
    }

    /// A private folder that is deleted when this is dropped, or when jittui is killed.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }

    /// Runs `jittui record -o RECORDING ARGUMENTS`. `is_cancelled` is called often while it runs.
    pub fn record(
        &self,
        recording: &Path,
        arguments: &[OsString],
        is_cancelled: impl Fn() -> bool,
    ) -> anyhow::Result<RunOutcome> {
        let mut log = tempfile::tempfile_in(self.folder())?;
        let processor_time = self.folder().join("processor-time");
        let mut command = Command::new(env::current_exe()?);
        command.arg("record").arg("--processor-time-to").arg(&processor_time);
        command.arg("-o").arg(recording).args(arguments);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let mut child = PerfProcess::start(&mut command, None)?;
        let status = loop {
            if is_cancelled() {
                end(child)?;
                return Ok(RunOutcome::Cancelled);
            }
            match child.0.try_wait()? {
                Some(status) => break status,
                None => thread::sleep(POLL_PAUSE),
            }
        };
        let output = read_end(&mut log)?;
        if !status.success() {
            return Ok(RunOutcome::Failed { status: status.code().unwrap_or(128), output });
        }
        let processor = fs::read_to_string(processor_time)?.parse()?;
        let times = RunTimes { wall: wall_time(recording)?, processor };
        Ok(RunOutcome::Recorded { times, output })
    }
}

/// Ends the recorder, perf, and every process that the command started in their group.
fn end(mut child: PerfProcess) -> anyhow::Result<()> {
    let group = nix::unistd::Pid::from_raw(child.pid().0);
    let deadline = Instant::now() + GRACE;
    _ = killpg(group, Signal::SIGTERM);
    while child.0.try_wait()?.is_none() && Instant::now() < deadline {
        thread::sleep(POLL_PAUSE);
    }
    _ = killpg(group, Signal::SIGKILL);
    child.0.wait()?;
    Ok(())
}

fn read_end(log: &mut File) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(MAX_OUTPUT)))?;
    log.take(MAX_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// The seconds from the command's exec to the last exit. That leaves out perf's own start and end.
fn wall_time(recording: &Path) -> anyhow::Result<f64> {
    let name = recording.to_string_lossy();
    let file = PerfFile::open(open_regular(recording)?, &name)?;
    let mut start = Time::MAX;
    let mut end = Time::MIN;
    file.records.walk(&Progress::default(), |record| {
        if let Some(side) = record.side()
            && let Some(time) = file.metadata.events.time_of(record)
        {
            match side {
                SideRecord::Comm { exec: true, .. } => start = start.min(time),
                SideRecord::Exit { .. } => end = end.max(time),
                _ => {}
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(if start < end { end.seconds_since(start) } else { 0.0 })
}
