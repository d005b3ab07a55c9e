//! The time that a function's calls may have taken although the call chains do not show it.
//!
//! A chain that skips a caller also skips the call that it was making. Either the caller is marked
//! as missing, or it is named, but has several calls that could be the one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Disassembly;
use crate::isa::Flow;
use crate::model::{FunctionId, Site};
use crate::query::{Calls, View, Weight};

/// For each call instruction, the most that its callees may have taken beyond what `calls` has.
pub(super) fn uncounted_callees(
    view: &View,
    code: &Disassembly,
    calls: &Calls,
) -> FxHashMap<usize, Weight> {
    // The calls by the name of their callee. Indirect calls have none.
    let mut by_callee = FxHashMap::<Option<&str>, Vec<usize>>::default();
    for (index, instruction) in code.instructions.iter().enumerate() {
        if instruction.flow == Flow::Call {
            let callee = code.callee(index).map(without_version);
            by_callee.entry(callee).or_default().push(index);
        }
    }
    let mut uncounted = FxHashMap::<usize, Weight>::default();
    if by_callee.is_empty() {
        return uncounted;
    }
    let profile = view.profile();
    let calls_of = |callee: Option<&str>| by_callee.get(&callee).cloned().unwrap_or_default();
    let direct = |callee: FunctionId| {
        calls_of(Some(without_version(&profile.symbols[profile.functions[callee].symbol].name)))
    };
    let mut add = |indices: Vec<usize>, weight| {
        indices.into_iter().for_each(|index| *uncounted.entry(index).or_default() += weight);
    };
    for call in calls.outgoing.iter().filter(|call| call.site.offset == Site::UNKNOWN_CALL) {
        let direct = direct(call.callee);
        // A callee that no call names was reached by way of a tail call or an IFUNC.
        let all = || by_callee.values().flatten().copied().collect();
        add(if direct.is_empty() { all() } else { [direct, calls_of(None)].concat() }, call.weight);
    }
    // An indirect call is suspected only below a call that is known to lead to this function.
    let callers = FxHashSet::from_iter(calls.incoming.iter().map(|call| call.site));
    for call in view.skipped_calls() {
        add(direct(call.callee), call.weight);
        if callers.contains(&call.site) {
            add(calls_of(None), call.weight);
        }
    }
    uncounted
}

/// `malloc` for `malloc@plt` and `malloc@@GLIBC_2.2.5`.
fn without_version(name: &str) -> &str {
    name.split('@').next().unwrap_or(name)
}
