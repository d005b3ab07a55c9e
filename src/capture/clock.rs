//! The clock that `perf record -k 1` and jitdumps use.

use std::time::Duration;

use nix::time::ClockId;

/// The time of `CLOCK_MONOTONIC`, in nanoseconds.
pub fn now() -> u64 {
    let time = ClockId::CLOCK_MONOTONIC.now().expect("Linux has a monotonic clock");
    Duration::from(time).as_nanos() as u64
}
