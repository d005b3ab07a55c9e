//! From words to plans. Nothing is loaded or run.

use clap::CommandFactory;

use super::plan::{Environment, Output, Plan, Task};
use super::{Cli, Command, ignored, parse};
use crate::query::SortKey;

/// The plan for `jittui LINE` on a terminal, in a folder with perf.data and perf.data.old.
fn try_plan(line: &str) -> Result<Plan, String> {
    let words = format!("jittui {line}").split_whitespace().map(Into::into).collect();
    let (command, given) = parse::parse(words).map_err(|error| error.to_string())?;
    let Command::View(command) = command else { panic!("{line} shows no profile") };
    let env = Environment {
        is_terminal: true,
        is_dumb: false,
        preferences: Default::default(),
        preference_errors: Vec::new(),
        default_input: || "perf.data".into(),
        exists: |path| path == "perf.data" || path == "perf.data.old",
    };
    Plan::new(&command, given, &env).map_err(|error| error.to_string())
}

#[track_caller]
fn plan(line: &str) -> Plan {
    try_plan(line).unwrap()
}

#[test]
fn the_output_decides_whether_call_chains_are_loaded() {
    let page = || Output::Html("x.html".into());
    for (line, output, stacks) in [
        ("", Output::Tui, true),
        ("report --stdio", Output::Text, false),
        ("report --stdio --children", Output::Text, true),
        ("report --folded", Output::Text, true),
        ("report --hierarchy", Output::Text, false),
        ("report --json", Output::Json, true),
        ("report --html x.html", page(), true),
        ("annotate f --json", Output::Json, false),
        ("annotate f --json -i -", Output::Json, true),
        ("loops --html x.html", page(), true),
        ("diff", Output::Tui, true),
        ("diff --fail-above 5", Output::Text, false),
        ("diff --fail-above 5 --html x.html", page(), false),
        ("script", Output::Text, true),
        ("script -G", Output::Text, false),
        ("top -p 1", Output::Tui, true),
    ] {
        let plan = plan(line);
        assert_eq!((plan.output, plan.request.stacks), (output, stacks), "{line}");
    }
}

#[test]
fn a_flag_without_effect_is_named_as_it_was_typed() {
    for (line, flag) in [
        ("report --json -g", "-g"),
        ("report --json --call-graph", "--call-graph"),
        ("report --json --header", "--header"),
        ("report --json -P", "-P"),
        ("report --json --ascii", "--ascii"),
        ("report -g fractal", "-g"),
        ("report --stdio --inline", "--inline"),
        ("report --stdio -M intel", "-M"),
        ("report --stdio --max-stack 2", "--max-stack"),
        ("report --stdio --sort comm --group", "--group"),
        ("report --stdio --stdio-color always", "--stdio-color"),
        ("report --folded --sort dso", "--sort"),
        ("report --header-only --dsos x", "--dsos"),
        ("report --html x.html -G", "-G"),
        ("annotate --objdump=aarch64-linux-gnu-objdump", "--objdump"),
        ("annotate --threshold 5", "--threshold"),
        ("annotate --stdio leaf --percent-limit 5", "--percent-limit"),
        ("loops --stdio --cpuid zen4", "--cpuid"),
        ("diff --stdio -n", "-n"),
        ("diff --group", "--group"),
        ("script -M intel", "-M"),
        ("top -o x", "-o"),
        ("top --json -E 5", "-E"),
    ] {
        let warnings = ignored::warnings(&plan(line));
        let is_named = |warning: &String| warning.starts_with(&format!("{flag} has no effect"));
        assert!(matches!(&warnings[..], [warning] if is_named(warning)), "{line}: {warnings:?}");
    }
}

#[test]
fn a_flag_that_applies_gets_no_warning() {
    for line in [
        "report --stdio -g --inline --max-stack 3 -f --stdio-color never",
        "report --json -g none -n",
        "report -G -M intel --source",
        "annotate --json -M intel --cpuid zen4",
        "annotate --stdio leaf --percent-limit 0",
        "loops --stdio --model --cpuid zen4",
        "diff --stdio -s f -n --source",
        "script -F +disasm -M intel",
        "top --stdio -E 5 -s comm",
    ] {
        assert_eq!(ignored::warnings(&plan(line)), [""; 0], "{line}");
    }
}

#[test]
fn the_table_of_flags_names_only_flags_that_exist() {
    let cli = Cli::command();
    let args = Vec::from_iter(cli.get_subcommands().flat_map(|command| command.get_arguments()));
    for name in ignored::RULES.iter().flat_map(|rule| rule.0.split(", ")) {
        let exists = |arg: &&clap::Arg| match name.strip_prefix("--") {
            Some(long) => arg.get_long() == Some(long),
            None => arg.get_help_heading() == Some(name),
        };
        assert!(args.iter().any(exists), "{name}");
    }
    cli.debug_assert();
}

#[test]
fn top_gives_perf_tops_meaning_to_its_flags() {
    let plan = plan("top -p 7 -s comm,cpu -k vmlinux -gKz -d 2 -F 99 -c 5 -t 8 --dsos a");
    let Task::Top(task) = &plan.task else { panic!() };
    assert_eq!(plan.report.parts, [SortKey::Command, SortKey::Cpu]);
    assert_eq!(plan.request.search.vmlinux, Some("vmlinux".into()));
    assert_eq!(task.pace.window, Some(task.pace.delay));
    let perf = task.options.perf.join(" ".as_ref());
    assert_eq!(perf, "-p 7 -g -F 99 -c 5 -t 8 --all-user --sample-cpu");
    assert!(task.options.command.is_empty());
}

#[test]
fn diff_takes_a_function_after_s_unless_it_is_a_sort_key() {
    for (line, expected) in [
        ("diff -s fill", Some("fill")),
        ("diff --symbol comm", Some("comm")),
        ("diff -s dso,sym", None),
    ] {
        let Task::Diff(task) = plan(line).task else { panic!() };
        assert_eq!(task.symbol.as_deref(), expected, "{line}");
    }
}

#[test]
fn what_only_perf_has_is_refused_with_the_command_to_run() {
    for line in [
        "stat",
        "report -D",
        "report --sort parent",
        "diff -c",
        "diff -s comm",
        "script -d",
        "top -D",
        "top -f",
        "top --sym-annotate",
    ] {
        let error = try_plan(line).err().unwrap_or_default();
        assert!(error.contains(&format!("run `perf {line}`")), "{line}: {error}");
    }
}

/// A letter that stands for one long flag in perf must not stand for another in jittui.
#[test]
#[ignore = "needs perf"]
fn no_flag_of_the_installed_perf_has_another_meaning() {
    let help = |command: &str| {
        let output = std::process::Command::new("perf").args([command, "-h"]).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    // The letter, if there is one, and the long name.
    fn flags(help: &str) -> Vec<(Option<char>, &str)> {
        let lines =
            help.lines().filter(|line| line.starts_with("    -") || line.starts_with("        --"));
        let flags = lines.filter_map(|line| {
            let long = line.get(8..)?.strip_prefix("--")?.split([' ', '[']).next()?;
            Some((line.chars().nth(5).filter(|&letter| letter != ' '), long))
        });
        flags.collect()
    }
    let record = help("record");
    for name in ["report", "annotate", "diff", "script", "top"] {
        let command = Cli::command().find_subcommand(name).unwrap().clone();
        let help = help(name);
        assert!(flags(&help).len() > 20, "{help}");
        for (letter, long) in flags(&help) {
            let mut args = command.get_arguments();
            let ours = args.find(|arg| letter.is_some() && arg.get_short() == letter);
            if let Some(our_long) = ours.and_then(|arg| arg.get_long()) {
                assert_eq!(our_long, long, "perf {name} -{}", letter.unwrap());
            } else if let ("top", Some(letter)) = (name, letter) {
                // jittui top passes every other letter to perf record.
                let is_refused = super::top::REFUSED_FLAGS.contains(&format!("-{letter} "));
                let is_same = flags(&record).contains(&(Some(letter), long));
                assert!(is_refused || is_same, "perf top -{letter}");
            }
        }
    }
}
