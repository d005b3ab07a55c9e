//! The command line, and what each command does.

mod annotate;
mod archive;
mod arguments;
mod demo;
mod diff;
mod html;
mod input;
mod loading;
mod loops;
mod manual;
mod output;
mod perf_only;
mod preferences;
mod record;
mod report;
mod script;
mod session;
mod top;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::capture::{FlagValue, Options};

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
    /// List the hot loops of every function, with what they hold
    #[command(after_help = loops::EXAMPLES)]
    Loops(loops::Args),
    /// Compare runs before and after a change
    #[command(after_help = diff::EXAMPLES)]
    Diff(diff::Args),
    /// Print the samples in order of time, as `perf script` does
    #[command(after_help = script::EXAMPLES)]
    Script(script::Args),
    /// Run `perf record` so that JIT code can be annotated, and open the result
    Record(record::Args),
    /// Show the samples of a running program, or of the system, as they are taken
    Top(top::Args),
    /// Pack a recording with the files that it needs, to open it on another machine
    Archive(archive::Args),
    /// Open a recording that is built in
    Demo(demo::Args),
    /// Print the manual page
    Man(manual::ManArgs),
    /// Print a shell's completion script
    Completions(manual::CompletionArgs),
}

impl Cli {
    /// Only `jittui report` takes a word beside `-i`.
    fn with_one_input(self) -> Result<Self, clap::Error> {
        if self.report.names_two_inputs() {
            let message = "both FILE and --input name a recording; drop one";
            return Err(Self::command().error(ErrorKind::ArgumentConflict, message));
        }
        Ok(self)
    }

    fn into_command(self) -> Command {
        match self.command {
            Some(Command::Report(mut args)) => {
                args.take_word_for_symbol();
                Command::Report(args)
            }
            command => command.unwrap_or(Command::Report(self.report)),
        }
    }
}

/// Exits on bad usage.
fn parse() -> Cli {
    let mut words = Vec::from_iter(std::env::args_os());
    let first = words.get(1).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    if let Some(refusal) = perf_only::command(&first) {
        Cli::command().error(ErrorKind::InvalidSubcommand, refusal).exit();
    }
    let mut perf = Options::default();
    if first == "top" || first == "record" {
        let mut command = Cli::command().find_subcommand(&first).expect("it is defined").clone();
        command.build();
        let given = words.split_off(2);
        let split = Options::split(&given, |flag| own_flag(&command, flag));
        let (own, options) =
            split.unwrap_or_else(|error| command.error(ErrorKind::InvalidValue, error).exit());
        if first == "record" && given.is_empty() {
            command.error(ErrorKind::MissingRequiredArgument, "name a command to record").exit();
        }
        words.extend(own);
        perf = options;
    }
    let mut cli =
        Cli::try_parse_from(words).and_then(Cli::with_one_input).unwrap_or_else(|error| {
            match perf_only::flag(&error, &first) {
                Some(refusal) => Cli::command().error(ErrorKind::UnknownArgument, refusal).exit(),
                None => error.exit(),
            }
        });
    match &mut cli.command {
        Some(Command::Record(args)) => args.recording.perf = perf,
        Some(Command::Top(args)) => args.recording.perf = perf,
        _ => {}
    }
    cli
}

/// Whether `flag` takes a value, or `None` if `command` has no such flag.
fn own_flag(command: &clap::Command, flag: &str) -> Option<FlagValue> {
    let is_named = |arg: &&clap::Arg| {
        let mut longs = arg.get_all_aliases().into_iter().flatten().chain(arg.get_long());
        arg.get_short().is_some_and(|short| flag == format!("-{short}"))
            || longs.any(|long| flag.strip_prefix("--") == Some(long))
    };
    let values = command.get_arguments().find(is_named)?.get_num_args()?;
    Some(if values.min_values() > 0 { FlagValue::Required } else { FlagValue::None })
}

/// Does what the process's arguments say, and returns the status to exit with.
pub fn run() -> ExitCode {
    let cli = parse();
    let done = |()| ExitCode::SUCCESS;
    let outcome = match cli.into_command() {
        Command::Report(args) => report::run(&args).map(done),
        Command::Annotate(args) => annotate::run(&args).map(done),
        Command::Loops(args) => loops::run(&args).map(done),
        Command::Diff(args) => diff::run(&args),
        Command::Script(args) => script::run(&args).map(done),
        Command::Record(args) => record::run(&args),
        Command::Top(args) => top::run(&args).map(done),
        Command::Archive(args) => archive::run(&args).map(done),
        Command::Demo(args) => demo::run(args),
        Command::Man(args) => manual::man(&args, Cli::command()).map(done),
        Command::Completions(args) => manual::completions(&args, Cli::command()).map(done),
    };
    outcome.unwrap_or_else(|error| output::fail(&error))
}
