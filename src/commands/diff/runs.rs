//! Loads the runs of both sides, and compares the events that they have in common.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};

use super::DiffTask;
use super::pairs::{self, Manifest};
use crate::commands::session::{Session, concerns};
use crate::compare::{self, Compared, Comparison, Design, Gap, Runs, Side, Sides};
use crate::ingest::Request;
use crate::listing::MIN_WARNING_SHARE;
use crate::model::Diagnostic;
use crate::query::View;

/// Without `-v`, at most this many warnings are printed about one run.
const MAX_WARNINGS_PER_RUN: usize = 3;

pub struct Loaded {
    runs: Runs,
    /// A name for each run, or for paired runs one command for each side.
    names: Sides<Vec<String>>,
    design: Design,
}

impl Loaded {
    pub fn of_pairs(runs: Runs, manifest: Manifest) -> Self {
        let design = Design::Paired { times: manifest.pairs.into(), is_interim: false };
        Self { runs, names: manifest.commands.map(|command| vec![command]), design }
    }

    /// The runs that have a name of their own.
    fn named(&self) -> impl Iterator<Item = (&Arc<View>, &String)> {
        Side::BOTH.into_iter().flat_map(|side| self.runs[side].iter().zip(&self.names[side]))
    }

    /// The name of the first run that lacks samples, and why it does.
    pub fn first_gap(&self) -> Option<(String, Gap)> {
        let runs = |side: Side| self.runs[side].iter().zip(self.names[side].iter().cycle());
        Side::BOTH
            .into_iter()
            .flat_map(runs)
            .find_map(|(view, name)| Some((name.clone(), Gap::of(view)?)))
    }
}

#[derive(Default)]
pub struct Outcome {
    pub names: Sides<Vec<String>>,
    /// One for each event.
    pub comparisons: Vec<Comparison>,
    pub diagnostics: Vec<Diagnostic>,
    /// The diagnostics that are important enough to print.
    pub warnings: Vec<String>,
}

impl Outcome {
    pub fn add_warning(&mut self, diagnostic: Diagnostic) {
        self.warnings.push(diagnostic.to_string());
        self.diagnostics.push(diagnostic);
    }
}

pub fn load_files(
    session: &mut Session,
    inputs: &Sides<Vec<PathBuf>>,
    names: &Sides<Vec<String>>,
) -> anyhow::Result<Loaded> {
    let runs = open(session, inputs)?;
    for (view, name) in runs.iter().flatten().zip(names.iter().flatten()) {
        ensure_not_empty(view, name)?;
    }
    Ok(Loaded { runs, names: names.clone(), design: Design::Independent })
}

/// Loads the runs that `--keep` has left in `folder`.
pub fn load_kept(session: &mut Session, folder: &Path) -> anyhow::Result<Loaded> {
    let manifest = Manifest::read(folder)?;
    let recordings =
        |side| (0..manifest.pairs.len()).map(move |it| pairs::recording(folder, side, it));
    let runs = open(session, &Sides::new(|side| recordings(side).collect()))?;
    Ok(Loaded::of_pairs(runs, manifest))
}

fn open(session: &mut Session, inputs: &Sides<Vec<PathBuf>>) -> anyhow::Result<Runs> {
    let request =
        |input: &PathBuf| Request { input: input.clone(), ..session.plan.request.clone() };
    let requests = Vec::from_iter(inputs.iter().flatten().map(request));
    let mut before = session.open_all(&requests)?;
    let after = before.split_off(inputs.before.len());
    Ok(Sides { before, after })
}

pub fn compare(session: &mut Session, task: &DiffTask, loaded: Loaded) -> anyhow::Result<Outcome> {
    let plan = session.plan;
    let runs = &loaded.runs;
    if runs.iter().flatten().all(|view| view.why_empty().is_some()) {
        bail!(session.why_empty(&runs.after[runs.after.len() - 1]).unwrap_or_default());
    }
    let mut events = common_events(&loaded, task)?;
    if plan.select.event.is_some() || task.symbol.is_some() {
        events.truncate(1);
    }
    let mut outcome = Outcome::default();
    for caveat in events.iter().flat_map(|runs| compare::caveats(runs, task.compared)) {
        if !outcome.diagnostics.contains(&caveat) {
            outcome.add_warning(caveat);
        }
    }
    for (view, name) in loaded.named() {
        for (rank, diagnostic) in view.profile().diagnostics.iter().enumerate() {
            let matters =
                rank < MAX_WARNINGS_PER_RUN && concerns(diagnostic, view, MIN_WARNING_SHARE);
            let diagnostic = about(name, diagnostic.clone());
            if matters || plan.verbose {
                outcome.add_warning(diagnostic);
            } else {
                outcome.diagnostics.push(diagnostic);
            }
        }
    }
    let compared = task.compared;
    let relative = plan.report.relative;
    outcome.names = loaded.names;
    let compare = move |runs| Comparison::new(runs, compared, relative, loaded.design.clone());
    outcome.comparisons = session.compute(move || events.into_iter().map(compare).collect())?;
    Ok(outcome)
}

/// A filter may leave nothing of one run, but the run itself must have samples or functions.
fn ensure_not_empty(view: &View, name: &str) -> anyhow::Result<()> {
    let is_empty = match view.event {
        Some(_) => view.sampled_events().is_empty(),
        None => view.profile().functions.is_empty(),
    };
    match view.why_empty() {
        Some(why) if is_empty => bail!("{name}: {why}"),
        _ => Ok(()),
    }
}

/// The runs, once for each event that can be compared. There is at least one.
fn common_events(loaded: &Loaded, task: &DiffTask) -> anyhow::Result<Vec<Runs>> {
    let runs = &loaded.runs;
    let named = || loaded.named();
    let recording = named().find(|(view, _)| view.event.is_some());
    let code = named().find(|(view, _)| view.event.is_none());
    if let Some(((_, recording), (_, code))) = recording.zip(code) {
        bail!(
            "{recording} is a recording, and {code} is code without samples; compare two of a kind"
        );
    }
    let mut events = compare::common_events(runs);
    if events.is_empty() && (task.compared == Compared::Shares || recording.is_none()) {
        events.push(runs.clone());
    }
    let describe = |(view, name): (&Arc<View>, _)| {
        let events = view.sampled_events().iter().map(|&id| &*view.profile().events[id].name);
        format!("{name} has {}", Vec::from_iter(events).join(" and "))
    };
    ensure!(
        !events.is_empty(),
        "the runs have no event in common: {}; record them with the same -e, or compare shares with --shares",
        Vec::from_iter(named().map(describe)).join(", ")
    );
    Ok(events)
}

/// Puts `subject` before the diagnostic's message.
pub fn about(subject: &str, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic { cause: format!("{subject}: {}", diagnostic.cause), ..diagnostic }
}
