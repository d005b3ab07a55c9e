//! What flags and preferences decide.

use std::sync::Arc;

use super::{Keymap, Theme};
use crate::analysis::AnalysisOptions;
use crate::ingest::Request;
use crate::listing::{Options, ReportOptions};
use crate::model::OwnCode;
use crate::query::Direction;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub keymap: Keymap,
    pub theme: Theme,
    pub ascii: bool,
    pub report: ReportOptions,
    pub direction: Direction,
    pub analysis: AnalysisOptions,
    pub options: Options,
    /// The rule for the user's own code, which a key applies.
    pub own_code: Arc<OwnCode>,
    /// Whether the user has chosen the event. Otherwise it follows a growing recording's default.
    pub keeps_event: bool,
    /// What the title calls the recording.
    pub name: String,
    /// How to load the recording again.
    pub request: Request,
    /// A message that the status line shows until the first key.
    pub greeting: Option<String>,
}
