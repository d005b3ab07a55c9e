#![no_std]
#[inline(always)]
fn call<T>(f: &dyn Fn(), _: T) {
    f()
}
#[unsafe(no_mangle)]
pub fn outer() {
    call(&|| unsafe { core::arch::asm!("nop") }, 1u8);
    call(&|| unsafe { core::arch::asm!("cld") }, 1u16);
}
