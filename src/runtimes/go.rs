//! Go. The symbol table adds `.abi0` to the name of a function that is written in assembly.

use super::{Failure, Runtime};

pub(super) const RUNTIME: Runtime = Runtime {
    source_name: |name| name.strip_suffix(ASSEMBLY_SUFFIX),
    starts_stack: |name| STACK_ROOTS.contains(&name.strip_suffix(ASSEMBLY_SUFFIX).unwrap_or(name)),
    failure_handlers: &[("panicindex", Failure::Bounds)],
    // Closures are called `main.work.func1` and `main.work.gowrap1`.
    counter_prefixes: &["func", "gowrap"],
    ..Runtime::PLAIN
};

const ASSEMBLY_SUFFIX: &str = ".abi0";

const STACK_ROOTS: [&str; 6] = [
    // A goroutine, a thread and the process start in these.
    "runtime.goexit",
    "runtime.clone",
    "runtime.mstart",
    "runtime.rt0_go",
    // These move to the scheduler's stack and clear the frame pointer.
    "runtime.mcall",
    "runtime.morestack",
];
