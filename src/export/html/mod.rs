//! Writes one self-contained HTML page, from the same rows as the screen.

mod flame;
mod functions;
mod page;
mod profile;

pub use page::{Page, PageRow};
pub use profile::{Contents, Focus, profile};

/// A page holds the functions that make up this percentage of the samples, but no more than
/// [`MAX_FUNCTIONS`], and no more than fit in [`BUDGET`] bytes.
pub const COVERED: f64 = 95.0;
pub const MAX_FUNCTIONS: usize = 50;
pub const BUDGET: usize = 960_000;
