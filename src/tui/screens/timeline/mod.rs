//! The timeline above the symbol list, and the range being chosen in it.

mod draw;

use std::ops::RangeInclusive;

pub use self::draw::level;
use super::list::{ListAction, SymbolList};
use super::overview::{self, FilterAction, OverviewAction};
use super::tabs::Tab;
use crate::model::{SymbolId, Time};
use crate::query::{Condition, Timeline};
use crate::tui::prelude::*;

actions! {
    pub enum TimelineAction => TimelinePanel::act, TimelinePanel::state;
    "Timeline" {
        CutBefore    "("           "cut off what comes before the cursor, such as a warm-up"  [1 "cut before"]
        CutAfter     ")"           "cut off what comes after the cursor"  [1 "cut after"]
        Mark         "v"           "start a range; again to filter every tab by it"  [2 "range"]
        ZoomIn       "z"           "stretch the range over the whole width, or back"  [3 "zoom"]
        Left         "Left"        "one slice earlier"
        Right        "Right"       "one slice later"
        FarLeft      "Ctrl-Left"   "ten slices earlier"
        FarRight     "Ctrl-Right"  "ten slices later"  [6 "ten slices"]
        ThreadsUp    "Alt-Up"      "scroll the threads up"
        ThreadsDown  "Alt-Down"    "scroll the threads down"
    }
}

pub const KEYS: &[Section] =
    &[TimelineAction::ALL, ListAction::ALL, FilterAction::ALL, OverviewAction::ALL];

pub const NO_TIMES: &str = "The samples have no times; record with perf record -T";

/// The width of a track's name and its percentage, on a screen of that width.
fn label_width(screen: usize) -> usize {
    (screen / 2).min(28)
}

/// The choices that the timeline is computed for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Axis {
    /// The width of the screen, which decides the number of slices.
    width: usize,
    /// The symbol that has a track of its own.
    symbol: Option<SymbolId>,
    /// Whether only the filter's range of time is shown.
    stretched: bool,
}

impl Axis {
    /// Computes the timeline. The samples outside the filter's range stay in view, so that another
    /// range can be chosen.
    fn weigh(self, view: &View) -> Timeline {
        let (first, last) = view.span();
        let ranges = if self.stretched { view.filter.times().unwrap_or_default() } else { &[] };
        let start = ranges.iter().map(|it| *it.start()).min().unwrap_or(first).clamp(first, last);
        let end = ranges.iter().map(|it| *it.end()).max().unwrap_or(last).clamp(start, last);
        let slices = (self.width - label_width(self.width)).saturating_sub(1).max(1);
        let all_times = view.at_all_times();
        Timeline::new(&all_times.scope(), (start, end), view.filter.times(), slices, self.symbol)
    }
}

pub struct TimelinePanel {
    timeline: Timeline,
    axis: Axis,
    slice: usize,
    /// The slice at which the range being chosen starts.
    anchor: Option<usize>,
    first_thread: usize,
    room: Rect,
}

impl TimelinePanel {
    pub fn open(inputs: &Inputs, selected: Option<Selected>, width: usize) -> Self {
        let symbol = selected.and_then(|it| it.symbol(inputs.view.profile()));
        let axis = Axis { width, symbol, stretched: false };
        let timeline = axis.weigh(&inputs.view);
        Self { timeline, axis, slice: 0, anchor: None, first_thread: 0, room: Rect::default() }
    }

    fn state(&self, action: TimelineAction, shared: &Shared) -> State {
        use TimelineAction as Do;
        let (first, last) = shared.view.span();
        match action {
            Do::CutBefore | Do::CutAfter | Do::Mark if first == last => State::Refused(NO_TIMES),
            Do::ZoomIn if shared.view.filter.times().is_none() => {
                State::Refused("Choose a range of time first")
            }
            _ => State::Ready,
        }
    }

    fn act(&mut self, action: TimelineAction, shared: &mut Shared) {
        let view = shared.view.clone();
        let current = view.filter.times().and_then(|ranges| ranges.first().cloned());
        let (first, last) = current.map_or(view.span(), RangeInclusive::into_inner);
        let (from, to) = self.chosen_times().into_inner();
        match action {
            TimelineAction::Left => self.slide(-1),
            TimelineAction::Right => self.slide(1),
            TimelineAction::FarLeft => self.slide(-10),
            TimelineAction::FarRight => self.slide(10),
            TimelineAction::ThreadsUp => self.scroll_threads(-1),
            TimelineAction::ThreadsDown => self.scroll_threads(1),
            TimelineAction::Mark if self.anchor.is_some() => self.filter(from..=to, shared),
            TimelineAction::Mark => self.anchor = Some(self.slice),
            TimelineAction::CutBefore => {
                self.filter(from..=if from < last { last } else { view.span().1 }, shared);
            }
            TimelineAction::CutAfter => {
                self.filter((if first < to { first } else { view.span().0 })..=to, shared);
            }

            TimelineAction::ZoomIn => {
                weigh(Axis { stretched: !self.axis.stretched, ..self.axis }, shared);
            }
        }
    }

    fn filter(&mut self, range: RangeInclusive<Time>, shared: &mut Shared) {
        self.anchor = None;
        shared.zoom(vec![Condition::Times(vec![range])]);
    }

    /// A click on a thread's name zooms into that thread.
    fn click_label(&self, at: Position, shared: &mut Shared) {
        let row = usize::from(at.y - self.room.y).checked_sub(self.fixed_rows());

        if at.y + 1 < self.room.bottom()
            && let Some((thread, _)) =
                row.and_then(|it| self.timeline.threads.get(self.first_thread + it))
        {
            shared.zoom(vec![Condition::Threads(vec![shared.view.profile().threads[*thread].tid])]);
        }
    }

    /// Shows another timeline, with the cursor at the same time.
    fn replace(&mut self, (timeline, axis): (Timeline, Axis)) {
        if timeline.slices != self.timeline.slices {
            let carried =
                |slice| timeline.slices.holding(*self.timeline.slices.times(slice, slice).start());
            let anchor = self.anchor.map(|anchor| carried(anchor).unwrap_or(0));
            (self.slice, self.anchor) = (carried(self.slice).unwrap_or(0), anchor);
        }
        self.timeline = timeline;
        self.axis = axis;
        self.scroll_threads(0);
    }

    fn has_loads(&self) -> bool {
        self.timeline.loads.iter().any(|&loads| loads > 0)
    }

    /// The rows above the threads: the axis, JIT compilations, the symbol and, if there are several threads, their sum.
    fn fixed_rows(&self) -> usize {
        1 + usize::from(self.has_loads())
            + usize::from(self.axis.symbol.is_some())
            + usize::from(self.timeline.threads.len() > 1)
    }

    fn slide(&mut self, slices: isize) {
        self.slice = self.slice.saturating_add_signed(slices).min(self.timeline.slices.count - 1);
    }

    fn scroll_threads(&mut self, rows: isize) {
        let last = self.timeline.threads.len().saturating_sub(1);
        self.first_thread = self.first_thread.saturating_add_signed(rows).min(last);
    }

    /// The slices from the anchor to the cursor.
    fn chosen(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.slice);
        anchor.min(self.slice)..=anchor.max(self.slice)
    }

    fn chosen_times(&self) -> RangeInclusive<Time> {
        self.timeline.slices.times(*self.chosen().start(), *self.chosen().end())
    }
}

fn weigh(axis: Axis, shared: &mut Shared) {
    let view = shared.view.clone();
    let work = move |_: &_| (axis.weigh(&view), axis);
    shared.start("Summing the samples", work, |it: &mut TimelinePanel, _, new| it.replace(new));
}

impl Screen for TimelinePanel {
    fn keys(&self) -> &'static [Section] {
        KEYS
    }

    fn cover(&self) -> Cover {
        // The last row has the cursor's mark.
        Cover::Top(self.fixed_rows() + self.timeline.threads.len() + 1)
    }

    fn fit(&mut self, room: Rect, _: &Shared) {
        self.room = room;
    }

    fn draw(&self, canvas: &mut Canvas, shared: &Shared) {
        canvas.lines(self.room, self.lines(shared));
    }

    fn step(&mut self, motion: Motion, shared: &mut Shared) {
        shared.reach(move |list: &mut SymbolList, shared| list.step(motion, shared));
    }

    fn mouse(&mut self, gesture: Gesture, at: Position, shared: &mut Shared) {
        let slice = usize::from(at.x).checked_sub(label_width(self.room.width.into()));
        match (gesture, slice) {
            (Gesture::Wheel(rows), _) => self.scroll_threads(rows.signum()),
            (Gesture::Click, None) => self.click_label(at, shared),
            (Gesture::Click, Some(slice)) => (self.slice, self.anchor) = (slice, None),
            (Gesture::Drag, _) if self.anchor.is_some() || self.room.contains(at) => {
                self.anchor.get_or_insert(self.slice);
                self.slice = slice.unwrap_or(0);
            }
            (Gesture::Release, _) if self.anchor.is_some() => self.choose(shared),
            (Gesture::Drag | Gesture::Release, _) => {}
        }
        self.slide(0);
    }

    fn tab(&self) -> Option<Tab> {
        Some(Tab::Timeline)
    }

    fn signs(&self) -> Signs {
        &[
            ("▁▄█", "the samples in each slice of time"),
            ("◆ ·", "many JIT compilations; a few"),
            ("▲", "the cursor; a drag with the mouse selects a range"),
        ]
    }

    fn status(&self, shared: &Shared) -> Line {
        self.describe_cursor(shared)
    }

    fn choose(&mut self, shared: &mut Shared) {
        match self.anchor {
            Some(_) => self.filter(self.chosen_times(), shared),
            None => overview::annotate(shared.selected, shared),
        }
    }

    fn undo(&mut self) -> bool {
        self.anchor.take().is_some()
    }

    fn refresh(&self, next: &Inputs, shared: &Shared) -> Option<Refresh> {
        let view = Some(next.view.clone()).filter(|view| !Arc::ptr_eq(view, &shared.view))?;
        let mapper = IdMapper { from: &shared.view, to: &view };
        let symbol = self.axis.symbol.and_then(|id| mapper.symbol(id));
        let stretched = self.axis.stretched && view.filter.times().is_some();
        let axis = Axis { symbol, stretched, ..self.axis };
        Some(Refresh::new(move |_| (axis.weigh(&view), axis), Self::replace))
    }

    fn catch_up(&mut self, shared: &mut Shared) {
        let axis = Axis { width: shared.width, symbol: shared.selected_symbol(), ..self.axis };
        if axis != self.axis {
            weigh(axis, shared);
        }
    }
}
