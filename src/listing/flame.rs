//! The layout of a flame graph. Frames that are narrower than a cell are never built.

use std::ops::Range;

use super::short_name;
use crate::model::{Profile, Symbol};
use crate::query::{CallTreeView, Frame, ItemId};

#[derive(Clone, Debug)]
pub struct FlameCell {
    pub item: ItemId,
    pub columns: Range<usize>,
}

/// The levels from the root down, each from left to right. `zoom` and its ancestors fill the width.
pub fn flame_levels(
    tree_view: &mut CallTreeView,
    zoom: ItemId,
    width: usize,
) -> Vec<Vec<FlameCell>> {
    let whole = tree_view.item(zoom).total;
    let mut levels: Vec<_> =
        tree_view.lineage(zoom).map(|item| vec![FlameCell { item, columns: 0..width }]).collect();
    levels.reverse();
    // Positions are kept as exact fractions, so that rounding errors do not add up from level to
    // level.
    let mut level = vec![(zoom, 0.0)];
    while !level.is_empty() {
        let mut cells = Vec::new();
        let mut below = Vec::new();
        for (parent, mut start) in level {
            for item in tree_view.open(parent) {
                let length = tree_view.item(item).total.percent_of(whole) / 100.0 * width as f64;
                let columns =
                    f64::round(start) as usize..(f64::round(start + length) as usize).min(width);
                if length >= 0.5 && !columns.is_empty() {
                    cells.push(FlameCell { item, columns });
                    below.push((item, start));
                }
                start += length;
            }
        }
        levels.extend(Some(cells).filter(|cells| !cells.is_empty()));
        level = below;
    }
    levels
}

/// A frame's label in `cells` cells. `None` stands for the root.
pub fn flame_label(profile: &Profile, frame: Option<&Frame>, cells: usize) -> String {
    match frame.map(|frame| (frame.name(profile), profile.object_of(frame.symbol))) {
        None => "all".into(),
        Some((Symbol::UNKNOWN, object)) if object.name.starts_with('[') => object.name.clone(),
        Some((Symbol::UNKNOWN, object)) => format!("[{}]", object.name),
        Some((name, _)) => short_name(name, cells),
    }
}
