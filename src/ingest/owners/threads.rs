//! The name of each thread over time.

use rustc_hash::FxHashMap;

use super::changes::{Change, ChangeId};
use super::history::{Interval, value_at};
use crate::model::{Pid, Thread, ThreadId, Tid, Time};
use crate::perf::SideRecord;
use crate::store::Table;

#[derive(Clone, Copy)]
struct Name<'a> {
    text: &'a str,
    since: Time,
    /// The record that gave the name to this thread.
    change: ChangeId,
}

pub struct Threads<'a> {
    names: FxHashMap<Tid, Vec<(Time, Name<'a>)>>,
    /// Leads from a fork to the record that had named the parent.
    inherited: FxHashMap<ChangeId, ChangeId>,
    ids: FxHashMap<Thread, ThreadId>,
    /// The threads that [`Self::at`] has returned.
    pub table: Table<ThreadId, Thread>,
}

impl<'a> Threads<'a> {
    pub fn new(changes: &'a Table<ChangeId, Change>) -> Self {
        let mut names = FxHashMap::<Tid, Vec<(Time, Name)>>::default();
        let mut inherited = FxHashMap::default();
        for (change, &Change { time, ref record, .. }) in changes.iter() {
            let (tid, text) = match record {
                SideRecord::Comm { tid, name, .. } => (tid, name.as_str()),
                SideRecord::Fork { tid, parent: (_, parent), .. } => {
                    let Some(&(_, name)) = names.get(parent).and_then(|names| names.last()) else {
                        continue;
                    };
                    inherited.insert(change, name.change);
                    (tid, name.text)
                }
                _ => continue,
            };
            names.entry(*tid).or_default().push((time, Name { text, since: time, change }));
        }
        Self { names, inherited, ids: FxHashMap::default(), table: Table::default() }
    }

    fn name(&self, tid: Tid, time: Time) -> Option<(&Name<'a>, Interval)> {
        value_at(self.names.get(&tid)?, time)
    }

    /// The records from which the name of `tid` at `time` follows.
    pub fn sources(&self, tid: Tid, time: Time) -> impl Iterator<Item = ChangeId> {
        let own = self.name(tid, time).map(|(name, _)| name.change);
        std::iter::successors(own, |change| self.inherited.get(change).copied())
    }

    /// The thread with its name at `time`. A nameless one is called as in perf.
    pub fn at(&mut self, pid: Pid, tid: Tid, time: Time, interval: &mut Interval) -> ThreadId {
        let (name, since) = match self.name(tid, time) {
            Some((name, times)) => {
                interval.narrow(times);
                (name.text.into(), name.since)
            }
            None if tid == Tid(0) => ("swapper".into(), Time::MIN),
            None => (format!(":{}", tid.0), Time::MIN),
        };
        let thread = Thread { pid, tid, name, since };
        *self.ids.entry(thread).or_insert_with_key(|thread| self.table.push(thread.clone()))
    }
}
