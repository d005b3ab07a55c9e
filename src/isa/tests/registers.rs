//! The registers that instructions read and write.

use super::*;

/// Each case gives the named registers that are read, and after a `>` those that are written.
#[track_caller]
fn uses(kind: Kind, cases: &[(&str, &str)]) {
    for &(hex, expected) in cases {
        let row = Case::new(kind, hex).rows().remove(0);
        let named = |set: Registers| {
            let is_in = |role| matches!(role, Role::Register(register) if set.contains(register));
            let pieces = row.text.pieces().filter(|&(role, _)| is_in(role));
            pieces.map(|(_, name)| name).collect::<Vec<_>>().join(" ")
        };
        let found = format!("{} > {}", named(row.facts.reads), named(row.facts.writes));
        assert_eq!(found.trim(), expected, "{}", row.text.as_str());
    }
}

/// Each case says whether the second instruction reads something that the first writes.
#[track_caller]
fn feeds(kind: Kind, cases: &[(&str, bool)]) {
    for &(hex, expected) in cases {
        let rows = Case::new(kind, hex).rows();
        assert_eq!(rows[0].facts.writes.overlaps(rows[1].facts.reads), expected, "{hex}");
    }
}

#[test]
fn x86() {
    uses(
        X86_64,
        &[("8b040b", "%rbx %rcx > %eax"), ("01c8", "%ecx %eax > %eax"), ("8903", "%eax %rbx >")],
    );
    // cmp+je, inc+jb, mov to %al and from %rax, %xmm0 and %ymm0.
    feeds(
        X86_64,
        &[
            ("39c8 7410", true),
            ("ffc0 7210", false),
            ("b001 4889c1", true),
            ("0f28c1 c5fc28d0", true),
        ],
    );
}

#[test]
fn aarch64() {
    uses(
        AARCH64,
        &[
            ("2000028b", "x1 x2 > x0"),
            ("fd7bc1a8", "sp > x29 x30 sp"),
            ("200000f9", "x0 x1 >"),
            ("207c02c8", "x0 x1 > w2"),
            ("0200e1b8", "w1 x0 > w2"),
            ("8882b9f2", "x8 > x8"),
            ("20cc224e", "v0.4s v1.4s v2.4s > v0.4s"),
        ],
    );
    // cmp+b.ne, cmp+csel, add+b.ne, and a load of v0-v3 before a use of v2.
    feeds(
        AARCH64,
        &[
            ("3f0400f1 81000054", true),
            ("3f0400f1 2000829a", true),
            ("2100028b 81000054", false),
            ("0020404c 441ca24e", true),
        ],
    );
}

#[test]
fn ppc64() {
    uses(
        PPC64,
        &[
            ("7c642a14", "r4 r5 > r3"),
            ("f8410028", "r2 r1 >"),
            ("84690004", "r9 > r3 r9"),
            ("2fa30000", "r3 > cr7"),
            ("2c230000", "r3 >"),
            ("7c6903a6", "r3 >"),
        ],
    );
    // cmpdi+bne on the same field and on another, and.+bne, mtctr+bctr, lxvd2x vs32 and vmr from v0.
    feeds(
        PPC64,
        &[
            ("2c230000 40820010", true),
            ("2fa30000 40820010", false),
            ("7c663839 40820010", true),
            ("7c6903a6 4e800420", true),
            ("7c001e99 10200484", true),
        ],
    );
}

#[test]
fn arm() {
    uses(THUMB, &[("8818", "r1 r2 > r0"), ("0860", "r0 r1 >"), ("53f8042b", "r3 > r2 r3")]);
    // cmp+bne, adds+bne, ldr+bne.
    feeds(THUMB, &[("9842 06d1", true), ("8818 06d1", true), ("0868 06d1", false)]);
}
