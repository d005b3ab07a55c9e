//! The second walk over a recording: each sample gets its thread, its site and its stack.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::chains::Chains;
use super::code::Viewpoint;
use super::functions::Origins;
use super::history::Span;
use super::memory::Memory;
use super::sites::{Frame, Sites};
use super::spaces::SpaceId;
use super::survey::Sequence;
use super::threads::Threads;
use crate::model::{
    Address, Branch, Event, EventId, Pid, Profile, Progress, Sample, Samples, Stacks, Table,
    ThreadId, Tid, Time,
};
use crate::perf::{CpuMode, Events, PerfFile, RawSample, Record, Trace};

/// What a thread was for a while.
#[derive(Clone, Copy)]
struct Task {
    ids: (Pid, Tid),
    span: Span,
    space: SpaceId,
    thread: ThreadId,
}

struct Replay<'a> {
    events: &'a Events,
    sites: Sites<'a>,
    threads: Threads,
    /// `None` if neither callers nor branches are wanted.
    chains: Option<Chains>,
    tasks: FxHashMap<(Pid, Tid), Task>,
    /// That of the last sample.
    task: Task,
    /// For leader sampling, the last total of each counter, by its id and thread.
    totals: FxHashMap<(u64, Option<Tid>), u64>,
    branches: Vec<Branch>,
    samples: Table<EventId, Samples>,
}

/// A profile without a header and without the diagnostics about unresolved code.
pub fn replay(
    file: &PerfFile,
    memory: &Memory,
    threads: Threads,
    chains: Option<Chains>,
    progress: &Progress,
) -> anyhow::Result<(Profile, Origins)> {
    let events = &file.metadata.events;
    let mut replay = Replay {
        events,
        sites: Sites::new(memory),
        threads,
        chains,
        tasks: FxHashMap::default(),
        task: Task {
            ids: Default::default(),
            span: Span::NEVER,
            space: SpaceId::EMPTY,
            thread: ThreadId(0),
        },
        totals: FxHashMap::default(),
        branches: Vec::new(),
        samples: events.all.values().map(|_| Samples::default()).collect(),
    };
    let mut sequence = Sequence::default();
    file.records.walk(progress, |record| {
        let position = sequence.next(events);
        if record.is_sample() {
            replay.add(record, position);
        }
        ControlFlow::Continue(())
    })?;
    Ok(replay.finish())
}

impl Replay<'_> {
    /// The survey has counted the samples that cannot be read.
    #[inline]
    fn add(&mut self, record: &Record, position: Option<Time>) -> Option<()> {
        let event = self.events.of_sample(record)?;
        let raw = RawSample::parse(record, &self.events.all[event].attr)?;
        let time = position.unwrap_or(raw.time);
        let Task { space, thread, .. } = self.task((raw.pid, raw.tid), time);
        let viewpoint = Viewpoint { space, time };
        let leaf = match raw.mode {
            CpuMode::Unknown => self.frame(raw.ip, viewpoint),
            mode => Frame { space: space.in_mode(mode), address: raw.ip },
        };
        let site = self.sites.at(leaf, time);
        let mut stack = Stacks::EMPTY;
        if let Some(chains) = &mut self.chains {
            let trace = raw.trace();
            stack = chains.stack(&raw, &trace, viewpoint, &mut self.sites);
            self.resolve_branches(&raw, &trace, viewpoint);
        }
        let sample =
            Sample { time: raw.time, site, stack, thread, cpu: raw.cpu, period: raw.period };
        match raw.counters() {
            Some(counters) => {
                counters.iter().for_each(|counter| self.add_count(counter, &raw, sample))
            }
            None => self.samples[event].push_with_branches(sample, &self.branches),
        }
        Some(())
    }

    /// With leader sampling, each event of a group weighs the sample by what it has counted since
    /// the last one, and has no sample if that is nothing.
    fn add_count(&mut self, (id, total): (u64, u64), raw: &RawSample, sample: Sample) {
        let Some(event) = self.events.with_id(id) else { return };
        let last = self.totals.entry((id, raw.attr.is_inherited().then_some(raw.tid))).or_default();
        // A total that falls is that of a new thread with an old tid.
        let period = total.checked_sub(std::mem::replace(last, total)).unwrap_or(total);
        if period > 0 {
            self.samples[event].push_with_branches(Sample { period, ..sample }, &self.branches);
        }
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
    fn resolve_branches(&mut self, raw: &RawSample, trace: &Trace, viewpoint: Viewpoint) {
        self.branches.clear();
        let is_hosts = matches!(raw.mode, CpuMode::User | CpuMode::Kernel | CpuMode::Unknown);
        if is_hosts && !raw.attr.has_call_stack_branches() {
            for branch in trace.branches() {
                let ends = [branch.from, branch.to].map(|address| self.frame(address, viewpoint));
                let [from, to] = ends.map(|frame| self.sites.at(frame, viewpoint.time));
                self.branches.push(Branch {
                    from,
                    to,
                    mispredicted: branch.mispredicted,
                    cycles: branch.cycles,
                });
            }
        }
    }

    fn finish(mut self) -> (Profile, Origins) {
        let (mut profile, origins) = self.sites.functions.finish();
        let has_others = self.events.all.values().any(|event| !event.attr.is_dummy());
        for (id, event) in self.events.all.iter() {
            let samples = std::mem::take(&mut self.samples[id]);
            if !(event.attr.is_dummy() && samples.is_empty() && has_others) {
                profile.events.push(Event { name: event.name.clone(), samples });
            }
        }
        if let Some((stacks, diagnostic)) = self.chains.map(Chains::finish) {
            profile.stacks = stacks;
            profile.diagnostics.extend(diagnostic);
        }
        (Profile { sites: self.sites.table, threads: self.threads.table, ..profile }, origins)
    }
}
