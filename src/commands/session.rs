//! What `report` and `annotate` both do around what they show: load, select and warn.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::arguments::{Common, Percentage};
use super::output::{print, warn};
use super::{input, loading, preferences};
use crate::analysis::AnalysisOptions;
use crate::export::Printer;
use crate::ingest::{self, Feed, Pace, Request, Source};
use crate::listing::{self, Report, ReportOptions, plural};
use crate::model::Diagnostic;
use crate::query;
use crate::query::View;
use crate::tui::{Interface, Settings, Start, Supply, Theme};

/// More would bury the output, so the rest is left to `--diagnostics`.
const WARNINGS_SHOWN: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Screen,
    Text,
    Json,
}

pub struct Session<'a> {
    pub common: &'a Common,
    pub medium: Medium,
    /// The preferences, with the flags on top.
    pub settings: Settings,
    pub interface: Interface,
}

impl<'a> Session<'a> {
    /// `text_only` is for results that have no screen.
    pub fn new(
        common: &'a Common,
        input: Option<PathBuf>,
        text_only: bool,
    ) -> anyhow::Result<Self> {
        let output = &common.output;
        let is_dumb = std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let medium = match io::stdout().is_terminal() {
            _ if output.json => Medium::Json,
            _ if output.stdio || text_only => Medium::Text,
            true if output.tui || !is_dumb => Medium::Screen,
            false if output.tui => {
                bail!("--tui needs a terminal, and standard output is none; use --stdio")
            }
            _ => Medium::Text,
        };
        let (preferred, mistakes) =
            if medium == Medium::Json { Default::default() } else { preferences::load() };
        let input = input::or_default(input);
        let (show, relative) = (&common.show, common.select.percentage == Percentage::Relative);
        let options = show.apply(preferred.options);
        let colourless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        let settings = Settings {
            theme: if colourless { Theme::None } else { preferred.theme },
            ascii: preferred.ascii || output.ascii,
            report: ReportOptions {
                all_events: show.group,
                periods: show.show_total_period || output.verbose > 0,
                relative,
                full_paths: show.full_paths || output.verbose > 0,
                limit: common.select.percent_limit,
                totals: medium == Medium::Screen,
                ..ReportOptions::default()
            },
            analysis: AnalysisOptions {
                syntax: show.syntax().unwrap_or(preferred.analysis.syntax),
                cpuid: show.cpuid.as_deref().map(Arc::from),
                lines: medium == Medium::Json || options.needs_lines(),
                calls: medium == Medium::Screen,
                all_events: show.group,
                relative,
                modeller: None,
            },
            options,
            name: ingest::input_name(&input),
            request: Request {
                input,
                search: common.find.clone().into(),
                stacks: true,
                mangled: show.no_demangle,
                wait_for_downloads: medium != Medium::Screen,
                ..Request::default()
            },
            keeps_event: common.select.event.is_some(),
            greeting: mistakes.first().cloned(),
            ..preferred
        };
        let mut session = Self { common, medium, settings, interface: Interface::new() };
        let wants_colour = output.stdio_color.as_deref().is_some_and(|when| when == "always");
        session.unheeded(
            [(wants_colour && medium != Medium::Screen, "--stdio-color")],
            "text has no colour",
        );
        mistakes.iter().for_each(|mistake| session.warn(mistake));
        Ok(session)
    }

    /// Loads the recording, and applies the event and the filters of the command line.
    pub fn open(&mut self, inlined: bool) -> anyhow::Result<Arc<View>> {
        let request = self.settings.request.clone();
        let on_screen = self.medium == Medium::Screen;
        let view = View::new(if on_screen && !loading::is_piped(&request) {
            self.interface.load(&self.settings, move |progress| ingest::load(&request, progress))?
        } else {
            loading::load(&request, self.common.output.quiet, !on_screen)?
        });
        self.select(view, inlined)
    }

    /// As [`Self::open`], but it returns the first samples of a big file or a pipe at once, and the
    /// screen gets the rest as they are read.
    pub fn follow(&mut self, inlined: bool) -> anyhow::Result<Arc<View>> {
        // A range of time is reckoned from the whole recording.
        if self.medium != Medium::Screen || self.common.select.time.is_some() {
            return self.open(inlined);
        }
        let request = self.settings.request.clone();
        let (supply, delay) = match loading::is_piped(&request) {
            true => (Supply::Pipe, Duration::from_secs(1)),
            false => (Supply::File, Duration::from_millis(500)),
        };
        let view = self.interface.follow(&self.settings, supply, |screen| {
            let pace = Pace { delay, window: None };
            Feed::start(request, Source::Input, pace, move |snapshot| screen.send(snapshot))
        })?;
        self.select(view, inlined)
    }

    fn select(&mut self, view: View, inlined: bool) -> anyhow::Result<Arc<View>> {
        let profile = view.profile();
        let event = match &self.common.select.event {
            None => view.event,
            Some(name) => query::find_event(profile, name).map(Some).with_context(|| {
                let names: Vec<_> =
                    profile.events.values().map(|event| event.name.as_str()).collect();
                let choice = if names.is_empty() {
                    "drop --event".into()
                } else {
                    format!("choose from {}", names.join(", "))
                };
                format!("{} has no event {name}; {choice}", self.settings.name)
            })?,
        };
        ensure!(
            self.common.select.time.is_none() || view.span() != Default::default(),
            "the samples of {} have no times; drop --time, or record with perf record -T",
            self.settings.name
        );
        let select = &self.common.select;
        if let Some(event) = event.map(|id| &profile.events[id]) {
            let totals = plural(event.samples.totals() as u64, "sample");
            if select.time.is_some() && event.samples.totals() > 0 {
                self.tell(format!(
                    "--time leaves out {totals} of {} for the whole run",
                    event.name
                ));
            }
        } else {
            self.unheeded(select.of_samples(), "this file holds code and no samples");
        }
        Ok(Arc::new(view.with(event, self.common.select.filter(&view)?, inlined)))
    }

    /// Hands over to the full screen, until the user leaves it.
    pub fn interact(mut self, view: Arc<View>, start: Start) -> anyhow::Result<()> {
        let options = self.settings.report.clone();
        let report = self.interface.load(&self.settings, |_| Ok(Report::new(view, options)))?;
        self.interface.run(report, self.settings, start)
    }

    pub fn print(&self, write: impl FnOnce(&mut Printer) -> io::Result<()>) -> anyhow::Result<()> {
        print(|out| write(&mut Printer { out, ascii: self.settings.ascii }))
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        if !self.common.output.quiet {
            warn(message);
        }
    }

    /// Says of each of `flags` that was given that it has no effect, and `why`.
    pub fn unheeded<'f>(&mut self, flags: impl IntoIterator<Item = (bool, &'f str)>, why: &str) {
        let given =
            Vec::from_iter(flags.into_iter().filter_map(|(given, flag)| given.then_some(flag)));
        if !given.is_empty() {
            let have = if given.len() > 1 { "have" } else { "has" };
            let message = format!("{} {have} no effect here: {why}", given.join(", "));
            self.tell(message);
        }
    }

    /// A warning, which on the screen stands in the status line.
    fn tell(&mut self, message: String) {
        if self.medium != Medium::Screen {
            return self.warn(message);
        }
        let earlier = self.settings.greeting.take().map(|earlier| earlier + "; ");
        self.settings.greeting = Some(earlier.unwrap_or_default() + &message);
    }

    /// Where only one event is printed, says what a hybrid processor's other kinds of core sampled.
    pub fn mention_other_cores(&self, view: &View) {
        let Some(own) = view.event.filter(|_| !self.common.show.group) else { return };
        let twins = query::on_each_kind_of_core(view.profile(), own).filter(|&id| id != own);
        let counts = twins.map(|id| (id, view.tally_of(id).selected.samples));
        if let Some(others) = listing::describe_events(view, counts) {
            let own = view.event_name();
            self.warn(format_args!("this is {own} alone, without {others}; --event chooses"));
        }
    }

    /// Says why nothing is shown, if the output `is_empty` and the view is the cause.
    pub fn warn_if_empty(&self, view: &View, is_empty: bool) {
        if let Some(why) = is_empty.then(|| self.why_empty(view)).flatten() {
            self.warn(why);
        }
    }

    /// Says what could not be resolved, if it concerns at least `least_share` percent of the
    /// samples or the whole recording. With `-v`, says all of it.
    pub fn warn_about(&self, view: &View, least_share: f64) {
        if self.common.output.lacks_files {
            return;
        }
        let diagnostics = &view.profile().diagnostics;
        let (least_share, most) = if self.common.output.verbose > 0 {
            (0.0, usize::MAX)
        } else {
            (least_share, WARNINGS_SHOWN)
        };
        let matters =
            |d: &&Diagnostic| d.samples == 0 || view.share_of_samples(d.samples) >= least_share;
        let shown: Vec<_> = diagnostics.iter().filter(matters).take(most).collect();
        shown
            .iter()
            .for_each(|diagnostic| self.warn(listing::describe_diagnostic(view, diagnostic)));
        if let Some(more) =
            Some(diagnostics.len() - shown.len()).filter(|&more| more > 0 && !shown.is_empty())
        {
            self.warn(format!(
                "`jittui report --diagnostics` lists {}",
                plural(more as u64, "more warning")
            ));
        }
    }

    pub fn why_empty(&self, view: &View) -> Option<String> {
        let why = format!("{}: {}", self.settings.name, view.why_empty()?);
        let filter = listing::describe_filter(view);
        Some(if view.filter.is_empty() {
            why
        } else {
            format!("{why}. The filter is {filter}: widen it or drop its flag")
        })
    }
}
