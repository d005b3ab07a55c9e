//! Reads the perf.data container, and yields borrowed records. Nothing here knows about symbols.
//!
//! The layouts are those of the kernel's `perf_event.h` and of perf's
//! `perf.data-file-format.txt`. Every number is in the byte order of the recording machine.

mod attr;
mod caveats;
mod cursor;
mod describe;
mod event_name;
mod events;
mod features;
mod file;
mod metadata;
mod record;
mod redact;
mod sample;
mod simpleperf;
mod split;
mod walk;

pub use attr::Attr;
pub use describe::describe;
pub use events::{Event, Events};
pub use file::{PIPE_HEADER_SIZE, PerfFile, is_recording, pipe_endian};
pub use metadata::{KERNEL_PATH, Metadata};
pub use record::{CpuMode, KernelSymbol, Loss, Mmap, Record, SideRecord, TimeConversion};
pub use redact::Unwinder;
pub use sample::{ChainMarker, RawSample, Trace, UserRegisters};
pub use simpleperf::EmbeddedFile;
pub use split::Splitter;
pub use walk::{Boundary, Records, Walk};
