//! HotSpot, the JVM. A method is `Sieve.fib(int)`, and a perf map puts the return type before that.
//! The name does not tell the tier, so all compilations of a method share it.

use super::{Failure, Runtime, without_parameters};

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
    ..Runtime::PLAIN
};

fn source_name(name: &str) -> Option<&str> {
    let (_return_type, method) = without_parameters(name).split_once(' ')?;
    let is_method = name.ends_with(')') && method.contains('.') && !method.contains([' ', ':']);
    is_method.then_some(method)
}
