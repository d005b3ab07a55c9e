//! The addresses that instructions use.

use super::*;

#[test]
fn a_call_through_a_constant_has_a_destination() {
    check(
        X86_64,
        "49ba78563412007f000041ffd241ffd2b800104000ffe0",
        "0: movabs $0x7f0012345678,%r10
         a: call *%r10  # to 7f0012345678
         d: call *%r10
         10: mov $0x401000,%eax
         15: jmp *%rax  # to 401000",
    );
}

#[test]
fn unreached_code_invalidates_only_the_registers_that_it_writes() {
    // Two constants, two calls through them, and a landing pad that changes one and jumps to the calls.
    let code = "bb00104000 bd00204000 ffd3 ffd5 c3 bb00304000 ebf4";
    let rows = Case { executed: vec![Offset(0xf)], ..Case::new(X86_64, code) }.rows();
    assert_eq!([line(&rows[2]), line(&rows[3])], ["a: call *%rbx", "c: call *%rbp  # to 402000"]);
}

#[test]
fn paths_that_disagree_give_no_destination() {
    check(
        X86_64,
        "b8001040007405b800204000ffe0",
        "0: mov $0x401000,%eax
         5: je 10000c
         7: mov $0x402000,%eax
         c: jmp *%rax",
    );
}

#[test]
fn a_pointer_that_moves_in_a_loop_is_not_named() {
    check(
        X86_64,
        "488d35f90f0000488d3df21f00008b068947044883c60475f5c3",
        "0: lea 0xff9(%rip),%rsi  # address 101000
         7: lea 0x1ff2(%rip),%rdi  # address 102000
         e: mov (%rsi),%eax
         10: mov %eax,0x4(%rdi)  # 4 bytes at 102004
         13: add $0x4,%rsi
         17: jne 10000e
         19: ret",
    );
}

#[test]
fn a_call_through_memory_names_its_slot() {
    check(
        X86_64,
        "ff15fa0f000064488b042528000000c3",
        "0: call *0xffa(%rip)  # 8 bytes at 101000
         6: mov %fs:0x28,%rax
         f: ret",
    );
}

#[test]
fn a_page_and_its_offset_make_one_address() {
    check(
        AARCH64,
        "000000b001800091024040b9000440f9030040f969ffff10c0035fd6",
        "0: adrp x0, 0x101000
         4: add x1, x0, #0x20  # address 101020
         8: ldr w2, [x0, #64]  # 4 bytes at 101040
         c: ldr x0, [x0, #8]  # 8 bytes at 101008
         10: ldr x3, [x0]
         14: adr x9, 0x100000  # address 100000
         18: ret",
    );
}

#[test]
fn movz_and_movk_build_a_destination() {
    check(
        AARCH64,
        "083882d28882b9f24855d5f200013fd6c0035fd6",
        "0: mov x8, #0x11c0
         4: movk x8, #0xcc14, lsl #16
         8: movk x8, #0xaaaa, lsl #32
         c: blr x8  # to aaaacc1411c0
         10: ret",
    );
}

#[test]
fn a_table_of_bytes_is_widened_and_scaled() {
    check(
        AARCH64,
        "1f040071e8000054e100001020486038810000102088208b00001fd620008052c0035fd6ff000000",
        "0: cmp w0, #0x1
         4: b.hi 100020
         8: adr x1, 0x100024  # address 100024
         c: ldrb w0, [x1, w0, uxtw]
         10: adr x1, 0x100020  # address 100020
         14: add x0, x1, w0, sxtb #2
         18: br x0  # [1c, 20]
         1c: mov w0, #0x1
         20: ret
         24: .byte 0xff → 10001c
         25: .byte 0x00 → 100020
         26: .byte 0x00,0x00",
    );
}

#[test]
fn lis_and_ori_build_a_destination() {
    check(
        PPC64,
        "3d800000618c7fff798c07c6658c8765618c43207d8903a64e8004214e800020",
        "0: lis r12,0
         4: ori r12,r12,32767
         8: sldi r12,r12,32
         c: oris r12,r12,34661
         10: ori r12,r12,17184
         14: mtctr r12
         18: bctrl  # to 7fff87654320
         1c: blr",
    );
}

#[test]
fn prefixed_instructions_are_relative_to_themselves() {
    check(
        PPC64,
        "061000003860010004100000e48002004e800020",
        "0: pla r3,256  # address 100100
         8: pld r4,512  # 8 bytes at 100208
         10: blr",
    );
}

#[test]
fn the_toc_is_known_from_the_global_entry() {
    check(
        PPC64,
        "3c4c00023842ff0048000ff9e84100183d22ffff806900104e800020",
        "0: addis r2,r12,2
         4: addi r2,r2,-256  # address 11ff00
         8: bl 101000
         c: ld r2,24(r1)
         10: addis r9,r2,-1
         14: lwz r3,16(r9)  # 4 bytes at 10ff10
         18: blr",
    );
}

#[test]
fn movw_and_movt_build_a_destination() {
    check(
        THUMB,
        "45f27963c1f2342398470148784410bd00100000",
        "0: movw r3, #22137
         4: movt r3, #4660
         8: blx r3  # to 12345678
         a: ldr r0, [pc, #4]  # 4 bytes at 100010
         c: add r0, pc  # address 101010
         e: pop {r4, pc}
         10: .long 0x00001000",
    );
}
