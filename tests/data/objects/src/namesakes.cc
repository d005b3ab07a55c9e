#define INLINE inline __attribute__((always_inline))
INLINE void put(long x) { __asm__ volatile("nop" ::"r"(x)); }
INLINE void put(char x) { __asm__ volatile("cld" ::"r"(x)); }
void both(long x) {
    put(x);
    put(char(x));
}
