//! The root of the shared library that `build.rs` makes. It has no dependencies.

mod collector;
mod records;
