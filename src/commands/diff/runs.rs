//! Loading the runs of both sides, and finding what they have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};

use super::Args;
use crate::commands::session::{Medium, Session};
use crate::compare::{self, Comparison, Runs, Side, Sides};
use crate::ingest;
use crate::listing::WORTH_A_WARNING;
use crate::model::Diagnostic;
use crate::query::View;

/// How many warnings of each run are shown unasked.
const MENTIONED: usize = 3;

/// All that is known before anything is shown.
pub struct Outcome {
    pub names: Sides<Vec<String>>,
    /// One for each event.
    pub comparisons: Vec<Comparison>,
    /// Each with whether it is worth a warning.
    pub diagnostics: Vec<(Diagnostic, bool)>,
}

impl Outcome {
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.diagnostics.iter().filter(|(_, warns)| *warns).map(|(it, _)| it.to_string())
    }

    pub fn all_diagnostics(&self) -> Vec<Diagnostic> {
        self.diagnostics.iter().map(|(diagnostic, _)| diagnostic.clone()).collect()
    }
}

/// Call chains take as long to read as all the rest, so text and JSON do without them if they can.
pub fn compare(args: &Args, session: &mut Session) -> anyhow::Result<Outcome> {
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
    for caveat in events.iter().flat_map(|runs| compare::caveats(runs, args.compared())) {
        diagnostics.extend(Some((caveat, true)).filter(|it| !diagnostics.contains(it)));
    }
    for (view, name) in named() {
        diagnostics.extend(view.profile().diagnostics.iter().enumerate().map(|(rank, it)| {
            let matters = it.samples == 0 || view.share_of_samples(it.samples) >= WORTH_A_WARNING;
            (about(name, it.clone()), matters && rank < MENTIONED || args.common.output.verbose > 0)
        }));
    }
    let (compared, relative) = (args.compared(), session.settings.report.relative);
    let compare = move |runs| Comparison::new(runs, compared, relative);
    let comparisons = work(session, move || events.into_iter().map(compare).collect())?;
    Ok(Outcome { names, comparisons, diagnostics })
}

/// On screen, the keys that cancel are heard meanwhile.
pub fn work<T: Send + 'static>(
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

pub fn about(subject: &str, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic { cause: format!("{subject}: {}", diagnostic.cause), ..diagnostic }
}
