//! The Compilations tab: each kind of work over time, and below that each function's compilations.

use super::overview::{FilterAction, OverviewAction};
use super::pane;
use super::table::{Content, Entries, Rebuild, Row, Table};
use super::tabs::{self, Tab};
use super::timeline::{NO_TIMES, level};
use crate::analysis::{Compilation, CompiledFunction, WorkWeights};
use crate::listing::{self, CompilationList, Heat, percent};
use crate::model::ObjectKind;
use crate::query::{Condition, Slices, Weight};
use crate::runtimes::Work;
use crate::store::SharedSort;
use crate::tui::prelude::*;

actions! {
    pub enum CompilationAction => CompilationTable::act, CompilationTable::state;
    "Compilations" {
        CutBefore  "("      "cut off what comes before the mark, which starts at the end of the warm-up"  [1 "cut warm-up"]
        Left       "Left"   "move the mark one slice earlier"
        Right      "Right"  "move the mark one slice later"
        Compare    "="      "compare this compilation with the next"  [2 "compare"]
    }
}

pub const KEYS: &[Section] = &[CompilationAction::ALL, FilterAction::ALL, OverviewAction::ALL];

/// The chart's slices and its labels fill 80 columns. On a wider screen the slices are wider.
const SLICES: usize = 50;
const LABEL_WIDTH: usize = 27;
/// The warm-up ends when compiled code reaches this fraction of its median share in the second half
/// of the run.
const MIN_WARM_FRACTION: f64 = 0.9;

type CompilationTable = Table<JitHistory>;

pub struct JitHistory {
    rows: Arc<Rows>,
    /// The chart covers the whole run, even if a part has been cut off.
    slices: Slices,
    chart: Vec<WorkWeights>,
    /// The slice to which the user has moved the mark.
    moved_mark: Option<usize>,
}

/// The rows of the list, and after them the compilations that were given up.
struct Rows {
    list: CompilationList,
    failures: Vec<Line>,
}

pub fn open(shared: &mut Shared, selected: Option<Selected>) {
    tabs::replace(shared, move |inputs| {
        Table::with(JitHistory::new(&inputs, None), &inputs.query, selected)
    });
}

/// The first slice in which compiled code has nearly its median share of the second half of the run.
fn end_of_warm_up(chart: &[WorkWeights]) -> usize {
    let share = |it: &WorkWeights| it[Work::Compiled as usize].percent_of(it.iter().copied().sum());
    let mut later = Vec::from_iter(chart[chart.len() / 2..].iter().map(share));
    later.shared_sort_by(f64::total_cmp);
    let warm = MIN_WARM_FRACTION * later[later.len() / 2];
    chart.iter().position(|slice| share(slice) >= warm).unwrap_or(0)
}

impl JitHistory {
    fn new(inputs: &Inputs, moved_mark: Option<usize>) -> Self {
        let Inputs { view, report, .. } = inputs;
        let list = CompilationList::new(view.clone(), report.relative, report.limit);
        let (first, last) = view.span();
        let slices = Slices { first, last, count: SLICES };
        let chart = list.compilations.over_time(&view.at_all_times(), slices);
        let rows = Arc::new(Rows { failures: list.failures(), list });
        Self { rows, slices, chart, moved_mark }
    }

    fn mark(&self) -> usize {
        self.moved_mark.unwrap_or_else(|| end_of_warm_up(&self.chart))
    }

    /// The row's function, and which of its compilations the row stands for. For the function's own
    /// row that is the hottest.
    fn compilation(&self, row: Row) -> Option<(&CompiledFunction, usize)> {
        let list = &self.rows.list;
        let row = list.rows.get(row.entry)?;
        let function = &list.compilations.functions[row.function];
        let hottest =
            (0..function.compilations.len()).max_by_key(|&it| function.compilations[it].weight);
        Some((function, row.compilation.or(hottest)?))
    }

    /// The row's compilation and the next, or else the one before. One with samples is preferred.
    fn pair(&self, row: Row) -> Option<[&Compilation; 2]> {
        let (function, index) = self.compilation(row)?;
        let all = &function.compilations;
        let others = (index + 1..all.len()).chain((0..index).rev());
        let other = others.min_by_key(|&it| all[it].weight.is_zero())?;
        Some([&all[index.min(other)], &all[index.max(other)]])
    }

    /// A row of the chart. A bar is the work's share of its slice, and is faint where it is cut off.
    fn track(&self, work: Work, share: f64, slice_width: usize) -> Line {
        let mut line = Line::default();
        line.right(Role::Heat(Heat::of(share)), percent(share), 7);
        line.push(Role::Plain, format!("  {:1$}", work.description(), LABEL_WIDTH - 9));
        let ranges = self.rows.view().filter.times();
        for (slice, weights) in self.chart.iter().enumerate() {
            let end = *self.slices.times(slice, slice).end().min(&self.slices.last);
            let is_kept = ranges.is_none_or(|all| all.iter().any(|range| range.contains(&end)));
            let role = if is_kept { Role::Object(ObjectKind::Jit) } else { Role::Faint };
            let bar = level(weights[work as usize], weights.iter().copied().sum());
            line.push(role, bar.to_string().repeat(slice_width));
        }
        line
    }

    /// The row below the chart, with the mark and its time.
    fn axis(&self, slice_width: usize) -> Line {
        let time = *self.slices.times(self.mark(), self.mark()).start();
        let [at, length] = [time, self.slices.last].map(|it| it.seconds_since(self.slices.first));
        let what = if self.moved_mark.is_none() { "warm from " } else { "" };
        let text = format!("{what}{at:.2}s of {length:.2}s ");
        let mut line = Line::default();
        line.right(Role::Faint, text, LABEL_WIDTH + self.mark() * slice_width);
        line.with(Role::Key, "▲")
    }
}

impl CompilationTable {
    fn state(&self, action: CompilationAction, _: &Shared) -> State {
        let Slices { first, last, .. } = self.content.slices;
        match action {
            CompilationAction::Compare => match self.row().and_then(|row| self.content.pair(row)) {
                Some(_) => State::Ready,
                None => State::Refused("This row has no other compilation"),
            },
            _ if first == last => State::Refused(NO_TIMES),
            _ => State::Ready,
        }
    }

    fn act(&mut self, action: CompilationAction, shared: &mut Shared) {
        let mark = self.content.mark();
        let slices = self.content.slices;
        match action {
            CompilationAction::Left => self.content.moved_mark = Some(mark.saturating_sub(1)),
            CompilationAction::Right => self.content.moved_mark = Some((mark + 1).min(SLICES - 1)),
            CompilationAction::CutBefore => {
                let start = *slices.times(mark, mark).start();
                shared.zoom(vec![Condition::Times(vec![start..=slices.last])]);
            }
            CompilationAction::Compare => {
                if let Some(pair) = self.row().and_then(|row| self.content.pair(row)) {
                    pane::open_compilations(shared, pair.map(|it| it.code.clone()));
                }
            }
        }
    }
}

impl Entries for Rows {
    fn count(&self) -> usize {
        self.list.rows.len() + self.failures.len()
    }

    fn name(&self, entry: usize) -> &str {
        self.list
            .rows
            .get(entry)
            .map_or("", |row| &self.list.compilations.functions[row.function].name)
    }

    fn view(&self) -> &View {
        &self.list.view
    }
}

impl Content for JitHistory {
    const TAB: Tab = Tab::Compilations;
    const KEYS: &[Section] = KEYS;
    const SIGNS: Signs = &[
        ("▁▄█", "the share of each kind of work in each slice of time"),
        ("▲", "the end of the warm-up: compiled code has reached 90% of its later share"),
        ("Loaded", "when the code was loaded, from the first sample"),
    ];

    fn entries(&self) -> Arc<dyn Entries> {
        self.rows.clone()
    }

    fn preamble(&self, width: usize) -> Vec<Line> {
        let list = &self.rows.list;
        let slice_width = (width.saturating_sub(LABEL_WIDTH + 1) / SLICES).max(1);
        let whole_run: Weight = self.chart.iter().flatten().copied().sum();
        let mut lines = Vec::new();
        for &(work, weight) in &list.compilations.time {
            let in_run: Weight = self.chart.iter().map(|slice| slice[work as usize]).sum();
            if Heat::of(in_run.percent_of(whole_run)) > Heat::Cool {
                lines.push(self.track(work, weight.percent_of(list.whole), slice_width));
            }
        }
        if !lines.is_empty() {
            lines.push(self.axis(slice_width));
        }
        if !list.compilations.tiers.is_empty() {
            lines.push(Line::of(Role::Plain, " ") + list.describe_work(Work::Compiled));
        }
        lines
    }

    fn titles(&self, width: Option<usize>) -> Line {
        self.rows.list.titles(width)
    }

    fn line(&self, Row { entry, .. }: Row, width: Option<usize>, _: &[usize]) -> Line {
        let Rows { list, failures } = &*self.rows;
        match list.rows.get(entry) {
            Some(&row) => list.line(row, width),
            None => failures[entry - list.rows.len()].clone(),
        }
    }

    fn selected(&self, row: Row) -> Option<Selected> {
        let (function, index) = self.compilation(row)?;
        function.compilations[index].code.function.map(Selected::Function)
    }

    fn choose(table: &CompilationTable, shared: &mut Shared) {
        match table.row().and_then(|row| table.content.compilation(row)) {
            Some((function, index)) => {
                pane::open_at_guard(shared, function.compilations[index].code.clone())
            }
            None => shared.say("This row has no code"),
        }
    }

    fn counterpart(&mut self, old: &Self, row: Row) -> Option<Row> {
        let identity = |list: &CompilationList, entry: usize| {
            let row = list.rows.get(entry)?;
            let function = &list.compilations.functions[row.function];
            Some((function.name.clone(), function.source.clone(), row.compilation, row.site))
        };
        let wanted = Some(identity(&old.rows.list, row.entry)?);
        (0..self.rows.count())
            .find(|&entry| identity(&self.rows.list, entry) == wanted)
            .map(Row::of)
    }

    fn rebuild(table: &CompilationTable, next: Inputs, shared: &Shared) -> Option<Rebuild<Self>> {
        if next.has_samples_of(shared) && next.report == shared.report {
            return None;
        }
        let mark = table.content.moved_mark;
        Some(Box::new(move |_| Self::new(&next, mark)))
    }

    fn why_empty(&self, _: &Shared) -> Option<String> {
        let advice = self.rows.list.compilations.advice.first();
        Some(advice.map_or("No compiled function has samples.".into(), |it| {
            format!("Nothing to show: {it}.")
        }))
    }

    /// The row's reason, which a narrow screen cuts off. Without a log, how to get the reasons.
    fn status(table: &CompilationTable, _: &Shared) -> Option<Line> {
        let list = &table.content.rows.list;
        let (function, index) = table.content.compilation(table.row()?)?;
        let compilation = &function.compilations[index];
        Some(match compilation.deopts.first() {
            Some(deopt) => Line::of(Role::Warning, listing::describe_deopt(&list.view, deopt)),
            None if list.compilations.advice.is_empty() => {
                Line::of_name(Role::Faint, compilation.code.label())
            }
            None => Line::of(Role::Faint, "For the reasons, record with jittui record --jit-log"),
        })
    }
}
