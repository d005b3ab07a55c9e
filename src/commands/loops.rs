//! `jittui loops`: the hot loops of every function.

use std::io;
use std::path::PathBuf;

use super::arguments::Common;
use super::html;
use super::output::print;
use super::plan::{Environment, Output, Plan, Task};
use super::session::{Session, concerns};
use crate::analysis::Modeller;
use crate::export::html::Focus;
use crate::export::{Printer, json};
use crate::listing::{LoopList, MIN_WARNING_SHARE};
use crate::tui::Start;

/// Text stops after this many loops of a recording, unless `--percent-limit` is given.
const MAX_TEXT_ROWS: usize = 100;

pub const EXAMPLES: &str = "\
Examples:
  jittui loops                             the sampled loops, by their own time
  jittui loops --model --percent-limit 1   those with at least 1%, and what llvm-mca says bounds them
  jittui loops -i kernel.o --stdio         what the loops of a file hold";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "loops")]
pub struct Args {
    /// A recording, an archive, an ELF file or a jitdump; - reads a pipe [default: perf.data]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,
    /// Ask llvm-mca for the cycles of each loop's hot path, and what bounds them
    #[arg(long)]
    model: bool,
    #[command(flatten)]
    common: Common,
}

impl Args {
    pub fn of(file: PathBuf, common: Common) -> Self {
        Self { file: Some(file), common, ..Self::default() }
    }
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let input = args.input.as_ref().or(args.file.as_ref());
    let mut plan = Plan::from_common_flags(Task::Loops, &args.common, input, env)?;
    plan.request.branches = true;
    plan.request.stacks = true;
    plan.analysis.modeller = args.model.then(Modeller::default);
    plan.analysis.all_events |= !plan.is_interactive() && plan.select.event.is_none();
    Ok(plan)
}

pub fn run(mut session: Session) -> anyhow::Result<()> {
    let plan = session.plan;
    let view = session.open(&plan.request)?;
    match &plan.output {
        Output::Tui => return session.interact(view, Start::Loops),
        Output::Html(file) => return html::save_profile(&session, file, &view, Focus::Loops),
        Output::Text | Output::Json => {}
    }
    let mut list = LoopList::new(view.clone(), &plan.analysis, &plan.report);
    session.warn_about(&view, MIN_WARNING_SHARE);
    if plan.output == Output::Json {
        while list.grow() {}
        print(|out| json::loops(out, &list))?;
    } else {
        let is_limited = view.event.is_some() && plan.select.rows.percent_limit.is_none();
        let max_rows = if is_limited { MAX_TEXT_ROWS } else { usize::MAX };
        session.print(|printer| print_text(printer, &mut list, !plan.quiet, max_rows))?;
        if list.rows.len() > max_rows {
            session.warn(format_args!(
                "these are the {max_rows} hottest loops; `--percent-limit 0` lists all"
            ));
        }
    }
    let problems = list.problems().iter().filter(|it| concerns(it, &view, MIN_WARNING_SHARE));
    problems.for_each(|problem| session.warn(problem));
    if list.rows.is_empty() {
        session.warn(session.why_empty(&view).unwrap_or_else(|| list.why_empty()));
    }
    Ok(())
}

/// Prints each row as soon as its rank is certain, so the hottest loops appear at once.
fn print_text(
    printer: &mut Printer,
    list: &mut LoopList,
    titled: bool,
    max_rows: usize,
) -> io::Result<()> {
    if titled {
        printer.lines(list.heading())?;
    }
    let mut printed = 0;
    loop {
        list.rows
            .iter()
            .take(max_rows)
            .skip(printed)
            .try_for_each(|row| printer.line(&list.line(row, None)))?;
        printed = list.rows.len();
        printer.out.flush()?;
        if printed > max_rows || !list.grow() {
            return Ok(());
        }
    }
}
