#!/bin/sh
# Builds the files beside it from sample.c, with Debian 12's cross compilers, clang 19 and lld.
set -e
cd "$(dirname "$0")"
object="sample.c -O2 -c -g1 -fdebug-prefix-map=$PWD=. -fno-asynchronous-unwind-tables"
shared="sample.c -O2 -fPIC -shared -nostdlib -s -fno-asynchronous-unwind-tables -Wl,-z,norelro"

clang-19 --target=riscv64-linux-gnu -march=rv64gcv -fno-unroll-loops $shared -o riscv64.so
riscv64-linux-gnu-gcc $object -o riscv64.o
s390x-linux-gnu-gcc -march=z14 $shared -o s390x.so
s390x-linux-gnu-gcc $object -o s390x.o
aarch64-linux-gnu-gcc $object -o aarch64.o
arm-linux-gnueabihf-gcc -marm -fno-pie $object -o arm.o
arm-linux-gnueabihf-gcc -mthumb -fno-pie $object -o thumb.o
for bits in 32 64; do
    for binding in lazy now; do
        gcc -m$bits $shared -fuse-ld=lld -Wl,-z,retpolineplt,-z,$binding -o retpoline-$bits-$binding.so
    done
done
