//! `jittui annotate`: one function, all of them, or the hottest regions of code.

mod choice;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::bail;

use super::arguments::Common;
use super::html;
use super::loading::is_piped;
use super::output::{print, say};
use super::plan::{Environment, Output, Plan, Task};
use super::session::Session;
use crate::analysis::{AnalysisOptions, Annotation, Modeller};
use crate::export::Printer;
use crate::export::html::Focus;
use crate::export::json::{self, Listed};
use crate::ingest::Request;
use crate::listing::{
    self, MIN_WARNING_SHARE, PLACE_TITLES, Regions, parse_percent, percent, plural,
};
use crate::model::Diagnostic;
use crate::query::{self, Place, View, Weight};
use crate::tui::Start;
use choice::Choice;
pub use choice::also_matches;

pub const EXAMPLES: &str = "\
Examples:
  jittui annotate                              the hottest function
  jittui annotate matmul --source --stdio      one whose name contains matmul, as text with its source
  jittui annotate --hot-regions --threshold 5  each region of code with at least 5%
  jittui annotate -i jit-1234.dump --all       all the code in a jitdump";

/// The percentage from which a region's code is printed.
const DEFAULT_THRESHOLD: f64 = 10.0;
/// Weighing the calls of a function takes a pass over all samples, so `--all` does it only for
/// this many of the hottest functions.
const MAX_FUNCTIONS_WITH_CALLS: usize = 20;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "annotate")]
#[command(group = clap::ArgGroup::new("what").args(["name", "symbol", "all", "hot_regions"]))]
pub struct Args {
    /// A function's name or a part of it, also an inlined one's [default: the hottest function]
    name: Option<String>,
    /// The same as NAME
    #[arg(short, long, value_name = "NAME", allow_hyphen_values = true)]
    symbol: Option<String>,
    /// A recording, an archive, an ELF file or a jitdump; - reads a pipe [default: perf.data]
    #[arg(short, long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Every sampled function, or every function of an ELF file or a jitdump
    #[arg(long)]
    all: bool,
    /// The hottest regions of code in the whole profile
    #[arg(long, conflicts_with = "html")]
    hot_regions: bool,
    /// In text and JSON too, show the time spent in each call
    #[arg(short = 'g', long)]
    children: bool,
    /// Ask llvm-mca for the cycles of each hot loop, and what bounds them
    #[arg(long)]
    model: bool,
    /// The share of the event from which a region's code is printed [default: 10]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,
    /// As in perf; jittui always goes on after a function without code
    #[arg(long, hide = true)]
    skip_missing: bool,
    #[command(flatten)]
    common: Common,
}

/// Which functions to annotate.
pub enum Target {
    Hottest,
    Named(String),
    All,
}

impl Target {
    pub fn name(&self) -> Option<&str> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }

    fn is_all(&self) -> bool {
        matches!(self, Self::All)
    }
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let name = args.name.as_ref().or(args.symbol.as_ref());
    let task = match name {
        Some(name) => Task::Annotate(Target::Named(name.clone())),
        None if args.all => Task::Annotate(Target::All),
        None if args.hot_regions => {
            Task::Regions { threshold: args.threshold.unwrap_or(DEFAULT_THRESHOLD) }
        }
        None => Task::Annotate(Target::Hottest),
    };
    let mut plan = Plan::from_common_flags(task, &args.common, args.input.as_ref(), env)?;
    let is_pipe = is_piped(&plan.request);
    let lacks_input = args.input.is_none() && !is_pipe && !(env.exists)(&plan.request.input);
    if let Some(name) = name.filter(|name| lacks_input && (env.exists)(Path::new(name))) {
        bail!("there is no perf.data, and {name} is a file; open it with -i {name}");
    }
    plan.analysis.modeller = args.model.then(Modeller::default);
    plan.analysis.calls |= args.children;
    // A pipe cannot be read again if the function turns out to be only a caller.
    plan.request.stacks |= args.children || is_pipe && name.is_some();
    // The model says how much time the calls that it leaves out take.
    plan.request.stacks |= args.model;
    plan.request.branches = true;
    Ok(plan)
}

pub fn run(mut session: Session, target: &Target) -> anyhow::Result<()> {
    let output = &session.plan.output;
    let view = open(&mut session, target)?;
    // A missing file may be the reason why nothing was found.
    let choice = choice::choose(target, &session, &view).inspect_err(|_| {
        if *output != Output::Tui {
            session.warn_about(&view, 0.0);
        }
    })?;
    match output {
        Output::Text | Output::Json => print_functions(&session, target, &view, &choice),
        Output::Html(file) => {
            choice.note.inspect(|note| session.warn(note));
            let focus = match target {
                Target::Hottest => Focus::Code,
                Target::Named(_) | Target::All => Focus::Functions(choice.functions),
            };
            html::save_profile(&session, file, &view, focus)
        }
        Output::Tui => {
            choice.note.into_iter().for_each(|note| session.notify(note.cause));
            let start = match (choice.inlined, choice.functions.first()) {
                (Some((name, places)), _) => Start::Places(name, places),
                (None, Some(&function)) if !target.is_all() => Start::Function(function),
                (None, _) => Start::Symbols,
            };
            session.interact(view, start)
        }
    }
}

fn print_functions(
    session: &Session,
    target: &Target,
    view: &Arc<View>,
    choice: &Choice,
) -> anyhow::Result<()> {
    let plan = session.plan;
    let analysis = &plan.analysis;
    let annotations = || {
        choice.functions.iter().enumerate().map(|(rank, &function)| {
            let calls = analysis.calls && rank < MAX_FUNCTIONS_WITH_CALLS;
            Annotation::of_function(view, function, &AnalysisOptions { calls, ..analysis.clone() })
        })
    };
    let notes =
        Vec::from_iter(choice.note.iter().cloned().chain(note_on_other_events(view, choice)));
    notes.iter().for_each(|note| session.warn(note));
    session.mention_other_cores(view);
    if plan.output == Output::Json {
        let diagnostics = [&view.profile().diagnostics[..], &notes].concat();
        let places = choice.inlined.as_ref().map(|(_, places)| &places[..]);
        let listed = Listed { places, ..Listed::default() };
        return print(|out| json::annotations(out, view, annotations, listed, diagnostics));
    }
    session.warn_about(view, MIN_WARNING_SHARE);
    if choice.functions.is_empty() {
        session.warn_if_empty(view);
    }
    if let Some((name, places)) = &choice.inlined {
        return session.print(|printer| print_places(printer, session, view, name, places));
    }
    session.print(|printer| {
        for (position, annotation) in annotations().enumerate() {
            if position > 0 {
                printer.plain("")?;
            }
            let function_ref = &annotation.code.function_ref;
            let mut problems = annotation.problems();
            // With --all, a warning for each function without source would bury the others.
            if !target.is_all() {
                problems.extend(annotation.sources.as_ref().and_then(|sources| sources.problem()));
            }
            if !annotation.code.instructions.is_empty() {
                for problem in problems {
                    let label = function_ref.label();
                    session.warn(format_args!("{label} at {}: {problem}", function_ref.address));
                }
            }
            printer.annotation(&annotation, &plan.listing)?;
        }
        Ok(())
    })?;
    if choice.left_out > 0 && !plan.quiet {
        say(format_args!(
            "--all also prints {}",
            plural(choice.left_out as u64, "colder function")
        ));
    }
    Ok(())
}

/// If the chosen event has no samples in the functions, names the events that have some.
fn note_on_other_events(view: &View, choice: &Choice) -> Option<Diagnostic> {
    let samples_in = |event| {
        let self_time = view.self_time_of(event);
        (event, choice.functions.iter().map(|&id| self_time.functions[id].samples).sum())
    };
    view.event.filter(|&own| samples_in(own).1 == 0)?;
    let others = listing::describe_events(view, view.other_events().map(samples_in))?;
    let cause = format!("{} has no sample in this code, but there are {others}", view.event_name());
    Some(Diagnostic::new(cause).with_remedy("choose with --event, or show all with --group"))
}

/// Lists where a function is inlined, the hottest first, and prints the code of the hottest.
fn print_places(
    printer: &mut Printer,
    session: &Session,
    view: &Arc<View>,
    name: &str,
    places: &[Place],
) -> io::Result<()> {
    let analysis = &session.plan.analysis;
    let whole = view.whole(analysis.relative);
    let weight: Weight = places.iter().map(|place| place.weight).sum();
    printer.plain(format!(
        "{name}  inlined in {} · {} of {} · {}",
        plural(places.len() as u64, "place"),
        percent(weight.percent_of(whole)),
        view.event_name(),
        plural(weight.samples, "sample")
    ))?;
    printer.filter(view)?;
    printer.plain(PLACE_TITLES)?;
    printer.lines(places.iter().map(|place| listing::describe_place(view, place, whole)))?;
    places.iter().take(1).try_for_each(|place| {
        printer.plain("")?;
        let annotation = Annotation::of_function(view, place.function, analysis);
        printer.surroundings(&annotation, &session.plan.listing, place.first..=place.last)
    })
}

/// Loads the recording. If the plan skipped call chains and no sampled function has the name, loads it
/// again with them, because the function may appear only as a caller.
fn open(session: &mut Session, target: &Target) -> anyhow::Result<Arc<View>> {
    let request = &session.plan.request;
    let view = session.open(request)?;
    view.weigh_sites_and_functions();
    let is_known = |name| {
        !query::functions_named(&view, name).is_empty()
            || !query::functions_containing(&view, name).functions.is_empty()
    };
    let has_chains = view.profile().events.values().any(|event| event.has_chains);
    if request.stacks || !has_chains || target.name().is_none_or(is_known) {
        return Ok(view);
    }
    drop(view);
    session.open(&Request { stacks: true, ..request.clone() })
}

pub fn run_regions(mut session: Session, threshold: f64) -> anyhow::Result<()> {
    let plan = session.plan;
    let view = &open(&mut session, &Target::All)?;
    if plan.output == Output::Tui {
        return session.interact(view.clone(), Start::Regions);
    }
    let analysis = &plan.analysis;
    let regions = Regions::new(view.clone(), analysis.relative);
    let count = regions.count_above(threshold);
    session.warn_about(view, MIN_WARNING_SHARE);
    session.warn_if_empty(view);
    session.mention_other_cores(view);
    if count == 0 && !regions.all.is_empty() {
        session
            .warn(format_args!("no region has {threshold}%; lower --threshold to see their code"));
    }
    if plan.output == Output::Text {
        let options = &plan.listing;
        return session.print(|printer| printer.hot_regions(&regions, count, analysis, options));
    }
    let listed = Listed { regions: Some(&regions.all[..count]), ..Listed::default() };
    let mut functions: Vec<_> = regions.all[..count].iter().map(|region| region.function).collect();
    functions.sort_unstable();
    functions.dedup();
    let functions = view.self_time().hottest_first(functions);
    let annotations = || functions.iter().map(|&id| Annotation::of_function(view, id, analysis));
    print(|out| {
        json::annotations(out, view, annotations, listed, view.profile().diagnostics.clone())
    })
}
