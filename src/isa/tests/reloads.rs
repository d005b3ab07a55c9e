//! The loads in a loop that read what its stores wrote.

use super::*;

/// The store, the load and the distance of each reload, in a loop of all the instructions.
fn reloads(kind: Kind, hex: &str) -> Vec<(usize, usize, usize)> {
    Case::new(kind, hex).with(|code, rows| {
        let path = Vec::from_iter(rows.iter().map(|row| row.offset));
        let found = loop_memory(code, &path).reloads;
        found.iter().map(|it| (it.store, it.load, it.distance)).collect()
    })
}

#[test]
fn a_variable_is_found_through_a_pointer_on_the_stack_and_in_a_global() {
    // movsd (%rdi),%xmm0; mulsd (%rsi),%xmm0; add $8,%rsi; movsd %xmm0,(%rdi)
    assert_eq!(reloads(X86_64, "f20f1007 f20f5906 4883c608 f20f1107"), [(3, 0, 1)]);
    // mov %rax,8(%rsp); call *%rbx; mov 8(%rsp),%rax
    assert_eq!(reloads(X86_64, "4889442408 ffd3 488b442408"), [(0, 2, 0)]);
    // mov x(%rip),%eax; inc %eax; mov %eax,x(%rip)
    assert_eq!(reloads(X86_64, "8b0500100000 ffc0 8905f80f0000"), [(2, 0, 1)]);
    // mov 8(%rdi),%rax; addl $1,(%rax)
    assert_eq!(reloads(X86_64, "488b4708 830001"), [(1, 1, 1)]);
    // ldr d0,[x0]; fadd d0,d0,d1; str d0,[x0]
    assert_eq!(reloads(AARCH64, "000040fd 0028611e 000000fd"), [(2, 0, 1)]);
    // ld r9,0(r3); addi r9,r9,1; std r9,0(r3)
    assert_eq!(reloads(PPC64, "e9230000 39290001 f9230000"), [(2, 0, 1)]);
}

#[test]
fn an_array_element_is_found_only_if_a_later_iteration_reads_it() {
    // mov (%rdi),%rax; mov %rax,DISTANCE(%rdi); add $8,%rdi
    let moving = |distance| reloads(X86_64, &format!("488b07 488947{distance} 4883c708"));
    assert_eq!([moving("08"), moving("10")], [[(1, 0, 1)], [(1, 0, 2)]]);
    assert_eq!([moving("00"), moving("f8")], [[], []]);
    // mov (%rdi),%rdi; addl $1,8(%rdi)
    assert_eq!(reloads(X86_64, "488b3f 83470801"), []);
    // call *%rbx; addl $1,(%rax)
    assert_eq!(reloads(X86_64, "ffd3 830001"), []);
    // call *%rbp; mov 8(%rbx),%rax; addl $1,(%rax). The callee may move the pointer.
    assert_eq!(reloads(X86_64, "ffd5 488b4308 830001"), []);
    // call *%rbp; mov 8(%rsp),%rax; addl $1,(%rax)
    assert_eq!(reloads(X86_64, "ffd5 488b442408 830001"), [(2, 2, 1)]);
}
