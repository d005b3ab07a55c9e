//! Running perf, and getting the code out of every JIT that it samples.
//!
//! [`record`] makes a recording, and [`Live`] a stream. In both, [`runtime`] switches on what the
//! runtimes can tell, [`tap`] reads perf's records as they come, and [`watch`] has [`copy`] take the
//! rest of the code out of each process. [`binaries`] keeps the sampled files. All of it goes into one folder: the recording's, which
//! [`output`] manages, or a temporary one.

mod binaries;
mod clock;
mod copy;
mod expiry;
mod follow;
mod gather;
mod guest;
mod hotspot;
mod inventory;
mod jit_process;
mod launch;
mod live;
mod map_events;
mod options;
mod outcome;
mod output;
mod pace;
mod perf_process;
mod process;
mod recorder;
mod runner;
mod runtime;
mod tap;
#[cfg(test)]
mod tests;
mod watch;

pub use live::Live;
pub use options::{FlagValue, Options};
pub use outcome::{Outcome, RunOutcome};
pub use recorder::record;
pub use runner::Runner;

use crate::files::MAP_FOLDER;
