/* Callers with frame pointers, and leaves without. A leaf is named after the way that it is called. */
#define FUNCTION __attribute__((noipa, used)) long
#define LEAF(name) FUNCTION name(long x)

extern volatile long sink;
LEAF(shared); LEAF(called_twice); LEAF(after_tail_call); LEAF(in_doubt); LEAF(hop); LEAF(after_hop);
LEAF(by_pointer); LEAF(after_unknown_jump); LEAF(wrapper); LEAF(wrapped);

#ifdef LEAVES
volatile long sink;
LEAF(shared) { while (x--) sink = x; return 1; }
LEAF(called_twice) { return x + 2; }
LEAF(after_tail_call) { return x + 3; }
LEAF(in_doubt) { return x + 4; }
LEAF(hop) { return after_hop(x + 5); }
LEAF(after_hop) { return x + 6; }
LEAF(by_pointer) { return x + 7; }
LEAF(after_unknown_jump) { return x + 8; }
LEAF(wrapper) { return wrapped(x) + 9; }
LEAF(wrapped) { return x + 10; }
#else
FUNCTION often(long x) { return shared(3 * x) + 1; }
FUNCTION seldom(long x) { return shared(x) + 2; }
FUNCTION twice(long x) { return called_twice(called_twice(x)) + 1; }
FUNCTION relay(long x) { return hop(x) + 1; }
FUNCTION wraps(long x) { return wrapper(x) + 1; }

FUNCTION successor(long x) { return after_tail_call(x) + 1; }
FUNCTION hands_over(long x) { return successor(x + 1); }

/* Either of these two may have called the leaf. It is the second that does. */
FUNCTION other(long x) { return in_doubt(x) + 1; }
FUNCTION either(long x) { return x ? other(x) : in_doubt(x) + 2; }

FUNCTION stranger(long x) { return after_unknown_jump(x) + 1; }
long (*volatile pointers[])(long) = {by_pointer, stranger};
FUNCTION points(long x) { return pointers[0](x) + 1; }
FUNCTION jumps_away(long x) { return x ? pointers[1](x) : after_unknown_jump(x) + 2; }

FUNCTION handler(void) { for (;;) sink = 0; }
FUNCTION work(long x) {
    return often(x) + seldom(x) + twice(x) + relay(x) + wraps(x) + hands_over(x) + either(x) + points(x) + jumps_away(x);
}
FUNCTION outer(void) { sink = work(4); return handler() + 1; }
#endif
