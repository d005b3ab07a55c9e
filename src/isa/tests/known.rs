//! How samples, mapping symbols and the memory around a function change its disassembly.

use super::*;

#[test]
fn a_sample_overrules_the_instruction_that_spans_it() {
    let case = Case { executed: vec![Offset(1)], ..Case::new(X86_64, "b8 4889e5 90 c3") };
    case.shows("0: (bad)\n1: mov %rsp,%rbp\n4: nop\n5: ret");
}

#[test]
fn a_sample_on_undecodable_bytes_keeps_its_row() {
    let case = Case { executed: vec![Offset(1)], ..Case::new(X86_64, "c3 06") };
    case.shows("0: ret\n1: (bad)");
}

#[test]
fn mapping_symbols_mark_data_and_change_the_mode() {
    let modes = vec![(Offset(0), Mode::Thumb), (Offset(4), Mode::Data), (Offset(8), Mode::Code)];
    let case = Case { modes, ..Case::new(THUMB, "7047 00bf 01207047 1eff2fe1") };
    case.shows("0: bx lr\n2: nop\n4: .long 0x47702001\n8: bx lr");
}

#[test]
fn an_unknown_machine_gets_raw_bytes_split_at_its_samples() {
    let case = Case { executed: vec![Offset(2)], ..Case::new(LOONGARCH, "0505 93051500 82") };
    case.shows("0: .byte 0x05,0x05\n2: .byte 0x93,0x05,0x15,0x00\n6: .byte 0x82");
}

fn table_of(hex: &str, offsets: &[i32]) -> Vec<u32> {
    let beyond = offsets.iter().flat_map(|offset| (offset - 0x1000).to_le_bytes()).collect();
    let rows = Case { beyond, ..Case::new(X86_64, hex) }.rows();
    rows.iter().flat_map(|row| row.table.iter()).map(|offset| offset.0).collect()
}

#[test]
fn a_table_elsewhere_ends_at_its_bound() {
    // lea table,%rdx; cmp $1,%eax; ja; movslq (%rdx,%rax,4),%rax; add; jmp *%rax; nop; nop; ret
    let code = "488d15f90f0000 83f801 770b 48630482 4801d0 ffe0 90 90 c3";
    assert_eq!(table_of(code, &[0x16, 0x15, 0x17]), [0x15, 0x16]);
    // A case in the function's cold part does not end the table.
    assert_eq!(table_of(code, &[-0x500, 0x15, 0x17]), [0x15]);
}

#[test]
fn a_table_without_a_bound_ends_at_its_neighbour() {
    let code = "488d3501100000 488d15f20f0000 48630482 4801d0 ffe0 90 90 c3";
    assert_eq!(table_of(code, &[0x17, 0x18, 0x19]), [0x17, 0x18]);
}

#[test]
fn a_table_without_a_bound_marks_a_case_as_code_that_looks_like_data() {
    let code = "488d15f90f0000 48630482 4801d0 ffe0 8837 c3";
    let case = Case { beyond: (0x10 - 0x1000i32).to_le_bytes().into(), ..Case::new(X86_64, code) };
    assert_eq!(line(&case.rows()[4]), "10: mov %dh,(%rdi)");
}

#[test]
fn a_table_shorter_than_its_mask_cuts_no_instruction() {
    // and $3,%eax, the jump, and then `mov $0x90909090,%eax; ret`.
    let code = "488d15f90f0000 83e003 48630482 4801d0 ffe0 b890909090 c3";
    assert_eq!(table_of(code, &[0x13, 0x18, 0x18, 0x15]), [0x13, 0x18]);
}

#[test]
fn a_table_may_be_shorter_than_the_first_of_two_checks() {
    // cmp $3,%eax; ja; mov %eax,%ecx; cmp $1,%eax; ja; the jump by %rcx; mov $0x90909090,%eax; ret
    let code = "488d15f90f0000 83f803 7715 89c1 83f801 770e 4863048a 4801d0 ffe0 b890909090 c3";
    assert_eq!(table_of(code, &[0x1c, 0x21, 0x1e, 0x1e]), [0x1c, 0x21]);
}

#[test]
fn i386_learns_its_address_from_a_thunk() {
    let case =
        Case { beyond: bytes("8b1c24c3"), ..Case::new(I386, "e8fb0f0000 81c3fb1f0000 8b43fc c3") };
    case.shows(
        "0: call 101000
         5: add $0x1ffb,%ebx  # address 102000
         b: mov -0x4(%ebx),%eax  # 4 bytes at 101ffc
         e: ret",
    );
}
