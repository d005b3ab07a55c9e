//! `jittui loops`: the hot loops of every function.

use std::io;
use std::path::PathBuf;

use super::arguments::Common;
use super::html;
use super::output::print;
use super::session::{Medium, Session};
use crate::analysis::Modeller;
use crate::export::html::Focus;
use crate::export::{Printer, json};
use crate::listing::{LoopList, WORTH_A_WARNING};
use crate::tui::Start;

pub const EXAMPLES: &str = "\
Examples:
  jittui loops                             every sampled loop, by its own time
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
    html: html::Flag,
    #[command(flatten)]
    pub common: Common,
    /// What to call the recording, in place of its path.
    #[arg(skip)]
    pub title: Option<String>,
}

impl Args {
    /// As if `file` were the only argument.
    pub fn of(file: PathBuf) -> Self {
        Self { file: Some(file), ..Self::default() }
    }
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    args.html.check()?;
    let input = args.input.clone().or_else(|| args.file.clone());
    let mut session = Session::new(&args.common, input, args.html.is_given())?;
    if session.medium != Medium::Screen && !args.html.is_given() {
        let flags = args.common.show.of_annotations().into_iter();
        let unused = flags.filter(|&(_, flag)| flag != "--cpuid" || !args.model);
        session.unheeded(unused, "only `jittui annotate` shows code");
    }
    let settings = &mut session.settings;
    (settings.request.stacks, settings.request.branches) = (settings.analysis.calls, true);
    settings.analysis.modeller = args.model.then(Modeller::default);
    args.title.iter().for_each(|title| settings.name.clone_from(title));
    settings.request.stacks |= args.html.is_given();
    let view = session.open(false)?;
    if args.html.is_given() {
        return args.html.save_profile(&session, &view, Focus::Loops);
    } else if session.medium == Medium::Screen {
        return session.interact(view, Start::Loops);
    }
    session.settings.analysis.all_events |= args.common.select.event.is_none();
    let settings = &session.settings;
    let mut list = LoopList::new(view.clone(), &settings.analysis, &settings.report);
    session.warn_about(&view, WORTH_A_WARNING);
    if session.medium == Medium::Json {
        while list.grow() {}
        print(|out| json::loops(out, &list))?;
    } else {
        session.print(|printer| print_text(printer, &mut list, !args.common.output.quiet))?;
    }
    let problems = list.problems().iter();
    problems
        .filter(|it| it.samples == 0 || view.share_of_samples(it.samples) >= WORTH_A_WARNING)
        .for_each(|problem| session.warn(problem));
    session.warn_if_empty(&view, list.rows.is_empty());
    if list.rows.is_empty() && view.why_empty().is_none() {
        session.warn(list.why_empty());
    }
    Ok(())
}

/// Each row goes out as soon as its place is sure.
fn print_text(printer: &mut Printer, list: &mut LoopList, titled: bool) -> io::Result<()> {
    if titled {
        printer.lines(list.heading())?;
    }
    let mut printed = 0;
    loop {
        list.rows[printed..].iter().try_for_each(|row| printer.line(&list.line(row, None)))?;
        printed = list.rows.len();
        printer.out.flush()?;
        if !list.grow() {
            return Ok(());
        }
    }
}
