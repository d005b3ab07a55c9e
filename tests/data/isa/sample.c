// Calls into another file and within this one, a jump table, a variable, and two loops.

long first(long), second(long), third(long);
static long count;

__attribute__((noinline, visibility("protected"))) long counted(long x) { return count += x; }

long calls(long x) { return second(counted(first(x)) + 1); }

long cases(unsigned x, long y) {
    switch (x) {
    case 0: return y + 3;
    case 1: return y * y;
    case 2: return y ^ 9;
    case 3: return third(y) + 1;
    case 4: return y >> 2;
    case 5: return -y;
    }
    return 0;
}

double quotients(const double *a, long n) {
    double sum = 0;
    do sum += 1 / *a++;
    while (--n);
    return sum;
}

void doubles(float *restrict out, const float *a) {
    for (int i = 0; i < 1024; i++) out[i] = a[i] + a[i];
}
