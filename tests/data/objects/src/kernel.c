/* Stands in for vmlinux. */
long jiffies;
__attribute__((noinline)) long read_clock(void) { return jiffies; }
long ktime_get(void) { return read_clock() + 1; }
#ifdef __x86_64__
__asm__(".text; .globl entry, entry_after_frame; .type entry, @function\n"
        "entry: nop; entry_after_frame: nop; ret; .size entry, . - entry");
#endif
