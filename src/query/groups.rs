//! Self time by any mix of symbol, object, process, thread, command and CPU.

use rustc_hash::FxHashMap;

use super::{Condition, Scope, Weight};
use crate::model::{ObjectId, Pid, Profile, Sample, SiteId, StackId, SymbolId, ThreadId, Tid};
use crate::store::Table;

/// Something to group samples by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Command,
    Process,
    Thread,
    Cpu,
    Object,
    Symbol,
}

impl Part {
    pub fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Process => "process",
            Self::Thread => "thread",
            Self::Cpu => "CPU",
            Self::Object => "object",
            Self::Symbol => "symbol",
        }
    }
}

/// What the samples of a group have in common. Parts that were not asked for are `None`.
///
/// A process, thread or command is held as one of its threads, which supplies the name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub command: Option<ThreadId>,
    pub process: Option<ThreadId>,
    pub thread: Option<ThreadId>,
    pub cpu: Option<u32>,
    pub object: Option<ObjectId>,
    pub symbol: Option<SymbolId>,
}

impl Key {
    pub fn of_symbol(profile: &Profile, symbol: SymbolId) -> Self {
        Self {
            symbol: Some(symbol),
            object: Some(profile.symbols[symbol].object),
            ..Self::default()
        }
    }

    /// The name of its symbol, or else of its object or its thread.
    pub fn name<'a>(&self, profile: &'a Profile) -> &'a str {
        match (self.symbol, self.object, self.command.or(self.thread).or(self.process)) {
            (Some(symbol), ..) => &profile.symbols[symbol].name,
            (_, Some(object), _) => &profile.objects[object].name,
            (.., Some(thread)) => &profile.threads[thread].name,
            _ => "",
        }
    }

    /// The conditions that zoom into this group, its symbol aside.
    pub fn conditions(&self, profile: &Profile) -> Vec<Condition> {
        let threads = &profile.threads;
        let object = self.object.filter(|_| self.symbol.is_none());
        [
            self.command.map(|id| Condition::Commands(vec![threads[id].name.clone()])),
            self.process.map(|id| Condition::Processes(vec![threads[id].pid])),
            self.thread.map(|id| Condition::Threads(vec![threads[id].tid])),
            self.cpu.map(|cpu| Condition::Cpus(vec![cpu..=cpu])),
            object.map(|id| Condition::Objects(vec![profile.objects[id].name.clone()])),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Group {
    pub key: Key,
    pub weight: Weight,
}

/// The groups of the samples in `scope`, or of those among them in the symbol `only`; the heaviest first.
pub fn group(scope: &Scope, parts: &[Part], only: Option<SymbolId>) -> Vec<Group> {
    let keys = Keys::new(scope.profile, parts);
    let mut weights = FxHashMap::<Key, Weight>::default();
    scope.for_each(|_, sample| {
        if only.is_none_or(|symbol| scope.profile.symbol_of(sample.site) == symbol) {
            *weights.entry(keys.of(sample)).or_default() += Weight::one(sample.period);
        }
    });
    let mut groups: Vec<_> =
        weights.into_iter().map(|(key, weight)| Group { key, weight }).collect();
    groups.sort_unstable_by_key(|group| (std::cmp::Reverse(group.weight), group.key));
    groups
}

/// For each group, the weight of the samples that have it anywhere on their stack.
pub fn group_totals(scope: &Scope, parts: &[Part]) -> FxHashMap<Key, Weight> {
    let (profile, keys) = (scope.profile, Keys::new(scope.profile, parts));
    let mut paths = FxHashMap::<(Key, StackId), Weight>::default();
    scope.for_each(|_, sample| {
        *paths.entry((keys.of(sample), sample.stack)).or_default() += Weight::one(sample.period);
    });
    // With each total, the last path that added to it.
    let mut totals = FxHashMap::<Key, (Weight, Option<usize>)>::default();
    for (path, ((leaf, stack), weight)) in paths.into_iter().enumerate() {
        for key in profile.stacks.callers(stack).map(|site| keys.at(site, leaf)).chain([leaf]) {
            let (total, last) = totals.entry(key).or_default();
            if last.replace(path) != Some(path) {
                *total += weight;
            }
        }
    }
    totals.into_iter().map(|(key, (total, _))| (key, total)).collect()
}

/// Gives each sample its key.
struct Keys<'a> {
    profile: &'a Profile,
    of_thread: Table<ThreadId, Key>,
    by_cpu: bool,
    by_object: bool,
    by_symbol: bool,
}

impl<'a> Keys<'a> {
    fn new(profile: &'a Profile, parts: &[Part]) -> Self {
        let wanted = |part| parts.contains(&part);
        let names = ThreadNames::new(profile);
        let commands: FxHashMap<&str, ThreadId> =
            profile.threads.iter().map(|(id, thread)| (thread.name.as_str(), id)).collect();
        let of_thread = profile.threads.values().map(|thread| Key {
            command: wanted(Part::Command).then(|| commands[thread.name.as_str()]),
            process: wanted(Part::Process).then(|| names.of_process[&thread.pid]),
            thread: wanted(Part::Thread).then(|| names.of_thread[&(thread.pid, thread.tid)]),
            ..Key::default()
        });
        Self {
            profile,
            of_thread: of_thread.collect(),
            by_cpu: wanted(Part::Cpu),
            by_object: wanted(Part::Object) || wanted(Part::Symbol),
            by_symbol: wanted(Part::Symbol),
        }
    }

    fn of(&self, sample: Sample) -> Key {
        let cpu = sample.cpu.filter(|_| self.by_cpu);
        self.at(sample.site, Key { cpu, ..self.of_thread[sample.thread] })
    }

    /// `key` with the object and the symbol of `site`.
    fn at(&self, site: SiteId, key: Key) -> Key {
        let symbol = self.by_object.then(|| self.profile.symbol_of(site));
        Key {
            object: symbol.map(|symbol| self.profile.symbols[symbol].object),
            symbol: symbol.filter(|_| self.by_symbol),
            ..key
        }
    }
}

/// A thread that was renamed, by an exec for one, goes by its last name, and a process by that of
/// its main thread.
pub(super) struct ThreadNames {
    pub of_thread: FxHashMap<(Pid, Tid), ThreadId>,
    of_process: FxHashMap<Pid, ThreadId>,
}

impl ThreadNames {
    pub fn new(profile: &Profile) -> Self {
        let mut by_time: Vec<_> = profile.threads.iter().collect();
        by_time.sort_by_key(|(_, thread)| thread.since);
        let threads = || by_time.iter().copied();
        let main_threads = threads().filter(|(_, thread)| thread.tid.0 == thread.pid.0);
        Self {
            of_thread: threads().map(|(id, thread)| ((thread.pid, thread.tid), id)).collect(),
            of_process: (threads().rev().chain(main_threads))
                .map(|(id, thread)| (thread.pid, id))
                .collect(),
        }
    }
}
