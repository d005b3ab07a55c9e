//! Filters, totals, call trees and timelines, all derived from a profile.
//!
//! Each query is one pass over the samples in a [`Scope`]. A [`View`] caches the results for one
//! event and one filter. Another filter makes another view, so no result is ever updated.

mod accesses;
mod branches;
mod call_tree_view;
mod callee_time;
mod calls;
mod filter;
mod groups;
mod labels;
mod latency;
mod names;
mod places;
mod recursion;
mod scope;
mod self_time;
mod sites;
mod skipped;
#[cfg(test)]
mod tests;
mod time_spec;
mod timeline;
mod totals;
mod tree;
mod view;
mod weight;
mod weight_table;

pub use crate::ingest::DataSymbol;
pub use accesses::{Accesses, MemorySample};
pub use branches::{FunctionBranches, StraightRun, TakenCounts};
pub use call_tree_view::{CallTreeView, Direction, ItemId, PATH_LIMIT};
pub use callee_time::CalleeTime;
pub use calls::{Call, Calls};
pub use filter::{Condition, Filter};
pub use groups::{Group, Key, SortKey};
pub use labels::{Label, LabelId, LabelKind, Labels};
pub use latency::Latency;
pub use names::{
    NameFit, find_event, functions_containing, functions_named, is_named, on_each_kind_of_core,
};
pub use places::Place;
use scope::CompiledFilter;
pub use scope::Scope;
pub use self_time::SelfTime;
use self_time::SiteSelfTime;
pub use time_spec::TimeSpec;
pub use timeline::{Slices, Timeline, Track};
pub use tree::{CallTree, Frame, FrameKey, WeighedTree};
pub use view::View;
pub use weight::{Measure, Weight};
pub use weight_table::WeightTable;
