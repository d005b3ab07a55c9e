//! The flame graph, with its root at the top.

use std::sync::Arc;

use super::{Pattern, contains};
use crate::listing::{FlameCell, flame_levels};
use crate::model::SymbolId;
use crate::query::View;
use crate::query::{Direction, Frame, ItemId, Outline, Weight};
use crate::tui::cursor::Cursor;

pub struct Flame {
    pub view: Arc<View>,
    pub outline: Outline,
    /// From the root down, each from left to right.
    pub levels: Vec<Vec<FlameCell>>,
    /// Its row is the level of the selected frame.
    pub cursor: Cursor,
    pub selected: ItemId,
    /// The text that frames are marked by, and the weight under those frames.
    pub search: Option<(String, Weight)>,
    /// Each frame that was zoomed into; the last fills the width.
    zooms: Vec<ItemId>,
    width: usize,
}

impl Flame {
    /// With the cursor on the widest frame of `symbol`.
    pub fn new(
        view: Arc<View>,
        direction: Direction,
        width: usize,
        symbol: Option<SymbolId>,
    ) -> Self {
        let mut flame = Self {
            outline: Outline::of_profile(view.filtered_tree().clone(), direction),
            view,
            levels: Vec::new(),
            cursor: Cursor::default(),
            selected: Outline::ROOT,
            search: None,
            zooms: Vec::new(),
            width,
        };
        flame.lay_out();
        let cells = flame.levels.iter().flatten().rev();
        let of_symbol =
            cells.filter(|cell| flame.outline.frame(cell.item).map(|frame| frame.symbol) == symbol);
        if let Some(widest) = of_symbol.max_by_key(|cell| cell.columns.len()) {
            flame.select(widest.item);
        }
        flame
    }

    pub fn fit(&mut self, width: usize, height: usize) {
        self.cursor.set_height(height);
        if std::mem::replace(&mut self.width, width) != width {
            self.lay_out();
        }
    }

    fn lay_out(&mut self) {
        let root = self.zooms.last().copied().unwrap_or(Outline::ROOT);
        self.levels = flame_levels(&mut self.outline, root, self.width);
        let shown = |item| self.levels.iter().flatten().any(|cell| cell.item == item);
        self.selected =
            self.outline.lineage(self.selected).find(|&item| shown(item)).unwrap_or(root);
        self.cursor.reset(self.levels.len(), self.depth(), self.cursor.line().max(self.depth()));
    }

    fn depth(&self) -> usize {
        self.outline.lineage(self.selected).count() - 1
    }

    fn select(&mut self, item: ItemId) {
        self.selected = item;
        self.cursor.jump(self.depth());
    }

    pub fn frame(&self) -> Option<&Frame> {
        self.outline.frame(self.selected)
    }

    /// Goes up to callers, or down through the widest frames.
    pub fn climb(&mut self, levels: isize) {
        for _ in 0..levels.unsigned_abs().min(self.levels.len()) {
            let below = self.levels.get(self.depth() + 1).into_iter().flatten();
            let mut children = below
                .map(|cell| cell.item)
                .filter(|&item| self.outline.item(item).parent == Some(self.selected));
            let Some(next) = (if levels < 0 {
                self.outline.item(self.selected).parent
            } else {
                children.next()
            }) else {
                break;
            };
            self.select(next);
        }
    }

    pub fn sidestep(&mut self, cells: isize) {
        let level = &self.levels[self.depth()];
        let position = level.iter().position(|cell| cell.item == self.selected);
        if let Some(cell) = position.and_then(|at| level.get(at.checked_add_signed(cells)?)) {
            self.selected = cell.item;
        }
    }

    /// Selects the frame at a place on screen, and returns whether it was selected already.
    pub fn click(&mut self, column: usize, line: usize) -> bool {
        let level = self.levels.get(self.cursor.visible().start + line).into_iter().flatten();
        let Some(cell) = level.into_iter().find(|cell| cell.columns.contains(&column)) else {
            return false;
        };
        self.cursor.click(line);
        std::mem::replace(&mut self.selected, cell.item) == cell.item
    }

    pub fn zoom_in(&mut self) {
        if self.zooms.last().copied().unwrap_or(Outline::ROOT) != self.selected {
            self.zooms.push(self.selected);
            self.lay_out();
        }
    }

    pub fn zoom_out(&mut self) -> bool {
        let was_zoomed = self.zooms.pop().is_some();
        self.lay_out();
        was_zoomed
    }

    /// Whether the frame is above the one that was zoomed into, and so is not drawn to scale.
    pub fn is_above_zoom(&self, level: usize) -> bool {
        self.zooms.last().is_some_and(|&root| level + 1 < self.outline.lineage(root).count())
    }

    pub fn mark(&mut self, text: &str) {
        let (profile, pattern) = (self.view.profile(), Pattern::new(text));
        let weight =
            || self.view.filtered_tree().weight_under(|frame| pattern.is_in(frame.name(profile)));
        self.search = (!text.is_empty()).then(|| (text.to_owned(), weight()));
    }

    pub fn is_marked(&self, item: ItemId) -> bool {
        let pair = self.search.as_ref().zip(self.outline.frame(item));
        pair.is_some_and(|((text, _), frame)| {
            contains(frame.name(self.view.profile()), text).is_some()
        })
    }

    /// Goes to the next marked frame in reading order, and returns whether there is one.
    pub fn next_marked(&mut self) -> bool {
        let items: Vec<_> = self.levels.iter().flatten().map(|cell| cell.item).collect();
        let after = items.iter().position(|&item| item == self.selected).map_or(0, |at| at + 1);
        let next = items[after..].iter().chain(&items[..after]).find(|&&item| self.is_marked(item));
        next.map(|&item| self.select(item)).is_some()
    }
}
