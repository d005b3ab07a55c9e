//! Makes a profile of the samples, in three stages that each have a thread. The [`Drafter`] parses
//! and stores them, the next stage resolves their callers and branches, and the last numbers their
//! [`Leaves`]. The answers of the later stages are filled in at the end.

use super::chains::{Chains, StackTable};
use super::drafts::{Batch, Drafter};
use super::functions::Origins;
use super::leaves::{LeafId, Leaves};
use super::memory::Memory;
use super::sites::Sites;
use super::threads::Threads;
use crate::model::{Event, Profile, SiteId, StackId, Stacks, Time};
use crate::perf::PerfFile;
use crate::store::{Id, Table};
use crate::work::Progress;
use crate::work::parallel::{Feed, Pass, pipeline};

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
    let first_stages = |pass: Pass<Batch>| {
        if !has_stacks {
            return (drafter.walk(progress, pass), Calls::new(memory));
        }
        pipeline(|pass| drafter.walk(progress, pass), |feed| Calls::of(feed, pass, memory))
    };
    let ((walked, calls), numbered) =
        pipeline(first_stages, |feed| Numbered::of(feed, events.are_timed()));
    walked?;

    let Calls { mut sites, table, stacks, branch_ends } = calls;
    let (all_stacks, leaves) = (table.finish(), numbered.all.resolve(&mut sites));
    let has_others = events.all.values().any(|event| !event.attr.is_dummy());
    let mut sampled = Table::default();
    for (event, mut samples) in events.all.values().zip(Vec::from(drafter.samples)) {
        samples.replace_places(|sample| {
            let record = sample.site.index();
            let time = || numbered.positions.get(record).copied().unwrap_or(sample.time);
            let site = leaves.at(numbered.leaves[record], time, &mut sites);
            (site, stacks.get(record).copied().unwrap_or(Stacks::EMPTY))
        });
        samples.replace_branch_ends(|end| branch_ends[end.index()]);
        if !(event.attr.is_dummy() && samples.is_empty() && has_others) {
            let (has_chains, branch_filter) = (event.attr.has_chains(), event.attr.branch_filter());
            sampled.push(Event { name: event.name.clone(), samples, has_chains, branch_filter });
        }
    }
    let (mut profile, origins) = sites.functions.finish();
    profile.diagnostics.extend(drafter.chains.and_then(Chains::finish));
    let (sites, threads) = (sites.table, drafter.threads.table);
    Ok((Profile { events: sampled, sites, stacks: all_stacks, threads, ..profile }, origins))
}

/// The second stage.
struct Calls<'a> {
    sites: Sites<'a>,
    table: StackTable,
    /// For each record, or for none.
    stacks: Vec<StackId>,
    branch_ends: Vec<SiteId>,
}

impl<'a> Calls<'a> {
    fn new(memory: &'a Memory) -> Self {
        let (table, stacks, branch_ends) = Default::default();
        Self { sites: Sites::new(memory), table, stacks, branch_ends }
    }

    fn of(feed: Feed<Batch>, pass: Pass<Batch>, memory: &'a Memory) -> Self {
        let mut calls = Self::new(memory);
        feed.for_each(|batch| {
            let Self { sites, table, stacks, branch_ends } = &mut calls;
            let times = batch.leaves.iter().map(|&(_, time)| time);
            table.resolve(&batch.chains, times, &batch.frames, stacks, sites);
            branch_ends.extend(sites.all_lasting(&batch.branch_ends).iter().map(|&(site, _)| site));
            pass(batch);
        });
        calls
    }
}

/// The third stage.
#[derive(Default)]
struct Numbered {
    all: Leaves,
    /// For each record.
    leaves: Vec<LeafId>,
    /// In a recording without times, the position of each record in the file.
    positions: Vec<Time>,
}

impl Numbered {
    fn of(feed: Feed<Batch>, is_timed: bool) -> Self {
        let mut numbered = Self::default();
        feed.for_each(|batch| {
            numbered.leaves.extend(numbered.all.ids(&batch.leaves));
            if !is_timed {
                numbered.positions.extend(batch.leaves.iter().map(|&(_, position)| position));
            }
        });
        numbered
    }
}
