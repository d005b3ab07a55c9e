//! What each language runtime calls its functions, tiers and stubs: one file for each runtime.
//!
//! A recording does not say which runtime made a name, so each lookup tries all of them.

mod dotnet;
mod go;
pub mod hotspot;
mod javascriptcore;
pub mod luajit;
mod python;
mod spidermonkey;
#[cfg(test)]
mod tests;
pub mod v8;
mod work;

use work::WorkRules;
pub use work::{Work, is_compiled_function, work_of_generated, work_of_native, work_of_thread};

const RUNTIMES: [Runtime; 8] = [
    v8::RUNTIME,
    javascriptcore::RUNTIME,
    spidermonkey::RUNTIME,
    dotnet::RUNTIME,
    python::RUNTIME,
    luajit::RUNTIME,
    hotspot::RUNTIME,
    go::RUNTIME,
];

struct Runtime {
    /// See [`tier`].
    tier: fn(&str) -> Option<(String, &str)>,
    /// Takes the runtime's own additions off a name. It is `None` for the names of other runtimes.
    source_name: fn(&str) -> Option<&str>,
    /// See [`starts_stack`].
    starts_stack: fn(&str) -> bool,
    /// See [`is_frameless_stub`].
    frameless_stubs: &'static [&'static str],
    /// Parts of the names of the functions that generated code calls when a check has failed. They
    /// are in lower case, without `_` and spaces.
    failure_handlers: &'static [(&'static str, Failure)],
    /// See [`counter_prefixes`].
    counter_prefixes: &'static [&'static str],
    /// See [`location`].
    location: fn(&str) -> Option<(&str, u32)>,
    /// The tiers after which no better one comes.
    top_tiers: &'static [&'static str],
    /// Patterns for the names of the runtime's own files, and of its functions in any other file.
    native_code: &'static [&'static str],
    /// What the functions of those do, if that is more special than [`Work::Runtime`].
    native_work: WorkRules,
    /// What generated code does, if it is not [`Work::Compiled`].
    generated_work: WorkRules,
    thread_work: WorkRules,
    /// The starts of common reasons for a deoptimisation or a failure, each with what it means.
    glosses: &'static [(&'static str, &'static str)],
    /// The reasons of deoptimisations that are a step on the way to better code.
    routine_deopts: &'static [&'static str],
}

impl Runtime {
    /// A runtime that has no names of its own.
    const PLAIN: Self = Self {
        tier: |_| None,
        source_name: |_| None,
        starts_stack: |_| false,
        frameless_stubs: &[],
        failure_handlers: &[],
        counter_prefixes: &[],
        location: |_| None,
        top_tiers: &[],
        native_code: &[],
        native_work: &[],
        generated_work: &[],
        thread_work: &[],
        glosses: &[],
        routine_deopts: &[],
    };
}

/// What a runtime does when a check in its generated code fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    Deoptimisation,
    UncommonTrap,
    Bounds,
    Trap,
}

/// Splits a compiled function's name into the name that all its tiers share, and its tier.
pub fn tier(name: &str) -> Option<(String, &str)> {
    RUNTIMES.iter().find_map(|runtime| (runtime.tier)(name))
}

/// A function's qualified name without its tier, location, return type and parameters: `norm` for
/// `JS:*norm a.js:1:14`, and `A.mix` for `int A.mix(int[])`.
pub fn source_name(name: &str) -> &str {
    let own = RUNTIMES.iter().find_map(|runtime| (runtime.source_name)(name));
    own.unwrap_or_else(|| without_parameters(name))
}

/// The file and the line that the name of a compiled function has in it.
pub fn location(name: &str) -> Option<(&str, u32)> {
    RUNTIMES.iter().find_map(|runtime| (runtime.location)(name))
}

/// A text that all compilations of one source function share, and no others.
pub fn function_key(name: &str) -> String {
    match tier(name) {
        Some((common, _)) => common,
        None if luajit::is_trace(name) => source_name(name).into(),
        None => name.into(),
    }
}

/// A compiled function's name without its tier and its location. Parameters stay, to tell overloads apart.
pub fn function_name(name: &str) -> String {
    match source_name(name) {
        _ if tier(name).is_none() && location(name).is_none() => name.into(),
        "" => "(anonymous)".into(),
        own => own.into(),
    }
}

pub fn is_top_tier(tier: &str) -> bool {
    RUNTIMES.iter().any(|runtime| runtime.top_tiers.contains(&tier))
}

/// What a runtime means by the `reason` that it gives, in a few plain words.
pub fn gloss(reason: &str) -> Option<&'static str> {
    let mut glosses = RUNTIMES.iter().flat_map(|runtime| runtime.glosses);
    glosses.find(|(start, _)| reason.starts_with(start)).map(|&(_, gloss)| gloss)
}

/// Whether a deoptimisation for `reason` is a step on the way to better code.
pub fn is_routine_deopt(reason: &str) -> bool {
    RUNTIMES.iter().any(|runtime| runtime.routine_deopts.contains(&reason))
}

/// The functions in which a process or a thread starts, in glibc and musl.
const C_STACK_ROOTS: [&str; 13] = [
    "_start",
    "_dl_start_user",
    "__libc_start_main",
    "__libc_start_main_impl",
    "__libc_start_call_main",
    "libc_start_main_stage2",
    "start_thread",
    "thread_start",
    "clone",
    "__clone",
    "clone3",
    "__clone3",
    "__start_context",
];

/// Whether a whole stack can have the function `name` as its outermost frame.
pub fn starts_stack(name: &str) -> bool {
    let without_version = name.split('@').next().unwrap_or_default();
    C_STACK_ROOTS.contains(&without_version)
        || RUNTIMES.iter().any(|runtime| (runtime.starts_stack)(name))
}

/// Whether the generated code called `name` leaves the stack and the frame pointer as they were at
/// the call, at every instruction.
pub fn is_frameless_stub(name: &str) -> bool {
    RUNTIMES.iter().any(|runtime| runtime.frameless_stubs.contains(&name))
}

/// The failure that a function handles. `name` must be in lower case, without `_` and spaces.
pub fn failure_handled_by(name: &str) -> Option<Failure> {
    let mut handlers = RUNTIMES.iter().flat_map(|runtime| runtime.failure_handlers);
    handlers.find(|(part, _)| name.contains(part)).map(|&(_, failure)| failure)
}

/// The prefixes that a runtime follows with a serial number in a function's name, as in `TRACE_3`.
/// The number may differ in the next run.
pub fn counter_prefixes() -> impl Iterator<Item = &'static str> {
    RUNTIMES.iter().flat_map(|runtime| runtime.counter_prefixes).copied()
}

/// `name` without a list of parameters at its end.
fn without_parameters(name: &str) -> &str {
    if !name.ends_with(')') || name.ends_with("operator()") {
        return name;
    }
    let mut depth = 0;
    for (at, bracket) in name.rmatch_indices(['(', ')']) {
        depth += if bracket == ")" { 1 } else { -1 };
        if depth == 0 {
            return &name[..at];
        }
    }
    name
}

/// Splits `name` by a table of the prefixes that name tiers.
fn split_prefix<'a>(
    name: &'a str,
    tiers: &[(&str, &'static str)],
) -> Option<(&'a str, &'static str)> {
    tiers.iter().find_map(|&(prefix, tier)| Some((name.strip_prefix(prefix)?, tier)))
}
