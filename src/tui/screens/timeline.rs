//! The timeline above the symbol list, and the range being chosen in it.

use std::ops::RangeInclusive;

use crate::model::{SymbolId, Time};
use crate::query::View;
use crate::query::{Condition, Timeline};

/// The cells left of the tracks: a name and a percentage.
const LABEL: usize = 28;

/// What a timeline has to be computed again for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub slices: usize,
    /// The symbol that has a track of its own.
    pub symbol: Option<SymbolId>,
    /// Whether only the filter's range of time is shown.
    pub stretched: bool,
}

impl Axis {
    pub fn label_width(screen: usize) -> usize {
        LABEL.min(screen / 2)
    }

    pub fn slices_in(screen: usize) -> usize {
        (screen - Self::label_width(screen)).saturating_sub(1).max(1)
    }

    /// The samples outside the filter's range stay in view, so that the range can be chosen again.
    pub fn weigh(self, view: &View) -> Timeline {
        let (first, last) = view.span();
        let ranges = view.filter.times().filter(|_| self.stretched).unwrap_or_default();
        let start =
            ranges.iter().map(|range| *range.start()).min().unwrap_or(first).clamp(first, last);
        let end = ranges.iter().map(|range| *range.end()).max().unwrap_or(last).clamp(start, last);
        let mut filter = view.filter.clone();
        filter.clear(&Condition::Times(Vec::new()));
        Timeline::new(
            &view.with(view.event, filter, false).scope(),
            (start, end),
            view.filter.times(),
            self.slices,
            self.symbol,
        )
    }
}

pub struct TimelinePanel {
    pub timeline: Timeline,
    pub axis: Axis,
    pub slice: usize,
    /// The slice at which the range being chosen starts.
    pub anchor: Option<usize>,
    pub first_thread: usize,
}

impl TimelinePanel {
    pub fn new(timeline: Timeline, axis: Axis) -> Self {
        Self { timeline, axis, slice: 0, anchor: None, first_thread: 0 }
    }

    /// Shows another timeline, with the cursor at the same time.
    pub fn replace(&mut self, timeline: Timeline, axis: Axis) {
        if timeline.slices != self.timeline.slices {
            let time = *self.timeline.slices.times(self.slice, self.slice).start();
            (self.slice, self.anchor) = (timeline.slices.holding(time).unwrap_or(0), None);
        }
        (self.timeline, self.axis) = (timeline, axis);
        self.scroll_threads(0);
    }

    pub fn has_loads(&self) -> bool {
        self.timeline.loads.iter().any(|&loads| loads > 0)
    }

    /// The rows above the threads: the axis, JIT compilations, the symbol and, if there are several threads, their sum.
    pub fn fixed_rows(&self) -> usize {
        1 + usize::from(self.has_loads())
            + usize::from(self.axis.symbol.is_some())
            + usize::from(self.timeline.threads.len() > 1)
    }

    /// With a row for the cursor's mark at the end.
    pub fn rows(&self) -> usize {
        self.fixed_rows() + self.timeline.threads.len() + 1
    }

    pub fn step(&mut self, slices: isize) {
        self.slice = self.slice.saturating_add_signed(slices).min(self.timeline.slices.count - 1);
    }

    pub fn scroll_threads(&mut self, rows: isize) {
        self.first_thread = self
            .first_thread
            .saturating_add_signed(rows)
            .min(self.timeline.threads.len().saturating_sub(1));
    }

    /// The slices from the anchor to the cursor.
    pub fn chosen(&self) -> RangeInclusive<usize> {
        let anchor = self.anchor.unwrap_or(self.slice);
        anchor.min(self.slice)..=anchor.max(self.slice)
    }

    pub fn chosen_times(&self) -> RangeInclusive<Time> {
        self.timeline.slices.times(*self.chosen().start(), *self.chosen().end())
    }
}
