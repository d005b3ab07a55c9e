//! Runs slow work on several threads, and reports its progress.

mod ordered;
pub mod parallel;
mod progress;

pub use progress::{Cancelled, Progress};
