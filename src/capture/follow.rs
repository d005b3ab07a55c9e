//! Following one process's perf map as it grows, and copying the code that it names.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::copy::CopiedDump;
use super::process::{self, Memory};
use super::records;
use crate::code::jit::Doubt;
use crate::code::jit::map::{Entry, pid_in_name};
use crate::model::{Diagnostic, Pid};

/// So many bytes of the end of an old map are remembered, to know it again.
const FINGERPRINT: u64 = 256;
/// A buffered writer writes multiples of this.
const BLOCK: u64 = 1024;
/// In nanoseconds: no runtime takes longer from writing its map at exit to exiting.
const LONGEST_EXIT: u64 = 1_000_000_000;

/// Anyone can put a file in `/tmp`, so only one that `owner` or root made is taken.
pub fn open_owned(path: &Path, owner: Option<u32>) -> Option<File> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let passes = |status: io::Result<fs::Metadata>| {
        status.is_ok_and(|it| {
            it.is_file() && owner.is_none_or(|owner| [owner, 0].contains(&it.uid()))
        })
    };
    // Opening a file in `/tmp` wakes the watcher, which would then try again.
    let file = passes(path.symlink_metadata())
        .then(|| File::options().read(true).custom_flags(flags).open(path));
    file?.ok().filter(|file| passes(file.metadata()))
}

/// The maps that dead processes have left in `/tmp`. A new process with the same pid may append to
/// one, and its lines must not be taken for that process's.
#[derive(Default)]
pub struct Leftovers(FxHashMap<Pid, (u64, Vec<u8>)>);

impl Leftovers {
    pub fn in_folder(folder: &Path) -> Self {
        let running: Vec<Pid> = process::all().collect();
        let maps = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
            let pid = pid_in_name(&entry.path()).filter(|pid| !running.contains(pid))?;
            let file = open_owned(&entry.path(), None)?;
            let length = file.metadata().ok()?.len();
            Some((pid, (length, bytes_before(&file, length)?)))
        });
        Self(maps.collect())
    }

    /// How many bytes at the start of `pid`'s map are an earlier process's, if it is a leftover.
    pub fn length(&self, pid: Pid, map: &File) -> Option<u64> {
        let same =
            |(length, end): &&(u64, Vec<u8>)| bytes_before(map, *length).as_ref() == Some(end);
        self.0.get(&pid).filter(same).map(|&(length, _)| length)
    }
}

fn bytes_before(file: &File, end: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; end.min(FINGERPRINT) as usize];
    file.read_exact_at(&mut bytes, end.saturating_sub(FINGERPRINT)).ok()?;
    Some(bytes)
}

pub struct Follower {
    pid: Pid,
    map: File,
    /// Our copy of the map, which outlives a container's `/tmp` and a truncation after `exec`.
    names: File,
    dump_path: PathBuf,
    /// Made once there is something to put in it.
    dump: Option<CopiedDump>,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    /// Entries that came when the process could not be read.
    unread: u64,
    forbidden: bool,
    /// Whether lines wait in a buffer for who knows how long before they reach the map.
    is_buffered: bool,
    /// Whether the program that runs now has made the map or written to it.
    pub is_in_use: bool,
}

impl Follower {
    /// Follows `map` from the end of its `leftover` bytes on, and writes to `folder`.
    pub fn new(pid: Pid, mut map: File, leftover: Option<u64>, folder: &Path) -> io::Result<Self> {
        map.seek(SeekFrom::Start(leftover.unwrap_or(0)))?;
        let names = File::create(folder.join(format!("perf-{}.map", pid.0)))?;
        let dump_path = folder.join(format!("jit-{}.copied.dump", pid.0));
        Ok(Self {
            pid,
            map,
            names,
            dump_path,
            dump: None,
            partial: Vec::new(),
            unread: 0,
            forbidden: false,
            is_buffered: false,
            is_in_use: leftover.is_none(),
        })
    }

    /// Copies the code of the lines that are new. `doubt` applies to all of them.
    pub fn catch_up(&mut self, doubt: Option<Doubt>) -> io::Result<()> {
        let time = records::now();
        if self.map.metadata()?.len() < self.map.stream_position()? {
            self.map.rewind()?;
            self.end_line()?;
        }
        let old = self.partial.len();
        self.is_in_use |= self.map.read_to_end(&mut self.partial)? > 0;
        self.names.write_all(&self.partial[old..])?;
        let ends_in_a_line = self.partial.last().is_some_and(|&byte| byte != b'\n');
        self.is_buffered |= ends_in_a_line && self.map.stream_position()? % BLOCK == 0;
        let Some(last) = memchr::memrchr(b'\n', &self.partial[old..]) else { return Ok(()) };
        let rest = self.partial.split_off(old + last + 1);
        let lines = std::mem::replace(&mut self.partial, rest);
        self.copy(&lines, time, doubt.or(self.is_buffered.then_some(Doubt::Late)))
    }

    /// Takes the last look at a process that has been a JIT `since` then.
    ///
    /// Lines from the very end of its life are most likely about older code: the map was written,
    /// or flushed, on the way out.
    pub fn finish(&mut self, since: u64) -> io::Result<()> {
        if let Some(dump) = &self.dump {
            let now = records::now();
            dump.doubt_after(now - LONGEST_EXIT.min((now - since) / 2))?;
        }
        self.check(usize::MAX)?;
        self.catch_up(Some(Doubt::Late))?;
        self.end_line()
    }

    /// Takes what there is of the last line for all of it.
    fn end_line(&mut self) -> io::Result<()> {
        if self.partial.is_empty() {
            return Ok(());
        }
        self.names.write_all(b"\n")?;
        let line = std::mem::take(&mut self.partial);
        self.copy(&line, records::now(), Some(Doubt::Late))
    }

    fn copy(&mut self, lines: &[u8], time: u64, doubt: Option<Doubt>) -> io::Result<()> {
        let entries: Vec<Entry> =
            lines.split(|&byte| byte == b'\n').filter_map(Entry::parse).collect();
        match Memory::open(self.pid) {
            Ok(mut memory) => {
                let dump = match &mut self.dump {
                    Some(dump) => dump,
                    None => self.dump.insert(CopiedDump::create(&self.dump_path, self.pid)?),
                };
                dump.add(&entries, time, doubt, &mut memory)
            }
            Err(error) => {
                self.forbidden |= error.kind() == io::ErrorKind::PermissionDenied
                    && process::has_memory(self.pid);
                self.unread += entries.len() as u64;
                Ok(())
            }
        }
    }

    /// See [`CopiedDump::check`].
    pub fn check(&mut self, count: usize) -> io::Result<()> {
        match (&mut self.dump, Memory::open(self.pid)) {
            (Some(dump), Ok(mut memory)) => dump.check(count, &mut memory),
            _ => Ok(()),
        }
    }

    /// What could not be copied.
    pub fn shortfall(&self) -> Option<Diagnostic> {
        let (pid, missed) =
            (self.pid.0, self.unread + self.dump.as_ref().map_or(0, |dump| dump.missed));
        if self.forbidden {
            let cause = format!(
                "the system forbids reading process {pid}, so its perf map gives only names"
            );
            let remedy = "record as root or, if Yama is the cause, run `sudo sysctl kernel.yama.ptrace_scope=0`";
            return Some(Diagnostic::new(cause).with_remedy(remedy));
        }
        let cause = format!(
            "{missed} of the functions in the perf map of process {pid} were gone before they could be copied, and have only names"
        );
        (missed > 0).then(|| Diagnostic::new(cause))
    }
}
