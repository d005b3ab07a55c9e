//! How much time, or how many events, something took in the runs of one side.

use std::sync::Arc;

use super::events::Gap;
use super::{Side, Sides};
use crate::query::Weight;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compared {
    /// Sums of periods in a run.
    #[default]
    Amounts,
    /// Percentages of a run, for programs that run for a fixed time.
    Shares,
}

/// How the runs were made.
#[derive(Clone, Debug)]
pub enum Design {
    Independent,
    /// Alternately, so each run after is compared with the run before that has its index.
    Paired {
        times: Arc<[Sides<RunTimes>]>,
        /// Whether more runs may follow. Each such look at the runs may take only a small risk.
        is_interim: bool,
    },
}

/// How long a run took, in seconds.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct RunTimes {
    pub wall: f64,
    pub processor: f64,
}

/// Converts the weights of one run to amounts.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub per_period: f64,
    /// The mean period of the run's samples.
    period: f64,
    /// The amount that the recording lacks. It is infinite if the recording is cut off.
    missing: f64,
}

impl Scale {
    pub fn new(compared: Compared, whole: Weight, gap: Option<Gap>) -> Self {
        let period = mean_period(whole);
        let (per_period, missing) = match (compared, gap) {
            (Compared::Shares, _) => (100.0 / whole.period.max(1) as f64, 0.0),
            (Compared::Amounts, None) => (1.0, 0.0),
            (Compared::Amounts, Some(Gap::Lost(samples))) => (1.0, samples as f64 * period),
            (Compared::Amounts, Some(Gap::CutOff)) => (1.0, f64::INFINITY),
        };
        Self { per_period, period, missing }
    }
}

fn mean_period(weight: Weight) -> f64 {
    weight.period.max(1) as f64 / weight.samples.max(1) as f64
}

/// What the runs of one side measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    /// The sum over all runs.
    pub weight: Weight,
    /// The mean amount of a run.
    pub mean: f64,
    pub(super) runs: usize,
    /// The amount that one sample stands for.
    pub(super) per_sample: f64,
    /// The sum of the squared distances between each run's amount and the mean.
    pub(super) squares: f64,
    /// For paired runs, the same sum for the differences within the pairs. Both sides have it.
    pub(super) paired_squares: Option<f64>,
    /// The mean may be too low by up to this much, because samples are missing.
    pub(super) missing: f64,
}

impl Amount {
    /// `weight_in` gives the weight in a side's run with that index.
    pub fn of_both(
        scales: &Sides<Vec<Scale>>,
        design: &Design,
        weight_in: impl Fn(Side, usize) -> Weight,
    ) -> Sides<Self> {
        let amounts = Sides::new(|side| Self::new(&scales[side], |run| weight_in(side, run)));
        if matches!(design, Design::Independent) {
            return amounts;
        }
        let deviation = |side: Side, run: usize| {
            weight_in(side, run).period as f64 * scales[side][run].per_period - amounts[side].mean
        };
        let square = |run| (deviation(Side::After, run) - deviation(Side::Before, run)).powi(2);
        let paired_squares = Some((0..amounts.before.runs).map(square).sum());
        amounts.map(|amount| Self { paired_squares, ..amount })
    }

    /// `weight_in` gives the weight in the run with that index.
    pub(super) fn new(scales: &[Scale], weight_in: impl Fn(usize) -> Weight) -> Self {
        let runs = scales.len();
        let weight: Weight = (0..runs).map(&weight_in).sum();
        let amount = |run: usize| weight_in(run).period as f64 * scales[run].per_period;
        let mean_of =
            |value: &dyn Fn(usize) -> f64| (0..runs).map(value).sum::<f64>() / runs as f64;
        let mean = mean_of(&amount);
        // At a fixed frequency, code in which the event is frequent has longer periods than the rest.
        let period = |run: usize| scales[run].period.max(mean_period(weight));
        Self {
            weight,
            mean,
            runs,
            per_sample: mean_of(&|run| period(run) * scales[run].per_period),
            squares: (0..runs).map(|run| (amount(run) - mean).powi(2)).sum(),
            paired_squares: None,
            missing: mean_of(&|run| scales[run].missing),
        }
    }
}
