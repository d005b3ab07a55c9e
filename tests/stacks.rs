//! Stacks on every architecture, from a sample of each instruction of the programs in
//! tests/data/stacks: walk.c with stack dumps, and skip.c with the kernel's call chains.

pub mod support;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use support::Folder;

/// A function names its whole stack, which is the part of one of these that ends in it.
const PATHS: [&str; 6] = [
    "_start;outer;aligned;growing;wrapped;leaf",
    "_start;outer;aligned;growing;wrapped;crowded",
    "_start;outer;catch_faults",
    "_start;outer;victim;restorer;handler;finish",
    "_start;outer;victim;restorer;enter_handler",
    // On POWER the program takes no signal.
    "_start;outer;finish",
];

fn open(program: &str, recording: &str) -> Folder {
    let read = |name: &str| fs::read(format!("tests/data/stacks/{name}")).unwrap();
    let recording = zstd::decode_all(&*read(&format!("{recording}.data.zst"))).unwrap();
    Folder::with(recording).and(program, read(program))
}

/// The stacks that are none of [`PATHS`].
fn strays(program: &str, recording: &str) -> Vec<String> {
    let folded = open(program, recording).folded();
    let stacks = folded.iter().map(|line| line.rsplit_once(' ').unwrap().0);
    // ELFv1 has a dot before the name of code.
    let stacks: Vec<_> = stacks.map(|stack| stack.replace('.', "")).collect();
    let reached = BTreeSet::from_iter(stacks.iter().filter_map(|stack| stack.rsplit(';').next()));
    assert!(["leaf", "crowded", "finish"].iter().all(|name| reached.contains(name)), "{folded:?}");
    let is_true = |stack: &String| {
        // On RISC-V that function is in the middle of replacing its return address.
        program.starts_with("riscv") && stack.ends_with("enter_handler")
            || PATHS.iter().any(|path| format!("{path};").starts_with(&format!("{stack};")))
    };
    let lines = stacks.iter().zip(&folded).filter(|(stack, _)| !is_true(stack));
    lines.map(|(_, line)| format!("{program}: {line}")).collect()
}

#[track_caller]
fn assert_whole(kind: &str, targets: &[&str]) {
    let programs = targets.iter().map(|target| format!("{target}-{kind}"));
    let strays: Vec<_> = programs.flat_map(|program| strays(&program, &program)).collect();
    assert!(strays.is_empty(), "{strays:#?}");
}

#[test]
fn every_instruction_is_unwound_by_its_tables() {
    assert_whole("tables", &["x86_64", "i386", "aarch64", "arm", "thumb", "ppc64", "ppc64le"]);
    assert_whole("tables", &["riscv64", "s390x"]);
}

#[test]
fn debug_frame_serves_as_well() {
    assert_whole("debug", &["x86_64", "arm"]);
}

#[test]
fn without_tables_the_code_itself_tells() {
    assert_whole("bare", &["x86_64", "i386", "aarch64", "thumb", "ppc64le", "riscv64"]);
}

#[test]
fn a_precise_sample_is_unwound_from_after_its_instruction() {
    // The store that faults never retires, and qemu steps over a system call and what follows it.
    let strays = strays("x86_64-tables", "x86_64-tables-precise");
    let is_unreal =
        |line: &String| line.ends_with(";victim 1") || line.ends_with(";catch_faults 1");
    assert!(strays.iter().all(is_unreal), "{strays:#?}");
}

/// The stacks of the samples in `leaf`, from `work` inwards.
fn stacks_of<'a>(leaf: &str, folded: &'a [String]) -> Vec<&'a str> {
    let stacks = folded.iter().map(|line| line.rsplit_once(' ').unwrap().0);
    let stacks = stacks.filter(|stack| stack.rsplit(';').next() == Some(leaf));
    stacks.map(|stack| stack.strip_prefix("_start;outer;work;").unwrap_or(stack)).collect()
}

#[test]
fn a_skipped_caller_is_named_where_the_code_shows_it_and_marked_elsewhere() {
    for target in ["x86_64", "i386", "aarch64", "arm", "s390x"] {
        let program = format!("{target}-chains");
        let folded = open(&program, &program).folded();
        for (leaf, expected) in [
            ("shared", &["often;shared", "seldom;shared"][..]),
            ("called_twice", &["twice;called_twice"]),
            ("after_tail_call", &["successor;after_tail_call"]),
            ("after_hop", &["relay;after_hop"]),
            ("in_doubt", &["[missing caller];in_doubt"]),
            ("by_pointer", &["[missing caller];by_pointer"]),
            ("after_unknown_jump", &["[missing caller];after_unknown_jump"]),
        ] {
            assert_eq!(stacks_of(leaf, &folded), expected, "{target}");
        }
        // On s390x, a function that stores no back chain in its frame ends the walk.
        if target != "s390x" {
            assert_eq!(stacks_of("wrapped", &folded), ["wraps;wrapper;wrapped"], "{target}");
        }
    }
}

#[test]
fn on_riscv_the_link_register_takes_the_place_of_a_caller() {
    let folded = open("riscv64-chains", "riscv64-chains").folded();
    for (leaf, expected) in [
        ("shared", &["often;shared", "seldom;shared"][..]),
        ("in_doubt", &["other;in_doubt"]),
        ("by_pointer", &["points;by_pointer"]),
        // The register is stale once a call has returned.
        ("twice", &["twice"]),
        ("wrapped", &["_start;outer;[missing caller];wrapper;wrapped"]),
    ] {
        assert_eq!(stacks_of(leaf, &folded), expected);
    }
}

#[test]
fn a_call_says_how_much_its_cost_may_lack() {
    let folder = open("x86_64-chains", "x86_64-chains");
    // The counted and the uncounted samples of each call.
    let calls = |name| {
        let listing = folder.json(&["annotate", "-g", name]);
        let rows = listing["functions"][0]["instructions"].as_array().unwrap().iter();
        let samples = |weight: &serde_json::Value| weight["samples"].as_u64().unwrap_or(0);
        let calls = rows.filter(|row| row["flow"] == "call");
        Vec::from_iter(calls.map(|call| (samples(&call["beneath"]), samples(&call["uncounted"]))))
    };
    assert_eq!(calls("often"), [(42, 0)]);
    assert_eq!(calls("twice"), [(0, 4), (0, 4)]);
    assert_eq!(calls("other"), [(0, 2)]);
    assert_eq!(calls("points"), [(0, 2)]);
    assert!(folder.text(&["annotate", "-g", "twice"]).contains("callees up to"));
}

/// `outer` calls `middle` in a library, which calls `leaf` in another one, by way of an IFUNC.
const LINKED: [(&str, &str); 3] = [
    (
        "leaf.c",
        "static long leaf(long n) { long s = 1; while (n--) s = s * s + n; return s; }
        static void *choose(void) { return leaf; }
        long spin(long) __attribute__((ifunc(\"choose\")));",
    ),
    ("middle.c", "long spin(long); long middle(long n) { return spin(n) + 1; }"),
    (
        "main.c",
        "long middle(long);
        __attribute__((noinline)) long outer(long n) { return middle(n) + 1; }
        int main(int count, char **words) { return outer(count * 100000000L) == 1; }",
    ),
];

#[test]
#[ignore = "needs perf"]
fn a_skipped_caller_is_named_across_libraries() {
    for flag in ["-fplt", "-fno-plt"] {
        let folder =
            LINKED.iter().fold(Folder::with(""), |folder, (name, code)| folder.and(name, code));
        let script = format!(
            "cc='cc -O2 -fno-omit-frame-pointer -momit-leaf-frame-pointer -fPIC -L. -Wl,-rpath,{} {flag}'
            $cc -shared leaf.c -o libleaf.so && $cc -shared middle.c -lleaf -o libmiddle.so &&
            $cc main.c -lmiddle -o app && perf record -qN -g -e cpu-clock:u -o perf.data ./app",
            folder.path("").display()
        );
        let shell = Command::new("sh").args(["-c", &script]).current_dir(folder.path("")).status();
        assert!(shell.unwrap().success());
        let folded = folder.folded();
        let stacks = stacks_of("leaf", &folded);
        assert!(
            matches!(stacks[..], [stack] if stack.ends_with("main;outer;middle;leaf")),
            "{folded:?}"
        );
    }
}
