#!/bin/sh
# Builds the files in the folder above. Needs these Debian 12 packages: gcc lld mold dwz xz-utils
# binutils-multiarch gcc-aarch64-linux-gnu gcc-arm-linux-gnueabihf gcc-powerpc64le-linux-gnu clang-19
# llvm-19; and a rustc whose default mangling is the legacy one.
set -e
cd "$(dirname "$0")"
T=$(mktemp -d)
trap 'rm -r "$T"' EXIT
C="-O1 -ffile-prefix-map=$PWD=/opt/demo/objects"
SMALL="-nostdlib -Wl,-z,max-page-size=256,-z,common-page-size=256,-z,norelro,--build-id"
SO="$C $SMALL -shared -fPIC"
ELFV1="-mbig-endian -mabi=elfv1 -mcall-aixdesc"

plt() { # name, linker, compiler and its flags
    name=$1 && mkdir -p "$T/$2" && folder=$T/$2
    [ "$2" = bfd ] || ln -sf "$(command -v "ld.$2")" "$folder/ld"
    shift 2
    "$@" -B"$folder" -fno-use-linker-plugin $SO calls.c -o "../plt-$name.so"
}
plt x86_64-mold mold gcc
plt x86_64-ibt bfd gcc -fcf-protection -Wl,-z,ibtplt,-z,noseparate-code
plt i386-lld lld gcc -m32
plt i386-mold mold gcc -m32
plt aarch64-pac bfd aarch64-linux-gnu-gcc -Wl,-z,pac-plt
plt arm bfd arm-linux-gnueabihf-gcc
plt arm-mold mold arm-linux-gnueabihf-gcc
plt ppc64le bfd powerpc64le-linux-gnu-gcc
plt power10 bfd powerpc64le-linux-gnu-gcc -mcpu=power10

SO="$SO -Wl,-z,noseparate-code"
gcc $SO labels.s -o ../labels.so -Wl,-z,noexecstack
gcc $SO jitted.s -o ../jitted-1-1.so -Wl,-z,noexecstack
gcc $SO jitted.s -o ../jitted-1-2.so -Wl,-z,noexecstack -Wa,--defsym,JAVA=1

gcc $SO -g lines.c -o "$T/lines.so"
objcopy --compress-debug-sections=zstd "$T/lines.so" ../lines-zstd.so
objcopy --compress-debug-sections=zlib-gnu "$T/lines.so" ../lines-zdebug.so
objcopy --only-keep-debug "$T/lines.so" ../lines.dbg
strip "$T/lines.so" -o ../lines-stripped.so
objcopy -S -K hidden ../lines.dbg "$T/mini" && xz "$T/mini"
objcopy --add-section .gnu_debugdata="$T/mini.xz" ../lines-stripped.so ../lines-mini.so
cp "$T/lines.so" ../lines-dwz.so
dwz -m ../lines-dwz.shared -M lines-dwz.shared ../lines-dwz.so "$T/lines.so"
gcc $SO -g lines.c -o ../lines-sup.so && cp ../lines-sup.so "$T/twin.so"
dwz --dwarf-5 -m ../lines.sup -M lines.sup ../lines-sup.so "$T/twin.so"
gcc $SO -g lines.c -o ../lines-strings.so && gcc $SO -g1 lines.c -o "$T/other.so"
dwz -m ../lines-strings.shared -M lines-strings.shared ../lines-strings.so "$T/other.so"
strip --strip-debug --discard-all ../lines-zstd.so -o ../lines-partial.so
for version in 4 5; do
    gcc $SO -gdwarf-$version -gsplit-dwarf -dumpdir "split$version-" lines.c -o "../split$version.so"
    llvm-dwp-19 "split$version-lines.dwo" -o "../split$version.so.dwp"
    mv "split$version-lines.dwo" ..
done
gcc $C -fPIC -c lines.c -o "$T/plain.o"
gcc $SO -g -ffunction-sections -Wl,--gc-sections dropped.c "$T/plain.o" -o ../dropped.so
clang++-19 $SO -gdwarf-5 namesakes.cc -o ../namesakes.so
rustc -O -g --crate-type lib --emit obj --remap-path-prefix "$PWD=/opt/demo/objects" closures.rs -o ../closures.o

K="$C $SMALL -g -fno-pic -static -Wl,-e,ktime_get,--defsym,_text=ADDR(.text)"
gcc $K -mcmodel=kernel -Wl,-z,noseparate-code,-Ttext=0xffffffff81000000 kernel.c -o ../vmlinux-x86_64
powerpc64le-linux-gnu-gcc $K $ELFV1 -Wl,-Ttext=0xc000000000000000 kernel.c -o ../vmlinux-ppc64
M="$C -g -fno-pic -nostdlib -r -Wl,--build-id module.c"
gcc $M -o ../module-x86_64.ko
xz -kf ../module-x86_64.ko
aarch64-linux-gnu-gcc $M -o ../module-aarch64.ko
powerpc64le-linux-gnu-gcc $ELFV1 $M -o ../module-ppc64.ko
chmod -x ../*.so ../*.dbg ../vmlinux-*
