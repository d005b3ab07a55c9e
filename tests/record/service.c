/* A service that spends its time in four places: a function of its own, one in a library, code that
 * it announces in /tmp/perf-PID.map, and code that it announces in /tmp/jit-PID.dump.
 *
 * -DOWN and -DSHARED name the first two functions, and -DLIBRARY builds the library.
 * `service SECONDS` prints a line when it is ready, and runs for that much processor time. */
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef LIBRARY
void SHARED(long n) { for (volatile long left = n; left; left--) {} }
#else
void SHARED(long n);
__attribute__((noinline)) void OWN(long n) { for (volatile long left = n; left; left--) {} }

/* Counts its argument down to 0. */
#if defined(__x86_64__)
static const uint8_t LOOP[] = {0x48, 0x83, 0xef, 0x01, 0x75, 0xfa, 0xc3};
#define MACHINE EM_X86_64
#elif defined(__aarch64__)
static const uint32_t LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#define MACHINE EM_AARCH64
#endif

static FILE *open_in_tmp(const char *format) {
    char path[64];
    sprintf(path, format, getpid());
    return fopen(path, "w+");
}

static void announce_in_dump(char *code) {
    static const char name[] = "from_dump";
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t time = now.tv_sec * 1000000000ull + now.tv_nsec;
    struct { uint32_t fields[6]; uint64_t time, flags; } header =
        {{0x4a695444, 1, 40, MACHINE, 0, getpid()}, time, 0};
    struct { uint32_t kind, size; uint64_t time; uint32_t pid, tid; uint64_t fields[4]; } load =
        {0, 56 + sizeof name + sizeof LOOP, time, getpid(), getpid(),
         {(uintptr_t)code, (uintptr_t)code, sizeof LOOP, 0}};
    FILE *dump = open_in_tmp("/tmp/jit-%d.dump");
    fwrite(&header, sizeof header, 1, dump);
    fwrite(&load, sizeof load, 1, dump);
    fwrite(name, sizeof name, 1, dump);
    fwrite(LOOP, sizeof LOOP, 1, dump);
    fflush(dump);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
}

int main(int argc, char **argv) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, LOOP, sizeof LOOP);
    memcpy(code + 256, LOOP, sizeof LOOP);
    __builtin___clear_cache(code, code + 4096);
    FILE *map = open_in_tmp("/tmp/perf-%d.map");
    fprintf(map, "%lx %zx from_map\n", (unsigned long)code, sizeof LOOP);
    fclose(map);
    announce_in_dump(code + 256);
    puts("ready");
    fflush(stdout);
    while (clock() < atof(argv[1]) * CLOCKS_PER_SEC) {
        OWN(1000000);
        SHARED(1000000);
        ((void (*)(long))code)(1000000);
        ((void (*)(long))(code + 256))(1000000);
    }
}
#endif
