//! Builds inputs in code, and runs the binary on them. A test file takes it as `pub mod support;`.

mod folder;
mod writers;

pub use folder::{Folder, Report, jittui};
pub use writers::*;
