//! How a JIT's guards, slow paths, padding and constants are shown.

use crate::rows;
use crate::support::{Dump, Folder, Perf};

#[rustfmt::skip]
const CODE: &[u8] = &[
    0xb8, 0x00, 0x00, 0xc0, 0x3f, //  0: mov  $0x3fc00000,%eax
    0x66, 0x0f, 0x6e, 0xc0,       //  5: movd %eax,%xmm0
    0x90, 0x66, 0x90, 0x90,       //  9: three nops
    0x01, 0xf0,                   //  d: add  %esi,%eax
    0x70, 0x12,                   //  f: jo   23
    0x77, 0x09,                   // 11: ja   1c
    0x78, 0x09,                   // 13: js   1e
    0xff, 0xc9,                   // 15: dec  %ecx
    0x75, 0xf4,                   // 17: jne  d
    0x31, 0xc0,                   // 19: xor  %eax,%eax
    0xc3,                         // 1b: ret
    0x0f, 0x0b,                   // 1c: ud2
    0xff, 0xd2,                   // 1e: call *%rdx
    0x90,                         // 20: nop
    0xeb, 0xf2,                   // 21: jmp  15
    0x41, 0xff, 0x55, 0xc8,       // 23: call *-0x38(%r13)
    0x41, 0xff, 0x55, 0xd0,       // 27: call *-0x30(%r13)
];

/// The rows of the code under `name`, with a sample at each of `offsets`.
fn listing(name: &str, offsets: &[u64]) -> Vec<String> {
    let mut perf = Perf::default();
    perf.exec(1, 7, "jit").mmap(2, 7, 0x1000, 0x1000, "//anon");
    offsets.iter().for_each(|offset| _ = perf.hit(9, 7, 0x1000 + offset));
    let dump = Dump::new(7).load(3, 0x1000, name, CODE).file();
    rows(&Folder::with(perf.file()).and("jit-7.dump", dump).text(&["annotate"]))
}

#[track_caller]
fn assert_has(listing: &[String], end: &str) {
    assert!(listing.iter().any(|row| row.ends_with(end)), "{end}\n{listing:#?}");
}

#[test]
fn guards_say_what_they_lead_to_and_leave_the_lanes_to_the_loop() {
    let listing = listing("JS:*f a.js:1:1", &[0xd, 0x15]);
    for guard in ["│ ↘ jo 23 deoptimises", "│ ↘ ja 1c traps", "│ ↘ js 1e slow path"] {
        assert!(listing.contains(&guard.into()), "{guard}\n{listing:#?}");
    }
    assert!(listing.contains(&"↑ jmp 15".into()), "{listing:#?}");
}

#[test]
fn a_path_that_has_samples_keeps_its_lane_and_only_v8_deoptimises_so() {
    let listing = listing("f", &[0xd, 0x20]);
    assert_has(&listing, "↓ js 1e");
    assert_has(&listing, "↓ jo 23");
}

#[test]
fn padding_folds_unless_it_has_samples_and_a_float_is_a_number() {
    let idle = listing("f", &[0xd]);
    assert_has(&idle, "⋯ 4 bytes of padding");
    assert_has(&idle, "%eax,%xmm0 # = 1.5");
    assert!(!listing("f", &[0xa]).iter().any(|row| row.contains("padding")));
}
