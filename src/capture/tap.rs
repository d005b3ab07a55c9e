//! Reads perf's records while it writes them, to learn at once which addresses it samples.
//!
//! That way only the code that the recording needs is copied, and the program is not sampled twice.
//! perf would buffer its records for seconds, and waking it for each one would slow the program. So
//! jittui pings perf's control FIFO about 70 times a second, which makes perf write its buffer.

use std::fs::{self, File};
use std::io::{self, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};

use super::{clock, process};
use crate::files::open_regular;
use crate::files::own_folder::head_of;
use crate::model::Pid;
use crate::perf::{
    ChainMarker, CpuMode, Metadata, PIPE_HEADER_SIZE, PerfFile, RawSample, Record, SideRecord,
    Splitter, pipe_endian,
};
use crate::store::SharedSort;

const CHUNK: usize = 64 << 10;
/// One poll reads at most this many chunks of a stream, however fast perf writes.
const MAX_CHUNKS: usize = 256;
/// The largest pipe that Linux allows an ordinary user by default.
const PIPE_SIZE: i32 = 1 << 20;
/// `top` gets its samples with this delay, so that a new function's code is copied first.
const HOLD: Duration = Duration::from_millis(100);

pub enum PerfEvent {
    Sample {
        pid: Pid,
        /// The instruction in user mode. It is `None` for a sample in the kernel without a chain.
        address: Option<u64>,
        /// The addresses in the call chain.
        chain: Vec<u64>,
        /// The words in the copy of the stack, if they were asked for.
        stack: Vec<u64>,
    },
    Side(Box<SideRecord>),
}

/// The pipe on which `perf record --control` listens.
pub struct ControlFifo(PipeWriter, #[expect(dead_code, reason = "it keeps the pipe open")] OwnedFd);

impl ControlFifo {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        fcntl(&writer, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self(writer, reader.into()))
    }

    /// perf opens the pipe by its name in /proc, so the command does not inherit it.
    pub fn option(&self) -> String {
        format!("--control=fifo:/proc/{}/fd/{}", process::own().0, self.0.as_raw_fd())
    }
}

/// Reads the records that a running perf writes to a file or a pipe.
pub struct Tap {
    control: Option<ControlFifo>,
    source: Source,
    metadata: Option<Metadata>,
    streams: Vec<Stream>,
    /// The time of the last poll. It stands in for the time of a record that is on another clock.
    last_poll: u64,
    /// The time of the latest record so far.
    latest: u64,
}

enum Source {
    /// The recording's path, and the inode of the file that is being read there, or of an earlier
    /// run's.
    File(PathBuf, Option<u64>),
    Pipe(Relay),
}

/// Holds what perf writes to a pipe, and passes it on to the loader.
struct Relay {
    pipe: File,
    reader: UnixStream,
    held: Vec<u8>,
    since: Instant,
    has_ended: bool,
}

struct Stream {
    /// `None` for a pipe, whose bytes come from the [`Relay`].
    file: Option<File>,
    /// This becomes `None` at the first bytes that are not a record, such as the sections after the
    /// data.
    splitter: Option<Splitter>,
}

impl Tap {
    /// Call this before perf starts to write `output`.
    pub fn of_file(output: &Path, control: Option<ControlFifo>) -> Self {
        Self::new(Source::File(output.into(), inode_if_written(output)), control)
    }

    /// Hands all that comes through `pipe` on to `reader`.
    pub fn of_pipe(pipe: OwnedFd, reader: UnixStream, control: ControlFifo) -> io::Result<Self> {
        fcntl(&pipe, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        _ = fcntl(&pipe, FcntlArg::F_SETPIPE_SZ(PIPE_SIZE));
        let pipe = pipe.into();
        let held = Vec::new();
        let since = Instant::now();
        let relay = Relay { pipe, reader, held, since, has_ended: false };
        Ok(Self::new(Source::Pipe(relay), Some(control)))
    }

    fn new(source: Source, control: Option<ControlFifo>) -> Self {
        let last_poll = clock::now();
        let streams = Vec::new();
        Self { control, source, metadata: None, streams, last_poll, latest: 0 }
    }

    /// Makes perf write the records that it has buffered.
    pub fn ping(&self) {
        if let Some(ControlFifo(pipe, _)) = &self.control {
            _ = { pipe }.write(b"ping\n");
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.source, Source::Pipe(Relay { has_ended: true, .. }))
    }

    /// What perf has written since the last call, in order of time. Only the samples of the
    /// processes that `wants_stack` come with their stacks.
    pub fn take(&mut self, wants_stack: impl Fn(Pid) -> bool) -> Vec<(u64, PerfEvent)> {
        let piped = self.open_source();
        let mut events = Vec::new();
        let last_poll = std::mem::replace(&mut self.last_poll, clock::now());
        let Self { metadata: Some(metadata), streams, source, .. } = self else {
            return events;
        };
        let mut visit = |record: &Record| {
            if let Some((time, event)) = parse_event(record, metadata, &wants_stack) {
                events.push((time.unwrap_or(last_poll), event));
            }
        };
        for Stream { file, splitter } in streams {
            let mut push =
                |bytes: &[u8]| _ = splitter.take_if(|it| it.push(bytes, &mut visit).is_err());
            match (file, &*source) {
                (Some(file), _) => _ = read_chunks(file, push),
                (None, Source::Pipe(relay)) => push(&relay.held[piped..]),
                (None, Source::File(..)) => {}
            }
        }
        events.shared_sort_by_key(|&(time, _)| time);
        self.latest = events.last().map_or(self.latest, |&(time, _)| time.max(self.latest));
        events
    }

    /// Opens the recording once perf has written its header. For a pipe, returns the offset in the held
    /// bytes at which the new records start.
    fn open_source(&mut self) -> usize {
        match &mut self.source {
            // With `--switch-output`, each new file takes the name.
            Source::File(path, inode) => {
                let new = inode_if_written(path).filter(|&new| Some(new) != *inode);
                if let Some((metadata, streams)) = new.and_then(|_| open_recording(path)) {
                    *inode = new;
                    self.metadata = Some(metadata);
                    self.streams = streams;
                }
                0
            }
            Source::Pipe(Relay { pipe, held, has_ended, .. }) => {
                let old = held.len();
                *has_ended |= read_chunks(pipe, |bytes| held.extend_from_slice(bytes));
                let (None, Some(endian)) = (&self.metadata, pipe_endian(held)) else {
                    return old;
                };
                let splitter = Some(Splitter::new(endian, PIPE_HEADER_SIZE as u64));
                self.streams = vec![Stream { file: None, splitter }];
                self.metadata = Some(Metadata::new(endian));
                PIPE_HEADER_SIZE
            }
        }
    }

    /// Reads and drops the samples, so that perf does not block after the loader has left.
    pub fn drain(&mut self, mut on_record: impl FnMut(&SideRecord)) {
        for (_, event) in self.take(|_| false) {
            if let PerfEvent::Side(record) = event {
                on_record(&record);
            }
        }
        if let Source::Pipe(relay) = &mut self.source {
            relay.held.clear();
        }
    }

    /// Returns the time of the latest record, if the held records should now go to the loader.
    pub fn due_for_reader(&self) -> Option<u64> {
        let Source::Pipe(relay) = &self.source else { return None };
        let is_due = relay.since.elapsed() >= HOLD && self.metadata.is_some() || relay.has_ended;
        is_due.then_some(self.latest)
    }

    /// Passes the held records on. If the loader is behind, this blocks, and perf then counts lost
    /// samples.
    pub fn hand_on(&mut self) {
        if let Source::Pipe(relay) = &mut self.source {
            relay.has_ended |= relay.reader.write_all(&relay.held).is_err();
            relay.held = Vec::new();
            relay.since = Instant::now();
        }
    }
}

/// Reads the bytes that are available. Returns whether it reached the end, though a file may still
/// grow.
fn read_chunks(mut file: &File, mut take: impl FnMut(&[u8])) -> bool {
    let mut chunk = [0; CHUNK];
    for _ in 0..MAX_CHUNKS {
        match file.read(&mut chunk) {
            Ok(0) => return true,
            Ok(size) => take(&chunk[..size]),
            Err(_) => break,
        }
    }
    false
}

fn inode_if_written(recording: &Path) -> Option<u64> {
    head_of(recording).metadata().ok().filter(|it| it.is_file() && it.len() > 0).map(|it| it.ino())
}

fn open_recording(path: &Path) -> Option<(Metadata, Vec<Stream>)> {
    let head = head_of(path);
    let opened = PerfFile::open(open_regular(&head).ok()?, "").ok()?;
    let start = opened.records_start();
    let endian = opened.metadata.endian();
    let stream = |(path, start): (PathBuf, u64)| {
        let mut file = open_regular(&path).ok()?;
        file.seek(SeekFrom::Start(start)).ok()?;
        Some(Stream { file: Some(file), splitter: Some(Splitter::new(endian, start)) })
    };
    let entries = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let of_threads = entries.filter(|other| *other != head).map(|path| (path, 0));
    let streams = of_threads.chain([(head.clone(), start)]).map(stream).collect::<Option<_>>()?;
    Some((opened.metadata, streams))
}

/// Returns the event, and its time if the recording uses `CLOCK_MONOTONIC`.
pub fn parse_event(
    record: &Record,
    metadata: &mut Metadata,
    wants_stack: impl Fn(Pid) -> bool,
) -> Option<(Option<u64>, PerfEvent)> {
    let (time, event) = if record.is_sample() {
        let event = &metadata.events.all[metadata.events.of_sample(record)?];
        let sample = RawSample::parse(record, &event.attr)?;
        let pid = sample.pid;
        let trace = sample.trace();
        // A chain's user part starts with the instruction at which the kernel was entered.
        let starts_user_part = |word: &u64| {
            !ChainMarker::is_address(*word)
                && matches!(ChainMarker::of(*word), ChainMarker::Context(CpuMode::User))
        };
        let address = match sample.mode {
            CpuMode::User => Some(sample.ip.0),
            _ => trace.chain.iter().skip_while(|word| !starts_user_part(word)).nth(1),
        };
        let chain = trace.chain.iter().filter(|&word| ChainMarker::is_address(word)).collect();
        let stack = if wants_stack(pid) { trace.stack } else { &[] };
        let stack =
            stack.as_chunks().0.iter().map(|&word| usize::from_ne_bytes(word) as u64).collect();
        (Some(sample.time), PerfEvent::Sample { pid, address, chain, stack })
    } else {
        metadata.absorb(record);
        let side = record.side().filter(|it| !matches!(it, SideRecord::Mmap(it) if it.is_data))?;
        (metadata.events.time_of(record), PerfEvent::Side(side.into()))
    };
    let clock = metadata.events.all.values().next()?.attr.clock();
    let is_on_our_clock = metadata.events.are_timed() && clock == Some(libc::CLOCK_MONOTONIC);
    let time = if is_on_our_clock { time } else { None };
    Some((time.map(|time| time.0), event))
}
