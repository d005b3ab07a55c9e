//! Takes the place of this folder on a host without perf, where nothing can be started.

mod options;
mod outcome;

use std::fs::File;
use std::path::Path;

pub use options::{FlagValue, Options};
pub use outcome::{Outcome, RunOutcome};

use crate::model::Diagnostic;

fn refusal(command: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "`jittui {command}` needs Linux and its perf; run it there, and bring the result here with \
         `jittui archive`"
    )
}

pub fn record(_: Options, _: impl Fn(&str)) -> anyhow::Result<Outcome> {
    Err(refusal("record"))
}

pub enum Runner {}

impl Runner {
    pub fn new() -> anyhow::Result<Self> {
        Err(refusal("diff --run"))
    }

    pub fn folder(&self) -> &Path {
        match *self {}
    }

    pub fn record(
        &self,
        _: &Path,
        _: &[std::ffi::OsString],
        _: impl Fn() -> bool,
    ) -> anyhow::Result<RunOutcome> {
        match *self {}
    }
}

pub enum Live {}

impl Live {
    pub fn start(_: Options, _: Option<std::time::Duration>) -> anyhow::Result<(Self, File)> {
        Err(refusal("top"))
    }

    pub fn folder(&self) -> &Path {
        match *self {}
    }

    pub fn output(&self) -> String {
        match *self {}
    }

    pub fn status(&self) -> Option<u8> {
        match *self {}
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        match *self {}
    }
}
