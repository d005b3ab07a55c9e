//! Makes a profile of the samples, in three stages that each have a thread: the [`Drafter`] parses
//! them, the next stage resolves their callers and branches, and the last stores them.

use super::chains::{Chains, StackTable};
use super::drafts::{Batch, Draft, Drafter};
use super::functions::Origins;
use super::leaves::{LeafId, Leaves};
use super::memory::Memory;
use super::sites::Sites;
use super::threads::Threads;
use crate::model::parallel::{Pass, pipeline};
use crate::model::{
    Branch, Event, EventId, Profile, Progress, Sample, Samples, SiteId, Stacks, Table, Time,
};
use crate::perf::{Events, PerfFile};

/// A profile without a header and without the diagnostics about unresolved code.
pub fn replay(
    file: &PerfFile,
    memory: &Memory,
    threads: Threads,
    chains: Option<Chains>,
    progress: &Progress,
) -> anyhow::Result<(Profile, Origins)> {
    let events = &file.metadata.events;
    let has_stacks = chains.is_some();
    let mut drafter = Drafter::new(file, memory, threads, chains);
    let (mut sites, mut stacks) = (Sites::new(memory), StackTable::default());
    let mut store = Store::new(events);
    let first_stages = |pass: Pass<Batch>| {
        if !has_stacks {
            return drafter.walk(progress, pass);
        }
        let resolve = |batch: &mut Batch| {
            stacks.resolve(&batch.chains, &batch.frames, &mut batch.stacks, &mut sites);
            resolve_branches(batch, &mut sites);
            pass(batch);
        };
        pipeline(|pass| drafter.walk(progress, pass), resolve)
    };
    pipeline(first_stages, |batch| store.add(batch))?;

    let stacks = stacks.finish();
    let events = store.finish(&mut sites);
    let (mut profile, origins) = sites.functions.finish();
    profile.diagnostics.extend(drafter.chains.and_then(Chains::finish));
    let (sites, threads) = (sites.table, drafter.threads.table);
    Ok((Profile { events, sites, stacks, threads, ..profile }, origins))
}

/// Drafts of one record share their branches, so each history gets a new range.
fn resolve_branches(batch: &mut Batch, sites: &mut Sites) {
    for (draft, history) in &mut batch.histories {
        let (time, start) = (batch.drafts[*draft].time, batch.branches.len());
        for (raw, ends) in &batch.raw_branches[history.clone()] {
            let [from, to] = ends.map(|frame| sites.at(frame, time));
            let (mispredicted, cycles) = (raw.mispredicted, raw.cycles);
            batch.branches.push(Branch { from, to, mispredicted, cycles });
        }
        *history = start..batch.branches.len();
    }
}

/// Until [`Self::finish`], a sample has the number of its leaf in place of its site.
struct Store<'a> {
    events: &'a Events,
    leaves: Leaves,
    samples: Table<EventId, Samples>,
    /// In a recording without times, the position of each sample in the file.
    positions: Table<EventId, Vec<Time>>,
}

impl<'a> Store<'a> {
    fn new(events: &'a Events) -> Self {
        Self {
            events,
            leaves: Leaves::default(),
            samples: events.all.values().map(|_| Samples::default()).collect(),
            positions: Table::filled(Vec::new(), events.all.len()),
        }
    }

    fn add(&mut self, batch: &Batch) {
        let mut histories = batch.histories.iter().peekable();
        for (index, draft) in batch.drafts.iter().enumerate() {
            self.leaves.look_ahead(|n| batch.drafts.get(index + n).map(|draft| draft.leaf));
            let site = SiteId(self.leaves.id(draft.leaf, draft.time).0);
            let history = histories.next_if(|(of, _)| *of == index);
            let branches = history.map_or(&[][..], |(_, range)| &batch.branches[range.clone()]);
            let stack = batch.stacks.get(index).copied().unwrap_or(Stacks::EMPTY);
            let Draft { event, stamp, thread, cpu, period, .. } = *draft;
            let sample = Sample { time: stamp, site, stack, thread, cpu, period };
            self.samples[event].push_with_branches(sample, branches);
            if !self.events.are_timed() {
                self.positions[draft.event].push(draft.time);
            }
        }
    }

    fn finish(mut self, sites: &mut Sites) -> Table<EventId, Event> {
        let leaves = self.leaves.resolve(sites);
        let has_others = self.events.all.values().any(|event| !event.attr.is_dummy());
        let mut events = Table::default();
        for (id, event) in self.events.all.iter() {
            let mut samples = std::mem::take(&mut self.samples[id]);
            samples.replace_sites(|index, sample| {
                let time = || self.positions[id].get(index).copied().unwrap_or(sample.time);
                leaves.at(LeafId(sample.site.0), time, sites)
            });
            if !(event.attr.is_dummy() && samples.is_empty() && has_others) {
                events.push(Event { name: event.name.clone(), samples });
            }
        }
        events
    }
}
