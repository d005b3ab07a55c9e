//! Filters, totals, call trees and timelines, all derived from a profile.
//!
//! Each query is one pass over the samples that a [`Scope`] admits, so nothing needs to be kept in
//! step when a filter changes: a [`View`] holds the answers, and another filter is another view.

mod accesses;
mod branches;
mod calls;
mod filter;
mod groups;
mod labels;
mod latency;
mod names;
mod outline;
mod places;
mod recursion;
mod scope;
mod sites;
mod tally;
mod time_spec;
mod timeline;
mod totals;
mod tree;
mod view;
mod weight;
mod weight_table;

pub use crate::ingest::DataPlace;
pub use accesses::{Accesses, Touch};
pub use branches::{Branches, Run, Taken};
pub use calls::{Call, Calls};
pub use filter::{Condition, Filter};
pub use groups::{Group, Key, Part};
pub use labels::{Label, LabelId, LabelKind, Labels};
pub use latency::Latency;
pub use names::{
    find_event, functions_containing, functions_named, is_named, on_each_kind_of_core,
};
pub use outline::{Direction, ItemId, Outline, PATH_LIMIT};
pub use places::Place;
pub use scope::{Scope, Sieve};
use tally::SiteTally;
pub use tally::Tally;
pub use time_spec::TimeSpec;
pub use timeline::{Timeline, Track};
pub use tree::{CallTree, Frame, Step, WeighedTree};
pub use view::View;
pub use weight::{Measure, Weight};
pub use weight_table::WeightTable;
