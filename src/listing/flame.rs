//! The layout of a flame graph. Only frames at least a cell wide are ever made.

use std::ops::Range;

use super::short_name;
use crate::model::{Profile, Symbol};
use crate::query::{Frame, ItemId, Outline};

#[derive(Clone, Debug)]
pub struct FlameCell {
    pub item: ItemId,
    pub columns: Range<usize>,
}

/// From the outline's root down, each level from left to right. `zoom` and its ancestors fill the width.
pub fn flame_levels(outline: &mut Outline, zoom: ItemId, width: usize) -> Vec<Vec<FlameCell>> {
    let whole = outline.item(zoom).total;
    let mut levels: Vec<_> =
        outline.lineage(zoom).map(|item| vec![FlameCell { item, columns: 0..width }]).collect();
    levels.reverse();
    // Edges are placed by exact weight, so that rounding does not add up from level to level.
    let mut level = vec![(zoom, 0.0)];
    while !level.is_empty() {
        let (mut cells, mut below) = (Vec::new(), Vec::new());
        for (parent, mut start) in level {
            for item in outline.open(parent) {
                let length = outline.item(item).total.percent_of(whole) / 100.0 * width as f64;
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

/// What a frame is called in `cells` cells. The root is no frame.
pub fn flame_label(profile: &Profile, frame: Option<&Frame>, cells: usize) -> String {
    match frame.map(|frame| (frame.name(profile), profile.object_of(frame.symbol))) {
        None => "all".into(),
        Some((Symbol::UNKNOWN, object)) if object.name.starts_with('[') => object.name.clone(),
        Some((Symbol::UNKNOWN, object)) => format!("[{}]", object.name),
        Some((name, _)) => short_name(name, cells),
    }
}
