//! Watching the recorded processes while perf runs.
//!
//! Code is copied as soon as its line is written or its first sample comes, since a JIT may free
//! it long before it exits. No process is traced, stopped or sent anything.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustc_hash::FxHashMap;

use super::binaries::Keeper;
use super::copy::SampledAddress;
use super::jit_process::{JitProcess, WatchContext};
use super::map_events::MapEvents;
use super::pace::Pace;
use super::tap::{PerfEvent, Tap};
use super::{MAP_FOLDER, process};
use crate::model::{Diagnostic, Pid};
use crate::perf::SideRecord;

/// Between two looks at perf's samples. Code that runs for 100 ms is seen at least twice.
const LOOK_PAUSES: [Duration; 2] = [Duration::from_millis(12), Duration::from_millis(36)];
/// How long before a look perf is asked to write what it has.
const PERF_WRITES_IN: Duration = Duration::from_millis(2);
/// Between two rounds of looking for maps, for patches and for processes that have ended.
const ROUND_PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::MAX];
/// Lines that follow each other closely are read together, and later if they keep coming.
const READ_PAUSES: [Duration; 2] = [Duration::from_millis(1), Duration::from_millis(20)];
/// Beyond a first allowance, each kind of work uses one part in so many of a processor.
const LOOK_SHARE: u32 = 50;
const OTHER_SHARE: u32 = 200;

/// With more JITs than this, no file of theirs is held open: the usual limit is 1,024 descriptors.
const MAX_JITS_WITH_OPEN_FILES: usize = 64;

pub struct Watcher<'a> {
    context: WatchContext<'a>,
    attached: Vec<Pid>,
    /// The recorded processes are these and their descendants.
    roots: Vec<Pid>,
    /// The processes that were asked about.
    kin: FxHashMap<Pid, Kinship>,
    /// `None` for one whose files cannot be written.
    jits: FxHashMap<Pid, Option<JitProcess>>,
    /// `None` if the whole system is sampled.
    keeper: Option<Keeper>,
    diagnostics: Vec<Diagnostic>,
}

struct Kinship {
    is_recorded: bool,
    /// It is kept for one more round, since perf's records about it may still come.
    has_ended: bool,
}

impl<'a> Watcher<'a> {
    /// Call it before perf starts, so that no map escapes it.
    pub fn listen() -> Option<MapEvents> {
        MapEvents::in_folder(MAP_FOLDER.as_ref())
    }

    /// It watches the `attached` processes, and the descendants of those and of `perf`.
    pub fn new(attached: &[Pid], perf: Option<Pid>, context: WatchContext<'a>) -> Self {
        let attached: Vec<_> = attached.iter().filter_map(|&it| process::process_of(it)).collect();
        let roots: Vec<_> = attached.iter().copied().chain(perf).collect();
        let (kin, jits, diagnostics) = Default::default();
        let keeper = (!roots.is_empty()).then(|| Keeper::new(context.folder));
        Self { context, roots, keeper, attached, kin, jits, diagnostics }
    }

    /// Runs until `stop` can be read or `tap` runs dry. `on_record` sees each record that is no
    /// sample, and `on_round` the new diagnostics.
    pub fn run(
        mut self,
        tap: &mut Tap,
        stop: BorrowedFd,
        mut on_record: impl FnMut(&SideRecord),
        mut on_round: impl FnMut(Vec<Diagnostic>),
    ) {
        self.attached.clone().into_iter().for_each(|pid| self.adopt(pid));
        let started = Instant::now();
        let [mut looks, mut rounds, mut reads] =
            [LOOK_SHARE, OTHER_SHARE, OTHER_SHARE].map(|share| Pace::new(started, share));
        let mut has_prompted = false;
        while !tap.has_ended() {
            let (is_stopped, has_events) = self.wait(stop, looks.next, &reads);
            if is_stopped {
                break;
            } else if has_events {
                reads.run(READ_PAUSES, || self.read_events());
            }
            if looks.is_due() && !std::mem::replace(&mut has_prompted, true) {
                tap.prompt();
                looks.next = Instant::now() + PERF_WRITES_IN;
            } else if looks.is_due() {
                has_prompted = false;
                looks.run(LOOK_PAUSES, || self.look(tap, &mut on_record));
                if rounds.is_due() {
                    rounds.run(ROUND_PAUSES, || self.round());
                    on_round(std::mem::take(&mut self.diagnostics));
                }
            }
        }
        self.look(tap, &mut on_record);
        self.finish();
        on_round(self.diagnostics);
    }

    /// Returns whether to stop, and whether a map has news.
    fn wait(&self, stop: BorrowedFd, until: Instant, reads: &Pace) -> (bool, bool) {
        let (events, until) = match reads.is_due() {
            true => (self.context.events.as_ref().filter(|_| !self.roots.is_empty()), until),
            false => (None, until.min(reads.next)),
        };
        let sources = [stop].into_iter().chain(events.map(AsFd::as_fd));
        let mut sources: Vec<_> = sources.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        // `poll` would round down to whole milliseconds.
        let wait = until.saturating_duration_since(Instant::now()) + Duration::from_micros(999);
        // It fails only for a signal, and then nothing is ready.
        _ = poll(&mut sources, PollTimeout::try_from(wait).unwrap_or(PollTimeout::MAX));
        let is_ready = |index: usize| sources.get(index).and_then(PollFd::any) == Some(true);
        (is_ready(0), is_ready(1))
    }

    fn read_events(&mut self) {
        let Some(news) = self.context.events.as_ref().map(MapEvents::take) else { return };
        for pid in news.opened {
            self.kin.extract_if(|&other, it| other == pid && !it.is_recorded).for_each(drop);
            if process::is_running(pid) {
                self.adopt(pid);
            }
            self.with_jit(pid, JitProcess::find_map);
        }
        if news.has_lines || news.has_gaps {
            self.with_each_jit(|jit, _| jit.read_map());
        }
    }

    /// Takes what perf has written, and copies the code that it has sampled.
    fn look(&mut self, tap: &mut Tap, on_record: &mut impl FnMut(&SideRecord)) {
        // For each process, the sampled addresses and the words that may be return addresses.
        let mut samples = FxHashMap::<Pid, [Vec<SampledAddress>; 2]>::default();
        let wants_stack = |pid| {
            self.jits.get(&pid).is_some_and(|it| it.as_ref().is_some_and(JitProcess::may_be_jvm))
                || self.keeper.as_ref().is_some_and(|keeper| keeper.waits_for(pid))
        };
        for (time, event) in tap.take(wants_stack) {
            if let Some(keeper) = &mut self.keeper {
                keeper.take(&event);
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
            // A daemon's line of parents no longer leads to a root.
            SideRecord::Fork { pid, parent: (parent, _), copies_memory: true, .. }
                if pid != parent && self.is_recorded(parent) =>
            {
                self.kin.insert(pid, Kinship { is_recorded: true, has_ended: false });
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
        } else if let Some(kinship) = self.kin.get(&pid) {
            return kinship.is_recorded;
        }
        let mut lineage = std::iter::successors(Some(pid), |&pid| process::parent(pid));
        let is_known = |pid| self.kin.get(&pid).is_some_and(|it| it.is_recorded);
        let is_recorded = lineage.any(|pid| self.roots.contains(&pid) || is_known(pid));
        self.kin.insert(pid, Kinship { is_recorded, has_ended: false });
        is_recorded
    }

    /// Takes `pid` for a JIT from now on, if it is recorded.
    fn adopt(&mut self, pid: Pid) {
        if !self.jits.contains_key(&pid) && self.is_recorded(pid) && process::is_running(pid) {
            let jit = JitProcess::new(pid, self.attached.contains(&pid), &self.context);
            self.jits.insert(pid, Some(jit));
            self.with_jit(pid, JitProcess::find_map);
        }
    }

    fn round(&mut self) {
        let ended = self.kin.extract_if(|&pid, kinship| {
            std::mem::replace(&mut kinship.has_ended, !process::is_running(pid))
        });
        Vec::from_iter(ended.map(|(pid, _)| pid)).into_iter().for_each(|pid| self.part_with(pid));
        self.with_each_jit(JitProcess::round);
    }

    fn finish(&mut self) {
        Vec::from_iter(self.jits.keys().copied()).into_iter().for_each(|pid| self.part_with(pid));
        self.diagnostics.extend(self.keeper.take().into_iter().flat_map(Keeper::finish));
    }

    fn part_with(&mut self, pid: Pid) {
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
