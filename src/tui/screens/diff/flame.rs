//! The flame graph of one side, with each path marked by how it changed.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style};

use super::pair;
use crate::compare::{Comparison, Paths, Side, Verdict};
use crate::listing::diff::{describe_change, relative, role};
use crate::listing::{Line, Role};
use crate::model::ObjectKind;
use crate::query::Direction;
use crate::tui::canvas::{Canvas, Emphasis};
use crate::tui::cursor::{Gesture, Motion};
use crate::tui::keys::{Section, actions};
use crate::tui::screen::{Screen, titled};
use crate::tui::screens::flame::{Graph, Marks, draw_frames};
use crate::tui::shared::Shared;

actions! {
    pub enum ChangeFlameAction => ChangeFlame::act;
    "Comparison: flame graph" {
        Follow     "Enter"        "compare the function's instructions"  [0 "compare"]
        OtherSide  "b"            "the paths before, with those that are gone, or the paths after"  [1 "before/after"]
        Left       "Left"         "the frame to the left"
        Right      "Right"        "the frame to the right"
        ZoomIn     "z Space +"    "zoom into the frame"  [1 "zoom"]
        ZoomOut    "Backspace -"  "zoom out again"  [3 "out"]
        Reverse    "u"            "invert: start from the sampled functions"  [2 "invert"]
        Search     "/"            "mark the frames whose name contains a text"  [2 "search"]
        NextMatch  "n"            "the next marked frame"
        Flame      "f"            "back to the list"
    }
}

pub const KEYS: &[Section] = &[ChangeFlameAction::ALL];

pub struct ChangeFlame {
    comparison: Arc<Comparison>,
    /// Whose first run gives the frames and their widths.
    side: Side,
    graph: Graph,
    paths: Paths,
    legend: Rect,
}

impl ChangeFlame {
    pub fn open(shared: &mut Shared, comparison: Arc<Comparison>) {
        let work = move |_: &_| Self::new(comparison, Side::After, Direction::Callees);
        shared.start("Weighing the samples", work, |_: &mut dyn Screen, shared, flame| {
            shared.open(flame)
        });
    }

    fn new(comparison: Arc<Comparison>, side: Side, direction: Direction) -> Self {
        let graph = Graph::new(comparison.view(side).clone(), direction, String::new());
        let paths = Paths::new(comparison.clone(), side, direction, false);
        Self { comparison, side, graph, paths, legend: Rect::default() }
    }

    fn row(&self) -> Option<usize> {
        self.graph.frame().map(|frame| self.paths.row_of(frame.symbol))
    }

    fn act(&mut self, action: ChangeFlameAction, shared: &mut Shared) {
        use ChangeFlameAction as Do;
        let direction = self.graph.outline.direction();
        match action {
            Do::Follow => match self.row() {
                Some(row) => pair::open(shared, self.comparison.clone(), row),
                None => shared.say("No function is selected"),
            },
            Do::OtherSide => self.show(self.side.other(), direction, shared),
            Do::Reverse => self.show(self.side, direction.reversed(), shared),
            Do::Left => self.graph.sidestep(-1),
            Do::Right => self.graph.sidestep(1),
            Do::ZoomIn => self.graph.zoom_in(),
            Do::ZoomOut => drop(self.graph.zoom_out()),
            Do::Search => {
                shared.ask_as_typed("Search: ", String::new(), Self::mark, |flame, shared, _| {
                    flame.act(Do::NextMatch, shared);
                })
            }
            Do::NextMatch if self.graph.next_marked() => {}
            Do::NextMatch => shared.say("No frame on screen is marked"),
            Do::Flame => shared.close(),
        }
    }

    fn mark(&mut self, shared: &mut Shared, text: &str) {
        let (view, text) = (self.graph.view.clone(), text.to_owned());
        let work = move |_: &_| Marks::new(&view, text);
        shared.start("Searching", work, |flame: &mut Self, _, marks| flame.graph.search = marks);
    }

    /// The selection stays on its function, if the side has that.
    fn show(&self, side: Side, direction: Direction, shared: &mut Shared) {
        let comparison = self.comparison.clone();
        let symbol = self.row().and_then(|row| comparison.row(row).symbol_in(side, 0));
        let work = move |_: &_| Self::new(comparison, side, direction);
        shared.start("Weighing the samples", work, move |flame: &mut Self, _, new| {
            *flame = new;
            flame.graph.select_symbol(symbol);
        });
    }
}

/// What did not change is grey.
fn tint(canvas: &Canvas, verdict: Verdict, shade: bool) -> Style {
    match canvas.theme.style(role(verdict), Emphasis::None).fg {
        Some(ink) => Style::new().bg(ink).fg(Color::Indexed(if shade { 16 } else { 232 })).bold(),
        None if verdict == Verdict::Same => canvas.theme.flame(ObjectKind::Unknown, false, shade),
        None => Style::new().bold(),
    }
}

impl Screen for ChangeFlame {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        let [legend, body] = titled(room);
        self.legend = legend;
        self.graph.fit(body);
        self.graph
            .levels
            .iter()
            .flatten()
            .for_each(|cell| self.paths.weigh(&self.graph.outline, cell.item));
    }

    fn draw(&self, canvas: &mut Canvas, _: &Shared) {
        let mut legend = Line::of(Role::More, " + more");
        legend.push(Role::Less, "  - less");
        let callers = self.graph.outline.direction() == Direction::Callers;
        let below = if callers { "inverted: callers below" } else { "callees below" };
        legend.push(Role::Faint, format!("  the widths are those {}  {below}", self.side.name()));
        canvas.line(self.legend, legend);
        draw_frames(canvas, &self.graph, |canvas, item, shade| {
            let change = self.paths.change(item);
            let tag = match change.verdict {
                Verdict::Same => String::new(),
                _ => format!("{} ", relative(change)),
            };
            (tint(canvas, change.verdict, shade), tag)
        });
    }

    fn step(&mut self, motion: Motion, _: &mut Shared) {
        self.graph.climb(self.graph.cursor.distance(motion));
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, _: &mut Shared) {
        self.graph.mouse(gesture, at);
    }

    fn title(&self, _: &Shared, _: usize) -> Line {
        Line::of(
            Role::Title,
            format!(" Flame graph of the changes in {}", self.graph.view.event_name()),
        )
    }

    fn status(&self, _: &Shared) -> Line {
        let (view, change) = (&self.graph.view, self.paths.change(self.graph.selected));
        let text = describe_change(change, view.event_name(), self.comparison.compared);
        let mut line = Line::of(role(change.verdict), text);
        line.space(2)
            .push_name(Role::Plain, self.graph.frame().map_or("all", |it| it.name(view.profile())));
        line
    }

    fn leave(&mut self, shared: &mut Shared) {
        if self.graph.search.take().is_none() && !self.graph.zoom_out() {
            shared.close();
        }
    }
}
