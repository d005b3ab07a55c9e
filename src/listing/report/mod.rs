//! The symbol list: which rows it has, and in which order.

mod lines;

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

pub use lines::Branching;

use super::{View, count};
use crate::model::{EventId, Object, SymbolId};
use crate::query::{self, Group, Key, Part, Weight};
use crate::store::Table;
use crate::work::parallel;

/// Which rows and columns a report has.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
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

impl Default for Shape {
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

impl Shape {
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
    pub shape: Shape,
    pub entries: Vec<Entry>,
    /// Whether there is a column of totals.
    pub has_totals: bool,
    other_events: Vec<EventId>,
    function_counts: Table<SymbolId, u32>,
    /// The weight that fills a bar.
    peak: Weight,
    samples_width: usize,
    period_width: usize,
    object_width: usize,
    thread_width: usize,
}

impl Report {
    pub fn new(view: Arc<View>, shape: Shape) -> Self {
        let profile = view.profile();
        let has_totals = shape.totals && shape.is_by_code() && profile.stacks.has_calls();
        let needs_tree = has_totals && shape.is_by_symbol();
        let (_, tally) = parallel::join(|| needs_tree.then(|| view.tree()), || view.tally());
        let other_events =
            view.events_side_by_side(shape.all_events && shape.is_by_symbol()).split_off(1);
        let mut function_counts = Table::filled(0, profile.symbols.len());
        profile.functions.values().for_each(|function| function_counts[function.symbol] += 1);
        let mut report = Self {
            entries: Vec::new(),
            has_totals,
            other_events,
            function_counts,
            peak: Weight::default(),
            samples_width: count(tally.selected.samples).len().max("Samples".len()),
            period_width: count(tally.selected.period).len().max("Period".len()),
            object_width: 0,
            thread_width: profile
                .threads
                .values()
                .map(|t| t.name.width())
                .max()
                .unwrap_or(0)
                .clamp(7, 16),
            shape,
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
            Entry {
                key,
                own: weight,
                total: symbol.map_or(weight, |s| view.tree().symbol_totals[s]),
            }
        };
        let mut entries: Vec<_> = if self.shape.is_by_symbol() {
            let shown = |entry: &Entry| {
                view.is_code_only()
                    || !entry.total.is_zero()
                    || self.others(entry).any(|(w, _)| !w.is_zero())
            };
            view.tally().by_symbol(profile).map(entry).filter(shown).collect()
        } else {
            self.groups()
        };
        entries.retain(|e| {
            e.key.object.is_none_or(|id| view.filter.admits(profile, id, e.key.symbol))
        });
        entries.retain(|e| {
            view.is_code_only() || self.ranked(e).percent_of(self.whole()) >= self.shape.limit
        });

        let name = |entry: &Entry| entry.key.symbol.map(|symbol| &profile.symbols[symbol].name);
        let object = |entry: &Entry| entry.key.object.map(|object| &profile.objects[object].name);
        let heat = |e: &Entry| Reverse((self.ranked(e), e.own, e.total));
        parallel::sort_by(&mut entries, |a, b| {
            let first = match self.shape.order {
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

    fn groups(&self) -> Vec<Entry> {
        let (view, parts) = (&self.view, &self.shape.parts);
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
        let mut weights = Table::filled(None, objects.len());
        for (entry, object) in self.entries.iter().filter_map(|e| Some((e, e.key.object?))) {
            *weights[object].get_or_insert(Weight::default()) += entry.total;
        }
        let unlimited = self.shape.full_paths || !self.shape.parts.contains(&Part::Symbol);
        let width = |(id, weight): (_, &Option<Weight>)| {
            let matters = (*weight)?.percent_of(self.view.tally().selected) >= 1.0;
            let limit = if unlimited {
                usize::MAX
            } else if matters {
                24
            } else {
                12
            };
            Some(self.object_name(&objects[id]).width().min(limit))
        };
        weights.iter().filter_map(width).max().unwrap_or(0).max("Object".len())
    }

    fn object_name<'a>(&self, object: &'a Object) -> &'a str {
        if self.shape.full_paths { &object.path } else { &object.name }
    }

    /// The weight that orders the rows and fills the bars.
    fn ranked(&self, entry: &Entry) -> Weight {
        if self.shape.order == Order::Total { entry.total } else { entry.own }
    }

    /// The entry's weight in each of the other events, and what 100% is there.
    fn others(&self, entry: &Entry) -> impl Iterator<Item = (Weight, Weight)> {
        let of = move |symbol| {
            let whole = |event| self.view.whole(event, self.shape.relative);
            self.other_events
                .iter()
                .map(move |&e| (self.view.tally_of(e).symbols[symbol], whole(e)))
        };
        entry.key.symbol.into_iter().flat_map(of)
    }

    pub fn whole(&self) -> Weight {
        self.view.whole(self.view.event, self.shape.relative)
    }

    /// Whether its entries have callers and callees to show.
    pub fn has_paths(&self) -> bool {
        self.shape.is_by_symbol() && (self.view.profile().stacks.has_calls() || self.view.inlined)
    }

    /// How many functions share the name.
    pub fn function_count(&self, symbol: SymbolId) -> u32 {
        self.function_counts[symbol]
    }
}
