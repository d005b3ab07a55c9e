//! Names, bytes and source lines, from the files that describe code. Nothing here reads perf.data.

mod body;
pub mod jit;
mod lines;

pub use body::{Body, Content};
pub use lines::{LineRun, Lines, SourceFrame};
