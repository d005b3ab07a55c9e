//! Builds inputs in code, and runs the binary on them. A test file takes it as `pub mod support;`.
//!
//! The writers follow the published formats and share no code with jittui's readers.

mod bytes;
mod elf;
mod folder;
mod jit;
mod perf;

pub use bytes::{Bytes, Endian};
pub use elf::Elf;
pub use folder::{Folder, Report, jittui};
pub use jit::{Dump, map};
pub use perf::{Branch, Event, KERNEL, Mode, Perf, Sample, USER, field};
