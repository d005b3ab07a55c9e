// Calls from several places, an inlined function, recursion, threads, and pages that are touched.
#include <pthread.h>
#include <sys/mman.h>
#define APART __attribute__((noinline, noclone))
volatile long sink;
char table[24 * 4096] __attribute__((aligned(4096)));

static inline __attribute__((always_inline)) unsigned long mix(unsigned long x, long i) {
    return x / (i | 1) + i * 77777777777UL;
}
APART void note(long x) { sink = x; }
APART void leaf(long n) {
    unsigned long x = 1;
    for (long i = 1; i < n; i++)
        x = mix(x, i);
    note(x);
}
APART void second(long n) {
    unsigned long x = 3;
    for (long i = 1; i < n; i++)
        x = mix(x, i) ^ 5;
    note(x);
}
APART void twice(int depth) {
    if (depth == 0)
        return leaf(600000);
    twice(depth - 1), twice(depth - 1);
    sink++;
}
APART void often(void) {
    leaf(18000000);
    leaf(8000000);
    sink++;
}
APART void seldom(void) {
    leaf(3000000);
    sink++;
}
APART void touch(char *pages, long count) {
    for (long i = 0; i < count; i++)
        pages[i * 4096] = 1;
}
APART void *worker(void *unused) {
    second(9000000);
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    often();
    seldom();
    twice(3);
    touch(table, 24);
    touch(mmap(0, 40 * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 40);
    return pthread_join(thread, 0);
}
