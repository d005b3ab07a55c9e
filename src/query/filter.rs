//! Which samples count.

use std::ops::{Range, RangeInclusive};

use crate::model::{
    EventId, Object, ObjectId, ObjectKind, Pid, Profile, Sample, Samples, SiteId, Symbol, SymbolId,
    Thread, ThreadId, Tid, Time,
};
use crate::store::{Id, Table};

/// A sample meets a condition if it matches any of the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// By shown name or by recorded path.
    Objects(Vec<String>),
    /// The kernel and its modules.
    Kernel,
    Symbols(Vec<String>),
    /// Symbols whose name contains the text.
    NamesWith(String),
    /// Any symbol but the stand-ins for what is unknown.
    Resolved,
    Commands(Vec<String>),
    Processes(Vec<Pid>),
    Threads(Vec<Tid>),
    Cpus(Vec<RangeInclusive<u32>>),
    Times(Vec<RangeInclusive<Time>>),
}

impl Condition {
    pub fn is_same_kind(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    fn admits_object(&self, object: &Object) -> bool {
        match self {
            Self::Objects(names) => names.iter().any(|name| is_called(object, name)),
            Self::Kernel => object.kind == ObjectKind::Kernel,
            _ => true,
        }
    }

    fn admits_name(&self, name: &str) -> bool {
        match self {
            Self::Symbols(names) => names.iter().any(|wanted| wanted == name),
            Self::NamesWith(text) => name.contains(text),
            Self::Resolved => name != Symbol::UNKNOWN,
            _ => true,
        }
    }

    fn is_on_code(&self) -> bool {
        use Condition::*;
        matches!(self, Objects(_) | Kernel | Symbols(_) | NamesWith(_) | Resolved)
    }

    fn admits_thread(&self, thread: &Thread) -> bool {
        match self {
            Self::Commands(names) => names.contains(&thread.name),
            Self::Processes(pids) => pids.contains(&thread.pid),
            Self::Threads(tids) => tids.contains(&thread.tid),
            _ => true,
        }
    }
}

fn is_called(object: &Object, name: &str) -> bool {
    let as_perf = name == "[kernel.kallsyms]" && object.name == "[kernel]";
    as_perf || object.name == name || object.path == name
}

/// At most one condition of each kind, in the order in which they were set. All must be met.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    conditions: Vec<Condition>,
}

impl Filter {
    pub fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// Adds `condition`, in place of any other of its kind.
    pub fn set(&mut self, condition: Condition) {
        self.clear(&condition);
        self.conditions.push(condition);
    }

    /// Drops the condition of the same kind as `kind`, and returns whether there was one.
    pub fn clear(&mut self, kind: &Condition) -> bool {
        let before = self.conditions.len();
        self.conditions.retain(|condition| !condition.is_same_kind(kind));
        self.conditions.len() < before
    }

    /// Drops the newest condition.
    pub fn undo(&mut self) -> Option<Condition> {
        self.conditions.pop()
    }

    /// Whether the conditions on code let `object` through, and `symbol` in it if one is given.
    pub fn admits(&self, profile: &Profile, object: ObjectId, symbol: Option<SymbolId>) -> bool {
        self.conditions.iter().all(|condition| {
            condition.admits_object(&profile.objects[object])
                && symbol.is_none_or(|id| condition.admits_name(&profile.symbols[id].name))
        })
    }

    /// The filter without its conditions on objects and symbols.
    pub fn of_any_code(&self) -> Self {
        self.conditions.iter().filter(|condition| !condition.is_on_code()).cloned().collect()
    }

    pub fn times(&self) -> Option<&[RangeInclusive<Time>]> {
        self.conditions.iter().find_map(|condition| match condition {
            Condition::Times(ranges) => Some(ranges.as_slice()),
            _ => None,
        })
    }

    fn cpus(&self) -> Option<&[RangeInclusive<u32>]> {
        self.conditions.iter().find_map(|condition| match condition {
            Condition::Cpus(ranges) => Some(ranges.as_slice()),
            _ => None,
        })
    }
}

impl FromIterator<Condition> for Filter {
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        let mut filter = Self::default();
        conditions.into_iter().for_each(|condition| filter.set(condition));
        filter
    }
}

/// The samples of one event that pass a filter.
pub struct Scope<'a> {
    pub profile: &'a Profile,
    pub event: EventId,
    times: Option<&'a [RangeInclusive<Time>]>,
    cpus: Option<&'a [RangeInclusive<u32>]>,
    threads: Table<ThreadId, bool>,
    /// `None` when all code passes, which spares a lookup for each sample.
    sites: Option<Table<SiteId, bool>>,
}

impl<'a> Scope<'a> {
    pub fn new(profile: &'a Profile, event: EventId, filter: &'a Filter) -> Self {
        let conditions = || filter.conditions.iter();
        let threads = profile.threads.values();
        let sites = conditions().any(Condition::is_on_code).then(|| {
            let admits =
                |(id, symbol): (_, &Symbol)| filter.admits(profile, symbol.object, Some(id));
            let symbols: Table<_, bool> = profile.symbols.iter().map(admits).collect();
            profile.sites.ids().map(|site| symbols[profile.symbol_of(site)]).collect()
        });
        Self {
            profile,
            event,
            times: filter.times(),
            cpus: filter.cpus(),
            threads: threads.map(|thread| conditions().all(|c| c.admits_thread(thread))).collect(),
            sites,
        }
    }

    /// A file of code has no events.
    fn samples(&self) -> Option<&Samples> {
        Some(&self.profile.events.values().nth(self.event.index())?.samples)
    }

    /// How many samples the event has, whether they pass or not.
    pub(super) fn event_len(&self) -> usize {
        self.samples().map_or(0, Samples::len)
    }

    /// Calls `visit` with each sample that passes, and its index among the event's samples.
    #[inline]
    pub(super) fn for_each(&self, mut visit: impl FnMut(usize, Sample)) {
        self.for_each_in_base(0..self.event_len(), |index, sample| {
            if self.admits_owner(sample) {
                visit(index, sample);
            }
        });
    }

    /// As in perf, a time or CPU filter takes samples out of the recording, while the other
    /// filters only hide them: percentages are by default shares of the samples visited here.
    #[inline]
    pub(super) fn for_each_in_base(
        &self,
        indices: Range<usize>,
        mut visit: impl FnMut(usize, Sample),
    ) {
        let Some(samples) = self.samples() else { return };
        let (times, cpus) = (self.times, self.cpus);
        samples.for_each_among(
            indices,
            #[inline(always)]
            |index, sample| {
                let in_time = times.is_none_or(|ranges| any_holds(ranges, sample.time));
                let on_cpu = |ranges| sample.cpu.is_some_and(|cpu| any_holds(ranges, cpu));
                if in_time && cpus.is_none_or(on_cpu) {
                    visit(index, sample);
                }
            },
        );
    }

    #[inline]
    pub(super) fn admits_owner(&self, sample: Sample) -> bool {
        self.threads[sample.thread] && self.sites.as_ref().is_none_or(|sites| sites[sample.site])
    }
}

pub(super) fn any_holds<T: PartialOrd>(ranges: &[RangeInclusive<T>], value: T) -> bool {
    ranges.iter().any(|range| range.contains(&value))
}
