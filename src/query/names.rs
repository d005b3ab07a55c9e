//! What a name on the command line selects.

use super::Tally;
use crate::model::{EventId, FunctionId, Profile, SymbolId};

/// The event to show when the user names none. A code file has no events, and gets an id that
/// selects no samples.
pub fn first_sampled_event(profile: &Profile) -> EventId {
    let sampled = profile.events.iter().find(|(_, event)| !event.samples.is_empty());
    sampled.map_or_else(EventId::default, |(id, _)| id)
}

/// The event called `name`, or else the first one, preferably with samples, that has `name` as a
/// part: `cycles` finds `cycles:ppp` and `cpu_core/cycles/u`.
pub fn find_event(profile: &Profile, name: &str) -> Option<EventId> {
    let exact = |event: &str| event.eq_ignore_ascii_case(name);
    let candidates = (profile.events.iter())
        .filter(|(_, event)| exact(&event.name) || event.name.split([':', '/']).any(exact));
    let best = candidates.min_by_key(|(_, event)| (!exact(&event.name), event.samples.is_empty()));
    best.map(|(id, _)| id)
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Found {
    /// The hottest first.
    pub functions: Vec<FunctionId>,
    /// Other names that contain the given one, the hottest first.
    pub others: Vec<SymbolId>,
}

/// Every function called exactly `name`. Failing that, those of the hottest name that contains it.
pub fn find_functions(profile: &Profile, tally: &Tally, name: &str) -> Found {
    let name_of = |symbol: SymbolId| &*profile.symbols[symbol].name;
    let called = |name: &str| {
        let functions = profile.functions.iter().filter(|(_, f)| name_of(f.symbol) == name);
        tally.hottest_first(functions.map(|(id, _)| id).collect())
    };
    let functions = called(name);
    if !functions.is_empty() {
        return Found { functions, others: Vec::new() };
    }
    let mut others: Vec<_> =
        profile.symbols.ids().filter(|&id| name_of(id).contains(name)).collect();
    others.sort_by_key(|&id| std::cmp::Reverse(tally.symbols[id]));
    let Some(hottest) = others.first().copied().map(name_of) else { return Found::default() };
    others.retain(|&id| name_of(id) != hottest);
    Found { functions: called(hottest), others }
}
