//! Runs a plan: loads the recording, selects samples, warns, and hands over to the full screen.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::output::{print, warn};
use super::plan::{Environment, Output, Plan, Task};
use super::{ignored, loading};
use crate::export::Printer;
use crate::ingest::{self, Feed, Recording, Request, SnapshotPace, Source};
use crate::listing::{self, Report, plural};
use crate::model::{Diagnostic, EventId};
use crate::query::{self, View};
use crate::tui::{Interface, SampleSource, Settings, Start};

/// More warnings would bury the output. `--diagnostics` lists the rest.
const MAX_WARNINGS: usize = 5;

pub struct Session<'a> {
    pub plan: &'a Plan,
    pub interface: Interface,
    preferences: Settings,
    /// The messages with which the screen's status line starts.
    status: Vec<String>,
}

impl<'a> Session<'a> {
    /// Warns about mistakes in the preferences, and about flags that have no effect.
    pub fn new(plan: &'a Plan, env: Environment) -> Self {
        let interface = Interface::new();
        let mut session =
            Self { plan, interface, preferences: env.preferences, status: Vec::new() };
        if plan.output != Output::Json {
            session.status.extend(env.preference_errors.first().cloned());
            env.preference_errors.iter().for_each(|error| session.warn(error));
        }
        ignored::warnings(plan).into_iter().for_each(|warning| session.notify(warning));
        session
    }

    /// The plan in the form that the full screen takes.
    pub fn tui_settings(&self) -> Settings {
        let plan = self.plan;
        let paths = if let Task::Report(task) = &plan.task { task.paths } else { None };
        Settings {
            ascii: plan.ascii,
            report: plan.report.clone(),
            direction: paths.map(|paths| paths.direction).unwrap_or_default(),
            analysis: plan.analysis.clone(),
            options: plan.listing,
            keeps_event: plan.select.event.is_some(),
            name: plan.name.clone(),
            request: plan.request.clone(),
            greeting: (!self.status.is_empty()).then(|| self.status.join("; ")),
            ..self.preferences.clone()
        }
    }

    /// Loads a recording, and applies the event and the filters of the command line.
    pub fn open(&mut self, request: &Request) -> anyhow::Result<Arc<View>> {
        let is_tui = self.plan.output == Output::Tui;
        let recording = if is_tui && !loading::is_piped(request) {
            let settings = Settings { name: self.name_of(request), ..self.tui_settings() };
            let request = request.clone();
            self.interface.load(&settings, move |progress| ingest::load(&request, progress))?
        } else {
            loading::load(request, self.plan)?
        };
        self.view_of(recording, request)
    }

    /// Like [`Self::open`] for each request. Parts of a load keep only one core busy, so two run at a
    /// time.
    pub fn open_all(&mut self, requests: &[Request]) -> anyhow::Result<Vec<Arc<View>>> {
        if self.plan.output == Output::Tui || requests.iter().any(loading::is_piped) {
            return requests.iter().map(|request| self.open(request)).collect();
        }
        let mut views = Vec::new();
        for pair in requests.chunks(2) {
            for (recording, request) in
                loading::load_together(pair, self.plan)?.into_iter().zip(pair)
            {
                views.push(self.view_of(recording, request)?);
            }
        }
        Ok(views)
    }

    fn view_of(&mut self, recording: Recording, request: &Request) -> anyhow::Result<Arc<View>> {
        // The process ends after its output, and that frees the memory faster than a drop does.
        let lives_to_the_end = self.plan.output != Output::Tui && !recording.has_temporary_files();
        let view = self.select(View::new(recording), &self.name_of(request))?;
        if lives_to_the_end {
            std::mem::forget(view.clone());
        }
        Ok(view)
    }

    /// Like [`Self::open`], but on the screen it returns the first samples of a big file or a pipe at
    /// once. The screen gets the rest as they are read.
    pub fn follow(&mut self) -> anyhow::Result<Arc<View>> {
        let plan = self.plan;
        // --time can be a percentage of the whole recording.
        if plan.output != Output::Tui || plan.select.time.is_some() {
            return self.open(&plan.request);
        }
        let request = plan.request.clone();
        let (source, delay) = if loading::is_piped(&request) {
            (SampleSource::Pipe, Duration::from_secs(1))
        } else {
            (SampleSource::File, Duration::from_millis(500))
        };
        let view = self.interface.follow(&self.tui_settings(), source, |screen| {
            let pace = SnapshotPace { delay, window: None };
            Feed::start(request, Source::Input, pace, move |snapshot| screen.send(snapshot))
        })?;
        self.select(view, &plan.name)
    }

    fn name_of(&self, request: &Request) -> String {
        if request.input == self.plan.request.input {
            self.plan.name.clone()
        } else {
            ingest::input_name(&request.input)
        }
    }

    /// Applies the event and the filters of the command line. `name` is for messages.
    pub fn select(&mut self, view: View, name: &str) -> anyhow::Result<Arc<View>> {
        let select = &self.plan.select;
        let event = match &select.event {
            Some(wanted) => Some(find_event(&view, wanted, name)?),
            None => view.event,
        };
        ensure!(
            select.time.is_none() || view.span() != Default::default(),
            "the samples of {name} have no times; drop --time, or record with perf record -T"
        );
        match event.map(|id| &view.profile().events[id]) {
            Some(event) if select.time.is_some() && event.samples.whole_run_samples() > 0 => {
                let totals = plural(event.samples.whole_run_samples() as u64, "sample");
                let name = &event.name;
                self.notify(format!("--time leaves out {totals} of {name} for the whole run"));
            }
            Some(_) => {}
            None => {
                let warnings = ignored::warnings_without_samples(self.plan);
                warnings.into_iter().for_each(|warning| self.notify(warning));
            }
        }
        let view = view.with(event, select.filter(&view)?, self.plan.inline);
        Ok(Arc::new(view.with_own_code(self.plan.own_code.clone())))
    }

    /// Runs `work`. On the screen, the user can cancel it.
    pub fn compute<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> anyhow::Result<T> {
        match self.plan.output {
            Output::Tui => self.interface.load(&self.tui_settings(), |_| Ok(work())),
            _ => Ok(work()),
        }
    }

    /// Hands over to the full screen, until the user leaves it.
    pub fn interact(mut self, view: Arc<View>, start: Start) -> anyhow::Result<()> {
        let options = self.plan.report.clone();
        let report = self.compute(|| Report::new(view, options))?;
        let settings = self.tui_settings();
        self.interface.run(report, settings, start)
    }

    pub fn print(&self, write: impl FnOnce(&mut Printer) -> io::Result<()>) -> anyhow::Result<()> {
        print(|out| write(&mut Printer { out, ascii: self.plan.ascii }))
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        if !self.plan.quiet {
            warn(message);
        }
    }

    /// Warns in the status line if the full screen will open, and otherwise on standard error.
    pub fn notify(&mut self, message: String) {
        if self.plan.output == Output::Tui { self.status.push(message) } else { self.warn(message) }
    }

    /// Where only one event is printed, says what a hybrid processor's other kinds of core sampled.
    pub fn mention_other_cores(&self, view: &View) {
        let Some(shown) = view.event else { return };
        if self.plan.report.all_events {
            return;
        }
        let others = query::on_each_kind_of_core(view.profile(), shown).filter(|&id| id != shown);
        let counts = others.map(|id| (id, view.self_time_of(id).selected.samples));
        if let Some(others) = listing::describe_events(view, counts) {
            let shown = view.event_name();
            self.warn(format_args!("this is {shown} alone, without {others}; --event chooses"));
        }
    }

    /// Says why the view has no samples, if it has none.
    pub fn warn_if_empty(&self, view: &View) {
        if let Some(why) = self.why_empty(view) {
            self.warn(why);
        }
    }

    /// Says what could not be resolved, if it concerns the whole recording or at least `min_percent`
    /// of the samples. With `-v`, says all of it.
    pub fn warn_about(&self, view: &View, min_percent: f64) {
        if self.plan.hides_diagnostics {
            return;
        }
        let diagnostics = &view.profile().diagnostics;
        let shown = if self.plan.verbose {
            Vec::from_iter(diagnostics)
        } else {
            let important = diagnostics.iter().filter(|it| concerns(it, view, min_percent));
            important.take(MAX_WARNINGS).collect()
        };
        shown.iter().for_each(|it| self.warn(listing::describe_diagnostic(view, it)));
        let left_out = diagnostics.len() - shown.len();
        if left_out > 0 && !shown.is_empty() {
            let more = plural(left_out as u64, "more warning");
            self.warn(format_args!("`jittui report --diagnostics` lists {more}"));
        }
    }

    pub fn why_empty(&self, view: &View) -> Option<String> {
        let why = format!("{}: {}", self.plan.name, view.why_empty()?);
        if view.filter.is_empty() {
            return Some(why);
        }
        let filter = listing::describe_filter(view);
        Some(format!("{why}. The filter is {filter}: widen it or drop its flag"))
    }
}

/// Whether `diagnostic` is about the whole recording, or about at least `min_percent` of its samples.
pub fn concerns(diagnostic: &Diagnostic, view: &View, min_percent: f64) -> bool {
    diagnostic.samples == 0 || view.share_of_samples(diagnostic.samples) >= min_percent
}

fn find_event(view: &View, wanted: &str, recording: &str) -> anyhow::Result<EventId> {
    query::find_event(view.profile(), wanted).with_context(|| {
        let names = Vec::from_iter(view.profile().events.values().map(|event| &*event.name));
        if names.is_empty() {
            format!("{recording} has no event {wanted}; drop --event")
        } else {
            format!("{recording} has no event {wanted}; choose from {}", names.join(", "))
        }
    })
}
