//! One recorded process that generates code: its perf map, and the copies of its code.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use super::copy::{Copier, Reader};
use super::follow::{Follower, Leftovers, open_owned};
use super::map_events::MapEvents;
use super::runtime::java::Jvm;
use super::{MAP_FOLDER, clock, process};
use crate::code::jit::map::Entry;
use crate::model::{Diagnostic, Pid};

/// How many of a process's functions one round compares with their copies.
const CHECKS_PER_ROUND: usize = 512;
/// In nanoseconds. While someone watches, a JVM is asked for names no more often than this.
const BETWEEN_REQUESTS: u64 = 10_000_000_000;

/// What all such processes share.
pub struct Surroundings<'a> {
    /// Where the copies go.
    pub folder: &'a Path,
    pub reader: Reader,
    pub leftovers: &'a Leftovers,
    /// Without them, the rounds still find each map.
    pub events: Option<MapEvents>,
}

pub struct JitProcess {
    pid: Pid,
    user: Option<u32>,
    /// Its own `/tmp`, which is held open since a map may be written as a container ends.
    map_folder: Option<File>,
    map_name: String,
    follower: Option<Follower>,
    /// Whether it ran before the recording, so that its map's first lines may be of any age.
    is_older: bool,
    pub copier: Copier,
    jvm: Option<Jvm>,
    /// When the JVM was last asked for its map.
    asked: Option<u64>,
    /// Whether it had no map until we asked for one.
    is_map_ours: bool,
}

impl JitProcess {
    pub fn new(pid: Pid, is_older: bool, surroundings: &Surroundings) -> Self {
        let thread = process::living_thread(pid, pid).unwrap_or(pid);
        // A process whose memory may not be read hides its root too.
        let map_folder = File::open(format!("/proc/{}/root{MAP_FOLDER}", thread.0)).ok();
        let inner = if map_folder.is_some() { process::inner_pid(pid) } else { pid };
        Self {
            pid,
            user: process::user(pid),
            map_folder,
            map_name: format!("perf-{}.map", inner.0),
            follower: None,
            is_older,
            copier: Copier::new(pid, surroundings.folder, surroundings.reader),
            jvm: None,
            asked: None,
            is_map_ours: false,
        }
    }

    fn map_path(&self) -> PathBuf {
        let its_own =
            self.map_folder.as_ref().map(|it| format!("/proc/self/fd/{}", it.as_raw_fd()));
        Path::new(its_own.as_deref().unwrap_or(MAP_FOLDER)).join(&self.map_name)
    }

    /// Starts to follow its map, or the file that has replaced that, and reads it.
    pub fn find_map(&mut self, surroundings: &Surroundings) -> io::Result<()> {
        let path = self.map_path();
        let is_new = |status| self.follower.as_ref().is_none_or(|it| !it.follows(&status));
        if path.symlink_metadata().is_ok_and(is_new) {
            self.user = process::user(self.pid).or(self.user);
            if let Some(map) = self.user.and_then(|user| open_owned(&path, Some(user))) {
                surroundings.events.iter().for_each(|events| events.follow(&path));
                match &mut self.follower {
                    Some(follower) => follower.change_to(map)?,
                    None => {
                        let leftover = surroundings.leftovers.length(self.pid, &map);
                        self.follower =
                            Some(Follower::new(self.pid, map, leftover, surroundings.folder));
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
        let (time, lines) = (clock::now(), follower.read()?);
        let are_late = self.is_older || follower.is_buffered;
        self.announce(&lines, time, are_late)
    }

    fn announce(&mut self, lines: &[u8], time: u64, are_late: bool) -> io::Result<()> {
        let entries: Vec<_> = lines.split(|&byte| byte == b'\n').filter_map(Entry::parse).collect();
        if entries.is_empty() { Ok(()) } else { self.copier.announce(&entries, time, are_late) }
    }

    /// Looks for a map and for patches. A JVM that was not told to write a map is asked for one.
    pub fn round(&mut self, surroundings: &Surroundings, is_attached: bool) -> io::Result<()> {
        if self.asked.is_none() {
            self.jvm = Jvm::find(self.pid, surroundings.folder);
            self.asked = Some(clock::now());
            self.is_map_ours = is_attached && self.jvm.is_some() && self.follower.is_none();
            self.jvm.iter_mut().filter(|_| is_attached).for_each(Jvm::ask);
        }
        if let Some((jvm, asked)) = self.jvm.as_mut().zip(self.asked.as_mut()) {
            let is_due = !jvm.is_being_asked() && clock::now() > *asked + BETWEEN_REQUESTS;
            let is_watched = surroundings.reader == Reader::Meanwhile;
            if is_due && is_watched && self.copier.has_unnamed_since(*asked) {
                *asked = clock::now();
                jvm.ask();
            }
        }
        self.find_map(surroundings)?;
        if self.follower.is_some() { self.copier.check(CHECKS_PER_ROUND) } else { Ok(()) }
    }

    /// Says that the process began to run another program at `time`.
    pub fn note_exec(&mut self, time: u64) -> io::Result<()> {
        (self.jvm, self.asked) = (None, None);
        self.copier.note_exec(time)
    }

    /// Waits for a JVM's answer. For a recording, one that outlives it is asked for the names that
    /// are still missing.
    pub fn get_last_names(&mut self, reader: Reader) {
        let Some(jvm) = &mut self.jvm else { return };
        jvm.wait();
        let lacks_names = self.copier.has_unnamed_since(0) && process::is_running(self.pid);
        if lacks_names && reader == Reader::Afterwards {
            jvm.ask();
            jvm.wait();
        }
    }

    /// Takes the last look, and says what could not be had.
    pub fn finish(mut self, surroundings: &Surroundings) -> io::Result<Option<Diagnostic>> {
        self.find_map(surroundings)?;
        if let Some(follower) = &mut self.follower {
            let lines = follower.read_last()?;
            self.announce(&lines, clock::now(), true)?;
            self.copier.check(usize::MAX)?;
        }
        self.copier.finish()?;
        if self.is_map_ours && surroundings.reader == Reader::Meanwhile {
            _ = fs::remove_file(self.map_path());
        }
        let forbidden = self.copier.is_forbidden().then(|| {
            let pid = self.pid.0;
            Diagnostic::new(format!(
                "the system forbids reading process {pid}, so its code was not copied"
            ))
            .with_remedy(
                "record as root or, if Yama is the cause, run `sudo sysctl kernel.yama.ptrace_scope=0`",
            )
        });
        let lacks_names = self.follower.is_none() && process::is_running(self.pid);
        Ok(forbidden.or_else(|| self.jvm.as_ref().filter(|_| lacks_names)?.shortfall()))
    }
}
