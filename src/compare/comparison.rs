//! Compares one event between the runs before and after a change, function by function.

use std::sync::{Arc, OnceLock};

use smallvec::{SmallVec, smallvec};

use super::amounts::{Amount, Scale};
use super::change::Judge;
use super::events::quantity;
use super::stem::Stem;
use super::{
    Change, Compared, Design, Gap, Member, Move, PairedBy, RunTimes, Runs, Sameness, Side, Sides,
    compilations, moves, pairing,
};
use crate::model::{FunctionId, Symbol, SymbolId};
use crate::query::{self, View, Weight};
use crate::store::SharedSort;
use crate::work::parallel;

/// A function is hot if it has this percentage of a side, or if it is one of the hottest few.
const HOT_PERCENT: f64 = 5.0;
const MIN_HOT_ROWS: usize = 3;

/// A function's symbol in each run that has it, with the run's index. The run with the most samples
/// comes first.
type Symbols = SmallVec<[(usize, SymbolId); 1]>;

pub struct Comparison {
    pub runs: Runs,
    pub compared: Compared,
    /// Whether 100% is what passes the filter.
    pub relative: bool,
    pub design: Design,
    pub whole: Change,
    /// The functions with samples, by the size of their change; then those without.
    pub(super) rows: Vec<Row>,
    /// How many of `rows` are listed.
    listed: usize,
    pub moves: Vec<Move>,
    pub(super) scales: Sides<Vec<Scale>>,
    pub judge: Judge,
}

/// A function on both sides, or on one.
pub struct Row {
    pub(super) symbols: Sides<Symbols>,
    pub paired_by: Option<PairedBy>,
    pub change: Change,
    code: OnceLock<Option<Sameness>>,
}

impl Row {
    /// The function's symbol in the side's run with that index.
    pub fn symbol_in(&self, side: Side, run: usize) -> Option<SymbolId> {
        symbol_in(&self.symbols[side], run)
    }
}

fn symbol_in(symbols: &Symbols, run: usize) -> Option<SymbolId> {
    symbols.iter().find(|&&(number, _)| number == run).map(|&(_, id)| id)
}

impl Comparison {
    pub fn new(runs: Runs, compared: Compared, relative: bool, design: Design) -> Self {
        let prepare = |side: Side| {
            let scales = runs[side]
                .iter()
                .map(|view| Scale::new(compared, view.whole(relative), Gap::of(view)));
            (Vec::from_iter(scales), gather(&runs[side]))
        };
        let (before, after) = parallel::join(|| prepare(Side::Before), || prepare(Side::After));
        let scales = Sides { before: before.0, after: after.0 };
        let pairs =
            join(Sides { before: before.1, after: after.1 }, runs.as_ref().map(|it| &it[..]));
        let amounts = |symbols: &Sides<Symbols>| {
            Amount::of_both(&scales, &design, |side, run| {
                symbol_in(&symbols[side], run)
                    .map_or(Weight::default(), |id| runs[side][run].self_time().symbols[id])
            })
        };
        let whole =
            Amount::of_both(&scales, &design, |side, run| runs[side][run].self_time().selected);
        let functions = pairs.iter().map(|(symbols, _)| amounts(symbols));
        let judge = Judge::new(compared, &design, whole, functions);
        let row = |(symbols, paired_by)| {
            let change = judge.one_of_many(amounts(&symbols));
            Row { symbols, paired_by, change, code: OnceLock::new() }
        };
        let rows: Vec<_> = pairs.into_iter().map(row).collect();
        let whole = judge.whole(rows.iter().map(|row| &row.change));
        let mut comparison = Self {
            runs,
            compared,
            relative,
            design,
            whole,
            listed: 0,
            rows,
            moves: Vec::new(),
            scales,
            judge,
        };
        comparison.order();
        comparison.moves = moves::find(&comparison);
        comparison
    }

    /// Sorts the rows by the size of their change. For files of code, that is the change in bytes.
    fn order(&mut self) {
        let mut rows = std::mem::take(&mut self.rows);
        if self.has_samples() {
            let has_samples = |row: &Row| row.change.amounts.iter().any(|it| !it.weight.is_zero());
            // Floats that are not negative are ordered as their bits are.
            rows.shared_sort_by_key(|row| {
                let sizes = [row.change.difference().abs(), row.change.larger_amount()];
                std::cmp::Reverse((has_samples(row), sizes.map(f64::to_bits)))
            });
            self.listed = rows.partition_point(has_samples);
        } else {
            self.compare_code(&rows);
            rows.shared_sort_by_key(|row| {
                let sizes = self.sizes(row);
                let is_same = self.code(row) == Some(Sameness::Same);
                (is_same, std::cmp::Reverse(sizes.before.abs_diff(sizes.after)))
            });
            self.listed = rows.len();
        }
        self.rows = rows;
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows[..self.listed]
    }

    /// An index past [`Self::rows`] is that of a function that has no samples of its own.
    pub fn row(&self, index: usize) -> &Row {
        &self.rows[index]
    }

    /// The index of the row for `function`, which belongs to `view`, one of the side's runs.
    pub fn row_of(&self, side: Side, view: &Arc<View>, function: FunctionId) -> Option<usize> {
        let run = self.runs[side].iter().position(|run| Arc::ptr_eq(run, view))?;
        let symbol = view.profile().functions[function].symbol;
        self.rows.iter().position(|row| row.symbol_in(side, run) == Some(symbol))
    }

    /// Whether the events of all runs count the same thing.
    pub fn has_amounts(&self) -> bool {
        let counted = quantity(self.view(Side::After).event_name());
        self.runs.iter().flatten().all(|view| quantity(view.event_name()) == counted)
    }

    pub fn has_chains(&self) -> bool {
        self.runs.iter().flatten().all(|view| view.event().is_some_and(|event| event.has_chains))
    }

    /// The function's name before, if more than the address in it has changed.
    pub fn earlier_name<'a>(&'a self, row: &'a Row) -> Option<&'a str> {
        let names = Sides::new(|side| self.member(row, side).map(Member::name)).both()?;
        let stems = Some(names).filter(|names| !names.are_equal())?.map(Stem::of);
        let has_address = !stems.after.text.is_empty() && names.after.contains("0x");
        (!has_address || !stems.are_equal()).then_some(names.before)
    }

    /// The first run of a side, which stands for the side where one view is needed.
    pub fn view(&self, side: Side) -> &Arc<View> {
        &self.runs[side][0]
    }

    pub fn has_samples(&self) -> bool {
        self.view(Side::After).event.is_some()
    }

    /// The function in each run of the side that has it, the hottest first.
    pub fn members<'a>(&'a self, row: &'a Row, side: Side) -> impl Iterator<Item = Member<'a>> {
        row.symbols[side].iter().map(move |&(run, id)| Member { view: &self.runs[side][run], id })
    }

    pub fn member<'a>(&'a self, row: &'a Row, side: Side) -> Option<Member<'a>> {
        self.members(row, side).next()
    }

    /// The function as it is after, or else as it was before.
    pub fn latest<'a>(&'a self, row: &'a Row) -> Member<'a> {
        Sides::new(|side| self.member(row, side)).latest().expect("a row has a side")
    }

    pub fn sizes(&self, row: &Row) -> Sides<u32> {
        Sides::new(|side| self.member(row, side).map_or(0, Member::size))
    }

    /// `None` unless both sides have code. The result is computed on first use.
    pub fn code(&self, row: &Row) -> Option<Sameness> {
        *row.code.get_or_init(|| {
            compilations::compare_code(Sides::new(|side| self.member(row, side)).both()?)
        })
    }

    /// The pairs of compilations to compare. On each side they come from the run in which the row is
    /// hottest.
    pub fn compilations(&self, row: &Row) -> Vec<Sides<Option<FunctionId>>> {
        compilations::pair(Sides::new(|side| self.member(row, side)))
    }

    /// Computes [`Self::code`] for many rows in parallel.
    pub fn compare_code(&self, rows: &[Row]) {
        parallel::map(rows, |row| _ = self.code(row));
    }

    /// The larger of the row's two percentages of the whole.
    pub fn share(&self, row: &Row) -> f64 {
        let of = |side: Side| {
            row.change.amounts[side].weight.percent_of(self.whole.amounts[side].weight)
        };
        of(Side::Before).max(of(Side::After))
    }

    /// The indices of the hot rows, the hottest first.
    pub fn hot_rows(&self) -> Vec<usize> {
        let share = |&index: &usize| self.share(&self.rows[index]);
        let mut rows = Vec::from_iter(0..self.listed);
        rows.shared_sort_by(|a, b| share(b).total_cmp(&share(a)));
        rows.truncate(rows.partition_point(|row| share(row) >= HOT_PERCENT).max(MIN_HOT_ROWS));
        rows
    }

    /// For paired runs, the change in their wall time and in their processor time, in nanoseconds.
    pub fn times(&self) -> Option<[Change; 2]> {
        let Design::Paired { times, .. } = &self.design else { return None };
        // The clocks count microseconds, so a time is like that many samples.
        let weight = |seconds: f64| Weight {
            samples: (seconds * 1e6) as u64,
            period: (seconds * 1e9) as u64,
        };
        let scales =
            Sides::new(|_| vec![Scale::new(Compared::Amounts, weight(1.0), None); times.len()]);
        let change = |seconds: fn(RunTimes) -> f64| {
            let weight_in = |side, run: usize| weight(seconds(times[run][side]));
            self.judge.total(Amount::of_both(&scales, &self.design, weight_in))
        };
        Some([change(|times| times.wall), change(|times| times.processor)])
    }

    /// The rows of the functions that are called exactly `name` on either side. If there is none,
    /// the rows of the hottest name that contains `name`. The second list has the other matches.
    pub fn find(&self, name: &str) -> (Vec<usize>, Vec<usize>) {
        let matching = |is_it: &dyn Fn(&Symbol) -> bool| {
            let fits = |&index: &usize| {
                let members =
                    Side::BOTH.into_iter().flat_map(|it| self.members(&self.rows[index], it));
                members.map(Member::symbol).any(is_it)
            };
            let mut found: Vec<_> = (0..self.listed).filter(fits).collect();
            found.shared_sort_by(|&a, &b| {
                self.rows[b].change.larger_amount().total_cmp(&self.rows[a].change.larger_amount())
            });
            found
        };
        let exact = matching(&|symbol| query::is_named(symbol, name));
        if !exact.is_empty() {
            return (exact, Vec::new());
        }
        let found = matching(&|symbol| symbol.name.contains(name) || symbol.label().contains(name));
        let name_of = |&index: &usize| self.latest(&self.rows[index]).name();
        found.iter().partition(|index| name_of(index) == name_of(&found[0]))
    }
}

/// Matches the functions across the runs of one side, which may name a function differently.
fn gather(runs: &[Arc<View>]) -> Vec<Symbols> {
    let of_run = |run: usize| {
        let view = &runs[run];
        let member = |id| smallvec![(run, id)];
        // Each event has a comparison of its own, which must not pay for the symbols of all others.
        if view.sampled_events().len() > 1 && !view.profile().stacks.has_calls() {
            view.self_time().symbols.sampled().map(|(id, _)| member(id)).collect()
        } else {
            view.profile().symbols.ids().map(member).collect()
        }
    };
    (1..runs.len()).fold(of_run(0), |known, run| {
        let merge = |(Sides { mut before, after }, _): (Sides<Symbols>, _)| {
            before.extend(after);
            before.shared_sort_by_key(|&(run, id)| {
                std::cmp::Reverse(runs[run].self_time().symbols[id])
            });
            before
        };
        let pairs = join(Sides { before: known, after: of_run(run) }, Sides::new(|_| runs));
        pairs.into_iter().map(merge).collect()
    })
}

/// Lists each function once, with its partner if it has one. The order is deterministic.
fn join(
    mut functions: Sides<Vec<Symbols>>,
    runs: Sides<&[Arc<View>]>,
) -> Vec<(Sides<Symbols>, Option<PairedBy>)> {
    let members = Sides::new(|side| {
        let member =
            |symbols: &Symbols| Member { view: &runs[side][symbols[0].0], id: symbols[0].1 };
        Vec::from_iter(functions[side].iter().map(member))
    });
    let mut pairs = pairing::pair(members.as_ref().map(Vec::as_slice));
    pairs.shared_sort_by_key(|(pair, _)| pair.after);
    let take = |(pair, by): pairing::Pair| {
        (Sides::new(|side| std::mem::take(&mut functions[side][pair[side]])), Some(by))
    };
    let mut joined: Vec<_> = pairs.into_iter().map(take).collect();
    for side in Side::BOTH {
        let alone = functions[side].drain(..).filter(|symbols| !symbols.is_empty());
        joined.extend(alone.map(|it| (Sides::only(side, it).map(Option::unwrap_or_default), None)));
    }
    joined
}
