//! Positions in memory, in files and in time, as types that cannot be mixed up.

use std::fmt;

/// A run-time address. It means nothing without a process and a time.
///
/// A file that is opened on its own never ran, and is taken to be loaded at its link addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    /// The address of the byte at `offset` in a function that starts here.
    pub fn plus(self, offset: Offset) -> Self {
        Self(self.0.wrapping_add(offset.0.into()))
    }

    /// This address as an offset into the `size` bytes at `start`, if it lies in them.
    pub fn within(self, start: Self, size: u32) -> Option<Offset> {
        let distance = u32::try_from(self.0.checked_sub(start.0)?).ok()?;
        (distance < size).then_some(Offset(distance))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// An address as an ELF file's symbols and debug information give it, before the file is loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LinkAddress(pub u64);

/// A byte's distance from the start of its file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileOffset(pub u64);

/// A byte's distance from the start of its function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Offset(pub u32);

/// Nanoseconds on the recording's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub u64);

impl Time {
    /// No time is earlier than this.
    pub const MIN: Self = Self(0);
    /// No time is later than this.
    pub const MAX: Self = Self(u64::MAX);
    /// The time of a sample that was recorded without one, and of a record that perf wrote itself.
    pub const UNKNOWN: Self = Self(0);

    /// Whether this is a real time. `perf record --off-cpu` ends with samples that cover the whole
    /// run, and their times only make them sort last.
    #[inline]
    pub fn is_timestamp(self) -> bool {
        self.0 < 0xffff_ffff_0000_0000
    }

    /// Seconds from `earlier` to this time; negative if this time comes first.
    pub fn seconds_since(self, earlier: Self) -> f64 {
        (i128::from(self.0) - i128::from(earlier.0)) as f64 / 1e9
    }
}

/// Prints seconds with nine decimals, as `--time` takes them.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{:09}", self.0 / 1_000_000_000, self.0 % 1_000_000_000)
    }
}
