//! Watching the recorded processes for perf maps, until told to stop.
//!
//! Code is copied as soon as its line is written, since a JIT may free it long before it exits.
//! A map that is written or flushed only at exit needs the process to be held there instead.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustc_hash::{FxHashMap, FxHashSet};

use super::MAP_FOLDER;
use super::exit_stop::{End, ExitStop};
use super::follow::{Follower, Leftovers, open_owned};
use super::map_events::MapEvents;
use super::pace::Pace;
use super::process::{self, Signs};
use super::records;
use crate::code::jit::Doubt;
use crate::model::{Diagnostic, Pid};

/// Rounds of looking for JITs and for patches come quickly at first, for short programs.
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// How many of a process's functions one round compares with their copies.
const CHECKS_PER_ROUND: usize = 512;
/// Lines that follow each other closely are read together, and later if they keep coming.
const SHORTEST_BATCH: Duration = Duration::from_millis(1);
const LONGEST_BATCH: Duration = Duration::from_millis(20);

pub struct Watcher<'a> {
    /// The recorded processes are these and their descendants.
    roots: Vec<Pid>,
    folder: &'a Path,
    leftovers: &'a Leftovers,
    /// Without them, the rounds still find each map.
    events: Option<MapEvents>,
    recorded: FxHashMap<Pid, Recorded>,
    /// Processes that were found not to be recorded.
    strangers: FxHashSet<Pid>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Default)]
struct Recorded {
    signs: Signs,
    /// When it was first seen to be a JIT that may write a map.
    since: Option<u64>,
    exit_stop: Option<ExitStop>,
    follower: Option<Follower>,
    /// Its files could not be written, or it has exited.
    is_done: bool,
}

impl Recorded {
    fn uses_map(&self) -> bool {
        self.follower.as_ref().is_some_and(|follower| follower.is_in_use)
    }

    fn arm_if_jit(&mut self, pid: Pid) {
        let may_write_map = self.uses_map() || self.signs == Signs::GeneratedCode;
        if may_write_map && self.since.is_none() && !self.is_done {
            self.since = Some(records::now());
            self.exit_stop = ExitStop::arm(pid);
        }
    }
}

impl<'a> Watcher<'a> {
    /// Made before perf starts, so that no map escapes it. Copies go to `folder`.
    pub fn new(attached: &[Pid], folder: &'a Path, leftovers: &'a Leftovers) -> Self {
        let events = MapEvents::in_folder(MAP_FOLDER.as_ref());
        let roots = attached.iter().filter_map(|&thread| process::process_of(thread)).collect();
        let (recorded, strangers, diagnostics) = Default::default();
        let mut watcher =
            Self { roots, folder, leftovers, events, recorded, strangers, diagnostics };
        // Sorting out the processes that exist already is slow, and would delay the first round.
        process::all().for_each(|pid| _ = watcher.is_recorded(pid));
        watcher
    }

    /// Runs until `signals` is closed; a byte on it says that a traced process may have stopped.
    /// It needs a thread of its own, which must end with it.
    pub fn run(mut self, perf: Pid, signals: UnixStream) -> Vec<Diagnostic> {
        // What the maps of running processes hold already may be of any age.
        let doubt = (!self.roots.is_empty()).then_some(Doubt::Late);
        self.roots.push(perf);
        self.strangers.insert(perf);
        self.round(doubt);
        if let Err(error) = self.watch(&signals) {
            self.diagnostics.push(Diagnostic::new(format!("stopped copying JIT code: {error}")));
        }
        for pid in self.pids() {
            self.finish(pid);
        }
        self.diagnostics
    }

    fn watch(&mut self, mut signals: &UnixStream) -> io::Result<()> {
        let started = Instant::now();
        let (mut rounds, mut reads) = (Pace::new(started), Pace::new(started));
        loop {
            let (events, until) = match reads.is_due() {
                true => (self.events.as_ref(), rounds.next),
                false => (None, rounds.next.min(reads.next)),
            };
            let sources = [UnixStream::as_fd(signals)].into_iter().chain(events.map(AsFd::as_fd));
            let mut sources: Vec<_> =
                sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            // `poll` would round down to whole milliseconds.
            let wait = until.saturating_duration_since(Instant::now()) + Duration::from_micros(999);
            match poll(&mut sources, PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX)) {
                Ok(_) | Err(nix::Error::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
            let is_ready = |index: usize| sources.get(index).and_then(PollFd::any) == Some(true);
            let (has_signal, has_events) = (is_ready(0), is_ready(1));
            if has_signal {
                if signals.read(&mut [0; 256])? == 0 {
                    return Ok(());
                }
                self.attend_stops();
            }
            if has_events {
                reads.run(SHORTEST_BATCH..=LONGEST_BATCH, || self.read_events())?;
            }
            if rounds.is_due() {
                let pause = (started.elapsed() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                rounds.run(pause..=Duration::MAX, || self.round(None))?;
            }
        }
    }

    fn pids(&self) -> Vec<Pid> {
        self.recorded.keys().copied().collect()
    }

    fn read_events(&mut self) {
        let Some(news) = self.events.as_ref().map(MapEvents::take) else { return };
        for pid in news.opened {
            self.strangers.remove(&pid);
            if self.is_recorded(pid) {
                self.look_at(pid, None);
            }
        }
        if news.has_gaps {
            self.round(None);
        } else if news.has_lines {
            for pid in self.pids() {
                self.read_map(pid, None);
            }
        }
    }

    /// Finds new processes, and those that have become JITs; looks for patches.
    fn round(&mut self, doubt: Option<Doubt>) {
        let running: FxHashSet<Pid> = process::all().collect();
        self.strangers.retain(|pid| running.contains(pid));
        for pid in self.pids().into_iter().filter(|pid| !running.contains(pid)) {
            self.finish(pid);
            self.recorded.remove(&pid);
        }
        for pid in running {
            if self.is_recorded(pid) {
                self.look_at(pid, doubt);
                self.with_follower(pid, |follower| follower.check(CHECKS_PER_ROUND));
            }
        }
    }

    fn is_recorded(&mut self, pid: Pid) -> bool {
        if self.strangers.contains(&pid) {
            return false;
        }
        let mut lineage = std::iter::successors(Some(pid), |&pid| process::parent(pid));
        if lineage.any(|pid| self.roots.contains(&pid) || self.recorded.contains_key(&pid)) {
            self.recorded.entry(pid).or_default();
            return true;
        }
        !self.strangers.insert(pid)
    }

    /// Starts to follow its map and to wait for its exit, if it is time to; reads the map.
    fn look_at(&mut self, pid: Pid, doubt: Option<Doubt>) {
        self.find_map(pid);
        let Some(process) = self.recorded.get_mut(&pid).filter(|it| !it.is_done) else { return };
        if process.signs == Signs::None && !process.uses_map() {
            process.signs = process::signs(pid);
        }
        process.arm_if_jit(pid);
        self.read_map(pid, doubt);
    }

    fn read_map(&mut self, pid: Pid, doubt: Option<Doubt>) {
        self.with_follower(pid, |follower| follower.catch_up(doubt));
        self.recorded.entry(pid).or_default().arm_if_jit(pid);
    }

    fn find_map(&mut self, pid: Pid) {
        let wants_map = |process: &&mut Recorded| !process.is_done && process.follower.is_none();
        let Some(process) = self.recorded.get_mut(&pid).filter(wants_map) else { return };
        let path = process::map_path(pid);
        let Some(map) = process::user(pid).and_then(|user| open_owned(&path, Some(user))) else {
            return;
        };
        if let Some(events) = &self.events {
            events.follow(&path);
        }
        let leftover = self.leftovers.length(pid, &map);
        match Follower::new(pid, map, leftover, self.folder) {
            Ok(follower) => process.follower = Some(follower),
            Err(error) => self.give_up(pid, &error),
        }
    }

    fn attend_stops(&mut self) {
        for pid in self.pids() {
            let stop = self.recorded.get_mut(&pid).and_then(|process| process.exit_stop.take());
            let Some(mut stop) = stop else { continue };
            let at_end = |end| match end {
                End::Exit => self.finish(pid),
                End::Exec => self.start_afresh(pid),
            };
            if stop.attend(at_end) {
                self.recorded.entry(pid).or_default().exit_stop = Some(stop);
            }
        }
    }

    /// Forgets that a process was a JIT, until its new program shows that it is one too.
    fn start_afresh(&mut self, pid: Pid) {
        self.find_map(pid);
        self.with_follower(pid, |follower| {
            follower.catch_up(Some(Doubt::Late))?;
            follower.is_in_use = false;
            Ok(())
        });
        let process = self.recorded.entry(pid).or_default();
        (process.signs, process.since) = Default::default();
    }

    /// Takes the last look at a process.
    fn finish(&mut self, pid: Pid) {
        self.find_map(pid);
        let since = self.recorded.get(&pid).and_then(|process| process.since);
        self.with_follower(pid, |follower| follower.finish(since.unwrap_or_else(records::now)));
        let process = self.recorded.entry(pid).or_default();
        process.is_done = true;
        self.diagnostics.extend(process.follower.take().and_then(|follower| follower.shortfall()));
    }

    fn with_follower(&mut self, pid: Pid, work: impl FnOnce(&mut Follower) -> io::Result<()>) {
        let follower = self.recorded.get_mut(&pid).and_then(|process| process.follower.as_mut());
        if let Some(Err(error)) = follower.map(work) {
            self.give_up(pid, &error);
        }
    }

    fn give_up(&mut self, pid: Pid, error: &io::Error) {
        let process = self.recorded.entry(pid).or_default();
        (process.follower, process.is_done) = (None, true);
        let cause = format!("cannot save the JIT code of process {}: {error}", pid.0);
        self.diagnostics.push(Diagnostic::new(cause));
    }
}
