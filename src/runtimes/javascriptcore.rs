//! JavaScriptCore, in Bun and WebKit. A name has a tier, the function and a hash: `JSC-FTL: f#Ab3dEf`.

use super::{Runtime, Work, split_prefix};

pub(super) const RUNTIME: Runtime = Runtime {
    tier: |name| split_prefix(name, &TIERS).map(|(rest, tier)| (rest.into(), tier)),
    source_name: |name| split_prefix(name, &TIERS)?.0.split('#').next(),
    top_tiers: &["FTL", "OMG"],
    native_code: &["^bun$", "^JSC::", "^llint_"],
    native_work: &[
        (Work::Interpreter, &["^llint_"]),
        (Work::Gc, &["^JSC::Heap::", "SlotVisitor", "MarkedBlock"]),
        (Work::Compiler, &["::DFG::", "::FTL::", "::B3::", "^JSC::JIT::"]),
    ],
    thread_work: &[(Work::Compiler, &["^JITWorker"]), (Work::Gc, &["^HeapHelper"])],
    ..Runtime::PLAIN
};

const TIERS: [(&str, &str); 5] = [
    ("JSC-Baseline: ", "Baseline"),
    ("JSC-DFG: ", "DFG"),
    ("JSC-FTL: ", "FTL"),
    ("JSC-WasmBBQ: ", "BBQ"),
    ("JSC-WasmOMG: ", "OMG"),
];
