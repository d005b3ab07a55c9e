//! HotSpot, the JVM. A method is `Sieve.fib(int)`, and a perf map puts the return type before that.
//! The name does not tell the tier, so all compilations of a method share it.

use super::{Failure, Runtime, Work, without_parameters};

pub(super) const RUNTIME: Runtime = Runtime {
    source_name,
    // These pick the target of a virtual or an interface call, and jump there.
    frameless_stubs: &["vtable chunks", "vtable stub", "itable stub"],
    failure_handlers: &[
        ("uncommontrap", Failure::UncommonTrap),
        ("throwrangecheck", Failure::Bounds),
    ],
    // `Main$$Lambda$12`, `Main.lambda$run$1` and the anonymous class `Main$1`.
    counter_prefixes: &["$"],
    // The JVM leaves a trivial method in tier 1.
    top_tiers: &["C2", "C1 tier 1"],
    native_code: &["^libjvm.so"],
    native_work: &[
        (Work::Interpreter, &["^InterpreterRuntime::"]),
        (
            Work::Gc,
            &[
                "^G1",
                "^PS",
                "^DefNew",
                "^Serial",
                "^Tenured",
                "^MarkSweep",
                "^Shenandoah",
                "^ZBarrier",
                "OopOopIterate",
            ],
        ),
        (Work::Compiler, &["^Deoptimization::"]),
    ],
    generated_work: &[
        (Work::Interpreter, &["^Interpreter$"]),
        (
            Work::Runtime,
            &[
                "^StubRoutines",
                "^vtable ",
                "^itable ",
                "^I2C/C2I",
                "^MethodHandles adapters",
                "Blob$",
                "_blob$",
                "_stub$",
                " stub$",
                "_Java$",
                "^resolve_",
                "Runtime1 stub$",
                "^C1 Runtime ",
                "^C2 Runtime ",
                "^Shared Runtime ",
                "^InlineCacheBuffer",
                "stubs$",
            ],
        ),
    ],
    // The kernel cuts a thread's name to 15 characters.
    thread_work: &[
        (Work::Compiler, &["^C1 CompilerThre", "^C2 CompilerThre", "^JVMCI"]),
        (
            Work::Gc,
            &["^GC Thread#", "^G1 ", "^ZWorker", "^ZDriver", "^Shenandoah ", "^GC task thread"],
        ),
    ],
    glosses: &[
        ("unstable_if", "a branch that had never been taken"),
        ("unstable_fused_if", "a branch that had never been taken"),
        ("unreached", "code that had never run"),
        ("class_check", "an object of another class"),
        ("bimorphic", "a third class at this call"),
        ("null_check", "a null reference"),
        ("range_check", "an index is outside its array"),
        ("predicate", "a check that was moved out of a loop"),
        ("profile_predicate", "a check that was moved out of a loop"),
        ("unloaded", "a class was not yet loaded"),
        ("uninitialized", "a class was not yet initialised"),
    ],
    ..Runtime::PLAIN
};

/// The tier for a compilation's level. C1 has three: without profiling, and with a little or all of it.
pub fn tier_of_level(level: u32) -> Option<String> {
    match level {
        1..=3 => Some(format!("C1 tier {level}")),
        4 => Some("C2".into()),
        _ => None,
    }
}

fn source_name(name: &str) -> Option<&str> {
    let (_return_type, method) = without_parameters(name).split_once(' ')?;
    let is_method = name.ends_with(')') && method.contains('.') && !method.contains([' ', ':']);
    is_method.then_some(method)
}
