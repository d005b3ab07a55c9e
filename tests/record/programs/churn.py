import os
import sys


def depth(n):
    return n and 1 + depth(n - 1)


sys.setrecursionlimit(10**6)
print(depth(100000), sorted(os.listdir()), hasattr(sys, "_jit") and sys._jit.is_enabled())
sys.exit(7)
