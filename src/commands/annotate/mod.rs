//! `jittui annotate`: one function, all of them, or the hottest stretches of code.

mod choice;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::bail;

use super::arguments::Common;
use super::html;
use super::output::{print, say};
use super::session::{Medium, Session};
use crate::analysis::{AnalysisOptions, Annotation, Modeller};
use crate::export::Printer;
use crate::export::html::Focus;
use crate::export::json::{self, Listed};
use crate::listing::{
    self, PLACE_TITLES, Regions, WORTH_A_WARNING, parse_percent, percent, plural,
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
  jittui annotate --hot-regions --threshold 5  each stretch of code with at least 5%
  jittui annotate -i jit-1234.dump --all       all the code in a jitdump";

/// The percentage from which a region's code is printed.
const THRESHOLD: f64 = 10.0;
/// Weighing the calls of a function takes a pass over all samples, so `--all` does it for this many.
const CALLS_WEIGHED: usize = 20;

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
    /// The hottest stretches of code in the whole profile
    #[arg(long, conflicts_with = "html")]
    hot_regions: bool,
    /// In text and JSON too, show the time beneath each call
    #[arg(short = 'g', long)]
    children: bool,
    /// Ask llvm-mca for the cycles of each hot loop, and what bounds them
    #[arg(long)]
    model: bool,
    /// The share of the event from which a region's code is printed [default: 10]
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,
    /// Accepted for perf's sake; a function without code never stops the others
    #[arg(long, hide = true)]
    skip_missing: bool,
    #[command(flatten)]
    html: html::Flag,
    #[command(flatten)]
    common: Common,
}

impl Args {
    fn name(&self) -> Option<&str> {
        self.name.as_deref().or(self.symbol.as_deref())
    }
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.html.check()?;
    let mut session = Session::new(&args.common, args.input.clone(), args.html.is_given())?;
    session.settings.analysis.modeller = args.model.then(Modeller::default);
    let lacks_input = args.input.is_none() && !session.settings.request.input.exists();
    if let Some(name) = args.name().filter(|&name| lacks_input && Path::new(name).exists()) {
        bail!("there is no perf.data, and {name} is a file; open it with -i {name}");
    }
    warn_of_unheeded(args, &mut session);
    let view = open(args, &mut session)?;
    if args.hot_regions && session.medium == Medium::Screen {
        return session.interact(view, Start::Regions);
    } else if args.hot_regions {
        return print_regions(args, &session, &view);
    }
    // A file that is missing may be why nothing was found.
    let choice = choice::choose(args, &session, &view).inspect_err(|_| {
        if session.medium != Medium::Screen {
            session.warn_about(&view, 0.0);
        }
    })?;
    if args.html.is_given() {
        choice.note.iter().for_each(|note| session.warn(note));
        let is_chosen = args.all || args.name().is_some();
        let focus = if is_chosen { Focus::Functions(choice.functions) } else { Focus::Code };
        return args.html.save_profile(&session, &view, focus);
    } else if session.medium != Medium::Screen {
        return print_functions(args, &session, &view, &choice);
    }
    session.settings.greeting = session.settings.greeting.or(choice.note.map(|note| note.cause));
    let start = match (choice.inlined, choice.functions.first().filter(|_| !args.all)) {
        (Some((name, places)), _) => Start::Places(name, places),
        (None, Some(&function)) => Start::Function(function),
        (None, None) => Start::Symbols,
    };
    session.interact(view, start)
}

/// Says which of the flags change nothing in the output that was chosen.
fn warn_of_unheeded(args: &Args, session: &mut Session) {
    let (is_printed, limits) =
        (session.medium != Medium::Screen, args.common.select.percent_limit > 0.0);
    let threshold = args.threshold.is_some() && !(args.hot_regions && is_printed);
    session.unheeded([(threshold, "--threshold")], "it chooses what --hot-regions prints");
    let limit = limits && is_printed && (args.name().is_some() || args.hot_regions);
    session.unheeded([(limit, "--percent-limit")], "it chooses what --all prints");
    let group = args.common.show.group && session.medium == Medium::Json;
    session.unheeded([(group, "--group")], "JSON has one event, which --event chooses");
}

fn print_functions(
    args: &Args,
    session: &Session,
    view: &Arc<View>,
    choice: &Choice,
) -> anyhow::Result<()> {
    let analysis = &session.settings.analysis;
    let annotations = || {
        choice.functions.iter().enumerate().map(|(rank, &function)| {
            let calls = analysis.calls && rank < CALLS_WEIGHED;
            Annotation::of_function(view, function, &AnalysisOptions { calls, ..analysis.clone() })
        })
    };
    let notes = Vec::from_iter(choice.note.iter().cloned().chain(idle_note(view, choice)));
    notes.iter().for_each(|note| session.warn(note));
    session.mention_other_cores(view);
    if session.medium == Medium::Json {
        let diagnostics = [&view.profile().diagnostics[..], &notes].concat();
        let places = choice.inlined.as_ref().map(|(_, places)| &places[..]);
        let listed = Listed { places, ..Listed::default() };
        return print(|out| json::annotations(out, view, annotations, listed, diagnostics));
    }
    session.warn_about(view, WORTH_A_WARNING);
    session.warn_if_empty(view, choice.functions.is_empty());
    if let Some((name, places)) = &choice.inlined {
        return session.print(|printer| print_places(printer, session, view, name, places));
    }
    session.print(|printer| {
        for (position, annotation) in annotations().enumerate() {
            if position > 0 {
                printer.plain("")?;
            }
            let routine = &annotation.code.routine;
            let source =
                annotation.sources.as_ref().filter(|_| !args.all).and_then(|it| it.problem());
            let problems = annotation.problems().into_iter().chain(source);
            for problem in problems.filter(|_| !annotation.code.instructions.is_empty()) {
                session.warn(format_args!("{} at {}: {problem}", routine.label(), routine.address));
            }
            printer.annotation(&annotation, &session.settings.options)?;
        }
        Ok(())
    })?;
    if choice.left_out > 0 && !args.common.output.quiet {
        say(format_args!(
            "--all also prints {}",
            plural(choice.left_out as u64, "colder function")
        ));
    }
    Ok(())
}

/// Names the events that have samples in the functions, if the view's has none.
fn idle_note(view: &View, choice: &Choice) -> Option<Diagnostic> {
    let samples_in = |event| {
        let tally = view.tally_of(event);
        (event, choice.functions.iter().map(|&id| tally.functions[id].samples).sum())
    };
    view.event.filter(|&own| samples_in(own).1 == 0)?;
    let others = listing::describe_events(view, view.other_events().map(samples_in))?;
    let cause = format!("{} has no sample in this code, but there are {others}", view.event_name());
    Some(Diagnostic::new(cause).with_remedy("choose with --event, or show all with --group"))
}

/// The places of an inlined function by weight, and the code of the heaviest.
fn print_places(
    printer: &mut Printer,
    session: &Session,
    view: &Arc<View>,
    name: &str,
    places: &[Place],
) -> io::Result<()> {
    let analysis = &session.settings.analysis;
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
        printer.surroundings(&annotation, &session.settings.options, place.first..=place.last)
    })
}

/// Call chains take as long to read as all the rest, so text and JSON do without them if they can.
fn open(args: &Args, session: &mut Session) -> anyhow::Result<Arc<View>> {
    let settings = &mut session.settings;
    settings.analysis.calls |= args.children || args.html.is_given();
    (settings.request.stacks, settings.request.branches) = (settings.analysis.calls, true);
    let view = session.open(false)?;
    view.site_weights();
    let is_known = |name| {
        !query::functions_named(&view, name).is_empty()
            || !query::functions_containing(&view, name).functions.is_empty()
    };
    let has_chains = view.profile().events.values().any(|event| event.has_chains);
    if session.settings.request.stacks || !has_chains || args.name().is_none_or(is_known) {
        return Ok(view);
    }
    // The function may have been seen only as a caller.
    drop(view);
    session.settings.request.stacks = true;
    session.open(false)
}

fn print_regions(args: &Args, session: &Session, view: &Arc<View>) -> anyhow::Result<()> {
    let analysis = &session.settings.analysis;
    let regions = Regions::new(view.clone(), analysis.relative);
    let threshold = args.threshold.unwrap_or(THRESHOLD);
    let count = regions.count_above(threshold);
    session.warn_about(view, WORTH_A_WARNING);
    session.warn_if_empty(view, true);
    session.mention_other_cores(view);
    if count == 0 && !regions.all.is_empty() {
        session
            .warn(format_args!("no region has {threshold}%; lower --threshold to see their code"));
    }
    if session.medium != Medium::Json {
        let options = &session.settings.options;
        return session.print(|printer| printer.hot_regions(&regions, count, analysis, options));
    }
    let listed = Listed { regions: Some(&regions.all[..count]), ..Listed::default() };
    let mut functions: Vec<_> = regions.all[..count].iter().map(|region| region.function).collect();
    functions.sort_unstable();
    functions.dedup();
    let functions = view.tally().hottest_first(functions);
    let annotations = || functions.iter().map(|&id| Annotation::of_function(view, id, analysis));
    print(|out| {
        json::annotations(out, view, annotations, listed, view.profile().diagnostics.clone())
    })
}
