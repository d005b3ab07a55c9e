//! Writers of inputs. They follow the published formats and share no code with jittui's readers.

#[path = "bytes.rs"]
mod bytes;
#[path = "elf.rs"]
mod elf;
#[path = "jit.rs"]
mod jit;
#[path = "perf.rs"]
mod perf;

pub use bytes::*;
pub use elf::*;
pub use jit::*;
pub use perf::*;
