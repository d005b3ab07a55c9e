/* A JIT that writes a jitdump, and moves on from the code that it has compiled.
 *
 *     jit steps              runs `first` until there is a file `1`, then `second` until there is a
 *                            file `2`, then another `second` until there is a file `3`; exits with 3
 *     jit MILLISECONDS       compiles a function with a new name after each such time, without end */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Counts its argument down to 0. */
#if defined(__x86_64__)
static const uint8_t LOOP[] = {0x48, 0x83, 0xef, 0x01, 0x75, 0xfa, 0xc3};
#define MACHINE EM_X86_64
#elif defined(__aarch64__)
static const uint32_t LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#define MACHINE EM_AARCH64
#endif

enum { SLOT = 64, SLOTS = 1024 };
typedef void (*Function)(long);

static FILE *dump;
static char *slots;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static void u32(uint32_t value) { fwrite(&value, sizeof value, 1, dump); }
static void u64(uint64_t value) { fwrite(&value, sizeof value, 1, dump); }

static Function compile(const char *name) {
    static uint64_t count;
    char *code = slots + count % SLOTS * SLOT;
    memcpy(code, LOOP, sizeof LOOP);
    __builtin___clear_cache(code, code + sizeof LOOP);
    u32(0), u32(56 + strlen(name) + 1 + sizeof LOOP), u64(now());
    u32(getpid()), u32(getpid()), u64((uintptr_t)code), u64((uintptr_t)code), u64(sizeof LOOP), u64(count++);
    fwrite(name, strlen(name) + 1, 1, dump), fwrite(LOOP, sizeof LOOP, 1, dump), fflush(dump);
    return (Function)code;
}

static void run_until(const char *name, const char *file) {
    Function function = compile(name);
    printf("\033[2Jcompiled %s\n", name), fflush(stdout);
    while (access(file, F_OK) != 0) function(1000000);
}

int main(int argc, char **argv) {
    char name[64];
    sprintf(name, "jit-%d.dump", getpid());
    int file = open(name, O_CREAT | O_TRUNC | O_RDWR, 0644);
    if (argc != 2 || mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED) return 2;
    dump = fdopen(file, "w");
    u32(0x4A695444), u32(1), u32(40), u32(MACHINE), u32(0), u32(getpid()), u64(now()), u64(0);
    slots = mmap(0, SLOTS * SLOT, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (strcmp(argv[1], "steps") == 0) {
        run_until("first", "1"), run_until("second", "2"), run_until("second", "3");
        return 3;
    }
    for (long number = 0;; number++) {
        sprintf(name, "function_%ld", number);
        Function function = compile(name);
        for (uint64_t end = now() + atol(argv[1]) * 1000000; now() < end;) function(100000);
    }
}
