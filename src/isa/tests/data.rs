//! Tests that code is told from data.

use super::*;

#[test]
fn a_pool_after_ret_is_sized_by_its_use() {
    check(
        X86_64,
        "c4e27d18050b000000f20f100d07000000c39090505050c34889e5c34889e5c3",
        "0: vbroadcastss 0xb(%rip),%ymm0  # 4 bytes at 100014
         9: movsd 0x7(%rip),%xmm1  # 8 bytes at 100018
         11: ret
         12: nop
         13: nop
         14: .long 0xc3505050
         18: .quad 0xc3e58948c3e58948",
    );
}

#[test]
fn a_table_of_distances_lies_in_mid_function() {
    check(
        X86_64,
        "488d0d09000000486304814801c1ffe10a00000008000000ffc0c3",
        "0: lea 0x9(%rip),%rcx  # address 100010
         7: movslq (%rcx,%rax,4),%rax
         b: add %rax,%rcx
         e: jmp *%rcx  # [18, 1a]
         10: .long 0x0000000a → 10001a
         14: .long 0x00000008 → 100018
         18: inc %eax
         1a: ret",
    );
}

#[test]
fn a_table_of_addresses_and_metadata_trail_the_code() {
    check(
        X86_64,
        "83fa02730c4c8d150b00000041ff24d2c341ff55d866901000100000000000110010000000000002
         00000011000000c3ff0000",
        "0: cmp $0x2,%edx
         3: jae 100011
         5: lea 0xb(%rip),%r10  # address 100017
         c: jmp *(%r10,%rdx,8)  # [10, 11]
         10: ret
         11: call *-0x28(%r13)
         15: xchg %ax,%ax
         17: .quad 0x0000000000100010 → 100010
         1f: .quad 0x0000000000100011 → 100011
         27: .byte 0x02
         28: .long 0x11000000
         2c: .long 0xc3000000
         30: .byte 0xff,0x00,0x00",
    );
}

#[test]
fn metadata_after_a_call_that_never_returns_is_data() {
    check(
        X86_64,
        "41ff55d80500000000000000c3000000",
        "0: call *-0x28(%r13)
         4: .long 0x00000005
         8: .long 0x00000000
         c: .long 0x000000c3",
    );
}

#[test]
fn a_landing_pad_stays_code() {
    check(
        X86_64,
        "c30f1f004889c7e8f40f0000",
        "0: ret
         1: nopl (%rax)
         4: mov %rax,%rdi
         7: call 101000",
    );
}

#[test]
fn a_cold_block_that_sets_a_flag_stays_code() {
    check(X86_64, "c3 80cc01 c3", "0: ret\n1: or $0x1,%ah\n4: ret");
}

#[test]
fn handlers_stay_code_between_their_headers() {
    check(
        X86_64,
        "6802c4a89e7f0000e00100000000000058410fb65d0149ffc541ff24da0f1f0028aebba89e7f0000
         20030000000000ff4883ec08eb015249ffc541ff24da",
        "0: .long 0xa8c40268
         4: .long 0x00007f9e
         8: .long 0x000001e0
         c: .long 0x00000000
         10: pop %rax
         11: movzbl 0x1(%r13),%ebx
         16: inc %r13
         19: jmp *(%r10,%rbx,8)
         1d: nopl (%rax)
         20: .long 0xa8bbae28
         24: .long 0x00007f9e
         28: .long 0x00000320
         2c: .long 0xff000000
         30: sub $0x8,%rsp
         34: jmp 100037
         36: push %rdx
         37: inc %r13
         3a: jmp *(%r10,%rbx,8)",
    );
}

#[test]
fn a_jump_may_skip_a_lock_prefix() {
    check(
        X86_64,
        "7401f00fb10fc3",
        "0: je 100003
         2: lock
         3: cmpxchg %ecx,(%rdi)
         6: ret",
    );
}

#[test]
fn a_jump_back_may_skip_a_lock_prefix() {
    check(
        X86_64,
        "f00fb10f75fbc3",
        "0: lock
         1: cmpxchg %ecx,(%rdi)
         4: jne 100001
         6: ret",
    );
}

#[test]
fn a_jump_in_garbage_cuts_no_instruction() {
    check(
        X86_64,
        "b878563412c3ebfa",
        "0: mov $0x12345678,%eax
         5: ret
         6: .byte 0xeb,0xfa",
    );
}

#[test]
fn a_literal_that_decodes_as_instructions_is_data() {
    check(
        AARCH64,
        "41000058ff03009421040091c0035fd6",
        "0: ldr x1, 0x100008  # 8 bytes at 100008
         4: bl 101000
         8: .quad 0xd65f03c091000421",
    );
}

#[test]
fn an_unknown_word_in_a_loop_keeps_its_row() {
    check(
        AARCH64,
        "000400f100000002c1ffff54c0035fd6",
        "0: subs x0, x0, #0x1
         4: .inst 0x02000000
         8: b.ne 100000
         c: ret",
    );
}

#[test]
fn a_table_after_bctr_and_a_traceback_table_are_data() {
    check(
        PPC64,
        "e94280087d2a4aaa7d2952147d2903a64e800420000000080000000c3860000148000fe160000000
         000000000000000180050000",
        "0: ld r10,-32760(r2)
         4: lwax r9,r10,r9
         8: add r9,r9,r10
         c: mtctr r9
         10: bctr  # [1c, 20]
         14: .long 0x00000008 → 10001c
         18: .long 0x0000000c → 100020
         1c: li r3,1
         20: bl 101000
         24: nop
         28: .long 0x00000000
         2c: .long 0x00000001
         30: .long 0x80050000",
    );
}

#[test]
fn a_tbb_table_needs_no_mapping_symbols() {
    check(
        THUMB,
        "012804d8dfe800f00103dff804007047fcd1fee7",
        "0: cmp r0, #1
         2: bhi.n 10000e
         4: tbb [pc, r0]  # [a, e]
         8: .byte 0x01 → 10000a
         9: .byte 0x03 → 10000e
         a: ldr.w r0, [pc, #4]  # 4 bytes at 100010
         e: bx lr
         10: .long 0xe7fed1fc",
    );
}

#[test]
fn a_table_of_thumb_addresses_has_bit_0_set() {
    check(
        THUMB,
        "012808d801a252f820f000bf150010001700100001207047",
        "0: cmp r0, #1
         2: bhi.n 100016
         4: add r2, pc, #4  # address 10000c
         6: ldr.w pc, [r2, r0, lsl #2]  # [14, 16]
         a: .byte 0x00,0xbf
         c: .long 0x00100015 → 100014
         10: .long 0x00100017 → 100016
         14: movs r0, #1
         16: bx lr",
    );
}

#[test]
fn an_it_block_gives_its_conditions() {
    check(
        THUMB,
        "98428cbfc01a012001207047",
        "0: cmp r0, r3
         2: ite hi
         4: subhi r0, r0, r3
         6: movls r0, #1
         8: movs r0, #1
         a: bx lr",
    );
}

#[test]
fn a_constant_that_is_read_out_of_an_instruction_stays_in_it() {
    check(
        X86_64,
        "488b1d03000000 c3 48bb503d520100000000 33c0 c3",
        "0: mov 0x3(%rip),%rbx  # 8 bytes at 10000a
         7: ret
         8: movabs $0x1523d50,%rbx
         12: xor %eax,%eax
         14: ret",
    );
}

#[test]
fn a_long_run_of_zeros_is_one_row() {
    let hex = format!("7427 e8f9ffffff {} c3", "00".repeat(34));
    check(X86_64, &hex, "0: je 100029\n2: call 100000\n7: .zero 34\n29: ret");
}
