# What `perf inject` makes of a V8 function: no address range in the compile unit, and lines that
# count from the address set first and lie 0x40 too high.
        .text
        .type "LSieve;fib(I)I", @function
        .type hot, @function
        .ifdef JAVA
"LSieve;fib(I)I": .fill 32, 1, 0x90
        .size "LSieve;fib(I)I", 32
        .else
hot:    .fill 32, 1, 0x90
        .size hot, 32
        .endif
        .section .debug_line
        .long 2f - . - 4
        .short 2
        .long 1f - . - 4
        .byte 1, 1, -5, 14, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 0
1:      .byte 0, 9, 2                   # set the address
        .quad 0x80
        .byte 0, 9, 3                   # define a file
        .asciz "a.js"
        .byte 0, 0, 0
        .byte 2, 0x40, 1                # 0x40: line 1
        .byte 2, 0x10, 3, 3, 1          # 0x50: line 4
        .byte 0, 1, 1
2:
