//! What a name on the command line selects.

use super::View;
use crate::model::{EventId, FunctionId, Profile, Symbol, SymbolId};
use crate::runtimes::source_name;
use crate::store::SharedSort;

/// The event to show when the user names none: the first that has samples.
pub(super) fn default_event(profile: &Profile) -> Option<EventId> {
    let first = profile.events.ids().min_by_key(|&id| profile.events[id].samples.is_empty())?;
    Some(busiest_kind_of_core(profile, first))
}

/// The event called `name`. If there is none, `name` may be a part of an event's name: `cycles`
/// finds `cycles:ppp` and `cpu_core/cycles/u`. An event with samples is preferred.
pub fn find_event(profile: &Profile, name: &str) -> Option<EventId> {
    let exact = |event: &str| event.eq_ignore_ascii_case(name);
    let candidates = (profile.events.iter())
        .filter(|(_, event)| exact(&event.name) || event.name.split([':', '/']).any(exact));
    let (best, event) =
        candidates.min_by_key(|(_, event)| (!exact(&event.name), event.samples.is_empty()))?;
    let names_its_core = exact(&event.name) || event.name.split('/').next().is_some_and(exact);
    Some(if names_its_core { best } else { busiest_kind_of_core(profile, best) })
}

/// The same event on each kind of core of a hybrid processor, `event` included: for example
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
    /// The functions of the best match, the hottest first.
    pub functions: Vec<FunctionId>,
    pub fit: NameFit,
    /// The other symbols that match, from the best to the worst.
    pub others: Vec<SymbolId>,
}

/// How well a name fits what the user typed. The examples are for `norm`, and the best comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameFit {
    /// Only the tier, the location or the parameters are left out: `JS:*norm a.js:1:14`.
    Whole,
    /// The scope or the template's arguments are left out too: `Vec.norm(int)`, `geo::norm<float>`.
    Unqualified,
    /// The text is only a part of the name: `denormalise`.
    #[default]
    Substring,
}

impl NameFit {
    pub fn of(name: &str, typed: &str) -> Option<Self> {
        if !name.contains(typed) {
            return None;
        }
        let name = source_name(name);
        // A C++ module and a symbol's version follow an `@`. A PLT stub is not the function itself.
        let before_at = name.rsplit_once('@').filter(|&(_, after)| after != "plt");
        let unqualified = before_at.map_or(name, |(before, _)| before.trim_end_matches('@'));
        let is_last_part = |name: &str| {
            name.strip_suffix(typed)
                .is_some_and(|scope| scope.is_empty() || scope.ends_with([':', '.']))
        };
        Some(if name == typed {
            Self::Whole
        } else if [name, unqualified, without_template_arguments(name)]
            .into_iter()
            .any(is_last_part)
        {
            Self::Unqualified
        } else {
            Self::Substring
        })
    }
}

/// `geo::norm` for `geo::norm<float>`.
fn without_template_arguments(name: &str) -> &str {
    let mut depth = 0;
    for (at, character) in name.char_indices().rev() {
        depth += i32::from(character == '>') - i32::from(character == '<');
        if depth <= 0 {
            return if character == '<' { &name[..at] } else { name };
        }
    }
    name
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
    view.self_time()
        .hottest_first(named.flat_map(|(id, _)| view.functions_of(id)).copied().collect())
}

/// The functions of the name that `part` fits best, and of those the hottest. Signatures count only
/// if no name contains `part`.
pub fn functions_containing(view: &View, part: &str) -> NameMatches {
    let symbols = &view.profile().symbols;
    let texts: [fn(&Symbol) -> &str; 2] =
        [|symbol| &symbol.name, |symbol| symbol.signature.as_deref().unwrap_or_default()];
    for text in texts {
        let fitting = |id| Some((NameFit::of(text(&symbols[id]), part)?, id));
        let mut matches = Vec::from_iter(symbols.ids().filter_map(fitting));
        matches.shared_sort_by_key(|&(fit, id)| {
            (fit, std::cmp::Reverse(view.self_time().symbols[id]))
        });
        if let Some(&(fit, best)) = matches.first() {
            let name = text(&symbols[best]);
            let others = matches.into_iter().map(|(_, id)| id);
            let others = others.filter(|&id| text(&symbols[id]) != name).collect();
            return NameMatches { functions: functions_named(view, name), fit, others };
        }
    }
    NameMatches::default()
}
