//! The rows of the symbol list: the entries of a report, and what has been opened under them.

use rustc_hash::FxHashMap;

use super::SymbolList;
use super::expansion::Expansion;
use crate::listing::{Branching, Heat, Report};
use crate::model::{Diagnostic, Symbol, Topic};
use crate::query::{Direction, Key};
use crate::tui::id_mapper::follow;
use crate::tui::prelude::*;
use crate::tui::screens::overview::{self, OverviewAction};
use crate::tui::screens::table::{Content, Detail, Entries, Rebuild, Row};
use crate::tui::screens::tabs::Tab;

pub struct Symbols {
    pub report: Arc<Report>,
    pub direction: Direction,
    /// The open entries, by their index.
    pub expansions: FxHashMap<usize, Expansion>,
    has_hot_row_without_name: bool,
}

impl Symbols {
    pub fn new(report: Arc<Report>, direction: Direction) -> Self {
        let whole = report.whole();
        let mut hot =
            report.entries.iter().filter(|it| Heat::of(it.own.percent_of(whole)) == Heat::Hot);
        let has_hot_row_without_name = hot.any(|it| report.name(it.key) == Symbol::UNKNOWN);
        Self { report, direction, expansions: FxHashMap::default(), has_hot_row_without_name }
    }

    pub fn can_expand(&self, entry: usize) -> bool {
        let report = &self.report;
        let several = |symbol| report.function_count(symbol) > 1 && report.options.is_by_symbol();
        report.entries[entry].key.symbol.is_some_and(|symbol| report.has_paths() || several(symbol))
    }

    fn warning(&self, shared: &Shared) -> Option<Line> {
        let costs_names = |it: &Diagnostic| {
            let is_of_code = matches!(it.topic, Some(Topic::KernelCode | Topic::FramePointers));
            self.has_hot_row_without_name && !is_of_code
        };
        let general = shared.view.profile().diagnostics.iter().filter(|it| it.samples == 0);
        overview::alarm(shared, costs_names, "lack a name or code")
            .or_else(|| overview::notice(shared, general.count()))
    }
}

impl Entries for Report {
    fn count(&self) -> usize {
        self.entries.len()
    }

    fn name(&self, entry: usize) -> &str {
        self.name_at(entry)
    }

    fn view(&self) -> &View {
        &self.view
    }
}

impl Content for Symbols {
    const TAB: Tab = Tab::Functions;
    const KEYS: &[Section] = super::KEYS;
    const SIGNS: Signs = &[
        ("Self", "the time in the function itself"),
        ("Total", "the time in the function and in all that it calls"),
        ("×3 ◆", "a name with three compilations; one of them"),
        ("← →", "a caller; a callee"),
    ];

    fn entries(&self) -> Arc<dyn Entries> {
        self.report.clone()
    }

    fn details(&self, entry: usize) -> Vec<Detail> {
        self.expansions.get(&entry).map(Expansion::rows).unwrap_or_default()
    }

    fn titles(&self, width: Option<usize>) -> Line {
        self.report.titles_in(width)
    }

    fn line(&self, row: Row, width: Option<usize>, matched: &[usize]) -> Line {
        let report = &self.report;
        let row = match (row.detail, self.expansions.get(&row.entry)) {
            (Some(Detail::Compilation(function)), _) => report.function_row(function),
            (
                Some(Detail::Call(item)),
                Some(Expansion { tree_view: Some(tree_view), open, .. }),
            ) => {
                let has_children = tree_view.children(item).next().is_some();
                report.call_row(tree_view, item, Branching::of(has_children, open.contains(&item)))
            }
            (_, expansion) => {
                let branching = Branching::of(self.can_expand(row.entry), expansion.is_some());
                report.entry_row(&report.entries[row.entry], branching, matched)
            }
        };
        report.paint(row, width)
    }

    fn selected(&self, row: Row) -> Option<Selected> {
        let key = self.report.entries[row.entry].key;
        Some(match row.detail {
            None if key.has_places() => Selected::Group(key),
            None => key.symbol.map_or(Selected::Group(key), Selected::Symbol),
            Some(Detail::Compilation(function)) => Selected::Function(function),
            Some(Detail::Call(item)) => {
                let tree_view = self.expansions[&row.entry].tree_view.as_ref()?;
                let symbol = tree_view.frame(item)?.symbol;
                let mut above =
                    tree_view.lineage(item).filter_map(|it| Some(tree_view.frame(it)?.symbol));
                match (above.find(|&other| other != symbol), self.direction) {
                    (Some(callee), Direction::Callers) => Selected::Caller(symbol, callee),
                    _ => Selected::Symbol(symbol),
                }
            }
        })
    }

    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row> {
        let mapper = IdMapper { from: &old.report.view, to: &self.report.view };
        let is_it = same_group(&old.report, old.report.entries[row.entry].key, &self.report);
        let entry = self.report.entries.iter().position(|entry| is_it(entry.key))?;
        let detail = row.detail.and_then(|detail| match detail {
            Detail::Compilation(function) => mapper.function(function).map(Detail::Compilation),
            Detail::Call(item) => {
                let path = mapper.path(old.expansions[&row.entry].tree_view.as_ref()?, item);
                let tree_view = self.expansions.get_mut(&entry)?.tree_view.as_mut()?;
                Some(Detail::Call(follow(tree_view, &path)))
            }
        });
        Some(Row { entry, detail })
    }

    /// Open rows stay open in a later snapshot, and when recursion is collapsed.
    fn rebuild(list: &SymbolList, next: Inputs, shared: &Shared) -> Option<Rebuild<Self>> {
        let Self { report, direction, expansions, .. } = &list.content;
        let has_same_entries = next.has_samples_of(shared) && next.report == report.options;
        if has_same_entries && next.collapses_recursion == shared.collapses_recursion {
            return None;
        }
        let mapper = IdMapper { from: &report.view, to: &next.view };
        let mut open = FxHashMap::default();
        if has_same_entries || mapper.is_other_recording() {
            for (&entry, expansion) in expansions {
                let symbol = report.entries[entry].key.symbol.and_then(|id| mapper.symbol(id));
                open.extend(symbol.map(|symbol| (symbol, expansion.open_paths(mapper))));
            }
        }
        let kept = has_same_entries.then(|| report.clone());
        let style = (*direction, next.collapses_recursion);

        Some(Box::new(move |_| {
            let report = kept.unwrap_or_else(|| Arc::new(Report::new(next.view, next.report)));
            let mut new = Self::new(report.clone(), style.0);
            for (index, entry) in report.entries.iter().enumerate() {
                if let Some((&symbol, paths)) =
                    entry.key.symbol.and_then(|id| open.get_key_value(&id))
                {
                    let mut expansion = Expansion::new(&report, symbol, style, false);
                    expansion.reopen(paths);
                    new.expansions.insert(index, expansion);
                }
            }
            new
        }))
    }

    fn why_empty(&self, shared: &Shared) -> Option<String> {
        (self.report.options.limit > 0.0)
            .then(|| overview::undoable("No row reaches the limit.", shared))
    }

    fn status(list: &SymbolList, shared: &Shared) -> Option<Line> {
        let is_cut_off =
            |row| list.content.line(row, list.width(), &[]).width() > list.width().unwrap_or(0);
        let symbol = list.row().filter(|&row| is_cut_off(row)).and(shared.selected_symbol());
        let cut_name =
            symbol.map(|id| Line::of_name(Role::Faint, shared.view.profile().symbols[id].label()));
        // Once the user has moved, a name that is cut off matters more than the warning.
        if list.cursor.row() > 0 && cut_name.is_some() {
            return cut_name;
        }
        list.content.warning(shared).or(cut_name).or_else(|| {
            let Selected::Group(group) = list.selected()? else { return None };
            let does =
                if group.has_places() { "shows its code" } else { "lists this group's symbols" };
            Some(Line::of(Role::Faint, format!("{} {does}", shared.key(OverviewAction::Annotate))))
        })
    }

    fn hides(&self) -> Vec<String> {
        let limit = self.report.options.limit;
        Vec::from_iter((limit > 0.0).then(|| format!("rows from {limit}%")))
    }
}

/// Returns a test of whether a key of `new` stands for the same group as `key` of `old`.
fn same_group<'a>(old: &'a Report, key: Key, new: &'a Report) -> impl Fn(Key) -> bool {
    // The ids of threads and of labels differ from one snapshot to the next.
    fn identity(report: &Report, key: Key) -> impl PartialEq {
        (report.name(key), key.conditions(report.view.profile()))
    }
    let mapper = IdMapper { from: &old.view, to: &new.view };
    let symbol = key.symbol.map(|id| mapper.symbol(id));
    let wanted = identity(old, key);
    move |other| match mapper.is_other_recording() {
        true => other.symbol.map(Some) == symbol && identity(new, other) == wanted,
        false => other == key && (!key.has_places() || old.options.parts == new.options.parts),
    }
}
