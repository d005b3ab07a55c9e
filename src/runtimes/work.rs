//! The kinds of work that a language runtime does, and how its names tell them apart.

use super::RUNTIMES;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    Compiled,
    Interpreter,
    Compiler,
    Gc,
    Runtime,
    Kernel,
    Other,
}

impl Work {
    pub const ALL: [Self; 7] = [
        Self::Compiled,
        Self::Interpreter,
        Self::Compiler,
        Self::Gc,
        Self::Runtime,
        Self::Kernel,
        Self::Other,
    ];

    /// The name in JSON.
    pub fn name(self) -> &'static str {
        ["compiled", "interpreter", "compiler", "gc", "runtime", "kernel", "other"][self as usize]
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Compiled => "compiled code",
            Self::Gc => "garbage collector",
            Self::Other => "other code",
            _ => self.name(),
        }
    }
}

/// Patterns for names, each list with its kind of work. The first match wins. A pattern matches any
/// part of a name, or only its start after a `^`, or only its end before a `$`.
pub(super) type WorkRules = &'static [(Work, &'static [&'static str])];

fn matches(name: &str, pattern: &str) -> bool {
    match (pattern.strip_prefix('^'), pattern.strip_suffix('$')) {
        (Some(_), Some(_)) => name == &pattern[1..pattern.len() - 1],
        (Some(start), None) => name.starts_with(start),
        (None, Some(end)) => name.ends_with(end),
        (None, None) => name.contains(pattern),
    }
}

fn apply(rules: WorkRules, name: &str) -> Option<Work> {
    let mut matching =
        rules.iter().filter(|(_, patterns)| patterns.iter().any(|it| matches(name, it)));
    matching.next().map(|&(work, _)| work)
}

/// The work of the generated code called `name`.
pub fn work_of_generated(name: &str) -> Work {
    RUNTIMES
        .iter()
        .find_map(|runtime| apply(runtime.generated_work, name))
        .unwrap_or(Work::Compiled)
}

/// The work of the function `name` in the file called `object`.
pub fn work_of_native(name: &str, object: &str) -> Work {
    let has_it =
        |patterns: &[&str]| patterns.iter().any(|it| matches(object, it) || matches(name, it));
    match RUNTIMES.iter().find(|runtime| has_it(runtime.native_code)) {
        Some(runtime) => apply(runtime.native_work, name).unwrap_or(Work::Runtime),
        None => Work::Other,
    }
}

/// The one kind of work that the thread called `name` does, if it does only one.
pub fn work_of_thread(name: &str) -> Option<Work> {
    RUNTIMES.iter().find_map(|runtime| apply(runtime.thread_work, name))
}

/// Whether generated code called `name` is a function of the program, and no part of its runtime.
pub fn is_compiled_function(name: &str) -> bool {
    work_of_generated(name) == Work::Compiled || super::tier(name).is_some()
}
