//! Filters, which choose the samples that count.

use std::ops::RangeInclusive;

use super::names::is_named;
use crate::model::{
    Object, ObjectId, ObjectKind, Pid, Profile, Symbol, SymbolId, Thread, Tid, Time,
};

/// A sample meets a condition if it matches any of the values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    /// Objects, each by its shown name or its recorded path.
    Objects(Vec<String>),
    /// The kernel and its modules.
    Kernel,
    Symbols(Vec<String>),
    /// Symbols whose name contains the text.
    NamesWith(String),
    /// Any symbol but the `[unknown]` placeholders.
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

    fn admits_symbol(&self, symbol: &Symbol) -> bool {
        match self {
            Self::Symbols(names) => names.iter().any(|name| is_named(symbol, name)),
            Self::NamesWith(text) => symbol.name.contains(text) || symbol.label().contains(text),
            Self::Resolved => *symbol.name != *Symbol::UNKNOWN,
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

/// A filter has at most one condition of each kind, in the order in which they were set. A sample
/// must meet all of them.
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
                && symbol.is_none_or(|id| condition.admits_symbol(&profile.symbols[id]))
        })
    }

    pub fn admits_thread(&self, thread: &Thread) -> bool {
        self.conditions.iter().all(|condition| condition.admits_thread(thread))
    }

    /// Whether the filter has a condition on objects or symbols.
    pub fn is_on_code(&self) -> bool {
        self.conditions.iter().any(Condition::is_on_code)
    }

    pub fn times(&self) -> Option<&[RangeInclusive<Time>]> {
        self.conditions.iter().find_map(|condition| match condition {
            Condition::Times(ranges) => Some(ranges.as_slice()),
            _ => None,
        })
    }

    pub(super) fn cpus(&self) -> Option<&[RangeInclusive<u32>]> {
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
