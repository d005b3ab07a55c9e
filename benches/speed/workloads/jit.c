/* A JIT for x86-64 that writes a jitdump, every fourth function with a line table.
 *
 *     jit CPU_MILLISECONDS FUNCTIONS CALLEE_PERMILLE
 *
 * Function i spins for a while and then calls function i * CALLEE_PERMILLE / 1000, so low numbers
 * are hot, and the stacks get deeper as CALLEE_PERMILLE nears 1000. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define EMIT(s) (memcpy(p, s, sizeof s - 1), p += sizeof s - 1)
#define EMIT32(v) do { int32_t x = (v); memcpy(p, &x, 4); p += 4; } while (0)

static FILE *dump;

static uint64_t ns(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000000000ull + t.tv_nsec;
}

static uint32_t rnd(void) {
    static uint64_t s = 1;
    return (s = s * 6364136223846793005ull + 1) >> 33;
}

static void u32(uint32_t v) { fwrite(&v, 4, 1, dump); }
static void u64(uint64_t v) { fwrite(&v, 8, 1, dump); }
static void record(uint32_t id, size_t body) { u32(id); u32(16 + body); u64(ns(CLOCK_MONOTONIC)); }

__attribute__((noinline)) uint64_t native_mix(uint64_t x) {
    for (int i = 0; i < 200; i++) x = (x ^ x >> 29) * 0x9e3779b97f4a7c15ull;
    return x;
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    uint64_t budget = atoi(argv[1]) * 1000000ull, total = 1;
    long n = atoi(argv[2]), permille = atoi(argv[3]);
    char name[64];
    sprintf(name, "jit-%d.dump", getpid());
    int fd = open(name, O_CREAT | O_TRUNC | O_RDWR, 0644);
    if (fd < 0 || mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
        return perror(name), 1;
    dump = fdopen(fd, "w");
    u32(0x4A695444); u32(1); u32(40); u32(62); u32(0); u32(getpid()); u64(ns(CLOCK_MONOTONIC)); u64(0);

    uint8_t **fn = malloc(n * sizeof *fn);
    uint8_t *p = mmap(0, n * 512, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < n; i++) {
        fn[i] = p += -(uintptr_t)p & 15;
        int rounds = i ? 4 + rnd() % 28 : 32;
        /* push rbp; mov rbp, rsp; mov ecx, N */
        EMIT("\x55\x48\x89\xe5\xb9"); EMIT32(i ? 8 + rnd() % 24 : 32);
        uint8_t *top = p;
        /* imul; rol; xor */
        for (int r = 0; r < rounds; r++) EMIT("\x48\x6b\xff\x21\x48\xc1\xc7\x05\x48\x31\xcf");
        /* dec ecx; jnz top */
        EMIT("\xff\xc9\x0f\x85"); EMIT32(top - (p + 4));
        if (i) { EMIT("\xe8"); EMIT32(fn[i * permille / 1000] - (p + 4)); } else EMIT("\x48\x89\xf8");
        EMIT("\x5d\xc3");
        if (i % 4 == 0) {
            record(2, 16 + rounds * (16 + sizeof "big.toy")); u64((uintptr_t)fn[i]); u64(rounds);
            for (int r = 0; r < rounds; r++) {
                u64((uintptr_t)top + 11 * r); u32(r + 1); u32(0); fwrite("big.toy", 8, 1, dump);
            }
        }
        size_t len = sprintf(name, "big_fn_%05ld", i) + 1, size = p - fn[i];
        record(0, 40 + len + size);
        u32(getpid()); u32(getpid()); u64((uintptr_t)fn[i]); u64((uintptr_t)fn[i]); u64(size); u64(i);
        fwrite(name, len, 1, dump); fwrite(fn[i], size, 1, dump);
    }
    fflush(dump);
    while (ns(CLOCK_PROCESS_CPUTIME_ID) < budget)
        for (int i = 0; i < 10000; i++)
            total += native_mix(((uint64_t (*)(uint64_t))fn[rnd() % n])(total));
    printf("%016lx\n", total);
}
