//! The symbol list: a report's entries, filtered by name, and what has been opened under them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Pattern;
use crate::listing::{Branching, Line, Report};
use crate::model::{FunctionId, SymbolId};
use crate::query::{Direction, ItemId, Key, Outline, PATH_LIMIT, Part};
use crate::store::Id;
use crate::tui::cursor::Cursor;

pub struct Symbols {
    pub report: Arc<Report>,
    pub cursor: Cursor,
    /// What the names are filtered by.
    pub query: String,
    pub direction: Direction,
    /// Indices of the report's entries that pass the query.
    shown: Vec<usize>,
    rows: Vec<(usize, Row)>,
    /// By entry.
    expansions: FxHashMap<usize, Expansion>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Row {
    Entry,
    Function(FunctionId),
    Call(ItemId),
}

/// What the cursor is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    /// A group without a symbol, such as a thread.
    Group(Key),
    Symbol(SymbolId),
    Function(FunctionId),
    /// A caller, and what it calls.
    Caller(SymbolId, SymbolId),
}

/// What hangs under an entry.
pub struct Expansion {
    functions: Vec<FunctionId>,
    outline: Option<Outline>,
    open: FxHashSet<ItemId>,
}

impl Expansion {
    /// The first level or, if `deep`, every path that matters.
    pub fn new(report: &Report, symbol: SymbolId, direction: Direction, deep: bool) -> Self {
        let view = &report.view;
        let several = report.function_count(symbol) > 1 && report.options.is_by_symbol();
        let mut expansion = Self {
            functions: if several { view.functions_of(symbol).to_vec() } else { Vec::new() },
            outline: report
                .has_paths()
                .then(|| Outline::of_symbol(view.tree().clone(), direction, symbol)),
            open: FxHashSet::default(),
        };
        expansion.open(report, Outline::ROOT, deep);
        expansion
    }

    /// A path is opened as far as it does not fork.
    fn open(&mut self, report: &Report, item: ItemId, deep: bool) {
        let Some(outline) = &mut self.outline else { return };
        let mut work = vec![item];
        while let Some(item) = work.pop() {
            self.open.insert(item);
            for child in outline.open(item) {
                // Opened in any case, so that its row can say whether anything is under it.
                let _ = outline.open(child);
                if !outline.forks(item)
                    || deep && outline.item(child).total.percent_of(report.whole()) >= PATH_LIMIT
                {
                    work.push(child);
                }
            }
        }
    }

    fn rows(&self) -> Vec<Row> {
        let mut rows: Vec<_> =
            self.functions.iter().map(|&function| Row::Function(function)).collect();
        let Some(outline) = &self.outline else { return rows };
        let mut work: Vec<_> = outline.children(Outline::ROOT).rev().collect();
        while let Some(item) = work.pop() {
            rows.push(Row::Call(item));
            work.extend(outline.children(item).rev().filter(|_| self.open.contains(&item)));
        }
        rows
    }
}

impl Symbols {
    pub fn new(report: Arc<Report>, direction: Direction) -> Self {
        let mut symbols = Self {
            shown: (0..report.entries.len()).collect(),
            report,
            cursor: Cursor::default(),
            query: String::new(),
            direction,
            rows: Vec::new(),
            expansions: FxHashMap::default(),
        };
        symbols.list(|_, _| false);
        symbols
    }

    /// The entries of `report` whose names match `query`, as [`Pattern::filter`] orders them.
    pub fn matching(report: &Report, query: &str, stale: &AtomicBool) -> Vec<usize> {
        let (profile, entries) = (report.view.profile(), &report.entries);
        let pattern = Pattern::new(query);
        if query.is_empty() {
            (0..entries.len()).collect()
        } else if report.options.parts.contains(&Part::Symbol) {
            let list = entries.iter().map(|entry| entry.key.symbol.map_or(0, SymbolId::index));
            let name = |index| &*profile.symbols[SymbolId::new(index)].name;
            pattern.filter(list, profile.symbols.len(), name, stale)
        } else {
            let name = |index: usize| entries[index].key.name(profile);
            pattern.filter(0..entries.len(), entries.len(), name, stale)
        }
    }

    /// Shows another report, with the cursor on the same key if it is there.
    pub fn replace(&mut self, report: Arc<Report>, shown: Vec<usize>) {
        let selected = self.key();
        self.expansions.clear();
        (self.report, self.shown) = (report.clone(), shown);
        self.list(|entry, _| Some(report.entries[entry].key) == selected);
    }

    /// Shows the entries that match the query, with the cursor on the best.
    pub fn show(&mut self, shown: Vec<usize>) {
        let selected = self.rows.get(self.cursor.row()).filter(|_| self.query.is_empty()).copied();
        self.shown = shown;
        self.list(|entry, row| Some((entry, row)) == selected);
    }

    fn list(&mut self, is_selected: impl Fn(usize, Row) -> bool) {
        self.rows.clear();
        for &entry in &self.shown {
            self.rows.push((entry, Row::Entry));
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
        self.list(|entry, other| entry == at && other == if survives { row } else { Row::Entry });
    }

    /// The key of the entry at the cursor, or of the entry that the row hangs under.
    pub fn key(&self) -> Option<Key> {
        self.rows.get(self.cursor.row()).map(|&(entry, _)| self.report.entries[entry].key)
    }

    pub fn selected(&self) -> Option<Selected> {
        let &(entry, row) = self.rows.get(self.cursor.row())?;
        let key = self.report.entries[entry].key;
        Some(match row {
            Row::Entry => key.symbol.map_or(Selected::Group(key), Selected::Symbol),
            Row::Function(function) => Selected::Function(function),
            Row::Call(item) => {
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
            |&(entry, _): &(usize, Row)| self.report.entries[entry].key.symbol == Some(symbol);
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
            Some(row).zip(symbol).filter(|_| kind == Row::Entry && symbol != current)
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
            (Row::Call(item), Some(expansion)) => {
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
            (Row::Function(function), _) => self.report.function(function),
            (Row::Call(item), Some(Expansion { outline: Some(outline), open, .. })) => {
                let branching =
                    Branching::of(outline.children(item).next().is_some(), open.contains(&item));
                self.report.call(outline, item, branching)
            }
            _ => {
                let name = crate::words::printable(entry.key.name(self.report.view.profile()));
                self.report.line(
                    entry,
                    Branching::of(self.can_expand(index), expansion.is_some()),
                    &pattern.positions(&name),
                )
            }
        }
    }
}
