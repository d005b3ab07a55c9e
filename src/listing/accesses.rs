//! Describes memory samples: their latency, their cache level and the data that they touched.

use super::{Cell, Column, Columns, Line, Role};
use crate::analysis::Annotation;
use crate::query::Accesses;

/// A note names at most this many cache levels.
const MAX_SOURCES: usize = 3;

/// `latency 117, L3 60%, L1 40%`, if the samples tell either.
pub(super) fn describe_accesses(accesses: &Accesses) -> Option<String> {
    let Accesses { timed, samples, .. } = accesses;
    let part =
        if timed < samples { format!(" in {timed} of {samples} samples") } else { "".into() };
    let latency = accesses.mean_latency().map(|mean| format!("latency {mean:.0}{part}"));
    let source =
        |(name, samples): (&str, u64)| match 100.0 * samples as f64 / accesses.samples as f64 {
            100.0.. => name.to_owned(),
            share => format!("{name} {share:.0}%"),
        };
    let sources = accesses.sources().into_iter().take(MAX_SOURCES).map(source);
    let words = Vec::from_iter(latency.into_iter().chain(sources));
    (!words.is_empty()).then(|| words.join(", "))
}

impl Annotation {
    /// A table of the data that the instruction's samples touched, or else those of the whole function.
    /// It is empty if the samples have no data addresses. This is slow, since it looks up each address.
    pub fn touched_data(&self, instruction: Option<usize>) -> Vec<Line> {
        let places = self.data_at(instruction);
        let all: u64 = places.iter().map(|(_, accesses)| accesses.samples).sum();
        let columns = [
            Column::right((), "Percent", 8),
            Column::right((), "Samples", 9),
            Column::last((), "Data", 0),
        ];
        let rows = places.iter().map(|(place, accesses)| {
            let mut data = Line::default();
            if let Some(symbol) = &place.symbol {
                data.push_name(Role::Name, symbol).push(Role::Faint, " in ");
            }
            data.push(Role::Plain, &place.mapping).space(2);
            data.push(Role::Number, describe_accesses(accesses).unwrap_or_default());
            let share = 100.0 * accesses.samples as f64 / all as f64;
            [Cell::share(share), Cell::count(accesses.samples), Cell::Line(data)]
        });
        Columns::print(columns, rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latency_that_only_the_misses_have_says_so() {
        let mut accesses = Accesses::default();
        (accesses.samples, accesses.timed) = (3, 1);
        assert_eq!(describe_accesses(&accesses).unwrap(), "latency 0 in 1 of 3 samples");
    }
}
