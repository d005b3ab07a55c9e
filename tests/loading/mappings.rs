//! Code whose mapping does not simply name its file, and functions that share a name.

use serde_json::Value;

use crate::support::{Dump, Elf, Folder, Perf};
use crate::{APP, HEAP, LEAF, MAIN, MIDDLE, PID, app, started, with_app};

const LIBRARY: u64 = 0x7e00_0000_0000;
const HUGE_PAGE: u64 = 2 << 20;
const ID: [u8; 20] = [7; 20];

fn library() -> Elf {
    Elf::with(&["work"])
}

#[test]
fn a_mapping_without_a_build_id_takes_it_from_other_mappings_of_the_file_at_that_time() {
    let mut perf = Perf::default();
    let place = [APP, 0x1000, 0];
    for (pid, id) in [(1, None), (2, Some(ID)), (3, None), (4, Some([8; 20])), (5, None)] {
        perf.mmap_as(pid.into(), pid, place, "/opt/demo/app", 0, id).hit(10, pid, MAIN);
    }
    let folder = Folder::with(perf.file()).and("app", app().with_build_id(ID));
    assert_eq!(folder.report(&[]).rows(), ["app [unknown] 2", "app main 3"]);
    assert_eq!(folder.annotate("main").len(), 1);
}

#[test]
fn a_library_may_be_loaded_from_memory() {
    for (path, id, file, row) in [
        ("/memfd:plugin (deleted)", Some(ID), "renamed", "plugin work 1"),
        ("/memfd:plugin.so (deleted)", None, "plugin.so", "plugin.so work 1"),
        ("/memfd:heap (deleted)", None, "heap", "[jit] [unknown] 1"),
    ] {
        let mut perf = started(Perf::default());
        perf.mmap_as(5, PID, [LIBRARY, 0x1000, 0], path, 0, id).hit(10, PID, LIBRARY + 0x100);
        let folder = with_app(perf.file()).and(file, library().with_build_id(ID));
        assert_eq!(folder.report(&[]).rows(), [row]);
    }
}

#[test]
fn a_library_may_be_mapped_out_of_a_bigger_file() {
    let mut perf = started(Perf::default());
    perf.mmap_from(5, PID, [LIBRARY, 0x1000, 0x3000], "/opt/demo/bundle").hit(
        10,
        PID,
        LIBRARY + 0x100,
    );
    let folder = with_app(perf.file()).and("bundle", [vec![1; 0x3000], library().file()].concat());
    assert_eq!(folder.report(&[]).rows(), ["bundle@0x3000 work 1"]);
}

#[test]
fn a_program_may_move_its_code_to_anonymous_memory() {
    let mut perf = started(Perf::default());
    perf.mmap(5, PID, MIDDLE, 0x2000, "//anon").fork(6, [PID; 2], [PID + 1; 2]);
    perf.hit(10, PID, MAIN).hit(11, PID, LEAF).hit(12, PID + 1, LEAF).hit(13, PID, APP + 0x1800);
    assert_eq!(
        with_app(perf.file()).report(&[]).rows(),
        ["[jit] [unknown] 1", "app leaf 2", "app main 1"]
    );
}

#[test]
fn a_library_is_taken_to_be_unloaded_unless_it_moves_to_huge_pages() {
    for (size, row) in [(HUGE_PAGE, "lib.so work 1"), (0x1000, "[jit] [unknown] 1")] {
        let mut perf = started(Perf::default());
        perf.mmap(5, PID, LIBRARY, 2 * HUGE_PAGE, "/opt/demo/lib.so")
            .mmap(6, PID, LIBRARY, size, "//anon");
        let folder =
            with_app(perf.hit(10, PID, LIBRARY + 0x100).file()).and("lib.so", library().file());
        assert_eq!(folder.report(&[]).rows(), [row]);
    }
}

#[test]
fn a_mapping_of_data_hides_no_code() {
    let mut perf = started(Perf::default());
    perf.mmap_as(5, PID, [APP, 0x1000, 0], "//anon", 1 << 13, None).hit(10, PID, MAIN);
    assert_eq!(with_app(perf.file()).report(&[]).rows(), ["app main 1"]);
}

/// Each row as `SIGNATURE SAMPLES`, sorted.
fn signatures(folder: &Folder) -> Vec<String> {
    let line = |row: &Value| {
        format!(
            "{} {}",
            row["signature"].as_str().or(row["symbol"].as_str()).unwrap(),
            row["samples"]
        )
    };
    let mut rows = Vec::from_iter(
        folder.report(&[]).0["events"][0]["symbols"].as_array().unwrap().iter().map(line),
    );
    rows.sort();
    rows
}

#[test]
fn two_functions_never_share_a_row() {
    let mut perf = started(Perf::default());
    (1..=5)
        .flat_map(|function| vec![function; function as usize])
        .for_each(|function| _ = perf.hit(10, PID, APP + 0x100 * function));
    let elf = Elf::with(&["_Z5parsel", "_Z5parsed", "_Z5parsed.cold", "helper", "helper"]);
    let rows = [
        "helper [0x400] 4",
        "helper [0x500] 5",
        "parse(double) 2",
        "parse(double) [clone .cold] 3",
        "parse(long) 1",
    ];
    assert_eq!(signatures(&Folder::with(perf.file()).and("app", elf.file())), rows);
}

#[test]
fn compilations_share_a_row_unless_they_are_overloads() {
    let mut perf = started(Perf::default());
    let mut dump = Dump::new(PID);
    for (time, name) in [(10, "_Z1fi"), (20, "_Z1fd"), (30, "_Z1fi")] {
        dump.load(time, HEAP, name, &[0xc3]);
        perf.hit(time + 1, PID, HEAP);
    }
    assert_eq!(
        signatures(&with_app(perf.file()).and("jit-4242.dump", dump.file())),
        ["f(double) 1", "f(int) 2"]
    );
}
