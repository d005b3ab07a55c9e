//! What a name on the command line selects.

use super::Tally;
use crate::model::{EventId, FunctionId, Profile, SymbolId};

/// The event to show when the user names none: the first that has samples.
pub(super) fn default_event(profile: &Profile) -> Option<EventId> {
    let first = profile.events.ids().min_by_key(|&id| profile.events[id].samples.is_empty())?;
    Some(busiest_kind_of_core(profile, first))
}

/// The event called `name`, or else the first one, preferably with samples, that has `name` as a
/// part: `cycles` finds `cycles:ppp` and `cpu_core/cycles/u`.
pub fn find_event(profile: &Profile, name: &str) -> Option<EventId> {
    let exact = |event: &str| event.eq_ignore_ascii_case(name);
    let candidates = (profile.events.iter())
        .filter(|(_, event)| exact(&event.name) || event.name.split([':', '/']).any(exact));
    let (best, event) =
        candidates.min_by_key(|(_, event)| (!exact(&event.name), event.samples.is_empty()))?;
    let names_its_core = exact(&event.name) || event.name.split('/').next().is_some_and(exact);
    Some(if names_its_core { best } else { busiest_kind_of_core(profile, best) })
}

/// `event` and its twins. A hybrid processor has one for each kind of core, such as
/// `cpu_atom/cycles/P` and `cpu_core/cycles/P`.
pub fn on_each_kind_of_core(profile: &Profile, event: EventId) -> impl Iterator<Item = EventId> {
    let split = |id: EventId| profile.events[id].name.split_once('/');
    let is_twin =
        move |id| split(id).zip(split(event)).is_some_and(|(a, b)| a.0 != b.0 && a.1 == b.1);
    profile.events.ids().filter(move |&id| id == event || is_twin(id))
}

fn busiest_kind_of_core(profile: &Profile, event: EventId) -> EventId {
    let fewer = |&id: &EventId| std::cmp::Reverse(profile.events[id].samples.len());
    on_each_kind_of_core(profile, event).min_by_key(fewer).unwrap_or(event)
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct NameMatches {
    /// The hottest first.
    pub functions: Vec<FunctionId>,
    /// Other names that contain the given one, the hottest first.
    pub others: Vec<SymbolId>,
}

/// Every function called exactly `name`. Failing that, those of the hottest name that contains it.
pub fn find_functions(profile: &Profile, tally: &Tally, name: &str) -> NameMatches {
    let name_of = |symbol: SymbolId| &*profile.symbols[symbol].name;
    let called = |name: &str| {
        let functions = profile.functions.iter().filter(|(_, f)| name_of(f.symbol) == name);
        tally.hottest_first(functions.map(|(id, _)| id).collect())
    };
    let functions = called(name);
    if !functions.is_empty() {
        return NameMatches { functions, others: Vec::new() };
    }
    let mut others: Vec<_> =
        profile.symbols.ids().filter(|&id| name_of(id).contains(name)).collect();
    others.sort_by_key(|&id| std::cmp::Reverse(tally.symbols[id]));
    let Some(hottest) = others.first().copied().map(name_of) else { return NameMatches::default() };
    others.retain(|&id| name_of(id) != hottest);
    NameMatches { functions: called(hottest), others }
}
