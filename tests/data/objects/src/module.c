/* Stands in for a kernel module, with code in three sections. */
long ktime_get(void);
__attribute__((section(".init.text"))) int start(void) { return 0; }
__attribute__((noinline, section(".text.unlikely"))) long slow(long x) {
    return x * x;
}
long work(long x) {
    return slow(x) + ktime_get();
}
