//! `jittui report`: the symbol list.

use std::path::PathBuf;
use std::sync::Arc;

use clap::ValueEnum;

use super::arguments::Common;
use super::output::print;
use super::session::{Medium, Session};
use crate::export::json;
use crate::ingest;
use crate::listing::{self, NO_CALL_CHAINS, Order, Report, ReportOptions};
use crate::query::View;
use crate::query::{Direction, Part};
use crate::tui::Start;

pub const EXAMPLES: &str = "\
Examples:
  jittui report --stdio --percent-limit 1   the symbols with at least 1%, as text
  jittui report --time 20%-100% -d '[jit]'  JIT code, without the warm-up
  jittui report --folded > stacks.txt       stacks for flame graph tools
  perf record -o - ./app | jittui -         straight from perf";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "report")]
pub struct Args {
    /// A recording, an archive, an ELF file or a jitdump; - reads a pipe [default: perf.data]
    pub file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,
    /// What a row stands for
    #[arg(
        short,
        long,
        value_enum,
        value_name = "KEYS",
        value_delimiter = ',',
        ignore_case = true,
        help_heading = "List"
    )]
    sort: Vec<SortKey>,
    /// Sort by total time, callees included
    #[arg(long, overrides_with = "no_children", help_heading = "List")]
    children: bool,
    /// Show self time only
    #[arg(long, alias = "no-child", help_heading = "List")]
    no_children: bool,
    /// Print call paths under each row: callee (who called it), caller (what it called) or none
    #[arg(short = 'g', long, value_name = "MODE", num_args = 0..=1, default_missing_value = "graph", value_parser = call_graph, help_heading = "List")]
    call_graph: Option<CallGraph>,
    /// The same as -g caller
    #[arg(short = 'G', long, help_heading = "List")]
    inverted: bool,
    /// Make inlined functions frames of the call paths
    #[arg(long, overrides_with = "no_inline", help_heading = "List")]
    inline: bool,
    #[arg(long, hide = true)]
    no_inline: bool,
    /// Accepted for perf's sake; the header is always whole
    #[arg(short = 'I', long, hide = true)]
    show_info: bool,
    /// Print folded stacks for flame graph tools
    #[arg(long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    folded: bool,
    /// Print the recording's header before the list
    #[arg(long, help_heading = "List")]
    header: bool,
    /// Print the recording's header and stop
    #[arg(long, help_heading = "List")]
    header_only: bool,
    /// Print what could not be resolved, with the remedies, and stop
    #[arg(long, conflicts_with_all = ["json", "tui"], help_heading = "List")]
    diagnostics: bool,
    #[command(flatten)]
    pub common: Common,
    /// What to call the recording, in place of its path.
    #[arg(skip)]
    pub title: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SortKey {
    #[value(alias = "sym")]
    Symbol,
    #[value(alias = "object")]
    Dso,
    Comm,
    #[value(aliases = ["process", "tgid"])]
    Pid,
    #[value(alias = "thread")]
    Tid,
    Cpu,
    /// perf's names for the order that the rows have anyway.
    #[value(hide = true, aliases = ["period", "sample"])]
    Overhead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CallGraph {
    None,
    /// In the direction that suits the order, unless one is given.
    Paths(Option<Direction>),
}

/// perf's list of words, of which the kind of graph, its limits and its keys are let pass.
fn call_graph(text: &str) -> Result<CallGraph, String> {
    const PASSED: [&str; 10] = [
        "graph", "fractal", "flat", "folded", "function", "address", "srcline", "percent",
        "period", "count",
    ];
    text.split(',').try_fold(CallGraph::Paths(None), |graph, word| match word {
        _ if graph == CallGraph::None || word == "none" => Ok(CallGraph::None),
        "callee" => Ok(CallGraph::Paths(Some(Direction::Callers))),
        "caller" => Ok(CallGraph::Paths(Some(Direction::Callees))),
        _ if PASSED.contains(&word) || word.parse::<f64>().is_ok() => Ok(graph),
        _ => Err("expected callee, caller or none; name the recording with -i".into()),
    })
}

impl Args {
    /// As if `file` were the only argument.
    pub fn of(file: PathBuf) -> Self {
        Self { file: Some(file), ..Self::default() }
    }

    fn parts(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        for key in &self.sort {
            let part = match key {
                SortKey::Symbol => Part::Symbol,
                SortKey::Dso => Part::Object,
                SortKey::Comm => Part::Command,
                SortKey::Pid => Part::Process,
                SortKey::Tid => Part::Thread,
                SortKey::Cpu => Part::Cpu,
                SortKey::Overhead => continue,
            };
            parts.extend(Some(part).filter(|part| !parts.contains(part)));
        }
        if parts.is_empty() { vec![Part::Symbol] } else { parts }
    }

    fn paths(&self) -> Option<Direction> {
        let graph = self.call_graph.or(self.inverted.then_some(CallGraph::Paths(None)));
        let CallGraph::Paths(direction) = graph? else { return None };
        Some(direction.unwrap_or(if self.children || self.inverted {
            Direction::Callees
        } else {
            Direction::Callers
        }))
    }

    fn shape(&self, session: &Session) -> ReportOptions {
        let totals = match session.medium {
            Medium::Screen => !self.no_children,
            Medium::Text => self.children || self.paths().is_some(),
            Medium::Json => true,
        };
        let order = if self.children { Order::Total } else { Order::Own };
        ReportOptions { parts: self.parts(), order, totals, ..session.settings.report.clone() }
    }
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let input = args.input.clone().or_else(|| args.file.clone());
    let mut session =
        Session::new(&args.common, input, args.folded || args.header_only || args.diagnostics)?;
    if args.header_only {
        let header = ingest::load_header(&session.settings.request)?;
        return match session.medium {
            Medium::Json => print(|out| json::header(out, &header)),
            _ => session.print(|printer| printer.header(&header)),
        };
    }
    let shape = args.shape(&session);
    session.settings.request.stacks =
        session.medium != Medium::Text || shape.totals || args.folded || args.diagnostics;
    session.settings.report = shape.clone();
    session.settings.direction = args.paths().unwrap_or_default();
    args.title.iter().for_each(|title| session.settings.name.clone_from(title));
    let view = session.open(args.inline)?;
    if args.diagnostics {
        let mut diagnostics = view.profile().diagnostics.iter();
        return session.print(|printer| {
            diagnostics.try_for_each(|d| printer.line(&listing::describe_diagnostic(&view, d)))
        });
    }
    match session.medium {
        Medium::Json => print_json(&session, &view, &shape),
        Medium::Screen => session.interact(view, Start::Symbols),
        Medium::Text => print_text(args, &session, &view, &shape),
    }
}

/// The chosen event or, if the user chose none, all that `wanted` accepts.
fn views(session: &Session, view: &Arc<View>, wanted: impl Fn(&View) -> bool) -> Vec<Arc<View>> {
    let of = |event| {
        if Some(event) == view.event { view.clone() } else { Arc::new(view.of_event(event)) }
    };
    let all = view.profile().events.ids().filter(|_| session.common.select.event.is_none());
    let views: Vec<_> = all.map(of).filter(|view| wanted(view)).collect();
    if views.is_empty() { vec![view.clone()] } else { views }
}

fn print_json(session: &Session, view: &Arc<View>, shape: &ReportOptions) -> anyhow::Result<()> {
    let reports = |view: Arc<View>| {
        let symbols =
            ReportOptions { parts: vec![Part::Symbol], all_events: false, ..shape.clone() };
        let groups = (!shape.is_by_symbol()).then(|| Report::new(view.clone(), shape.clone()));
        (Report::new(view, symbols), groups)
    };
    let events: Vec<_> = views(session, view, |_| true).into_iter().map(reports).collect();
    session.warn_about(view, 0.0);
    print(|out| json::report(out, view, &events))
}

fn print_text(
    args: &Args,
    session: &Session,
    view: &Arc<View>,
    shape: &ReportOptions,
) -> anyhow::Result<()> {
    session.warn_about(view, 0.0);
    if (shape.totals || args.folded) && !view.profile().stacks.has_calls() && view.event.is_some() {
        session.warn(NO_CALL_CHAINS);
    }
    if args.paths().is_some() && !shape.is_by_symbol() {
        session.warn("call paths are printed under whole symbols only; drop --sort, and filter with --comms or --tid");
    }
    if args.folded {
        return session.print(|printer| printer.folded(view, shape.periods));
    }
    let side_by_side = shape.all_events && shape.is_by_symbol();
    let views = views(session, view, |view| !side_by_side && !view.tally().base.is_zero());
    session.print(|printer| {
        if args.header {
            printer.header(&view.profile().header)?;
        }
        for (position, view) in views.into_iter().enumerate() {
            if position > 0 || args.header {
                printer.plain("")?;
            }
            let report = Report::new(view, shape.clone());
            printer.report(
                &report,
                report.entries.iter(),
                args.paths(),
                !args.common.output.quiet,
            )?;
        }
        Ok(())
    })
}
