//! Names, bytes and source lines, from the files that describe code. Nothing here reads perf.data.

mod body;
pub mod demangle;
mod dwarf;
mod elf;
mod excerpts;
mod go;
pub mod jit;
mod kernel;
mod lines;
mod ranges;

pub use body::{Body, Content};
pub use demangle::Name;
pub use dwarf::byte_order;
pub use elf::{Elf, Exports, Extent, Import, Occupant};
pub use excerpts::{excerpts, withhold_scripts};
pub use kernel::{Kernel, KernelFunction, KernelImage, KernelModule};
pub use lines::{LineRun, Lines, SourceFrame};
