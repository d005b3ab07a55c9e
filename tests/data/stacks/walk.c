/* Frames of every common shape. Each function has one caller, so a function names its whole stack. */
#define FUNCTION __attribute__((noipa, used))

volatile long sink;
long *volatile nowhere;

FUNCTION long leaf(long x) { return x * 3 + 1; }

/* Makes no call, and yet needs a frame and registers that belong to its caller. */
FUNCTION long crowded(long x) {
    volatile long room[40];
    long a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink, h = sink;
    room[x & 1] = x;
    sink = a, sink = b, sink = c, sink = d, sink = e, sink = f, sink = g, sink = h;
    return room[x & 1];
}

/* Makes its frame only on the path that needs one. */
FUNCTION long wrapped(long x) {
    if (x == 0) return 7;
    return leaf(x) + crowded(x) + x;
}

FUNCTION long growing(long x) {
    volatile char *room = __builtin_alloca(x + 24);
    room[0] = 1;
    return wrapped(x) + wrapped(0) + room[0];
}

FUNCTION long aligned(long x) {
    volatile long room[2] __attribute__((aligned(ALIGNMENT)));
    room[0] = x;
    return growing(x) + room[0];
}

FUNCTION void finish(void) { for (;;) sink = 0; }
FUNCTION void handler(void) { finish(); sink = 1; }
FUNCTION void victim(void) { *nowhere = 1; }
void catch_faults(void *action), restorer(void), enter_handler(void);

FUNCTION void outer(void) {
    sink = aligned(sink + 1);
#ifdef __powerpc64__
    finish();
#else
    /* The kernel's struct sigaction, with SA_SIGINFO and SA_RESTORER. */
    static long action[5] = {(long)enter_handler, 0x04000004, (long)restorer};
    catch_faults(action);
    victim();
#endif
    sink = 1;
}
