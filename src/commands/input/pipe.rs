//! Whether the pipe on standard input brings a recording.
//!
//! A script's standard input is often a pipe that is idle, or that holds the script's own data. So
//! the pipe is only looked into, and only waited for while something is about to write to it.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, poll};
use nix::unistd::getpgrp;

use super::{USUAL, starts_as_recording};
use crate::commands::output::warn;

const STDIN: &str = "/proc/self/fd/0";
/// How long a pipe may be silent although its writer does not seem to be at work.
const GRACE: Duration = Duration::from_millis(100);
const POLL_MILLISECONDS: u8 = 20;

/// `has_other` says whether there is a recording to read instead.
pub fn brings_recording(has_other: bool) -> bool {
    let stdin = io::stdin();
    let is_ready =
        || poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], POLL_MILLISECONDS) == Ok(1);
    let mut last_stir = Instant::now();
    while !is_ready() {
        let writers = writers();
        if writers.iter().any(|writer| writer.is_about_to_write || !has_other) {
            last_stir = Instant::now();
        } else if last_stir.elapsed() > GRACE && !is_ready() {
            if !writers.is_empty() {
                warn(format_args!(
                    "standard input is silent, so {USUAL} is read; -i - waits for it"
                ));
            }
            return false;
        }
    }
    peek().is_ok_and(starts_as_recording)
}

/// A copy of the first bytes in standard input, which keeps them.
fn peek() -> io::Result<File> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: the call takes no pointer, and only reports a descriptor that is no pipe.
    let copied = unsafe { libc::tee(0, writer.as_raw_fd(), 8, libc::SPLICE_F_NONBLOCK) };
    if copied < 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(std::os::fd::OwnedFd::from(reader).into())
    }
}

struct Writer {
    is_about_to_write: bool,
}

/// The processes whose output is our input. That of `sudo perf` cannot be seen, but it is in our pipeline's group.
fn writers() -> Vec<Writer> {
    let pipe = fs::read_link(STDIN).ok();
    let writer = |process: PathBuf| {
        let status = fs::read_to_string(process.join("stat")).ok()?;
        let fields = Vec::from_iter(status.rsplit_once(") ")?.1.split(' '));
        let (state, group) = (*fields.first()?, fields.get(2)?.parse() == Ok(getpgrp().as_raw()));
        let output = fs::read_link(process.join("fd/1"));
        let is_hidden =
            output.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::PermissionDenied);
        let command = fs::read(process.join("cmdline")).ok()?;
        let mut words = command.split(|byte| b"\0 /".contains(byte));
        let runs_perf = words.any(|word| word == b"perf" || word.starts_with(b"perf_"));
        (output.ok() == pipe || is_hidden && group && runs_perf)
            .then_some(Writer { is_about_to_write: runs_perf || matches!(state, "R" | "D") })
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten().map(|entry| entry.path());
    processes.filter_map(writer).collect()
}
