//! The list of compilations: where the time went, and each function with its compilations below it.

use std::sync::Arc;

use super::{Cell, Column, Columns, Line, Role, count, describe_samples, percent, plural};
use crate::analysis::{Compilation, Compilations, CompiledFunction, Concern};
use crate::code::SourceFrame;
use crate::ingest::Deopt;
use crate::model::Time;
use crate::query::{View, Weight};
use crate::runtimes::{self, Work};
use crate::words::base_name;

/// A compilation shows this many of its deoptimisations, and the list this many failures.
const MAX_DEOPTS_SHOWN: usize = 3;
const MAX_FAILURES_SHOWN: usize = 10;
const BAR_WIDTH: usize = 20;

pub struct CompilationList {
    pub view: Arc<View>,
    pub compilations: Compilations,
    pub rows: Vec<CompilationRow>,
    /// The weight that counts as 100%.
    pub whole: Weight,
    columns: Columns<Kind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CompilationRow {
    /// An index into the functions, and one into that function's compilations.
    pub function: usize,
    pub compilation: Option<usize>,
    /// The row of a megamorphic site has its index in the function.
    pub site: Option<usize>,
}

enum Kind {
    Share,
    Samples,
    Loaded,
    Size,
    Text,
}

impl CompilationList {
    /// Leaves out the functions that have less than `limit` percent. See [`View::whole`] for `relative`.
    pub fn new(view: Arc<View>, relative: bool, limit: f64) -> Self {
        let mut compilations = Compilations::new(&view);
        let whole = view.whole(relative);
        compilations.functions.retain(|function| function.weight.percent_of(whole) >= limit);
        let mut rows = Vec::new();
        for (function, own) in compilations.functions.iter().enumerate() {
            let row = CompilationRow { function, compilation: None, site: None };
            rows.push(row);
            rows.extend(
                (0..own.compilations.len())
                    .map(|it| CompilationRow { compilation: Some(it), ..row }),
            );
            rows.extend(
                (0..own.megamorphic.len()).map(|it| CompilationRow { site: Some(it), ..row }),
            );
        }
        let columns = Columns(vec![
            Column::right(Kind::Share, "Self", 7),
            Column::right(Kind::Samples, "Samples", 9).priority(1),
            Column::right(Kind::Loaded, "Loaded", 9).priority(3),
            Column::right(Kind::Size, "Bytes", 8).priority(2),
            Column::last(Kind::Text, "Function, and its compilations", 40),
        ]);
        Self { view, compilations, rows, whole, columns }
    }

    /// The samples, and a bar for each kind of work that has any.
    pub fn heading(&self) -> Vec<Line> {
        let mut lines = vec![Line::of(Role::Title, describe_samples(&self.view, false))];
        let columns = Columns(vec![
            Column::right(0, "", 7),
            Column::bar(1, BAR_WIDTH),
            Column::last(2, "", 0),
        ]);
        for &(work, weight) in self.compilations.time.iter().filter(|(_, weight)| !weight.is_zero())
        {
            let share = weight.percent_of(self.whole);
            lines.push(columns.row(None, |&column, room| match column {
                0 => Cell::percent(share),
                1 => Cell::bar(share, share, room),
                _ => Cell::Line(self.describe_work(work)),
            }));
        }
        lines
    }

    pub fn describe_work(&self, work: Work) -> Line {
        let tiers = self.compilations.tiers.iter();
        let tiers = tiers
            .map(|(tier, weight)| format!("{tier} {}", percent(weight.percent_of(self.whole))));
        let mut line = Line::of(Role::Plain, work.description());
        if work == Work::Compiled && tiers.len() > 0 {
            line.space(2).push(Role::Faint, Vec::from_iter(tiers).join(", "));
        }
        line
    }

    pub fn titles(&self, width: Option<usize>) -> Line {
        self.columns.titles(width)
    }

    pub fn line(&self, row: CompilationRow, width: Option<usize>) -> Line {
        let function = &self.compilations.functions[row.function];
        let compilation = row.compilation.map(|index| &function.compilations[index]);
        let weight = compilation.map_or(function.weight, |it| it.weight);
        self.columns.row(width, |kind, _| match (kind, compilation, row.site) {
            (Kind::Text, _, Some(site)) => {
                let site = &function.megamorphic[site];
                let text = format!("  megamorphic {} at {}", site.access, place(&site.source));
                Cell::of(Role::Warning, text)
            }
            (_, _, Some(_)) | (Kind::Loaded | Kind::Size, None, _) => Cell::EMPTY,
            (Kind::Share | Kind::Samples, ..) if weight.is_zero() => Cell::EMPTY,
            (Kind::Share, None, _) => Cell::percent(weight.percent_of(self.whole)),
            (Kind::Share, ..) => Cell::percent(weight.percent_of(self.whole)).faint(),
            (Kind::Samples, ..) => Cell::count(weight.samples),
            (Kind::Loaded, Some(it), _) => Cell::of(
                Role::Faint,
                it.loaded.and_then(|time| seconds(&self.view, time)).unwrap_or_default(),
            ),
            (Kind::Size, Some(it), _) => Cell::count(it.code.size.into()).faint(),
            (Kind::Text, None, _) => Cell::Line(describe_function(function)),
            (Kind::Text, Some(it), _) => Cell::Line(self.describe_compilation(it, function)),
        })
    }

    /// The compilation's tier, and what became of it: `TurboFan  deoptimised at 0.182s: wrong map,
    /// shapes.js:4`.
    fn describe_compilation(&self, compilation: &Compilation, function: &CompiledFunction) -> Line {
        let name = compilation.code.label();
        let mut line = Line::default();
        line.space(2).push(
            Role::Plain,
            match &compilation.tier {
                Some(tier) => tier.clone(),
                None if name != function.name => name.into(),
                None => compilation.code.address.to_string(),
            },
        );
        if compilation.is_osr {
            line.push(Role::Plain, ", in a running loop");
        }
        // HotSpot lets a check fail several times before it gives the code up.
        let mut deopts = compilation.deopts.clone();
        deopts.dedup_by(|next, first| {
            let is_same = next.reason == first.reason && next.source == first.source;
            first.count += if is_same { next.count } else { 0 };
            is_same
        });
        for deopt in deopts.iter().take(MAX_DEOPTS_SHOWN) {
            let role =
                if runtimes::is_routine_deopt(&deopt.reason) { Role::Faint } else { Role::Warning };
            line.space(2).push(role, describe_deopt(&self.view, deopt));
        }
        let more = deopts.iter().skip(MAX_DEOPTS_SHOWN).map(|deopt| deopt.count).sum();
        if more > 0 {
            line.space(2).push(Role::Warning, format!("and {} more", count(more)));
        }
        line
    }

    /// The compilations that were given up, with a title, if there are any.
    pub fn failures(&self) -> Vec<Line> {
        let failures = &self.compilations.failures;
        let columns =
            [Column::right((), "Times", 7), Column::last((), "Compilations that were given up", 0)];
        let rows = failures.iter().take(MAX_FAILURES_SHOWN).map(|failure| {
            let mut line = Line::of_name(Role::Plain, &failure.function);
            let at = failure.source.as_ref().map(|source| format!(" at {}", place(source)));
            line.space(2)
                .push(Role::Warning, with_gloss(&failure.reason) + &at.unwrap_or_default());
            [Cell::count(failure.count), Cell::Line(line)]
        });
        let mut lines = Columns::print(columns, rows);
        if let Some(more @ 1..) = failures.len().checked_sub(MAX_FAILURES_SHOWN) {
            lines.push(Line::of(Role::Faint, format!("         and {more} more; --json has all")));
        }
        lines
    }
}

fn describe_function(function: &CompiledFunction) -> Line {
    let mut line = Line::of_name(Role::Name, &function.name);
    if let Some(source) = function.source.as_ref().filter(|it| !function.name.contains(&place(it)))
    {
        line.space(2).push(Role::Source, place(source));
    }
    if let Some(concern) = function.concern {
        line.space(2).push(Role::Warning, describe_concern(concern));
    }
    line
}

pub fn describe_concern(concern: Concern) -> String {
    match concern {
        Concern::Deoptimised(times) => format!("deoptimised {}", plural(times, "time")),
        Concern::Recompiled(times) => format!("optimised {}", plural(times, "time")),
        Concern::NotOptimised => "never reached the top tier".into(),
    }
}

/// `deoptimised at 0.182s: wrong map (an object of another shape) at shapes.js:4`
pub fn describe_deopt(view: &View, deopt: &Deopt) -> String {
    let time = deopt.time.and_then(|time| seconds(view, time)).map(|time| format!(" at {time}"));
    let times = (deopt.count > 1).then(|| format!(" {}", plural(deopt.count, "time")));
    let source = deopt.source.as_ref().map(|source| format!(", {}", place(source)));
    let [time, times, source] = [time, times, source].map(Option::unwrap_or_default);
    format!("deoptimised{times}{time}: {}{source}", with_gloss(&deopt.reason))
}

fn with_gloss(reason: &str) -> String {
    runtimes::gloss(reason).map_or(reason.into(), |gloss| format!("{reason} ({gloss})"))
}

/// The time since the first sample, if there is one.
fn seconds(view: &View, time: Time) -> Option<String> {
    view.event.map(|_| format!("{:.3}s", time.seconds_since(view.span().0)))
}

fn place(source: &SourceFrame) -> String {
    format!("{}:{}", base_name(&source.file), source.line)
}
