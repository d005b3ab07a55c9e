//! SpiderMonkey, in Firefox. A name has a tier, the function and its location: `Ion: f (a.js:1:2)`.

use super::{Runtime, Work, split_prefix};

pub(super) const RUNTIME: Runtime = Runtime {
    tier: |name| split_prefix(name, &TIERS).map(|(rest, tier)| (rest.into(), tier)),
    source_name: |name| split_prefix(name, &TIERS)?.0.split(" (").next(),
    top_tiers: &["Ion"],
    generated_work: &[(Work::Interpreter, &["^Interpreter: "])],
    ..Runtime::PLAIN
};

const TIERS: [(&str, &str); 3] =
    [("Interpreter: ", "Interpreter"), ("Baseline: ", "Baseline"), ("Ion: ", "Ion")];
