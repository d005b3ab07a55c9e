/* What a C library would add to walk.c. The trampoline has the kernel's code and no unwind tables. */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name
#if defined __x86_64__
#define START call outer; hlt
#define CATCH mov %rdi, %rsi; mov $11, %edi; xor %edx, %edx; mov $8, %r10d; mov $13, %eax; syscall; ret
#define ENTER jmp handler
#define RESTORE movq $15, %rax; syscall
#elif defined __i386__
#define START call outer; hlt
#define CATCH push %ebx; push %esi; mov 12(%esp), %ecx; mov $11, %ebx; xor %edx, %edx; mov $8, %esi; \
    mov $174, %eax; int $0x80; pop %esi; pop %ebx; ret
#define ENTER jmp handler
#define RESTORE mov $173, %eax; int $0x80
#elif defined __aarch64__
#define START bl outer; brk 0
#define CATCH mov x1, x0; mov x0, 11; mov x2, 0; mov x3, 8; mov x8, 134; svc 0; ret
#define ENTER b handler
#define RESTORE mov x8, 139; svc 0
#elif defined __arm__
    .syntax unified
#ifdef __thumb__
    .thumb
#endif
#define START bl outer; udf 0
#define CATCH push {r7}; mov r1, r0; mov r0, 11; mov r2, 0; mov r3, 8; mov r7, 174; svc 0; pop {r7}; bx lr
#define ENTER b handler
#define RESTORE mov r7, 173; svc 0
#elif defined __riscv
#define START call outer; ebreak
#define CATCH sd zero, 16(a0); mv a1, a0; li a0, 11; li a2, 0; li a3, 8; li a7, 134; ecall; ret
#define ENTER lla ra, restorer; j handler
#define RESTORE li a7, 139; ecall
#elif defined __s390x__
#define START aghi %r15, -160; brasl %r14, outer; .word 0
#define CATCH .cfi_startproc; lgr %r3, %r2; lghi %r2, 11; lghi %r4, 0; lghi %r5, 8; svc 174; br %r14; .cfi_endproc
#define ENTER .cfi_startproc; jg handler; .cfi_endproc
#define RESTORE svc 173
#endif

    .text
#ifdef __powerpc64__
#if _CALL_ELF == 2
    .abiversion 2
FUNCTION(_start)
    lis 2, .TOC.@ha; addi 2, 2, .TOC.@l
#else
    .section .opd, "aw"
FUNCTION(_start)
    .quad 1f, .TOC.@tocbase, 0
    .text
#endif
1:  stdu 1, -128(1); bl outer; nop; .long 0
    .size _start, . - 1b + (_CALL_ELF == 2 & 8)
#else
#ifdef __arm__
    /* The unwind tables name a personality routine. */
    .globl __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1
    __aeabi_unwind_cpp_pr0 = 0; __aeabi_unwind_cpp_pr1 = 0
#endif
FUNCTION(_start) START; END(_start)
FUNCTION(catch_faults) CATCH; END(catch_faults)
FUNCTION(enter_handler) ENTER; nop; END(enter_handler)
FUNCTION(restorer) RESTORE; END(restorer)
#endif
    .section .note.GNU-stack, "", %progbits
