//! LuaJIT. It compiles traces, and numbers them: `TRACE_3::sums.lua:7`.

use super::Runtime;

pub(super) const RUNTIME: Runtime =
    Runtime { counter_prefixes: &["TRACE_", "TRACE-"], ..Runtime::PLAIN };
