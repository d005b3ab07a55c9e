//! `jittui annotate`: one function, all of them, or the hottest stretches of code.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::bail;

use super::arguments::Common;
use super::output::print;
use super::session::{Medium, Session};
use crate::analysis::{AnalysisOptions, Annotation};
use crate::export::json;
use crate::listing::{Regions, WORTH_A_WARNING, parse_percent};
use crate::model::{Diagnostic, FunctionId};
use crate::query;
use crate::query::View;
use crate::tui::Start;

pub const EXAMPLES: &str = "\
Examples:
  jittui annotate                              the hottest function
  jittui annotate matmul --source --stdio      one whose name contains matmul, as text with its source
  jittui annotate --hot-regions --threshold 5  each stretch of code with at least 5%
  jittui annotate -i jit-1234.dump --all       all the code in a jitdump";

/// How many other matches of a part of a name are mentioned by name.
const MATCHES_SHOWN: usize = 5;
/// Weighing the calls of a function takes a pass over all samples, so `--all` does it for this many.
const CALLS_WEIGHED: usize = 20;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "annotate")]
#[command(group = clap::ArgGroup::new("what").args(["name", "symbol", "all", "hot_regions"]))]
pub struct Args {
    /// A function's name, or a part of it [default: the hottest function]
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
    #[arg(long)]
    hot_regions: bool,
    /// In text too, show the time beneath each call
    #[arg(short = 'g', long)]
    children: bool,
    /// The share of the event from which a region's code is printed
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent, default_value_t = 10.0)]
    threshold: f64,
    /// Accepted for perf's sake; a function without code never stops the others
    #[arg(long, hide = true)]
    skip_missing: bool,
    #[command(flatten)]
    common: Common,
}

impl Args {
    fn name(&self) -> Option<&str> {
        self.name.as_deref().or(self.symbol.as_deref())
    }
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let mut session = Session::new(&args.common, args.input.clone(), false)?;
    let lacks_input = args.input.is_none() && !session.settings.request.input.exists();
    if let Some(name) = args.name().filter(|&name| lacks_input && Path::new(name).exists()) {
        bail!("there is no perf.data, and {name} is a file; open it with -i {name}");
    }
    let view = open(args, &mut session)?;
    if args.hot_regions && session.medium == Medium::Screen {
        return session.interact(view, Start::Regions);
    } else if args.hot_regions {
        return print_regions(args, &session, &view);
    }
    let (functions, note) = choose(args, &session, &view)?;
    if session.medium == Medium::Screen {
        session.settings.greeting = session.settings.greeting.or(note.map(|note| note.cause));
        let first = functions.first().filter(|_| !args.all);
        return session
            .interact(view, first.map_or(Start::Symbols, |&function| Start::Function(function)));
    }
    let analysis = &session.settings.analysis;
    let annotations = || {
        functions.iter().enumerate().map(|(rank, &function)| {
            let analysis = AnalysisOptions {
                calls: analysis.calls && rank < CALLS_WEIGHED,
                ..analysis.clone()
            };
            Annotation::new(view.clone(), view.recording().routine(function), analysis)
        })
    };
    note.iter().for_each(|note| session.warn(note));
    if session.medium == Medium::Json {
        let diagnostics = view.profile().diagnostics.iter().cloned().chain(note).collect();
        return print(|out| json::annotations(out, annotations, None, diagnostics));
    }
    session.warn_about(&view, WORTH_A_WARNING);
    let options = session.settings.options;
    session.print(|printer| {
        for (position, annotation) in annotations().enumerate() {
            if position > 0 {
                printer.plain("")?;
            }
            if !annotation.code.instructions.is_empty() {
                let source = annotation
                    .sources
                    .as_ref()
                    .and_then(|sources| sources.problem())
                    .filter(|_| !args.all);
                annotation.problems().iter().chain(&source).for_each(|problem| {
                    session.warn(format_args!(
                        "{} at {}: {problem}",
                        annotation.code.routine.name, annotation.code.routine.address
                    ));
                });
            }
            printer.annotation(&annotation, &options)?;
        }
        Ok(())
    })
}

/// Call chains take as long to read as all the rest, so text and JSON do without them if they can.
fn open(args: &Args, session: &mut Session) -> anyhow::Result<Arc<View>> {
    let settings = &mut session.settings;
    settings.analysis.calls |= args.children;
    (settings.request.stacks, settings.request.branches) = (settings.analysis.calls, true);
    let view = session.open(false)?;
    let is_known = |name: &str| view.profile().symbols.values().any(|symbol| *symbol.name == *name);
    if session.settings.request.stacks || view.event.is_none() || args.name().is_none_or(is_known) {
        return Ok(view);
    }
    // The function may have been seen only as a caller.
    drop(view);
    session.settings.request.stacks = true;
    session.open(false)
}

/// The functions to show, and a note on what else a part of a name matches.
fn choose(
    args: &Args,
    session: &Session,
    view: &View,
) -> anyhow::Result<(Vec<FunctionId>, Option<Diagnostic>)> {
    let (profile, tally) = (view.profile(), view.tally());
    let input = &session.settings.name;
    let Some(name) = args.name() else {
        let mut functions = if view.event.is_none() {
            profile.functions.ids().collect()
        } else {
            tally.sampled_functions()
        };
        let whole = view.whole(session.settings.report.relative);
        // Unresolved samples are in no function.
        functions.retain(|&id| {
            view.event.is_none()
                || profile.functions[id].size > 0
                    && tally.functions[id].percent_of(whole) >= session.settings.report.limit
        });
        if !args.all {
            if view.event.is_none() && functions.len() > 1 {
                if session.medium == Medium::Screen {
                    return Ok((Vec::new(), None));
                }
                bail!("{input} has no samples to choose a function by; name one, or use --all");
            }
            functions.truncate(1);
        }
        if functions.is_empty() && !args.all {
            let which = if view.filter.is_empty() { "" } else { " that passes the filter" };
            let unresolved = || {
                format!(
                    "no sample of {input}{which} is in a known function; `jittui report --diagnostics` says why"
                )
            };
            bail!(session.why_empty(view).unwrap_or_else(unresolved));
        }
        return Ok((functions, None));
    };

    let found = query::find_functions(profile, tally, name);
    if found.functions.is_empty() {
        if Path::new(name).exists() {
            bail!("no function in {input} is called {name}, but a file is; open it with -i {name}");
        }
        let kind = if view.event.is_none() { "function" } else { "sampled function" };
        bail!("no {kind} in {input} has {name} in its name; `jittui report` lists them");
    }
    let note = (!found.others.is_empty()).then(|| {
        let names: Vec<_> =
            found.others.iter().take(MATCHES_SHOWN).map(|&id| &*profile.symbols[id].name).collect();
        let more = found.others.len() - names.len();
        let more = if more > 0 { format!(" and {more} more") } else { String::new() };
        Diagnostic::new(format!("{name} also matches {}{more}", names.join(", ")))
    });
    Ok((found.functions, note))
}

fn print_regions(args: &Args, session: &Session, view: &Arc<View>) -> anyhow::Result<()> {
    let analysis = &session.settings.analysis;
    let regions = Regions::new(view.clone(), analysis.relative);
    let count = regions.count_above(args.threshold);
    session.warn_about(view, WORTH_A_WARNING);
    if session.medium != Medium::Json {
        return session.print(|printer| {
            printer.hot_regions(&regions, count, analysis, &session.settings.options)
        });
    }
    let mut functions: Vec<_> = regions.all[..count].iter().map(|region| region.function).collect();
    functions.sort_unstable();
    functions.dedup();
    let functions = view.tally().hottest_first(functions);
    let annotations = || {
        functions.iter().map(|&id| {
            Annotation::new(view.clone(), view.recording().routine(id), analysis.clone())
        })
    };
    print(|out| {
        json::annotations(
            out,
            annotations,
            Some((&regions, count)),
            view.profile().diagnostics.clone(),
        )
    })
}
