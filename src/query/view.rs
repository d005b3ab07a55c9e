//! One event of a recording, seen through one filter. The view computes each result when it is
//! first needed, on the thread that needs it, and caches it.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::Call;
use super::skipped::skipped_calls;
use super::totals::{self, Ancestors};
use super::tree::{Positions, SiteRole};
use super::{
    CallTree, CalleeTime, CompiledFilter, Filter, FrameKey, FunctionBranches, Label, LabelKind,
    Labels, MemorySample, Scope, SelfTime, SiteSelfTime, WeighedTree, Weight, WeightTable,
    accesses, names, sites, timeline,
};
use crate::ingest::Recording;
use crate::model::{
    Event, EventId, FunctionId, ObjectId, Offset, OwnCode, Profile, Site, SiteId, SymbolId, Time,
};
use crate::runtimes::tier;
use crate::store::{Lists, Table};

pub struct View {
    /// This is `None` for a file of code, which has no events.
    pub event: Option<EventId>,
    pub filter: Filter,
    /// Whether inlined functions are frames of the call tree.
    pub inlined: bool,
    /// The rule by which samples are charged to the user's own code, if they are.
    own_code: Option<Arc<OwnCode>>,
    recorded: Arc<RecordingCache>,
    filtered: Arc<FilterCache>,
    tree: OnceLock<Arc<WeighedTree>>,
    filtered_tree: OnceLock<Arc<WeighedTree>>,
    totals: OnceLock<WeightTable<SymbolId>>,
    skipped_calls: OnceLock<Vec<Call>>,
    callee_time: OnceLock<CalleeTime>,
    branches: OnceLock<FxHashMap<FunctionId, FunctionBranches>>,
    memory_samples: OnceLock<FxHashMap<FunctionId, Vec<MemorySample>>>,
}

/// The results that all views of a recording share.
struct RecordingCache {
    recording: Recording,
    sampled_events: Vec<EventId>,
    no_samples: (SelfTime, SiteSelfTime),
    sampled_sites: OnceLock<Lists<FunctionId, SiteId>>,
    functions: OnceLock<Lists<SymbolId, FunctionId>>,
    ancestors: OnceLock<Ancestors>,
    /// The call trees without and with inlined frames.
    trees: [OnceLock<Arc<CallTree>>; 2],
    /// The labels of each [`LabelKind`].
    labels: [OnceLock<Labels>; 4],
    tiers: OnceLock<FxHashMap<(ObjectId, String), Vec<SymbolId>>>,
    span: OnceLock<(Time, Time)>,
    /// The same recording, charged to the user's own code. The rule is the same for a whole run.
    charged: OnceLock<Box<RecordingCache>>,
}

/// The results that the views of all events share, if they have the same filter.
struct FilterCache {
    compiled: OnceLock<CompiledFilter>,
    self_times: Table<EventId, (OnceLock<SelfTime>, OnceLock<SiteSelfTime>)>,
}

impl FilterCache {
    fn new(profile: &Profile) -> Arc<Self> {
        let self_times = profile.events.ids().map(|_| Default::default()).collect();
        Arc::new(Self { compiled: OnceLock::new(), self_times })
    }
}

impl RecordingCache {
    fn new(recording: Recording) -> Self {
        let sampled =
            recording.profile.events.iter().filter(|(_, event)| !event.samples.is_empty());
        Self {
            charged: OnceLock::new(),
            sampled_events: sampled.map(|(id, _)| id).collect(),
            no_samples: Default::default(),
            sampled_sites: OnceLock::new(),
            functions: OnceLock::new(),
            ancestors: OnceLock::new(),
            trees: Default::default(),
            labels: Default::default(),
            tiers: OnceLock::new(),
            span: OnceLock::new(),
            recording,
        }
    }
}

impl View {
    /// Makes a view of the default event, without a filter.
    pub fn new(recording: Recording) -> Self {
        let profile = &recording.profile;
        let event = names::default_event(profile);
        let filtered = FilterCache::new(profile);
        Self::of(
            Arc::new(RecordingCache::new(recording)),
            filtered,
            event,
            Filter::default(),
            false,
        )
    }

    /// Makes another view of the same recording.
    pub fn with(&self, event: Option<EventId>, filter: Filter, inlined: bool) -> Self {
        let filtered = if filter == self.filter {
            self.filtered.clone()
        } else {
            FilterCache::new(&self.recorded.recording.profile)
        };
        let view = Self::of(self.recorded.clone(), filtered, event, filter, inlined);
        Self { own_code: self.own_code.clone(), ..view }
    }

    /// Makes a view whose samples are charged to the user's own code by `rule`, or else are as recorded.
    pub fn with_own_code(&self, rule: Option<Arc<OwnCode>>) -> Self {
        let filtered = FilterCache::new(&self.recorded.recording.profile);
        let view = Self::of(
            self.recorded.clone(),
            filtered,
            self.event,
            self.filter.clone(),
            self.inlined,
        );
        Self { own_code: rule, ..view }
    }

    /// Makes a view of this recording with the choices of `other`, which is of another snapshot or load.
    pub fn like(&self, other: &Self, event: Option<EventId>) -> Self {
        self.with(event, other.filter.clone(), other.inlined).with_own_code(other.own_code.clone())
    }

    pub fn own_code(&self) -> Option<&OwnCode> {
        self.own_code.as_deref()
    }

    fn cache(&self) -> &RecordingCache {
        let Some(rule) = &self.own_code else { return &self.recorded };
        let charge = || RecordingCache::new(self.recorded.recording.charged_to_own_code(rule));
        self.recorded.charged.get_or_init(|| Box::new(charge()))
    }

    /// Makes a view of another event, with the same filter.
    pub fn of_event(&self, event: EventId) -> Self {
        self.with(Some(event), self.filter.clone(), self.inlined)
    }

    /// The same view without the filter's ranges of time.
    pub fn at_all_times(&self) -> Self {
        let mut filter = self.filter.clone();
        filter.clear(&super::Condition::Times(Vec::new()));
        self.with(self.event, filter, false)
    }

    fn of(
        recorded: Arc<RecordingCache>,
        filtered: Arc<FilterCache>,
        event: Option<EventId>,
        filter: Filter,
        inlined: bool,
    ) -> Self {
        Self {
            event,
            filter,
            inlined,
            own_code: None,
            recorded,
            filtered,
            tree: OnceLock::new(),
            filtered_tree: OnceLock::new(),
            totals: OnceLock::new(),
            skipped_calls: OnceLock::new(),
            callee_time: OnceLock::new(),
            branches: OnceLock::new(),
            memory_samples: OnceLock::new(),
        }
    }

    pub fn recording(&self) -> &Recording {
        &self.cache().recording
    }

    pub fn profile(&self) -> &Profile {
        &self.recording().profile
    }

    pub fn is_of_same_recording(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.recorded, &other.recorded) && self.own_code == other.own_code
    }

    pub fn event(&self) -> Option<&Event> {
        self.event.map(|id| &self.profile().events[id])
    }

    pub fn event_name(&self) -> &str {
        self.event().map_or("", |event| &event.name)
    }

    pub fn has_branch_records(&self) -> bool {
        self.event().is_some_and(|event| event.samples.has_branches())
    }

    pub fn sampled_events(&self) -> &[EventId] {
        &self.recorded.sampled_events
    }

    /// The events with samples, without the view's own.
    pub fn other_events(&self) -> impl Iterator<Item = EventId> {
        self.sampled_events().iter().copied().filter(|&event| Some(event) != self.event)
    }

    pub fn scope(&self) -> Scope<'_> {
        self.scope_of(self.event)
    }

    fn scope_of(&self, event: Option<EventId>) -> Scope<'_> {
        let compiled = self
            .filtered
            .compiled
            .get_or_init(|| CompiledFilter::new(self.profile(), &self.filter));
        Scope::new(self.profile(), event, compiled)
    }

    /// The scope for total times. As in perf, a filter on objects or symbols only chooses the rows,
    /// and a total still includes the callees that the filter hides.
    pub fn scope_of_calls(&self) -> Scope<'_> {
        self.scope().of_any_code()
    }

    /// The self time of each function and symbol.
    pub fn self_time(&self) -> &SelfTime {
        self.event.map_or(&self.cache().no_samples.0, |event| self.self_time_of(event))
    }

    pub fn self_time_of(&self, event: EventId) -> &SelfTime {
        let (functions, sites) = &self.filtered.self_times[event];
        functions.get_or_init(|| SelfTime::new(&self.scope_of(Some(event)), sites.get()))
    }

    /// The self time of each site.
    pub fn site_weights(&self) -> &WeightTable<SiteId> {
        let of = |event| {
            self.filtered.self_times[event].1.get_or_init(|| SiteSelfTime::new(&self.scope()))
        };
        &self.event.map_or(&self.cache().no_samples.1, of).sites
    }

    /// Computes the [`Self::site_weights`], and from them the [`Self::self_time`]. For a caller that
    /// needs both, this saves a pass over the samples.
    pub fn weigh_sites_and_functions(&self) {
        self.site_weights();
        self.self_time();
    }

    /// Every site that has samples, in order of function and offset.
    pub fn sites_in_order(&self) -> Vec<(FunctionId, Offset, Weight)> {
        let sites = &self.profile().sites;
        let located = |(id, weight)| (sites[id].function, sites[id].offset, weight);
        let mut sites: Vec<_> = self.site_weights().sampled().map(located).collect();
        sites.sort_unstable();
        sites
    }

    /// The weight that counts as 100%; see [`SelfTime::whole`].
    pub fn whole(&self, relative: bool) -> Weight {
        self.self_time().whole(relative)
    }

    /// The calls around each `[missing caller]`: the call above it, and the function below it.
    pub fn skipped_calls(&self) -> &[Call] {
        self.skipped_calls.get_or_init(|| skipped_calls(&self.scope_of_calls()))
    }

    pub fn callee_time(&self) -> &CalleeTime {
        self.callee_time.get_or_init(|| CalleeTime::new(&self.scope_of_calls()))
    }

    /// The call tree of [`Self::scope_of_calls`].
    pub fn tree(&self) -> &Arc<WeighedTree> {
        self.tree.get_or_init(|| self.weigh_tree(&self.scope_of_calls()))
    }

    /// The call tree of the samples that pass the whole filter.
    pub fn filtered_tree(&self) -> &Arc<WeighedTree> {
        if !self.filter.is_on_code() {
            return self.tree();
        }
        self.filtered_tree.get_or_init(|| self.weigh_tree(&self.scope()))
    }

    /// For each symbol, the samples of [`Self::scope_of_calls`] that have it anywhere in their path.
    pub fn totals(&self) -> &WeightTable<SymbolId> {
        self.totals.get_or_init(|| {
            let profile = self.profile();
            let scope = self.scope_of_calls();
            if scope.has_few_samples_for(profile.stacks.len()) {
                let mut paths = Vec::new();
                scope.for_each(|_, sample| {
                    let sites = profile.stacks.callers(sample.stack).chain([sample.site]);
                    paths.push((
                        sites.map(|site| profile.symbol_of(site)),
                        Weight::one(sample.period),
                    ));
                });
                return totals::walk_paths(paths).collect();
            }
            let ancestors = self.cache().ancestors.get_or_init(|| Ancestors::new(profile));
            if self.filter.is_on_code() {
                ancestors.totals(&scope, &SelfTime::new(&scope, None).symbols)
            } else {
                ancestors.totals(&scope, &self.self_time().symbols)
            }
        })
    }

    /// Like [`Self::tree`], but frames are told apart by `step`.
    pub fn tree_by(&self, step: FrameKey) -> Arc<WeighedTree> {
        let profile = self.profile();
        // As in perf, a caller's address is the one that the call returns to.
        let address = |site, role: SiteRole| match profile.sites[site].offset {
            Site::UNKNOWN_CALL => "+?".into(),
            offset => {
                format!("+{:#x}", u64::from(offset.0) + u64::from(role == SiteRole::Caller)).into()
            }
        };
        let line = |site, _| {
            let lines = self.labels(LabelKind::Line);
            let own = lines.at(site).last().filter(|&&id| matches!(lines.get(id), Label::Line(..)));
            own.map_or_else(|| "".into(), |&id| lines.text(id).into())
        };
        let tree = match step {
            FrameKey::Function => return self.tree().clone(),
            FrameKey::Address => self.build_tree(Some(&address)),
            FrameKey::Line => self.build_tree(Some(&line)),
        };
        Arc::new(WeighedTree::new(tree, &self.scope_of_calls()))
    }

    fn weigh_tree(&self, scope: &Scope) -> Arc<WeighedTree> {
        let tree = &self.cache().trees[usize::from(self.inlined)];
        Arc::new(WeighedTree::new(tree.get_or_init(|| self.build_tree(None)).clone(), scope))
    }

    fn build_tree(&self, positions: Option<Positions>) -> Arc<CallTree> {
        let inlined_at = |site| self.recording().inlined_at(site);
        Arc::new(CallTree::new(self.profile(), self.inlined.then_some(&inlined_at), positions))
    }

    /// Every kind but [`LabelKind::AnyTier`] reads the line tables of all functions.
    pub fn labels(&self, kind: LabelKind) -> &Labels {
        self.cache().labels[kind as usize].get_or_init(|| Labels::new(self.recording(), kind))
    }

    /// The symbols that a JIT's tiers made of the same source function, `symbol` included. The list
    /// is empty if the name shows no tier.
    pub fn tiers_of(&self, symbol: SymbolId) -> &[SymbolId] {
        let symbols = &self.profile().symbols;
        let family = |id: SymbolId| Some((symbols[id].object, tier(&symbols[id].name)?.0));
        let index = || {
            let mut families = FxHashMap::<_, Vec<_>>::default();
            for (id, family) in symbols.ids().filter_map(|id| Some((id, family(id)?))) {
                families.entry(family).or_default().push(id);
            }
            families
        };
        family(symbol).map_or(&[], |family| &self.cache().tiers.get_or_init(index)[&family])
    }

    /// The times of the recording's first and last sample.
    pub fn span(&self) -> (Time, Time) {
        *self.cache().span.get_or_init(|| timeline::time_span(self.profile()))
    }

    /// The functions that share a symbol, in the order in which they were loaded.
    pub fn functions_of(&self, symbol: SymbolId) -> &[FunctionId] {
        &self.cache().functions.get_or_init(|| sites::functions_by_symbol(self.profile()))[symbol]
    }

    /// The function's index in [`Self::functions_of`] its symbol.
    pub fn position_among_siblings(&self, function: FunctionId) -> usize {
        let order = |id| sites::load_order(self.profile(), id);
        let siblings = self.functions_of(self.profile().functions[function].symbol);
        siblings.partition_point(|&id| order(id) < order(function))
    }

    /// The function's sites that have samples, whatever the event and the filter.
    pub fn sampled_sites(&self, function: FunctionId) -> &[SiteId] {
        &self.cache().sampled_sites.get_or_init(|| sites::sampled_sites(self))[function]
    }

    /// The function's memory samples.
    pub fn memory_samples(&self, function: FunctionId) -> &[MemorySample] {
        let all = self.memory_samples.get_or_init(|| accesses::by_function(&self.scope()));
        all.get(&function).map_or(&[], Vec::as_slice)
    }

    pub fn branches(&self, function: FunctionId) -> Option<&FunctionBranches> {
        self.branches.get_or_init(|| FunctionBranches::by_function(&self.scope())).get(&function)
    }
}
