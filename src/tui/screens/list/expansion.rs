//! The compilations and the call paths under a row of the list.

use rustc_hash::FxHashSet;

use crate::listing::Report;
use crate::model::{FunctionId, SymbolId};
use crate::query::{CallTreeView, Direction, Frame, ItemId, PATH_LIMIT};
use crate::tui::id_mapper::{IdMapper, follow};
use crate::tui::screens::table::Detail;

/// The rows that are listed under an open entry.
pub struct Expansion {
    functions: Vec<FunctionId>,
    pub tree_view: Option<CallTreeView>,
    pub open: FxHashSet<ItemId>,
}

impl Expansion {
    /// Opens the first level of call paths or, if `deep`, every path above perf's limit.
    pub fn new(
        report: &Report,
        symbol: SymbolId,
        (direction, collapses_recursion): (Direction, bool),
        deep: bool,
    ) -> Self {
        let view = &report.view;
        let several = report.function_count(symbol) > 1 && report.options.is_by_symbol();
        let mut expansion = Self {
            functions: if several { view.functions_of(symbol).to_vec() } else { Vec::new() },
            tree_view: report.has_paths().then(|| {
                CallTreeView::of_symbol(
                    view.tree().collapsed_if(collapses_recursion),
                    direction,
                    symbol,
                )
            }),
            open: FxHashSet::default(),
        };
        expansion.open(report, CallTreeView::ROOT, deep);
        expansion
    }

    /// Opens the item, and goes on along its path until that forks. If `deep`, it goes on into hot
    /// forks.
    pub fn open(&mut self, report: &Report, item: ItemId, deep: bool) {
        let Some(tree_view) = &mut self.tree_view else { return };
        let mut work = vec![item];
        while let Some(item) = work.pop() {
            self.open.insert(item);
            for child in tree_view.open(item) {
                // The child is opened in the outline in any case, so that its row can say whether it
                // has children.
                let _ = tree_view.open(child);
                if !tree_view.forks(item)
                    || deep && tree_view.item(child).total.percent_of(report.whole()) >= PATH_LIMIT
                {
                    work.push(child);
                }
            }
        }
    }

    /// The paths of the open items, with the ids of another view.
    pub fn open_paths(&self, mapper: IdMapper) -> Vec<Vec<Frame>> {
        let Some(tree_view) = &self.tree_view else { return Vec::new() };
        self.open.iter().map(|&item| mapper.path(tree_view, item)).collect()
    }

    /// Opens these paths, and no others. Without any paths, the first level stays open.
    pub fn reopen(&mut self, paths: &[Vec<Frame>]) {
        if paths.is_empty() {
            return;
        }
        let Some(tree_view) = &mut self.tree_view else { return };
        self.open = paths.iter().map(|path| follow(tree_view, path)).collect();
        for &item in &self.open {
            tree_view.open(item).for_each(|child| drop(tree_view.open(child)));
        }
    }

    pub fn rows(&self) -> Vec<Detail> {
        let mut rows: Vec<_> =
            self.functions.iter().map(|&function| Detail::Compilation(function)).collect();
        let Some(tree_view) = &self.tree_view else { return rows };
        let mut work: Vec<_> = tree_view.children(CallTreeView::ROOT).rev().collect();
        while let Some(item) = work.pop() {
            rows.push(Detail::Call(item));
            if self.open.contains(&item) {
                work.extend(tree_view.children(item).rev());
            }
        }
        rows
    }
}
