//! What `report` and `annotate` both do before they show anything: load, select and warn.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::arguments::{Common, Percentage};
use super::output::{print, warn};
use crate::export::Printer;
use crate::ingest::{self, Request};
use crate::isa::fusion::Core;
use crate::listing::{self, Options, Recipe, Shape, View, plural};
use crate::model::Progress;
use crate::query;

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
    pub request: Request,
}

impl<'a> Session<'a> {
    /// `text_only` is for results that have no screen.
    pub fn new(
        common: &'a Common,
        input: Option<PathBuf>,
        text_only: bool,
    ) -> anyhow::Result<Self> {
        let output = &common.output;
        let medium = match io::stdout().is_terminal() {
            _ if output.json => Medium::Json,
            _ if output.stdio || text_only => Medium::Text,
            true => Medium::Screen,
            false if output.tui => {
                bail!("--tui needs a terminal, and standard output is none; use --stdio")
            }
            false => Medium::Text,
        };
        let request = Request {
            input: input.unwrap_or_else(|| "perf.data".into()),
            search: common.find.clone().into(),
            stacks: true,
            wait_for_downloads: medium != Medium::Screen,
        };
        Ok(Self { common, medium, request })
    }

    /// Loads the recording, and applies the event and the filters of the command line.
    pub fn open(&mut self) -> anyhow::Result<Arc<View>> {
        let view = View::new(ingest::load(&self.request, &Progress::default())?);
        let profile = view.profile();
        let event = match &self.common.select.event {
            None => view.event,
            Some(name) => query::find_event(profile, name).with_context(|| {
                let names: Vec<_> =
                    profile.events.values().map(|event| event.name.as_str()).collect();
                let choice = if names.is_empty() {
                    "it has none".into()
                } else {
                    format!("choose from {}", names.join(", "))
                };
                format!("{} has no event {name}; {choice}", self.request.input.display())
            })?,
        };
        Ok(Arc::new(view.with(event, self.common.select.filter(&view), false)))
    }

    pub fn options(&self) -> Options {
        self.common.show.apply(Options::default())
    }

    pub fn recipe(&self, view: &View) -> Recipe {
        let show = &self.common.show;
        Recipe {
            syntax: show.syntax().unwrap_or_default(),
            core: show.cpuid.as_ref().and_then(|id| Core::identify(id, view.event_name())),
            lines: self.medium == Medium::Json || self.options().needs_lines(),
            calls: self.medium != Medium::Json,
            all_events: show.group,
            relative: self.common.select.percentage == Percentage::Relative,
        }
    }

    pub fn shape(&self) -> Shape {
        Shape {
            all_events: self.common.show.group,
            periods: self.common.show.show_total_period,
            relative: self.common.select.percentage == Percentage::Relative,
            limit: self.common.select.percent_limit,
            ..Shape::default()
        }
    }

    pub fn print(&self, write: impl FnOnce(&mut Printer) -> io::Result<()>) -> anyhow::Result<()> {
        print(|out| write(&mut Printer { out, ascii: self.common.output.ascii }))
    }

    pub fn warn(&self, message: impl std::fmt::Display) {
        if !self.common.output.quiet {
            warn(message);
        }
    }

    /// Says what could not be resolved, and why there is nothing to show if that is so.
    pub fn warn_about(&self, view: &View) {
        let diagnostics = &view.profile().diagnostics;
        for diagnostic in diagnostics.iter().take(WARNINGS_SHOWN) {
            self.warn(listing::describe_diagnostic(view, diagnostic));
        }
        if let Some(more) = diagnostics.len().checked_sub(WARNINGS_SHOWN).filter(|&more| more > 0) {
            self.warn(format!(
                "`jittui report --diagnostics` lists {}",
                plural(more as u64, "more warning")
            ));
        }
        if let Some(why) = self.why_empty(view) {
            self.warn(why);
        }
    }

    pub fn why_empty(&self, view: &View) -> Option<String> {
        let why = format!("{}: {}", self.request.input.display(), view.why_empty()?);
        let filter = listing::describe_filter(view);
        Some(if view.filter.is_empty() {
            why
        } else {
            format!("{why} ({filter}); widen it or drop its flag")
        })
    }
}
