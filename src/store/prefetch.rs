//! Software prefetching. A load that misses every cache takes as long as a few hundred
//! instructions, but many such loads can be in flight at once. docs/performance.md has the gain.

/// Starts to load the cache lines of the first and the last byte of `value`.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let first = std::ptr::from_ref(value).cast::<i8>();
    line(first);
    if size_of::<T>() > align_of::<T>() {
        line(first.wrapping_add(size_of::<T>() - 1));
    }
}

#[inline(always)]
fn line(_address: *const i8) {
    // SAFETY: a prefetch has no effect that a program can observe, whatever the address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) _address, options(nostack, readonly));
    }
}
