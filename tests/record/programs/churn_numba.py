import os
import sys

import numba


@numba.njit
def step(h, i):
    return h * h + i


@numba.njit
def churn(h, n):
    for i in range(n):
        h = step(h, i)
    return h


print(churn(1, 400000000), sorted(os.listdir()))
sys.exit(7)
