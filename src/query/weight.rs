//! The weight of a set of samples: their number and the sum of their periods.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// Weights are ordered by period, which is also what percentages are based on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    pub period: u64,
    pub samples: u64,
}

/// Whether a percentage counts periods or samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Measure {
    #[default]
    Period,
    Hits,
}

impl Weight {
    /// The weight of one sample.
    #[inline]
    pub fn one(period: u64) -> Self {
        Self { period, samples: 1 }
    }

    pub fn is_zero(self) -> bool {
        self.samples == 0
    }

    /// Subtracts a `part` of this weight.
    pub fn without(self, part: Self) -> Self {
        Self {
            period: self.period.saturating_sub(part.period),
            samples: self.samples - part.samples,
        }
    }

    /// This weight as a percentage of `whole`, by period.
    pub fn percent_of(self, whole: Self) -> f64 {
        self.percent_by(Measure::Period, whole)
    }

    /// Falls back to counting samples if the period of `whole` is 0.
    pub fn percent_by(self, measure: Measure, whole: Self) -> f64 {
        match measure {
            Measure::Period if whole.period > 0 => 100.0 * self.period as f64 / whole.period as f64,
            _ => 100.0 * self.samples as f64 / whole.samples.max(1) as f64,
        }
    }
}

impl Add for Weight {
    type Output = Self;

    /// The sum saturates, since a damaged file can have any period.
    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            period: self.period.saturating_add(other.period),
            samples: self.samples + other.samples,
        }
    }
}

impl AddAssign for Weight {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Weight {
    fn sum<I: Iterator<Item = Self>>(weights: I) -> Self {
        weights.fold(Self::default(), Add::add)
    }
}
