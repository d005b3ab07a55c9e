//! Following one process's perf map as it grows, or is written anew.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::process;
use crate::code::jit::map::pid_in_name;
use crate::model::Pid;

/// So many bytes of a map are remembered, to know it again.
const FINGERPRINT: u64 = 256;
/// A buffered writer writes multiples of this.
const BLOCK: u64 = 1024;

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
    map: File,
    /// How far it has been read, and what it then had at its start and before that place.
    position: u64,
    fingerprints: [Option<Vec<u8>>; 2],
    /// How many bytes at its start are an earlier process's.
    leftover: u64,
    /// Our copy of each line that the map has had. It outlives a container's `/tmp`.
    names: PathBuf,
    /// Once the map has been written anew, the hashes of those lines.
    known: Option<FxHashSet<u64>>,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    /// Whether lines wait in a buffer for who knows how long before they reach the map.
    pub is_buffered: bool,
}

impl Follower {
    /// Follows `map` from the end of its `leftover` bytes on, and writes to `folder`.
    pub fn new(pid: Pid, map: File, leftover: Option<u64>, folder: &Path) -> Self {
        let position = leftover.unwrap_or(0);
        Self {
            fingerprints: fingerprints(&map, position),
            map,
            position,
            leftover: position,
            names: folder.join(format!("perf-{}.map", pid.0)),
            known: None,
            partial: Vec::new(),
            is_buffered: false,
        }
    }

    pub fn follows(&self, file: &fs::Metadata) -> bool {
        self.map.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (file.dev(), file.ino()))
    }

    /// Goes on with a file that has taken the map's name.
    pub fn change_to(&mut self, map: File) -> io::Result<()> {
        self.map = map;
        self.restart(0)
    }

    /// The whole lines that are new.
    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        if fingerprints(&self.map, self.position) != self.fingerprints {
            self.restart(0)?;
        }
        self.map.seek(SeekFrom::Start(self.position))?;
        let old = self.partial.len();
        self.position += self.map.read_to_end(&mut self.partial)? as u64;
        if self.partial.len() > old {
            self.fingerprints = fingerprints(&self.map, self.position);
        }
        let ends_in_a_line = self.partial.last().is_some_and(|&byte| byte != b'\n');
        self.is_buffered |= ends_in_a_line && self.position.is_multiple_of(BLOCK);
        let whole = memchr::memrchr(b'\n', &self.partial[old..]).map_or(0, |last| old + last + 1);
        let rest = self.partial.split_off(whole);
        let lines = std::mem::replace(&mut self.partial, rest);
        self.keep(lines)
    }

    /// The same for a map that is finished: its last line may lack an end, and a line in its middle
    /// may have changed unnoticed.
    pub fn read_last(&mut self) -> io::Result<Vec<u8>> {
        let mut lines = self.read()?;
        self.restart(self.leftover)?;
        lines.extend(self.read()?);
        let mut last = std::mem::take(&mut self.partial);
        last.extend((!last.is_empty()).then_some(b'\n'));
        lines.extend(self.keep(last)?);
        Ok(lines)
    }

    fn restart(&mut self, position: u64) -> io::Result<()> {
        if self.known.is_none() {
            let kept = if self.names.exists() { fs::read(&self.names)? } else { Vec::new() };
            self.known = Some(each_line(&kept).map(|line| FxBuildHasher.hash_one(line)).collect());
        }
        (self.position, self.leftover) = (position, position);
        self.fingerprints = fingerprints(&self.map, position);
        self.partial.clear();
        Ok(())
    }

    /// Adds to our copy those of `lines` that a map that was written anew does not just repeat.
    fn keep(&mut self, mut lines: Vec<u8>) -> io::Result<Vec<u8>> {
        if let Some(known) = &mut self.known {
            let new = each_line(&lines).filter(|line| known.insert(FxBuildHasher.hash_one(line)));
            lines = new.flatten().copied().collect();
        }
        if !lines.is_empty() {
            File::options().append(true).create(true).open(&self.names)?.write_all(&lines)?;
        }
        Ok(lines)
    }
}

fn fingerprints(map: &File, position: u64) -> [Option<Vec<u8>>; 2] {
    [position.min(FINGERPRINT), position].map(|end| bytes_before(map, end))
}

fn each_line(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|&byte| byte == b'\n')
}
