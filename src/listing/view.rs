//! One event of a recording, seen through one filter. What is derived from it is computed when it
//! is first asked for, by whichever thread asks.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::ingest::Recording;
use crate::model::{EventId, FunctionId, Profile, SiteId, SymbolId, Time};
use crate::query::{self, Branches, CallTree, Filter, Scope, Tally, WeighedTree, Weight};
use crate::store::{Lists, Table};

pub struct View {
    pub event: EventId,
    pub filter: Filter,
    /// Whether inlined functions are frames of the call tree.
    pub inlined: bool,
    shared: Arc<Shared>,
    tallies: Table<EventId, OnceLock<Tally>>,
    any_code: Filter,
    tree: OnceLock<Arc<WeighedTree>>,
    filtered_tree: OnceLock<Arc<WeighedTree>>,
    branches: OnceLock<FxHashMap<FunctionId, Branches>>,
}

/// What all views of a recording have in common.
struct Shared {
    recording: Recording,
    sampled_sites: OnceLock<Lists<FunctionId, SiteId>>,
    functions: OnceLock<Lists<SymbolId, FunctionId>>,
    /// Without and with inlined frames.
    trees: [OnceLock<Arc<CallTree>>; 2],
    span: OnceLock<(Time, Time)>,
}

impl View {
    /// The first event that has samples, unfiltered.
    pub fn new(recording: Recording) -> Self {
        let event = query::first_sampled_event(&recording.profile);
        let shared = Shared {
            recording,
            sampled_sites: OnceLock::new(),
            functions: OnceLock::new(),
            trees: Default::default(),
            span: OnceLock::new(),
        };
        Self::of(Arc::new(shared), event, Filter::default(), false)
    }

    /// Another view of the same recording.
    pub fn with(&self, event: EventId, filter: Filter, inlined: bool) -> Self {
        Self::of(self.shared.clone(), event, filter, inlined)
    }

    fn of(shared: Arc<Shared>, event: EventId, filter: Filter, inlined: bool) -> Self {
        // A code file has no events, and is viewed through an empty one.
        let events = shared.recording.profile.events.len().max(1);
        let tallies = (0..events).map(|_| OnceLock::new()).collect();
        Self {
            event,
            any_code: filter.of_any_code(),
            filter,
            inlined,
            shared,
            tallies,
            tree: OnceLock::new(),
            filtered_tree: OnceLock::new(),
            branches: OnceLock::new(),
        }
    }

    pub fn recording(&self) -> &Recording {
        &self.shared.recording
    }

    pub fn profile(&self) -> &Profile {
        &self.recording().profile
    }

    /// Whether this is a file of code, and no recording.
    pub fn is_code_only(&self) -> bool {
        self.profile().events.is_empty()
    }

    pub fn event_name(&self) -> &str {
        if self.is_code_only() { "" } else { &self.profile().events[self.event].name }
    }

    pub fn has_branch_records(&self) -> bool {
        !self.is_code_only() && self.profile().events[self.event].samples.has_branches()
    }

    pub fn sampled_events(&self) -> Vec<EventId> {
        let sampled = self.profile().events.iter().filter(|(_, event)| !event.samples.is_empty());
        sampled.map(|(id, _)| id).collect()
    }

    /// The view's own event and then, if `all`, the others that have samples.
    pub fn events_side_by_side(&self, all: bool) -> Vec<EventId> {
        let others = self.sampled_events().into_iter().filter(|&event| all && event != self.event);
        std::iter::once(self.event).chain(others).collect()
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope::new(self.profile(), self.event, &self.filter)
    }

    /// As in perf, a filter on objects or symbols chooses rows, and their totals keep what they call elsewhere.
    pub fn scope_of_calls(&self) -> Scope<'_> {
        Scope::new(self.profile(), self.event, &self.any_code)
    }

    pub fn tally(&self) -> &Tally {
        self.tally_of(self.event)
    }

    pub fn tally_of(&self, event: EventId) -> &Tally {
        self.tallies[event]
            .get_or_init(|| Tally::new(&Scope::new(self.profile(), event, &self.filter)))
    }

    /// What 100% is: the samples that pass the filter if `relative`, and otherwise also those that it hides.
    pub fn whole(&self, event: EventId, relative: bool) -> Weight {
        let tally = self.tally_of(event);
        if relative { tally.selected } else { tally.base }
    }

    /// The calls of [`Self::scope_of_calls`].
    pub fn tree(&self) -> &Arc<WeighedTree> {
        self.tree.get_or_init(|| self.weigh_tree(&self.scope_of_calls()))
    }

    /// The paths to the samples that pass the whole filter.
    pub fn filtered_tree(&self) -> &Arc<WeighedTree> {
        if self.filter == self.any_code {
            return self.tree();
        }
        self.filtered_tree.get_or_init(|| self.weigh_tree(&self.scope()))
    }

    fn weigh_tree(&self, scope: &Scope) -> Arc<WeighedTree> {
        let tree = self.shared.trees[usize::from(self.inlined)].get_or_init(|| {
            let inlined_at = |site| self.recording().inlined_at(site);
            Arc::new(CallTree::new(self.profile(), self.inlined.then_some(&inlined_at)))
        });
        Arc::new(WeighedTree::new(tree.clone(), scope))
    }

    /// The times of the recording's first and last sample.
    pub fn span(&self) -> (Time, Time) {
        *self.shared.span.get_or_init(|| query::time_span(self.profile()))
    }

    /// The functions that share a name, in the order in which they were loaded.
    pub fn functions_of(&self, symbol: SymbolId) -> Vec<FunctionId> {
        let functions = &self.profile().functions;
        let by_symbol = || {
            Lists::new(self.profile().symbols.len(), || {
                functions.iter().map(|(id, f)| (f.symbol, id))
            })
        };
        let mut named = self.shared.functions.get_or_init(by_symbol)[symbol].to_vec();
        named.sort_by_key(|&id| (functions[id].loaded, functions[id].address));
        named
    }

    pub(super) fn sampled_sites(&self, function: FunctionId) -> &[SiteId] {
        &self.shared.sampled_sites.get_or_init(|| query::sampled_sites(self.profile()))[function]
    }

    pub(super) fn branches(&self, function: FunctionId) -> Option<&Branches> {
        self.branches.get_or_init(|| Branches::by_function(&self.scope())).get(&function)
    }
}
