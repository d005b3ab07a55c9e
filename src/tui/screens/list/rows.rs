//! The rows of the list: a report's entries, filtered by name, and what has been opened under them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;

use super::expansion::{Content, Expansion};
use crate::listing::{Branching, Entry, Line, Report};
use crate::model::SymbolId;
use crate::query::{Direction, Key};
use crate::tui::carry::{Carry, follow};
use crate::tui::cursor::Cursor;
use crate::tui::fuzzy::Pattern;
use crate::tui::screen::{Renewal, Selected};
use crate::tui::shared::Basis;

pub struct Rows {
    pub report: Arc<Report>,
    pub cursor: Cursor,
    /// What the names are filtered by.
    pub query: String,
    pub direction: Direction,
    /// Indices of the report's entries that pass the query.
    shown: Vec<usize>,
    rows: Vec<(usize, Content)>,
    /// By entry.
    expansions: FxHashMap<usize, Expansion>,
}

impl Rows {
    pub fn new(report: Arc<Report>, direction: Direction) -> Self {
        let mut rows = Self {
            shown: (0..report.entries.len()).collect(),
            report,
            cursor: Cursor::default(),
            query: String::new(),
            direction,
            rows: Vec::new(),
            expansions: FxHashMap::default(),
        };
        rows.list(|_, _| false);
        rows
    }

    /// The entries of `report` whose names match `query`, as [`Pattern::filter`] orders them.
    fn matching(report: &Report, query: &str, stale: &AtomicBool) -> Vec<usize> {
        if query.is_empty() {
            return (0..report.entries.len()).collect();
        }
        Pattern::new(query).filter(report.entries.len(), report.names(), stale)
    }

    /// The work of filtering by `query`. A longer query can only match what the shorter one did.
    pub fn filtering(&self, query: &str) -> impl FnOnce(&AtomicBool) -> Vec<usize> + Send + use<> {
        let narrows =
            query.starts_with(&self.query) && self.shown.len() < self.report.entries.len() / 2;
        let (earlier, report) = (narrows.then(|| self.shown.clone()), self.report.clone());
        let query = query.to_owned();
        move |stale| {
            let Some(mut earlier) = earlier else { return Self::matching(&report, &query, stale) };
            earlier.sort();
            let name = report.names();
            let found = Pattern::new(&query).filter(earlier.len(), |at| name(earlier[at]), stale);
            found.into_iter().map(|at| earlier[at]).collect()
        }
    }

    /// The work of listing `next`. What is open stays open in a later state of the recording.
    pub fn renewal(&self, next: &Basis) -> Renewal {
        let carry = Carry { from: &self.report.view, to: &next.view };
        let open = self.expansions.iter().filter(|_| carry.is_later()).filter_map(|(&at, it)| {
            Some((carry.symbol(self.report.entries[at].key.symbol?)?, it.open_paths(carry)))
        });
        let open: FxHashMap<_, _> = open.collect();
        let (next, query, direction) = (next.clone(), self.query.clone(), self.direction);
        let work = move |stale: &_| {
            let report = Report::new(next.view, next.report);
            let reopened = |(at, entry): (usize, &Entry)| {
                let (&symbol, paths) = open.get_key_value(&entry.key.symbol?)?;
                let mut expansion = Expansion::new(&report, symbol, direction, false);
                expansion.reopen(paths);
                Some((at, expansion))
            };
            let expansions = report.entries.iter().enumerate().filter_map(reopened).collect();
            let shown = Self::matching(&report, &query, stale);
            let (report, cursor, rows) = (Arc::new(report), Cursor::default(), Vec::new());
            let mut new = Self { report, cursor, query, direction, shown, rows, expansions };
            new.list(|_, _| false);
            new
        };
        Renewal::new(work, |list: &mut super::SymbolList, rows| list.replace(rows))
    }

    /// The row of `self` that stands for the one at the cursor of `old`.
    pub fn counterpart(&mut self, old: &Self) -> Option<usize> {
        let (report, &(old_entry, content)) =
            (self.report.clone(), old.rows.get(old.cursor.row())?);
        let carry = Carry { from: &old.report.view, to: &report.view };
        let is_it = same_group(&old.report, old.key()?, &report);
        let first = self.rows.iter().position(|&(entry, _)| is_it(report.entries[entry].key))?;
        let entry = self.rows[first].0;
        let outline = self.expansions.get_mut(&entry).and_then(|it| it.outline.as_mut());
        let content = match content {
            Content::Entry => None,
            Content::Function(function) => carry.function(function).map(Content::Function),
            Content::Call(item) => (old.expansions[&old_entry].outline.as_ref().zip(outline))
                .map(|(old, new)| Content::Call(follow(new, &carry.path(old, item)))),
        };
        let mut own = self.rows[first..].iter().take_while(|row| row.0 == entry);
        Some(first + own.position(|row| Some(row.1) == content).unwrap_or(0))
    }

    /// Shows the entries that match the query, with the cursor on the best.
    pub fn show(&mut self, query: String, shown: Vec<usize>) {
        self.query = query;
        let selected = self.rows.get(self.cursor.row()).filter(|_| self.query.is_empty()).copied();
        self.shown = shown;
        match selected {
            Some(selected) => self.list(|entry, row| (entry, row) == selected),
            None => self.list(|_, _| true),
        }
    }

    fn list(&mut self, is_selected: impl Fn(usize, Content) -> bool) {
        self.rows.clear();
        self.rows.reserve(self.shown.len());
        for &entry in &self.shown {
            self.rows.push((entry, Content::Entry));
            if let Some(expansion) = self.expansions.get(&entry) {
                self.rows.extend(expansion.rows().into_iter().map(|row| (entry, row)));
            }
        }
        let row = self.rows.iter().position(|&(entry, row)| is_selected(entry, row));
        self.cursor.reset(self.rows.len(), row.unwrap_or(0), self.cursor.line());
    }

    /// Lists the rows again, with the cursor on its row or else on that row's entry.
    fn relist(&mut self) {
        let Some(&(at, row)) = self.rows.get(self.cursor.row()) else { return };
        let survives =
            self.expansions.get(&at).is_some_and(|expansion| expansion.rows().contains(&row));
        self.list(|entry, other| {
            entry == at && other == if survives { row } else { Content::Entry }
        });
    }

    /// The key of the entry at the cursor, or of the entry that the row hangs under.
    pub fn key(&self) -> Option<Key> {
        self.rows.get(self.cursor.row()).map(|&(entry, _)| self.report.entries[entry].key)
    }

    pub fn selected(&self) -> Option<Selected> {
        let &(entry, row) = self.rows.get(self.cursor.row())?;
        let key = self.report.entries[entry].key;
        Some(match row {
            Content::Entry if key.has_places() => Selected::Group(key),
            Content::Entry => key.symbol.map_or(Selected::Group(key), Selected::Symbol),
            Content::Function(function) => Selected::Function(function),
            Content::Call(item) => {
                let outline = self.expansions[&entry].outline.as_ref()?;
                let symbol = outline.frame(item)?.symbol;
                let mut nearer =
                    outline.lineage(item).filter_map(|item| Some(outline.frame(item)?.symbol));
                match nearer
                    .find(|&other| other != symbol)
                    .filter(|_| self.direction == Direction::Callers)
                {
                    Some(callee) => Selected::Caller(symbol, callee),
                    None => Selected::Symbol(symbol),
                }
            }
        })
    }

    pub fn select(&mut self, symbol: SymbolId) {
        let is_it =
            |&(entry, _): &(usize, Content)| self.report.entries[entry].key.symbol == Some(symbol);
        if let Some(row) = self.rows.iter().position(is_it) {
            self.cursor.jump(row);
        }
    }

    /// Goes to the nearest entry after or before the cursor's that has another symbol.
    pub fn step_to_symbol(&mut self, forward: bool) -> Option<SymbolId> {
        let (here, current) = (self.cursor.row(), self.key()?.symbol);
        let other = |row: usize| {
            let (entry, kind) = self.rows[row];
            let symbol = self.report.entries[entry].key.symbol;
            Some(row).zip(symbol).filter(|_| kind == Content::Entry && symbol != current)
        };
        let (row, symbol) = if forward {
            (here..self.rows.len()).find_map(other)?
        } else {
            (0..here).rev().find_map(other)?
        };
        self.cursor.jump(row);
        Some(symbol)
    }

    /// Opens or closes the row at the cursor. A closed entry is returned, since its [`Expansion`]
    /// takes time to make.
    pub fn toggle(&mut self, deep: bool) -> Option<usize> {
        let &(entry, row) = self.rows.get(self.cursor.row())?;
        match (row, self.expansions.get_mut(&entry)) {
            (_, None) => return Some(entry),
            (Content::Call(item), Some(expansion)) => {
                if !expansion.open.remove(&item) {
                    expansion.open(&self.report, item, deep);
                }
            }
            _ => drop(self.expansions.remove(&entry)),
        }
        self.relist();
        None
    }

    pub fn expand(&mut self, expansions: Vec<(usize, Expansion)>) {
        self.expansions.extend(expansions);
        self.relist();
    }

    /// Closes every entry, and returns those that were open.
    pub fn collapse(&mut self) -> Vec<usize> {
        let open = self.expansions.drain().map(|(entry, _)| entry).collect();
        self.relist();
        open
    }

    pub fn shown(&self) -> &[usize] {
        &self.shown
    }

    pub fn can_expand(&self, entry: usize) -> bool {
        let several =
            |symbol| self.report.function_count(symbol) > 1 && self.report.options.is_by_symbol();
        self.report.entries[entry]
            .key
            .symbol
            .is_some_and(|symbol| self.report.has_paths() || several(symbol))
    }

    pub fn line(&self, row: usize, pattern: &Pattern) -> Line {
        let (index, row) = self.rows[row];
        let (entry, expansion) = (&self.report.entries[index], self.expansions.get(&index));
        match (row, expansion) {
            (Content::Function(function), _) => self.report.function(function),
            (Content::Call(item), Some(Expansion { outline: Some(outline), open, .. })) => {
                let branching =
                    Branching::of(outline.children(item).next().is_some(), open.contains(&item));
                self.report.call(outline, item, branching)
            }
            _ => {
                let name = crate::words::printable(self.report.name(entry.key));
                self.report.line(
                    entry,
                    Branching::of(self.can_expand(index), expansion.is_some()),
                    &pattern.positions(&name),
                )
            }
        }
    }
}

/// Tells whether a key of `new` stands for the group `key` of `old`.
fn same_group<'a>(old: &'a Report, key: Key, new: &'a Report) -> impl Fn(Key) -> bool {
    let carry = Carry { from: &old.view, to: &new.view };
    let symbol = key.symbol.map(|id| carry.symbol(id));
    // The ids of threads and of labels do not last.
    fn identity(report: &Report, key: Key) -> impl PartialEq {
        (report.name(key), key.conditions(report.view.profile()))
    }
    let wanted = identity(old, key);
    move |other| match carry.is_later() {
        true => other.symbol.map(Some) == symbol && identity(new, other) == wanted,
        false => other == key && (!key.has_places() || old.options.parts == new.options.parts),
    }
}
