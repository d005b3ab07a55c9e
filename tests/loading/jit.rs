//! Which generated code owns an address. Most of these inputs have misled other tools.

use crate::support::{Dump, Elf, Endian, Event, Folder, Perf, Sample, map};
use crate::{APP, HEAP, LEAF, MAIN, PID, started, with_app};

const CODE: [u8; 16] = [0x90; 16];
const DUMP: &str = "jit-4242.dump";
const MAP: &str = "perf-4242.map";
const SECOND: u64 = 1_000_000_000;

/// A started process that has announced its dump.
fn jitting(perf: Perf) -> Perf {
    let mut perf = started(perf);
    perf.mmap(4, PID, 0x1000, 0x1000, "/opt/demo/gone/jit-4242.dump");
    perf
}

fn folder(perf: &Perf, dump: &Dump) -> Folder {
    with_app(perf.file()).and(DUMP, dump.file())
}

fn rows(perf: &Perf, dump: &Dump) -> Vec<String> {
    folder(perf, dump).report(&[]).rows()
}

/// `first` and then `second` at one address, loaded at the times that `clock` gives for 10 and 20.
fn two_loads_at_one_address(clock: impl Fn(u64) -> u64) -> Dump {
    let mut dump = Dump::new(PID);
    dump.load(clock(10), HEAP, "first", &CODE).load(clock(20), HEAP, "second", &CODE);
    dump
}

fn sample_both_loads(perf: Perf) -> Perf {
    let mut perf = jitting(perf);
    perf.hit(25, PID, HEAP).hit(15, PID, HEAP).hit(26, PID, HEAP);
    perf
}

const BOTH_TENANTS: [&str; 2] = ["[jit] first 1", "[jit] second 2"];

#[test]
fn code_survives_when_its_heap_is_mapped_again() {
    let mut perf = jitting(Perf::default());
    perf.mmap(30, PID, HEAP, 0x20_0000, "//anon").hit(50, PID, HEAP).hit(51, PID, HEAP + 16).hit(
        52,
        PID,
        HEAP + 0x10_0000,
    );
    let mut dump = Dump::new(PID);
    dump.load(10, HEAP, "a", &CODE).load(20, HEAP + 16, "b", &CODE).load(
        40,
        HEAP + 0x10_0000,
        "c",
        &CODE,
    );
    assert_eq!(rows(&perf, &dump), ["[jit] a 1", "[jit] b 1", "[jit] c 1"]);
}

#[test]
fn code_ends_when_a_library_takes_its_memory_and_does_not_begin_before_one_has_left() {
    let mut perf = jitting(Perf::default());
    perf.hit(10, PID, MAIN).mmap(20, PID, APP, 0x1000, "//anon").hit(31, PID, MAIN);
    perf.mmap(40, PID, APP, 0x1000, "/opt/demo/app").hit(41, PID, MAIN);
    assert_eq!(
        rows(&perf, Dump::new(PID).load(30, MAIN, "between", &CODE)),
        ["[jit] between 1", "app main 2"]
    );
}

#[test]
fn code_outranks_a_memfd_and_the_runtimes_own_file() {
    let mut perf = started(Perf::default());
    perf.mmap(4, PID, HEAP, 0x1000, "/memfd:doublemapper (deleted)").hit(10, PID, HEAP).hit(
        11,
        PID,
        LEAF + 2,
    );
    let folder =
        with_app(perf.file()).and(MAP, map(&[(HEAP, 16, "method"), (LEAF, 16, "Builtin:Add")]));
    assert_eq!(folder.report(&[]).rows(), ["[jit] Builtin:Add 1", "[jit] method 1"]);
    assert_eq!(folder.annotate("Builtin:Add")[0]["instructions"][2]["samples"], 1);
}

#[test]
fn an_address_is_reused_and_code_moves() {
    let mut perf = sample_both_loads(Perf::default());
    let mut dump = two_loads_at_one_address(|time| time);
    assert_eq!(rows(&perf, &dump), BOTH_TENANTS);
    dump.moved(30, 1, 16, [HEAP, HEAP + 0x100]).load(40, HEAP, "third", &CODE);
    perf.hit(35, PID, HEAP + 0x103).hit(45, PID, HEAP);
    assert_eq!(rows(&perf, &dump), ["[jit] first 1", "[jit] second 3", "[jit] third 1"]);
    assert_eq!(folder(&perf, &dump).annotate("second")[0]["instructions"][3]["samples"], 1);
}

#[test]
fn one_chain_of_addresses_follows_the_code_that_is_loaded_there() {
    let mut perf = jitting(Perf::default());
    for time in [15, 25, 16] {
        perf.sample(Sample::at(time, PID, LEAF).called_from(&[HEAP + 5, MAIN + 5]));
    }
    assert_eq!(
        folder(&perf, &two_loads_at_one_address(|time| time)).folded(),
        ["main;first;leaf 2", "main;second;leaf 1"]
    );
}

#[test]
fn a_child_inherits_code_until_it_execs_and_may_write_to_its_parents_dump() {
    const CHILD: u32 = 5000;
    let mut perf = jitting(Perf::default());
    perf.fork(15, [PID; 2], [CHILD; 2])
        .hit(25, CHILD, HEAP)
        .hit(35, CHILD, HEAP)
        .hit(35, PID, HEAP);
    perf.exec(40, CHILD, "other").hit(45, CHILD, HEAP);
    let mut dump = two_loads_at_one_address(|time| time);
    dump.pid = CHILD;
    dump.load(30, HEAP, "childs", &CODE);
    assert_eq!(
        rows(&perf, &dump),
        ["[jit] childs 1", "[jit] first 1", "[jit] second 1", "[unknown] [unknown] 1"]
    );
}

#[test]
fn many_loads_of_which_few_are_sampled_leave_no_files() {
    let mut perf = jitting(Perf::default());
    let mut dump = Dump::new(PID);
    for index in 0..200_000 {
        dump.load(10 + index, HEAP + 4 * index, &format!("f{index}"), &CODE[..4]);
    }
    (0..10).for_each(|index| _ = perf.hit(300_000, PID, HEAP + 80_000 * index));
    let folder = folder(&perf, &dump);
    let rows = folder.report(&[]).rows();
    assert_eq!((rows.len(), rows[9].as_str()), (10, "[jit] f80000 1"));
    assert_eq!(folder.path("").read_dir().unwrap().count(), 3);
}

#[test]
fn a_map_backs_a_dump_that_is_cut_off() {
    let mut perf = jitting(Perf::default());
    let dump =
        Dump::new(PID).load(10, HEAP, "whole", &CODE).load(11, HEAP + 16, "cut", &CODE).file();
    let folder = with_app(perf.hit(20, PID, HEAP).hit(21, PID, HEAP + 16).file())
        .and(DUMP, &dump[..dump.len() - 9]);
    let report = folder
        .and(MAP, map(&[(HEAP, 16, "mapped whole"), (HEAP + 16, 16, "mapped cut")]))
        .report(&[]);
    assert_eq!(report.rows(), ["[jit] mapped cut 1", "[jit] whole 1"]);
    report.assert_says(DUMP);
}

#[test]
fn a_dump_and_a_map_for_one_range_give_one_row_on_both_sides_of_the_load() {
    let mut perf = jitting(Perf::default());
    let folder = folder(
        perf.hit(9, PID, HEAP).hit(11, PID, HEAP),
        Dump::new(PID).load(10, HEAP, "dumped", &CODE),
    );
    assert_eq!(
        folder.and(MAP, map(&[(HEAP, 16, "mapped")])).report(&[]).rows(),
        ["[jit] dumped 2"]
    );
}

#[test]
fn a_dump_of_version_2_is_read_with_a_note() {
    let mut dump = two_loads_at_one_address(|time| time);
    dump.version = 2;
    let report = folder(&sample_both_loads(Perf::default()), &dump).report(&[]);
    assert_eq!(report.rows(), BOTH_TENANTS);
    report.assert_says("version 2");
}

#[test]
fn files_beside_the_recording_need_no_marker() {
    let recording = started(Perf::default()).hit(15, PID, HEAP).file();
    let dump = two_loads_at_one_address(|time| time).file();
    assert_eq!(Folder::with(&recording).and(DUMP, &dump).report(&[]).rows(), ["[jit] first 1"]);
    assert_eq!(
        Folder::with(&recording).and("jit-77.dump", &dump).report(&[]).rows(),
        ["[jit] [unknown] 1"]
    );
    let mapped = Folder::with(&recording).and(MAP, map(&[(HEAP, 16, "mapped")]));
    assert_eq!(mapped.report(&[]).rows(), ["[jit] mapped 1"]);
    assert!(mapped.json(&["annotate"])["diagnostics"].to_string().contains("holds no code bytes"));
}

#[test]
fn a_dump_that_is_named_for_a_containers_pid_is_found_by_its_marker_or_by_a_flag() {
    let mut perf = started(Perf::default());
    perf.hit(5, 1, HEAP).sample(Sample { tid: 4250, ..Sample::at(20, PID, HEAP) });
    let dump = Dump::new(1).load(10, HEAP, "contained", &CODE).file();
    let rows = ["[jit] contained 1", "[unknown] [unknown] 1"];
    assert_eq!(
        Folder::with(perf.file()).and("x/saved", &dump).report(&["--jit", "x/saved"]).rows(),
        rows
    );
    perf.mmap(4, PID, 0x1000, 0x1000, "/app/jit-1.dump");
    assert_eq!(Folder::with(perf.file()).and("jit-1.dump", &dump).report(&[]).rows(), rows);
}

#[test]
fn ticks_are_converted() {
    let mut perf =
        sample_both_loads(Perf::of(Event { monotonic: false, ..Event::named("cpu-clock") }));
    perf.record(79, 0, perf.bytes().u64s(&[10, 256, (100 * SECOND).wrapping_neg()]));
    let mut dump = two_loads_at_one_address(|time| 4 * (time + 100 * SECOND));
    dump.flags = 1;
    let report = folder(&perf, &dump).report(&[]);
    assert_eq!(report.rows(), BOTH_TENANTS);
    assert_eq!(report.diagnostics(), [""; 0]);
}

#[test]
fn uninitialised_flags_are_checked_against_the_times() {
    for (flags, note) in
        [(0x7ffd_1234_5671, "unknown flags"), (1, "its times fit the samples' clock")]
    {
        let mut dump = two_loads_at_one_address(|time| time);
        dump.flags = flags;
        let report = folder(&sample_both_loads(Perf::default()), &dump).report(&[]);
        assert_eq!(report.rows(), BOTH_TENANTS);
        report.assert_says(note);
    }
}

#[test]
fn without_a_common_clock_only_unambiguous_addresses_are_named() {
    let unclocked = Perf::of(Event { monotonic: false, ..Event::named("cpu-clock") });
    for (perf, shift, cause) in [
        (unclocked, 0, "without -k 1"),
        (Perf::default(), 999 * SECOND, "not those of the samples"),
    ] {
        let mut dump = two_loads_at_one_address(|time| time + shift);
        dump.load(90 + shift, HEAP + 16, "only", &CODE).load(95 + shift, HEAP + 16, "only", &CODE);
        let report = folder(sample_both_loads(perf).hit(30, PID, HEAP + 16), &dump).report(&[]);
        assert_eq!(report.rows(), ["[jit] [unknown] 3", "[jit] only 1"]);
        report.assert_says(cause);
        report.assert_says("several functions at one address");
    }
}

#[test]
fn compilations_of_one_name_share_a_row_and_the_hottest_comes_first() {
    let mut perf = jitting(Perf::default());
    let mut dump = Dump::new(PID);
    for (index, samples) in [(0, 1), (1, 3), (2, 2)] {
        dump.load(10 + index, HEAP + 16 * index, "tiered", &CODE);
        (0..samples).for_each(|_| _ = perf.hit(20, PID, HEAP + 16 * index));
    }
    assert_eq!(rows(&perf, &dump), ["[jit] tiered 6"]);
    let addresses: Vec<_> =
        folder(&perf, &dump).annotate("tiered").iter().map(|f| f["address"].clone()).collect();
    assert_eq!(addresses, ["0x7f0000000010", "0x7f0000000020", "0x7f0000000000"]);
}

#[test]
fn line_tables_pair_with_loads_by_address() {
    let mut dump = Dump::new(PID);
    dump.lines(HEAP, "a.c", &[(HEAP, 7)]).lines(HEAP + 16, "b.c", &[(HEAP + 16, 9)]);
    dump.load(10, HEAP, "a", &CODE).load(11, HEAP + 16, "b", &CODE);
    let folder = folder(jitting(Perf::default()).hit(20, PID, HEAP).hit(20, PID, HEAP + 16), &dump);
    let source = |name| folder.annotate(name)[0]["instructions"][0]["source"].clone();
    assert_eq!([&source("a")["line"], &source("b")["line"]], [7, 9]);
}

#[test]
fn a_map_loses_only_its_broken_lines_and_later_lines_win() {
    let lines =
        "7f0000000000 20 old\r\n\r\nnonsense\n0x7f0000000010 0x10 new one\r\n7f0000000020 1";
    let mut perf = started(Perf::default());
    perf.hit(10, PID, HEAP).hit(11, PID, HEAP + 16).hit(12, PID, HEAP + 32);
    let rows = Folder::with(perf.file()).and(MAP, lines).report(&[]).rows();
    assert_eq!(rows, ["[jit] [unknown] 1", "[jit] new one 1", "[jit] old 1"]);
}

#[test]
fn calls_are_named_after_what_was_there_sampled_or_not() {
    const NEAR_APP: u64 = APP + 0x10_0000;
    let call =
        |at: u64, to: u64| [&[0xe8][..], &(to.wrapping_sub(at + 5) as u32).to_le_bytes()].concat();
    let code = [call(NEAR_APP, LEAF), call(NEAR_APP + 5, NEAR_APP + 0x100), vec![0xc3]].concat();
    let mut dump = Dump::new(PID);
    dump.load(10, NEAR_APP + 0x100, "earlier", &CODE).load(11, NEAR_APP + 0x100, "callee", &CODE);
    dump.load(12, NEAR_APP, "caller", &code).load(30, NEAR_APP + 0x100, "later", &CODE);
    let caller =
        &folder(jitting(Perf::default()).hit(20, PID, NEAR_APP), &dump).annotate("caller")[0];
    assert_eq!([0, 1].map(|index| &caller["instructions"][index]["callee"]), ["leaf", "callee"]);
}

/// A function of 11 bytes as `perf inject` writes it, and the recording's mapping of it.
fn inject(
    folder: Folder,
    perf: &mut Perf,
    time: u64,
    address: u64,
    (name, text_at): (&'static str, u64),
) -> Folder {
    let elf = Elf {
        text_at,
        text: vec![0x90; 11],
        functions: vec![(name, 0, 11)],
        has_segment: false,
        ..Elf::with(&[])
    };
    let file = format!("jitted-{PID}-{time}.so");
    perf.mmap_from(time, PID, [address, 0x54, text_at], &format!("/opt/demo/gone/{file}"));
    folder.and(&file, elf.file())
}

#[test]
fn injected_files_own_their_code_and_not_their_unwind_tables() {
    let mut perf = started(Perf::default());
    let mut folder = Folder::default();
    for (time, place, file) in [(10, 11, ("b", 0x40)), (11, 0, ("a", 0x80)), (12, 22, ("c", 0x80))]
    {
        folder = inject(folder, &mut perf, time, HEAP + place, file);
    }
    perf.mmap(13, PID, HEAP, 0x1000, "//anon");
    [10, 11, 12, 22, 33].into_iter().for_each(|offset| _ = perf.hit(20, PID, HEAP + offset));
    let folder = folder.and("perf.data", perf.file());
    assert_eq!(
        folder.report(&[]).rows(),
        ["[jit] [unknown] 1", "[jit] a 1", "[jit] b 2", "[jit] c 1"]
    );
    assert_eq!(folder.annotate("b")[0]["instructions"][1]["samples"], 1);
}

#[test]
fn missing_injected_files_get_one_diagnostic() {
    let mut perf = started(Perf::default());
    for index in 0..3 {
        inject(Folder::default(), &mut perf, 10 + index, HEAP + 0x100 * index, ("lost", 0x80));
        perf.hit(20, PID, HEAP + 0x100 * index);
    }
    let report = Folder::with(perf.file()).report(&[]);
    assert_eq!(
        (report.diagnostics().len(), &report.0["diagnostics"][0]["samples"]),
        (1, &3.into())
    );
    report.assert_says("jitted-*.so");
}

/// The lines of a HotSpot log for a method of 16 bytes at [`HEAP`], compiled `stamp` seconds after
/// the start.
fn nmethod(name: &str, stamp: u64) -> String {
    format!(
        "<nmethod compile_id='{stamp}' compiler='c2' entry='{HEAP:#x}' size='16' address='{HEAP:#x}' \
         method='A {name} ()V' stamp='{stamp}.000'/>\n"
    )
}

#[test]
fn a_hotspot_logs_stamps_tell_apart_the_methods_at_one_address() {
    // The JVM started at 1000 s of the wall clock, which is 100 s of the samples' clock.
    let log = format!(
        "<hotspot_log process='{PID}' time_ms='1000000'>\n<tty>\n{}{}</tty>\n",
        nmethod("first", 1),
        nmethod("second", 3)
    );
    let mut perf = started(Perf::default());
    [102, 104, 105].into_iter().for_each(|time| _ = perf.hit(time * SECOND, PID, HEAP));
    let report = |perf: &Perf| Folder::with(perf.file()).and("hotspot.log", &log).report(&[]);
    assert_eq!(report(&perf).rows(), ["[jit] [unknown] 3"]);
    let clocks = perf.bytes().u32s(&[1, 1]).u64s(&[999 * SECOND, 99 * SECOND]);
    perf.feature(29, Some(clocks));
    assert_eq!(report(&perf).rows(), ["[jit] A.first() 1", "[jit] A.second() 2"]);
}

#[test]
fn a_method_that_ran_before_the_log_had_it_keeps_the_logs_name() {
    let method = nmethod("first", 3);
    let log = format!("<hotspot_log process='{PID}' time_ms='1000000'>\n<tty>\n{method}</tty>\n");
    let mut perf = started(Perf::default());
    [102, 104].into_iter().for_each(|time| _ = perf.hit(time * SECOND, PID, HEAP));
    let clocks = perf.bytes().u32s(&[1, 1]).u64s(&[999 * SECOND, 99 * SECOND]);
    perf.feature(29, Some(clocks));
    let mut copies = Dump::new(PID);
    copies.is_copied = true;
    copies.load(101 * SECOND, HEAP - 1, "void A.first()", &[0x90, 0xc3]);
    let folder = Folder::with(perf.file()).and("hotspot.log", &log);
    let folder = folder.and("jit-4242.copied.dump", copies.file());
    assert_eq!(folder.report(&[]).rows(), ["[jit] A.first() 2"]);
}

#[test]
fn a_machine_without_a_decoder_has_its_symbols_and_raw_bytes() {
    const LOONGARCH: u32 = 258;
    let mut perf = jitting(Perf::new("loongarch64", Endian::Little, &[Event::named("cpu-clock")]));
    let mut dump = Dump::of_machine(PID, LOONGARCH, Endian::Little);
    let folder = folder(perf.hit(20, PID, HEAP + 2), dump.load(10, HEAP, "f", &[5, 5, 0x82, 0x80]));
    assert_eq!(folder.report(&[]).rows(), ["[jit] f 1"]);
    let row = &folder.annotate("f")[0]["instructions"][1];
    assert_eq!((&row["text"], &row["samples"]), (&".byte 0x82,0x80".into(), &1.into()));
}

#[test]
fn code_that_was_copied_without_a_name_takes_any_name_that_covers_it() {
    let mut perf = jitting(Perf::default());
    let mut dump = Dump::new(PID);
    let mut copies = Dump::new(PID);
    copies.is_copied = true;
    let slots = [HEAP, HEAP + 16, HEAP + 32, HEAP + 48, MAIN];
    copies.load(5, slots[3], "replaced", &CODE);
    for slot in slots {
        copies.load(10, slot, "", &CODE);
        perf.hit(11, PID, slot);
    }
    dump.load(20, slots[1], "announced_late", &CODE);
    let lines = map(&[(slots[2], 16, "mapped"), (slots[3], 16, "replaced")]);
    let folder = folder(perf.hit(6, PID, slots[3]), &dump)
        .and("jit-4242.copied.dump", copies.file())
        .and(MAP, lines);
    let rows = [
        "[jit] 0x7f0000000000 1",
        "[jit] 0x7f0000000030 1",
        "[jit] announced_late 1",
        "[jit] mapped 1",
        "[jit] replaced 1",
        "app main 1",
    ];
    assert_eq!(folder.report(&[]).rows(), rows);
}

#[test]
fn code_that_is_mapped_twice_is_one_function_under_its_announced_name() {
    const TWIN: u64 = 0x7e00_0000_0000;
    for announced in [LEAF, TWIN] {
        let mut perf = started(Perf::default());
        perf.mmap_from(4, PID, [TWIN, 0x100, LEAF - APP], "/opt/demo/app");
        perf.hit(10, PID, LEAF + 2).hit(11, PID, TWIN + 2).hit(12, PID, TWIN + 0x20);
        let folder = with_app(perf.file()).and(MAP, map(&[(announced, 16, "Builtin:Add")]));
        assert_eq!(folder.report(&[]).rows(), ["[jit] Builtin:Add 2", "app leaf 1"]);
        assert_eq!(folder.annotate("Builtin:Add")[0]["instructions"][2]["samples"], 2);
    }
}

#[test]
fn a_functions_own_name_beats_a_hotter_name_that_contains_it() {
    let names = [
        "JS:*denormalise /norm/a.js:2:1",
        "JS:o*norm /norm/a.js:1:1",
        "int geo.Vec.dot(int)",
        "dotted",
    ];
    let mut perf = started(Perf::default());
    let entries = Vec::from_iter((0..).zip(names).map(|(n, name)| (HEAP + 16 * n, 16, name)));
    for index in [0, 0, 1, 2, 3, 3] {
        perf.hit(10, PID, HEAP + 16 * index);
    }
    let folder = with_app(perf.file()).and(MAP, map(&entries));
    for (typed, index) in [("norm", 1), ("orm", 0), ("dot", 2), ("Vec.dot", 2), ("dott", 3)] {
        assert_eq!(folder.annotate(typed)[0]["symbol"], names[index], "{typed}");
    }
}
