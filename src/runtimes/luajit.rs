//! LuaJIT. It compiles traces, and numbers them: `TRACE_3::sums.lua:7`. `jittui record` adds the
//! parent and the exit of a side trace: `TRACE_4::sums.lua:9 from TRACE_3#2`.

use super::{Runtime, Work};

pub(super) const RUNTIME: Runtime = Runtime {
    source_name: start_of_trace,
    location: |name| {
        let (file, line) = start_of_trace(name)?.rsplit_once(':')?;
        Some((file, line.parse().ok()?))
    },
    counter_prefixes: &["TRACE_", "TRACE-"],
    native_code: &["^luajit", "^libluajit", "^lj_"],
    native_work: &[
        (Work::Interpreter, &["^lj_BC_", "^lj_vm", "^lj_ff_", "^lj_fff_", "^lj_cont_"]),
        (Work::Gc, &["^lj_gc_", "^gc_"]),
        (
            Work::Compiler,
            &[
                "^lj_asm",
                "^asm_",
                "^lj_opt_",
                "^lj_record_",
                "^rec_",
                "^lj_trace_",
                "^lj_snap_",
                "^lj_ir_",
            ],
        ),
    ],
    glosses: &[
        ("NYI", "the compiler does not implement this"),
        ("blacklisted", "it was given up too often"),
        ("leaving loop in root trace", "the loop ended while it was traced"),
        ("inner loop in root trace", "the inner loop has to be compiled first"),
        ("loop unroll limit reached", "the types change in each iteration"),
    ],
    ..Runtime::PLAIN
};

pub fn is_trace(name: &str) -> bool {
    start_of_trace(name).is_some()
}

/// The position at which a trace starts: `sums.lua:7`.
fn start_of_trace(name: &str) -> Option<&str> {
    let (_number, rest) = name.strip_prefix("TRACE_")?.split_once("::")?;
    let parent = rest.find(" from TRACE_").or_else(|| rest.find(" after TRACE_"));
    Some(&rest[..parent.unwrap_or(rest.len())])
}
