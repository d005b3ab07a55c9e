//! `jittui diff`: what changed between runs before and runs after.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, bail, ensure};

use super::annotate::also_matches;
use super::arguments::Common;
use super::output::{print, say};
use super::session::{Medium, Session};
use crate::compare::{self, Comparison, FunctionPair, Measure, Runs, Side, Sides};
use crate::export::json;
use crate::ingest;
use crate::listing::diff::{ChangeList, describe_change};
use crate::listing::{Options, WORTH_A_WARNING};
use crate::model::Diagnostic;
use crate::query::View;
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
/// How many warnings of each run are shown unasked.
const MENTIONED: usize = 3;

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

    fn measure(&self) -> Measure {
        if self.shares { Measure::Shares } else { Measure::Amounts }
    }
}

/// All that is known before anything is shown.
struct Outcome {
    names: Sides<Vec<String>>,
    /// One for each event.
    comparisons: Vec<Comparison>,
    /// Each with whether it is worth a warning.
    diagnostics: Vec<(Diagnostic, bool)>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut session =
        Session::new(&args.common, args.inputs().after.pop(), args.fail_above.is_some())?;
    ensure!(
        args.fail_above.is_none() || !args.shares || args.symbol.is_some(),
        "the whole's share cannot grow; name a function with --symbol, or drop --shares"
    );
    let options = session.settings.options;
    let [percent_type, of_code @ ..] = args.common.show.of_annotations();
    session.unheeded(
        [percent_type, (args.common.show.group, "--group")],
        "a comparison has amounts of one event",
    );
    if args.symbol.is_none() && session.medium != Medium::Screen {
        session.unheeded(of_code, "only --symbol shows code");
    }
    (session.settings.analysis.all_events, session.settings.analysis.calls) = (false, false);
    let Outcome { names, comparisons, mut diagnostics } = compare(args, &mut session)?;
    let lead = &comparisons[0];
    ensure!(
        args.fail_above.is_none() || lead.has_samples(),
        "files of code have no samples that could grow; drop --fail-above, or compare recordings"
    );
    let (chosen, note) =
        args.symbol.as_deref().map(|name| choose(lead, name)).transpose()?.unwrap_or_default();
    diagnostics.extend(note.map(|note| (note, true)));
    if session.medium == Medium::Screen {
        let view = lead.view(Side::After).clone();
        let caveat = diagnostics.iter().find(|(_, warns)| *warns).map(|(it, _)| it.to_string());
        session.settings.greeting = session.settings.greeting.take().or(caveat);
        let diagnostics = diagnostics.into_iter().map(|(diagnostic, _)| diagnostic).collect();
        let (first, limit) = (chosen.first().copied(), args.common.select.percent_limit);
        let screen = work(&mut session, move || {
            ChangeScreen::new(comparisons, names, diagnostics, first, limit)
        })?;
        return session
            .interface
            .run_alone(screen, view, session.settings)
            .map(|()| ExitCode::SUCCESS);
    }
    let excess = args.fail_above.and_then(|limit| excess(lead, &chosen, limit));

    let pairs_of = |row| {
        let analysis = &session.settings.analysis;
        lead.compilations(row)
            .into_iter()
            .map(move |it| FunctionPair::of_row(lead, row, it, analysis))
    };
    let pairs: Vec<_> = chosen.iter().map(|&index| lead.row(index)).flat_map(pairs_of).collect();
    for (pair, side) in pairs.iter().flat_map(|pair| Side::BOTH.map(|side| (pair, side))) {
        let problems = pair.annotation(side).map(|it| it.problems()).unwrap_or_default();
        diagnostics.extend(problems.into_iter().map(|it| (about(side.name(), it), true)));
    }
    diagnostics.iter().filter(|(_, warns)| *warns).for_each(|(it, _)| session.warn(it));
    let diagnostics: Vec<_> = diagnostics.into_iter().map(|(diagnostic, _)| diagnostic).collect();
    let limit = args.common.select.percent_limit;
    match (session.medium, pairs.is_empty()) {
        (Medium::Json, true) => {
            print(|out| json::comparisons(out, &comparisons, limit, &diagnostics))
        }
        (Medium::Json, false) => print(|out| json::function_pairs(out, &pairs, &diagnostics)),
        (_, true) => session.print(|printer| {
            let least = (!args.all).then_some(if limit > 0.0 { limit } else { LEAST_SHARE });
            for (position, comparison) in comparisons.into_iter().enumerate() {
                if position > 0 {
                    printer.plain("")?;
                }
                let names = Some(&names).filter(|_| !args.common.output.quiet);
                printer.comparison(&ChangeList::new(Arc::new(comparison)), names, least)?;
            }
            Ok(())
        }),
        (_, false) => session.print(|printer| {
            for (position, pair) in pairs.iter().enumerate() {
                if position > 0 {
                    printer.plain("")?;
                }
                printer
                    .function_pair(pair, &Options { fold: options.fold && !args.all, ..options })?;
            }
            Ok(())
        }),
    }?;
    Ok(excess.inspect(|excess| say(excess)).map_or(ExitCode::SUCCESS, |_| OVER_THE_LIMIT.into()))
}

/// Call chains take as long to read as all the rest, so text and JSON do without them if they can.
fn compare(args: &Args, session: &mut Session) -> anyhow::Result<Outcome> {
    let inputs = args.inputs();
    let is_piped = |path: &&PathBuf| path.as_os_str() == "-";
    let pipes = inputs.iter().flatten().filter(is_piped).count();
    ensure!(pipes <= 1, "only one run can come from a pipe; save the others in files");
    if args.first.is_none() && args.before.is_empty() && !inputs.before[0].exists() {
        bail!(
            "there is no perf.data.old to compare with; a second `jittui record` leaves the first \
             recording under that name, or name two files: jittui diff BEFORE AFTER"
        );
    }
    session.settings.request.stacks = session.medium == Medium::Screen || pipes > 0;
    let outcome = compare_once(args, session, &inputs)?;
    if session.settings.request.stacks || !outcome.comparisons[0].could_use_chains() {
        return Ok(outcome);
    }
    drop(outcome);
    session.settings.request.stacks = true;
    compare_once(args, session, &inputs)
}

fn compare_once(
    args: &Args,
    session: &mut Session,
    inputs: &Sides<Vec<PathBuf>>,
) -> anyhow::Result<Outcome> {
    let names =
        inputs.as_ref().map(|paths| Vec::from_iter(paths.iter().map(|it| ingest::input_name(it))));
    let names = args
        .titles
        .map_or(names, |[before, after]| Sides { before, after }.map(|it| vec![it.into()]));
    let mut open_all =
        |side: Side| inputs[side].iter().map(|it| open(session, it)).collect::<anyhow::Result<_>>();
    let runs: Runs = Sides { before: open_all(Side::Before)?, after: open_all(Side::After)? };
    let named = || runs.iter().flatten().zip(names.iter().flatten());
    let with_samples =
        |has: bool| named().find(|(view, _)| view.event.is_some() == has).map(|it| it.1);
    if let Some((recording, code)) = with_samples(true).zip(with_samples(false)) {
        bail!(
            "{recording} is a recording, and {code} is code without samples; compare two of a kind"
        );
    }
    if runs.iter().flatten().all(|view| view.why_empty().is_some()) {
        bail!(session.why_empty(&runs.after[runs.after.len() - 1]).unwrap_or_default());
    }
    let mut events = compare::common_events(&runs);
    if events.is_empty() && (args.shares || with_samples(true).is_none()) {
        events.push(runs.clone());
    }
    ensure!(!events.is_empty(), {
        let has = |(view, name): (&Arc<View>, _)| {
            let events =
                view.sampled_events().iter().map(|&id| view.profile().events[id].name.as_str());
            format!("{name} has {}", Vec::from_iter(events).join(" and "))
        };
        format!(
            "the runs have no event in common: {}; record them with the same -e, or compare shares with --shares",
            Vec::from_iter(named().map(has)).join(", ")
        )
    });
    if args.common.select.event.is_some() || args.symbol.is_some() {
        events.truncate(1);
    }
    let mut diagnostics = Vec::new();
    for caveat in events.iter().flat_map(|runs| compare::caveats(runs, args.measure())) {
        diagnostics.extend(Some((caveat, true)).filter(|it| !diagnostics.contains(it)));
    }
    for (view, name) in named() {
        diagnostics.extend(view.profile().diagnostics.iter().enumerate().map(|(rank, it)| {
            let matters = it.samples == 0 || view.share_of_samples(it.samples) >= WORTH_A_WARNING;
            (about(name, it.clone()), matters && rank < MENTIONED || args.common.output.verbose > 0)
        }));
    }
    let (measure, relative) = (args.measure(), session.settings.report.relative);
    let compare = move |runs| Comparison::new(runs, measure, relative);
    let comparisons = work(session, move || events.into_iter().map(compare).collect())?;
    Ok(Outcome { names, comparisons, diagnostics })
}

/// On screen, the keys that cancel are heard meanwhile.
fn work<T: Send + 'static>(
    session: &mut Session,
    work: impl FnOnce() -> T + Send + 'static,
) -> anyhow::Result<T> {
    match session.medium {
        Medium::Screen => session.interface.load(&session.settings, |_| Ok(work())),
        _ => Ok(work()),
    }
}

/// A filter may leave nothing of one run, but the run itself must have something to compare.
fn open(session: &mut Session, input: &Path) -> anyhow::Result<Arc<View>> {
    session.settings.name = ingest::input_name(input);
    session.settings.request.input = input.into();
    let view = session.open(false)?;
    let is_empty = view
        .event
        .map_or(view.profile().functions.is_empty(), |_| view.sampled_events().is_empty());
    match view.why_empty().filter(|_| is_empty) {
        Some(why) => bail!("{}: {why}", session.settings.name),
        None => Ok(view),
    }
}

fn about(subject: &str, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic { cause: format!("{subject}: {}", diagnostic.cause), ..diagnostic }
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
    let change = describe_change(change, event, comparison.measure);
    Some(format!("{name} is over the limit of {limit}%: {change}"))
}
