//! Formats a comparison: what changed overall, the list of functions, and two aligned listings.

mod layout;
mod list;
mod printed;
mod rows;
mod summary;
mod unit;

pub use layout::{PairLayout, unchanged_cold_code};
pub use list::ChangeList;
pub use rows::PairPainter;
pub use summary::{
    describe_edits, describe_progress, describe_side, headline, pair_title, remarks,
};
pub use unit::{Unit, describe_change, describe_gap, relative, role};
