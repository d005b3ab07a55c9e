//! The call paths that are printed under a row, in each of the forms that perf's `-g` has.

use std::sync::Arc;

use super::{Branching, Entry, Report};
use crate::listing::{Line, Role, count};

use crate::query::{CallTreeView, Direction, FrameKey, ItemId, PATH_LIMIT, WeighedTree, Weight};
use crate::store::SharedSort;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PathOptions {
    pub style: PathStyle,
    pub direction: Direction,
    /// Only the paths to a row's own samples. Callees then lead from the outermost frame to the row.
    pub own_only: bool,
    /// A path needs at least this percentage to be printed.
    pub threshold: f64,
    /// At most this many rows of a graph, or paths of a list, are printed.
    pub most: usize,
    pub step: FrameKey,
    pub value: PathValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathStyle {
    Graph,
    /// A graph whose percentages are shares of the parent.
    Fractal,
    /// Each path is printed whole, with one frame in each row.
    Flat,
    /// Each path is printed whole, in one row.
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathValue {
    Percent,
    Period,
    Count,
}

impl Default for PathOptions {
    fn default() -> Self {
        Self {
            style: PathStyle::Graph,
            direction: Direction::Callers,
            own_only: false,
            threshold: PATH_LIMIT,
            most: usize::MAX,
            step: FrameKey::Function,
            value: PathValue::Percent,
        }
    }
}

pub struct CallPaths<'a> {
    report: &'a Report,
    options: PathOptions,
    tree: Arc<WeighedTree>,
}

impl<'a> CallPaths<'a> {
    /// Returns `None` if the report's rows have no paths.
    pub fn new(report: &'a Report, options: PathOptions) -> Option<Self> {
        let tree = || report.view.tree_by(options.step);
        report.has_paths().then(|| Self { report, options, tree: tree() })
    }

    pub fn under(&self, entry: &Entry) -> Vec<Line> {
        let PathOptions { style, own_only, threshold, .. } = self.options;
        let weight = if own_only { entry.own } else { entry.total };
        let matters = style == PathStyle::Fractal || self.share(weight) >= threshold;
        if !matters || weight.is_zero() {
            return Vec::new();
        }
        let Some(symbol) = entry.key.symbol else { return Vec::new() };
        let make = if own_only { CallTreeView::of_own_samples } else { CallTreeView::of_symbol };
        let tree_view = make(self.tree.clone(), self.options.direction, symbol);
        let is_graph = matches!(style, PathStyle::Graph | PathStyle::Fractal);
        if is_graph { self.graph(tree_view) } else { self.list(tree_view) }
    }

    fn share(&self, weight: Weight) -> f64 {
        weight.percent_of(self.report.whole())
    }

    /// The items that reach the threshold, each before its children, and their percentages.
    fn walk(&self, tree_view: &mut CallTreeView, most: usize) -> Vec<(ItemId, f64)> {
        let mut items = Vec::new();
        let mut work = Vec::from_iter(tree_view.open(CallTreeView::ROOT).rev());
        while items.len() < most
            && let Some(id) = work.pop()
        {
            let item = tree_view.item(id);
            let share = match (item.parent, self.options.style) {
                (Some(parent), PathStyle::Fractal) => {
                    item.total.percent_of(tree_view.item(parent).total)
                }
                _ => self.share(item.total),
            };
            if share >= self.options.threshold {
                items.push((id, share));
                work.extend(tree_view.open(id).rev());
            }
        }
        items
    }

    fn graph(&self, mut tree_view: CallTreeView) -> Vec<Line> {
        let PathOptions { style, own_only, value, most, direction, .. } = self.options;
        let mut items = self.walk(&mut tree_view, most.saturating_add(1));
        // The first frame would only repeat the name of the row that it is printed under.
        let is_the_row = |&(id, _): &(ItemId, f64)| {
            let is_plain =
                tree_view.frame(id).is_some_and(|it| it.inlined.is_none() && it.at.is_none());
            is_plain && !tree_view.forks(CallTreeView::ROOT)
        };
        if own_only && direction == Direction::Callers && items.first().is_some_and(is_the_row) {
            items.remove(0);
        }
        let is_plain = !own_only && (style, value) == (PathStyle::Graph, PathValue::Percent);
        let row = |(id, share): (ItemId, f64)| {
            let row = self.report.call_row(&tree_view, id, Branching::Leaf);
            if is_plain {
                return self.report.paint(row, None);
            }
            let weight = tree_view.item(id).total;
            let shown = match value {
                PathValue::Percent => format!("{share:.2}%"),
                PathValue::Period => count(weight.period),
                PathValue::Count => count(weight.samples),
            };
            self.report.paint(row.with_value(shown), None)
        };
        items.into_iter().take(most).map(row).collect()
    }

    fn list(&self, mut tree_view: CallTreeView) -> Vec<Line> {
        let items = self.walk(&mut tree_view, usize::MAX).into_iter().map(|(id, _)| id);
        let ends =
            [CallTreeView::ROOT].into_iter().chain(items).map(|id| (tree_view.ending_at(id), id));
        let matters =
            |weight: Weight| !weight.is_zero() && self.share(weight) >= self.options.threshold;
        let mut ends = Vec::from_iter(ends.filter(|end| matters(end.0)));
        ends.shared_sort_by_key(|&(weight, _)| std::cmp::Reverse(weight));
        let mut lines = Vec::new();
        for (weight, end) in ends.into_iter().take(self.options.most) {
            let value = match self.options.value {
                PathValue::Percent => format!("{:.2}%", self.share(weight)),
                PathValue::Period => weight.period.to_string(),
                PathValue::Count => weight.samples.to_string(),
            };
            let frames = tree_view.lineage(end).filter_map(|id| tree_view.frame(id));
            let mut names: Vec<_> =
                frames.map(|it| it.describe(self.report.view.profile())).collect();
            names.reverse();
            if self.options.style == PathStyle::Folded {
                lines.push(Line::of(Role::Plain, format!("{value} {}", fold(&names))));
            } else {
                lines.push(Line::of(Role::Plain, format!("{:10}{value}", "")));
                lines
                    .extend(names.iter().map(|it| Line::of(Role::Plain, format!("{:14}{it}", ""))));
            }
        }
        lines
    }
}

/// A path as flame graph tools read it.
pub fn fold(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| name.as_ref().replace(';', ":")).collect::<Vec<_>>().join(";")
}
