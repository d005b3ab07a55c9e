//! Names, bytes and source lines, from the files that describe code. Nothing here reads perf.data.

mod body;
pub mod demangle;
mod dwarf;
mod elf;
pub mod jit;
mod kernel;
mod lines;

pub use body::{Body, Content};
pub use elf::{Elf, Extent, Place};
pub use kernel::{Kernel, KernelFunction, KernelImage, KernelModule};
pub use lines::{LineRun, Lines, SourceFrame};
