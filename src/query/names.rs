//! What a name on the command line selects.

use super::View;
use crate::model::{EventId, FunctionId, Profile, Symbol, SymbolId};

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

/// Whether `name` is the symbol's name, its signature, its name in its file, or its name with the
/// suffix that marks a clone there, as in `scan.cold`.
pub fn is_named(symbol: &Symbol, name: &str) -> bool {
    let linkage = symbol.linkage_name.as_deref();
    let suffix = linkage.and_then(|linkage| Some(&linkage[linkage.find('.')?..]));
    *symbol.name == *name
        || [symbol.signature.as_deref(), linkage].contains(&Some(name))
        || suffix.is_some() && name.strip_prefix(&*symbol.name) == suffix
}

/// Every function called exactly `name`, the hottest first.
pub fn functions_named(view: &View, name: &str) -> Vec<FunctionId> {
    let named = view.profile().symbols.iter().filter(|(_, symbol)| is_named(symbol, name));
    view.tally().hottest_first(named.flat_map(|(id, _)| view.functions_of(id)).copied().collect())
}

/// The functions of the hottest name that contains `part`. Signatures count only if no name has it.
pub fn functions_containing(view: &View, part: &str) -> NameMatches {
    let symbols = &view.profile().symbols;
    let texts: [fn(&Symbol) -> &str; 2] =
        [|symbol| &symbol.name, |symbol| symbol.signature.as_deref().unwrap_or_default()];
    for text in texts {
        let mut others =
            Vec::from_iter(symbols.ids().filter(|&id| text(&symbols[id]).contains(part)));
        others.sort_by_key(|&id| std::cmp::Reverse(view.tally().symbols[id]));
        if let Some(hottest) = others.first().map(|&id| text(&symbols[id])) {
            others.retain(|&id| text(&symbols[id]) != hottest);
            return NameMatches { functions: functions_named(view, hottest), others };
        }
    }
    NameMatches::default()
}
