//! `jittui diff`: what changed between runs before and runs after.

mod arguments;
mod pairs;
mod record;
mod runs;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

pub use self::arguments::{Args, EXAMPLES, plan};
use self::runs::{Outcome, about, compare};
use super::annotate::also_matches;
use super::html;
use super::output::{print, say};
use super::plan::Output;
use super::session::Session;
use crate::capture::Runner;
use crate::compare::{Compared, Comparison, FunctionPair, Side, Sides};
use crate::export::html::Page;
use crate::export::json;
use crate::listing::Options;
use crate::listing::diff::{ChangeList, describe_change, describe_gap};
use crate::model::Diagnostic;
use crate::tui::screens::diff::ChangeScreen;

const OVER_THE_LIMIT: u8 = 3;
/// Text lists a function that did not change only if it has this percentage of either side.
const MIN_PERCENT: f64 = 1.0;

pub struct DiffTask {
    pub source: Source,
    /// The function whose instructions are compared.
    pub symbol: Option<String>,
    pub compared: Compared,
    pub fail_above: Option<f64>,
    /// `--all`
    pub shows_unchanged: bool,
}

/// Where the runs come from.
pub enum Source {
    /// `names` are for titles and messages.
    Files {
        inputs: Sides<Vec<PathBuf>>,
        names: Sides<Vec<String>>,
    },
    Run(record::RunTask),
    /// A folder that `--keep` has written.
    Kept(PathBuf),
}

pub fn run(mut session: Session, task: &DiffTask) -> anyhow::Result<ExitCode> {
    // The runner's folder holds the runs' code, so it lives until the comparison has been shown.
    let runner;
    let loaded = match &task.source {
        Source::Files { inputs, names } => runs::load_files(&mut session, inputs, names)?,
        Source::Kept(folder) => runs::load_kept(&mut session, folder)?,
        Source::Run(run) => {
            runner = Runner::new()?;
            record::record(&mut session, task, run, &runner)?
        }
    };
    let incomplete = loaded.first_gap();
    let mut outcome = compare(&mut session, task, loaded)?;
    let first = &outcome.comparisons[0];
    ensure!(
        task.fail_above.is_none() || first.has_samples(),
        "files of code have no samples that could grow; drop --fail-above, or compare recordings"
    );
    let chosen = task.symbol.as_deref().map(|name| choose(first, name));
    let (chosen, note) = chosen.transpose()?.unwrap_or_default();
    let excess = task.fail_above.and_then(|limit| excess(first, &chosen, limit));
    note.into_iter().for_each(|note| outcome.add_warning(note));
    match &session.plan.output {
        Output::Tui => interact(session, outcome, chosen.first().copied()),
        Output::Html(file) => save_page(&session, task, outcome, &chosen, file),
        _ if chosen.is_empty() => print_lists(&session, task, outcome),
        _ => print_functions(&session, task, outcome, &chosen),
    }?;
    if task.fail_above.is_some()
        && let Some((name, gap)) = incomplete
    {
        bail!("{name} {}, so --fail-above cannot judge it; record it again", describe_gap(gap));
    }
    Ok(excess.inspect(|excess| say(excess)).map_or(ExitCode::SUCCESS, |_| OVER_THE_LIMIT.into()))
}

fn interact(mut session: Session, outcome: Outcome, first: Option<usize>) -> anyhow::Result<()> {
    let Outcome { names, comparisons, diagnostics, warnings } = outcome;
    let view = comparisons[0].view(Side::After).clone();
    let limit = session.plan.report.limit;
    warnings.into_iter().take(1).for_each(|warning| session.notify(warning));
    let screen = session
        .compute(move || ChangeScreen::new(comparisons, names, diagnostics, first, limit))?;
    let settings = session.tui_settings();
    session.interface.run_comparison(screen, view, settings)
}

fn lists(comparisons: Vec<Comparison>) -> Vec<ChangeList> {
    comparisons.into_iter().map(Arc::new).map(ChangeList::new).collect()
}

fn save_page(
    session: &Session,
    task: &DiffTask,
    outcome: Outcome,
    chosen: &[usize],
    file: &Path,
) -> anyhow::Result<()> {
    let plan = session.plan;
    outcome.warnings.iter().for_each(|warning| session.warn(warning));
    let options = Options { fold: !task.shows_unchanged, ..plan.listing };
    let page = Page::of_comparison(
        &lists(outcome.comparisons),
        &outcome.names,
        &outcome.warnings,
        chosen,
        (&plan.analysis, &options),
    );
    html::save(session, file, &page)
}

fn print_lists(session: &Session, task: &DiffTask, outcome: Outcome) -> anyhow::Result<()> {
    let plan = session.plan;
    outcome.warnings.iter().for_each(|warning| session.warn(warning));
    let limit = plan.report.limit;
    if plan.output == Output::Json {
        return print(|out| {
            json::comparisons(out, &outcome.comparisons, limit, &outcome.diagnostics)
        });
    }
    let min_percent =
        (!task.shows_unchanged).then_some(if limit > 0.0 { limit } else { MIN_PERCENT });
    let names = (!plan.quiet).then_some(&outcome.names);
    session.print(|printer| {
        for (position, list) in lists(outcome.comparisons).iter().enumerate() {
            if position > 0 {
                printer.plain("")?;
            }
            printer.comparison(list, names, min_percent)?;
        }
        Ok(())
    })
}

fn print_functions(
    session: &Session,
    task: &DiffTask,
    mut outcome: Outcome,
    chosen: &[usize],
) -> anyhow::Result<()> {
    let plan = session.plan;
    let first = &outcome.comparisons[0];
    let pairs_of = |row| {
        let compilations = first.compilations(row).into_iter();
        compilations.map(move |it| FunctionPair::of_row(first, row, it, &plan.analysis))
    };
    let pairs: Vec<_> = chosen.iter().map(|&index| first.row(index)).flat_map(pairs_of).collect();
    for (pair, side) in pairs.iter().flat_map(|pair| Side::BOTH.map(|side| (pair, side))) {
        let problems = pair.annotation(side).map(|it| it.problems()).unwrap_or_default();
        problems.into_iter().for_each(|problem| outcome.add_warning(about(side.name(), problem)));
    }
    outcome.warnings.iter().for_each(|warning| session.warn(warning));
    if plan.output == Output::Json {
        return print(|out| json::function_pairs(out, &pairs, &outcome.diagnostics));
    }
    let options = Options { fold: plan.listing.fold && !task.shows_unchanged, ..plan.listing };
    session.print(|printer| {
        for (position, pair) in pairs.iter().enumerate() {
            if position > 0 {
                printer.plain("")?;
            }
            printer.function_pair(pair, &options)?;
        }
        Ok(())
    })
}

/// The rows that `--symbol` names, and a note on what else a part of a name matches.
fn choose(comparison: &Comparison, name: &str) -> anyhow::Result<(Vec<usize>, Option<Diagnostic>)> {
    let (found, others) = comparison.find(name);
    let kind = if comparison.has_samples() { "sampled function" } else { "function" };
    found.first().with_context(|| {
        format!("no {kind} of either side has {name} in its name; `jittui diff --all` lists them")
    })?;
    let label = |&index: &usize| comparison.latest(&comparison.rows()[index]).symbol().label();
    let note = also_matches(name, others.iter().map(label));
    Ok((found, note))
}

/// Describes the first of the `chosen` rows that grew by more than `limit` percent. If none is
/// chosen, the whole is checked.
fn excess(comparison: &Comparison, chosen: &[usize], limit: f64) -> Option<String> {
    let event = comparison.view(Side::After).event_name();
    let rows = chosen.iter().map(|&index| &comparison.rows()[index]);
    let whole = chosen.is_empty().then_some((event, comparison.whole));
    let rows =
        rows.map(|row| (comparison.latest(row).name(), comparison.judge.alone(row.change.amounts)));
    let (name, change) = rows.chain(whole).find(|(_, change)| change.grew_by_more_than(limit))?;
    let change = describe_change(&change, event, comparison.compared);
    Some(format!("{name} is over the limit of {limit}%: {change}"))
}
