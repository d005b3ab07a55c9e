//! One source, as real toolchains build it for several machines: see tests/data/isa. The expected
//! offsets and counts are read from `objdump -d`.

pub mod support;

use serde_json::{Value, json};
use support::{Dump, Endian, Event, Folder, Perf};

const PID: u32 = 7;
const BASE: u64 = 0x3f_0000_0000;

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("tests/data/isa/{name}")).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn function(file: &str, name: &str) -> Value {
    Folder::with(fixture(file)).annotate(name).remove(0)
}

fn callees(function: &Value) -> Vec<&str> {
    items(&function["instructions"]).iter().filter_map(|row| row["callee"].as_str()).collect()
}

fn table(function: &Value) -> &[Value] {
    let tables = items(&function["instructions"]).iter().filter_map(|row| row["table"].as_array());
    tables.max_by_key(|table| table.len()).unwrap()
}

#[test]
fn calls_through_stubs_are_named() {
    let retpolines =
        ["32-lazy", "32-now", "64-lazy", "64-now"].map(|kind| format!("retpoline-{kind}"));
    for file in retpolines.iter().map(String::as_str).chain(["riscv64", "s390x"]) {
        let calls = function(&format!("{file}.so"), "calls");
        // i386 code first calls a helper without a symbol, for its own address.
        assert!(
            callees(&calls).ends_with(&["first@plt", "counted", "second@plt"]),
            "{file}: {calls}"
        );
    }
}

#[test]
fn calls_in_object_files_are_relocated() {
    for file in ["aarch64.o", "arm.o", "thumb.o", "riscv64.o", "s390x.o"] {
        assert_eq!(callees(&function(file, "calls")), ["first", "counted", "second"], "{file}");
    }
}

#[test]
fn addresses_in_object_files_are_relocated() {
    // On ARM the address is absolute, and `count` lies right after the code.
    let absolute = [("arm.o", "r3, #220"), ("thumb.o", "r3, #152")];
    let relative = ["aarch64.o", "riscv64.o", "s390x.o"].map(|file| (file, "# count"));
    for (file, ending) in absolute.into_iter().chain(relative) {
        let text = Folder::with(fixture(file)).text(&["annotate", "-s", "counted"]);
        assert!(text.lines().any(|line| line.ends_with(ending)), "{file}: {text}");
    }
}

#[test]
fn jump_tables_are_read() {
    assert_eq!(table(&function("riscv64.so", "cases")), [0x18, 0x1e, 0x24, 0x2a, 0x3c, 0x42]);
    assert_eq!(table(&function("s390x.so", "cases")), [0x22, 0x2a, 0x30, 0x38, 0x3e, 0x4a]);
    for file in ["arm.o", "thumb.o"] {
        assert_eq!(table(&function(file, "cases")).len(), 6, "{file}");
    }
}

/// The machine, and where `doubles` lies in its library, with the offset and length of its loop.
type Target = (&'static str, u32, Endian, std::ops::Range<usize>, [u64; 2]);

const MACHINES: [Target; 2] = [
    ("riscv64", 243, Endian::Little, 0x4ac..0x518, [0x30, 7]),
    ("s390x", 22, Endian::Big, 0x490..0x4c0, [8, 5]),
];

#[track_caller]
fn shows_the_vector_loop(folder: &Folder, arch: &str, [head, instructions]: [u64; 2]) {
    assert_eq!(folder.annotate("doubles")[0]["arch"], arch);
    let found = &folder.json(&["loops"])["loops"][0];
    assert_eq!((&found["symbol"], &found["head"]), (&json!("doubles"), &json!(head)));
    let body = json!({ "instructions": instructions, "loads": 1, "stores": 1, "stack": 0, "calls": 0,
        "divides": 0, "atomics": 0, "barriers": 0, "exits": 1, "vector_bits": 128 });
    assert_eq!(found["body"], body, "{arch}");
}

#[test]
fn a_sample_leads_to_its_loop_in_a_library() {
    for (arch, _, endian, code, vector_loop) in MACHINES {
        let mut perf = Perf::new(arch, endian, &[Event::named("cycles")]);
        perf.exec(1, PID, "app").mmap(2, PID, BASE, 0x1000, "/opt/demo/sample.so");
        perf.hit(3, PID, BASE + code.start as u64 + vector_loop[0]);
        let folder = Folder::with(perf.file()).and("sample.so", fixture(&format!("{arch}.so")));
        shows_the_vector_loop(&folder, arch, vector_loop);
    }
}

#[test]
fn a_sample_leads_to_its_loop_in_a_jitdump() {
    for (arch, machine, endian, code, vector_loop) in MACHINES {
        let mut perf = Perf::new(arch, endian, &[Event::named("cycles")]);
        perf.exec(1, PID, "app").mmap(2, PID, 0x1000, 0x1000, "/opt/demo/jit-7.dump");
        perf.mmap(3, PID, BASE, 0x1000, "//anon").hit(9, PID, BASE + vector_loop[0]);
        let mut dump = Dump::of_machine(PID, machine, endian);
        dump.load(5, BASE, "doubles", &fixture(&format!("{arch}.so"))[code]);
        let folder = Folder::with(perf.file()).and("jit-7.dump", dump.file());
        shows_the_vector_loop(&folder, arch, vector_loop);
    }
}
