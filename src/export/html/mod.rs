//! Writes one self-contained HTML page, from the same rows as the screen.

mod about;
mod flame;
mod functions;
mod page;
mod profile;

pub use about::About;
pub use functions::{Detail, Functions};
pub use page::{ListRow, Page, PageRow, Spans, paragraph};
pub use profile::{Contents, Focus, profile};

/// A page holds the functions that make up this percentage of the samples, but no more than
/// [`MAX_FUNCTIONS`], and no more than fit in [`BUDGET`] bytes.
pub const COVERED: f64 = 95.0;
pub const MAX_FUNCTIONS: usize = 50;
pub const BUDGET: usize = 960_000;
/// A function that was asked for by name may exceed the budget, but not have more rows than this.
pub const MAX_ROWS_BY_NAME: usize = 30_000;
/// No row of a listing takes fewer bytes, so a long listing can be ruled out before it is made.
pub const MIN_ROW_SIZE: usize = 60;
