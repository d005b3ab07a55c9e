//! What each thread was called when.

use rustc_hash::FxHashMap;

use super::history::{Span, value_at};
use crate::model::{Pid, Thread, ThreadId, Tid, Time};
use crate::perf::SideRecord;
use crate::store::Table;

struct Name {
    text: String,
    since: Time,
}

pub struct Threads {
    names: FxHashMap<Tid, Vec<(Time, Name)>>,
    ids: FxHashMap<Thread, ThreadId>,
    /// Those that have samples.
    pub table: Table<ThreadId, Thread>,
}

impl Threads {
    pub fn new(changes: &[(Time, SideRecord)]) -> Self {
        let mut names = FxHashMap::<Tid, Vec<(Time, Name)>>::default();
        for (time, change) in changes {
            let (tid, name) = match change {
                SideRecord::Comm { tid, name, .. } => (tid, Some(name)),
                SideRecord::Fork { tid, parent: (_, parent), .. } => {
                    (tid, names.get(parent).and_then(|names| names.last()).map(|last| &last.1.text))
                }
                _ => continue,
            };
            if let Some(text) = name.cloned() {
                names.entry(*tid).or_default().push((*time, Name { text, since: *time }));
            }
        }
        Self { names, ids: FxHashMap::default(), table: Table::default() }
    }

    /// The thread under the name that it had at `time`, or that perf gives a nameless one.
    pub fn at(&mut self, pid: Pid, tid: Tid, time: Time, span: &mut Span) -> ThreadId {
        let (name, since) = match self.names.get(&tid).and_then(|names| value_at(names, time, span))
        {
            Some(name) => (name.text.clone(), name.since),
            None if tid == Tid(0) => ("swapper".into(), Time(0)),
            None => (format!(":{}", tid.0), Time(0)),
        };
        let thread = Thread { pid, tid, name, since };
        *self.ids.entry(thread).or_insert_with_key(|thread| self.table.push(thread.clone()))
    }
}
