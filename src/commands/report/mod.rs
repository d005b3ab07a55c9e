//! `jittui report`: the symbol list.

mod arguments;
mod call_graph;

use std::io;
use std::sync::Arc;

use anyhow::ensure;

pub use arguments::Args;

use super::output::print;
use super::session::{Medium, Session};
use crate::export::html::Focus;
use crate::export::{Printer, json};
use crate::ingest;
use crate::listing::{self, Report, ReportOptions};
use crate::query::{Part, View};
use crate::tui::Start;

pub const EXAMPLES: &str = "\
Examples:
  jittui report --stdio --percent-limit 1   the symbols with at least 1%, as text
  jittui report --time 20%-100% -d '[jit]'  JIT code, without the warm-up
  jittui report --sort srcline              the hottest source lines
  jittui report --folded > stacks.txt       stacks for flame graph tools
  perf record -o - ./app | jittui           straight from perf";

pub fn run(args: &Args) -> anyhow::Result<()> {
    let input = args.input.clone().or_else(|| args.file.clone());
    args.html.check()?;
    let is_page = args.html.is_given();
    ensure!(
        !is_page || !args.is_text_only(),
        "--html has the plain list; drop the flags that choose another text"
    );
    let mut session = Session::new(&args.common, input, args.is_text_only() || is_page)?;
    if args.header_only {
        let header = ingest::load_header(&session.settings.request)?;
        return match session.medium {
            Medium::Json => print(|out| json::header(out, &header)),
            _ => session.print(|printer| printer.header(&header)),
        };
    }
    let (options, paths) = (args.options(&session), args.paths());
    warn_of_unheeded(args, &mut session, &options);
    let request = &mut session.settings.request;
    request.stacks = session.medium != Medium::Text
        || is_page
        || options.totals
        || paths.is_some()
        || args.folded
        || args.diagnostics;
    (request.max_stack, request.latency) = (args.max_stack, options.latency);
    session.settings.report = options.clone();
    session.settings.direction = paths.map(|paths| paths.direction).unwrap_or_default();
    args.title.iter().for_each(|title| session.settings.name.clone_from(title));
    let view = session.follow(args.inline)?;
    ensure!(
        !options.latency || !view.profile().parallelism.is_empty(),
        "{} does not say when its threads ran; record with perf record --switch-events",
        session.settings.name
    );
    if args.diagnostics {
        let diagnostics = view.profile().diagnostics.iter();
        let lines = diagnostics.map(|diagnostic| listing::describe_diagnostic(&view, diagnostic));
        return session.print(|printer| printer.lines(lines));
    }
    match session.medium {
        Medium::Json => print_json(&session, &view, &options),
        Medium::Screen => session.interact(view, Start::Symbols),
        Medium::Text if is_page => args.html.save_profile(&session, &view, Focus::Symbols),
        Medium::Text => print_text(args, &session, &view, &options),
    }
}

/// Says which of the flags change nothing in the output that was chosen.
fn warn_of_unheeded(args: &Args, session: &mut Session, options: &ReportOptions) {
    let (paths, medium) = (args.paths().is_some(), session.medium);
    let is_table = args.hierarchy || args.has_perfs_columns();
    let has_form = args.call_graph.as_ref().is_some_and(|graph| graph.has_form());
    if args.html.is_given() {
        let flags = [(paths, "-g"), (args.header, "--header")];
        return session.unheeded(flags, "the page has a flame graph, and no text before it");
    } else if medium != Medium::Screen {
        session.unheeded(args.common.show.of_annotations(), "only `jittui annotate` shows code");
    }
    if medium != Medium::Text {
        let why = "only text has it; --header-only prints the header alone";
        session.unheeded([(args.header, "--header")], why);
    }
    match medium {
        Medium::Screen => {
            session
                .unheeded([(has_form, "-g")], "the screen takes only its direction; add --stdio");
        }
        Medium::Json => {
            let flags = [(paths, "-g"), (args.inline, "--inline")];
            session.unheeded(flags, "JSON has no call paths; --folded prints them");
        }
        Medium::Text if args.folded => {
            let flags = [
                (has_form, "-g"),
                (!args.sort.is_empty(), "--sort"),
                (args.common.show.group, "--group"),
                (is_table || options.latency, "the choice of columns"),
            ];
            session.unheeded(flags, "--folded prints one event's whole stacks");
        }
        Medium::Text if is_table || !options.is_by_symbol() => {
            let flags = [(paths, "-g"), (args.inline, "--inline"), (options.all_events, "--group")];
            session.unheeded(
                flags,
                "it needs the plain list of symbols; filter with --comms or --tid",
            );
        }
        Medium::Text => {
            let why = "it changes call paths, so add -g; --sort inlined lists inlined functions";
            session.unheeded([(args.inline && !paths, "--inline")], why);
        }
    }
}

/// The chosen event or, if the user chose none, all.
fn views(session: &Session, view: &Arc<View>) -> Vec<Arc<View>> {
    if session.common.select.event.is_some() || view.event.is_none() {
        return vec![view.clone()];
    }
    let of = |id| if Some(id) == view.event { view.clone() } else { Arc::new(view.of_event(id)) };
    view.profile().events.ids().map(of).collect()
}

/// For each event, its report by symbol and, if one was asked for, by other parts.
pub fn json_reports(
    session: &Session,
    view: &Arc<View>,
    options: &ReportOptions,
) -> Vec<(Report, Option<Report>)> {
    let reports = |view: Arc<View>| {
        let symbols =
            ReportOptions { parts: vec![Part::Symbol], all_events: false, ..options.clone() };
        let groups = (!options.is_by_symbol()).then(|| Report::new(view.clone(), options.clone()));
        (Report::new(view, symbols), groups)
    };
    views(session, view).into_iter().map(reports).collect()
}

fn print_json(session: &Session, view: &Arc<View>, options: &ReportOptions) -> anyhow::Result<()> {
    let events = json_reports(session, view, options);
    session.warn_about(view, 0.0);
    session.warn_if_empty(view, events.iter().all(|(symbols, _)| symbols.entries.is_empty()));
    print(|out| json::report(out, view, &events))
}

fn print_text(
    args: &Args,
    session: &Session,
    view: &Arc<View>,
    options: &ReportOptions,
) -> anyhow::Result<()> {
    session.warn_about(view, 0.0);
    if let Some(why) = view.why_no_callers()
        && (args.children || args.folded || args.paths().is_some())
    {
        session.warn(why);
    }
    let header = |printer: &mut Printer| {
        if args.header { printer.header(&view.profile().header) } else { Ok(()) }
    };
    if args.folded {
        session.warn_if_empty(view, true);
        session.mention_other_cores(view);
        return session.print(|printer| {
            header(printer)?;
            printer.folded(view, options.periods, options.limit)
        });
    }
    let side_by_side = options.all_events && options.is_by_symbol();
    let mut views = views(session, view);
    views.retain(|other| {
        other.event == view.event || !side_by_side && !other.tally().base.is_zero()
    });
    views.sort_by_key(|other| other.event != view.event);
    let reports = Vec::from_iter(views.into_iter().map(|view| Report::new(view, options.clone())));
    session.warn_if_empty(view, reports.iter().all(|report| report.entries.is_empty()));
    if args.threads && view.profile().thread_counts.is_empty() {
        session.warn("-T prints nothing, since no thread has counts; record with perf record -s");
    }
    session.print(|printer| {
        header(printer)?;
        for (position, report) in reports.iter().enumerate() {
            if position > 0 || args.header {
                printer.plain("")?;
            }
            print_report(args, printer, report)?;
        }
        printer.lines(args.threads.then(|| listing::thread_counts(view)).into_iter().flatten())
    })
}

fn print_report(args: &Args, printer: &mut Printer, report: &Report) -> io::Result<()> {
    let titled = !args.common.output.quiet;
    let (titles, rows) = if args.hierarchy {
        report.hierarchy()
    } else if args.has_perfs_columns() {
        report.fields(&args.perfs_columns(report.has_totals), args.field_separator.as_deref())
    } else {
        return printer.report(report, report.entries.iter(), args.paths(), titled);
    };
    if titled {
        printer.heading(report)?;
        printer.line(&titles)?;
    }
    printer.lines(rows)
}
