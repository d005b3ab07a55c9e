//! The rows of the result, as a Markdown table.

use std::fmt;
use std::time::Duration;

use crate::process::median;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Amount {
    Time(Duration),
    Memory { kibibytes: u64 },
}

impl Amount {
    fn ratio_to(self, other: Self) -> f64 {
        let number = |amount| match amount {
            Self::Time(time) => time.as_secs_f64(),
            Self::Memory { kibibytes } => kibibytes as f64,
        };
        number(self) / number(other)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Time(time) => match time.as_secs_f64() {
                seconds @ ..0.02 => write!(f, "{:.1} ms", seconds * 1e3),
                seconds @ ..1.0 => write!(f, "{:.0} ms", seconds * 1e3),
                seconds => write!(f, "{seconds:.2} s"),
            },
            Self::Memory { kibibytes } => write!(f, "{:.0} MiB", kibibytes as f64 / 1024.0),
        }
    }
}

/// One measurement of one round.
pub struct Row {
    work: String,
    own: Amount,
    /// The measurement that the target compares with.
    other: Option<Amount>,
    target: Target,
}

#[derive(Clone, Copy)]
enum Target {
    /// perf should take at least this many times as much.
    BeatsPerf(Option<f64>),
    /// jittui should take at most this many times as much as the other measurement, which is named.
    MaxRatio(&'static str, f64),
    Max(Amount),
}

pub fn against_perf(work: &str, own: Amount, perf: Option<Amount>, min_ratio: Option<f64>) -> Row {
    Row { work: work.into(), own, other: perf, target: Target::BeatsPerf(min_ratio) }
}

pub fn against(work: &str, own: Amount, name: &'static str, other: Amount, max_ratio: f64) -> Row {
    Row { work: work.into(), own, other: Some(other), target: Target::MaxRatio(name, max_ratio) }
}

/// `big` is measured with ten times the input of `small`.
pub fn growth(work: &str, small: Amount, big: Amount, max_ratio: f64) -> Row {
    against(work, big, "a tenth", small, max_ratio)
}

pub fn at_most(work: &str, own: Amount, limit: Amount) -> Row {
    Row { work: work.into(), own, other: None, target: Target::Max(limit) }
}

pub fn within(work: &str, time: Duration, limit: Duration) -> Row {
    at_most(work, Amount::Time(time), Amount::Time(limit))
}

pub fn print_titles() {
    println!("| Work | jittui | Compared with | Ratio | Target | Earlier build | Change |");
    println!("|---|--:|--:|--:|---|--:|--:|");
}

/// Prints the median of each row over the `rounds` of a case, and over those of the `earlier` build.
pub fn print(rounds: &[Vec<Row>], earlier: &[Vec<Row>]) {
    for (index, Row { work, target, .. }) in rounds[0].iter().enumerate() {
        let own = median(rounds.iter().map(|rows| rows[index].own));
        let other = median(rounds.iter().map(|rows| rows[index].other));
        let comparison = match (*target, other) {
            (Target::BeatsPerf(min), Some(perf)) => {
                let ratio = perf.ratio_to(own);
                let verdict = min.map(|min| verdict(format!("≥ {min}×"), ratio >= min));
                format!("perf: {perf} | {ratio:.1}× | {}", verdict.unwrap_or_default())
            }
            (Target::MaxRatio(name, max), Some(other)) => {
                let ratio = own.ratio_to(other);
                let verdict = verdict(format!("≤ {max}×"), ratio <= max);
                format!("{name}: {other} | {ratio:.1}× | {verdict}")
            }
            (Target::Max(limit), _) => {
                format!("| | {}", verdict(format!("≤ {limit}"), own <= limit))
            }
            (_, None) => "| |".into(),
        };
        let change = if earlier.is_empty() {
            "|".into()
        } else {
            let before = median(earlier.iter().map(|rows| rows[index].own));
            let percent = if own == before { 0.0 } else { 100.0 * (own.ratio_to(before) - 1.0) };
            format!("{before} | {percent:+.0}%")
        };
        println!("| {work} | {own} | {comparison} | {change} |");
    }
}

fn verdict(target: String, is_met: bool) -> String {
    if is_met { target } else { format!("{target}, **missed**") }
}
