// Loops that are each slow for one known reason, and their twins without it.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#define F __attribute__((noinline, noclone))
enum { SMALL = 2048, BIG = 16 << 20, N = 1 << 16 };
F void aliased(double *s, const double *x, long n) { for (long i = 0; i < n; i++) *s = *s * x[i] + 1; }
F void restricted(double *restrict s, const double *restrict x, long n) { for (long i = 0; i < n; i++) *s = *s * x[i] + 1; }
F void counter_in_memory(long *s, const long *x, long n) { for (long i = 0; i < n; i++) *s += x[i]; }
F void counter_in_register(long *restrict s, const long *restrict x, long n) { for (long i = 0; i < n; i++) *s += x[i]; }
#define GATHER(name) F long name(const uint32_t *t, const uint32_t *at, long n) { long s = 0; for (long i = 0; i < n; i++) s += t[at[i]]; return s; }
GATHER(gather_from_ram) GATHER(gather_from_cache)
#define PROBE(name) F long name(const uint32_t *t, uint32_t mask, long n, uint32_t h) { long s = 0; for (long i = 0; i < n; i++) { h += 0x9e3779b9; uint32_t k = h; k ^= k >> 15; k *= 0x2c1b3c6d; k ^= k >> 12; s += t[k & mask]; } return s; }
PROBE(probe_ram) PROBE(probe_cache)
#define STREAM(name) F long name(const uint32_t *t, long n, long step) { long s = 0; for (long i = 0; i < n; i += step) s += t[i]; return s; }
STREAM(stride_ram) STREAM(stride_cache)
#define CHASE(name) F uint32_t name(const uint32_t *t, uint32_t at, long n) { while (n--) at = t[at]; return at; }
CHASE(chase_ram) CHASE(chase_cache)
#define FILTER(name) F long name(const uint8_t *x, long n) { long a = 0, b = 0; for (long i = 0; i < n; i++) { if (x[i] & 1) { a += i; __asm__ volatile(""); } else { b ^= a; __asm__ volatile(""); } } return a + b; }
FILTER(branch_random) FILTER(branch_sorted)
#define HORNER(x) ((((((((((((x * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2) * x + 2)
F void horner(double *restrict y, const double *restrict x, long n) { for (long i = 0; i < n; i++) y[i] = HORNER(x[i]); }
F void scale(double *restrict y, const double *restrict x, long n) { for (long i = 0; i < n; i++) y[i] = x[i] * 3 + 1; }
volatile long sink;
int main(void) {
  static double x[SMALL], y[SMALL]; static long numbers[SMALL]; static uint8_t bits[N * 16], sorted[N * 16]; static uint32_t near[SMALL], small[SMALL];
  uint32_t *table = malloc(4L * BIG), *far = malloc(4L * N * 16);
  for (long i = 0; i < BIG; i++) table[i] = (i * 1664525 + 1013904223) & (BIG - 1);
  for (long i = 0; i < N * 16; i++) far[i] = random() & (BIG - 1), bits[i] = random(), sorted[i] = i / 256;
  for (long i = 0; i < SMALL; i++) x[i] = 0.5, near[i] = random() % SMALL, small[i] = (i * 1664525 + 1013904223) % SMALL;
  // Twins run the same number of iterations.
  for (int round = 0; round < 20; round++) {
    double s = 0; long sum = 0;
    for (int k = 0; k < 1024; k++) aliased(&s, x, SMALL), restricted(&s, x, SMALL), horner(y, x, SMALL);
    for (int k = 0; k < 8192; k++) counter_in_memory(&sum, numbers, SMALL), counter_in_register(&sum, numbers, SMALL), scale(y, x, SMALL);
    for (int k = 0; k < 6; k++) sink = gather_from_ram(table, far, N * 16), sink = probe_ram(table, BIG - 1, N * 16, k), sink = probe_cache(small, SMALL - 1, N * 16, k);
    for (int k = 0; k < 6 * 512; k++) sink = gather_from_cache(small, near, SMALL);
    for (int k = 0; k < 8; k++) sink = stride_ram(table, BIG, 16);
    for (int k = 0; k < 8 * 512; k++) sink = stride_cache(small, SMALL, 1);
    sink = chase_ram(table, round, 200000), sink = chase_cache(small, round, 4000000);
    for (int k = 0; k < 4; k++) sink = branch_random(bits, N * 16), sink = branch_sorted(sorted, N * 16);
  }
}
