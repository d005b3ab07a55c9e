//! How JITs write into a function's name which of their compilers made the code.
//!
//! HotSpot's names say nothing of it, so its tiers share a name as they are.

/// V8's tags for a function. Which one it gets depends on when it was compiled.
const V8_TAGS: [&str; 4] = ["JS", "LazyCompile", "Function", "InterpretedFunction"];
const V8_MARKS: [(char, &str); 4] =
    [('~', "Ignition"), ('^', "Sparkplug"), ('+', "Maglev"), ('*', "TurboFan")];
/// JavaScriptCore's, and SpiderMonkey's.
const PREFIXES: [(&str, &str); 8] = [
    ("JSC-Baseline: ", "Baseline"),
    ("JSC-DFG: ", "DFG"),
    ("JSC-FTL: ", "FTL"),
    ("JSC-WasmBBQ: ", "BBQ"),
    ("JSC-WasmOMG: ", "OMG"),
    ("Interpreter: ", "Interpreter"),
    ("Baseline: ", "Baseline"),
    ("Ion: ", "Ion"),
];
/// V8's for WebAssembly.
const SUFFIXES: [(&str, &str); 2] = [("-liftoff", "Liftoff"), ("-turbofan", "TurboFan")];
const DOTNET_TIERS: [&str; 4] = ["Tier", "Jitted", "Optimized", "PreJIT"];

/// The name that all tiers of one source function have in common, and the tier that `name` is.
pub fn tier(name: &str) -> Option<(String, &str)> {
    let prefixed = || {
        PREFIXES.iter().find_map(|&(prefix, tier)| Some((name.strip_prefix(prefix)?.into(), tier)))
    };
    v8(name).or_else(prefixed).or_else(|| dotnet(name))
}

/// `JS:*fib app.js:3:1`, with a `'` behind the mark if the code is for one closure alone.
fn v8(name: &str) -> Option<(String, &str)> {
    let (tag, rest) = name.split_once(':')?;
    let common = if V8_TAGS.contains(&tag) { "JS" } else { tag };
    let marked = |&(mark, tier): &(char, _)| {
        let rest = rest.strip_prefix(mark)?;
        Some((rest.strip_prefix('\'').unwrap_or(rest), tier))
    };
    let (rest, tier) = (V8_MARKS.iter().find_map(marked))
        .or_else(|| SUFFIXES.iter().find_map(|&(end, tier)| Some((rest.strip_suffix(end)?, tier))))
        .or((tag == "InterpretedFunction").then_some((rest, V8_MARKS[0].1)))?;
    matches!(common, "JS" | "Script" | "Eval").then(|| (format!("{common}:{rest}"), tier))
}

/// `int64 [App] Program::Fib(int32)[OptimizedTier1]`
fn dotnet(name: &str) -> Option<(String, &str)> {
    let (method, tier) = name.strip_suffix(']')?.rsplit_once('[')?;
    let is_tier = method.ends_with(')') && DOTNET_TIERS.iter().any(|word| tier.contains(word));
    is_tier.then(|| (method.into(), tier))
}

#[cfg(test)]
mod tests {
    use super::tier;

    #[test]
    fn the_tiers_of_a_function_have_one_name() {
        for (name, common, label) in [
            ("JS:~f a.js:1:2", "JS:f a.js:1:2", "Ignition"),
            ("JS:^f a.js:1:2", "JS:f a.js:1:2", "Sparkplug"),
            ("JS:+'f a.js:1:2", "JS:f a.js:1:2", "Maglev"),
            ("LazyCompile:*f a.js:1", "JS:f a.js:1", "TurboFan"),
            ("InterpretedFunction:f a.js:1", "JS:f a.js:1", "Ignition"),
            ("Script:~ a.js:1:1", "Script: a.js:1:1", "Ignition"),
            ("JS:sum-5-liftoff", "JS:sum-5", "Liftoff"),
            ("JSC-FTL: f#Ab3dEf", "f#Ab3dEf", "FTL"),
            ("Ion: f (a.js:1:2)", "f (a.js:1:2)", "Ion"),
            (
                "void [A] P::F(!!0[])[OptimizedTier1OSR]",
                "void [A] P::F(!!0[])",
                "OptimizedTier1OSR",
            ),
            ("void [A] P::F()[QuickJitted]", "void [A] P::F()", "QuickJitted"),
        ] {
            assert_eq!(tier(name), Some((common.into(), label)));
        }
    }

    #[test]
    fn other_names_have_no_tier() {
        for name in ["main", "JS:f", "A::~A", "RegExp:^a+", "Interpreter", "f(int)[abi:cxx11]"] {
            assert_eq!(tier(name), None, "{name}");
        }
    }
}
