//! `jittui diff`: what changed between runs before and runs after.

mod runs;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use self::runs::{Outcome, about, compare};
use super::annotate::also_matches;
use super::arguments::Common;
use super::html;
use super::output::{print, say};
use super::plan::{Environment, Output, Plan, Task};
use super::session::Session;
use crate::compare::{Compared, Comparison, FunctionPair, Gap, Side, Sides};
use crate::export::html::Page;
use crate::export::json;
use crate::ingest::input_name;
use crate::listing::Options;
use crate::listing::diff::{ChangeList, describe_change, describe_gap};
use crate::model::Diagnostic;
use crate::tui::screens::diff::ChangeScreen;

pub const EXAMPLES: &str = "\
Examples:
  jittui diff                                 the last two recordings: perf.data.old and perf.data
  jittui diff old.data new.data -s matmul     one function's instructions, before and after
  jittui diff --before a*.data --after b*.data --fail-above 5   several runs a side, for CI
  jittui diff app.old app                     what the compiler did differently in two ELF files";

const OVER_THE_LIMIT: u8 = 3;
/// Text lists a function that did not change only if it has this percentage of either side.
const MIN_PERCENT: f64 = 1.0;

/// The keys that `perf diff -s` accepts.
const PERF_SORT_KEYS: &str = "addr cgroup cgroup_id comm cpu dso dso_size local_weight overhead parent \
    period pid sample socket srcfile srcline sym symbol symbol_size symoff tgid time trace transaction \
    type typeoff weight";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "diff")]
// In perf diff, -c is --compute and -C is --comms.
#[command(mut_arg("cpu", |arg| arg.short(None)), mut_arg("comms", |arg| arg.short('C')))]
pub struct Args {
    /// A recording, an archive, an ELF file or a jitdump [default: perf.data.old]
    #[arg(value_name = "BEFORE", conflicts_with_all = ["before", "after"])]
    first: Option<PathBuf>,
    /// What to compare it with [default: perf.data]
    #[arg(value_name = "AFTER")]
    second: Option<PathBuf>,
    /// Runs before the change (repeatable)
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Compare")]
    before: Vec<PathBuf>,
    /// Runs after the change (repeatable)
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Compare")]
    after: Vec<PathBuf>,
    /// Compare the instructions of the function with this name, or part of a name, on either side
    #[arg(long, value_name = "PART", allow_hyphen_values = true, help_heading = "Compare")]
    symbol: Option<String>,
    /// The same as --symbol, unless PART is one of perf's sort keys
    #[arg(short = 's', value_name = "PART", value_parser = symbol_or_sort_keys, allow_hyphen_values = true, conflicts_with = "symbol", help_heading = "Compare")]
    symbol_or_sort_keys: Option<String>,
    /// As in perf, but the rows are always symbols
    #[arg(long, value_name = "KEYS", value_parser = sort_keys, hide = true)]
    sort: Option<String>,
    /// Compare shares of a run and not amounts, for programs that run for a fixed time
    #[arg(long, help_heading = "Compare")]
    shares: bool,
    /// Exit with 3 if the whole, or the function of --symbol, grew by more than this and beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = growth, conflicts_with = "tui", help_heading = "Compare")]
    fail_above: Option<f64>,
    /// Also print the small functions that did not change, or with --symbol all instructions
    #[arg(long, help_heading = "Compare")]
    all: bool,
    #[command(flatten)]
    common: Common,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a number from 0 up")
}

fn are_sort_keys(text: &str) -> bool {
    text.split(',').all(|key| PERF_SORT_KEYS.split(' ').any(|known| known == key))
}

/// Accepts the keys that ask for the rows that a comparison has anyway.
fn sort_keys(text: &str) -> Result<String, String> {
    if text != "dso" && text.split(',').all(|key| matches!(key, "dso" | "sym" | "symbol")) {
        return Ok(text.into());
    }
    Err(format!(
        "jittui diff sorts only by symbol; run `perf diff -s {text}`, or for a function of that name \
         use --symbol"
    ))
}

fn symbol_or_sort_keys(text: &str) -> Result<String, String> {
    if are_sort_keys(text) { sort_keys(text) } else { Ok(text.into()) }
}

impl Args {
    pub fn of(before: PathBuf, after: PathBuf, common: Common) -> Self {
        Self { first: Some(before), second: Some(after), common, ..Self::default() }
    }

    fn inputs(&self) -> Sides<Vec<PathBuf>> {
        let files = |several: &[PathBuf], one: &Option<PathBuf>, usual: &str| match several {
            [] => vec![one.clone().unwrap_or_else(|| usual.into())],
            several => several.to_vec(),
        };
        Sides {
            before: files(&self.before, &self.first, "perf.data.old"),
            after: files(&self.after, &self.second, "perf.data"),
        }
    }
}

pub struct DiffTask {
    pub inputs: Sides<Vec<PathBuf>>,
    /// The names of the runs in titles and messages.
    pub names: Sides<Vec<String>>,
    /// The function whose instructions are compared.
    pub symbol: Option<String>,
    pub compared: Compared,
    pub fail_above: Option<f64>,
    /// `--all`
    pub shows_unchanged: bool,
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let short_symbol = args.symbol_or_sort_keys.clone().filter(|text| !are_sort_keys(text));
    let symbol = args.symbol.clone().or(short_symbol);
    ensure!(
        args.fail_above.is_none() || !args.shares || symbol.is_some(),
        "the whole is always 100%, so it cannot grow; name a function with --symbol, or drop --shares"
    );
    let inputs = args.inputs();
    let pipes = inputs.iter().flatten().filter(|path| path.as_os_str() == "-").count();
    ensure!(pipes <= 1, "only one run can come from a pipe; save the others in files");
    ensure!(
        args.first.is_some() || !args.before.is_empty() || (env.exists)(&inputs.before[0]),
        "there is no perf.data.old to compare with; a second `jittui record` leaves the first \
         recording under that name, or name two files: jittui diff BEFORE AFTER"
    );
    let task = DiffTask {
        inputs: inputs.clone(),
        names: inputs.as_ref().map(|paths| paths.iter().map(|path| input_name(path)).collect()),
        symbol,
        compared: if args.shares { Compared::Shares } else { Compared::Amounts },
        fail_above: args.fail_above,
        shows_unchanged: args.all,
    };
    let mut plan =
        Plan::from_common_flags(Task::Diff(task), &args.common, inputs.after.last(), env)?;
    // Only the flame graph on the screen uses call chains.
    plan.request.stacks = plan.output == Output::Tui;
    plan.analysis.all_events = false;
    plan.analysis.calls = false;
    Ok(plan)
}

pub fn run(mut session: Session, task: &DiffTask) -> anyhow::Result<ExitCode> {
    let mut outcome = compare(&mut session, task)?;
    let first = &outcome.comparisons[0];
    ensure!(
        task.fail_above.is_none() || first.has_samples(),
        "files of code have no samples that could grow; drop --fail-above, or compare recordings"
    );
    let chosen = task.symbol.as_deref().map(|name| choose(first, name));
    let (chosen, note) = chosen.transpose()?.unwrap_or_default();
    let excess = task.fail_above.and_then(|limit| excess(first, &chosen, limit));
    let mut runs =
        Side::BOTH.into_iter().flat_map(|side| first.runs[side].iter().zip(&task.names[side]));
    let incomplete = runs.find_map(|(view, name)| Some((name, Gap::of(view)?)));
    note.into_iter().for_each(|note| outcome.add_warning(note));
    match &session.plan.output {
        Output::Tui => interact(session, outcome, task, chosen.first().copied()),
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

fn interact(
    mut session: Session,
    outcome: Outcome,
    task: &DiffTask,
    first: Option<usize>,
) -> anyhow::Result<()> {
    let Outcome { comparisons, diagnostics, warnings } = outcome;
    let view = comparisons[0].view(Side::After).clone();
    let limit = session.plan.report.limit;
    let names = task.names.clone();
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
        &task.names,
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
    let names = (!plan.quiet).then_some(&task.names);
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
