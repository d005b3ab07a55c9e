// A JIT that announces nothing, for x86-64. Its argument says what it does with its code. Each
// loop runs until the recorder has had time to see it, however busy the machine is.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC, RWX = RW | RX };
static const char IMUL[] = "\x48\x0f\xaf\xc0\xff\xcf\x75\xf8\xc3";
static const char SQRT[] = "\xf2\x0f\x51\xc0\xff\xcf\x75\xf8\xc3";

static char *map(size_t size, int protection) {
    return mmap(0, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

// Writes data that must never be copied, though it decodes as pushes and a return. The bytes are
// computed, so that the binary does not contain them.
static void put_secret(char *place) {
    for (volatile int n = 0; n < 32; n++) place[n] = 'P' + n % 8;
    place[32] = 0xc3;
}

static void put(char *place, const char *code) {
    memcpy(place, code, 9);
    put_secret(place + 9);
}

// The recorder makes perf write once before each poll, so counting how often the recording grows
// counts the polls.
static void run(char *code) {
    struct stat recording = {0};
    clock_t least = clock() + CLOCKS_PER_SEC / 10, most = least + 10 * CLOCKS_PER_SEC;
    for (long polls = 0, size = 0; clock() < (polls < 12 ? most : least); size = recording.st_size) {
        ((void (*)(int))code)(1000000);
        if (!stat("perf.data", &recording)) polls += recording.st_size != size;
    }
}

static void *go_on(void *code) {
    run(code);
    put((char *)code + 64, SQRT);
    run((char *)code + 64);
    return 0;
}

// A fixed amount of work, about a second's, shared among loops all over a code heap.
static void work(size_t megabytes, size_t loops) {
    char *heap = map(megabytes << 20, RWX);
    memset(heap, 0xcc, megabytes << 20);
    for (size_t n = 0; n < loops; n++) {
        char *code = heap + (megabytes << 20) / loops * n;
        memcpy(code, IMUL, 9);
        ((void (*)(int))code)(1000000000 / loops);
    }
}

// Many processes that all live until each has had its code copied.
static void pool(char *code) {
    int gate[2], done[2];
    char path[64];
    if (pipe(gate) || pipe(done)) exit(1);
    for (int n = 0; n < 300; n++) {
        if (fork()) continue;
        close(gate[1]);
        sprintf(path, "perf.data.files/jit-%d.unfinished.dump", getpid());
        for (int turn = 0; turn < 600 && access(path, F_OK); turn++) {
            if (turn % 50 < 5) ((void (*)(int))code)(1000000);
            usleep(100000);
        }
        _exit(write(done[1], "", 1) + read(gate[0], path, 1));
    }
    for (int n = 0; n < 300;) n += read(done[0], path, 1);
    close(gate[1]);
    while (wait(0) > 0) {}
}

int main(int count, char **arguments) {
    if (count > 2) return work(atoi(arguments[1]), atoi(arguments[2])), 0;
    const char *mode = arguments[1];
    char *code = map(4096, RWX), *writable = code;
    if (strstr(mode, "twice")) {
        int file = strstr(mode, "file") ? open(".", O_TMPFILE | O_RDWR, 0700) : memfd_create("code", 0);
        if (ftruncate(file, 4096)) return 1;
        writable = mmap(0, 4096, RW, MAP_SHARED, file, 0);
        code = mmap(0, 4096, RX, MAP_SHARED, file, 0);
    }
    put(writable, IMUL);
    if (!strcmp(mode, "leaves-a-thread")) {
        pthread_t thread;
        pthread_create(&thread, 0, go_on, code);
        pthread_exit(0);
    }
    if (!strcmp(mode, "pool")) return pool(code), 0;
    run(code);
    if (!strcmp(mode, "waits")) puts("ready"), fflush(stdout), pause();
    if (!strcmp(mode, "waits-for-a-child")) {
        struct epoll_event event;
        if (!fork()) usleep(50000), _exit(0);
        if (epoll_wait(epoll_create1(0), &event, 1, 300) < 0) return 1;
    }
    if (!strcmp(mode, "forks") && fork()) return wait(0) < 0;
    if (!strcmp(mode, "execs")) execl(arguments[0], arguments[0], "is-killed", NULL);
    if (!strcmp(mode, "protects")) mprotect(code, 4096, RW);
    if (!strcmp(mode, "unmaps")) munmap(code, 4096), writable = code = map(4096, RW);
    put(writable, SQRT);
    if (!strcmp(mode, "protects") || !strcmp(mode, "unmaps")) mprotect(code, 4096, RX);
    run(code);
    if (!strcmp(mode, "is-killed")) raise(SIGKILL);
    // The last samples now point at data.
    if (!strcmp(mode, "unmaps")) munmap(code, 4096), writable = map(4096, RW);
    if (!strcmp(mode, "protects")) mprotect(code, 4096, RW);
    put_secret(writable);
    usleep(100000);
}
