// A JIT that announces nothing. It compiles the escape-time loop of a Julia set, with the set's
// constant behind the code, runs it over a picture, and unmaps it.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

static unsigned char *at;

#define EMIT(bytes) (memcpy(at, bytes, sizeof bytes - 1), at += sizeof bytes - 1)

// Ends an instruction with the distance to `target`.
static void aim(unsigned char *target, int size) {
    int distance = target - (at + size);
    memcpy(at, &distance, size);
    at += size;
}

// int steps(double x, double y)
static void compile(unsigned char *code, double real, double imaginary) {
    unsigned char *done = code + 77, *pool = code + 80;
    memcpy(pool, (double[]){4, real, imaginary}, 24);
    at = code;
    EMIT("\x31\xc0");                           // xor    %eax,%eax
    EMIT("\xf2\x0f\x10\x2d"), aim(pool, 4);     // movsd  4.0,%xmm5
    unsigned char *head = at;
    EMIT("\xc5\xfb\x59\xd0");                   // vmulsd %xmm0,%xmm0,%xmm2
    EMIT("\xc5\xf3\x59\xd9");                   // vmulsd %xmm1,%xmm1,%xmm3
    EMIT("\xc5\xeb\x58\xe3");                   // vaddsd %xmm3,%xmm2,%xmm4
    EMIT("\xc5\xf9\x2e\xe5");                   // vucomisd %xmm5,%xmm4
    EMIT("\x0f\x87"), aim(done, 4);             // ja     done
    EMIT("\xc5\xf3\x59\xc8");                   // vmulsd %xmm0,%xmm1,%xmm1
    EMIT("\xc5\xf3\x58\xc9");                   // vaddsd %xmm1,%xmm1,%xmm1
    EMIT("\xc5\xf3\x58\x0d"), aim(pool + 16, 4); // vaddsd imaginary,%xmm1,%xmm1
    EMIT("\xc5\xeb\x5c\xc3");                   // vsubsd %xmm3,%xmm2,%xmm0
    EMIT("\xc5\xfb\x58\x05"), aim(pool + 8, 4); // vaddsd real,%xmm0,%xmm0
    EMIT("\x83\xc0\x01");                       // add    $1,%eax
    EMIT("\x3d\xe8\x03\x00\x00");               // cmp    $1000,%eax
    EMIT("\x0f\x8c"), aim(head, 4);             // jl     head
    EMIT("\xc5\xf8\x77");                       // vzeroupper
    EMIT("\xc3");                               // done: ret
}

int main(void) {
    unsigned char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    compile(code, -0.8, 0.156);
    mprotect(code, 4096, PROT_READ | PROT_EXEC);
    long steps = 0;
    for (double y = -1; y < 1; y += 0.002)
        for (double x = -1.6; x < 1.6; x += 0.002) steps += ((int (*)(double, double))code)(x, y);
    munmap(code, 4096);
    printf("%ld\n", steps);
}
