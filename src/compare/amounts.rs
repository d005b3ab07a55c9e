//! How much something took in a run, and whether two such amounts differ by more than noise.
//! docs/diff.md has the measurements behind the constants.

use super::Sides;
use crate::query::Weight;

/// So many standard deviations are beyond noise.
const SIGMAS: f64 = 4.0;
/// The standard deviation of the difference between two runs, apart from counting noise, as a
/// part of the amount. The functions of a run partly make up for each other.
pub const DRIFT_OF_FUNCTION: f64 = 0.10;
pub const DRIFT_OF_WHOLE: f64 = 0.05;
/// What remains of that however many runs there are, since each side is recorded in one go.
const LEAST_DRIFT: f64 = 0.005;
/// A machine is taken to change its speed by up to this factor between two runs.
const LARGEST_SLOWDOWN: f64 = 1.15;
/// A function tells of the machine's speed if it has so many samples on each side.
const TELLING_SAMPLES: u64 = 30;

/// What is compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compared {
    /// Periods in a run.
    #[default]
    Amounts,
    /// Percentages of a run, for programs that run for a fixed time.
    Shares,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    More,
    Less,
    #[default]
    Same,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::More => "more",
            Self::Less => "less",
            Self::Same => "same",
        }
    }
}

/// How the weights of one run become amounts.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub per_period: f64,
    /// The mean period of the run's samples.
    period: f64,
}

impl Scale {
    pub fn new(compared: Compared, whole: Weight) -> Self {
        let per_period = match compared {
            Compared::Amounts => 1.0,
            Compared::Shares => 100.0 / whole.period.max(1) as f64,
        };
        Self { per_period, period: mean_period(whole) }
    }
}

fn mean_period(weight: Weight) -> f64 {
    weight.period.max(1) as f64 / weight.samples.max(1) as f64
}

/// What the runs of one side measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    /// Of all runs together.
    pub weight: Weight,
    /// Of one run.
    pub mean: f64,
    runs: f64,
    /// The amount that one sample stands for.
    grain: f64,
    /// The sum of the runs' squared distances from the mean, less what counting explains.
    spread: f64,
}

impl Amount {
    /// `weight_in` gives the weight in the run of that number.
    pub fn new(scales: &[Scale], weight_in: impl Fn(usize) -> Weight) -> Self {
        let runs = scales.len() as f64;
        let weight: Weight = (0..scales.len()).map(&weight_in).sum();
        let amounts = || {
            scales.iter().enumerate().map(|(run, s)| weight_in(run).period as f64 * s.per_period)
        };
        let mean = amounts().sum::<f64>() / runs;
        // At a fixed frequency, code in which the event is frequent has longer periods than the rest.
        let grains = scales.iter().map(|s| s.period.max(mean_period(weight)) * s.per_period);
        let grain = grains.sum::<f64>() / runs;
        let squares: f64 = amounts().map(|amount| (amount - mean).powi(2)).sum();
        Self { weight, mean, runs, grain, spread: squares - (runs - 1.0) * mean * grain }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Change {
    pub amounts: Sides<Amount>,
    /// The largest difference that would be taken for noise.
    pub noise: f64,
    pub verdict: Verdict,
}

impl Change {
    /// A difference that the machine's `slowdown` explains is no change, and none is made of it.
    pub fn new(amounts: Sides<Amount>, drift: f64, slowdown: f64) -> Self {
        let Sides { before, after } = amounts;
        let noise = SIGMAS * (counting_variance(amounts) + drift_variance(amounts, drift)).sqrt();
        let differences = [after.mean - before.mean, after.mean - before.mean * slowdown];
        let verdict = match differences {
            _ if differences.iter().all(|&difference| difference > noise) => Verdict::More,
            _ if differences.iter().all(|&difference| difference < -noise) => Verdict::Less,
            _ => Verdict::Same,
        };
        Self { amounts, noise, verdict }
    }

    /// The whole has also changed if the `changed` functions, which need not allow for the noise
    /// of the others, do not make up for each other, and if it has gone their way.
    pub fn of_whole<'a>(amounts: Sides<Amount>, changed: impl Iterator<Item = &'a Self>) -> Self {
        let whole = Self::new(amounts, DRIFT_OF_WHOLE, 1.0);
        let (net, noise) = changed.fold((0.0, 0.0), |(net, noise), change| {
            (net + change.difference(), change.noise.hypot(noise))
        });
        let follows = whole.difference() / net >= 0.5
            && whole.difference().abs() > counting_variance(amounts).sqrt();
        if whole.verdict == Verdict::Same && f64::abs(net) > noise && follows {
            return Self {
                verdict: if net > 0.0 { Verdict::More } else { Verdict::Less },
                ..whole
            };
        }
        whole
    }

    pub fn difference(&self) -> f64 {
        self.amounts.after.mean - self.amounts.before.mean
    }

    /// The difference as a percentage of the amount before. It is infinite for what is new.
    pub fn percent(&self) -> f64 {
        let difference = self.difference();
        if difference == 0.0 { 0.0 } else { 100.0 * difference / self.amounts.before.mean }
    }

    pub fn larger_amount(&self) -> f64 {
        self.amounts.before.mean.max(self.amounts.after.mean)
    }

    pub fn grew_by_more_than(&self, percent: f64) -> bool {
        self.verdict == Verdict::More && self.percent() > percent
    }
}

/// Of the difference, if both sides drew their samples from one amount.
fn counting_variance(Sides { before, after }: Sides<Amount>) -> f64 {
    let coarse_before = before.grain / before.runs;
    let coarse_after = after.grain / after.runs;
    // Each side's mean counts by its precision, and the sum of the two grains cancels out.
    before.mean * coarse_after + after.mean * coarse_before
}

/// `drift` counts as much as one more run does towards the spread between runs.
fn drift_variance(Sides { before, after }: Sides<Amount>, drift: f64) -> f64 {
    let mean = (before.mean + after.mean) / 2.0;
    let assumed = (drift * mean).powi(2) / 2.0;
    let of_run =
        (assumed + (before.spread + after.spread).max(0.0)) / (before.runs + after.runs - 1.0);
    f64::max(of_run * (1.0 / before.runs + 1.0 / after.runs), (LEAST_DRIFT * mean).powi(2))
}

/// By what factor the machine seems to have become slower: the median of the functions' ratios.
pub fn slowdown(functions: impl Iterator<Item = Sides<Amount>>) -> f64 {
    let telling =
        functions.filter(|it| it.iter().all(|side| side.weight.samples >= TELLING_SAMPLES));
    let mut ratios = Vec::new();
    let mut runs = 2.0;
    for Sides { before, after } in telling.filter(|it| it.before.mean > 0.0) {
        ratios.push(after.mean / before.mean);
        runs = before.runs + after.runs;
    }
    if ratios.len() < 3 {
        return 1.0;
    }
    let middle = ratios.len() / 2;
    let largest = LARGEST_SLOWDOWN.powf(1.0 / f64::sqrt(runs - 1.0));
    ratios.select_nth_unstable_by(middle, f64::total_cmp).1.clamp(1.0 / largest, largest)
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Less, More, Same};
    use super::*;

    /// Runs with so many samples, each of that period.
    fn amount(samples: &[u64], period: u64) -> Amount {
        let weight = |samples| Weight { samples, period: samples * period };
        let scales = vec![Scale::new(Compared::Amounts, weight(5000)); samples.len()];
        Amount::new(&scales, |run| weight(samples[run]))
    }

    fn sides(before: &[u64], after: &[u64]) -> Sides<Amount> {
        Sides { before: amount(before, 100), after: amount(after, 100) }
    }

    fn change(before: &[u64], after: &[u64]) -> Change {
        Change::new(sides(before, after), DRIFT_OF_FUNCTION, 1.0)
    }

    #[test]
    fn one_run_a_side_allows_for_counting_and_a_tenth_of_drift() {
        let noise = 4.0 * f64::sqrt(400.0 + 600.0 + 50.0 * 50.0) * 100.0;
        assert!((change(&[400], &[600]).noise - noise).abs() < 1e-6);
        let verdicts = [(400, 600), (400, 700), (700, 400), (0, 16), (0, 18), (0, 0)];
        let verdicts = verdicts.map(|(before, after)| change(&[before], &[after]).verdict);
        assert_eq!(verdicts, [Same, More, Less, Same, More, Same]);
    }

    #[test]
    fn steady_runs_show_a_small_change_and_scattered_ones_hide_a_large_one() {
        assert_eq!(change(&[4000, 4030, 3980], &[4700, 4720, 4660]).verdict, More);
        assert_eq!(change(&[4000], &[4700]).verdict, Same);
        assert_eq!(change(&[2000, 6000, 4000], &[9000, 4000, 8000]).verdict, Same);
    }

    #[test]
    fn what_a_slow_rate_would_have_missed_is_not_new() {
        let amounts = Sides { before: amount(&[0], 10_000), after: amount(&[200], 100) };
        assert_eq!(Change::new(amounts, DRIFT_OF_FUNCTION, 1.0).verdict, Same);
    }

    #[test]
    fn a_slower_machine_excuses_a_change_but_makes_none() {
        let slowdown = |after: [u64; 3]| slowdown(after.iter().map(|&n| sides(&[1000], &[n])));
        assert_eq!([slowdown([900, 1100, 5000]), slowdown([3000; 3])], [1.1, LARGEST_SLOWDOWN]);
        let verdict = |after| Change::new(sides(&[1000], &[after]), 0.1, 1.15).verdict;
        assert_eq!([verdict(1650), verdict(2000), verdict(650)], [Same, More, Same]);
    }

    #[test]
    fn the_whole_follows_its_functions_unless_they_make_up_for_each_other() {
        let doubled = change(&[450], &[900]);
        let gone = change(&[400], &[0]);
        let whole = |after, changed: &[Change]| {
            Change::of_whole(sides(&[2100], &[after]), changed.iter()).verdict
        };
        assert_eq!([whole(2550, &[]), whole(2550, &[doubled])], [Same, More]);
        assert_eq!([whole(2200, &[doubled, gone]), whole(2050, &[gone])], [Same, Same]);
    }
}
