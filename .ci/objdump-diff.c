// objdump-diff compiles this to get instructions that the C libraries lack. It is never run: its
// loops are there to draw as many different instructions from the compiler as they can.

#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LOOP(name, T, expression)                                                     \
    void name##_##T(T *restrict out, const T *a, const T *b, const int *at, long n) { \
        for (long i = 0; i < n; i++) out[i] = (expression);                           \
    }

#define REDUCE(name, T, Total, step)                        \
    Total name##_##T(const T *a, const T *b, long n) {      \
        Total total = 1;                                    \
        for (long i = 0; i < n; i++) total = (step);        \
        return total;                                       \
    }

#define NUMBERS(T)                                                            \
    static T state_##T[64];                                                   \
    LOOP(sum, T, a[i] + b[i] + 77)                                            \
    LOOP(difference, T, 100 - a[i] - b[i])                                    \
    LOOP(multiply_add, T, out[i] + a[i] * b[i])                               \
    LOOP(quotient, T, a[i] / b[i])                                            \
    LOOP(least, T, a[i] < b[i] ? a[i] : b[i])                                 \
    LOOP(distance, T, a[i] > b[i] ? a[i] - b[i] : b[i] - a[i])                \
    LOOP(choose, T, a[i] == 3 ? b[i] : (T)123456789)                          \
    LOOP(gather, T, a[at[i]])                                                 \
    LOOP(pairs, T, a[2 * i] + a[2 * i + 1])                                   \
    LOOP(triples, T, a[3 * i] + a[3 * i + 1] * a[3 * i + 2])                  \
    LOOP(reverse, T, a[n - i])                                                \
    LOOP(convert, T, (T)at[i] + (T)i)                                         \
    LOOP(scale, T, (T)(a[i] * 0.3f))                                          \
    LOOP(remember, T, state_##T[i & 63] += a[i])                              \
    REDUCE(dot, T, T, total + a[i] * b[i])                                    \
    REDUCE(wide_sum, T, int64_t, total + (int64_t)a[i])                       \
    REDUCE(greatest, T, T, a[i] > total ? a[i] : total)                       \
    int order_##T(T a, T b) { return (a > b) - (a < b); }

#define INTEGERS(T)                                                           \
    NUMBERS(T)                                                                \
    LOOP(logic, T, (a[i] & ~b[i]) ^ (out[i] | 0x70))                          \
    LOOP(shifts, T, (a[i] << 3) + (b[i] >> (a[i] & 7)))                       \
    LOOP(remainder, T, a[i] % 7 + a[i] % b[i])                                \
    LOOP(average, T, (a[i] + b[i] + 1) >> 1)                                  \
    LOOP(count, T, __builtin_popcountll(a[i]) + __builtin_clzll(b[i]))        \
    LOOP(swap, T, __builtin_bswap64(a[i]) + __builtin_bswap32(b[i]))          \
    T overflows_##T(T a, T b) { return __builtin_mul_overflow(a, b, &a) ? 0 : a; } \
    T atomic_##T(_Atomic T *p, T v) {                                         \
        v += atomic_fetch_add(p, v) + atomic_exchange(p + 1, v);              \
        return atomic_compare_exchange_strong(p, &v, atomic_fetch_or(p + 2, v)); \
    }

#define REALS(T)                                                              \
    NUMBERS(T)                                                                \
    LOOP(root, T, sqrt(fabs(a[i])) * 1.5)                                     \
    LOOP(round, T, floor(a[i]) + copysign(trunc(b[i]), a[i]))                 \
    LOOP(call, T, exp(a[i]) + pow(b[i], 2.7) + sin(a[i]) + log(b[i]))

INTEGERS(int8_t)
INTEGERS(uint8_t)
INTEGERS(int16_t)
INTEGERS(uint16_t)
INTEGERS(int32_t)
INTEGERS(uint32_t)
INTEGERS(int64_t)
INTEGERS(uint64_t)
REALS(float)
REALS(double)

long interpret(const uint8_t *program, long x) {
    for (;;) {
        switch (*program++) {
        case 0: return x;
        case 1: x += *program++; break;
        case 2: x *= 1000003; break;
        case 3: x ^= x >> 7; break;
        case 4: x = strtol((const char *)program, 0, 10); break;
        case 5: program += x & 3; break;
        case 6: x = -x; break;
        case 7: printf("%ld\n", x); break;
        case 8: x = strlen((const char *)program); break;
        case 9: x /= 11; break;
        default: abort();
        }
    }
}

#ifdef __ARM_FEATURE_MEMORY_TAGGING
#include <arm_acle.h>

void *retag(char *p) {
    char *tagged = __arm_mte_increment_tag(__arm_mte_create_random_tag(p, 1), 2);
    __arm_mte_set_tag(tagged);
    return tagged + __arm_mte_ptrdiff(__arm_mte_get_tag(p + 32), p);
}
#endif

#ifdef __MMA__
void outer_products(__vector_quad *out, __vector_pair *pairs, __vector unsigned char *v, long n) {
    __vector_quad total;
    __builtin_mma_xxsetaccz(&total);
    for (long i = 0; i < n; i++) {
        __builtin_mma_xvf32gerpp(&total, v[i], v[i + 1]);
        __builtin_mma_xvf64gerpp(&total, pairs[i], v[i]);
        __builtin_mma_pmxvi8ger4pp(&total, v[i], v[i + 2], 3, 5, 7);
    }
    *out = total;
}
#endif

#ifdef PROGRAM
int main(int count, char **arguments) {
    return interpret((const uint8_t *)arguments[0], count);
}
#endif
