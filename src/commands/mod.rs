//! The command line, and what each command does.

mod annotate;
mod archive;
mod arguments;
mod demo;
mod loading;
mod manual;
mod output;
mod preferences;
mod record;
mod report;
mod session;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
Examples:
  jittui                              open perf.data
  jittui demo                         look around in a built-in recording
  jittui record -- node app.js        record a program with its JIT's code, and open the result
  jittui annotate matmul --stdio      print the hottest function whose name contains matmul
  jittui annotate --hot-regions       the hottest stretches of code in the whole profile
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

#[derive(Debug, Subcommand)]
enum Command {
    /// List the sampled symbols (the default)
    #[command(after_help = report::EXAMPLES)]
    Report(report::Args),
    /// Show a function's instructions with their samples
    #[command(after_help = annotate::EXAMPLES)]
    Annotate(annotate::Args),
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
    let cli = Cli::parse();
    let done = |()| ExitCode::SUCCESS;
    let outcome = match cli.command.unwrap_or(Command::Report(cli.report)) {
        Command::Report(args) => report::run(&args).map(done),
        Command::Annotate(args) => annotate::run(&args).map(done),
        Command::Record(args) => record::run(&args),
        Command::Archive(args) => archive::run(&args).map(done),
        Command::Demo(args) => demo::run(args).map(done),
        Command::Man(args) => manual::man(&args, Cli::command()).map(done),
        Command::Completions(args) => manual::completions(&args, Cli::command()).map(done),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}
