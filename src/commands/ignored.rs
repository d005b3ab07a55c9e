//! The table of which flag applies to which output, and the warnings for flags that have no effect.
//!
//! A flag that is not in the table applies wherever a command accepts it, or asks for what jittui
//! does anyway: `--force`, or `-n` for a list that always counts samples.

use super::plan::{Output, Plan, Task};
use super::report::{Format, ReportTask};
use crate::export::script::Field;

/// A flag that the user typed.
#[derive(Clone, Debug)]
pub struct GivenFlag {
    /// The long name: `--call-graph`.
    pub name: String,
    /// The spelling for messages: `-g`.
    pub typed: String,
    /// The heading under which `--help` lists it.
    pub heading: Option<String>,
}

/// The long names of flags, or headings of `--help`, with commas between them. Then whether those flags
/// apply to a plan, and the reason to give if they do not.
type Rule = (&'static str, fn(&Plan) -> bool, &'static str);

const NO_CODE: &str = "this output shows no instructions";

/// A flag gets the warning of the first rule that it breaks.
#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    ("--objdump, --addr2line", |_| false, "jittui decodes every architecture and reads line tables itself"),
    ("Select samples, Show, List, --diagnostics, --ascii", |plan| !matches!(plan.task, Task::Header),
        "--header-only prints only the header"),
    ("Select samples, Show, List, --header", |plan| !matches!(plan.task, Task::Diagnostics),
        "--diagnostics prints only the warnings"),

    // The kind of output.
    ("--tui", |plan| plan.output == Output::Tui, "this result can only be printed"),
    ("--stdio-color", |plan| !plan.wants_colour || plan.is_interactive(), "text has no colour"),
    ("--ascii", |plan| matches!(plan.output, Output::Tui | Output::Text) && !is_folded(plan),
        "only text and the screen draw lines and bars"),
    ("--header", |plan| plan.output == Output::Text, "only text has it; --header-only prints it alone"),
    ("--output", |plan| plan.output != Output::Tui, "on the screen, a key saves the window"),
    ("--entries", |plan| plan.output == Output::Text, "it shortens only text"),

    // Lists.
    ("--sort, --fields, --field-separator, --hierarchy, --latency, --threads, --children, --group, \
      --full-paths, --call-graph, --inverted", |plan| !is_folded(plan),
        "--folded prints the whole stacks of one event"),
    ("--call-graph, --inverted", |plan| !wants_paths(plan) || plan.output == Output::Tui || prints_paths(plan),
        "call paths need the plain list of symbols as text; --folded prints whole stacks"),
    ("--call-graph", |plan| plan.output != Output::Tui || report(plan).is_none_or(|it| !it.has_path_style),
        "the screen takes only its direction; add --stdio"),
    ("--inline", |plan| plan.is_interactive() || prints_paths(plan) || is_folded(plan) || is_script(plan),
        "it changes only call paths; --sort inlined lists inlined functions"),
    ("--show-nr-samples, --show-total-period",
        |plan| !matches!(format(plan), Some(Format::PerfColumns { are_defaults: false, .. })),
        "--fields chooses the columns"),
    ("--show-total-period", |plan| format(plan) != Some(&Format::Hierarchy), "--hierarchy has fixed columns"),
    ("--max-stack", |plan| plan.request.stacks, "this output shows no callers"),
    ("--group", shows_events_side_by_side, "this output has no column for each event"),
    ("--percent-limit, --percentage", |plan| !is_script(plan), "single samples have no percentages"),
    ("--percent-limit", |plan| plan.report.limit == 0.0 || plan.is_interactive() || !shows_chosen_code(plan),
        "it only leaves out rows of a list, and functions of --all"),

    // Code.
    ("--threshold", |plan| matches!(plan.task, Task::Regions { .. }) && plan.output != Output::Tui,
        "it chooses what --hot-regions prints"),
    ("--disassembler-style, --asm-raw, --source, --print-line, --percent-type", shows_code, NO_CODE),
    ("--cpuid", |plan| shows_code(plan) || plan.analysis.modeller.is_some(), NO_CODE),
    ("--asm-raw, --source, --percent-type, --full-paths", |plan| plan.output != Output::Json,
        "JSON always has the same fields"),

    // Comparisons.
    ("--percent-limit", |plan| !is_diff(plan) || !matches!(plan.output, Output::Html(_)),
        "the page lists what changed"),
    ("--show-nr-samples, --show-total-period, --full-paths",
        |plan| !is_diff(plan) || plan.output == Output::Json || shows_code(plan),
        "it changes only the instructions that --symbol shows"),
];

/// These flags have no effect on an ELF file or a jitdump, which is known only once it is loaded.
const NEED_SAMPLES: Rule = (
    "--comms, --pid, --tid, --cpu, --percent-limit",
    |_| false,
    "this file holds code and no samples",
);

/// A warning for each reason why some of the given flags have no effect.
pub fn warnings(plan: &Plan) -> Vec<String> {
    apply(RULES, plan)
}

pub fn warnings_without_samples(plan: &Plan) -> Vec<String> {
    apply(&[NEED_SAMPLES], plan)
}

fn apply(rules: &[Rule], plan: &Plan) -> Vec<String> {
    let mut remaining = Vec::from_iter(&plan.given_flags);
    let mut warnings = Vec::new();
    for (names, _, why) in rules.iter().filter(|(_, applies, _)| !applies(plan)) {
        let ignored = remaining.extract_if(.., |flag| {
            names.split(", ").any(|name| name == flag.name || Some(name) == flag.heading.as_deref())
        });
        warnings.extend(no_effect(&Vec::from_iter(ignored.map(|flag| &*flag.typed)), why));
    }
    warnings
}

/// `None` if there are no `flags`.
pub fn no_effect(flags: &[&str], why: &str) -> Option<String> {
    let have = if flags.len() > 1 { "have" } else { "has" };
    (!flags.is_empty()).then(|| format!("{} {have} no effect here: {why}", flags.join(", ")))
}

fn report(plan: &Plan) -> Option<&ReportTask> {
    match &plan.task {
        Task::Report(task) => Some(task),
        Task::Top(task) => Some(&task.report),
        _ => None,
    }
}

fn format(plan: &Plan) -> Option<&Format> {
    report(plan).map(|task| &task.format)
}

fn is_folded(plan: &Plan) -> bool {
    format(plan) == Some(&Format::Folded)
}

fn is_script(plan: &Plan) -> bool {
    matches!(plan.task, Task::Script(_))
}

fn is_diff(plan: &Plan) -> bool {
    matches!(plan.task, Task::Diff(_))
}

fn lists_symbols(plan: &Plan) -> bool {
    format(plan) == Some(&Format::List) && plan.report.is_by_symbol()
}

fn wants_paths(plan: &Plan) -> bool {
    report(plan).is_some_and(|task| task.paths.is_some())
}

fn prints_paths(plan: &Plan) -> bool {
    wants_paths(plan) && lists_symbols(plan) && plan.output == Output::Text
}

fn shows_code(plan: &Plan) -> bool {
    match &plan.task {
        Task::Script(options) => options.asks_for(Field::Disasm),
        Task::Annotate(_) => true,
        _ => plan.is_interactive() || shows_chosen_code(plan),
    }
}

/// Whether a name or `--hot-regions` chooses the code to show.
fn shows_chosen_code(plan: &Plan) -> bool {
    match &plan.task {
        Task::Annotate(target) => target.name().is_some(),
        Task::Regions { .. } => true,
        Task::Diff(task) => task.symbol.is_some(),
        _ => false,
    }
}

fn shows_events_side_by_side(plan: &Plan) -> bool {
    match plan.task {
        Task::Diff(_) => false,
        Task::Annotate(_) | Task::Regions { .. } => plan.output != Output::Json,
        Task::Report(_) | Task::Top(_) => plan.output != Output::Text || lists_symbols(plan),
        _ => true,
    }
}
