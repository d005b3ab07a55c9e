//! .NET. A name has the return type, the assembly, the method and the tier:
//! `int64 [App] Program::Fib(int32)[OptimizedTier1]`.

use super::{Runtime, Work, without_parameters};

pub(super) const RUNTIME: Runtime = Runtime {
    tier: |name| split_tier(name).map(|(method, tier)| (method.into(), tier)),
    source_name: |name| without_parameters(split_tier(name)?.0).rsplit("] ").next(),
    top_tiers: &["OptimizedTier1", "Optimized"],
    native_code: &["^libcoreclr.so", "^libclrjit.so"],
    native_work: &[
        (Work::Gc, &["^WKS::", "^SVR::"]),
        (Work::Compiler, &["^Compiler::", "^LinearScan::", "^CodeGen::"]),
    ],
    thread_work: &[
        (Work::Compiler, &["^.NET Tiered Com"]),
        (Work::Gc, &["^.NET BGC", "^.NET Server GC"]),
    ],
    ..Runtime::PLAIN
};

/// Each tier's name contains one of these.
const TIER_WORDS: [&str; 4] = ["Tier", "Jitted", "Optimized", "PreJIT"];

fn split_tier(name: &str) -> Option<(&str, &str)> {
    let (method, tier) = name.strip_suffix(']')?.rsplit_once('[')?;
    let is_tier = method.ends_with(')') && TIER_WORDS.iter().any(|word| tier.contains(word));
    is_tier.then_some((method, tier))
}
