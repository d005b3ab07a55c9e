//! Turns readings into samples, by what is known now of who owned each address when.

use rustc_hash::FxHashMap;

use super::calls::{CallTree, NodeId, Nodes, ROOT};
use super::locations::{LocationId, LocationSites, Sightings};
use super::readings::{Reading, Series, TaskId};
use super::{RecordId, Sites};
use crate::ingest::chains::Skips;
use crate::ingest::owners::{Interval, Threads};
use crate::model::{
    Branches, EventId, Pid, Sample, Samples, SiteId, StackId, Stacks, ThreadId, Tid, Time,
};
use crate::perf::{Event, Events};
use crate::store::{Id, Table, Trie};

/// All that the samples say, without a word about what their addresses mean.
pub struct Unplaced {
    pub(super) events: Table<EventId, Series>,
    pub(super) tasks: Table<TaskId, ((Pid, Tid), ())>,
    pub(super) leaves: Sightings,
    pub(super) leaf_of_record: Table<RecordId, LocationId>,
    pub(super) branches: Branches<LocationId>,
    pub(super) calls: CallTree,
}

impl Unplaced {
    /// The samples of each event, and their stacks.
    pub fn place(
        self,
        events: &Events,
        sites: &mut Sites,
        threads: &mut Threads,
        skips: &mut Skips,
    ) -> (Table<EventId, Samples>, Stacks) {
        let Self { events: series, tasks, leaves, leaf_of_record, branches, calls } = self;
        sites.table.reserve(leaves.len() + calls.callers.len());
        let (mut stacks, lasting) =
            NodeStacks::new(LocationSites::new(calls.callers, sites), calls.nodes);
        let leaves = LocationSites::new(leaves, sites);
        let mut known_threads =
            Table::<TaskId, _>::filled((ThreadId(0), Interval::NEVER), tasks.len());
        let is_timed = events.are_timed();
        let node_of = |record| calls.of_record.get(record).copied().unwrap_or(ROOT);
        // These miss the caches. In a loop of their own, many of them wait at once.
        let look_up = |readings: &[Reading]| {
            let place = |&Reading { record, .. }| {
                (leaves.lasting(leaf_of_record[record]), lasting[node_of(record)])
            };
            Vec::from_iter(readings.iter().map(place))
        };
        let place = |(Series { readings, accesses }, event): (_, &Event)| {
            let (mut index, mut placed_branches) = (0, Branches::default());
            let rows = readings.map(Reading::UNPLACED, look_up, |readings, places| {
                let sample = |(reading, (site, stack)): (&Reading, (Option<SiteId>, StackId))| {
                    let Reading { time, record, task, cpu, period, .. } = *reading;
                    let moment = reading.moment(is_timed);
                    let (thread, interval) = &mut known_threads[task];
                    if !interval.contains(moment) {
                        let (pid, tid) = tasks[task].0;
                        *interval = Interval::ALWAYS;
                        *thread = threads.at(pid, tid, moment, interval);
                    }
                    let mut site_of = |location| leaves.at(location, moment, sites).0;
                    let site = site.unwrap_or_else(|| site_of(leaf_of_record[record]));
                    placed_branches.set(
                        index,
                        branches.of(record.index()).iter().map(|branch| branch.map(&mut site_of)),
                    );
                    index += 1;
                    let stack = match stack {
                        NodeStacks::CONTESTED => {
                            stacks.contested_at(&lasting, node_of(record), moment, sites)
                        }
                        stack => stack,
                    };
                    Sample { time, site, stack, thread: *thread, cpu, period }
                };
                let mut samples = Vec::from_iter(readings.iter().zip(places).map(sample));
                skips.mark(&event.attr, &mut samples, &mut stacks.tree, sites);
                samples
            });
            Samples::new(rows, placed_branches, accesses)
        };
        let samples = Vec::from(series).into_iter().zip(events.all.values()).map(place).collect();
        (samples, stacks.tree.into())
    }
}

/// The stack of each chain of locations.
struct NodeStacks {
    tree: Trie<StackId, SiteId>,
    callers: LocationSites,
    nodes: Nodes,
    /// The last answer for each chain in which a caller changed hands, and when it holds.
    contested: FxHashMap<NodeId, (StackId, Interval)>,
}

impl NodeStacks {
    const CONTESTED: StackId = StackId(u32::MAX);

    /// Also returns the stack that each chain always had, or [`Self::CONTESTED`].
    fn new(callers: LocationSites, mut nodes: Nodes) -> (Self, Table<NodeId, StackId>) {
        let (mut tree, mut lasting) =
            (Trie::default(), Table::filled(Stacks::EMPTY, nodes.len().max(1)));
        let mut is_contested = false;
        for (node, &(parent, caller)) in nodes.iter().skip(1) {
            let site = callers.lasting(caller).filter(|_| lasting[parent] != Self::CONTESTED);
            lasting[node] = site.map_or(Self::CONTESTED, |site| tree.child(lasting[parent], site));
            is_contested |= site.is_none();
        }
        if !is_contested {
            nodes = Nodes::default();
        }
        (Self { tree, callers, nodes, contested: FxHashMap::default() }, lasting)
    }

    #[inline(never)]
    fn contested_at(
        &mut self,
        lasting: &Table<NodeId, StackId>,
        mut node: NodeId,
        time: Time,
        sites: &mut Sites,
    ) -> StackId {
        let mut path = Vec::new();
        let (mut stack, mut interval) = loop {
            match (lasting[node], self.contested.get(&node)) {
                (Self::CONTESTED, Some(&known)) if known.1.contains(time) => break known,
                (Self::CONTESTED, _) => {
                    let parent = self.nodes[node].0;
                    path.push(std::mem::replace(&mut node, parent));
                }
                (stack, _) => break (stack, Interval::ALWAYS),
            }
        };
        for node in path.into_iter().rev() {
            let (site, lasts) = self.callers.at(self.nodes[node].1, time, sites);
            interval.narrow(lasts);
            stack = self.tree.child(stack, site);
            self.contested.insert(node, (stack, interval));
        }
        stack
    }
}
