//! Where control goes after each form of transfer.

use super::*;
use Flow::{Branch, Call, Jump, Next, Return};

/// Bytes, mnemonic, flow, whether it falls through, and the distance to its target.
type Form = (&'static str, &'static str, Flow, bool, Option<u64>);

#[track_caller]
fn flows(kind: Kind, forms: &[Form]) {
    for &(hex, mnemonic, flow, falls_through, distance) in forms {
        let case = Case { executed: vec![Offset(0)], ..Case::new(kind, hex) };
        let row = case.rows().pop().unwrap();
        assert_eq!(row.text.pieces().next(), Some((Role::Mnemonic, mnemonic)));
        let target = distance.map(|distance| Address(case.address + distance));
        assert_eq!(
            (row.flow, row.falls_through, row.target),
            (flow, falls_through, target),
            "{mnemonic}"
        );
        assert_eq!(row.text.pieces().any(|(role, _)| role == Role::Target), target.is_some());
    }
}

#[test]
fn x86() {
    flows(
        X86_64,
        &[
            ("7410", "je", Branch, true, Some(0x12)),
            ("e210", "loop", Branch, true, Some(0x12)),
            ("c7f810000000", "xbegin", Branch, true, Some(0x16)),
            ("e910000000", "jmp", Jump, false, Some(0x15)),
            ("3effe0", "notrack jmp", Jump, false, None),
            ("e810000000", "call", Call, true, Some(0x15)),
            ("e800000000", "call", Call, true, Some(5)),
            ("0f05", "syscall", Next, true, None),
            ("0f0b", "ud2", Next, false, None),
            ("c3", "ret", Return, false, None),
        ],
    );
}

#[test]
fn a_call_that_only_reads_the_program_counter_is_not_a_call() {
    assert_eq!(Case::new(I386, "e800000000 5b c3").rows()[0].flow, Next);
}

#[test]
fn aarch64() {
    flows(
        AARCH64,
        &[
            ("04000014", "b", Jump, false, Some(16)),
            ("04000094", "bl", Call, true, Some(16)),
            ("81000054", "b.ne", Branch, true, Some(16)),
            ("810000b4", "cbz", Branch, true, Some(16)),
            ("81000836", "tbz", Branch, true, Some(16)),
            ("80000010", "adr", Next, true, None),
            ("00021fd6", "br", Jump, false, None),
            ("22083fd7", "blraa", Call, true, None),
            ("ff0b5fd6", "retaa", Return, false, None),
            ("000020d4", "brk", Next, false, None),
        ],
    );
}

#[test]
fn ppc64() {
    flows(
        PPC64,
        &[
            ("48000010", "b", Jump, false, Some(16)),
            ("48000011", "bl", Call, true, Some(16)),
            ("42000010", "bdnz", Branch, true, Some(16)),
            ("40820000", "bne", Branch, true, Some(0)),
            ("429f0005", "bcl", Next, true, Some(4)),
            ("4d820020", "beqlr", Return, true, None),
            ("4e800020", "blr", Return, false, None),
            ("4e800021", "blrl", Call, true, None),
            ("4e800420", "bctr", Jump, false, None),
            ("4e800421", "bctrl", Call, true, None),
            ("7c630176", "brd", Next, true, None),
            ("44000001", "scv", Next, true, None),
            ("7fe00008", "trap", Next, false, None),
        ],
    );
}

#[test]
fn arm() {
    flows(
        THUMB,
        &[
            ("06d1", "bne.n", Branch, true, Some(16)),
            ("30b1", "cbz", Branch, true, Some(16)),
            ("00f006e8", "blx", Call, true, Some(16)),
            ("10bd", "pop", Return, false, None),
            ("bde8f883", "ldmia.w", Return, false, None),
            ("5df804fb", "ldr", Return, false, None),
            ("08bf7047", "bxeq", Return, true, None),
            ("1847", "bx", Jump, false, None),
        ],
    );
    flows(
        ARM,
        &[
            ("020000ea", "b", Jump, false, Some(16)),
            ("0200001b", "blne", Call, true, Some(16)),
            ("1080bd08", "popeq", Return, true, None),
            ("0ef0a0e1", "mov", Return, false, None),
            ("00f19f97", "ldrls", Branch, true, None),
        ],
    );
}

#[test]
fn a_straight_run_ends_at_its_jump_and_names_what_it_reads() {
    // movsd and mov with the address of the ret; cmp $1,%edi; ja; jmp *0x101000(,%rdi,8); nop; ret
    let case = Case {
        beyond: bytes("0000200000000000 1000000000000000 ff"),
        ..Case::new(X86_64, "f20f10051300000089050d00000083ff017708ff24fd0010100090c3")
    };
    let run = case.with(|code, _| straight_run(code));
    let constants: Vec<_> = run.iter().map(|traced| traced.constant).collect();
    assert_eq!(
        constants,
        [Some((Address(0x10_001b), 8)), None, None, None, Some((Address(0x10_1000), 16))]
    );
    assert_eq!(run[4].cases, [Address(0x20_0000), Address(0x10)]);
    assert_eq!(Case::new(X86_64, "90 0000 90").with(|code, _| straight_run(code).len()), 1);
}

#[test]
fn a_thumb_condition_is_found_whatever_is_decoded_first() {
    // Samples lie in a block that no known path reaches.
    let case = Case {
        executed: vec![Offset(4), Offset(10)],
        ..Case::new(THUMB, "00470abf013001f5807170477047")
    };
    case.shows(
        "0: bx r0
        2: itet eq
        4: addeq r0, #1
        6: addne.w r1, r1, #256
        a: bxeq lr
        c: bx lr",
    );
    // The second half of a 32-bit branch, or of a literal, must not be taken for an `it`.
    let case =
        Case { executed: vec![Offset(12)], ..Case::new(THUMB, "0148 00f008bf 00bf 333333bf 7047") };
    assert_eq!(case.rows().pop().unwrap().text.as_str(), "bx lr");
    let case = Case { executed: vec![Offset(4)], ..Case::new(THUMB, "00f008bf 7047") };
    assert_eq!(case.rows().pop().unwrap().text.as_str(), "bx lr");
}

#[test]
fn riscv64() {
    flows(
        RISCV,
        &[
            ("05c1", "beqz", Branch, true, Some(0x20)),
            ("63f06202", "bgeu", Branch, true, Some(0x20)),
            ("05a0", "j", Jump, false, Some(0x20)),
            ("ef000002", "jal", Call, true, Some(0x20)),
            ("ef020002", "jal", Call, true, Some(0x20)),
            ("8297", "jalr", Call, true, None),
            ("67030e00", "jalr", Jump, false, None),
            ("8282", "jr", Jump, false, None),
            ("8280", "ret", Return, false, None),
            ("0290", "ebreak", Next, false, None),
            ("3315b528", "bset", Next, true, None),
        ],
    );
}

#[test]
fn s390x() {
    flows(
        S390X,
        &[
            ("a7740010", "jne", Branch, true, Some(0x20)),
            ("c0f400000010", "jg", Jump, false, Some(0x20)),
            ("c08400000010", "jge", Branch, true, Some(0x20)),
            ("ec180010007c", "cgije", Branch, true, Some(0x20)),
            ("ec120010e077", "clrj", Branch, true, Some(0x20)),
            ("a7170010", "brctg", Branch, true, Some(0x20)),
            ("85120010", "brxle", Branch, true, Some(0x20)),
            ("c0e500000010", "brasl", Call, true, Some(0x20)),
            ("0de1", "basr", Call, true, None),
            ("0dd0", "basr", Next, true, None),
            ("07e0", "bnor", Next, true, None),
            ("07f1", "br", Jump, false, None),
            ("07fe", "br", Return, false, None),
            ("078e", "ber", Return, true, None),
            ("c00400000010", "jgnop", Next, true, None),
            ("a7f40001", "j", Next, false, None),
            ("a7840001", "je", Next, true, None),
        ],
    );
}
