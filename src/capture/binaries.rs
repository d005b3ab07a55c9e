//! Copies the sampled binaries into the recording's folder while their processes run, so that the
//! recording outlives a container, an upgrade or the next build.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use anyhow::Context;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tap::PerfEvent;
use super::{gather, process};
use crate::files::{
    BuildId, FileIdentity, JitFileName, MappedAt, RecordedInode, is_anonymous, is_injected,
};
use crate::model::{Diagnostic, Pid, Time};
use crate::perf::{CpuMode, Mmap, SideRecord};

/// A file in these folders is not copied unless it is in a container, because perf's build-id cache
/// keeps it.
const SYSTEM_FOLDERS: [&str; 5] = ["/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib", "/nix/"];
/// A larger file is not copied if it has a build id and is not in a container. Most such files are
/// runtimes.
const MAX_LOCAL_SIZE: u64 = 16 << 20;
/// Each waiting copy and each open dump takes a file descriptor, and a process often has only
/// 1,024.
const MAX_WAITING_COPIES: usize = 32;
const MAX_OPEN_DUMPS: usize = 128;

/// A mapping of a file that is to be copied once it is sampled.
#[derive(Clone)]
struct Candidate {
    path: Arc<Path>,
    identity: FileIdentity,
    stamp: Option<Stamp>,
    end: u64,
}

/// The size of a file and the times at which it was made and written. They change with its content.
type Stamp = (u64, Option<SystemTime>, Option<SystemTime>);

fn stamp_of(file: &File) -> Option<Stamp> {
    file.metadata().ok().map(|status| (status.len(), status.created().ok(), status.modified().ok()))
}

/// The content that an inode had when it was last mapped.
struct Version {
    inode: RecordedInode,
    path: PathBuf,
    /// `None` if the file could not be opened.
    stamp: Option<Stamp>,
}

#[derive(Clone, Default)]
struct Process {
    /// The files of a child that has ended can often still be opened through its parent, which is
    /// in the same container.
    parent: Option<Pid>,
    /// The candidates by their start address. A child shares them with its parent until one of them
    /// changes.
    candidates: Arc<BTreeMap<u64, Candidate>>,
}

/// An open file that waits to be copied.
struct Job {
    identity: FileIdentity,
    file: File,
}

/// Follows the processes' mappings, and copies each file when its first sample arrives.
pub struct BinaryKeeper {
    folder: PathBuf,
    processes: FxHashMap<Pid, Process>,
    /// The files that have been copied, or need no copy.
    settled: FxHashSet<FileIdentity>,
    /// The latest version of each inode that is worth a copy.
    versions: FxHashMap<RecordedInode, Version>,
    /// The jitdumps that can be reached only through their process. They are copied last.
    dumps: Vec<Job>,
    /// A thread does the copying, so that a large file does not delay the copying of JIT code.
    jobs: mpsc::SyncSender<Job>,
    copier: JoinHandle<Vec<Diagnostic>>,
}

impl BinaryKeeper {
    pub fn new(folder: &Path) -> Self {
        let (jobs, queue) = mpsc::sync_channel(MAX_WAITING_COPIES);
        let destination = folder.to_owned();
        Self {
            folder: folder.into(),
            processes: FxHashMap::default(),
            settled: FxHashSet::default(),
            versions: FxHashMap::default(),
            dumps: Vec::new(),
            jobs,
            copier: thread::spawn(move || copy_all(queue, &destination)),
        }
    }

    pub fn take(&mut self, time: Time, event: &PerfEvent) {
        match event {
            PerfEvent::Sample { pid, address, chain, stack } => {
                self.sample(*pid, address.iter().chain(chain).chain(stack).copied());
            }
            PerfEvent::Side(record) => self.note(time, record),
        }
    }

    fn note(&mut self, time: Time, record: &SideRecord) {
        match *record {
            SideRecord::Mmap(ref mmap) => self.note_mapping(time, mmap),
            SideRecord::Fork { pid, parent: (parent, _), .. } if pid != parent => {
                let inherited = self.processes.get(&parent).cloned().unwrap_or_default();
                self.processes.insert(pid, Process { parent: Some(parent), ..inherited });
            }
            SideRecord::Comm { pid, exec: true, .. } => {
                self.processes.entry(pid).or_default().candidates = Arc::default();
            }
            SideRecord::Exit { pid, tid } if pid.0 == tid.0 && !process::is_running(pid) => {
                self.processes.remove(&pid);
            }
            _ => {}
        }
    }

    fn note_mapping(&mut self, time: Time, mmap: &Mmap) {
        let Some(identity) = mmap.identity() else { return };
        let is_file =
            mmap.is_library_in_memory() || !is_anonymous(&mmap.path) && !is_injected(&mmap.path);
        let has_version = mmap.inode.is_some_and(|inode| self.versions.contains_key(&inode));
        if !is_file
            || mmap.is_data
            || mmap.mode != CpuMode::User
            || self.settled.contains(&identity) && !has_version
        {
            return;
        }
        let path = mmap.file();
        let local = identity.open(path);
        let at = mmap.mapped_at();
        if JitFileName::is_dump(&mmap.path) {
            if local.is_none()
                && self.dumps.len() < MAX_OPEN_DUMPS
                && let Some((_, file)) = identity.open_in_process(path, &at)
            {
                self.hold_dump(Job { identity, file });
            }
        } else if path.is_relative()
            || !has_version && local.as_ref().is_some_and(|file| !is_worth_a_copy(path, file))
        {
            self.settled.insert(identity);
        } else {
            let file = local.or_else(|| Some(identity.open_in_process(path, &at)?.1));
            let stamp = file.as_ref().and_then(stamp_of);
            let version = mmap.inode.map(|inode| self.version_of(inode, time, path, stamp));
            let identity = version.map_or(identity, FileIdentity::Inode);
            if self.settled.contains(&identity) {
                return;
            }
            let candidates = &mut self.processes.entry(mmap.pid).or_default().candidates;
            let candidate = Candidate { path: path.into(), identity, stamp, end: at.addresses.end };
            Arc::make_mut(candidates).insert(at.addresses.start, candidate);
        }
    }

    /// Returns the version of `inode` that was mapped from `path` at `time`.
    fn version_of(
        &mut self,
        inode: RecordedInode,
        time: Time,
        path: &Path,
        stamp: Option<Stamp>,
    ) -> RecordedInode {
        let first = || Version { inode, path: path.into(), stamp };
        let latest = self.versions.entry(inode).or_insert_with(first);
        let has_changed = match (latest.stamp, stamp) {
            (Some(before), Some(now)) => before != now,
            _ => latest.path != path,
        };
        if has_changed {
            *latest = first();
            latest.inode.since = Some(time);
            // The empty entry tells readers of the new version, even if that is never copied.
            let entry = self.folder.join(FileIdentity::Inode(latest.inode).place());
            _ = gather::create_folder_of(&entry).and_then(|()| File::create_new(entry));
        }
        latest.stamp = latest.stamp.or(stamp);
        latest.inode
    }

    /// Until the dump is copied, `jittui top` reads it through a symbolic link to our open file.
    fn hold_dump(&mut self, dump: Job) {
        let link = self.folder.join(dump.identity.place());
        let descriptor = format!("/proc/{}/fd/{}", process::own().0, dump.file.as_raw_fd());
        _ = gather::create_folder_of(&link).and_then(|()| symlink(descriptor, &link));
        self.settled.insert(dump.identity.clone());
        self.dumps.push(dump);
    }

    /// Whether `pid` has mapped a file that waits for its first sample.
    pub fn waits_for(&self, pid: Pid) -> bool {
        self.processes.get(&pid).is_some_and(|process| !process.candidates.is_empty())
    }

    /// Copies the files that `addresses` lie in. These are from one sample, with its callers.
    fn sample(&mut self, pid: Pid, addresses: impl Iterator<Item = u64>) {
        let Some(process) = self.processes.get_mut(&pid) else { return };
        if process.candidates.is_empty() {
            return;
        }
        for address in addresses {
            let before = process.candidates.range(..=address).next_back();
            let Some((&start, _)) = before.filter(|(_, it)| address < it.end) else { continue };
            let candidate = Arc::make_mut(&mut process.candidates).remove(&start);
            let Some(Candidate { path, identity, stamp, end }) = candidate else { continue };
            if self.settled.contains(&identity) {
                continue;
            }
            let in_process = |pid| {
                let at = MappedAt { pid: process::living_thread(pid, pid)?, addresses: start..end };
                Some(identity.open_in_process(&path, &at)?.1)
            };
            let file = identity.open(&path).or_else(|| in_process(pid));
            let Some(file) = file.or_else(|| in_process(process.parent?)) else { continue };
            if stamp.is_some() && stamp != stamp_of(&file) {
                continue;
            }
            self.settled.insert(identity.clone());
            if is_elf(&file) {
                _ = self.jobs.send(Job { identity, file });
            }
        }
    }

    /// Waits for the copies, and returns what could not be copied.
    pub fn finish(self) -> Vec<Diagnostic> {
        for dump in self.dumps {
            _ = fs::remove_file(self.folder.join(dump.identity.place()));
            _ = self.jobs.send(dump);
        }
        drop(self.jobs);
        self.copier.join().expect("copying a file does not panic")
    }
}

/// Whether to copy a file even though it can be opened by its path on this machine.
fn is_worth_a_copy(path: &Path, file: &File) -> bool {
    let is_systems = SYSTEM_FOLDERS.iter().any(|it| path.to_string_lossy().starts_with(it));
    let is_small = file.metadata().is_ok_and(|status| status.len() <= MAX_LOCAL_SIZE);
    !is_systems && (is_small || BuildId::of_file(file).is_none())
}

fn copy_all(jobs: mpsc::Receiver<Job>, folder: &Path) -> Vec<Diagnostic> {
    let failures = jobs.into_iter().filter_map(|job| copy(job, folder).err());
    failures.map(|error| Diagnostic::new(format!("{error:#}"))).collect()
}

/// Many containers can have one build, each under its own inode. So a file with a build id is
/// stored under that id, and the entry for its inode only holds the id.
fn copy(Job { identity, file }: Job, folder: &Path) -> anyhow::Result<()> {
    let entry = folder.join(identity.place());
    let Some(id) = BuildId::of_file(&file) else { return gather::copy(file, 0, &entry) };
    let by_build = folder.join(FileIdentity::Build(id.clone()).place());
    if !by_build.exists() {
        gather::copy(file, 0, &by_build)?;
    }
    if matches!(identity, FileIdentity::Inode(_)) {
        fs::write(&entry, id.to_string())
            .with_context(|| format!("cannot write {}", entry.display()))?;
    }
    Ok(())
}

/// A JIT may map its code from a file too, but that is no ELF file.
fn is_elf(file: &File) -> bool {
    let mut magic = [0; 4];
    file.read_exact_at(&mut magic, 0).is_ok() && magic == object::elf::ELFMAG
}
