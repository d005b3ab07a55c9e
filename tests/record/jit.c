// A JIT that announces its code in a perf map and nowhere else. The last argument says how it
// behaves. With any other argument before that, it waits for the recorder at each step, however
// busy the machine is.
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// Counts its argument down to 0. The last four bytes never run.
#if defined(__x86_64__)
static const uint8_t LOOP[] = {0x48, 0x83, 0xef, 0x01, 0x75, 0xfa, 0xc3, 0x90, 0x90, 0x90, 0x90};
#elif defined(__aarch64__)
static const uint32_t LOOP[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0, 0xd503201f};
#endif

static char *code;
static FILE *map;
static int is_patient;

static void compile(void) {
    code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, LOOP, sizeof LOOP);
    __builtin___clear_cache(code, code + sizeof LOOP);
}

static const char *map_path(void) {
    static char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    return path;
}

static void announce(const char *name) {
    map = map ? map : fopen(map_path(), "a");
    fprintf(map, "%lx %zx %s\n", (unsigned long)code, sizeof LOOP, name);
}

static void run(long duration_in_ms) {
    clock_t end = clock() + duration_in_ms * (CLOCKS_PER_SEC / 1000);
    while (clock() < end) ((void (*)(long))code)(1000000);
}

// Runs the code until the recorder has seen everything so far. The recorder makes perf write once
// before each poll, so counting how often the recording grows counts the polls.
static void await_recorder(void) {
    struct stat recording = {0};
    clock_t end = clock() + 10 * CLOCKS_PER_SEC;
    for (long polls = 0, size = 0; is_patient && polls < 12 && clock() < end; size = recording.st_size) {
        run(1);
        if (!stat("perf.data", &recording)) polls += recording.st_size != size;
    }
}

// Waits until the top byte of the first copy's index says that the code has changed.
static void await_label(void) {
    char path[4096], label = 0;
    snprintf(path, sizeof path, "%s/jit-%d.copied.dump", getenv("JITTUI_DUMP_DIR"), getpid());
    int dump = open(path, O_RDONLY);
    for (int tries = 0; tries < 10000 && pread(dump, &label, 1, 95) == 1 && !label; tries++) usleep(1000);
}

// Leaves a jitdump with no records in `folder`, and tells perf.
static void leave_dump(const char *folder) {
    char path[64];
    uint32_t header[10] = {0x4a695444, 1, sizeof header, 0, 0, getpid()};
    sprintf(path, "%s/jit-%d.dump", folder, getpid());
    FILE *dump = fopen(path, "w+");
    fwrite(header, sizeof header, 1, dump);
    mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
}

// A fixed amount of work, about a second's, shared among `functions` functions.
static void work(int functions) {
    char *arena = mmap(0, functions * 64, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (code = arena; code < arena + functions * 64; code += 64) {
        memcpy(code, LOOP, sizeof LOOP);
        __builtin___clear_cache(code, code + sizeof LOOP);
        announce("countdown");
        fflush(map);
        ((void (*)(long))code)(3000000000 / functions);
    }
}

int main(int argc, char **argv) {
    const char *mode = argv[argc - 1];
    is_patient = argc > 2;
    if (atoi(mode) > 0) {
        work(atoi(mode));
        return 0;
    }
    if (!strcmp(mode, "forks") && fork()) return wait(0) < 0;
    if (!strcmp(mode, "leaves-two-dumps")) {
        leave_dump("a");
        leave_dump("b");
        return 0;
    }
    // Another user's process may have left a map under this pid.
    while (!access(map_path(), F_OK) && access(map_path(), W_OK))
        if (fork()) return wait(0) < 0;
    if (!strcmp(mode, "hides")) prctl(PR_SET_DUMPABLE, 0);
    compile();
    if (!strcmp(mode, "announces-at-exit")) {
        await_recorder();
        run(50);
        announce("countdown");
        return 0;
    }
    announce("countdown");
    if (strcmp(mode, "never-flushes")) fflush(map);
    await_recorder();
    run(50);
    if (!strcmp(mode, "frees")) munmap(code, 4096);
    if (!strcmp(mode, "patches")) code[sizeof LOOP - 1] = 0;
    if (!strcmp(mode, "overwrites")) memset(code, 0, sizeof LOOP);
    if (!strcmp(mode, "patches") || !strcmp(mode, "overwrites")) await_label();
    if (!strcmp(mode, "reuses")) {
        announce("successor");
        fflush(map);
        await_recorder();
        run(150);
    }
    if (!strcmp(mode, "waits")) {
        puts("ready");
        fflush(stdout);
        run(30000);
    }
}
