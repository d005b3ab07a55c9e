//! Turns the arguments into a plan: which output, what to load, and with which options.
//!
//! Planning has no effects, and knows the outside only through [`Environment`]. Each command starts
//! from [`Plan::from_common_flags`] in its own `plan` function. A plan does not change while it runs.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{bail, ensure};

use super::arguments::{Common, Percentage, Select};
use super::ignored::GivenFlag;
use super::{Viewer, annotate, compilations, diff, input, loops, preferences, report, script, top};
use crate::analysis::AnalysisOptions;
use crate::export::script::ScriptOptions;
use crate::files::Search;
use crate::ingest::{self, Request};
use crate::listing::{Options, ReportOptions};
use crate::model::OwnCode;
use crate::tui::{Settings, Theme};

/// What a plan depends on besides the arguments.
pub struct Environment {
    /// Whether standard output is a terminal.
    pub is_terminal: bool,
    /// `TERM=dumb`
    pub is_dumb: bool,
    pub preferences: Settings,
    /// A message for each mistake in the preferences file.
    pub preference_errors: Vec<String>,
    /// Called only if no recording is named, because it may wait for a pipe.
    pub default_input: fn() -> PathBuf,
    pub exists: fn(&Path) -> bool,
}

impl Environment {
    pub fn of_process() -> Self {
        let (mut preferences, preference_errors) = preferences::load();
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            preferences.theme = Theme::None;
        }
        Self {
            is_terminal: io::stdout().is_terminal(),
            is_dumb: std::env::var_os("TERM").is_some_and(|term| term == "dumb"),
            preferences,
            preference_errors,
            default_input: input::default_input,
            exists: Path::exists,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    Tui,
    Text,
    Json,
    /// The file to write, or `-` for standard output.
    Html(PathBuf),
}

impl Output {
    /// `has_screen` is false for a result that can only be printed.
    fn choose(args: &Common, has_screen: bool, env: &Environment) -> anyhow::Result<Self> {
        let flags = &args.output;
        Ok(match &args.html {
            Some(file) => Self::Html(file.clone()),
            None if flags.json => Self::Json,
            None if flags.stdio || !has_screen => Self::Text,
            None if env.is_terminal && (flags.tui || !env.is_dumb) => Self::Tui,
            None if flags.tui => {
                bail!("--tui needs a terminal, but the output is redirected; use --stdio")
            }
            None => Self::Text,
        })
    }
}

/// What is shown, with the options that only one command has.
pub enum Task {
    /// `--header-only`
    Header,
    /// `report --diagnostics`
    Diagnostics,
    Report(report::ReportTask),
    Top(top::TopTask),
    Annotate(annotate::Target),
    /// `annotate --hot-regions`, which prints the code of regions with at least this percentage.
    Regions {
        threshold: f64,
    },
    Loops,
    Compilations,
    Diff(diff::DiffTask),
    Script(ScriptOptions),
}

pub struct Plan {
    pub task: Task,
    pub output: Output,
    /// What to load. `diff` loads each of its runs in this way.
    pub request: Request,
    /// The name of the recording in titles and messages.
    pub name: String,
    pub select: Select,
    /// Whether inlined functions are frames of call paths.
    pub inline: bool,
    /// The rule for the user's own code, if samples are charged to that.
    pub own_code: Option<Arc<OwnCode>>,
    pub report: ReportOptions,
    pub analysis: AnalysisOptions,
    pub listing: Options,
    pub ascii: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// `--stdio-color always`
    pub wants_colour: bool,
    /// Set for a demo, which lacks files on purpose: no advice about them can help.
    pub hides_diagnostics: bool,
    pub given_flags: Vec<GivenFlag>,
}

impl Plan {
    pub fn new(
        command: &Viewer,
        given_flags: Vec<GivenFlag>,
        env: &Environment,
    ) -> anyhow::Result<Self> {
        let mut plan = match command {
            Viewer::Default(args) => report::plan(args, env),
            Viewer::Report(args) => report::plan(&args.with_symbol_filter(env), env),
            Viewer::Annotate(args) => annotate::plan(args, env),
            Viewer::Loops(args) => loops::plan(args, env),
            Viewer::Compilations(args) => compilations::plan(args, env),
            Viewer::Diff(args) => diff::plan(args, env),
            Viewer::Script(args) => script::plan(args, env),
            Viewer::Top(args) => top::plan(args, env),
        }?;
        plan.request.stacks |= plan.own_code.is_some();
        Ok(Self { given_flags, ..plan })
    }

    /// Starts a plan from the preferences and from the flags that all commands share.
    pub fn from_common_flags(
        task: Task,
        args: &Common,
        input: Option<&PathBuf>,
        env: &Environment,
    ) -> anyhow::Result<Self> {
        let has_screen = match &task {
            Task::Header | Task::Diagnostics | Task::Script(_) => false,
            Task::Report(task) => task.has_screen(),
            Task::Diff(task) => task.fail_above.is_none(),
            Task::Top(_)
            | Task::Annotate(_)
            | Task::Regions { .. }
            | Task::Loops
            | Task::Compilations => true,
        };
        let output = Output::choose(args, has_screen, env)?;
        let is_page = matches!(output, Output::Html(_));
        ensure!(
            !is_page || has_screen || matches!(task, Task::Diff(_)),
            "--html writes the plain list; drop the flags that choose another format"
        );
        // JSON is for scripts, so it does not depend on one user's preferences.
        let preferred =
            if output == Output::Json { &Settings::default() } else { &env.preferences };
        let input = input.cloned().unwrap_or_else(env.default_input);
        let show = &args.show;
        let verbose = args.output.verbose > 0;
        let relative = args.select.rows.percentage == Percentage::Relative;
        let mut listing = show.apply(preferred.options);
        listing.source |= is_page && !show.no_source;
        // Call chains take as long to read as all the rest, so text and JSON skip them if they can.
        let shows_callers = is_page || output == Output::Tui;
        Ok(Self {
            task,
            name: ingest::input_name(&input),
            request: Request {
                input,
                search: Search { is_for_page: is_page, ..args.find.clone().into() },
                stacks: shows_callers,
                mangled: show.no_demangle,
                wait_for_downloads: output != Output::Tui,
                ..Request::default()
            },
            select: args.select.clone(),
            inline: false,
            // The flag asks for the rule in the preferences, for JSON too.
            own_code: args.select.rows.own_code.then(|| env.preferences.own_code.clone()),
            report: ReportOptions {
                all_events: show.group,
                periods: show.show_total_period || verbose,
                relative,
                full_paths: show.full_paths || verbose,
                limit: args.select.rows.percent_limit.unwrap_or(0.0),
                totals: shows_callers,
                ..ReportOptions::default()
            },
            analysis: AnalysisOptions {
                stored_models: "",
                syntax: show.disassembler_style.map_or(preferred.analysis.syntax, Into::into),
                cpuid: show.cpuid.as_deref().map(Arc::from),
                lines: output == Output::Json || listing.needs_lines(),
                calls: shows_callers,
                all_events: show.group,
                relative,
                modeller: None,
            },
            listing,
            ascii: preferred.ascii || args.output.ascii,
            quiet: args.output.quiet,
            verbose,
            wants_colour: args.output.stdio_color.as_deref() == Some("always"),
            hides_diagnostics: false,
            given_flags: Vec::new(),
            output,
        })
    }

    /// Whether the output goes to the full screen or to a page, which both have every view.
    pub fn is_interactive(&self) -> bool {
        matches!(self.output, Output::Tui | Output::Html(_))
    }
}
