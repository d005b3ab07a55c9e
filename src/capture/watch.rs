//! Watching the recorded processes while perf runs.
//!
//! A JIT may free its code long before it exits, so code is copied as soon as its line is in the perf
//! map or its first sample arrives. No process is traced, stopped or signalled. The watcher polls
//! perf's samples often, and does its slower checks in rounds.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustc_hash::FxHashMap;

use super::binaries::BinaryKeeper;
use super::copy::SampledAddress;
use super::jit_process::{JitProcess, WatchContext};
use super::map_events::MapEvents;
use super::pace::Pace;
use super::tap::{PerfEvent, Tap};
use super::{MAP_FOLDER, process};
use crate::model::{Diagnostic, Pid, Time};
use crate::perf::SideRecord;

/// The shortest and the longest pause between two polls of perf's samples. Code that runs for 100 ms is
/// seen at least twice.
const POLL_PAUSES: [Duration; 2] = [Duration::from_millis(12), Duration::from_millis(36)];
/// perf is asked to write its samples this long before they are polled.
const PERF_WRITES_IN: Duration = Duration::from_millis(2);
/// The pauses between two rounds, which check for new maps, patched code and ended processes.
const ROUND_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::MAX];
/// The pauses between two reads of the maps. They grow while lines keep coming.
const READ_PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(20)];
/// Polling may use 1/50 of a processor, and each other kind of work 1/200.
const POLL_SHARE: u32 = 50;
const OTHER_SHARE: u32 = 200;

/// With more JITs than this, no file of theirs is held open: the usual limit is 1,024 descriptors.
const MAX_JITS_WITH_OPEN_FILES: usize = 64;

pub struct Watcher<'a> {
    context: WatchContext<'a>,
    attached: Vec<Pid>,
    /// The recorded processes are these and their descendants.
    roots: Vec<Pid>,
    /// Whether each process that has been seen so far is one of the recorded ones.
    known_processes: FxHashMap<Pid, KnownProcess>,
    /// The entry is `None` for a process whose copies could not be written.
    jits: FxHashMap<Pid, Option<JitProcess>>,
    /// There is no keeper if the whole system is sampled.
    keeper: Option<BinaryKeeper>,
    diagnostics: Vec<Diagnostic>,
}

struct KnownProcess {
    is_recorded: bool,
    /// An ended process is remembered for one more round, since perf's records about it may still come.
    has_ended: bool,
}

impl<'a> Watcher<'a> {
    /// Starts to watch `/tmp` for perf maps. Call this before perf starts, so that no new map is
    /// missed.
    pub fn listen() -> Option<MapEvents> {
        MapEvents::in_folder(MAP_FOLDER.as_ref())
    }

    /// The watcher watches the `attached` processes, their descendants and those of `perf`.
    pub fn new(attached: &[Pid], perf: Option<Pid>, context: WatchContext<'a>) -> Self {
        let attached: Vec<_> = attached.iter().filter_map(|&it| process::process_of(it)).collect();
        let roots: Vec<_> = attached.iter().copied().chain(perf).collect();
        let known_processes = FxHashMap::default();
        let jits = FxHashMap::default();
        let diagnostics = Vec::new();
        let keeper = (!roots.is_empty()).then(|| BinaryKeeper::new(context.folder));
        Self { context, roots, keeper, attached, known_processes, jits, diagnostics }
    }

    /// Runs until `stop` is readable or perf's stream ends. `on_record` gets each record but the
    /// samples, and `on_round` gets the new diagnostics after each round.
    pub fn run(
        mut self,
        tap: &mut Tap,
        stop: BorrowedFd,
        mut on_record: impl FnMut(&SideRecord),
        mut on_round: impl FnMut(Vec<Diagnostic>),
    ) {
        self.attached.clone().into_iter().for_each(|pid| self.adopt(pid));
        let started = Instant::now();
        let [mut polls, mut rounds, mut reads] =
            [POLL_SHARE, OTHER_SHARE, OTHER_SHARE].map(|share| Pace::new(started, share));
        let mut has_pinged = false;
        while !tap.has_ended() {
            let (is_stopped, has_events) = self.wait(stop, polls.next, &reads);
            if is_stopped {
                break;
            } else if has_events {
                reads.run(READ_PAUSES, || self.read_events());
            }
            if polls.is_due() && !std::mem::replace(&mut has_pinged, true) {
                tap.ping();
                polls.next = Instant::now() + PERF_WRITES_IN;
            } else if polls.is_due() {
                has_pinged = false;
                polls.run(POLL_PAUSES, || self.poll_samples(tap, &mut on_record));
                if rounds.is_due() {
                    rounds.run(ROUND_PAUSES, || self.round());
                    on_round(std::mem::take(&mut self.diagnostics));
                }
            }
        }
        self.poll_samples(tap, &mut on_record);
        self.finish();
        on_round(self.diagnostics);
    }

    /// Returns whether to stop, and whether a map was opened or has grown.
    fn wait(&self, stop: BorrowedFd, until: Instant, reads: &Pace) -> (bool, bool) {
        let (events, until) = match reads.is_due() {
            true if self.roots.is_empty() => (None, until),
            true => (self.context.events.as_ref(), until),
            false => (None, until.min(reads.next)),
        };
        let sources = [stop].into_iter().chain(events.map(AsFd::as_fd));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        // `poll` would round down to whole milliseconds.
        let wait = until.saturating_duration_since(Instant::now()) + Duration::from_micros(999);
        // `poll` fails only if a signal interrupts it, and then nothing is ready.
        _ = poll(&mut sources, PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX));
        let is_ready = |index: usize| sources.get(index).and_then(PollFd::any) == Some(true);
        (is_ready(0), is_ready(1))
    }

    fn read_events(&mut self) {
        let Some(changes) = self.context.events.as_ref().map(MapEvents::take) else { return };
        for pid in changes.opened {
            self.known_processes
                .extract_if(|&other, it| other == pid && !it.is_recorded)
                .for_each(drop);
            if process::is_running(pid) {
                self.adopt(pid);
            }
            self.with_jit(pid, JitProcess::find_map);
        }
        if changes.has_lines || changes.has_gaps {
            self.with_each_jit(|jit, _| jit.read_map());
        }
    }

    /// Takes what perf has written, and copies the code that it has sampled.
    fn poll_samples(&mut self, tap: &mut Tap, on_record: &mut impl FnMut(&SideRecord)) {
        // For each process, the sampled addresses and the words that may be return addresses.
        let mut samples = FxHashMap::<Pid, [Vec<SampledAddress>; 2]>::default();
        let wants_stack = |pid| {
            self.jits.get(&pid).is_some_and(|it| it.as_ref().is_some_and(JitProcess::may_be_jvm))
                || self.keeper.as_ref().is_some_and(|keeper| keeper.waits_for(pid))
        };
        for (time, event) in tap.take(wants_stack) {
            if let Some(keeper) = &mut self.keeper {
                keeper.take(Time(time), &event);
            }
            match event {
                PerfEvent::Sample { pid, address, chain, stack }
                    if self.jits.contains_key(&pid) =>
                {
                    let [sampled, callers] = samples.entry(pid).or_default();
                    let at_time = |address| SampledAddress { time, address };
                    sampled.extend(address.map(at_time));
                    callers.extend(chain.into_iter().chain(stack).map(at_time));
                }
                PerfEvent::Sample { .. } => {}
                PerfEvent::Side(record) => {
                    if let SideRecord::Comm { pid, exec: true, .. } = *record {
                        samples.remove(&pid);
                    }
                    on_record(&record);
                    self.note(time, &record);
                }
            }
        }
        for (pid, [sampled, callers]) in samples {
            self.with_jit(pid, |jit, _| jit.sample(&sampled, &callers));
        }
        if let Some(latest) = tap.due_for_reader() {
            self.with_each_jit(|jit, _| jit.copier.publish(latest));
            tap.hand_on();
        }
    }

    fn note(&mut self, time: u64, record: &SideRecord) {
        match *record {
            SideRecord::Mmap(ref mmap)
                if process::holds_generated_code(&mmap.path, mmap.is_shared_or_writable) =>
            {
                self.adopt(mmap.pid);
                if let Some(Some(jit)) = self.jits.get_mut(&mmap.pid) {
                    let range = mmap.start.0..mmap.start.0.saturating_add(mmap.size);
                    jit.copier.note_remap(time, range);
                }
            }
            SideRecord::Mmap(ref mmap) => {
                if let Some(Some(jit)) = self.jits.get_mut(&mmap.pid) {
                    jit.note_library(&mmap.path);
                }
            }
            // A daemon is adopted by init, so only its fork shows that it is recorded.
            SideRecord::Fork { pid, parent: (parent, _), copies_memory: true, .. }
                if pid != parent && self.is_recorded(parent) =>
            {
                self.known_processes
                    .insert(pid, KnownProcess { is_recorded: true, has_ended: false });
                if self.jits.contains_key(&parent) {
                    self.adopt(pid);
                }
            }
            SideRecord::Comm { pid, exec: true, .. } => {
                self.with_jit(pid, |jit, _| jit.note_exec(time));
            }
            _ => {}
        }
    }

    fn is_recorded(&mut self, pid: Pid) -> bool {
        if self.roots.is_empty() {
            return false;
        } else if let Some(known) = self.known_processes.get(&pid) {
            return known.is_recorded;
        }
        let mut lineage = std::iter::successors(Some(pid), |&pid| process::parent(pid));
        let is_known = |pid| self.known_processes.get(&pid).is_some_and(|it| it.is_recorded);
        let is_recorded = lineage.any(|pid| self.roots.contains(&pid) || is_known(pid));
        self.known_processes.insert(pid, KnownProcess { is_recorded, has_ended: false });
        is_recorded
    }

    /// Treats the process `pid` as a JIT from now on, if it is recorded.
    fn adopt(&mut self, pid: Pid) {
        if !self.jits.contains_key(&pid) && self.is_recorded(pid) && process::is_running(pid) {
            let jit = JitProcess::new(pid, self.attached.contains(&pid), &self.context);
            self.jits.insert(pid, Some(jit));
            self.with_jit(pid, JitProcess::find_map);
        }
    }

    fn round(&mut self) {
        let ended = self.known_processes.extract_if(|&pid, known| {
            std::mem::replace(&mut known.has_ended, !process::is_running(pid))
        });
        Vec::from_iter(ended.map(|(pid, _)| pid))
            .into_iter()
            .for_each(|pid| self.finish_process(pid));
        self.with_each_jit(JitProcess::round);
    }

    fn finish(&mut self) {
        Vec::from_iter(self.jits.keys().copied())
            .into_iter()
            .for_each(|pid| self.finish_process(pid));
        self.diagnostics.extend(self.keeper.take().into_iter().flat_map(BinaryKeeper::finish));
    }

    fn finish_process(&mut self, pid: Pid) {
        match self.jits.remove(&pid).flatten().map(|jit| jit.finish(&self.context)) {
            Some(Ok(shortfall)) => self.diagnostics.extend(shortfall),
            Some(Err(error)) => self.diagnostics.push(failure(pid, &error)),
            None => {}
        }
    }

    fn with_each_jit(&mut self, work: impl Fn(&mut JitProcess, &WatchContext) -> io::Result<()>) {
        Vec::from_iter(self.jits.keys().copied())
            .into_iter()
            .for_each(|it| self.with_jit(it, &work));
    }

    fn with_jit(
        &mut self,
        pid: Pid,
        work: impl FnOnce(&mut JitProcess, &WatchContext) -> io::Result<()>,
    ) {
        let closes_files = self.jits.len() > MAX_JITS_WITH_OPEN_FILES;
        let Some(slot) = self.jits.get_mut(&pid) else { return };
        let Some(jit) = slot else { return };
        let done = work(jit, &self.context);
        if let Err(error) =
            done.and_then(|()| if closes_files { jit.close_files() } else { Ok(()) })
        {
            *slot = None;
            self.diagnostics.push(failure(pid, &error));
        }
    }
}

fn failure(Pid(pid): Pid, error: &io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot save the JIT code of process {pid}: {error}"))
}
