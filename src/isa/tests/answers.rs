//! What GNU objdump 2.40 prints for single instructions at 0x1000000, without its comments.

use super::*;

#[track_caller]
fn agrees(kind: Kind, syntax: Syntax, answers: &str) {
    for answer in answers.lines() {
        let (hex, expected) = answer.split_once(' ').unwrap();
        let case =
            Case { address: 0x100_0000, executed: vec![Offset(0)], syntax, ..Case::new(kind, hex) };
        let texts: Vec<String> = case.rows().iter().map(|row| row.text.as_str().into()).collect();
        assert_eq!(texts, [expected.trim()], "{hex}");
    }
}

#[test]
fn x86() {
    agrees(X86_64, Syntax::Att, include_str!("answers/x86_64.txt"));
    agrees(X86_64, Syntax::Intel, include_str!("answers/x86_64-intel.txt"));
    agrees(I386, Syntax::Att, include_str!("answers/i386.txt"));
}

#[test]
fn aarch64() {
    agrees(AARCH64, Syntax::Att, include_str!("answers/aarch64.txt"));
}

#[test]
fn arm() {
    agrees(ARM, Syntax::Att, include_str!("answers/arm.txt"));
    agrees(THUMB, Syntax::Att, include_str!("answers/thumb.txt"));
}

#[test]
fn ppc64() {
    agrees(PPC64, Syntax::Att, include_str!("answers/ppc64.txt"));
}

#[test]
fn a_prefix_comes_first_in_both_byte_orders() {
    check(PPC64LE, "00001004 100020e5 2000804e", "0: pld r9,16  # 8 bytes at 100010\n8: blr");
}

#[test]
fn riscv64() {
    agrees(RISCV, Syntax::Att, include_str!("answers/riscv64.txt"));
}

#[test]
fn s390x() {
    agrees(S390X, Syntax::Att, include_str!("answers/s390x.txt"));
}
