//! Slow work: sharing it between threads, and telling how far it has come.

mod ordered;
pub mod parallel;
mod progress;

pub use progress::{Cancelled, Progress};
