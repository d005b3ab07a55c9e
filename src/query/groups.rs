//! Time by any mix of code, source, process, thread, command and CPU.

use rustc_hash::FxHashMap;

use super::{Condition, LabelId, LabelKind, Labels, View, Weight};
use crate::model::{ObjectId, Pid, Profile, Sample, SiteId, StackId, SymbolId, ThreadId, Tid};
use crate::store::Table;
use crate::work::parallel;

/// Something to group samples by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Command,
    Process,
    Thread,
    Cpu,
    Object,
    Symbol,
    Line,
    File,
    /// The innermost inlined function, or else the symbol.
    Inlined,
    /// A JIT's function, whichever tier compiled it.
    AnyTier,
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
            Self::Line => "source line",
            Self::File => "source file",
            Self::Inlined => "inlined function",
            Self::AnyTier => "function, all tiers",
        }
    }

    /// Whether it tells code apart, so that one of its groups may call another.
    pub fn is_of_code(self) -> bool {
        !matches!(self, Self::Command | Self::Process | Self::Thread | Self::Cpu)
    }

    /// Whether it implies the object.
    pub fn is_function(self) -> bool {
        matches!(self, Self::Symbol | Self::Inlined | Self::AnyTier)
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
    /// The line or else the file, and the inlined function or else that of any tier; see [`View::labels_of`].
    pub source: Option<LabelId>,
    pub function: Option<LabelId>,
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
            (Some(symbol), ..) => profile.symbols[symbol].label(),
            (_, Some(object), _) => &profile.objects[object].name,
            (.., Some(thread)) => &profile.threads[thread].name,
            _ => "",
        }
    }

    /// Whether it stands for code that [`View::places`] finds.
    pub fn has_places(&self) -> bool {
        self.source.or(self.function).is_some()
    }

    /// The key of the coarser group by `parts`.
    pub fn only(self, parts: &[Part]) -> Self {
        let has = |wanted: &[Part]| parts.iter().any(|part| wanted.contains(part));
        Self {
            command: self.command.filter(|_| has(&[Part::Command])),
            process: self.process.filter(|_| has(&[Part::Process])),
            thread: self.thread.filter(|_| has(&[Part::Thread])),
            cpu: self.cpu.filter(|_| has(&[Part::Cpu])),
            object: self.object.filter(|_| has_object(parts)),
            symbol: self.symbol.filter(|_| has(&[Part::Symbol])),
            source: self.source.filter(|_| has(&[Part::Line, Part::File])),
            function: self.function.filter(|_| has(&[Part::Inlined, Part::AnyTier])),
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

fn has_object(parts: &[Part]) -> bool {
    parts.iter().any(|&part| part == Part::Object || part.is_function())
}

impl View {
    /// What the `source` and the `function` of a key of `parts` are among.
    pub fn labels_of(&self, parts: &[Part]) -> [Option<&Labels>; 2] {
        let source = [(Part::Line, LabelKind::Line), (Part::File, LabelKind::File)];
        let function = [(Part::Inlined, LabelKind::Inlined), (Part::AnyTier, LabelKind::AnyTier)];
        [source, function].map(|kinds| {
            let (_, kind) = kinds.into_iter().find(|(part, _)| parts.contains(part))?;
            Some(self.labels(kind))
        })
    }

    pub(super) fn keys(&self, parts: &[Part]) -> Keys<'_> {
        Keys::new(self.profile(), parts, self.labels_of(parts))
    }

    /// The groups of the samples, or of those in the symbol `only`; the heaviest first.
    pub fn groups(&self, parts: &[Part], only: Option<SymbolId>) -> Vec<Group> {
        let (scope, keys) = (self.scope(), self.keys(parts));
        let by_site = only.is_some() || keys.is_by_code();
        let shares = parallel::shares(scope.event_len(), |share| {
            let mut weights = FxHashMap::<Key, Weight>::default();
            // Neighbours are mostly of one thread, and then often of one group.
            let origin = |_, it: Sample| {
                (it.thread, it.cpu.filter(|_| keys.by_cpu), Some(it.site).filter(|_| by_site))
            };
            scope.weigh(share, origin, |origins, mut periods| {
                for run in origins.chunk_by(PartialEq::eq) {
                    let ((thread, cpu, site), own) =
                        (run[0], periods.split_off(..run.len()).unwrap_or_default());
                    if only
                        .zip(site)
                        .is_none_or(|(symbol, site)| scope.profile.symbol_of(site) == symbol)
                    {
                        let key = keys.at(
                            site.unwrap_or_default(),
                            0,
                            Key { cpu, ..keys.of_thread[thread] },
                        );
                        *weights.entry(key).or_default() +=
                            own.iter().copied().map(Weight::one).sum();
                    }
                }
            });
            weights
        });
        let weights = shares.into_iter().reduce(|mut weights, more| {
            more.into_iter().for_each(|(key, weight)| *weights.entry(key).or_default() += weight);
            weights
        });
        let weights = weights.unwrap_or_default();
        let mut groups: Vec<_> =
            weights.into_iter().map(|(key, weight)| Group { key, weight }).collect();
        groups.sort_unstable_by_key(|group| (std::cmp::Reverse(group.weight), group.key));
        groups
    }

    /// For each group, the weight of the samples that have it anywhere on their stack, or in a
    /// function that the code there is inlined into.
    pub fn group_totals(&self, parts: &[Part]) -> FxHashMap<Key, Weight> {
        let keys = self.keys(parts);
        // One site stands for those that have the same keys.
        let mut paths = FxHashMap::<(Key, StackId, Option<SiteId>), Weight>::default();
        self.scope_of_calls().for_each(|_, sample| {
            let inlining = Some(sample.site).filter(|&site| keys.depth(site) > 1);
            *paths.entry((keys.of(sample), sample.stack, inlining)).or_default() +=
                Weight::one(sample.period);
        });
        // With each total, the last path that added to it.
        let mut totals = FxHashMap::<Key, (Weight, Option<usize>)>::default();
        for (path, ((leaf, stack, inlining), weight)) in paths.into_iter().enumerate() {
            let (sites, keys) = (self.profile().stacks.callers(stack).chain(inlining), &keys);
            let at = |site| (0..keys.depth(site)).map(move |depth| keys.at(site, depth, leaf));
            for key in sites.flat_map(at).chain([leaf]) {
                let (total, last) = totals.entry(key).or_default();
                if last.replace(path) != Some(path) {
                    *total += weight;
                }
            }
        }
        totals.into_iter().map(|(key, (total, _))| (key, total)).collect()
    }
}

/// Gives each sample its key.
pub(super) struct Keys<'a> {
    profile: &'a Profile,
    of_thread: Table<ThreadId, Key>,
    by_cpu: bool,
    by_object: bool,
    by_symbol: bool,
    labels: [Option<&'a Labels>; 2],
}

impl<'a> Keys<'a> {
    pub fn new(profile: &'a Profile, parts: &[Part], labels: [Option<&'a Labels>; 2]) -> Self {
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
            by_object: has_object(parts),
            labels,
            by_symbol: wanted(Part::Symbol),
        }
    }

    pub fn of(&self, sample: Sample) -> Key {
        let cpu = sample.cpu.filter(|_| self.by_cpu);
        self.at(sample.site, 0, Key { cpu, ..self.of_thread[sample.thread] })
    }

    fn is_by_code(&self) -> bool {
        self.by_object || self.labels.iter().any(Option::is_some)
    }

    /// How many keys `site` has: one for each inlined function, where that tells keys apart.
    fn depth(&self, site: SiteId) -> usize {
        self.labels.iter().flatten().map(|labels| labels.at(site).len()).max().unwrap_or(1)
    }

    /// `key` with the code of `site`, so many inlined functions further out.
    fn at(&self, site: SiteId, depth: usize, key: Key) -> Key {
        let symbol = self.by_object.then(|| self.profile.symbol_of(site));
        let [source, function] = self.labels.map(|labels| {
            let labels = labels?.at(site);
            labels.get(depth).or(labels.last()).copied()
        });
        Key {
            object: symbol.map(|symbol| self.profile.symbols[symbol].object),
            symbol: symbol.filter(|_| self.by_symbol),
            source,
            function,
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
