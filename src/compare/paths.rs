//! The change in the total time of each call path, callees included.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::amounts::Amount;
use super::{Change, Comparison, Side, Sides};
use crate::model::SymbolId;
use crate::query::{CallTreeView, Direction, ItemId, Weight};

type ItemInRuns = Sides<Vec<Option<ItemId>>>;

/// Finds the call paths of a side's first run in all the other runs. Frames are matched by their row
/// of the comparison, so a path is found even if its functions were renamed.
pub struct Paths {
    comparison: Arc<Comparison>,
    rows: FxHashMap<SymbolId, usize>,
    outlines: Sides<Vec<CallTreeView>>,
    /// For each item that was weighed, the same item in each run.
    known: FxHashMap<ItemId, (ItemInRuns, Change)>,
}

impl Paths {
    pub fn new(
        comparison: Arc<Comparison>,
        side: Side,
        direction: Direction,
        collapse_recursion: bool,
    ) -> Self {
        let of_first_run = |(index, row): (usize, &super::Row)| {
            row.symbol_in(side, 0).map(|symbol| (symbol, index))
        };
        let outlines = comparison.runs.as_ref().map(|runs| {
            Vec::from_iter(runs.iter().map(|it| {
                CallTreeView::of_profile(
                    it.filtered_tree().collapsed_if(collapse_recursion),
                    direction,
                )
            }))
        });
        let roots = outlines.as_ref().map(|runs| vec![Some(CallTreeView::ROOT); runs.len()]);
        Self {
            rows: comparison.rows.iter().enumerate().filter_map(of_first_run).collect(),
            known: [(CallTreeView::ROOT, (roots, comparison.whole))].into_iter().collect(),
            outlines,
            comparison,
        }
    }

    /// The index of the symbol's row. The row is not listed if the symbol has no samples of its own.
    pub fn row_of(&self, symbol: SymbolId) -> usize {
        self.rows[&symbol]
    }

    /// Finds an item of `shown` in all runs. Its parent must have been weighed already.
    pub fn weigh(&mut self, shown: &CallTreeView, item: ItemId) {
        let Some((parent, frame)) = shown.item(item).parent.zip(shown.frame(item)) else { return };
        if self.known.contains_key(&item) {
            return;
        }
        let row = self.comparison.row(self.row_of(frame.symbol));
        let parents = &self.known[&parent].0;
        let items = Sides::new(|side| {
            let find = |(run, tree_view): (usize, &mut CallTreeView)| {
                let symbol = row.symbol_in(side, run)?;
                let mut children = tree_view.open(parents[side][run]?);
                children.find(|&child| tree_view.frame(child).is_some_and(|it| it.symbol == symbol))
            };
            Vec::from_iter(self.outlines[side].iter_mut().enumerate().map(find))
        });
        let amounts =
            Amount::of_both(&self.comparison.scales, &self.comparison.design, |side, run| {
                items[side][run]
                    .map_or(Weight::default(), |id| self.outlines[side][run].item(id).total)
            });
        let change = self.comparison.judge.one_of_many(amounts);
        self.known.insert(item, (items, change));
    }

    /// `item` must have been weighed.
    pub fn change(&self, item: ItemId) -> &Change {
        &self.known[&item].1
    }
}
