//! The Flame tab: the flame graph of a recording or of a comparison, with its root at the top.

mod draw;
mod graph;

use self::graph::{Graph, Marks};
use super::diff::ChangeAction;
use super::overview::{self, FilterAction, OverviewAction};
use super::tabs::Tab;
use crate::compare::{Comparison, Paths, Side};
use crate::model::SymbolId;
use crate::query::Direction;
use crate::tui::prelude::*;

actions! {
    pub enum FlameAction => Flame::act, Flame::state;
    "Flame graph" {
        ZoomIn     "z"          "zoom into the frame"  [1 "zoom"]
        Recursion  "R"          "collapse recursion"  [1 "recursion"]
        Retrace    "Backspace"  "zoom out again"  [2 "zoom out"]
        Reverse    "u"          "direction of the call paths"  [5 "callers/callees"]
        OtherSide  "_"          "in a comparison, the run that gives the widths"  [4 "before/after"]
        NextMatch  "n"          "the next frame that the filter marks"  [3 "next match"]
        Left       "Left"       "the frame to the left"
        Right      "Right"      "the frame to the right"
    }
}

pub const KEYS: &[Section] = &[FlameAction::ALL, FilterAction::ALL, OverviewAction::ALL];
pub const COMPARISON_KEYS: &[Section] = &[FlameAction::ALL, ChangeAction::ALL, FilterAction::ALL];

pub struct Flame {
    graph: Graph,
    colouring: Colouring,
    legend: Rect,
}

enum Colouring {
    /// A frame's colour says whether it is native, JIT, kernel or inlined code.
    ByKind,
    /// A frame's colour says how its path changed. The frames are those of this side's first run.
    ByChange(Side, Paths),
}

impl Colouring {
    fn selection(&self, symbol: SymbolId) -> Selected {
        match self {
            Self::ByKind => Selected::Symbol(symbol),
            Self::ByChange(_, paths) => Selected::Change(paths.row_of(symbol)),
        }
    }
}

fn view_of(inputs: &Inputs, side: Side) -> &Arc<View> {
    inputs.comparison.as_ref().map_or(&inputs.view, |it| it.view(side))
}

impl Flame {
    pub fn open(inputs: &Inputs, selected: Option<Selected>) -> Self {
        let mut flame = Self::new(inputs, Direction::Callees, Side::After);
        selected.into_iter().for_each(|selected| flame.select(selected));
        flame
    }

    /// `side` only counts in a comparison.
    fn new(inputs: &Inputs, direction: Direction, side: Side) -> Self {
        let paths = |it: &Arc<Comparison>| {
            Paths::new(it.clone(), side, direction, inputs.collapses_recursion)
        };
        let paths = inputs.comparison.as_ref().map(paths);
        let colouring = paths.map_or(Colouring::ByKind, |paths| Colouring::ByChange(side, paths));
        let graph = Graph::new(view_of(inputs, side).clone(), direction, inputs);
        Self { graph, colouring, legend: Rect::default() }
    }

    fn side(&self) -> Side {
        if let Colouring::ByChange(side, _) = self.colouring { side } else { Side::After }
    }

    fn state(&self, action: FlameAction, shared: &Shared) -> State {
        match action {
            FlameAction::ZoomIn => State::ready_if(self.graph.can_zoom_in()),
            FlameAction::Retrace => State::ready_if(self.graph.is_zoomed()),
            FlameAction::NextMatch => State::ready_if(self.graph.search.is_some()),
            FlameAction::Reverse if self.graph.tree_view.direction() == Direction::Callers => {
                State::Value("callers")
            }
            FlameAction::Reverse => State::Value("callees"),
            FlameAction::OtherSide if shared.comparison.is_some() => {
                State::Value(self.side().name())
            }
            FlameAction::OtherSide => State::Refused("Only a comparison has two sides"),
            FlameAction::Recursion => overview::recursion_state(shared),
            FlameAction::Left | FlameAction::Right => State::Ready,
        }
    }

    fn act(&mut self, action: FlameAction, shared: &mut Shared) {
        let direction = self.graph.tree_view.direction();
        match action {
            FlameAction::Recursion => shared.change(|next| next.collapses_recursion ^= true),
            FlameAction::Left => self.graph.sidestep(-1),
            FlameAction::Right => self.graph.sidestep(1),
            FlameAction::ZoomIn => self.graph.zoom_in(),
            FlameAction::Retrace => drop(self.graph.zoom_out()),
            FlameAction::Reverse => self.show(direction.reversed(), self.side(), shared),
            FlameAction::OtherSide => self.show(direction, self.side().other(), shared),
            FlameAction::NextMatch if self.graph.next_marked() => {}
            FlameAction::NextMatch => shared.say("No frame on screen is marked"),
        }
    }

    /// Shows another graph, with the same function selected.
    fn show(&self, direction: Direction, side: Side, shared: &mut Shared) {
        // The legend says what is shown.
        shared.announced = None;
        let inputs = shared.inputs.clone();
        let selected = self.selected();
        let work = move |_: &_| Self::new(&inputs, direction, side);
        shared.start("Summing the samples", work, move |flame: &mut Self, _, new| {
            *flame = new;
            selected.into_iter().for_each(|selected| flame.select(selected));
        });
    }
}

impl Screen for Flame {
    fn keys(&self) -> &'static [Section] {
        if let Colouring::ByKind = self.colouring { KEYS } else { COMPARISON_KEYS }
    }

    fn tab(&self) -> Option<Tab> {
        Some(Tab::Flame)
    }

    fn signs(&self) -> Signs {
        &[("width", "the time in a frame and below it"), ("arrow keys", "move between frames")]
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let [legend, body] = titled(room);
        self.legend = legend;
        self.graph.fit(body);
        if let Colouring::ByChange(_, paths) = &mut self.colouring {
            let Graph { levels, tree_view, .. } = &self.graph;
            levels.iter().flatten().for_each(|cell| paths.weigh(tree_view, cell.item));
        }
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        self.draw_legend(canvas, shared);
        match overview::why_empty(shared) {
            None => self.draw_frames(canvas),
            why => canvas.explain(self.graph.cursor.area(), why),
        }
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.graph.climb(self.graph.cursor.distance(motion));
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, _: &mut Shared) {
        self.graph.mouse(gesture, at);
    }

    fn status(&self, shared: &Shared) -> Line {
        self.describe_selection(shared)
    }

    fn selected(&self) -> Option<Selected> {
        Some(self.colouring.selection(self.graph.frame()?.symbol))
    }

    fn select(&mut self, selected: Selected) {
        let symbol = selected.symbol(self.graph.view.profile());
        let wanted = symbol.map_or(selected, Selected::Symbol);
        self.graph.select_heaviest(|frame| self.colouring.selection(frame.symbol) == wanted);
    }

    fn undo(&mut self) -> bool {
        self.graph.zoom_out()
    }

    fn refresh(&self, next: &Inputs, shared: &Shared) -> Option<Refresh> {
        let next = next.clone();
        if next.has_samples_of(shared) && next.collapses_recursion == shared.collapses_recursion {
            let view = self.graph.view.clone();
            let is_new = next.query != shared.query;
            let work = move |_: &_| Marks::new(&view, &next.query);
            return is_new
                .then(|| Refresh::new(work, |flame: &mut Self, marks| flame.graph.mark(marks)));
        }
        let direction = self.graph.tree_view.direction();
        let side = self.side();
        let zooms = self.graph.zoom_paths(view_of(&next, side));
        let work = move |_: &_| {
            let mut flame = Self::new(&next, direction, side);
            flame.graph.zoom_along(&zooms);
            flame
        };
        Some(Refresh::new(work, |flame: &mut Self, new| {
            flame.graph.replace(new.graph);
            flame.colouring = new.colouring;
        }))
    }
}
