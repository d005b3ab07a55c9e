//! Makes glibc return the memory of the tables that only loading needs.
//!
//! Once a big block has been freed, glibc serves blocks of that size from the calling thread's
//! arena, and keeps them there when they are freed. Other threads cannot use that memory, so it
//! adds to the peak RSS. docs/performance.md has the gain.

/// While this guard lives, each big block is a mapping of its own, and freeing it unmaps it.
pub struct ReturnFreedBlocks(());

impl ReturnFreedBlocks {
    pub fn begin() -> Self {
        map_blocks_from(1 << 20);
        Self(())
    }
}

impl Drop for ReturnFreedBlocks {
    /// Queries allocate tables of the same sizes again and again, and are faster if those are
    /// reused.
    fn drop(&mut self) {
        map_blocks_from(32 << 20);
    }
}

fn map_blocks_from(_bytes: i32) {
    // SAFETY: these are the two limits that glibc otherwise adjusts by itself, in this proportion.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, _bytes);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * _bytes);
    }
}
