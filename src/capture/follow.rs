//! Follows one process's perf map as it grows or is rewritten.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::process;
use crate::files::{Inode, JitFileName};
use crate::model::Pid;

/// This many bytes of a map are compared to notice that it was rewritten.
const FINGERPRINT: u64 = 256;
/// A buffered writer writes a multiple of this many bytes at a time.
const BLOCK: u64 = 1024;

/// Anyone can put a file in `/tmp`, so this opens only a regular file of `owner` or of root.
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
/// one, and the old lines must not be used for the new process.
#[derive(Default)]
pub struct StaleMaps(FxHashMap<Pid, (u64, Vec<u8>)>);

impl StaleMaps {
    pub fn in_folder(folder: &Path) -> Self {
        let running: Vec<Pid> = process::all().collect();
        let maps = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| {
            let pid =
                JitFileName::pid_of_map(&entry.path()).filter(|pid| !running.contains(pid))?;
            let file = open_owned(&entry.path(), None)?;
            let length = file.metadata().ok()?.len();
            Some((pid, (length, bytes_before(&file, length)?)))
        });
        Self(maps.collect())
    }

    pub fn has(&self, pid: Pid) -> bool {
        self.0.contains_key(&pid)
    }

    /// How many bytes at the start of `pid`'s map an earlier process wrote. Returns `None` if there
    /// was no stale map, or if it has been rewritten.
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

/// Reads the new lines of one perf map, and keeps a copy of them.
pub struct Follower {
    /// The map is closed when there are so many JITs that descriptors would run out.
    map: Option<File>,
    path: PathBuf,
    inode: Inode,
    /// The offset up to which the map has been read.
    position: u64,
    /// The bytes at the map's start and those before `position`. They change if it is rewritten.
    fingerprints: [Option<Vec<u8>>; 2],
    /// The number of bytes at the map's start that an earlier process with this pid wrote.
    stale: u64,
    /// The path of our copy, which has each line that the map has ever had. The copy outlives a
    /// container's `/tmp`.
    names: PathBuf,
    /// The hashes of the lines in our copy. They are computed once the map has been rewritten.
    known: Option<FxHashSet<u64>>,
    /// The start of a line whose end has not been written yet.
    partial: Vec<u8>,
    /// Whether the JIT buffers its lines, so that they may reach the map long after the code first ran.
    pub is_buffered: bool,
}

impl Follower {
    /// Follows `map`, which is open at `path`, from the end of its `stale` bytes on. The copy goes to
    /// `folder`.
    pub fn new(
        pid: Pid,
        map: File,
        path: PathBuf,
        stale: Option<u64>,
        folder: &Path,
    ) -> io::Result<Self> {
        let position = stale.unwrap_or(0);
        Ok(Self {
            fingerprints: fingerprints(&map, position),
            inode: Inode::of(&map.metadata()?),
            map: Some(map),
            path,
            position,
            stale: position,
            names: folder.join(JitFileName::map(pid).to_string()),
            known: None,
            partial: Vec::new(),
            is_buffered: false,
        })
    }

    pub fn follows(&self, file: &fs::Metadata) -> bool {
        self.inode == Inode::of(file)
    }

    /// Continues with a new file that has replaced the map.
    pub fn change_to(&mut self, map: File) -> io::Result<()> {
        self.inode = Inode::of(&map.metadata()?);
        self.map = Some(map);
        self.restart(0)
    }

    pub fn close(&mut self) {
        self.map = None;
    }

    /// Returns the complete lines that were added since the last call.
    pub fn read(&mut self) -> io::Result<Vec<u8>> {
        if self.map.is_none() {
            // Opening a map wakes the watcher, so the map stays closed until it has changed.
            let has_changed = |it: fs::Metadata| self.follows(&it) && it.len() != self.position;
            if self.path.symlink_metadata().is_ok_and(has_changed) {
                self.map = open_owned(&self.path, None);
            }
        }
        if self
            .map
            .as_ref()
            .is_some_and(|map| fingerprints(map, self.position) != self.fingerprints)
        {
            self.restart(0)?;
        }
        let Some(map) = &mut self.map else { return Ok(Vec::new()) };
        map.seek(SeekFrom::Start(self.position))?;
        let old = self.partial.len();
        self.position += map.read_to_end(&mut self.partial)? as u64;
        if self.partial.len() > old {
            self.fingerprints = fingerprints(map, self.position);
        }
        let ends_in_a_line = self.partial.last().is_some_and(|&byte| byte != b'\n');
        self.is_buffered |= ends_in_a_line && self.position.is_multiple_of(BLOCK);
        let whole = memchr::memrchr(b'\n', &self.partial[old..]).map_or(0, |last| old + last + 1);
        let rest = self.partial.split_off(whole);
        let lines = std::mem::replace(&mut self.partial, rest);
        self.keep(lines)
    }

    /// Returns the new lines of a finished map. Its last line may lack a newline, and a line in its
    /// middle may have changed unnoticed.
    pub fn read_last(&mut self) -> io::Result<Vec<u8>> {
        let mut lines = self.read()?;
        self.restart(self.stale)?;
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
        self.position = position;
        self.stale = position;
        if let Some(map) = &self.map {
            self.fingerprints = fingerprints(map, position);
        }
        self.partial.clear();
        Ok(())
    }

    /// Appends `lines` to our copy, and returns them. Lines that a rewritten map only repeats are left
    /// out.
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
