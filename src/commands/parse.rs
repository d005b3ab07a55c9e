//! Parses the command line. An error about a flag that only perf has names the perf command to run.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory, FromArgMatches};

use super::ignored::GivenFlag;
use super::{Cli, Command, Viewer, top};
use crate::capture::{FlagValue, Options};
use crate::ingest::Format;

const PERF_ONLY_COMMANDS: &str = "bench buildid-cache buildid-list c2c config daemon data evlist \
    ftrace inject iostat kallsyms kmem kvm kwork list lock mem probe sched stat test timechart trace";

/// `words` starts with the program's name. Returns the command, and the flags that the user typed.
pub fn parse(mut words: Vec<OsString>) -> Result<(Command, Vec<GivenFlag>), clap::Error> {
    let first = words.get(1).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    let mut parser = Cli::command();
    if PERF_ONLY_COMMANDS.split(' ').any(|name| name == first)
        && Format::of(Path::new(&first)).is_none()
    {
        let message = format!("jittui has no `{first}`; run `perf {first}`");
        return Err(parser.error(ErrorKind::InvalidSubcommand, message));
    }
    let mut perf = Options::default();
    if let "record" | "top" = &*first {
        let own_words;
        (own_words, perf) = split_off_perfs_words(&first, &words.split_off(2))?;
        words.extend(own_words);
    }
    let matches = parser.try_get_matches_from_mut(&words).map_err(|error| {
        let is_command = parser.find_subcommand(&first).is_some();
        with_perf_tip(error, if is_command { &first } else { "report" })
    })?;
    let cli = Cli::from_arg_matches(&matches)?;
    // Only `jittui report` takes a symbol beside -i.
    if cli.report.names_two_inputs() {
        let message = "both FILE and --input name a recording; drop one";
        return Err(parser.error(ErrorKind::ArgumentConflict, message));
    }
    let mut command = cli.command.unwrap_or(Command::View(Viewer::Default(cli.report).into()));
    match &mut command {
        Command::Record(args) => args.recording.perf = perf,
        Command::View(viewer) => {
            if let Viewer::Top(args) = &mut **viewer {
                args.recording.perf = perf;
            }
        }
        _ => {}
    }
    let given = match parser.find_subcommand(&first).zip(matches.subcommand()) {
        Some((parser, (_, matches))) => given_flags(parser, matches, &words),
        None => given_flags(&parser, &matches, &words),
    };
    Ok((command, given))
}

/// Splits the words after `record` or `top` into those for clap and those for perf.
fn split_off_perfs_words(
    name: &str,
    words: &[OsString],
) -> Result<(Vec<OsString>, Options), clap::Error> {
    let mut parser = Cli::command().find_subcommand(name).expect("the command exists").clone();
    parser.build();
    if name == "record" && words.is_empty() {
        return Err(parser.error(ErrorKind::MissingRequiredArgument, "name a command to record"));
    }
    let own_flag = |flag: &str| match parser.get_arguments().find(|arg| is_called(arg, flag)) {
        Some(arg) if arg.get_num_args()?.min_values() > 0 => Some(FlagValue::Required),
        Some(_) => Some(FlagValue::None),
        // clap does not know these flags, so it refuses them by name.
        None if name == "top" && top::REFUSED_FLAGS.split(' ').any(|it| it == flag) => {
            Some(FlagValue::None)
        }
        None => None,
    };
    Options::split(words, own_flag).map_err(|error| parser.error(ErrorKind::InvalidValue, error))
}

fn is_called(arg: &Arg, flag: &str) -> bool {
    let mut longs = arg.get_all_aliases().into_iter().flatten().chain(arg.get_long());
    arg.get_short().is_some_and(|short| flag == format!("-{short}"))
        || longs.any(|long| flag.strip_prefix("--") == Some(long))
}

fn given_flags(parser: &clap::Command, matches: &ArgMatches, words: &[OsString]) -> Vec<GivenFlag> {
    let is_given =
        |arg: &&Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let describe = |arg: &Arg| {
        let name = format!("--{}", arg.get_long()?);
        let mut flags = words.iter().filter_map(|word| word.to_str()?.split('=').next());
        let typed = flags.find(|flag| is_called(arg, flag)).unwrap_or(&name).to_owned();
        Some(GivenFlag { name, typed, heading: arg.get_help_heading().map(String::from) })
    };
    parser.get_arguments().filter(is_given).filter_map(describe).collect()
}

/// If `error` is about an unknown flag or sort key, adds how to ask `perf COMMAND` instead.
fn with_perf_tip(mut error: clap::Error, command: &str) -> clap::Error {
    let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
    let argument = context(ContextKind::InvalidArg);
    let flag = argument.split([' ', '=']).next().unwrap_or_default();
    let words = match (error.kind(), flag) {
        (ErrorKind::UnknownArgument, _) if flag.starts_with('-') => flag.to_owned(),
        (ErrorKind::InvalidValue, "--sort" | "--fields") => {
            format!("{flag} {}", context(ContextKind::InvalidValue))
        }
        _ => return error,
    };
    if let "report" | "annotate" | "diff" | "script" | "top" = command {
        let tip = format!("jittui has no {words}; if perf has it, run `perf {command} {words}`");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}
