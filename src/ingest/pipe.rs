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
use super::stream::Stream;
use crate::model::Time;
use crate::work::Progress;

/// How soon a cancellation is seen. A writer that was silent for so long has finished its round.
const TICK: Duration = Duration::from_millis(50);
const PIECE_SIZE: usize = 1 << 20;

pub struct Pipe {
    file: File,
    pub name: String,
    /// If not, it is read even when `poll` has nothing: so a FIFO without a writer reads as empty.
    may_block: bool,
}

impl Pipe {
    pub fn new(file: File, name: String) -> Self {
        // perf then need not wait while a snapshot is made. What is no pipe refuses.
        #[cfg(target_os = "linux")]
        let _ = fcntl(&file, FcntlArg::F_SETPIPE_SZ(PIECE_SIZE as i32));
        let may_block =
            !fcntl(&file, FcntlArg::F_GETFL).is_ok_and(|flags| flags & libc::O_NONBLOCK != 0);
        Self { file, name, may_block }
    }

    /// How many bytes were read, which is 0 at the end, or `None` if none came in time.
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

    /// The next `len` bytes, or as many as there are.
    pub fn read(&mut self, len: usize, progress: &Progress) -> anyhow::Result<Vec<u8>> {
        let (mut bytes, mut filled) = (vec![0; len], 0);
        while filled < len {
            match self.read_within(TICK, &mut bytes[filled..], progress)? {
                Some(0) => break,
                more => filled += more.unwrap_or(0),
            }
        }
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// Gives the rest to `stream`, and returns its last snapshot.
    pub fn load(
        mut self,
        mut stream: Stream,
        progress: &Progress,
        mut watcher: Option<Watcher>,
    ) -> anyhow::Result<Recording> {
        let mut piece = vec![0; PIECE_SIZE];
        let mut last_piece = Instant::now();
        let mut due = watcher.as_ref().map(|watcher| last_piece + watcher.pace.delay);
        // The recording's clock goes on while nothing is written: this is its last reading, and when.
        let mut clock = (Time(0), Instant::now());
        let mut has_waited = true;
        loop {
            let until_due = due.map(|due| due.saturating_duration_since(Instant::now()));
            let wait =
                until_due.filter(|_| stream.has_events()).map_or(TICK, |wait| wait.min(TICK));
            let len = self.read_within(wait, &mut piece, progress)?;
            has_waited |= len.is_none_or(|len| len < PIECE_SIZE / 16);
            if let Some(len @ 1..) = len {
                stream.push(&piece[..len]);
                last_piece = Instant::now();
                if stream.loader.survey.newest() > clock.0 {
                    clock = (stream.loader.survey.newest(), last_piece);
                }
            }
            let has_ended = len == Some(0) || !stream.is_intact();
            let is_due = until_due == Some(Duration::ZERO) && stream.has_events();
            if let Some(watcher) = &mut watcher {
                let is_cleared = stream.has_events() && watcher.is_cleared.swap(false, Relaxed);
                if is_cleared {
                    stream.begin_at(Time(clock.0.0.saturating_add(1)));
                }
                if let Some(window) = watcher.pace.window.filter(|_| is_due || has_ended) {
                    let now = Duration::from_nanos(clock.0.0) + clock.1.elapsed();
                    stream.begin_at(Time(now.saturating_sub(window).as_nanos() as u64));
                }
                if (is_due || is_cleared) && !has_ended {
                    let begun = Instant::now();
                    let is_behind = is_due && !std::mem::take(&mut has_waited);
                    (watcher.deliver)(stream.snapshot(last_piece.elapsed() >= TICK, is_behind)?);
                    // Reading gets at least as much time as the snapshot took.
                    due = Some(begun + watcher.pace.delay.max(2 * begun.elapsed()));
                }
            }
            if has_ended {
                return stream.finish();
            }
        }
    }
}
