//! What each thread was called when.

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
    /// The change that gave it to this thread.
    change: ChangeId,
}

pub struct Threads<'a> {
    names: FxHashMap<Tid, Vec<(Time, Name<'a>)>>,
    /// For a fork, the change by which the parent had got its name.
    inherited: FxHashMap<ChangeId, ChangeId>,
    ids: FxHashMap<Thread, ThreadId>,
    /// Those that were asked for.
    pub table: Table<ThreadId, Thread>,
}

impl<'a> Threads<'a> {
    pub fn new(changes: &'a Table<ChangeId, Change>) -> Self {
        let (mut names, mut inherited) =
            (FxHashMap::<Tid, Vec<(Time, Name)>>::default(), FxHashMap::default());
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

    fn name(&self, tid: Tid, time: Time, interval: &mut Interval) -> Option<Name<'a>> {
        value_at(self.names.get(&tid)?, time, interval).copied()
    }

    /// The changes that it takes to know the name that `tid` has at `time`.
    pub fn sources(&self, tid: Tid, time: Time) -> impl Iterator<Item = ChangeId> {
        let own = self.name(tid, time, &mut { Interval::ALWAYS }).map(|name| name.change);
        std::iter::successors(own, |change| self.inherited.get(change).copied())
    }

    /// The thread under the name that it had at `time`, or that perf gives a nameless one.
    pub fn at(&mut self, pid: Pid, tid: Tid, time: Time, interval: &mut Interval) -> ThreadId {
        let (name, since) = match self.name(tid, time, interval) {
            Some(name) => (name.text.into(), name.since),
            None if tid == Tid(0) => ("swapper".into(), Time(0)),
            None => (format!(":{}", tid.0), Time(0)),
        };
        let thread = Thread { pid, tid, name, since };
        *self.ids.entry(thread).or_insert_with_key(|thread| self.table.push(thread.clone()))
    }
}
