//! What stretch of time the timeline shows, and in how many slices.

use crate::model::SymbolId;
use crate::query::{Condition, Timeline, View};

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
        let ranges = if self.stretched { view.filter.times().unwrap_or_default() } else { &[] };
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
