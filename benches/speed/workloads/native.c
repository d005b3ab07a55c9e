/* A few native functions that call each other, a dozen frames deep.
 *
 *     native CPU_MILLISECONDS */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SPIN(x, rounds) for (int i = 0; i < rounds; i++) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15ull

__attribute__((noinline)) uint64_t native_mix(uint64_t x) {
    SPIN(x, 2000);
    return x;
}

uint64_t native_right(uint64_t x, int depth);

__attribute__((noinline)) uint64_t native_left(uint64_t x, int depth) {
    SPIN(x, 40);
    return 1 + (depth ? (x >> 60 ? native_left : native_right)(x, depth - 1) : native_mix(x));
}

__attribute__((noinline)) uint64_t native_right(uint64_t x, int depth) {
    SPIN(x, 60);
    return 3 + (depth ? native_left(x, depth - 1) : native_mix(x));
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    uint64_t total = 1;
    while (clock() < atol(argv[1]) * (CLOCKS_PER_SEC / 1000))
        for (int i = 0; i < 1000; i++) total += native_left(total, 10);
    printf("%016lx\n", total);
}
