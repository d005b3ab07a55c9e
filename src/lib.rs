//! A terminal annotator for Linux perf recordings, JIT-compiled code included.
//!
//! The modules read as the pipeline, and each imports only from those above it.

// Some of the lower folders' items serve only `capture`.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod runtimes;

mod words;

mod work;

mod store;

mod model;

mod isa;

mod files;

mod code;

mod perf;

mod ingest;

mod query;

mod analysis;

mod compare;

mod listing;

mod export;

mod tui;

#[cfg_attr(not(target_os = "linux"), path = "capture/elsewhere.rs")]
mod capture;

mod commands;

#[cfg(any(fuzzing, test))]
#[path = "../tests/fuzz/entries.rs"]
pub mod fuzz;

pub use commands::run;
