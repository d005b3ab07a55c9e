use fastrand::Rng;

use super::Verdict::{Less, More, Same, Unclear};
use super::*;
use crate::compare::amounts::Scale;
use crate::compare::events::Gap;
use crate::query::Weight;

/// One run for each count in `samples`.
fn amount(samples: &[u64], period: u64, gap: Option<Gap>) -> Amount {
    let weight = |samples| Weight { samples, period: samples * period };
    let scales = vec![Scale::new(Compared::Amounts, weight(5000), gap); samples.len()];
    Amount::new(&scales, |run| weight(samples[run]))
}

fn sides(before: &[u64], after: &[u64]) -> Sides<Amount> {
    Sides { before, after }.map(|samples| amount(samples, 100, None))
}

/// Judges a function that is the whole program.
fn only(amounts: Sides<Amount>) -> Change {
    Judge::new(Compared::Amounts, &Design::Independent, amounts, [].into_iter())
        .one_of_many(amounts)
}

fn change(before: &[u64], after: &[u64]) -> Change {
    only(sides(before, after))
}

/// The whole, and each function. A function is its samples in each run.
fn judge(functions: &[Sides<Vec<u64>>]) -> (Change, Vec<Change>) {
    judge_runs(functions, functions[0].as_ref().map(Vec::len), &Design::Independent)
}

/// [`judge`] for the first `runs` of each side.
fn judge_runs(
    functions: &[Sides<Vec<u64>>],
    runs: Sides<usize>,
    design: &Design,
) -> (Change, Vec<Change>) {
    let weight = |samples| Weight { samples, period: samples * 100 };
    let scales = runs.map(|runs| vec![Scale::new(Compared::Amounts, weight(5000), None); runs]);
    let sum = |functions: &[Sides<Vec<u64>>]| {
        Amount::of_both(&scales, design, |side, run| {
            weight(functions.iter().map(|it| it[side][run]).sum())
        })
    };
    let amounts = Vec::from_iter(functions.chunks(1).map(sum));
    let judge = Judge::new(Compared::Amounts, design, sum(functions), amounts.iter().copied());
    let changes = Vec::from_iter(amounts.into_iter().map(|it| judge.one_of_many(it)));
    (judge.whole(changes.iter()), changes)
}

/// [`judge`] for one run a side.
fn verdicts<const N: usize>(functions: [(u64, u64); N]) -> (Verdict, Vec<Verdict>) {
    let (whole, functions) =
        judge(&functions.map(|(before, after)| Sides { before: vec![before], after: vec![after] }));
    (whole.verdict(), functions.iter().map(Change::verdict).collect())
}

#[test]
fn one_run_a_side_allows_for_counting_and_a_tenth_of_drift() {
    let noise = 4.0 * f64::sqrt(400.0 + 600.0 + 50.0 * 50.0) * 100.0;
    assert!((change(&[400], &[600]).noise - noise).abs() < 1e-6);
    let counts = [(400, 600), (400, 700), (700, 400), (0, 16), (0, 18), (20, 40), (900, 900)];
    let verdicts = counts.map(|(before, after)| change(&[before], &[after]).verdict());
    assert_eq!(verdicts, [Unclear, More, Less, Unclear, More, Unclear, Unclear]);
}

#[test]
fn the_spread_of_several_runs_decides() {
    let steady = [500, 503, 498];
    assert_eq!(change(&steady, &[460, 463, 458]).verdict(), Less);
    assert_eq!(change(&steady, &[501, 499, 502]).verdict(), Same);
    assert_eq!(change(&[2000, 6000, 4000], &[9000, 4000, 8000]).verdict(), Unclear);
    assert_eq!(change(&[0, 0, 0], &[300, 300, 0]).verdict(), Unclear);
}

#[test]
fn swapping_the_sides_inverts_the_interval() {
    let forwards = change(&[400, 420], &[700]);
    let backwards = change(&[700], &[400, 420]);
    assert!((forwards.low * backwards.high - 1.0).abs() < 1e-12);
    assert!(forwards.low < 700.0 / 410.0 && 700.0 / 410.0 < forwards.high);
}

#[test]
fn as_many_more_runs_as_advised_decide() {
    let runs = |mean: u64, count| Vec::from_iter((0..count).map(|run| mean - 30 + run % 2 * 60));
    let with_runs = |count| change(&runs(1000, count), &runs(940, count));
    let more = with_runs(2).more_runs().unwrap() as u64;
    assert_eq!((more, with_runs(2 + more).verdict()), (5, Less));
    assert_eq!(with_runs(2 + more).more_runs(), None);
}

#[test]
fn what_a_slow_rate_would_have_missed_is_not_new() {
    let amounts = Sides { before: amount(&[0], 10_000, None), after: amount(&[200], 100, None) };
    assert_eq!(only(amounts).verdict(), Unclear);
}

#[test]
fn missing_samples_are_no_gain() {
    let verdict = |after, gap| {
        let before = amount(&[1000], 100, None);
        only(Sides { before, after: amount(&[after], 100, Some(gap)) }).verdict()
    };
    assert_eq!([verdict(200, Gap::CutOff), verdict(3000, Gap::CutOff)], [Unclear, More]);
    assert_eq!([verdict(200, Gap::Lost(700)), verdict(200, Gap::Lost(50))], [Unclear, Less]);
}

#[test]
fn a_slower_machine_excuses_a_change_but_makes_none() {
    let verdict = |after, others| {
        verdicts([(1000, after), (1000, others), (1000, others), (1000, others)]).1[0]
    };
    assert_eq!([verdict(1650, 1000), verdict(1650, 1150)], [More, Unclear]);
    assert_eq!([verdict(2000, 1150), verdict(650, 1150)], [More, Unclear]);
}

#[test]
fn the_whole_follows_its_functions_unless_they_cancel() {
    assert_eq!(verdicts([(2100, 2550)]).0, Unclear);
    assert_eq!(verdicts([(1650, 1650), (450, 900)]).0, More);
    assert_eq!(verdicts([(1250, 1300), (450, 900), (400, 0)]).0, Unclear);
}

fn normal(rng: &mut Rng) -> f64 {
    let radius = f64::sqrt(-2.0 * (1.0 - rng.f64()).ln());
    radius * f64::cos(std::f64::consts::TAU * rng.f64())
}

/// A program of 40 functions, whose samples fall off as 1/rank. The first has 1,000 samples a run.
struct Simulation {
    runs: Sides<usize>,
    /// The standard deviation of each function's time from run to run, as a fraction.
    drift: f64,
    /// The true after / before of the first two functions. The others do not change.
    ratios: [f64; 2],
}

impl Simulation {
    const FUNCTIONS: usize = 40;
    const TRIALS: usize = 1000;
    /// The drift that all functions of a run share.
    const MACHINE_DRIFT: f64 = 0.01;

    fn ratio(&self, rank: usize) -> f64 {
        self.ratios.get(rank).copied().unwrap_or(1.0)
    }

    fn mean(rank: usize) -> f64 {
        1000.0 / (rank + 1) as f64
    }

    /// The fraction of the trials in which `holds` is true of the whole and the functions.
    fn rate(&self, holds: impl Fn(&Change, &[Change]) -> bool) -> f64 {
        let mut rng = Rng::with_seed(1);
        let mut normal = || normal(&mut rng);
        let trial = |_: &usize| {
            let speeds = self.runs.map(|runs| {
                Vec::from_iter((0..runs).map(|_| f64::exp(Self::MACHINE_DRIFT * normal())))
            });
            let function = |rank| {
                let factors = Sides { before: 1.0, after: self.ratio(rank) };
                Sides::new(|side| {
                    let samples = speeds[side].iter().map(|speed| {
                        let drift = f64::exp(self.drift * normal());
                        let mean = Self::mean(rank) * factors[side] * speed * drift;
                        (mean + mean.sqrt() * normal()).round() as u64
                    });
                    samples.collect()
                })
            };
            let (whole, functions) = judge(&Vec::from_iter((0..Self::FUNCTIONS).map(function)));
            holds(&whole, &functions)
        };
        (0..Self::TRIALS).filter(trial).count() as f64 / Self::TRIALS as f64
    }
}

/// Runs before, runs after, and drift. 7% a run is the drift that jittui assumes. From three runs a
/// side, a larger drift is measured.
const SETTINGS: [(usize, usize, f64); 9] = [
    (1, 1, 0.07),
    (2, 1, 0.07),
    (2, 2, 0.07),
    (3, 3, 0.0),
    (3, 3, 0.07),
    (3, 3, 0.15),
    (5, 2, 0.07),
    (5, 5, 0.07),
    (10, 10, 0.25),
];

#[test]
fn at_most_one_comparison_in_twenty_has_a_false_alarm() {
    for (before, after, drift) in SETTINGS {
        let simulation = Simulation { runs: Sides { before, after }, drift, ratios: [1.0; 2] };
        let rate = simulation.rate(|whole, functions| {
            functions.iter().chain([whole]).any(|change| change.verdict().is_change())
        });
        println!("{before} and {after} runs, drift {drift}: false alarms in {rate}");
        assert!(rate <= 0.05);
    }
}

#[test]
fn all_intervals_hold_the_true_ratio_in_nineteen_comparisons_of_twenty() {
    for (before, after, drift) in SETTINGS {
        let simulation = Simulation { runs: Sides { before, after }, drift, ratios: [0.92, 3.0] };
        let total = |ratio: &dyn Fn(usize) -> f64| -> f64 {
            (0..Simulation::FUNCTIONS).map(|rank| Simulation::mean(rank) * ratio(rank)).sum()
        };
        let of_whole = total(&|rank| simulation.ratio(rank)) / total(&|_| 1.0);
        let holds = |change: &Change, ratio| (change.low..=change.high).contains(&ratio);
        let rate = simulation.rate(|whole, functions| {
            let mut functions = functions.iter().enumerate();
            holds(whole, of_whole) && functions.all(|(rank, it)| holds(it, simulation.ratio(rank)))
        });
        println!("{before} and {after} runs, drift {drift}: all intervals hold in {rate}");
        assert!(rate >= 0.95);
    }
}

#[test]
fn ten_runs_a_side_find_a_cut_of_eight_percent() {
    let simulation = Simulation { runs: Sides::new(|_| 10), drift: 0.01, ratios: [0.92, 1.0] };
    let rate = simulation.rate(|_, functions| functions[0].verdict() == Less);
    println!("found in {rate}");
    assert!(rate >= 0.9);
}

/// Makes pairs of runs of four equal functions, and stops as `diff --run` does. The machine's speed
/// varies by 10% between pairs, and each function's time by `drift` between runs.
fn run_until_decided(rng: &mut Rng, ratio: f64, drift: f64) -> (Change, Vec<Change>) {
    const MAX_PAIRS: usize = 30;
    let speeds = [(); MAX_PAIRS].map(|()| f64::exp(0.1 * normal(rng)));
    let functions = [ratio, 1.0, 1.0, 1.0].map(|ratio| {
        Sides { before: 1000.0, after: 1000.0 * ratio }.map(|mean| {
            Vec::from_iter(
                speeds.map(|speed| (mean * speed * f64::exp(drift * normal(rng))).round() as u64),
            )
        })
    });
    let look = |pairs, is_interim| {
        let design = Design::Paired { times: [].into(), is_interim };
        judge_runs(&functions, Sides::new(|_| pairs), &design)
    };
    let is_decided = |&pairs: &usize| {
        let (whole, functions) = look(pairs, true);
        whole.is_decided() && functions.iter().all(Change::is_decided)
    };
    look((MIN_PAIRS_TO_STOP..MAX_PAIRS).step_by(2).find(is_decided).unwrap_or(MAX_PAIRS), false)
}

#[test]
fn stopping_as_soon_as_the_rows_are_decided_keeps_false_alarms_rare_and_intervals_true() {
    const TRIALS: usize = 400;
    let mut rng = Rng::with_seed(1);
    for (ratio, drift) in
        [(1.0, 0.01), (1.0, 0.02), (1.0, 0.05), (0.95, 0.01), (0.95, 0.02), (0.95, 0.035)]
    {
        let trials = Vec::from_iter((0..TRIALS).map(|_| run_until_decided(&mut rng, ratio, drift)));
        let holds = |change: &Change, ratio| (change.low..=change.high).contains(&ratio);
        // For an unchanged function, an interval that misses the true ratio is a false alarm.
        let misses = trials.iter().filter(|(whole, functions)| {
            !(holds(whole, (ratio + 3.0) / 4.0)
                && holds(&functions[0], ratio)
                && functions[1..].iter().all(|change| holds(change, 1.0)))
        });
        let misses = misses.count();
        let found = trials.iter().filter(|(_, functions)| functions[0].verdict() == Less).count();
        println!("ratio {ratio}, drift {drift}: {misses} misses and {found} cuts in {TRIALS}");
        assert!(misses <= TRIALS / 20 && (ratio == 1.0 || found >= TRIALS * 9 / 10));
    }
}
