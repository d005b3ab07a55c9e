//! The symbol list: which rows it has, and in which order.

mod fields;
mod hierarchy;
mod lines;
mod paths;

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

pub use fields::Field;
pub use lines::Branching;
pub use paths::{CallPaths, PathOptions, PathStyle, PathValue, fold};

use super::Columns;
use crate::model::{EventId, Object, SymbolId};
use crate::query::View;
use crate::query::{Group, Key, Label, Latency, SortKey, Weight};
use crate::words::base_name;
use crate::work::parallel;

#[derive(Clone, Debug, PartialEq)]
pub struct ReportOptions {
    /// The sort keys, which say what a row stands for. A symbol implies its object.
    pub parts: Vec<SortKey>,
    pub order: Order,
    /// Show inclusive time, and rows for the functions that were only seen as callers.
    pub totals: bool,
    pub all_events: bool,
    pub periods: bool,
    pub full_paths: bool,
    /// Sort by the number of samples, and not by the period.
    pub by_samples: bool,
    /// Show each row's share of the elapsed time, and sort by it.
    pub latency: bool,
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
            parts: vec![SortKey::Symbol],
            order: Order::Own,
            totals: false,
            all_events: false,
            periods: false,
            full_paths: false,
            by_samples: false,
            latency: false,
            relative: false,
            limit: 0.0,
        }
    }
}

impl ReportOptions {
    /// Whether rows are told apart by their code, so that one may call another.
    fn is_by_code(&self) -> bool {
        self.parts.iter().any(|part| part.is_of_code())
    }

    /// Whether each row is one whole symbol.
    pub fn is_by_symbol(&self) -> bool {
        let has = |part| self.parts.contains(&part);
        has(SortKey::Symbol)
            && self.parts.iter().all(|part| matches!(part, SortKey::Symbol | SortKey::Object))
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
    pub has_totals: bool,
    other_events: Vec<EventId>,
    /// The names of all entries in one string, and the position at which each ends.
    names: OnceLock<(String, Vec<usize>)>,
    /// The shares of the elapsed time, which are empty unless `options.latency` is set.
    latency: Latency,
    /// The weight that fills a bar.
    peak: Weight,
    columns: Columns<lines::Kind>,
}

impl Report {
    pub fn new(view: Arc<View>, options: ReportOptions) -> Self {
        let profile = view.profile();
        let has_totals = options.totals && options.is_by_code() && profile.stacks.has_calls();
        let needs_totals = has_totals && options.is_by_symbol();
        parallel::join(|| needs_totals.then(|| view.totals()), || view.self_time());
        let side_by_side = options.all_events && options.is_by_symbol();
        let other_events = if side_by_side { view.other_events().collect() } else { Vec::new() };

        let latency =
            options.latency.then(|| Latency::new(&view, &options.parts, options.relative));
        let mut report = Self {
            entries: Vec::new(),
            has_totals,
            other_events,
            names: OnceLock::new(),
            latency: latency.unwrap_or_default(),
            peak: Weight::default(),
            columns: Columns(Vec::new()),
            options,
            view,
        };
        report.entries = report.collect();
        report.peak =
            report.entries.iter().map(|entry| report.ranked(entry)).max().unwrap_or_default();
        report.columns = report.choose_columns();
        report
    }

    fn collect(&self) -> Vec<Entry> {
        let view = &self.view;
        let profile = self.view.profile();
        let of_symbol = |id| {
            let own = view.self_time().symbols[id];
            let total = if self.has_totals { view.totals()[id] } else { own };
            Entry { key: Key::of_symbol(profile, id), own, total }
        };
        let mut entries: Vec<_> = if self.options.is_by_symbol() {
            self.symbols().into_iter().map(of_symbol).collect()
        } else {
            self.groups()
        };
        entries.retain(|e| {
            e.key.object.is_none_or(|id| view.filter.admits(profile, id, e.key.symbol))
        });
        let limit = view.event.map_or(0.0, |_| self.options.limit);
        let whole = self.whole();
        entries.retain(|e| self.ranked(e).percent_of(whole) >= limit);

        let object = |entry: &Entry| entry.key.object.map(|object| &profile.objects[object].name);
        let first = |entry: &Entry| match self.options {
            ReportOptions { latency: true, .. } => self.latency.of(entry.key).period,
            ReportOptions { by_samples: true, .. } => self.ranked(entry).samples,
            _ => 0,
        };
        // The sort key is stored beside each row, so that most comparisons read no other memory.
        let second = |e: &Entry| if self.options.order == Order::Total { e.own } else { e.total };
        let rank = |e: &Entry| (first(e), self.ranked(e), second(e));
        let mut named = Vec::from_iter(entries.iter().map(|it| (rank(it), self.name(it.key), it)));
        parallel::sort_by(&mut named, |(a_rank, a_name, a), (b_rank, b_name, b)| {
            let chosen = match self.options.order {
                Order::Own | Order::Total => std::cmp::Ordering::Equal,
                Order::Name => a_name.cmp(b_name),
                Order::Object => object(a).cmp(&object(b)),
            };
            chosen.then(b_rank.cmp(a_rank)).then_with(|| (a_name, a.key).cmp(&(b_name, b.key)))
        });
        named.into_iter().map(|(.., &entry)| entry).collect()
    }

    /// The name of the entry at `index`. All names are kept in one string, which is quick to search.
    pub fn name_at(&self, index: usize) -> &str {
        let (text, ends) = self.names.get_or_init(|| {
            let names =
                parallel::tabulate(self.entries.len(), |index| self.name(self.entries[index].key));
            let ends =
                names.iter().scan(0, |end, name| Some(*end + name.len()).inspect(|&it| *end = it));
            (names.concat(), [0].into_iter().chain(ends).collect())
        });
        &text[ends[index]..ends[index + 1]]
    }

    /// The symbols that have samples in any column. A file of code has no samples, so all its symbols
    /// count.
    fn symbols(&self) -> Vec<SymbolId> {
        let view = &self.view;
        if view.event.is_none() {
            return view.profile().symbols.ids().collect();
        }
        let first = if self.has_totals { view.totals() } else { &view.self_time().symbols };
        let others = self.other_events.iter().map(|&event| &view.self_time_of(event).symbols);
        let sampled = others.chain([first]).flat_map(|weights| weights.sampled());
        let mut symbols: Vec<_> = sampled.map(|(id, _)| id).collect();
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }

    fn groups(&self) -> Vec<Entry> {
        let view = &self.view;
        let parts = &self.options.parts;
        let groups = view.groups(parts, None).into_iter();
        let mut totals = FxHashMap::default();
        if self.has_totals {
            totals = view.group_totals(parts);
        }
        let entry = |key, own, total| Entry { key, own, total };
        let sampled =
            |Group { key, weight }| entry(key, weight, totals.remove(&key).unwrap_or(weight));
        let mut entries = Vec::from_iter(groups.map(sampled));
        entries.extend(totals.into_iter().map(|(key, total)| entry(key, Weight::default(), total)));
        entries
    }

    /// The width of the object column. A cold object with a long name is cut, to leave room for the
    /// symbols.
    fn object_width(&self) -> usize {
        let objects = &self.view.profile().objects;
        let mut weights = FxHashMap::<_, Weight>::default();
        for (entry, object) in self.entries.iter().filter_map(|e| Some((e, e.key.object?))) {
            *weights.entry(object).or_default() += entry.total;
        }
        let unlimited =
            self.options.full_paths || !self.options.parts.iter().any(|part| part.is_function());
        let width = |(id, weight): (_, Weight)| {
            let matters = weight.percent_of(self.view.self_time().selected) >= 1.0;
            let width = self.object_name(&objects[id]).width();
            if unlimited { width } else { width.min(if matters { 24 } else { 12 }) }
        };
        weights.into_iter().map(width).max().unwrap_or(0).max("Object".len())
    }

    /// What the row of `key` is called: by its function, or else its source, its object or its thread.
    pub fn name(&self, key: Key) -> &str {
        if !key.has_places() {
            return key.name(self.view.profile());
        }
        match (self.view.labels_of(&self.options.parts), key) {
            ([_, Some(labels)], Key { function: Some(id), .. })
            | ([Some(labels), _], Key { source: Some(id), .. }) => labels.text(id),
            _ => "",
        }
    }

    /// The text of a sort key that comes from line tables or tiers: a line, a file or a source
    /// function.
    pub fn label(&self, key: Key, part: SortKey) -> Option<String> {
        let (id, position) = if part.is_function() { (key.function?, 1) } else { (key.source?, 0) };
        let labels = self.view.labels_of(&self.options.parts)[position]?;
        Some(match labels.get(id) {
            Label::Line(file, _) if part == SortKey::File && self.options.full_paths => {
                file.to_string()
            }
            Label::Line(file, _) if part == SortKey::File => base_name(file).into(),
            _ if self.options.full_paths => labels.full_text(id),
            _ => labels.text(id).into(),
        })
    }

    fn object_name<'a>(&self, object: &'a Object) -> &'a str {
        if self.options.full_paths { &object.path } else { &object.name }
    }

    /// The weight that orders the rows and fills the bars.
    fn ranked(&self, entry: &Entry) -> Weight {
        if self.options.order == Order::Total { entry.total } else { entry.own }
    }

    pub fn whole(&self) -> Weight {
        self.view.whole(self.options.relative)
    }

    /// Whether its entries have callers and callees to show.
    pub fn has_paths(&self) -> bool {
        self.options.is_by_symbol() && (self.view.profile().stacks.has_calls() || self.view.inlined)
    }

    pub fn function_count(&self, symbol: SymbolId) -> usize {
        self.view.functions_of(symbol).len()
    }
}
