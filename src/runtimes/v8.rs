//! V8, in node, deno and Chromium. A function's name is a tag, a tier's mark, the name and the
//! location: `JS:*fib app.js:3:1`.

use super::{Failure, Runtime, Work};

pub(super) const RUNTIME: Runtime = Runtime {
    tier,
    source_name,
    failure_handlers: &[("deopt", Failure::Deoptimisation), ("wasmtrap", Failure::Trap)],
    location,
    top_tiers: &[TURBOFAN],
    native_code: &["^node$", "^nodejs$", "^libnode.so", "^deno$", "^d8$", "^v8::", "^Builtins_"],
    native_work: &[
        // Of the names that end in `Handler`, only those of builtins are bytecode handlers.
        (Work::Runtime, &["::Handler$", "::ComputeHandler$"]),
        (Work::Interpreter, &["^Builtins_Interpreter", "Handler$"]),
        (
            Work::Gc,
            &[
                "Scaveng",
                "Marking",
                "MarkCompact",
                "MarkSweep",
                "Sweep",
                "Evacuat",
                "GarbageCollect",
                "::Heap::",
                "RememberedSet",
                "SlotSet",
                "BodyDescriptor",
                "PointersUpdating",
                "RecordMigrated",
                "UpdatingItem",
                "SizeFromMap",
                "FreeList",
                "GCTracer",
                "^heap::base::",
                "^cppgc::",
                "RecordWrite",
            ],
        ),
        (
            Work::Compiler,
            &[
                "::compiler::",
                "::maglev::",
                "::baseline::",
                "::interpreter::",
                "Compiler::",
                "Parser",
                "Scanner",
                "Assembler::",
                "Deoptimizer",
                "::Translated",
                "::Zone",
                "Scope::",
                "::Ast",
                "Liftoff",
                "WasmFullDecoder",
            ],
        ),
    ],
    generated_work: &[
        (
            Work::Interpreter,
            &[
                "^BytecodeHandler:",
                "^Builtin:Interpreter",
                "^JS:~",
                "^LazyCompile:~",
                "^Function:~",
                "^Script:~",
                "^Eval:~",
                "^InterpretedFunction:",
            ],
        ),
        (Work::Gc, &["^Builtin:RecordWrite"]),
        (Work::Runtime, &["^Builtin:", "^Stub:", "^Handler:"]),
    ],
    glosses: &[
        ("wrong map", "an object of another shape"),
        ("not a Smi", "no small integer"),
        ("Smi", "a small integer, where an object was expected"),
        ("not a heap number", "no number"),
        ("overflow", "an integer has overflowed"),
        ("lost precision", "a result is no integer"),
        ("minus zero", "a result is -0"),
        ("out of bounds", "an index is outside its array"),
        ("hole", "an array has a gap"),
        ("wrong call target", "another function is called"),
        ("wrong feedback cell", "another closure is called"),
        ("Insufficient type feedback", "this code had never run"),
        ("code dependencies", "an assumption was broken elsewhere"),
        ("deopt-lazy", "invalidated during a call"),
    ],
    routine_deopts: &["prepare for on stack replacement (OSR)", "exit from OSR'd inner loop"],
    ..Runtime::PLAIN
};

/// Which of these tags a function gets depends on when it was compiled, and on V8's version.
const FUNCTION_TAGS: [&str; 4] = ["JS", "LazyCompile", "Function", "InterpretedFunction"];
/// The tags of the code outside any function.
const TOP_LEVEL_TAGS: [&str; 2] = ["Script", "Eval"];
/// The tags of V8's own code.
const STUB_TAGS: [&str; 2] = ["Builtin", "BytecodeHandler"];

const IGNITION: &str = "Ignition";
const SPARKPLUG: &str = "Sparkplug";
const MAGLEV: &str = "Maglev";
const TURBOFAN: &str = "TurboFan";
/// Newer versions put an `o` before the mark of code that is entered in a running loop (OSR).
const MARKS: [(&str, &str); 6] = [
    ("~", IGNITION),
    ("^", SPARKPLUG),
    ("+", MAGLEV),
    ("*", TURBOFAN),
    ("o+", "Maglev OSR"),
    ("o*", "TurboFan OSR"),
];
/// A WebAssembly function has its index and its tier after its name: `JS:sum-5-liftoff`.
const WASM_SUFFIXES: [(&str, &str); 2] = [("-liftoff", "Liftoff"), ("-turbofan", TURBOFAN)];

struct Name<'a> {
    /// The tag is `JS` for all of [`FUNCTION_TAGS`].
    tag: &'a str,
    tier: Option<&'static str>,
    /// The function's own name, and its location or its index.
    rest: &'a str,
    is_wasm: bool,
}

fn parse(name: &str) -> Option<Name<'_>> {
    let (written_tag, rest) = name.split_once(':')?;
    // `Script::run` is C++.
    if rest.starts_with(':') {
        return None;
    }
    let tag = if FUNCTION_TAGS.contains(&written_tag) {
        "JS"
    } else {
        TOP_LEVEL_TAGS.into_iter().find(|&tag| tag == written_tag)?
    };
    if let Some((rest, tier)) = super::split_prefix(rest, &MARKS) {
        // A `'` says that the code is specialised for one closure.
        let rest = rest.strip_prefix('\'').unwrap_or(rest);
        return Some(Name { tag, tier: Some(tier), rest, is_wasm: false });
    }
    for (suffix, tier) in WASM_SUFFIXES {
        if let Some(rest) = rest.strip_suffix(suffix) {
            return Some(Name { tag, tier: Some(tier), rest, is_wasm: true });
        }
    }
    let tier = (written_tag == "InterpretedFunction").then_some(IGNITION);
    Some(Name { tag, tier, rest, is_wasm: false })
}

fn tier(name: &str) -> Option<(String, &str)> {
    let Name { tag, tier, rest, .. } = parse(name)?;
    Some((format!("{tag}:{rest}"), tier?))
}

fn source_name(name: &str) -> Option<&str> {
    let Some(Name { rest, is_wasm, .. }) = parse(name) else {
        return STUB_TAGS.iter().find_map(|tag| name.strip_prefix(tag)?.strip_prefix(':'));
    };
    if is_wasm {
        return Some(rest.rsplit_once('-').map_or(rest, |(name, _index)| name));
    }
    // An accessor is called `get size`, but a method may be called `get` too.
    let mut words = rest.split(' ');
    match (words.next()?, words.next(), words.next()) {
        ("get" | "set", Some(property), Some(_location)) if !property.contains('/') => {
            Some(property)
        }
        (name, ..) => Some(name),
    }
}

fn location(name: &str) -> Option<(&str, u32)> {
    let Name { rest, is_wasm: false, .. } = parse(name)? else { return None };
    let own = source_name(name)?;
    let position = rest[rest.find(own)? + own.len()..].strip_prefix(' ')?;
    split_position(position).map(|(file, line, _)| (file, line))
}

/// The file, the line and the column in `app.js:3:1`. Older versions write no column.
pub fn split_position(position: &str) -> Option<(&str, u32, Option<u32>)> {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(rest, number)| Some((rest, number.parse().ok()?)))
    }
    let (rest, last) = split_number(position)?;
    Some(match split_number(rest) {
        Some((script, line)) => (path_of(script), line, Some(last)),
        None => (path_of(rest), last, None),
    })
}

/// A module is named by its URL.
pub fn path_of(script: &str) -> &str {
    script.strip_prefix("file://").unwrap_or(script)
}

/// Whether V8 gave `name` to code that it compiled from a script.
pub fn is_function(name: &str) -> bool {
    parse(name).is_some()
}

pub fn is_baseline(name: &str) -> bool {
    parse(name).is_some_and(|name| name.tier == Some(SPARKPLUG))
}

/// Whether Maglev or TurboFan compiled the function from JavaScript, so that it can deoptimise.
pub fn is_optimised(name: &str) -> bool {
    let Some(Name { tier: Some(tier), is_wasm: false, .. }) = parse(name) else { return false };
    tier.starts_with(MAGLEV) || tier.starts_with(TURBOFAN)
}
