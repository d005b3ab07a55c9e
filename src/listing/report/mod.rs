//! The symbol list: which rows it has, and in which order.

mod lines;

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

pub use lines::Branching;

use super::count;
use crate::model::{EventId, Object, SymbolId};
use crate::query::View;
use crate::query::{self, Group, Key, Part, Weight};
use crate::work::parallel;

/// Which rows and columns a report has.
#[derive(Clone, Debug, PartialEq)]
pub struct ReportOptions {
    /// What a row stands for. The symbol implies its object.
    pub parts: Vec<Part>,
    pub order: Order,
    /// Show inclusive time, and rows for the functions that were only seen as callers.
    pub totals: bool,
    pub all_events: bool,
    pub periods: bool,
    pub full_paths: bool,
    /// Percentages are shares of what passes the filter.
    pub relative: bool,
    /// Rows below this percentage are left out.
    pub limit: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Own,
    Total,
    Name,
    Object,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            parts: vec![Part::Symbol],
            order: Order::Own,
            totals: false,
            all_events: false,
            periods: false,
            full_paths: false,
            relative: false,
            limit: 0.0,
        }
    }
}

impl ReportOptions {
    /// Whether rows are told apart by their code, so that one may call another.
    fn is_by_code(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Symbol | Part::Object))
    }

    /// Whether each row is one whole symbol.
    pub fn is_by_symbol(&self) -> bool {
        let has = |part| self.parts.contains(&part);
        has(Part::Symbol)
            && self.parts.iter().all(|part| matches!(part, Part::Symbol | Part::Object))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: Key,
    pub own: Weight,
    pub total: Weight,
}

pub struct Report {
    pub view: Arc<View>,
    pub options: ReportOptions,
    pub entries: Vec<Entry>,
    /// Whether there is a column of totals.
    pub has_totals: bool,
    other_events: Vec<EventId>,
    /// The weight that fills a bar.
    peak: Weight,
    samples_width: usize,
    period_width: usize,
    object_width: usize,
    thread_width: usize,
}

impl Report {
    pub fn new(view: Arc<View>, options: ReportOptions) -> Self {
        let profile = view.profile();
        let has_totals = options.totals && options.is_by_code() && profile.stacks.has_calls();
        let needs_tree = has_totals && options.is_by_symbol();
        let (_, tally) = parallel::join(|| needs_tree.then(|| view.totals()), || view.tally());
        let side_by_side = options.all_events && options.is_by_symbol();
        let other_events = if side_by_side { view.other_events().collect() } else { Vec::new() };
        let threads = profile.threads.values().filter(|_| !options.is_by_symbol());
        let thread_width =
            threads.map(|thread| thread.name.width()).max().unwrap_or(0).clamp(7, 16);
        let mut report = Self {
            entries: Vec::new(),
            has_totals,
            other_events,
            peak: Weight::default(),
            samples_width: count(tally.selected.samples).len().max("Samples".len()),
            period_width: count(tally.selected.period).len().max("Period".len()),
            object_width: 0,
            thread_width,
            options,
            view,
        };
        report.entries = report.collect();
        report.peak =
            report.entries.iter().map(|entry| report.ranked(entry)).max().unwrap_or_default();
        report.object_width = report.fit_objects();
        report
    }

    fn collect(&self) -> Vec<Entry> {
        let (view, profile) = (&self.view, self.view.profile());
        let entry = |Group { key, weight }| {
            let symbol = key.symbol.filter(|_| self.has_totals);
            Entry { key, own: weight, total: symbol.map_or(weight, |s| view.totals()[s]) }
        };
        let mut entries: Vec<_> = if self.options.is_by_symbol() {
            let of_symbol =
                |id| Group { key: Key::of_symbol(profile, id), weight: view.tally().symbols[id] };
            self.symbols().into_iter().map(of_symbol).map(entry).collect()
        } else {
            self.groups()
        };
        entries.retain(|e| {
            e.key.object.is_none_or(|id| view.filter.admits(profile, id, e.key.symbol))
        });
        let limit = view.event.map_or(0.0, |_| self.options.limit);
        entries.retain(|e| self.ranked(e).percent_of(self.whole()) >= limit);

        let name = |entry: &Entry| entry.key.symbol.map(|symbol| &profile.symbols[symbol].name);
        let object = |entry: &Entry| entry.key.object.map(|object| &profile.objects[object].name);
        let heat = |e: &Entry| Reverse((self.ranked(e), e.own, e.total));
        parallel::sort_by(&mut entries, |a, b| {
            let first = match self.options.order {
                Order::Own | Order::Total => std::cmp::Ordering::Equal,
                Order::Name => name(a).cmp(&name(b)),
                Order::Object => object(a).cmp(&object(b)),
            };
            first
                .then_with(|| heat(a).cmp(&heat(b)))
                .then_with(|| (name(a), a.key).cmp(&(name(b), b.key)))
        });
        entries
    }

    /// Those that have samples in any column or, in a file of code, all.
    fn symbols(&self) -> Vec<SymbolId> {
        let view = &self.view;
        if view.event.is_none() {
            return view.profile().symbols.ids().collect();
        }
        let first = if self.has_totals { view.totals() } else { &view.tally().symbols };
        let others = self.other_events.iter().map(|&event| &view.tally_of(event).symbols);
        let sampled = others.chain([first]).flat_map(|weights| weights.sampled());
        let mut symbols: Vec<_> = sampled.map(|(id, _)| id).collect();
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }

    fn groups(&self) -> Vec<Entry> {
        let (view, parts) = (&self.view, &self.options.parts);
        let groups = query::group(&view.scope(), parts, None).into_iter();
        let mut totals = FxHashMap::default();
        if self.has_totals {
            totals = query::group_totals(&view.scope_of_calls(), parts);
        }
        let sampled = |Group { key, weight }| Entry {
            key,
            own: weight,
            total: totals.remove(&key).unwrap_or(weight),
        };
        let mut entries: Vec<_> = groups.map(sampled).collect();
        entries.extend(totals.into_iter().map(|(key, total)| Entry {
            key,
            own: Weight::default(),
            total,
        }));
        entries
    }

    /// A rare object with a long name must not take the room of every row's symbol.
    fn fit_objects(&self) -> usize {
        let objects = &self.view.profile().objects;
        let mut weights = FxHashMap::<_, Weight>::default();
        for (entry, object) in self.entries.iter().filter_map(|e| Some((e, e.key.object?))) {
            *weights.entry(object).or_default() += entry.total;
        }
        let unlimited = self.options.full_paths || !self.options.parts.contains(&Part::Symbol);
        let width = |(id, weight): (_, Weight)| {
            let matters = weight.percent_of(self.view.tally().selected) >= 1.0;
            let limit = if unlimited {
                usize::MAX
            } else if matters {
                24
            } else {
                12
            };
            self.object_name(&objects[id]).width().min(limit)
        };
        weights.into_iter().map(width).max().unwrap_or(0).max("Object".len())
    }

    fn object_name<'a>(&self, object: &'a Object) -> &'a str {
        if self.options.full_paths { &object.path } else { &object.name }
    }

    /// The weight that orders the rows and fills the bars.
    fn ranked(&self, entry: &Entry) -> Weight {
        if self.options.order == Order::Total { entry.total } else { entry.own }
    }

    /// The entry's weight in each of the other events, and what 100% is there.
    fn others(&self, entry: &Entry) -> impl Iterator<Item = (Weight, Weight)> {
        let of = move |symbol| {
            let whole = |event| self.view.tally_of(event).whole(self.options.relative);
            self.other_events
                .iter()
                .map(move |&e| (self.view.tally_of(e).symbols[symbol], whole(e)))
        };
        entry.key.symbol.into_iter().flat_map(of)
    }

    pub fn whole(&self) -> Weight {
        self.view.whole(self.options.relative)
    }

    /// Whether its entries have callers and callees to show.
    pub fn has_paths(&self) -> bool {
        self.options.is_by_symbol() && (self.view.profile().stacks.has_calls() || self.view.inlined)
    }

    /// How many functions share the name.
    pub fn function_count(&self, symbol: SymbolId) -> usize {
        self.view.functions_of(symbol).len()
    }
}
