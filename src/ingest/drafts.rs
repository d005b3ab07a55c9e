//! The second walk over a recording: each sample gets its thread and its frames.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::chains::{Chain, Chains};
use super::code::Viewpoint;
use super::history::Span;
use super::memory::Memory;
use super::sites::{Frame, Sites};
use super::spaces::SpaceId;
use super::survey::Sequence;
use super::threads::Threads;
use crate::model::parallel::Pass;
use crate::model::{Address, Branch, EventId, Pid, Progress, StackId, ThreadId, Tid, Time};
use crate::perf::{CpuMode, Events, PerfFile, RawBranch, RawSample, Record, Trace};

/// A batch is full with so many samples, or with so many frames and branches.
const MOST_DRAFTS: usize = 2048;
const MOST_FRAMES: usize = 32 << 10;

/// A sample that has no site and no stack yet.
#[derive(Clone, Copy)]
pub struct Draft {
    pub event: EventId,
    pub thread: ThreadId,
    pub cpu: Option<u32>,
    pub period: u64,
    /// The time that the sample itself gives.
    pub stamp: Time,
    pub leaf: Frame,
    /// What places it among the other records; see [`Sequence`].
    pub time: Time,
}

/// Samples in the order of the file.
#[derive(Default)]
pub struct Batch {
    pub drafts: Vec<Draft>,
    /// One for each draft, or none if stacks are not wanted.
    pub chains: Vec<Chain>,
    pub frames: Vec<Frame>,
    /// The drafts that have branches, and which those are.
    pub histories: Vec<(usize, Range<usize>)>,
    /// Each with the frames of its two ends.
    pub raw_branches: Vec<(RawBranch, [Frame; 2])>,
    /// What a later stage makes of `chains` and of `raw_branches`.
    pub stacks: Vec<StackId>,
    pub branches: Vec<Branch>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.drafts.len() >= MOST_DRAFTS
            || self.frames.len() + self.raw_branches.len() >= MOST_FRAMES
    }

    fn clear(&mut self) {
        self.drafts.clear();
        self.chains.clear();
        self.frames.clear();
        self.histories.clear();
        self.raw_branches.clear();
        self.stacks.clear();
        self.branches.clear();
    }
}

/// What a thread was for a while.
#[derive(Clone, Copy)]
struct Task {
    ids: (Pid, Tid),
    span: Span,
    space: SpaceId,
    thread: ThreadId,
}

pub struct Drafter<'a> {
    pub threads: Threads,
    /// `None` if neither callers nor branches are wanted.
    pub chains: Option<Chains>,
    file: &'a PerfFile,
    /// Only for the questions of `chains`. The profile's sites are numbered elsewhere.
    sites: Sites<'a>,
    tasks: FxHashMap<(Pid, Tid), Task>,
    /// That of the last sample.
    task: Task,
    /// For leader sampling, the last total of each counter, by its id and thread.
    totals: FxHashMap<(u64, Option<Tid>), u64>,
    batch: Batch,
}

impl<'a> Drafter<'a> {
    pub fn new(
        file: &'a PerfFile,
        memory: &'a Memory,
        threads: Threads,
        chains: Option<Chains>,
    ) -> Self {
        Self {
            threads,
            chains,
            file,
            sites: Sites::new(memory),
            tasks: FxHashMap::default(),
            task: Task {
                ids: Default::default(),
                span: Span::NEVER,
                space: SpaceId::EMPTY,
                thread: ThreadId(0),
            },
            totals: FxHashMap::default(),
            batch: Batch::default(),
        }
    }

    pub fn walk(&mut self, progress: &Progress, pass: Pass<Batch>) -> anyhow::Result<()> {
        let (file, mut sequence) = (self.file, Sequence::default());
        let events = &file.metadata.events;
        file.records.walk(progress, |record| {
            let position = sequence.next(events);
            if record.is_sample() {
                self.add(record, events, position);
            }
            if self.batch.is_full() {
                pass(&mut self.batch);
                self.batch.clear();
            }
            ControlFlow::Continue(())
        })?;
        pass(&mut self.batch);
        Ok(())
    }

    /// The survey has counted the samples that cannot be read.
    #[inline]
    fn add(&mut self, record: &Record, events: &Events, position: Option<Time>) -> Option<()> {
        let event = events.of_sample(record)?;
        let raw = RawSample::parse(record, &events.all[event].attr)?;
        let time = position.unwrap_or(raw.time);
        let Task { space, thread, .. } = self.task((raw.pid, raw.tid), time);
        let viewpoint = Viewpoint { space, time };
        let leaf = match raw.mode {
            CpuMode::Unknown => self.frame(raw.ip, viewpoint),
            mode => Frame { space: space.in_mode(mode), address: raw.ip },
        };
        let (mut chain, mut branches) = (None, 0..0);
        if let Some(chains) = &mut self.chains {
            let trace = raw.trace();
            let callers = chains.callers(&raw, &trace, viewpoint, &mut self.sites);
            chain = Some(Chain::new(callers, time, &mut self.batch.frames));
            branches = self.add_branches(&raw, &trace, viewpoint);
        }
        let (stamp, cpu, period) = (raw.time, raw.cpu, raw.period);
        let draft = Draft { event, thread, cpu, period, stamp, leaf, time };
        let Some(counters) = raw.counters() else {
            self.push(draft, chain, branches);
            return Some(());
        };
        // With leader sampling, each event of a group weighs the sample by what it has counted
        // since the last one, and has no sample if that is nothing.
        for (id, total) in counters.iter() {
            let Some(event) = events.with_id(id) else { continue };
            let last =
                self.totals.entry((id, raw.attr.is_inherited().then_some(raw.tid))).or_default();
            // A total that falls is that of a new thread with an old tid.
            let period = total.checked_sub(std::mem::replace(last, total)).unwrap_or(total);
            if period > 0 {
                self.push(Draft { event, period, ..draft }, chain.clone(), branches.clone());
            }
        }
        Some(())
    }

    #[inline(always)]
    fn push(&mut self, draft: Draft, chain: Option<Chain>, branches: Range<usize>) {
        if !branches.is_empty() {
            self.batch.histories.push((self.batch.drafts.len(), branches));
        }
        if let Some(chain) = chain {
            self.batch.chains.push(chain);
        }
        self.batch.drafts.push(draft);
    }

    #[inline]
    fn task(&mut self, ids: (Pid, Tid), time: Time) -> Task {
        let holds = |task: &Task| task.ids == ids && task.span.contains(time);
        if !holds(&self.task) {
            self.task = self.tasks.get(&ids).copied().filter(holds).unwrap_or_else(|| {
                let mut span = Span::ALWAYS;
                let space = self.sites.memory.spaces.at(ids.0, time, &mut span);
                let thread = self.threads.at(ids.0, ids.1, time, &mut span);
                *self.tasks.entry(ids).insert_entry(Task { ids, span, space, thread }).get()
            });
        }
        self.task
    }

    /// The frame of an address that comes without a mode.
    fn frame(&self, address: Address, viewpoint: Viewpoint) -> Frame {
        let in_kernel = self.sites.memory.is_in_kernel(viewpoint, address);
        Frame { space: if in_kernel { SpaceId::KERNEL } else { viewpoint.space }, address }
    }

    #[inline]
    fn add_branches(
        &mut self,
        raw: &RawSample,
        trace: &Trace,
        viewpoint: Viewpoint,
    ) -> Range<usize> {
        let start = self.batch.raw_branches.len();
        let is_hosts = matches!(raw.mode, CpuMode::User | CpuMode::Kernel | CpuMode::Unknown);
        if is_hosts && !raw.attr.has_call_stack_branches() {
            for branch in trace.branches() {
                let ends = [branch.from, branch.to].map(|address| self.frame(address, viewpoint));
                self.batch.raw_branches.push((branch, ends));
            }
        }
        start..self.batch.raw_branches.len()
    }
}
