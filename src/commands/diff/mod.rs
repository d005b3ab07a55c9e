//! `jittui diff`: what changed between runs before and runs after.

mod runs;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};

use self::runs::{Outcome, about, compare, work};
use super::annotate::also_matches;
use super::arguments::Common;
use super::html;
use super::output::{print, say};
use super::session::{Medium, Session};
use crate::compare::{Compared, Comparison, FunctionPair, Side, Sides};
use crate::export::html::Page;
use crate::export::json;
use crate::listing::Options;
use crate::listing::diff::{ChangeList, describe_change};
use crate::model::Diagnostic;
use crate::tui::screens::diff::ChangeScreen;

pub const EXAMPLES: &str = "\
Examples:
  jittui diff                                 the last two recordings: perf.data.old and perf.data
  jittui diff old.data new.data -s matmul     one function's instructions, before and after
  jittui diff --before a*.data --after b*.data --fail-above 5   several runs a side, for CI
  jittui diff app.old app                     what the compiler did differently in two ELF files";

const OVER_THE_LIMIT: u8 = 3;
/// Text has the functions that did not change from this percentage of a side on.
const LEAST_SHARE: f64 = 1.0;

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "diff")]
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
    #[arg(short, long, value_name = "PART", allow_hyphen_values = true, help_heading = "Compare")]
    symbol: Option<String>,
    /// Compare shares of a run and not amounts, for programs that run for a fixed time
    #[arg(long, help_heading = "Compare")]
    shares: bool,
    /// Exit with 3 if the whole, or the function of --symbol, grew by more than this and beyond noise
    #[arg(long, value_name = "PERCENT", value_parser = growth, conflicts_with = "tui", help_heading = "Compare")]
    fail_above: Option<f64>,
    /// Print what is small and did not change too: functions, or with --symbol instructions
    #[arg(long, help_heading = "Compare")]
    all: bool,
    #[command(flatten)]
    html: html::Flag,
    #[command(flatten)]
    pub common: Common,
    /// What to call the two runs, in place of their paths.
    #[arg(skip)]
    pub titles: Option<[&'static str; 2]>,
}

fn growth(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("expected a number from 0 up")
}

impl Args {
    /// As if the two files were the only arguments.
    pub fn of(before: PathBuf, after: PathBuf) -> Self {
        Self { first: Some(before), second: Some(after), ..Self::default() }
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

    fn compared(&self) -> Compared {
        if self.shares { Compared::Shares } else { Compared::Amounts }
    }
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut session = start(args)?;
    let mut outcome = compare(args, &mut session)?;
    let lead = &outcome.comparisons[0];
    ensure!(
        args.fail_above.is_none() || lead.has_samples(),
        "files of code have no samples that could grow; drop --fail-above, or compare recordings"
    );
    let chosen = args.symbol.as_deref().map(|name| choose(lead, name));
    let (chosen, note) = chosen.transpose()?.unwrap_or_default();
    let excess = args.fail_above.and_then(|limit| excess(lead, &chosen, limit));
    outcome.diagnostics.extend(note.map(|note| (note, true)));
    match session.medium {
        Medium::Screen => interact(session, outcome, chosen.first().copied()),
        _ if args.html.is_given() => save_page(args, &session, outcome, &chosen),
        _ if chosen.is_empty() => print_lists(args, &session, outcome),
        _ => print_functions(args, &session, outcome, &chosen),
    }?;
    Ok(excess.inspect(|excess| say(excess)).map_or(ExitCode::SUCCESS, |_| OVER_THE_LIMIT.into()))
}

/// Checks the flags against one another.
fn start(args: &Args) -> anyhow::Result<Session<'_>> {
    ensure!(
        args.fail_above.is_none() || !args.shares || args.symbol.is_some(),
        "the whole's share cannot grow; name a function with --symbol, or drop --shares"
    );
    args.html.check()?;
    let text_only = args.fail_above.is_some() || args.html.is_given();
    let mut session = Session::new(&args.common, args.inputs().after.pop(), text_only)?;
    let (show, is_page) = (&args.common.show, args.html.is_given());
    let (of_amounts, of_code): (Vec<_>, Vec<_>) =
        show.of_annotations().into_iter().partition(|&(_, flag)| flag == "--percent-type");
    session.unheeded(
        of_amounts.into_iter().chain([(show.group, "--group")]),
        "a comparison has amounts of one event",
    );
    if args.symbol.is_none() && session.medium != Medium::Screen && !is_page {
        let counts =
            [(show.show_nr_samples, "-n"), (show.show_total_period, "--show-total-period")];
        session.unheeded(of_code.into_iter().chain(counts), "only --symbol shows code");
    }
    let settings = &mut session.settings;
    settings.options.source |= is_page && !show.no_source;
    settings.analysis.lines |= settings.options.source;
    (settings.analysis.all_events, settings.analysis.calls) = (false, false);
    Ok(session)
}

fn interact(mut session: Session, outcome: Outcome, first: Option<usize>) -> anyhow::Result<()> {
    let (view, limit) =
        (outcome.comparisons[0].view(Side::After).clone(), session.common.select.percent_limit);
    session.settings.greeting = session.settings.greeting.take().or(outcome.warnings().next());
    let diagnostics = outcome.all_diagnostics();
    let screen = work(&mut session, move || {
        ChangeScreen::new(outcome.comparisons, outcome.names, diagnostics, first, limit)
    })?;
    session.interface.run_alone(screen, view, session.settings)
}

fn lists(comparisons: Vec<Comparison>) -> Vec<ChangeList> {
    comparisons.into_iter().map(Arc::new).map(ChangeList::new).collect()
}

fn save_page(
    args: &Args,
    session: &Session,
    outcome: Outcome,
    chosen: &[usize],
) -> anyhow::Result<()> {
    let (warnings, settings) = (Vec::from_iter(outcome.warnings()), &session.settings);
    warnings.iter().for_each(|warning| session.warn(warning));
    let options = Options { fold: !args.all, ..settings.options };
    let page = Page::of_comparison(
        &lists(outcome.comparisons),
        &outcome.names,
        &warnings,
        chosen,
        (&settings.analysis, &options),
    );
    args.html.save(&page, args.common.output.quiet)
}

fn print_lists(args: &Args, session: &Session, outcome: Outcome) -> anyhow::Result<()> {
    outcome.warnings().for_each(|warning| session.warn(warning));
    let limit = args.common.select.percent_limit;
    if session.medium == Medium::Json {
        return print(|out| {
            json::comparisons(out, &outcome.comparisons, limit, &outcome.all_diagnostics())
        });
    }
    let least = (!args.all).then_some(if limit > 0.0 { limit } else { LEAST_SHARE });
    let names = Some(&outcome.names).filter(|_| !args.common.output.quiet);
    session.print(|printer| {
        for (position, list) in lists(outcome.comparisons).iter().enumerate() {
            if position > 0 {
                printer.plain("")?;
            }
            printer.comparison(list, names, least)?;
        }
        Ok(())
    })
}

fn print_functions(
    args: &Args,
    session: &Session,
    mut outcome: Outcome,
    chosen: &[usize],
) -> anyhow::Result<()> {
    let (lead, settings) = (&outcome.comparisons[0], &session.settings);
    let pairs_of = |row| {
        let compilations = lead.compilations(row).into_iter();
        compilations.map(move |it| FunctionPair::of_row(lead, row, it, &settings.analysis))
    };
    let pairs: Vec<_> = chosen.iter().map(|&index| lead.row(index)).flat_map(pairs_of).collect();
    for (pair, side) in pairs.iter().flat_map(|pair| Side::BOTH.map(|side| (pair, side))) {
        let problems = pair.annotation(side).map(|it| it.problems()).unwrap_or_default();
        outcome.diagnostics.extend(problems.into_iter().map(|it| (about(side.name(), it), true)));
    }
    outcome.warnings().for_each(|warning| session.warn(warning));
    if session.medium == Medium::Json {
        return print(|out| json::function_pairs(out, &pairs, &outcome.all_diagnostics()));
    }
    let options = Options { fold: settings.options.fold && !args.all, ..settings.options };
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

/// What grew by more than `limit` percent: one of the `chosen` rows, or without any the whole.
fn excess(comparison: &Comparison, chosen: &[usize], limit: f64) -> Option<String> {
    let event = comparison.view(Side::After).event_name();
    let rows = chosen.iter().map(|&index| &comparison.rows()[index]);
    let whole = chosen.is_empty().then_some((event, &comparison.whole));
    let mut changes = rows.map(|row| (comparison.latest(row).name(), &row.change)).chain(whole);
    let (name, change) = changes.find(|(_, change)| change.grew_by_more_than(limit))?;
    let change = describe_change(change, event, comparison.compared);
    Some(format!("{name} is over the limit of {limit}%: {change}"))
}
