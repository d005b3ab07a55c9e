//! The JSON of `jittui diff`: the list of functions, and the aligned instructions of two functions.

use std::io::{self, Write};

use serde::Serialize;

use super::annotations::{Function, Streamed, function};
use super::{Diagnostic, VERSION, write};
use crate::compare::{
    self, Change, Compared, Comparison, Edit, FunctionPair, MoveKind, PairedBy, Side,
};
use crate::model;

#[derive(Serialize)]
struct Event<'a, S> {
    name: &'a str,
    measure: &'static str,
    before: Whole,
    after: Whole,
    #[serde(flatten)]
    judgement: Judgement,
    #[serde(skip_serializing_if = "Option::is_none")]
    wall: Option<Seconds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    processor: Option<Seconds>,
    symbols: S,
}

/// The mean time of a run.
#[derive(Serialize)]
struct Seconds {
    before: f64,
    after: f64,
    verdict: &'static str,
    interval: Option<[f64; 2]>,
}

impl From<Change> for Seconds {
    fn from(change: Change) -> Self {
        Self {
            before: change.amounts.before.mean / 1e9,
            after: change.amounts.after.mean / 1e9,
            verdict: change.verdict().name(),
            interval: change.interval(),
        }
    }
}

#[derive(Serialize)]
struct Judgement {
    verdict: &'static str,
    interval: Option<[f64; 2]>,
    more_runs: Option<usize>,
    noise: f64,
}

impl From<&Change> for Judgement {
    fn from(change: &Change) -> Self {
        Self {
            verdict: change.verdict().name(),
            interval: change.interval(),
            more_runs: change.more_runs(),
            noise: change.noise,
        }
    }
}

#[derive(Serialize)]
struct Whole {
    samples: u64,
    period: u64,
    runs: usize,
    amount: f64,
}

#[derive(Serialize)]
struct Row<'a> {
    before: Option<Symbol<'a>>,
    after: Option<Symbol<'a>>,
    #[serde(flatten)]
    judgement: Judgement,
    code: Option<&'static str>,
    paired_by: Option<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    moved_to: Vec<Move<'a>>,
}

#[derive(Serialize)]
struct Symbol<'a> {
    symbol: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<&'a str>,
    dso: &'a str,
    samples: u64,
    period: u64,
    amount: f64,
}

#[derive(Serialize)]
struct Move<'a> {
    symbol: &'a str,
    why: &'static str,
}

#[derive(Serialize)]
struct Pair<'a> {
    before: Option<Function<'a>>,
    after: Option<Function<'a>>,
    verdict: Option<&'static str>,
    interval: Option<[f64; 2]>,
    code: Option<&'static str>,
    rows: Vec<AlignedRow>,
}

#[derive(Serialize)]
struct AlignedRow {
    before: Option<u32>,
    after: Option<u32>,
    change: &'static str,
}

/// One comparison for each event, without the rows below `min_percent` percent of both sides.
pub fn comparisons(
    out: &mut dyn Write,
    comparisons: &[Comparison],
    min_percent: f64,
    diagnostics: &[model::Diagnostic],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<E, S> {
        version: u32,
        events: Vec<E>,
        /// The rows of two files of code, which have no events.
        #[serde(skip_serializing_if = "Option::is_none")]
        symbols: Option<S>,
        diagnostics: Vec<Diagnostic>,
    }

    let mut events: Vec<_> = comparisons.iter().map(|it| event(it, min_percent)).collect();
    let symbols = events.pop_if(|_| !comparisons[0].has_samples()).map(|event| event.symbols);
    let diagnostics = diagnostics.iter().map(Diagnostic::from).collect();
    write(out, &Document { version: VERSION, events, symbols, diagnostics })
}

fn event(comparison: &Comparison, min_percent: f64) -> Event<'_, impl Serialize> {
    comparison.compare_code(comparison.rows());
    let amounts = comparison.whole.amounts;
    let whole = |side: Side| Whole {
        samples: amounts[side].weight.samples,
        period: amounts[side].weight.period,
        runs: comparison.runs[side].len(),
        amount: amounts[side].mean,
    };
    let rows = move || {
        let rows = comparison.rows().iter().enumerate();
        let rows = rows.filter(move |(_, it)| {
            !comparison.has_samples() || comparison.share(it) >= min_percent
        });
        rows.map(|(index, it)| row(comparison, index, it))
    };
    let times = comparison.times();
    Event {
        name: comparison.view(Side::After).event_name(),
        measure: if comparison.compared == Compared::Shares { "shares" } else { "amounts" },
        before: whole(Side::Before),
        after: whole(Side::After),
        judgement: Judgement::from(&comparison.whole),
        wall: times.map(|[wall, _]| wall.into()),
        processor: times.map(|[_, processor]| processor.into()),
        symbols: Streamed(rows),
    }
}

fn row<'a>(comparison: &'a Comparison, index: usize, row: &'a compare::Row) -> Row<'a> {
    let symbol = |side| {
        let member = comparison.member(row, side)?;
        let amount = row.change.amounts[side];
        Some(Symbol {
            symbol: member.name(),
            signature: member.symbol().signature.as_deref(),
            dso: &member.object().name,
            samples: amount.weight.samples,
            period: amount.weight.period,
            amount: amount.mean,
        })
    };
    let moved_to = comparison.moves.iter().filter(|it| it.from == index).map(|it| Move {
        symbol: comparison.latest(&comparison.rows()[it.to]).name(),
        why: match it.kind {
            MoveKind::Inlined => "inlined",
            MoveKind::NoLongerInlined => "no longer inlined",
            MoveKind::Recompiled => "recompiled",
        },
    });
    Row {
        before: symbol(Side::Before),
        after: symbol(Side::After),
        judgement: Judgement::from(&row.change),
        code: comparison.code(row).map(|code| code.name()),
        paired_by: row.paired_by.map(|by| match by {
            PairedBy::Name => "name",
            PairedBy::Stem => "stem",
            PairedBy::Code => "code",
        }),
        moved_to: moved_to.collect(),
    }
}

pub fn function_pairs(
    out: &mut dyn Write,
    pairs: &[FunctionPair],
    diagnostics: &[model::Diagnostic],
) -> io::Result<()> {
    #[derive(Serialize)]
    struct Document<F> {
        version: u32,
        functions: F,
        diagnostics: Vec<Diagnostic>,
    }

    let diagnostics = diagnostics.iter().map(Diagnostic::from).collect();
    let functions = Streamed(|| pairs.iter().map(pair));
    write(out, &Document { version: VERSION, functions, diagnostics })
}

fn pair(pair: &FunctionPair) -> Pair<'_> {
    let step = |step: &compare::AlignedRow| {
        let offset =
            |side| Some(pair.annotation(side)?.code.instructions[step.indices[side]?].offset.0);
        AlignedRow {
            before: offset(Side::Before),
            after: offset(Side::After),
            change: match step.edit {
                Edit::Same => "same",
                Edit::Operands => "operands",
                Edit::Added => "added",
                Edit::Removed => "removed",
            },
        }
    };
    Pair {
        before: pair.annotation(Side::Before).map(function),
        after: pair.annotation(Side::After).map(function),
        verdict: pair.change.map(|change| change.verdict().name()),
        interval: pair.change.and_then(|change| change.interval()),
        code: pair.code.map(|code| code.name()),
        rows: pair.steps.iter().map(step).collect(),
    }
}
