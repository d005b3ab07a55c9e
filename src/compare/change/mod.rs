//! The interval for the ratio of two amounts, and the verdict that follows from it.
//!
//! There are two estimates of the noise, and each gives an interval. One assumes how much runs drift,
//! so it works with one run per side. The other is a t-test on the spread between runs, or between
//! pairs of runs. The result is the intersection of the two. docs/diff.md has the measurements
//! behind the constants.

use super::amounts::{Amount, Compared, Design};
use super::{Sides, student};

/// A change of less than this fraction is not worth noticing.
const NOTICEABLE: f64 = 0.03;
/// A function with less than this fraction of the whole is small.
const SMALL: f64 = 0.005;

/// The assumed noise is this many standard deviations.
const SIGMAS: f64 = 4.0;
/// The assumed standard deviation of the difference between two runs, as a fraction of the amount. It
/// is smaller for the whole, because the drifts of its functions partly cancel.
const DRIFT_OF_FUNCTION: f64 = 0.10;
const DRIFT_OF_WHOLE: f64 = 0.05;
/// A machine is assumed to change its speed by up to this factor between two runs.
const MAX_SLOWDOWN: f64 = 1.15;
/// A function helps to estimate the machine's speed if it has this many samples on each side.
const MIN_SAMPLES_FOR_SPEED: u64 = 30;

/// The chance that the t-test gives a false alarm for the whole, and for any of the functions.
const RISK_OF_WHOLE: f64 = 0.015;
const RISK_OF_FUNCTIONS: f64 = 0.025;
/// Paired runs take this fraction of those risks. The rest covers their early stop.
const RISK_OF_PAIRS: f64 = 0.4;
/// An interim look at paired runs takes this fraction of the risks.
const RISK_OF_LOOK: f64 = 0.02;
/// With fewer pairs the spread is too uncertain to stop early.
pub const MIN_PAIRS_TO_STOP: usize = 4;
/// The noise is at least this fraction of the amount. Where code and data happen to lie in memory
/// can change a program's speed by as much, in every run.
const MIN_NOISE: f64 = 0.01;

/// The largest estimate that [`Change::more_runs`] gives.
pub const MAX_MORE_RUNS: usize = 99;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    More,
    Less,
    /// The interval rules out a change worth noticing.
    Same,
    Unclear,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::More => "more",
            Self::Less => "less",
            Self::Same => "same",
            Self::Unclear => "unclear",
        }
    }

    pub fn is_change(self) -> bool {
        matches!(self, Self::More | Self::Less)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub amounts: Sides<Amount>,
    /// The largest difference of amounts that would count as noise.
    pub noise: f64,
    /// The ends of the interval for after / before. `high` may be infinite.
    pub low: f64,
    pub high: f64,
    /// The t-test's chance of a false alarm for this change.
    risk: f64,
    /// Whether it is a function with under 0.5% of the whole.
    pub is_small: bool,
}

/// Decides the changes of one comparison.
#[derive(Clone, Copy, Debug)]
pub struct Judge {
    whole: Sides<Amount>,
    /// The factor by which the machine seems to have become slower.
    slowdown: f64,
    /// The fraction of the usual risks that this comparison takes.
    risk: f64,
    /// Whether the whole is 100% on both sides by definition.
    pub is_whole_fixed: bool,
}

impl Judge {
    pub fn new(
        compared: Compared,
        design: &Design,
        whole: Sides<Amount>,
        functions: impl Iterator<Item = Sides<Amount>>,
    ) -> Self {
        let is_shares = compared == Compared::Shares;
        Self {
            whole,
            slowdown: if is_shares { 1.0 } else { slowdown(functions) },
            risk: match design {
                Design::Independent => 1.0,
                Design::Paired { is_interim: false, .. } => RISK_OF_PAIRS,
                Design::Paired { is_interim: true, .. } => RISK_OF_LOOK,
            },
            is_whole_fixed: is_shares && whole.iter().all(|side| side.mean > 99.999),
        }
    }

    /// Judges one of the many functions or call paths that are tested together. Each gets a part of
    /// the risk in proportion to its share, so many small rows do not hide a change in a hot one.
    pub fn one_of_many(&self, amounts: Sides<Amount>) -> Change {
        let share = midpoint(amounts) / midpoint(self.whole);
        let min_noise = SMALL * self.whole.before.mean.max(self.whole.after.mean);
        let noise = assumed_noise(amounts, DRIFT_OF_FUNCTION).max(min_noise);
        let change =
            Change::new(amounts, noise, self.slowdown, self.risk * RISK_OF_FUNCTIONS * share);
        Change { is_small: share < SMALL, ..change }
    }

    /// Judges a function that the user has named, however small it is.
    pub fn alone(&self, amounts: Sides<Amount>) -> Change {
        let noise = assumed_noise(amounts, DRIFT_OF_FUNCTION);
        Change::new(amounts, noise, self.slowdown, self.risk * RISK_OF_FUNCTIONS)
    }

    /// Judges a total that is measured and not sampled, such as the wall time.
    pub fn total(&self, amounts: Sides<Amount>) -> Change {
        Change::new(amounts, assumed_noise(amounts, DRIFT_OF_WHOLE), 1.0, self.risk * RISK_OF_WHOLE)
    }

    /// The whole has also changed if the functions that changed do not cancel each other, and the
    /// whole has moved in the same direction. That test is free of the noise in the other
    /// functions.
    pub fn whole<'a>(&self, functions: impl Iterator<Item = &'a Change>) -> Change {
        let amounts = self.whole;
        let mut whole = self.total(amounts);
        if self.is_whole_fixed {
            return Change { low: 1.0, high: 1.0, ..whole };
        }
        let mut net = 0.0;
        let mut noise = 0.0;
        for change in functions.filter(|change| change.verdict().is_change()) {
            net += change.difference();
            noise = change.noise.hypot(noise);
        }
        let explained = whole.difference() / net;
        let follows = explained >= 0.5
            && whole.difference().abs() > counting_variance(amounts).sqrt()
            && amounts.iter().all(|side| side.missing == 0.0);
        if follows && net.abs() > noise && !whole.verdict().is_change() {
            let certain = (net.abs() - noise) * explained.min(1.0) / amounts.before.mean;
            if net > 0.0 {
                whole.low = whole.low.max(1.0 + certain);
            } else {
                whole.high = whole.high.min(1.0 - certain);
            }
        }
        whole
    }
}

impl Change {
    fn new(amounts: Sides<Amount>, assumed_noise: f64, slowdown: f64, risk: f64) -> Self {
        let mut change = Self { amounts, noise: 0.0, low: 1.0, high: 1.0, risk, is_small: false };
        if amounts.iter().all(|side| side.mean == 0.0) {
            return change;
        }
        change.noise = assumed_noise;
        (change.low, change.high) = interval(amounts, assumed_noise, slowdown);
        if let Some(variance) = measured_variance(amounts) {
            let noise = change.t_test_noise(amounts.map(|side| side.runs), variance);
            let noise = noise.max(MIN_NOISE * midpoint(amounts));
            let (low, high) = interval(amounts, noise, 1.0);
            change.noise = change.noise.min(noise);
            change.low = change.low.max(low);
            change.high = change.high.min(high);
        }
        change
    }

    /// The noise with this many `runs`, if one run has this `variance`.
    fn t_test_noise(&self, runs: Sides<usize>, variance: f64) -> f64 {
        let is_paired = self.amounts.before.paired_squares.is_some();
        let degrees = if is_paired { runs.before - 1 } else { degrees_of_freedom(runs) };
        let of_difference = variance * (1.0 / runs.before as f64 + 1.0 / runs.after as f64);
        student::critical_value(degrees, self.risk) * of_difference.sqrt()
    }

    pub fn is_decided(&self) -> bool {
        self.verdict() != Verdict::Unclear
    }

    pub fn verdict(&self) -> Verdict {
        if self.low > 1.0 {
            Verdict::More
        } else if self.high < 1.0 {
            Verdict::Less
        } else if self.low > 1.0 - NOTICEABLE && self.high < 1.0 + NOTICEABLE {
            Verdict::Same
        } else {
            Verdict::Unclear
        }
    }

    /// The interval, if both sides have an amount and it has an upper end.
    pub fn interval(&self) -> Option<[f64; 2]> {
        let has_amounts = self.amounts.iter().all(|side| side.mean > 0.0);
        (has_amounts && self.high.is_finite()).then_some([self.low, self.high])
    }

    /// For an unclear change, estimates how many more runs per side would give another verdict, up
    /// to [`MAX_MORE_RUNS`]. Returns `None` for a small function, and if samples are missing.
    pub fn more_runs(&self) -> Option<usize> {
        let amounts = self.amounts;
        let is_complete = amounts.iter().all(|side| side.missing == 0.0);
        if self.is_decided() || self.is_small || !is_complete {
            return None;
        }
        // Until there is a spread to measure, the counting noise of one run stands in for it.
        let counting = amounts.iter().map(|side| side.mean * side.per_sample).sum::<f64>() / 2.0;
        let variance = measured_variance(amounts).unwrap_or(counting);
        let difference = self.difference().abs();
        let deciding_noise = difference.max(NOTICEABLE * amounts.before.mean - difference);
        let runs = amounts.before.runs.min(amounts.after.runs);
        let candidates: [usize; MAX_MORE_RUNS - 1] = std::array::from_fn(|index| index + 1);
        let is_too_few = |&more: &usize| {
            self.t_test_noise(Sides::new(|_| runs + more), variance) >= deciding_noise
        };
        Some(candidates.partition_point(is_too_few) + 1)
    }

    pub fn difference(&self) -> f64 {
        self.amounts.after.mean - self.amounts.before.mean
    }

    /// The difference as a percentage of the amount before. It is infinite for a new function.
    pub fn percent(&self) -> f64 {
        let difference = self.difference();
        if difference == 0.0 { 0.0 } else { 100.0 * difference / self.amounts.before.mean }
    }

    pub fn larger_amount(&self) -> f64 {
        self.amounts.before.mean.max(self.amounts.after.mean)
    }

    pub fn grew_by_more_than(&self, percent: f64) -> bool {
        self.verdict() == Verdict::More && self.percent() > percent
    }
}

fn midpoint(amounts: Sides<Amount>) -> f64 {
    amounts.before.mean.midpoint(amounts.after.mean)
}

/// The ratios r for which (after - r · before)² ≤ r · noise². So 1 is outside exactly if the
/// difference exceeds `noise`, and swapping the sides inverts the interval. For counts, this is
/// Wilson's interval.
///
/// The ends move outwards by what `slowdown` or missing samples could explain.
fn interval(Sides { before, after }: Sides<Amount>, noise: f64, slowdown: f64) -> (f64, f64) {
    let lower_end = |numerator: f64, denominator: f64| {
        if numerator == 0.0 {
            return 0.0;
        }
        let product = numerator * denominator;
        let root = noise * f64::sqrt(product + noise * noise / 4.0);
        numerator * numerator / (product + noise * noise / 2.0 + root)
    };
    let low = lower_end(after.mean, (before.mean + before.missing) * slowdown.max(1.0));
    let high = 1.0 / lower_end(before.mean * slowdown.min(1.0), after.mean + after.missing);
    (low, high)
}

/// The variance of the difference that comes from counting samples, if nothing changed.
fn counting_variance(Sides { before, after }: Sides<Amount>) -> f64 {
    before.mean * after.per_sample / after.runs as f64
        + after.mean * before.per_sample / before.runs as f64
}

/// Counting noise, and the `drift` between two runs. The runs' own drift counts if it is larger.
fn assumed_noise(amounts: Sides<Amount>, drift: f64) -> f64 {
    let excess =
        |side: &Amount| side.squares - (side.runs - 1) as f64 * side.mean * side.per_sample;
    let degrees = degrees_of_freedom(amounts.map(|side| side.runs)).max(1);
    let measured = 2.0 * amounts.iter().map(excess).sum::<f64>() / degrees as f64;
    let assumed = (drift * midpoint(amounts)).powi(2);
    SIGMAS * f64::sqrt(counting_variance(amounts) + assumed.max(measured))
}

/// The variance of one run's amount, pooled over both sides. For paired runs it leaves out what the
/// two runs of a pair have in common. `None` with one run per side.
fn measured_variance(amounts: Sides<Amount>) -> Option<f64> {
    let Sides { before, after } = amounts;
    let degrees = degrees_of_freedom(amounts.map(|side| side.runs));
    // Noise grows with the amount, so the smaller side's spread must not hide the larger side's.
    let ratio = after.mean / before.mean;
    let rescaled = before.squares * ratio + after.squares / ratio;
    let squares =
        (before.squares + after.squares).max(if ratio.is_normal() { rescaled } else { 0.0 });
    // A difference has twice the variance of a run, and pairs have half the degrees of freedom.
    let squares = before.paired_squares.unwrap_or(squares);
    // Runs with equal counts still differ by up to a sample.
    let resolution = before.per_sample.max(after.per_sample);
    (degrees > 0).then(|| (squares / degrees as f64).max(resolution * resolution))
}

fn degrees_of_freedom(runs: Sides<usize>) -> usize {
    runs.before + runs.after - 2
}

/// The median ratio of the well sampled functions, within the limits of [`MAX_SLOWDOWN`].
fn slowdown(functions: impl Iterator<Item = Sides<Amount>>) -> f64 {
    let is_well_sampled = |side: &Amount| side.weight.samples >= MIN_SAMPLES_FOR_SPEED;
    let functions = functions.filter(|it| it.iter().all(is_well_sampled) && it.before.mean > 0.0);
    let mut ratios = Vec::from_iter(functions.map(|it| it.after.mean / it.before.mean));
    if ratios.len() < 3 {
        return 1.0;
    }
    let middle = ratios.len() / 2;
    let median = *ratios.select_nth_unstable_by(middle, f64::total_cmp).1;
    median.clamp(1.0 / MAX_SLOWDOWN, MAX_SLOWDOWN)
}

#[cfg(test)]
mod tests;
