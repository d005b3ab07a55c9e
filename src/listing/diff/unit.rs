//! Formats the amounts in a comparison, and their changes.

use crate::compare::{self, Change, Compared, Gap, MAX_MORE_RUNS, Sides, Verdict};
use crate::listing::{Role, count, plural};

/// The unit of all amounts in one table, so that they are easy to compare.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    size: f64,
    pub name: &'static str,
}

impl Unit {
    /// Chooses the unit in which `largest` has two to four digits before the point.
    pub fn new(event: &str, compared: Compared, largest: f64) -> Self {
        let names: &[_] = match compared {
            Compared::Shares => &["%"],
            Compared::Amounts if compare::is_time(event) => &["ns", "µs", "ms", "s"],
            Compared::Amounts => &["", "k", "M", "G", "T", "P"],
        };
        let units = (0..).zip(names).map(|(power, name)| Self { size: 1000f64.powi(power), name });
        let fitting = units.take_while(|unit| unit.size == 1.0 || largest >= 10.0 * unit.size);
        fitting.last().expect("the smallest unit always fits")
    }

    /// Formats an amount as `1,070.5`. An amount above zero is never shown as `0.0`.
    pub fn number(self, amount: f64) -> String {
        match (amount.abs() / self.size * 10.0).round() as u64 {
            0 if amount != 0.0 => "<0.1".into(),
            tenths => format!("{}.{}", count(tenths / 10), tenths % 10),
        }
    }

    /// `+398.5`
    pub fn signed(self, difference: f64) -> String {
        match self.number(difference).as_str() {
            "<0.1" | "0.0" => "0.0".into(),
            number => format!("{}{number}", if difference < 0.0 { '-' } else { '+' }),
        }
    }

    /// `1,070.5 ms`
    pub fn amount(self, amount: f64) -> String {
        let space = if matches!(self.name, "" | "%") { "" } else { " " };
        format!("{}{space}{}", self.number(amount), self.name)
    }
}

/// `+341%`, `-4.2%`, `new` or `gone`
pub fn relative(change: &Change) -> String {
    match change.percent() {
        f64::INFINITY => "new".into(),
        -100.0 => "gone".into(),
        0.0 => "0.0%".into(),
        percent if percent.abs() < 9.95 => format!("{percent:+.1}%"),
        percent => format!("{percent:+.0}%"),
    }
}

/// `±2.1%`, or nothing if there is no interval. An interval is not symmetric, so this gives the
/// distance to the end that decides the verdict.
pub fn margin(change: &Change) -> String {
    let Some(ends) = change.interval() else { return String::new() };
    let [below, above] = ends.map(|end| (100.0 * (end - 1.0) - change.percent()).abs());
    let margin = match change.verdict() {
        Verdict::More => below,
        Verdict::Less => above,
        Verdict::Same | Verdict::Unclear => below.max(above),
    };
    match margin {
        ..9.95 => format!("±{margin:.1}%"),
        ..999.5 => format!("±{margin:.0}%"),
        _ => "±>999%".into(),
    }
}

/// `-8.0% ±2.1%`
pub fn with_margin(change: &Change) -> String {
    format!("{} {}", relative(change), margin(change)).trim_end().into()
}

/// `+4 runs`: how many more runs per side would decide an unclear change.
pub fn more_runs(change: &Change) -> String {
    match change.more_runs() {
        None => String::new(),
        Some(MAX_MORE_RUNS) => "many".into(),
        Some(runs) => format!("+{}", plural(runs as u64, "run")),
    }
}

pub fn role(verdict: Verdict) -> Role {
    match verdict {
        Verdict::More => Role::More,
        Verdict::Less => Role::Less,
        Verdict::Same | Verdict::Unclear => Role::Plain,
    }
}

/// `more (+40% ±12%), from 1,070.0 ms to 1,499.0 ms`
pub fn describe_change(change: &Change, event: &str, compared: Compared) -> String {
    let unit = Unit::new(event, compared, change.larger_amount());
    let Sides { before, after } = change.amounts.map(|side| unit.amount(side.mean));
    format!("{} ({}), from {before} to {after}", change.verdict().name(), with_margin(change))
}

/// Completes a sentence whose subject is a recording.
pub fn describe_gap(gap: Gap) -> String {
    match gap {
        Gap::CutOff => "is cut off".into(),
        Gap::Lost(samples) => format!("has lost {}", plural(samples, "sample")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_has_one_unit() {
        let time = Unit::new("cpu-clock:u", Compared::Amounts, 1.5e9);
        assert_eq!(
            [1.0705e9, 1e4, 0.0].map(|it| time.amount(it)),
            ["1,070.5 ms", "<0.1 ms", "0.0 ms"]
        );
        assert_eq!([-2e6, 2e6, -1.0].map(|it| time.signed(it)), ["-2.0", "+2.0", "0.0"]);
        assert_eq!(Unit::new("cycles", Compared::Amounts, 4.2e10).amount(4.2e10), "42.0 G");
        assert_eq!(Unit::new("cycles", Compared::Shares, 100.0).amount(7.25), "7.3%");
    }
}
