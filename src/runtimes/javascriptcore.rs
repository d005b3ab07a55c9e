//! JavaScriptCore, in Bun and WebKit. A name has a tier, the function and a hash: `JSC-FTL: f#Ab3dEf`.

use super::{Runtime, split_prefix};

pub(super) const RUNTIME: Runtime = Runtime {
    tier: |name| split_prefix(name, &TIERS).map(|(rest, tier)| (rest.into(), tier)),
    source_name: |name| split_prefix(name, &TIERS)?.0.split('#').next(),
    ..Runtime::PLAIN
};

const TIERS: [(&str, &str); 5] = [
    ("JSC-Baseline: ", "Baseline"),
    ("JSC-DFG: ", "DFG"),
    ("JSC-FTL: ", "FTL"),
    ("JSC-WasmBBQ: ", "BBQ"),
    ("JSC-WasmOMG: ", "OMG"),
];
