//! `jittui report`: the symbol list.

mod arguments;
mod call_graph;

use std::io;
use std::sync::Arc;

use anyhow::ensure;

pub use arguments::{Args, ListFlags, plan};

use super::html;
use super::output::print;
use super::plan::{Output, Plan};
use super::session::Session;
use crate::export::html::Focus;
use crate::export::{Printer, json};
use crate::ingest;
use crate::listing::{self, Field, PathOptions, Report, ReportOptions};
use crate::query::{SortKey, View};
use crate::store::SharedSort;
use crate::tui::Start;

pub const EXAMPLES: &str = "\
Examples:
  jittui report --stdio --percent-limit 1   the symbols with at least 1%, as text
  jittui report --time 20%-100% -d '[jit]'  JIT code, without the warm-up
  jittui report --sort srcline              the hottest source lines
  jittui report --folded > stacks.txt       stacks for flame graph tools
  perf record -o - ./app | jittui           straight from perf";

#[derive(Clone)]
pub struct ReportTask {
    pub format: Format,
    /// The call paths to print under each row.
    pub paths: Option<PathOptions>,
    /// Whether `-g` chooses more than a direction.
    pub has_path_style: bool,
    /// Whether a flag asks for something that needs call chains in the recording.
    pub asks_for_callers: bool,
    pub header: bool,
    pub thread_counts: bool,
    pub max_rows: usize,
}

/// The form of the text.
#[derive(Clone, PartialEq)]
pub enum Format {
    List,
    Hierarchy,
    PerfColumns {
        fields: Vec<Field>,
        /// Without `-F`, the column of totals is left out if there are none.
        are_defaults: bool,
        separator: Option<String>,
    },
    Folded,
}

impl ReportTask {
    pub fn has_screen(&self) -> bool {
        self.format == Format::List && !self.thread_counts
    }
}

pub fn print_header(session: &Session) -> anyhow::Result<()> {
    let header = ingest::load_header(&session.plan.request)?;
    match session.plan.output {
        Output::Json => print(|out| json::header(out, &header)),
        _ => session.print(|printer| printer.header(&header)),
    }
}

pub fn print_diagnostics(mut session: Session) -> anyhow::Result<()> {
    let view = session.open(&session.plan.request)?;
    let diagnostics = view.profile().diagnostics.iter();
    let lines = diagnostics.map(|diagnostic| listing::describe_diagnostic(&view, diagnostic));
    session.print(|printer| printer.lines(lines))
}

pub fn run(mut session: Session, task: &ReportTask) -> anyhow::Result<()> {
    let plan = session.plan;
    let view = session.follow()?;
    ensure!(
        !plan.report.latency || !view.profile().parallelism.is_empty(),
        "{} does not say when its threads ran; record with perf record --switch-events",
        plan.name
    );
    match &plan.output {
        Output::Tui => session.interact(view, Start::Symbols),
        Output::Text => print_text(&session, task, &view),
        Output::Json => print_json(&session, &view),
        Output::Html(file) => html::save_profile(&session, file, &view, Focus::Symbols),
    }
}

/// A view of the event that `--event` names, or else one of each event.
fn views(plan: &Plan, view: &Arc<View>) -> Vec<Arc<View>> {
    if plan.select.event.is_some() || view.event.is_none() {
        return vec![view.clone()];
    }
    let of = |id| if Some(id) == view.event { view.clone() } else { Arc::new(view.of_event(id)) };
    view.profile().events.ids().map(of).collect()
}

/// For each event, its report by symbol, and its report by the keys of `--sort` if they differ.
pub fn json_reports(plan: &Plan, view: &Arc<View>) -> Vec<(Report, Option<Report>)> {
    let options = &plan.report;
    let reports = |view: Arc<View>| {
        let symbols =
            ReportOptions { parts: vec![SortKey::Symbol], all_events: false, ..options.clone() };
        let groups = (!options.is_by_symbol()).then(|| Report::new(view.clone(), options.clone()));
        (Report::new(view, symbols), groups)
    };
    views(plan, view).into_iter().map(reports).collect()
}

fn print_json(session: &Session, view: &Arc<View>) -> anyhow::Result<()> {
    let events = json_reports(session.plan, view);
    session.warn_about(view, 0.0);
    if events.iter().all(|(symbols, _)| symbols.entries.is_empty()) {
        session.warn_if_empty(view);
    }
    print(|out| json::report(out, view, &events))
}

fn print_text(session: &Session, task: &ReportTask, view: &Arc<View>) -> anyhow::Result<()> {
    let options = &session.plan.report;
    session.warn_about(view, 0.0);
    if task.asks_for_callers {
        view.why_no_callers().inspect(|why| session.warn(why));
    }
    let header = |printer: &mut Printer| {
        if task.header { printer.header(&view.profile().header) } else { Ok(()) }
    };
    if task.format == Format::Folded {
        session.warn_if_empty(view);
        session.mention_other_cores(view);
        return session.print(|printer| {
            header(printer)?;
            printer.folded(view, options.periods, options.limit)
        });
    }
    let side_by_side = options.all_events && options.is_by_symbol();
    let mut views = views(session.plan, view);
    views.retain(|other| {
        other.event == view.event || !side_by_side && !other.self_time().base.is_zero()
    });
    views.shared_sort_by_key(|other| other.event != view.event);
    let reports = Vec::from_iter(views.into_iter().map(|view| Report::new(view, options.clone())));
    if reports.iter().all(|report| report.entries.is_empty()) {
        session.warn_if_empty(view);
    }
    if task.thread_counts && view.profile().thread_counts.is_empty() {
        session.warn("-T prints nothing, since no thread has counts; record with perf record -s");
    }
    session.print(|printer| {
        header(printer)?;
        for (position, report) in reports.iter().enumerate() {
            if position > 0 || task.header {
                printer.plain("")?;
            }
            print_report(printer, task, report, !session.plan.quiet)?;
        }
        if task.thread_counts { printer.lines(listing::thread_counts(view)) } else { Ok(()) }
    })
}

pub fn print_report(
    printer: &mut Printer,
    task: &ReportTask,
    report: &Report,
    titled: bool,
) -> io::Result<()> {
    let (titles, rows) = match &task.format {
        Format::Hierarchy => report.hierarchy(),
        Format::PerfColumns { fields, are_defaults, separator } => {
            let mut fields = fields.clone();
            if *are_defaults && !report.has_totals {
                fields.retain(|&field| field != Field::Children);
            }
            report.fields(&fields, separator.as_deref())
        }
        Format::List | Format::Folded => {
            let entries = report.entries.iter().take(task.max_rows);
            return printer.report(report, entries, task.paths, titled);
        }
    };
    if titled {
        printer.heading(report)?;
        printer.line(&titles)?;
    }
    printer.lines(rows.into_iter().take(task.max_rows))
}
