/* A static function, and a call that is inlined twice over. */
#include "lines.h"
static inline int twice_square(int x) {
    return square(x) + 1;
}
__attribute__((noinline)) static int hidden(int x) {
    return twice_square(x);
}
int visible(int x) {
    return hidden(x) ^ 5;
}
