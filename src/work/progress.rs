//! The progress of slow work, shared between the thread that works and the one that draws.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

#[derive(Debug, Default)]
pub struct Progress {
    done: AtomicU64,
    total: AtomicU64,
    cancelled: AtomicBool,
}

/// The user no longer wants the result.
#[derive(Debug)]
pub struct Cancelled;

impl Progress {
    /// Starts counting anew, towards a total of `bytes`. A pipe has no known size, and passes 0.
    pub fn expect(&self, bytes: u64) {
        self.done.store(0, Relaxed);
        self.total.store(bytes, Relaxed);
    }

    /// Counts `bytes` as read. Fails if the user has cancelled.
    pub fn advance(&self, bytes: u64) -> Result<(), Cancelled> {
        self.done.fetch_add(bytes, Relaxed);
        if self.cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    /// The bytes read, and the bytes expected if that is known.
    pub fn bytes(&self) -> (u64, Option<u64>) {
        let total = self.total.load(Relaxed);
        (self.done.load(Relaxed), (total > 0).then_some(total))
    }

    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }
}

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("cancelled")
    }
}

impl std::error::Error for Cancelled {}
