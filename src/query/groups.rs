//! Groups samples by any mix of code, source, process, thread, command and CPU.

use rustc_hash::FxHashMap;

use super::{Condition, LabelId, LabelKind, Labels, View, Weight, totals};
use crate::model::{ObjectId, Pid, Profile, Sample, SiteId, StackId, SymbolId, ThreadId, Tid};
use crate::store::Table;
use crate::work::parallel;

/// A key of `--sort`, by which samples are grouped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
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

impl SortKey {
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

    /// Whether this groups by code. Such a group can call another, and so has a total time.
    pub fn is_of_code(self) -> bool {
        !matches!(self, Self::Command | Self::Process | Self::Thread | Self::Cpu)
    }

    /// Whether this groups by some kind of function, which implies the object.
    pub fn is_function(self) -> bool {
        matches!(self, Self::Symbol | Self::Inlined | Self::AnyTier)
    }
}

/// What the samples of a group have in common. A field that they are not grouped by is `None`.
///
/// A process, thread or command is stored as one of its threads, which supplies the name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub command: Option<ThreadId>,
    pub process: Option<ThreadId>,
    pub thread: Option<ThreadId>,
    pub cpu: Option<u32>,
    pub object: Option<ObjectId>,
    pub symbol: Option<SymbolId>,
    /// The source line or file. It is an id in [`View::labels_of`], as is `function`.
    pub source: Option<LabelId>,
    /// The inlined function, or the function of all tiers.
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

    /// Returns the name of the group's symbol, or else of its object or its thread.
    pub fn name<'a>(&self, profile: &'a Profile) -> &'a str {
        match (self.symbol, self.object, self.command.or(self.thread).or(self.process)) {
            (Some(symbol), ..) => profile.symbols[symbol].label(),
            (_, Some(object), _) => &profile.objects[object].name,
            (.., Some(thread)) => &profile.threads[thread].name,
            _ => "",
        }
    }

    /// Whether the group is a line, a file or a function that [`View::places`] can find.
    pub fn has_places(&self) -> bool {
        self.source.or(self.function).is_some()
    }

    /// Returns the key of the larger group that this one falls in when grouped only by `parts`.
    pub fn only(self, parts: &[SortKey]) -> Self {
        let has = |wanted: &[SortKey]| parts.iter().any(|part| wanted.contains(part));
        Self {
            command: if has(&[SortKey::Command]) { self.command } else { None },
            process: if has(&[SortKey::Process]) { self.process } else { None },
            thread: if has(&[SortKey::Thread]) { self.thread } else { None },
            cpu: if has(&[SortKey::Cpu]) { self.cpu } else { None },
            object: if has_object(parts) { self.object } else { None },
            symbol: if has(&[SortKey::Symbol]) { self.symbol } else { None },
            source: if has(&[SortKey::Line, SortKey::File]) { self.source } else { None },
            function: if has(&[SortKey::Inlined, SortKey::AnyTier]) { self.function } else { None },
        }
    }

    /// Returns the filter conditions that select this group, except for its symbol.
    pub fn conditions(&self, profile: &Profile) -> Vec<Condition> {
        let threads = &profile.threads;
        let object = if self.symbol.is_none() { self.object } else { None };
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

fn has_object(parts: &[SortKey]) -> bool {
    parts.iter().any(|&part| part == SortKey::Object || part.is_function())
}

impl View {
    /// Returns the tables for [`Key::source`] and [`Key::function`] when grouping by `parts`.
    pub fn labels_of(&self, parts: &[SortKey]) -> [Option<&Labels>; 2] {
        let source = [(SortKey::Line, LabelKind::Line), (SortKey::File, LabelKind::File)];
        let function =
            [(SortKey::Inlined, LabelKind::Inlined), (SortKey::AnyTier, LabelKind::AnyTier)];
        [source, function].map(|kinds| {
            let (_, kind) = kinds.into_iter().find(|(part, _)| parts.contains(part))?;
            Some(self.labels(kind))
        })
    }

    pub(super) fn keys(&self, parts: &[SortKey]) -> Keys<'_> {
        Keys::new(self.profile(), parts, self.labels_of(parts))
    }

    /// Groups all samples, or those of the symbol `only`. The heaviest group comes first.
    pub fn groups(&self, parts: &[SortKey], only: Option<SymbolId>) -> Vec<Group> {
        let scope = self.scope();
        let keys = self.keys(parts);
        let by_site = only.is_some() || keys.is_by_code();
        let source =
            |_, sample: Sample| (sample.thread, keys.cpu(sample), by_site.then_some(sample.site));
        let weigh = |share| {
            let mut weights = FxHashMap::<Key, Weight>::default();
            scope.weigh(share, source, |sources, mut periods| {
                // Neighbouring samples are often in the same group, and then need only one lookup.
                for run in sources.chunk_by(PartialEq::eq) {
                    let (thread, cpu, site) = run[0];
                    let site = site.unwrap_or_default();
                    let periods = periods.split_off(..run.len()).unwrap_or_default();
                    if only.is_none_or(|symbol| scope.profile.symbol_of(site) == symbol) {
                        let key = keys.at(site, 0, Key { cpu, ..keys.of_thread[thread] });
                        *weights.entry(key).or_default() +=
                            periods.iter().copied().map(Weight::one).sum();
                    }
                }
            });
            weights
        };
        let weights = parallel::fold(scope.event_len(), 0, weigh, |weights, more| {
            more.into_iter().for_each(|(key, weight)| *weights.entry(key).or_default() += weight);
        });
        let mut groups: Vec<_> =
            weights.into_iter().map(|(key, weight)| Group { key, weight }).collect();
        groups.sort_unstable_by_key(|group| (std::cmp::Reverse(group.weight), group.key));
        groups
    }

    /// Returns the total time of each group: the samples that have it anywhere in their call path,
    /// inlined calls included.
    pub fn group_totals(&self, parts: &[SortKey]) -> FxHashMap<Key, Weight> {
        let keys = self.keys(parts);
        // Samples with the same key and stack are summed first. The sampled site only matters if it
        // has inlined calls.
        let mut paths = FxHashMap::<(Key, StackId, Option<SiteId>), Weight>::default();
        self.scope_of_calls().for_each(|_, sample| {
            let inlining = Some(sample.site).filter(|&site| keys.depth(site) > 1);
            *paths.entry((keys.of(sample), sample.stack, inlining)).or_default() +=
                Weight::one(sample.period);
        });
        let keys = &keys;
        let paths = paths.into_iter().map(|((leaf, stack, inlining), weight)| {
            let sites = self.profile().stacks.callers(stack).chain(inlining);
            let at = move |site| (0..keys.depth(site)).map(move |depth| keys.at(site, depth, leaf));
            (sites.flat_map(at).chain([leaf]), weight)
        });
        totals::walk_paths(paths).collect()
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
    pub fn new(profile: &'a Profile, parts: &[SortKey], labels: [Option<&'a Labels>; 2]) -> Self {
        let wanted = |part| parts.contains(&part);
        let names = ThreadNames::new(profile);
        let commands: FxHashMap<&str, ThreadId> =
            profile.threads.iter().map(|(id, thread)| (thread.name.as_str(), id)).collect();
        let of_thread = profile.threads.values().map(|thread| Key {
            command: wanted(SortKey::Command).then(|| commands[thread.name.as_str()]),
            process: wanted(SortKey::Process).then(|| names.of_process[&thread.pid]),
            thread: wanted(SortKey::Thread).then(|| names.of_thread[&(thread.pid, thread.tid)]),
            ..Key::default()
        });
        Self {
            profile,
            of_thread: of_thread.collect(),
            by_cpu: wanted(SortKey::Cpu),
            by_object: has_object(parts),
            labels,
            by_symbol: wanted(SortKey::Symbol),
        }
    }

    pub fn of(&self, sample: Sample) -> Key {
        self.at(sample.site, 0, Key { cpu: self.cpu(sample), ..self.of_thread[sample.thread] })
    }

    #[inline]
    fn cpu(&self, sample: Sample) -> Option<u32> {
        if self.by_cpu { sample.cpu } else { None }
    }

    fn is_by_code(&self) -> bool {
        self.by_object || self.labels.iter().any(Option::is_some)
    }

    /// Returns the number of keys at `site`, which is more than one if they tell inlined functions
    /// apart.
    fn depth(&self, site: SiteId) -> usize {
        self.labels.iter().flatten().map(|labels| labels.at(site).len()).max().unwrap_or(1)
    }

    /// Fills in the code fields of `key` from `site`, at `depth` inlined calls from the innermost.
    fn at(&self, site: SiteId, depth: usize, key: Key) -> Key {
        let symbol = self.by_object.then(|| self.profile.symbol_of(site));
        let [source, function] = self.labels.map(|labels| {
            let labels = labels?.at(site);
            labels.get(depth).or(labels.last()).copied()
        });
        Key {
            object: symbol.map(|symbol| self.profile.symbols[symbol].object),
            symbol: if self.by_symbol { symbol } else { None },
            source,
            function,
            ..key
        }
    }
}

/// Chooses the names to show. A renamed thread goes by its last name, and a process by the name of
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
