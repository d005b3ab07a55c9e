//! JITs that write neither a perf map nor a jitdump.
#![cfg(target_arch = "x86_64")]

use std::fs;

use super::{Folder, stderr};

fn with_silent_jit() -> Folder {
    let folder = Folder::new();
    folder.compile("cc -O1 -pthread", "tests/record/silent.c");
    folder
}

/// Checks that the two loops are there with nearly all samples, and that no dump has the data that
/// `put_secret` wrote beside them.
fn assert_has_both_loops(folder: &Folder, case: &str) {
    let functions = folder.jit_functions("perf.data");
    let all: u64 = folder.jit_rows().iter().map(|(_, samples)| samples).sum();
    let in_loops = |mnemonic: &str| -> u64 {
        let its = functions.iter().filter(|(first, _)| first == mnemonic);
        its.map(|(_, function)| function["loops"][0]["samples"].as_u64().unwrap()).sum()
    };
    let (first, second) = (in_loops("imul"), in_loops("sqrtsd"));
    assert!(first.min(second) > all / 20, "{case}: {first} and {second} of {all}");
    assert!(first + second > all * 98 / 100, "{case}: {first} and {second} of {all}");
    for dump in folder.kept_dumps() {
        let dump = fs::read(dump).unwrap();
        assert!(!dump.windows(4).any(|it| it == b"TUVW"), "{case}: a dump has the secret");
    }
}

#[test]
#[ignore = "needs perf"]
fn each_loop_is_recovered_whatever_becomes_of_it() {
    for mode in [
        "overwrites",
        "protects",
        "unmaps",
        "forks",
        "execs",
        "maps-twice",
        "maps-a-file-twice",
        "is-killed",
        "leaves-a-thread",
    ] {
        let folder = with_silent_jit();
        let output = folder.recorder(&format!("-- ./jit {mode}")).output().unwrap();
        let status = if ["is-killed", "execs"].contains(&mode) { 137 } else { 0 };
        assert_eq!(output.status.code(), Some(status), "{mode}: {}", stderr(&output));
        assert_has_both_loops(&folder, mode);
    }
}

#[test]
#[ignore = "needs perf"]
fn the_samples_are_read_however_perf_writes_them() {
    for options in ["-z", "--call-graph dwarf,512", "-e task-clock:u", "-d"] {
        let folder = with_silent_jit();
        folder.record(&format!("{options} -- ./jit protects"));
        assert_has_both_loops(&folder, options);
    }
}

#[test]
#[ignore = "needs perf"]
fn a_signal_that_the_program_ignores_interrupts_nothing() {
    with_silent_jit().record("-- ./jit waits-for-a-child");
}

#[test]
#[ignore = "needs perf"]
fn no_copy_leaves_the_code_unknown() {
    let folder = with_silent_jit();
    folder.record("--no-copy -- ./jit 1 1");
    assert_eq!(folder.jit_rows()[0].0, "[unknown]");
    assert!(folder.kept_dumps().is_empty());
}
