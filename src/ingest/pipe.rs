//! Reads a pipe while it is being written, and decides when a snapshot is due.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::Watcher;
use super::lookup::Recording;
use super::stream::{Stream, Writer};
use crate::model::Time;
use crate::work::Progress;

/// A cancellation is noticed within this time. A writer that is silent for this long has finished
/// its round.
const TICK: Duration = Duration::from_millis(50);
const BUFFER_SIZE: usize = 1 << 20;

pub struct Pipe {
    file: File,
    pub name: String,
    /// A pipe that cannot block is read even when `poll` times out, so a FIFO without a writer
    /// reads as empty.
    may_block: bool,
}

impl Pipe {
    pub fn new(file: File, name: String) -> Self {
        // With a bigger buffer, perf need not wait while a snapshot is made. This fails for a plain
        // file.
        #[cfg(target_os = "linux")]
        let _ = fcntl(&file, FcntlArg::F_SETPIPE_SZ(BUFFER_SIZE as i32));
        let may_block =
            !fcntl(&file, FcntlArg::F_GETFL).is_ok_and(|flags| flags & libc::O_NONBLOCK != 0);
        Self { file, name, may_block }
    }

    /// Returns the number of bytes read, which is 0 at the end, or `None` if none came within
    /// `wait`.
    fn read_within(
        &mut self,
        wait: Duration,
        bytes: &mut [u8],
        progress: &Progress,
    ) -> anyhow::Result<Option<usize>> {
        let mut read = || -> io::Result<_> {
            let wait = PollTimeout::from(wait.as_micros().div_ceil(1000) as u16);
            match poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLIN)], wait) {
                Ok(0) if self.may_block => Ok(None),
                Err(Errno::EINTR) => Ok(None),
                Ok(_) => match self.file.read(bytes) {
                    Err(error)
                        if matches!(
                            error.kind(),
                            ErrorKind::Interrupted | ErrorKind::WouldBlock
                        ) =>
                    {
                        Ok(None)
                    }
                    len => len.map(Some),
                },
                Err(error) => Err(error.into()),
            }
        };
        let len = read().with_context(|| format!("cannot read {}", self.name))?;
        progress.advance(len.unwrap_or(0) as u64)?;
        Ok(len)
    }

    /// Reads `len` bytes, or fewer if the pipe ends.
    pub fn read(&mut self, len: usize, progress: &Progress) -> anyhow::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        let mut filled = 0;
        while filled < len {
            match self.read_within(TICK, &mut bytes[filled..], progress)? {
                Some(0) => break,
                more => filled += more.unwrap_or(0),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// Passes the rest of the pipe to `stream`, and returns the last snapshot.
    pub fn load(
        mut self,
        mut stream: Stream,
        progress: &Progress,
        mut watcher: Option<Watcher>,
    ) -> anyhow::Result<Recording> {
        let mut buffer = vec![0; BUFFER_SIZE];
        let mut last_read = Instant::now();
        let mut due = watcher.as_ref().map(|watcher| last_read + watcher.pace.delay);
        // The recording's clock keeps running while nothing is written, so it is extrapolated from
        // these.
        let mut newest = Time::MIN;
        let mut newest_seen_at = Instant::now();
        // Whether the pipe has run dry since the last snapshot.
        let mut has_waited = true;
        loop {
            let until_due = due.map(|due| due.saturating_duration_since(Instant::now()));
            let wait = if stream.has_events() { until_due.unwrap_or(TICK).min(TICK) } else { TICK };
            let len = self.read_within(wait, &mut buffer, progress)?;
            has_waited |= len.is_none_or(|len| len < BUFFER_SIZE / 16);
            if let Some(len @ 1..) = len {
                stream.push(&buffer[..len]);
                last_read = Instant::now();
                if stream.loader.first_pass.newest() > newest {
                    newest = stream.loader.first_pass.newest();
                    newest_seen_at = last_read;
                }
            }
            let has_ended = len == Some(0) || !stream.is_intact();
            let is_due = until_due == Some(Duration::ZERO) && stream.has_events();
            if let Some(watcher) = &mut watcher {
                let is_cleared = stream.has_events() && watcher.is_cleared.swap(false, Relaxed);
                if is_cleared {
                    stream.begin_at(Time(newest.0.saturating_add(1)));
                }
                if let Some(window) = watcher.pace.window
                    && (is_due || has_ended)
                {
                    let now = Duration::from_nanos(newest.0) + newest_seen_at.elapsed();
                    stream.begin_at(Time(now.saturating_sub(window).as_nanos() as u64));
                }
                if (is_due || is_cleared) && !has_ended {
                    let started = Instant::now();
                    let is_behind = is_due && !std::mem::take(&mut has_waited);
                    let writer = if last_read.elapsed() >= TICK {
                        Writer::Idle
                    } else if is_behind {
                        Writer::Ahead
                    } else {
                        Writer::Busy
                    };
                    (watcher.deliver)(stream.snapshot(writer)?);
                    // Reading gets at least as much time as the snapshot took.
                    due = Some(started + watcher.pace.delay.max(2 * started.elapsed()));
                }
            }
            if has_ended {
                return stream.finish();
            }
        }
    }
}
