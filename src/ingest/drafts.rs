//! The second walk over a recording: each sample gets its thread and is stored, and its frames are
//! passed on.

use rustc_hash::FxHashMap;

use super::chains::{Chain, Chains};
use super::code::Viewpoint;
use super::history::Span;
use super::memory::Memory;
use super::sites::{Frame, Sites};
use super::spaces::SpaceId;
use super::survey::Sequence;
use super::threads::Threads;
use crate::model::{
    Address, Branch, EventId, Pid, Sample, Samples, SiteId, Stacks, ThreadId, Tid, Time,
};
use crate::perf::{CpuMode, Events, PerfFile, RawSample, Record, Trace};
use crate::store::{Id, Table};
use crate::work::Progress;
use crate::work::parallel::Pass;

/// A batch is full with so many records, or with so many other frames.
const MOST_RECORDS: usize = 4096;
const MOST_FRAMES: usize = 32 << 10;

/// Sample records in the order of the file. A time here is that of [`Sequence`].
///
/// Each byte that another core reads is slow to write again, so this holds as few as it can.
#[derive(Default)]
pub struct Batch {
    /// One for each record.
    pub leaves: Vec<(Frame, Time)>,
    /// One for each record, or none if stacks are not wanted.
    pub chains: Vec<Chain>,
    pub frames: Vec<Frame>,
    pub branch_ends: Vec<(Frame, Time)>,
}

impl Batch {
    fn is_full(&self) -> bool {
        self.leaves.len() >= MOST_RECORDS
            || self.frames.len() + self.branch_ends.len() >= MOST_FRAMES
    }

    fn clear(&mut self) {
        self.leaves.clear();
        self.chains.clear();
        self.frames.clear();
        self.branch_ends.clear();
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
    /// They have no stacks yet. In place of a site, a sample has the position of its record among
    /// the leaves of all batches, and a branch that of its end among all their branch ends.
    pub samples: Table<EventId, Samples>,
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
    /// Those of the current record.
    branches: Vec<Branch>,
    batch: Batch,
    leaves_passed: usize,
    branch_ends_passed: usize,
}

impl<'a> Drafter<'a> {
    pub fn new(
        file: &'a PerfFile,
        memory: &'a Memory,
        threads: Threads,
        chains: Option<Chains>,
    ) -> Self {
        Self {
            samples: file.metadata.events.all.values().map(|_| Samples::default()).collect(),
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
            branches: Vec::new(),
            batch: Batch::default(),
            leaves_passed: 0,
            branch_ends_passed: 0,
        }
    }

    pub fn walk(&mut self, progress: &Progress, pass: Pass<Batch>) -> anyhow::Result<()> {
        let (file, mut sequence) = (self.file, Sequence::default());
        let events = &file.metadata.events;
        let mut walk = file.records.begin_walk(progress);
        while !walk.is_finished() {
            walk.step(|record| {
                let position = sequence.next(events);
                if record.is_sample() {
                    self.add(record, events, position);
                }
                if self.batch.is_full() {
                    self.leaves_passed += self.batch.leaves.len();
                    self.branch_ends_passed += self.batch.branch_ends.len();
                    pass(&mut self.batch);
                    self.batch.clear();
                }
            })?;
        }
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
        let site = SiteId::new(self.leaves_passed + self.batch.leaves.len());
        self.batch.leaves.push((leaf, time));
        if let Some(chains) = &mut self.chains {
            let trace = raw.trace();
            let callers = chains.callers(&raw, &trace, viewpoint, &mut self.sites);
            self.batch.chains.push(Chain::new(callers, &mut self.batch.frames));
            self.read_branches(&raw, &trace, viewpoint);
        }
        let (stack, cpu, period) = (Stacks::EMPTY, raw.cpu, raw.period);
        let sample = Sample { time: raw.time, site, stack, thread, cpu, period };
        let Some(counters) = raw.counters() else {
            self.samples[event].push_with_branches(sample, &self.branches);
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
                self.samples[event].push_with_branches(Sample { period, ..sample }, &self.branches);
            }
        }
        Some(())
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
    fn read_branches(&mut self, raw: &RawSample, trace: &Trace, viewpoint: Viewpoint) {
        self.branches.clear();
        let is_hosts = matches!(raw.mode, CpuMode::User | CpuMode::Kernel | CpuMode::Unknown);
        if is_hosts && !raw.attr.has_call_stack_branches() {
            for branch in trace.branches() {
                let [from, to] = [branch.from, branch.to].map(|address| {
                    let end = SiteId::new(self.branch_ends_passed + self.batch.branch_ends.len());
                    self.batch.branch_ends.push((self.frame(address, viewpoint), viewpoint.time));
                    end
                });
                let (mispredicted, cycles) = (branch.mispredicted, branch.cycles);
                self.branches.push(Branch { from, to, mispredicted, cycles });
            }
        }
    }
}
