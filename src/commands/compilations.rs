//! `jittui compilations`: what the JIT compiled and gave up, and where the time went.

use std::io;
use std::path::PathBuf;

use super::arguments::Common;
use super::html;
use super::output::print;
use super::plan::{Environment, Output, Plan, Task};
use super::session::Session;
use crate::export::html::Focus;
use crate::export::{Printer, json};
use crate::listing::{CompilationList, Line, MIN_WARNING_SHARE};
use crate::tui::Start;

pub const EXAMPLES: &str = "\
Examples:
  jittui record --jit-log -- node app.js   record with the compiler's log, which has the reasons
  jittui compilations                      each function's compilations and deoptimisations
  jittui compilations --time 50%-100%      the second half of the run, without the warm-up";

#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "compilations")]
pub struct Args {
    /// A recording, an archive, a jitdump or a HotSpot log; - reads a pipe [default: perf.data]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE", conflicts_with = "file")]
    input: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

pub fn plan(args: &Args, env: &Environment) -> anyhow::Result<Plan> {
    let input = args.input.as_ref().or(args.file.as_ref());
    Plan::from_common_flags(Task::Compilations, &args.common, input, env)
}

pub fn run(mut session: Session) -> anyhow::Result<()> {
    let plan = session.plan;
    let view = session.open(&plan.request)?;
    match &plan.output {
        Output::Tui => return session.interact(view, Start::Compilations),
        Output::Html(file) => {
            return html::save_profile(&session, file, &view, Focus::Compilations);
        }
        Output::Text | Output::Json => {}
    }
    let list = CompilationList::new(view.clone(), plan.report.relative, plan.report.limit);
    session.warn_about(&view, MIN_WARNING_SHARE);
    if plan.output == Output::Json {
        print(|out| json::compilations(out, &list))?;
    } else {
        session.print(|printer| print_text(printer, &list))?;
    }
    match session.why_empty(&view) {
        Some(why) => session.warn(why),
        None => list.compilations.advice.iter().for_each(|advice| session.warn(advice)),
    }
    Ok(())
}

fn print_text(printer: &mut Printer, list: &CompilationList) -> io::Result<()> {
    printer.lines(list.heading())?;
    if !list.rows.is_empty() {
        printer.lines([Line::default(), list.titles(None)])?;
        printer.lines(list.rows.iter().map(|&row| list.line(row, None).trimmed()))?;
    }
    match list.failures() {
        none if none.is_empty() => Ok(()),
        failures => printer.lines([Line::default()].into_iter().chain(failures)),
    }
}
