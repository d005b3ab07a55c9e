//! The command line, and what each command does.
//!
//! A command that shows a profile goes through three steps: [`parse`] reads the words, [`plan`] decides
//! what to load and show, and a [`Session`] does it. [`ignored`] says which flag applies where.

mod annotate;
mod archive;
mod arguments;
mod compilations;
mod demo;
mod diff;
mod html;
mod ignored;
mod input;
mod loading;
mod loops;
mod manual;
mod output;
mod parse;
mod plan;
mod preferences;
mod record;
mod report;
mod script;
mod session;
#[cfg(test)]
mod tests;
mod top;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use ignored::GivenFlag;
use plan::{Environment, Output, Plan, Task};
use session::Session;

const EXAMPLES: &str = "\
Examples:
  jittui                              open perf.data
  jittui demo                         look around in a built-in recording
  jittui record -- node app.js        record a program with its JIT's code, and open the result
  jittui annotate matmul --stdio      print the hottest function whose name contains matmul
  jittui annotate --hot-regions       the hottest regions of code in the whole profile
  jittui report -k vmlinux --symfs r  a recording from another machine, with its files under r/

Press h on any screen for its keys.";

/// A terminal annotator for Linux perf recordings, JIT-compiled code included
#[derive(Debug, Parser)]
#[command(name = "jittui", version, args_conflicts_with_subcommands = true, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    report: report::Args,
}

/// The commands that show a profile.
#[derive(Debug, Subcommand)]
enum Viewer {
    /// `jittui FILE`, without the name of a command.
    #[command(skip)]
    Default(report::Args),
    /// List the sampled symbols (the default)
    #[command(after_help = report::EXAMPLES)]
    Report(report::Args),
    /// Show a function's instructions with their samples
    #[command(after_help = annotate::EXAMPLES)]
    Annotate(annotate::Args),
    /// List the hot loops of every function, with what they hold
    #[command(after_help = loops::EXAMPLES)]
    Loops(loops::Args),
    /// Show what the JIT compiled and deoptimised, and where the time went
    #[command(after_help = compilations::EXAMPLES)]
    Compilations(compilations::Args),
    /// Compare runs before and after a change
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Args),
    /// Print the samples in order of time, as `perf script` does
    #[command(after_help = script::EXAMPLES)]
    Script(script::Args),
    /// Show the samples of a running program, or of the system, as they are taken
    Top(top::Args),
}

#[derive(Debug, Subcommand)]
enum Command {
    #[command(flatten)]
    View(Box<Viewer>),
    /// Run `perf record` so that JIT code can be annotated, and open the result
    Record(record::Args),
    /// Pack a recording with the files that it needs, to open it on another machine
    Archive(archive::Args),
    /// Open a recording that is built in
    Demo(demo::Args),
    /// Print the manual page
    Man(manual::ManArgs),
    /// Print a shell's completion script
    Completions(manual::CompletionArgs),
}

/// Does what the process's arguments say, and returns the status to exit with.
pub fn run() -> ExitCode {
    let (command, given) =
        parse::parse(std::env::args_os().collect()).unwrap_or_else(|error| error.exit());
    let done = |()| ExitCode::SUCCESS;
    let outcome = match command {
        Command::View(command) => view(&command, given),
        Command::Record(args) => record::run(&args),
        Command::Archive(args) => archive::run(&args).map(done),
        Command::Demo(args) => demo::run(args, given),
        Command::Man(args) => manual::man(&args, Cli::command()).map(done),
        Command::Completions(args) => manual::completions(&args, Cli::command()).map(done),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}

fn view(command: &Viewer, given: Vec<GivenFlag>) -> anyhow::Result<ExitCode> {
    let env = Environment::of_process();
    execute(&Plan::new(command, given, &env)?, env)
}

fn execute(plan: &Plan, env: Environment) -> anyhow::Result<ExitCode> {
    if let Output::Html(file) = &plan.output {
        html::check(file)?;
    }
    let session = Session::new(plan, env);
    match &plan.task {
        Task::Header => report::print_header(&session),
        Task::Diagnostics => report::print_diagnostics(session),
        Task::Report(task) => report::run(session, task),
        Task::Top(task) => top::run(session, task),
        Task::Annotate(target) => annotate::run(session, target),
        Task::Regions { threshold } => annotate::run_regions(session, *threshold),
        Task::Loops => loops::run(session),
        Task::Compilations => compilations::run(session),
        Task::Diff(task) => return diff::run(session, task),
        Task::Script(options) => script::run(session, options),
    }?;
    Ok(ExitCode::SUCCESS)
}
