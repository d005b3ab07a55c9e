//! The frames of the flame graph, and the moves among them.

use crate::listing::{FlameCell, flame_levels};

use crate::query::{CallTreeView, Direction, Frame, ItemId, Weight};
use crate::tui::fuzzy::Pattern;
use crate::tui::id_mapper::follow;
use crate::tui::prelude::*;

/// The frames are laid out for this width until the graph has been given its room.
const USUAL_WIDTH: usize = 200;

pub struct Graph {
    pub view: Arc<View>,
    pub tree_view: CallTreeView,
    /// The frames of each level from the root down, each level from left to right.
    pub levels: Vec<Vec<FlameCell>>,
    /// The cursor's row is the level of the selected frame.
    pub cursor: Cursor,
    pub selected: ItemId,
    pub search: Option<Marks>,
    /// Each frame that was zoomed into; the last fills the width.
    zooms: Vec<ItemId>,
    width: usize,
}

/// The text that frames are marked by, and the weight under those frames.
pub struct Marks {
    pub text: String,
    pub weight: Weight,
    /// If no name contains the text, the names that have its characters in order are marked.
    allows_gaps: bool,
}

impl Marks {
    /// This takes a pass over the call tree. An empty text marks nothing.
    pub fn new(view: &View, text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let pattern = Pattern::new(text);
        let marks = |allows_gaps| {
            let is_marked = |frame: &Frame| pattern.is_in(frame.name(view.profile()), allows_gaps);
            let weight = view.filtered_tree().weight_under(is_marked);
            Self { text: text.into(), weight, allows_gaps }
        };
        Some(marks(false)).filter(|it| !it.weight.is_zero()).or_else(|| Some(marks(true)))
    }

    fn has(&self, name: &str) -> bool {
        Pattern::new(&self.text).is_in(name, self.allows_gaps)
    }
}

impl Graph {
    pub fn new(view: Arc<View>, direction: Direction, inputs: &Inputs) -> Self {
        let tree = view.filtered_tree().collapsed_if(inputs.collapses_recursion);
        let mut graph = Self {
            tree_view: CallTreeView::of_profile(tree, direction),
            levels: Vec::new(),
            cursor: Cursor::default(),
            selected: CallTreeView::ROOT,
            search: Marks::new(&view, &inputs.query),
            zooms: Vec::new(),
            width: USUAL_WIDTH,
            view,
        };
        graph.lay_out();
        graph
    }

    /// Marks other frames, and selects the heaviest of them.
    pub fn mark(&mut self, marks: Option<Marks>) {
        if let Some(marks) = &marks {
            let view = self.view.clone();
            self.select_heaviest(|frame| marks.has(frame.name(view.profile())));
        }
        self.search = marks;
    }

    /// Selects the heaviest frame that is `wanted`, with as many of its ancestors in view as fit.
    pub fn select_heaviest(&mut self, wanted: impl Fn(&Frame) -> bool) {
        let items = self.levels.iter().flatten().rev().map(|cell| cell.item);
        let own = items.filter(|&item| self.tree_view.frame(item).is_some_and(&wanted));
        if let Some(item) = own.max_by_key(|&item| self.tree_view.item(item).total) {
            self.selected = item;
            self.cursor.reset(self.levels.len(), self.depth(), self.depth());
        }
    }

    /// The call paths of the frames that were zoomed into, with the ids that `view` has.
    pub fn zoom_paths(&self, view: &View) -> Vec<Vec<Frame>> {
        let mapper = IdMapper { from: &self.view, to: view };
        self.zooms.iter().map(|&item| mapper.path(&self.tree_view, item)).collect()
    }

    /// Zooms into the frames at these paths, as far as this graph has them.
    pub fn zoom_along(&mut self, paths: &[Vec<Frame>]) {
        self.zooms = paths.iter().map(|path| follow(&mut self.tree_view, path)).collect();
        self.zooms.retain(|&item| item != CallTreeView::ROOT);
        self.zooms.dedup();
        self.lay_out();
    }

    /// Shows the frames of `new`, with the cursor on the same path or else on the same symbol.
    pub fn replace(&mut self, mut new: Self) {
        let mapper = IdMapper { from: &self.view, to: &new.view };
        let path = mapper.path(&self.tree_view, self.selected);
        let symbol = self.frame();
        let symbol = symbol.and_then(|frame| mapper.symbol(frame.symbol));
        new.selected = follow(&mut new.tree_view, &path);
        new.cursor = self.cursor;
        new.width = self.width;
        new.lay_out();
        if new.frame().map(|frame| frame.symbol) != symbol && symbol.is_some() {
            new.select_heaviest(|frame| Some(frame.symbol) == symbol);
        }
        *self = new;
    }

    pub fn fit(&mut self, area: Rect) {
        let is_first = self.cursor.area().is_empty();
        self.cursor.fit(area);
        if std::mem::replace(&mut self.width, area.width.into()) != self.width {
            self.lay_out();
        }
        if is_first {
            self.cursor.reset(self.levels.len(), self.depth(), self.depth());
        }
    }

    fn lay_out(&mut self) {
        let root = self.zooms.last().copied().unwrap_or(CallTreeView::ROOT);
        self.levels = flame_levels(&mut self.tree_view, root, self.width);
        let shown = |item| self.levels.iter().flatten().any(|cell| cell.item == item);
        self.selected =
            self.tree_view.lineage(self.selected).find(|&item| shown(item)).unwrap_or(root);
        self.cursor.follow(self.levels.len(), Some(self.depth()));
    }

    fn depth(&self) -> usize {
        self.tree_view.lineage(self.selected).count() - 1
    }

    fn select(&mut self, item: ItemId) {
        self.selected = item;
        self.cursor.jump(self.depth());
    }

    pub fn frame(&self) -> Option<&Frame> {
        self.tree_view.frame(self.selected)
    }

    /// Goes up to callers, or down through the widest frames.
    pub fn climb(&mut self, levels: isize) {
        for _ in 0..levels.unsigned_abs().min(self.levels.len()) {
            let parent = |item| self.tree_view.item(item).parent;
            let mut below =
                self.levels.get(self.depth() + 1).into_iter().flatten().map(|it| it.item);
            let child = below.find(|&item| parent(item) == Some(self.selected));
            let Some(next) = (if levels < 0 { parent(self.selected) } else { child }) else {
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

    pub fn mouse(&mut self, gesture: Gesture, at: Position) {
        match gesture {
            Gesture::Wheel(rows) => self.climb(rows.signum()),
            Gesture::Click if self.click(at) => self.zoom_in(),
            _ => {}
        }
    }

    /// Selects the frame at a place on screen, and returns whether it was selected already.
    fn click(&mut self, at: Position) -> bool {
        let level = self.cursor.row_at(at);
        let column = usize::from(at.x);
        let mut cells = level.into_iter().flat_map(|level| &self.levels[level]);
        let Some(cell) = cells.find(|cell| cell.columns.contains(&column)) else { return false };
        self.cursor.follow(self.levels.len(), level);
        std::mem::replace(&mut self.selected, cell.item) == cell.item
    }

    pub fn can_zoom_in(&self) -> bool {
        self.zooms.last().copied().unwrap_or(CallTreeView::ROOT) != self.selected
    }

    pub fn is_zoomed(&self) -> bool {
        !self.zooms.is_empty()
    }

    pub fn zoom_in(&mut self) {
        if self.can_zoom_in() {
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
        self.zooms.last().is_some_and(|&root| level + 1 < self.tree_view.lineage(root).count())
    }

    pub fn is_marked(&self, item: ItemId) -> bool {
        let pair = self.search.as_ref().zip(self.tree_view.frame(item));
        pair.is_some_and(|(marks, frame)| marks.has(frame.name(self.view.profile())))
    }

    /// Goes to the next marked frame in reading order, and returns whether there is one.
    pub fn next_marked(&mut self) -> bool {
        let items: Vec<_> = self.levels.iter().flatten().map(|cell| cell.item).collect();
        let after = items.iter().position(|&item| item == self.selected).map_or(0, |at| at + 1);
        let next = items[after..].iter().chain(&items[..after]).find(|&&item| self.is_marked(item));
        next.map(|&item| self.select(item)).is_some()
    }
}
