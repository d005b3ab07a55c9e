//! Rows of role-tagged spans and gutter cells, shared by every output. Each output picks the colours.

mod accesses;
mod cells;
mod columns;
mod compilations;
mod describe;
pub mod diff;
mod flame;
mod folds;
mod gutter;
mod lanes;
mod layout;
mod line;
mod loops;
mod model;
mod notes;
mod numbers;
mod operands;
mod options;
mod printed;
mod regions;
mod report;
mod rows;
mod short_name;
mod source;
mod source_view;

pub use cells::Cells;
use columns::{Cell, Column, Columns};
pub use compilations::{CompilationList, describe_deopt};
pub use describe::{
    MIN_WARNING_SHARE, describe_caller, describe_condition, describe_diagnostic, describe_events,
    describe_filter, describe_function, describe_samples,
};
pub use flame::{FlameCell, flame_label, flame_levels};
pub use folds::Folds;
pub use layout::{Layout, Row};
pub use line::{Heat, Line, Role, ascii};
pub use loops::{LoopList, class_name};
pub use model::{bound_name, cause_name, describe_doubt, why_no_model};
pub use numbers::{bar, parse_percent, percent};
pub use options::{Comments, Counts, Offsets, Options};
pub use printed::{PLACE_TITLES, describe_place, thread_counts};
pub use regions::Regions;
pub use report::{
    Branching, CallPaths, Entry, Field, Order, PathOptions, PathStyle, PathValue, Report,
    ReportOptions, fold,
};
pub use rows::{Painter, Viewport};
pub use short_name::short_name;
pub use source::InlineChains;
pub use source_view::{Cost, SourceRow, SourceView, inlined_functions};

pub use crate::words::{count, plural};
