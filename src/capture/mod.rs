//! Running perf, and getting the code out of every JIT that it samples.
//!
//! [`Capture`] makes a recording, and [`Live`] a stream. In both, [`runtime`] switches on what the
//! runtimes can tell, [`tap`] reads perf's records as they come, and [`watch`] has [`copy`] take
//! the rest of the code out of each process. Whatever is captured goes to a scratch folder.

mod clock;
// `build.rs` compiles it on its own. It is a module here so that it is linted and formatted.
#[cfg(test)]
mod collector;
mod copy;
mod earlier;
mod follow;
mod gather;
mod inventory;
mod jit_process;
mod launch;
mod litter;
mod live;
mod map_events;
mod options;
mod outcome;
mod pace;
mod perf_process;
mod process;
mod recorder;
mod records;
mod runtime;
mod scratch;
mod tap;
#[cfg(test)]
mod tests;
mod watch;

pub use live::Live;
pub use options::{FlagValue, Options};
pub use outcome::Outcome;
pub use recorder::Capture;

/// Where JITs write perf maps, whatever `TMPDIR` says.
const MAP_FOLDER: &str = "/tmp";
