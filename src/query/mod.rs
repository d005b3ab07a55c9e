//! Filters, totals, call trees and timelines, all derived from a profile.
//!
//! Each query is one pass over the samples that a [`Scope`] admits, so nothing needs to be kept in
//! step when a filter changes: the answers are thrown away and computed again.

mod branches;
mod calls;
mod filter;
mod groups;
mod names;
mod outline;
mod sites;
mod sums;
mod tally;
mod time_spec;
mod timeline;
mod tree;
mod weight;

pub use branches::{Branches, Run, Taken};
pub use calls::{Call, Calls};
pub use filter::{Condition, Filter, Scope};
pub use groups::{Group, Key, Part, group, group_totals};
pub use names::{find_event, find_functions, first_sampled_event};
pub use outline::{Direction, ItemId, Outline, PATH_LIMIT};
pub use sites::sampled_sites;
pub use tally::Tally;
pub use time_spec::TimeSpec;
pub use timeline::{Timeline, Track, time_span};
pub use tree::{CallTree, Frame, WeighedTree};
pub use weight::{Measure, Weight};
