//! The argument of `--time`, in perf's forms.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::model::Time;

const FORMS: &str = "expected START,STOP in seconds (either may be left out), 10%-50%, or 10%/2";

#[derive(Clone, Debug, PartialEq)]
pub enum TimeSpec {
    /// One or more `START,STOP`, separated by spaces.
    Absolute(Vec<RangeInclusive<Time>>),
    /// One or more `10%-50%` or `10%/2`, separated by commas. They are percentages of the
    /// recording.
    Shares(Vec<(f64, f64)>),
}

impl TimeSpec {
    /// Returns the selected times of a recording whose samples run from `first` to `last`.
    pub fn ranges(&self, (first, last): (Time, Time)) -> Vec<RangeInclusive<Time>> {
        let at = |percent: f64| {
            first.0.saturating_add(((last.0 - first.0) as f64 * percent / 100.0).round() as u64)
        };
        match self {
            Self::Absolute(ranges) => ranges.clone(),
            // Neighbouring slices must not share a sample, and the last one must hold the last.
            Self::Shares(shares) => (shares.iter())
                .map(|&(from, to)| {
                    let end = if to < 100.0 { Time(at(to).saturating_sub(1)) } else { last };
                    Time(at(from))..=end
                })
                .collect(),
        }
    }
}

impl FromStr for TimeSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let spec = if text.contains('%') {
            text.split(',').map(share).collect::<Option<_>>().map(Self::Shares)
        } else {
            let ranges: Option<Vec<_>> = text.split_whitespace().map(absolute).collect();
            ranges.filter(|ranges| !ranges.is_empty()).map(Self::Absolute)
        };
        spec.ok_or(FORMS)
    }
}

fn share(text: &str) -> Option<(f64, f64)> {
    let percent = |text: &str| text.trim().strip_suffix('%')?.parse::<f64>().ok();
    let (from, to) = if let Some((from, to)) = text.split_once('-') {
        (percent(from)?, percent(to)?)
    } else {
        let (size, nth) = text.split_once('/').unwrap_or((text, "1"));
        let size = percent(size)?;
        let nth = f64::from(nth.trim().parse::<u32>().ok()?);
        (size * (nth - 1.0), size * nth)
    };
    (0.0 <= from && from < to && to <= 100.0).then_some((from, to))
}

fn absolute(text: &str) -> Option<RangeInclusive<Time>> {
    let (start, stop) = text.split_once(',').unwrap_or((text, ""));
    let bound = |text: &str, default| if text.is_empty() { Some(default) } else { seconds(text) };
    Some(bound(start, Time::MIN)?..=bound(stop, Time::MAX)?).filter(|range| !range.is_empty())
}

/// Parses the digits as an integer, since `f64` cannot hold the nanoseconds of a long uptime.
fn seconds(text: &str) -> Option<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if fraction.len() > 9 {
        return None;
    }
    format!("{whole}{fraction:0<9}").parse().ok().map(Time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(text: &str) -> Option<Vec<(u64, u64)>> {
        let ranges = text.parse::<TimeSpec>().ok()?.ranges((Time(1000), Time(2000)));
        Some(ranges.iter().map(|range| (range.start().0, range.end().0)).collect())
    }

    #[test]
    fn reads_perfs_forms() {
        assert_eq!(ranges("1.5,2"), Some(vec![(1_500_000_000, 2_000_000_000)]));
        assert_eq!(ranges("12345678.000000001,"), Some(vec![(12_345_678_000_000_001, u64::MAX)]));
        assert_eq!(
            ranges(",.25 1,1"),
            Some(vec![(0, 250_000_000), (1_000_000_000, 1_000_000_000)])
        );
        assert_eq!(ranges("10%/2"), Some(vec![(1100, 1199)]));
        assert_eq!(ranges("0%-10%,50%-100%"), Some(vec![(1000, 1099), (1500, 2000)]));
    }

    #[test]
    fn refuses_the_rest() {
        for text in ["", "2,1", "x,", "1.0000000001,", "50%-10%", "60%/2", "10%/0", "1e3,", "nan%"]
        {
            assert_eq!(ranges(text), None, "{text}");
        }
    }
}
