//! Turns readings into samples, by what is known now of who owned each address when.
//!
//! Most samples have a site, a stack and a thread that never changed, and any core looks those up.
//! One thread places the others, in order.

use rustc_hash::FxHashMap;

use super::Sites;
use super::calls::{CallTree, ChainId, NodeId, Nodes};
use super::leaves::{Area, Areas, LeafId};
use super::locations::LocationSites;
use super::merged::Merged;
use super::readings::{Reading, Series, Task, TaskId, Tasks};
use super::stacks::{Answers, ChainStacks};
use crate::ingest::chains::{Losses, Skips};
use crate::ingest::owners::{Interval, Threads};
use crate::model::{Branches, EventId, Samples, SiteId, StackId, Stacks, ThreadId, Time};
use crate::perf::{Event, Events};
use crate::store::{Block, OPEN, Sealed, Table, Trie};

/// All that the samples of one intake say, without a word about what their addresses mean.
pub struct Taken {
    pub(super) events: Table<EventId, Series>,
    pub(super) tasks: Tasks,
    pub(super) leaves: Areas,
    pub(super) calls: CallTree,
}

/// Each task's thread at the time of its last sample, and since when it was that.
type LastThreads = Table<TaskId, (Task, ThreadId, Interval)>;

/// That of all intakes. The samples of each follow those of the one before.
pub struct Unplaced {
    /// These are by intake.
    series: Vec<std::vec::IntoIter<Series>>,
    tasks: Vec<Tasks>,
    chains: Vec<(Nodes, Table<ChainId, NodeId>)>,
    leaves: Merged<Area>,
    callers: Merged<Interval>,
}

impl Unplaced {
    pub fn new(intakes: Vec<Taken>) -> Self {
        let (mut series, mut tasks, mut leaves, mut callers, mut chains) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        for intake in intakes {
            series.push(Vec::from(intake.events).into_iter());
            tasks.push(intake.tasks);
            leaves.push(intake.leaves);
            callers.push(intake.calls.locations);
            chains.push((intake.calls.nodes, intake.calls.ends));
        }
        Self { series, tasks, chains, leaves: Merged::new(leaves), callers: Merged::new(callers) }
    }

    /// The samples of each event, and their stacks.
    pub fn place(
        self,
        events: &Events,
        sites: &mut Sites,
        threads: &mut Threads,
        skips: &mut Skips,
    ) -> (Table<EventId, Samples>, Stacks) {
        let Self { mut series, tasks, chains, leaves, callers } = self;
        let (leaves, callers) =
            (LocationSites::new(leaves, sites), LocationSites::new(callers, sites));
        let mut tree = Trie::default();
        let stacks = |(intake, chains)| ChainStacks::new(intake, chains, &callers, &mut tree);
        let stacks = Vec::from_iter(chains.into_iter().enumerate().map(stacks));
        let last_threads = last_threads(&tasks, threads);
        let (mut known_threads, mut answers) =
            (last_threads.clone(), vec![Answers::default(); tasks.len()]);

        let place = |event: &Event| {
            let (mut rows, mut accesses, mut placed) =
                (Sealed::default(), Sealed::default(), Branches::default());
            for (intake, series) in series.iter_mut().enumerate() {
                let Series { readings, accesses: own_accesses, branches } =
                    series.next().unwrap_or_default();
                let marks = (readings.len() > 0)
                    .then(|| skips.marks(&event.attr, &mut tree, sites))
                    .flatten();
                let (first, stacks, last_threads) =
                    (rows.len(), &stacks[intake], &last_threads[intake]);
                let quick = |block: Block<Reading, 6>| {
                    let sites = leaves.lasting(intake, &block.read(|reading| reading.leaf));
                    let mut stacks = stacks.lasting(&block.read(|reading| reading.chain));
                    let mut threads = block.read(|reading| {
                        let (task, thread, interval) = &last_threads[reading.task];
                        if interval.contains(task.position.unwrap_or(reading.time)) {
                            thread.0
                        } else {
                            OPEN
                        }
                    });
                    if !branches.all().is_empty() {
                        threads.fill(OPEN);
                    }
                    let losses =
                        marks.as_ref().map(|marks| marks.apply(&sites, &mut stacks, &mut threads));
                    let sites = Vec::from_iter(sites.into_iter().map(|site| site.0));
                    let stacks = Vec::from_iter(stacks.into_iter().map(|stack| stack.0));
                    ([sites, stacks, threads], losses.unwrap_or_default())
                };
                let careful =
                    |index, Reading { time, leaf, chain, task, .. }, [site, stack, _]: [u32; 3]| {
                        let (Task { pid, tid, position }, thread, interval) =
                            &mut known_threads[intake][task];
                        let (moment, mut site, mut stack) =
                            (position.unwrap_or(time), SiteId(site), StackId(stack));
                        if !interval.contains(moment) {
                            *interval = Interval::ALWAYS;
                            *thread = threads.at(*pid, *tid, moment, interval);
                        }
                        if site.0 == OPEN {
                            site = leaves.at(intake, leaf, moment, sites).0;
                        }
                        let mut site_of =
                            |end| callers.at(intake, LeafId::new(end, 0), moment, sites).0;
                        placed.set(
                            first + index,
                            branches.of(index).iter().map(|it| it.map(&mut site_of)),
                        );
                        if stack.0 == OPEN {
                            stack = stacks.at(
                                (chain, moment),
                                &mut answers[intake],
                                &callers,
                                &mut tree,
                                sites,
                            );
                        }
                        if let Some(marks) = &marks {
                            stack = skips.mark(marks, site, stack, &mut tree, sites);
                        }
                        [site.0, stack.0, thread.0]
                    };
                let mut losses = Losses::default();
                rows.append(readings.map(Reading::UNPLACED, quick, careful, |more| losses += more));
                accesses.append(own_accesses.seal());
                skips.losses += losses;
            }
            Samples::new(rows, placed, accesses)
        };
        (events.all.values().map(place).collect(), tree.into())
    }
}

/// Those of each intake. Threads get the ids that they would get with only one.
fn last_threads(tasks: &[Tasks], threads: &mut Threads) -> Vec<LastThreads> {
    let mut lasts = FxHashMap::<Task, Time>::default();
    for &(task, time) in tasks.iter().flat_map(Tasks::values) {
        let last = lasts.entry(task).or_default();
        *last = time.max(*last);
    }
    let mut thread = |&(task, _): &(Task, Time)| {
        let mut interval = Interval::ALWAYS;
        (task, threads.at(task.pid, task.tid, lasts[&task], &mut interval), interval)
    };
    tasks.iter().map(|tasks| tasks.values().map(&mut thread).collect()).collect()
}
