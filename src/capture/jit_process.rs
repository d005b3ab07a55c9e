//! One recorded process that generates code: its perf map, and the copies of its code.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use super::copy::{Copier, DumpReader, SampledAddress};
use super::follow::{Follower, StaleMaps, open_owned};
use super::hotspot::{self, Jvm};
use super::map_events::MapEvents;
use super::{MAP_FOLDER, clock, process};
use crate::code::jit::map::Entry;
use crate::files::{JitFileName, inner_pid};
use crate::model::{Diagnostic, Pid};
use crate::store::SharedSort;

/// How many of a process's functions one round compares with their copies.
const CHECKS_PER_ROUND: usize = 512;

/// The state that all watched JIT processes share.
pub struct WatchContext<'a> {
    /// Where the copies go.
    pub folder: &'a Path,
    pub reader: DumpReader,
    pub stale: &'a StaleMaps,
    /// `None` if inotify is not available. The watcher's periodic rounds still find each map.
    pub events: Option<MapEvents>,
}

pub struct JitProcess {
    pid: Pid,
    user: Option<u32>,
    /// The process's own `/tmp`, if that is not ours. It is held open, since a map may be written as
    /// a container ends.
    map_folder: Option<File>,
    map_name: String,
    follower: Option<Follower>,
    /// Whether the process started before the recording, so that its map's first lines may be of
    /// any age.
    is_older: bool,
    pub copier: Copier,
    /// `None` until jittui has checked whether the current program is a JVM, and `Some(None)` if it
    /// is not.
    jvm: Option<Option<Jvm>>,
    has_looked_for_log: bool,
}

impl JitProcess {
    pub fn new(pid: Pid, is_older: bool, context: &WatchContext) -> Self {
        let thread = process::living_thread(pid, pid).unwrap_or(pid);
        // A process whose memory may not be read hides its root too.
        let its_tmp = File::open(format!("/proc/{}/root{MAP_FOLDER}", thread.0)).ok();
        let inner = if its_tmp.is_some() { inner_pid(pid) } else { pid };
        Self {
            pid,
            user: process::user(pid),
            map_folder: its_tmp
                .filter(|folder| !process::is_same_file(folder, MAP_FOLDER.as_ref())),
            map_name: JitFileName::map(inner).to_string(),
            follower: None,
            is_older,
            copier: Copier::new(pid, context.folder, context.reader),
            jvm: None,
            has_looked_for_log: false,
        }
    }

    fn map_path(&self) -> PathBuf {
        let its_own =
            self.map_folder.as_ref().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()));
        Path::new(its_own.as_deref().unwrap_or(MAP_FOLDER)).join(&self.map_name)
    }

    /// Starts to follow the process's perf map, or a file that has replaced the map, and reads it.
    pub fn find_map(&mut self, context: &WatchContext) -> io::Result<()> {
        let path = self.map_path();
        let is_new = |status| self.follower.as_ref().is_none_or(|it| !it.follows(&status));
        if path.symlink_metadata().is_ok_and(is_new) {
            self.user = process::user(self.pid).or(self.user);
            if let Some(map) = self.user.and_then(|user| open_owned(&path, Some(user))) {
                context.events.iter().for_each(|events| events.follow(&path));
                match &mut self.follower {
                    Some(follower) => follower.change_to(map)?,
                    None => {
                        let stale = context.stale.length(self.pid, &map);
                        self.follower =
                            Some(Follower::new(self.pid, map, path, stale, context.folder)?);
                    }
                }
            }
        }
        self.read_map()?;
        self.is_older = false;
        Ok(())
    }

    /// Copies the code of the lines that are new.
    pub fn read_map(&mut self) -> io::Result<()> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        let time = clock::now();
        let lines = follower.read()?;
        let are_late = self.is_older || follower.is_buffered;
        self.announce(&lines, time, are_late)
    }

    fn announce(&mut self, lines: &[u8], time: u64, are_late: bool) -> io::Result<()> {
        let entries: Vec<_> = lines.split(|&byte| byte == b'\n').filter_map(Entry::parse).collect();
        if entries.is_empty() { Ok(()) } else { self.copier.announce(&entries, time, are_late) }
    }

    /// Copies the code of `samples`. `callers` are words that may be return addresses.
    pub fn sample(
        &mut self,
        samples: &[SampledAddress],
        callers: &[SampledAddress],
    ) -> io::Result<()> {
        self.read_map()?;
        if let Some(jvm) = self.jvm.get_or_insert_with(|| Jvm::of(self.pid)) {
            let mut all = [samples, callers].concat();
            all.shared_sort_by_key(|it| it.time);
            jvm.announce(all.into_iter(), &mut self.copier)?;
        }
        self.copier.sample(samples, callers)
    }

    /// Whether the process is a JVM, or has not been checked yet. Only a JVM's stack copies are
    /// searched for return addresses.
    pub fn may_be_jvm(&self) -> bool {
        !matches!(self.jvm, Some(None))
    }

    /// Notes that the process has mapped `path`. After `libjvm.so`, it must be checked again for a
    /// JVM.
    pub fn note_library(&mut self, path: &str) {
        if path.ends_with("/libjvm.so") {
            self.jvm = None;
        }
    }

    /// Does the periodic checks: looks for a perf map, a JVM log and patched code, and saves the
    /// code that is so far only in memory.
    pub fn round(&mut self, context: &WatchContext) -> io::Result<()> {
        let is_jvm = matches!(self.jvm, Some(Some(_)));
        if is_jvm && !std::mem::replace(&mut self.has_looked_for_log, true) {
            hotspot::log::link_users_log(self.pid, context.folder);
        }
        self.find_map(context)?;
        if self.follower.is_some() || is_jvm {
            self.copier.check(CHECKS_PER_ROUND)?;
        }
        if context.reader == DumpReader::AtTheEnd { self.copier.save_unfinished() } else { Ok(()) }
    }

    /// Notes that the process began to run another program at `time`.
    pub fn note_exec(&mut self, time: u64) -> io::Result<()> {
        self.jvm = None;
        self.has_looked_for_log = false;
        self.copier.note_exec(time)
    }

    /// Closes the files that can be opened again.
    pub fn close_files(&mut self) -> io::Result<()> {
        self.follower.iter_mut().for_each(Follower::close);
        self.copier.close_files()
    }

    /// Reads the map and the code for the last time, and returns a diagnostic if the code could not
    /// be read.
    pub fn finish(mut self, context: &WatchContext) -> io::Result<Option<Diagnostic>> {
        self.find_map(context)?;
        if let Some(follower) = &mut self.follower {
            let lines = follower.read_last()?;
            self.announce(&lines, clock::now(), true)?;
        }
        self.copier.check(usize::MAX)?;
        self.copier.finish()?;
        self.copier.remove_unfinished();
        Ok(self.copier.is_forbidden().then(|| {
            let pid = self.pid.0;
            Diagnostic::new(format!(
                "the system forbids reading process {pid}, so its code was not copied"
            ))
            .with_remedy(
                "record as root or, if Yama is the cause, run `sudo sysctl kernel.yama.ptrace_scope=0`",
            )
        }))
    }
}
