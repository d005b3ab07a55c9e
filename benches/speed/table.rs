//! The rows of the result.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Amount {
    Time(Duration),
    Memory { kibibytes: u64 },
}

impl Amount {
    fn over(self, other: Self) -> f64 {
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

pub fn titles() {
    println!("| Work | jittui | Compared with | Ratio | Target |\n|---|--:|--:|--:|---|");
}

/// perf should take at least `target` times as much.
pub fn against_perf(work: &str, own: Amount, perf: Option<Amount>, target: Option<f64>) {
    let Some(perf) = perf else { return println!("| {work} | {own} | | | |") };
    let ratio = perf.over(own);
    let target = target.map(|least| verdict(format!("≥ {least}×"), ratio >= least));
    println!("| {work} | {own} | perf: {perf} | {ratio:.1}× | {} |", target.unwrap_or_default());
}

/// `big` should be at most `most` times `small`.
pub fn growth(work: &str, small: Amount, big: Amount, most: f64) {
    against(work, big, ("a tenth", small), most);
}

/// `own` should be at most `most` times the `other`, which has a name.
pub fn against(work: &str, own: Amount, (name, other): (&str, Amount), most: f64) {
    let ratio = own.over(other);
    let target = verdict(format!("≤ {most}×"), ratio <= most);
    println!("| {work} | {own} | {name}: {other} | {ratio:.1}× | {target} |");
}

pub fn at_most(work: &str, own: Amount, limit: Amount) {
    println!("| {work} | {own} | | | {} |", verdict(format!("≤ {limit}"), own.over(limit) <= 1.0));
}

pub fn within(work: &str, time: Duration, limit: Duration) {
    let target = verdict(format!("≤ {} ms", limit.as_millis()), time <= limit);
    println!("| {work} | {} | | | {target} |", Amount::Time(time));
}

fn verdict(target: String, is_met: bool) -> String {
    if is_met { target } else { format!("{target}, **missed**") }
}
