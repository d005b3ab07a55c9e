//! Jitdumps, as `tools/perf/Documentation/jitdump-specification.txt` in Linux describes them.
//!
//! linux-perf-data parses the records. It trusts their sizes and counts, so those are checked here.

mod contents;
mod scan;

pub use contents::EhFrame;
pub(super) use scan::read;

use std::num::NonZeroU64;

use linux_perf_data::Endianness;

use super::Move;
use crate::model::Machine;

/// A larger record is taken for damage.
const LARGEST_RECORD: u32 = 1 << 30;

/// In the header's padding, this marks a dump of code that was copied out of a process.
pub const COPIED_MARK: u32 = u32::from_be_bytes(*b"copy");

/// Why copied bytes may not be those that ran. It is kept in the top byte of a load's `code_index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The JIT changed a little of the code after it had announced it.
    Patched = 1,
    /// The JIT changed much of it, and may have freed it.
    Overwritten = 2,
    /// The code may have been copied long after it was made: on attaching, or at the exit.
    Late = 3,
}

impl Doubt {
    const SHIFT: u32 = 56;

    /// The `code_index` for the load that is numbered `serial`.
    pub fn index(serial: u64, doubt: Option<Self>) -> u64 {
        doubt.map_or(0, |doubt| doubt as u64) << Self::SHIFT | serial
    }

    fn of(code_index: u64) -> Option<Self> {
        let all = [Self::Patched, Self::Overwritten, Self::Late];
        all.into_iter().find(|&doubt| doubt as u64 == code_index >> Self::SHIFT)
    }

    fn caveat(self) -> &'static str {
        match self {
            Self::Patched => "the JIT patched this code while it ran; this is its last form",
            Self::Overwritten => {
                "the JIT overwrote this code unannounced; this is its earlier form"
            }
            Self::Late => "this code was copied late, and may have changed since it was sampled",
        }
    }
}

pub(super) struct Index {
    pub moves: Vec<Move>,
    machine: Machine,
    endian: Endianness,
    /// One for each load.
    places: Vec<Place>,
    /// Whether the line tables, taken together, look biased.
    biased: bool,
}

/// Where in the file the records about one load start.
#[derive(Clone, Copy)]
struct Place {
    load: u64,
    lines: Option<NonZeroU64>,
    unwinding: Option<NonZeroU64>,
}
