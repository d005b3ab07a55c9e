//! Keeps the tables that only loading needs from staying resident afterwards.
//!
//! Once a big block has been freed, glibc serves blocks of that size from the heap of the thread
//! that asks, and keeps them there when they are freed. No later thread can use that memory.

/// While this lives, big blocks are mapped one by one, and freeing one gives it back.
pub struct ReturnFreedBlocks(());

impl ReturnFreedBlocks {
    pub fn begin() -> Self {
        map_blocks_from(1 << 20);
        Self(())
    }
}

impl Drop for ReturnFreedBlocks {
    /// Queries make tables of the same sizes again and again, and gain by reusing them.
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
