//! Converts the times in a JIT's file to the clock of the samples.

use crate::code::jit::{Clock, JitFile};
use crate::model::Time;
use crate::perf::{Metadata, TimeConversion};

/// A time may lie this far outside the samples and still count as being on their clock.
const SLACK: u64 = 10_000_000_000;
/// This is Linux's number for the clock. The host may have another.
const CLOCK_MONOTONIC: i32 = 1;

/// What is known about the samples' clock.
pub struct SampleClock {
    /// The times of the first and the last sample.
    span: Option<(Time, Time)>,
    is_monotonic: bool,
    counter: Option<TimeConversion>,
    /// One moment, on the wall clock and on this one.
    reference: Option<(u64, Time)>,
}

/// Turns a file's times into the samples'.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversion {
    Shift(u64),
    Counter(TimeConversion),
}

impl Conversion {
    pub const SAME: Self = Self::Shift(0);

    pub fn apply(self, time: u64) -> Time {
        match self {
            Self::Shift(shift) => Time(time.wrapping_add(shift)),
            Self::Counter(counter) => counter.time(time),
        }
    }
}

impl SampleClock {
    pub fn new(
        metadata: &Metadata,
        span: Option<(Time, Time)>,
        counter: Option<TimeConversion>,
    ) -> Self {
        let mut clocks = metadata.events.all.values().map(|event| event.attr.clock());
        Self {
            span: if metadata.events.are_timed() { span } else { None },
            is_monotonic: clocks.all(|clock| clock == Some(CLOCK_MONOTONIC)),
            counter,
            reference: metadata.features.reference_time(),
        }
    }

    pub fn last_sample(&self) -> Option<Time> {
        Some(self.span?.1)
    }

    pub fn is_monotonic(&self) -> bool {
        self.is_monotonic
    }

    /// `None` if the two clocks cannot be related. What a file says about its clock is checked
    /// against its times, since some writers leave their flags uninitialised.
    pub fn conversion(&self, file: &JitFile) -> Option<Conversion> {
        let (first, last) = self.span?;
        let has_load_since = |conversion: &Conversion, earliest: u64| {
            let plausible = earliest..=last.0.saturating_add(SLACK);
            file.loads().iter().any(|load| plausible.contains(&conversion.apply(load.time).0))
        };
        // All the code of a process that perf attached to may be older than the samples.
        let is_possible = |conversion: &Conversion| has_load_since(conversion, 1);
        let is_evident =
            |conversion: &Conversion| has_load_since(conversion, first.0.saturating_sub(SLACK));
        let same = self.is_monotonic.then_some(Conversion::SAME);
        match file.clock {
            Clock::None => None,
            Clock::Monotonic => same.filter(is_possible),
            Clock::Tsc => {
                let counter = self.counter.map(Conversion::Counter);
                same.filter(is_evident).or(counter.filter(is_possible))
            }
            Clock::Since { wall_clock } => {
                let (wall, own) = self.reference?;
                Some(Conversion::Shift(wall_clock.wrapping_sub(wall).wrapping_add(own.0)))
                    .filter(is_possible)
            }
        }
    }
}
