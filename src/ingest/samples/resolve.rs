//! Replaces each sample's address, call chain and task with its site, stack and thread.
//!
//! The fast path runs on all cores, a block of samples at a time, and only reads tables. It returns
//! the samples that it cannot resolve. The slow path resolves those on one thread and in order,
//! since it hands out new ids.

use rustc_hash::FxHashMap;

use super::Sites;
use super::areas::Area;
use super::callers::{CallerId, CallerTables, ChainTree};
use super::locations::{LocationSites, Merged};
use super::stacks::{ChainStacks, StackCache};
use super::unresolved::{EventSamples, Task, TaskId, Tasks, UnresolvedSample};
use crate::ingest::chains::{Marks, SkipCounts, Skips};
use crate::ingest::owners::{Interval, Location, Threads};
use crate::model::{Branches, EventId, Sample, Samples, SiteId, StackId, Stacks, ThreadId, Time};
use crate::perf::{Event, Events};
use crate::store::{Block, Id, MaybeId, Sealed, Table, Trie};
use crate::work::parallel;

/// This many blocks are worth handing to another thread, and still fit in the caches.
const BLOCKS_PER_CHUNK: usize = 16;

/// The tables of one shard, without their hash indexes.
pub struct ShardTables {
    pub(super) events: Table<EventId, EventSamples>,
    pub(super) tasks: Tasks,
    pub(super) areas: Vec<(Location, Area)>,
    pub(super) callers: CallerTables,
}

/// The unresolved samples of all shards. The vectors have an item for each shard, in file order.
pub struct MergedShards {
    events: Vec<std::vec::IntoIter<EventSamples>>,
    tasks: Vec<Tasks>,
    trees: Vec<ChainTree>,
    areas: Merged<Area>,
    callers: Merged<Interval>,
}

impl MergedShards {
    pub fn new(shards: Vec<ShardTables>) -> Self {
        let (events, tasks, trees, areas, callers) = (shards.into_iter())
            .map(|ShardTables { events, tasks, areas, callers }| {
                (Vec::from(events).into_iter(), tasks, callers.tree, areas, callers.callers)
            })
            .collect();
        Self { events, tasks, trees, areas: Merged::new(areas), callers: Merged::new(callers) }
    }

    /// Returns the samples of each event, and the stacks that they refer to.
    pub fn resolve(
        mut self,
        events: &Events,
        sites: &mut Sites,
        threads: &mut Threads,
        skips: &mut Skips,
    ) -> (Table<EventId, Samples>, Stacks) {
        let ips = LocationSites::new(self.areas, sites);
        let callers = LocationSites::new(self.callers, sites);
        let mut trie = Trie::default();
        let shards = self.trees.into_iter().zip(last_threads(&self.tasks, threads)).enumerate();
        let shards = Vec::from_iter(shards.map(|(shard, (tree, threads))| {
            let stacks = ChainStacks::new(shard, tree, &callers, &mut trie);
            FastPath { shard, ips: &ips, stacks, threads }
        }));
        let mut slow = SlowPath {
            callers: &callers,
            thread_caches: shards.iter().map(|shard| shard.threads.clone()).collect(),
            stack_caches: vec![StackCache::default(); shards.len()],
            trie,
            sites,
            threads,
            skips,
        };
        let samples = events.all.values().map(|event| {
            let mut resolved = ResolvedSamples::default();
            let mut accesses = Sealed::default();
            for (fast, events) in shards.iter().zip(&mut self.events) {
                let samples = events.next().unwrap_or_default();
                accesses.append(samples.accesses.seal());
                resolved.append(event, samples.rows.seal(), &samples.branches, fast, &mut slow);
            }
            Samples::new(resolved.rows, resolved.branches, accesses)
        });
        (samples.collect(), slow.trie.into())
    }
}

/// The samples of one event.
#[derive(Default)]
struct ResolvedSamples {
    rows: Sealed<Sample, 6>,
    branches: Branches,
}

impl ResolvedSamples {
    /// Resolves the samples of one shard in place, and appends them.
    fn append(
        &mut self,
        event: &Event,
        mut rows: Sealed<UnresolvedSample, 6>,
        branches: &Branches<CallerId>,
        fast: &FastPath,
        slow: &mut SlowPath,
    ) {
        if rows.len() == 0 {
            return;
        }
        let marks = slow.skips.marks(&event.attr, &mut slow.trie, slow.sites);
        let marks = marks.as_deref();
        let first = self.rows.len();
        let mut blocks = Vec::from_iter(rows.blocks_mut());
        parallel::in_order(
            blocks.chunks_mut(BLOCKS_PER_CHUNK),
            |blocks| {
                let mut counts = SkipCounts::default();
                let mut unfinished = Vec::new();
                for block in blocks {
                    let (columns, slow_rows) = fast.resolve(block, branches, marks, &mut counts);
                    if slow_rows.is_empty() {
                        columns.write_to(block);
                    } else {
                        unfinished.push((block, columns, slow_rows));
                    }
                }
                (counts, unfinished)
            },
            |(counts, unfinished)| {
                slow.skips.counts += counts;
                for (block, mut columns, slow_rows) in unfinished {
                    for row in slow_rows {
                        columns.set(row.index, slow.resolve(&row, fast, marks));
                        let index = block.indices.start + row.index;
                        let mut site_of = |end| slow.resolve_branch_end(end, &row, fast);
                        let resolved = branches.of(index).iter().map(|it| it.map(&mut site_of));
                        self.branches.set(first + index, resolved);
                    }
                    columns.write_to(block);
                }
            },
        );
        self.rows.append(rows.cast());
    }
}

/// The resolved ids of a block of samples. A [`SlowRow`] has placeholders at first.
struct Columns {
    sites: Vec<SiteId>,
    stacks: Vec<StackId>,
    threads: Vec<ThreadId>,
}

impl Columns {
    fn set(&mut self, index: usize, ids: (SiteId, StackId, ThreadId)) {
        (self.sites[index], self.stacks[index], self.threads[index]) = ids;
    }

    fn write_to(&self, block: &mut Block<UnresolvedSample, 6>) {
        block.write(Sample::SITE, &self.sites);
        block.write(Sample::STACK, &self.stacks);
        block.write(Sample::THREAD, &self.threads);
    }
}

/// A sample that needs the slow path, with the ids that the fast path has found for it.
struct SlowRow {
    /// The index of the sample in its block.
    index: usize,
    sample: UnresolvedSample,
    site: Option<SiteId>,
    stack: Option<StackId>,
}

/// The thread that a task was during an interval. A task becomes another thread when it is renamed.
#[derive(Clone)]
struct TaskThread {
    task: Task,
    thread: ThreadId,
    interval: Interval,
}

impl TaskThread {
    fn at(task: Task, time: Time, threads: &mut Threads) -> Self {
        let mut interval = Interval::ALWAYS;
        let thread = threads.at(task.pid, task.tid, time, &mut interval);
        Self { task, thread, interval }
    }
}

/// The read-only tables of one shard.
struct FastPath<'a> {
    shard: usize,
    ips: &'a LocationSites<Area>,
    stacks: ChainStacks<'a>,
    /// The thread of each task at its last sample.
    threads: Table<TaskId, TaskThread>,
}

impl FastPath<'_> {
    fn resolve(
        &self,
        block: &Block<UnresolvedSample, 6>,
        branches: &Branches<CallerId>,
        marks: Option<&Marks>,
        counts: &mut SkipCounts,
    ) -> (Columns, Vec<SlowRow>) {
        let sites = self.ips.stable_sites(self.shard, &block.read(|sample| sample.ip));
        let stacks = self.stacks.stable_stacks(&block.read(|sample| sample.chain));
        let threads = block.read(|sample| {
            let TaskThread { task, thread, interval } = &self.threads[sample.task];
            MaybeId::from(interval.contains(task.lookup_time(sample.time)).then_some(*thread))
        });
        // Only the slow path resolves branch records.
        let mut is_slow = vec![!branches.all().is_empty(); block.indices.len()];
        let mut columns = Columns {
            sites: found_or_slow(&sites, &mut is_slow),
            stacks: found_or_slow(&stacks, &mut is_slow),
            threads: found_or_slow(&threads, &mut is_slow),
        };
        if let Some(marks) = marks {
            *counts += marks.apply(&columns.sites, &mut columns.stacks, &mut is_slow);
        }
        let slow_rows = (0..is_slow.len()).filter(|&index| is_slow[index]).map(|index| SlowRow {
            index,
            sample: block.get(index),
            site: sites[index].get(),
            stack: stacks[index].get(),
        });
        (columns, slow_rows.collect())
    }
}

/// Unwraps `ids`. Where an id is missing, it leaves a placeholder and sets `is_slow`.
#[inline]
fn found_or_slow<I: Id + Default>(ids: &[MaybeId<I>], is_slow: &mut [bool]) -> Vec<I> {
    is_slow.iter_mut().zip(ids).for_each(|(is_slow, id)| *is_slow |= id.get().is_none());
    ids.iter().map(|id| id.get().unwrap_or_default()).collect()
}

/// The tables that grow while samples are resolved by their time.
struct SlowPath<'a, 'map, 'names> {
    callers: &'a LocationSites<Interval>,
    trie: Trie<StackId, SiteId>,
    sites: &'a mut Sites<'map>,
    threads: &'a mut Threads<'names>,
    skips: &'a mut Skips,
    /// For each shard, the thread that was last found for each task.
    thread_caches: Vec<Table<TaskId, TaskThread>>,
    stack_caches: Vec<StackCache>,
}

impl SlowPath<'_, '_, '_> {
    #[inline]
    fn resolve(
        &mut self,
        row: &SlowRow,
        fast: &FastPath,
        marks: Option<&Marks>,
    ) -> (SiteId, StackId, ThreadId) {
        let Self { trie, sites, .. } = self;
        let UnresolvedSample { ip, chain, task, time, .. } = row.sample;
        let cached = &mut self.thread_caches[fast.shard][task];
        let time = cached.task.lookup_time(time);
        if !cached.interval.contains(time) {
            *cached = TaskThread::at(cached.task, time, self.threads);
        }
        let site = row.site.unwrap_or_else(|| fast.ips.site_at(fast.shard, ip, time, sites).0);
        let mut stack = row.stack.unwrap_or_else(|| {
            fast.stacks.stack_at(chain, time, &mut self.stack_caches[fast.shard], trie, sites)
        });
        if let Some(marks) = marks {
            stack = self.skips.mark(marks, site, stack, trie, sites);
        }
        (site, stack, cached.thread)
    }

    /// Returns the site of an end of one of the sample's branches.
    #[inline]
    fn resolve_branch_end(&mut self, end: CallerId, row: &SlowRow, fast: &FastPath) -> SiteId {
        let time = fast.threads[row.sample.task].task.lookup_time(row.sample.time);
        self.callers.site_at(fast.shard, end, time, self.sites).0
    }
}

/// Finds the thread of each shard's tasks at their last sample in any shard. The threads then get
/// the same ids for any number of shards.
fn last_threads(shards: &[Tasks], threads: &mut Threads) -> Vec<Table<TaskId, TaskThread>> {
    let mut last_times = FxHashMap::<Task, Time>::default();
    for &(task, time) in shards.iter().flat_map(Tasks::values) {
        let last = last_times.entry(task).or_default();
        *last = time.max(*last);
    }
    let mut last_thread =
        |&(task, _): &(Task, Time)| TaskThread::at(task, last_times[&task], threads);
    shards.iter().map(|tasks| tasks.values().map(&mut last_thread).collect()).collect()
}
