//! What a JIT's log says about its compilations, in the same form for every runtime.

use std::sync::Arc;

use crate::code::SourceFrame;
use crate::model::Offset;

/// A compilation lists no more deoptimisations than this one by one. Later ones are only counted.
const MAX_DEOPTS: usize = 1000;

/// What a file says about one compilation, beyond its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompileInfo {
    /// The JIT's own number for the compilation.
    pub id: Option<u32>,
    pub tier: Option<String>,
    /// Whether the code is entered in a running loop (on-stack replacement).
    pub is_osr: bool,
}

/// A deoptimisation: compiled code handed execution back to a lower tier. `T` is the type of its
/// time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deopt<T> {
    pub time: T,
    /// The reason in the runtime's own words.
    pub reason: Arc<str>,
    /// The position in the innermost inlined function.
    pub source: Option<SourceFrame>,
    /// A byte of the call by which the code left, if a check of its own has failed.
    pub exit: Option<Offset>,
    /// How often it happened. That is once, except where a compilation has very many.
    pub count: u64,
}

/// A compilation that the JIT began and gave up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CompileFailure {
    pub reason: String,
    /// The name of what was being compiled.
    pub function: String,
    pub source: Option<SourceFrame>,
    pub count: u64,
}

/// An inline cache that has seen too many shapes, so that it looks each one up.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MegamorphicSite {
    /// The name of the function, in one of its tiers.
    pub function: Arc<str>,
    /// What the site does: `load of width`.
    pub access: String,
    pub source: SourceFrame,
}

impl<T> Deopt<T> {
    pub fn with_time<U>(self, time: impl FnOnce(T) -> U) -> Deopt<U> {
        let Self { time: old, reason, source, exit, count } = self;
        Deopt { time: time(old), reason, source, exit, count }
    }
}

/// Adds `event` to the `events` of one compilation, each of which has a count. Once the list is
/// long, it is only added to the count of the last event that `is_same`.
pub(super) fn add_bounded<E>(
    events: &mut Vec<(E, u64)>,
    event: E,
    is_same: impl Fn(&E, &E) -> bool,
) {
    if events.len() >= MAX_DEOPTS {
        if let Some((_, count)) = events.iter_mut().rev().find(|(old, _)| is_same(old, &event)) {
            *count += 1;
            return;
        } else if events.len() >= 2 * MAX_DEOPTS {
            return;
        }
    }
    events.push((event, 1));
}

pub(super) fn position(file: impl Into<Arc<str>>, line: u32, column: Option<u32>) -> SourceFrame {
    SourceFrame { function: None, file: file.into(), line, column }
}
