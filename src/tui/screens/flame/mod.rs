//! The flame graph, with its root at the top.

mod draw;
mod graph;

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

pub use self::draw::draw_frames;
pub use self::graph::{Graph, Marks};

use super::overview::{self, OverviewAction};
use crate::listing::{Line, Role};
use crate::model::SymbolId;
use crate::query::{Direction, Weight};
use crate::tui::canvas::Canvas;
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::{Section, actions};
use crate::tui::screen::{Renewal, Screen, Selected, titled};
use crate::tui::shared::{Basis, Shared};

actions! {
    pub enum FlameAction => Flame::act;
    "Flame graph" {
        Left       "Left"         "the frame to the left"
        Right      "Right"        "the frame to the right"
        ZoomIn     "z Space +"    "zoom into the frame"  [1 "zoom"]
        ZoomOut    "Backspace -"  "zoom out again"  [3 "out"]
        Reverse    "u"            "invert: start from the sampled functions"  [2 "invert"]
        Search     "/"            "mark the frames whose name contains a text"  [1 "search"]
        NextMatch  "n"            "the next marked frame"
    }
}

pub const KEYS: &[Section] = &[FlameAction::ALL, OverviewAction::ALL];

pub struct Flame {
    graph: Graph,
    legend: Rect,
}

impl Flame {
    pub fn new(basis: Basis, symbol: Option<SymbolId>) -> Self {
        let mut graph = Graph::new(basis.view, Direction::Callees, String::new());
        graph.select_symbol(symbol);
        Self { graph, legend: Rect::default() }
    }

    fn act(&mut self, action: FlameAction, shared: &mut Shared) {
        match action {
            FlameAction::Left => self.graph.sidestep(-1),
            FlameAction::Right => self.graph.sidestep(1),
            FlameAction::ZoomIn => self.graph.zoom_in(),
            FlameAction::ZoomOut => drop(self.graph.zoom_out()),
            FlameAction::Reverse => self.invert(shared),
            FlameAction::Search => {
                shared.ask_as_typed("Search: ", String::new(), Self::mark, |flame, shared, _| {
                    flame.act(FlameAction::NextMatch, shared);
                });
            }
            FlameAction::NextMatch if self.graph.next_marked() => {}
            FlameAction::NextMatch => shared.say("No frame on screen is marked"),
        }
    }

    fn mark(&mut self, shared: &mut Shared, text: &str) {
        let (view, text) = (shared.view.clone(), text.to_owned());
        let work = move |_: &_| Marks::new(&view, text);
        shared.start("Searching", work, |flame: &mut Self, _, marks| flame.graph.search = marks);
    }

    fn search_text(&self) -> String {
        self.graph.search.as_ref().map(|marks| marks.text.clone()).unwrap_or_default()
    }

    fn invert(&self, shared: &mut Shared) {
        let (view, symbol) = (shared.view.clone(), shared.selected_symbol());
        let (direction, search) = (self.graph.outline.direction().reversed(), self.search_text());
        let work = move |_: &_| Graph::new(view, direction, search);
        shared.start("Weighing the samples", work, move |flame: &mut Self, _, graph| {
            flame.graph = graph;
            flame.graph.select_symbol(symbol);
        });
    }
}

fn whole(shared: &Shared) -> Weight {
    shared.view.whole(shared.settings.report.relative)
}

impl Screen for Flame {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let [legend, body] = titled(room);
        self.legend = legend;
        self.graph.fit(body);
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        draw::draw(canvas, self.legend, &self.graph, whole(shared));
        canvas.explain(self.graph.cursor.area(), overview::why_empty(shared));
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.graph.climb(self.graph.cursor.distance(motion));
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, _: &mut Shared) {
        self.graph.mouse(gesture, at);
    }

    fn title(&self, shared: &Shared, width: usize) -> Line {
        overview::title("Flame graph of ", shared, width)
    }

    fn status(&self, shared: &Shared) -> Line {
        match shared.view.why_no_callers().filter(|_| self.graph.frame().is_none()) {
            Some(why) => Line::of(Role::Warning, why),
            None => draw::status(&self.graph, whole(shared)),
        }
    }

    fn selected(&self) -> Option<Selected> {
        self.graph.frame().map(|frame| Selected::Symbol(frame.symbol))
    }

    fn undo(&mut self, shared: &mut Shared) {
        if self.graph.search.take().is_none() && !self.graph.zoom_out() {
            shared.undo();
        }
    }

    fn renew(&self, next: &Basis, shared: &Shared) -> Option<Renewal> {
        let view = Some(next.view.clone()).filter(|view| !Arc::ptr_eq(view, &shared.view))?;
        let (direction, search) = (self.graph.outline.direction(), self.search_text());
        let zooms = self.graph.zoom_paths(&view);
        let work = move |_: &_| {
            let mut graph = Graph::new(view, direction, search);
            graph.zoom_along(&zooms);
            graph
        };
        Some(Renewal::new(work, |flame: &mut Self, graph| flame.graph.replace(graph)))
    }
}
