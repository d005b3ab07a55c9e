//! The container formats of perf.data: files, pipes, folders and compressed records.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Endian, Event, Folder, Perf, Sample, field, jittui};
use crate::{HEAP, LEAF, MAIN, PID, app, started, with_app};

const ROWS: [&str; 2] = ["app leaf 200", "app main 100"];

/// Adds the samples that give [`ROWS`].
fn sampled(perf: Perf) -> Perf {
    let mut perf = started(perf);
    for index in 0..300 {
        perf.hit(10 + index, PID, if index % 3 == 0 { MAIN } else { LEAF } + index % 0x100);
    }
    perf
}

fn two_events(endian: Endian) -> Perf {
    let other = Event::named("page-faults");
    let other = Event { fields: other.fields & !(field::PERIOD | field::CPU), ..other };
    let mut perf = started(Perf::new("ppc64", endian, &[Event::named("cpu-clock"), other]));
    perf.sample(Sample { period: 7, ..Sample::at(10, PID, MAIN) });
    perf.sample(Sample { event: 1, ..Sample::at(11, PID, MAIN) });
    perf.sample(Sample { event: 1, ..Sample::at(12, PID, MAIN) });
    perf
}

#[test]
fn samples_go_to_their_event_in_either_byte_order_and_container() {
    for perf in [Endian::Little, Endian::Big].map(two_events) {
        for recording in [perf.file(), perf.pipe()] {
            assert_eq!(
                Folder::with(recording).report(&[]).events(),
                ["cpu-clock 1 7", "page-faults 2 2000"]
            );
        }
    }
}

#[test]
fn events_without_names_are_told_apart_and_named_by_their_attrs() {
    let report = Folder::with(two_events(Endian::Big).feature(12, None).file()).report(&[]);
    assert_eq!(report.events(), ["cpu-clock:HG 1 7", "cpu-clock:HG 2 2000"]);
}

#[test]
fn a_32_bit_big_endian_host_has_its_feature_bitmap_in_32_bit_words() {
    let mut file = two_events(Endian::Big).file();
    file[72..80].rotate_left(4);
    assert_eq!(Folder::with(file).report(&[]).events(), ["cpu-clock 1 7", "page-faults 2 2000"]);
}

#[test]
fn both_kinds_of_compressed_record_may_be_cut_anywhere() {
    for (kind, piece_size) in [(81, 37), (83, 37), (81, 60_000), (83, 1)] {
        let mut perf = sampled(Perf::default());
        perf.compress(kind, piece_size);
        for recording in [perf.file(), perf.pipe()] {
            let report = with_app(recording).report(&[]);
            assert_eq!(report.rows(), ROWS);
            assert_eq!(report.diagnostics(), [""; 0]);
        }
    }
}

#[test]
fn records_may_straddle_the_readers_windows() {
    let mut perf = started(Perf::default());
    for index in 0..30_000 {
        perf.sample(
            Sample::at(10 + index, PID, LEAF).called_from(&[MAIN + 5; 9][..index as usize % 9]),
        );
    }
    assert_eq!(with_app(perf.file()).report(&[]).rows(), ["app leaf 30000"]);
    assert_eq!(with_app(perf.compress(81, 65_000).file()).report(&[]).rows(), ["app leaf 30000"]);
}

#[test]
fn compressed_data_that_grows_without_bound_is_refused() {
    // A frame of blocks that each repeat one byte 128 Ki times, which reads as records of type 0x7f7f7f7f.
    let block = [0x02, 0x00, 0x10, 0x7f];
    let mut perf = sampled(Perf::default());
    perf.record(81, 0, perf.bytes().raw(&[0x28, 0xb5, 0x2f, 0xfd, 0x00, 0x58]));
    for _ in 0..10_000 {
        perf.record(81, 0, perf.bytes().raw(&block.repeat(16)));
    }
    let report = with_app(perf.file()).report(&[]);
    assert_eq!(report.rows(), ROWS);
    report.assert_says("grows over the limit");
}

#[test]
fn a_recording_comes_through_standard_input() {
    let folder = Folder::default().and("app", app().file());
    let mut command = jittui(&folder.path(""));
    let mut child = command
        .args(["report", "--folded", "-q", "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(&sampled(Perf::default()).pipe()).unwrap();
    let output = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(output, "leaf 200\nmain 100\n");
}

#[test]
fn the_files_of_a_folder_are_related_by_time() {
    let mut perf = Perf::default();
    let samples = perf.hit(10, PID, MAIN).hit(11, PID, LEAF).take_records();
    perf.feature(24, Some(perf.bytes().u64s(&[1])));
    let mappings = started(Perf::default()).take_records();
    let folder = Folder::default().and("app", app().file()).and("perf.data/data", perf.file());
    folder.report(&[]).assert_says("lacks the files data.N");
    let folder = folder.and("perf.data/data.0", samples).and("perf.data/data.1", mappings);
    assert_eq!(folder.report(&[]).rows(), ["app leaf 1", "app main 1"]);
    assert_eq!(
        folder.report(&["-i", "perf.data/data", "--symfs", "."]).rows(),
        ["app leaf 1", "app main 1"]
    );
}

#[test]
fn leader_sampling_weighs_by_differences() {
    let read =
        |name| Event { fields: Event::named(name).fields | field::READ, ..Event::named(name) };
    let mut perf =
        started(Perf::new("x86_64", Endian::Little, &[read("cycles"), read("page-faults")]));
    for (time, totals) in [(10, [100, 3]), (11, [250, 3]), (12, [300, 8])] {
        perf.sample(Sample {
            totals: totals.into(),
            ..Sample::at(time, PID, LEAF).called_from(&[MAIN + 1])
        });
    }
    let folder = with_app(perf.file());
    assert_eq!(folder.report(&[]).events(), ["cycles 3 300", "page-faults 2 8"]);
    assert_eq!(folder.report(&[]).0["events"][1]["symbols"][1]["total_period"], 8);
}

#[test]
fn longer_attrs_unknown_records_and_payloads_are_skipped() {
    let mut perf = Perf::of(Event { attr_size: 200, ..Event::named("cpu-clock") });
    let decoy = Perf::default().hit(5, PID, MAIN).take_records().repeat(10_000);
    perf.record(55, 0, perf.bytes().u64s(&[1, 2, 3]));
    perf.record(999, 0, perf.bytes());
    perf.record(71, 0, perf.bytes().u64s(&[decoy.len() as u64, 0, 0, 0, 0])).raw(&decoy);
    perf.record(66, 0, perf.bytes().u32s(&[640, 0])).raw(&decoy[..640]);
    let perf = sampled(perf);
    for recording in [perf.file(), perf.pipe()] {
        let report = with_app(recording).report(&[]);
        assert_eq!(report.rows(), ROWS);
        report.assert_says("a hardware trace of 640,000 bytes is not decoded");
    }
}

#[test]
fn samples_of_an_unknown_event_are_counted_and_left_out() {
    let mut perf = two_events(Endian::Little);
    perf.record(9, 2, perf.bytes().u64s(&[999, MAIN, 0, 0, 0, 0, 0]));
    let report = Folder::with(perf.file()).report(&[]);
    assert_eq!(report.events(), ["cpu-clock 1 7", "page-faults 2 2000"]);
    report.assert_says("left out 1 sample");
}

#[test]
fn a_truncated_recording_keeps_its_whole_records() {
    let mut perf = sampled(Perf::default());
    let marker = 0x1234_5678_9abc_def0u64;
    perf.hit(999, PID, marker);
    for recording in [perf.file(), perf.pipe()] {
        let cut = recording.windows(8).position(|bytes| bytes == marker.to_le_bytes()).unwrap();
        let report = with_app(&recording[..cut]).report(&[]);
        assert_eq!(report.rows(), ROWS);
        report.assert_says("ends inside the record at offset");
    }
    let file = perf.file();
    let report = with_app(&file[..file.len() - 20]).report(&[]);
    assert_eq!(report.events(), ["cpu-clock:HG 301 301000"]);
    report.assert_says("truncated or damaged behind its samples");
}

#[test]
fn a_recording_without_samples_is_not_taken_for_a_killed_one() {
    let report = Folder::with(Perf::default().file()).report(&[]);
    assert_eq!((report.events(), report.diagnostics()), (vec!["cpu-clock 0 0".into()], vec![]));
}

#[test]
fn a_record_without_a_size_ends_the_walk() {
    let report = with_app(sampled(Perf::default()).raw(&[0; 64]).file()).report(&[]);
    assert_eq!(report.rows(), ROWS);
    report.assert_says("has a record of 0 bytes");
}

#[test]
fn losses_and_throttling_are_reported_once() {
    let mut perf = sampled(Perf::default());
    perf.side(50, 2, 0, perf.bytes().u64s(&[100, 100]));
    perf.side(0, 13, 0, perf.bytes().u64s(&[100]));
    perf.side(60, 5, 0, perf.bytes().u64s(&[60, 100, 100]));
    let report = with_app(perf.file()).report(&[]);
    report.assert_says("perf lost 100 samples (25.0% of those taken)");
    report.assert_says("throttled sampling 1 time,");
    assert_eq!(report.diagnostics().len(), 2);
}

#[test]
fn without_times_the_order_of_the_records_decides() {
    let event = Event::named("cpu-clock");
    let mut perf = started(Perf::of(Event { fields: event.fields & !field::TIME, ..event }));
    perf.hit(0, PID, MAIN).mmap(0, PID, crate::APP, 0x1000, "/opt/demo/other").hit(0, PID, MAIN);
    assert_eq!(with_app(perf.file()).report(&[]).rows(), ["app main 1", "other [unknown] 1"]);
}

#[test]
fn simpleperfs_own_names_and_symbols_are_used() {
    let mut perf = started(Perf::default());
    perf.hit(10, PID, MAIN + 4).hit(11, PID, LEAF).feature(12, None);
    let symbols = perf.bytes().u32s(&[1]).u64s(&[0x8100]).u32s(&[0x10]).c_string("_ZN4demo3runEv");
    let file = perf
        .bytes()
        .c_string("/opt/demo/app")
        .u32s(&[2])
        .u64s(&[0x8080])
        .raw(&symbols.data)
        .u64s(&[0x80]);
    perf.feature(128, Some(perf.bytes().u32s(&[file.size() as u32]).raw(&file.data)));
    perf.feature(129, Some(perf.bytes().c_string("event_type_info").c_string("cpu-cycles:u,0,0")));
    let report = Folder::with(perf.file()).report(&[]);
    assert_eq!(report.events(), ["cpu-cycles:u 2 2000"]);
    assert_eq!(report.rows(), ["app [unknown] 1", "app demo::run 1"]);
}

#[test]
fn simpleperfs_symbols_for_generated_code_have_run_time_addresses() {
    const CACHE: &str = "perf.data_jit_app_cache:784-1576";
    let mut perf = started(Perf::default());
    let mapping = perf.bytes().u32s(&[PID, PID]).u64s(&[HEAP + 0x40, 0x20, 784, 0, 0, 0]);
    perf.side(5, 10, 2, mapping.u32s(&[0x4000, 0]).c_string(CACHE)).hit(10, PID, HEAP + 0x44);
    let file = perf.bytes().c_string(CACHE).u32s(&[2]).u64s(&[0]).u32s(&[1]);
    let file = file.u64s(&[HEAP + 0x40]).u32s(&[0x20]).c_string("Main.run").u64s(&[0]);
    perf.feature(128, Some(perf.bytes().u32s(&[file.size() as u32]).raw(&file.data)));
    let report = Folder::with(perf.file()).report(&[]);
    assert_eq!(report.rows(), ["[jit] Main.run 1"]);
    report.assert_says("but not its bytes");
}

#[test]
fn each_kind_of_core_of_a_hybrid_processor_has_its_event() {
    let events = ["cpu_core/cycles/", "cpu_atom/cycles/"].map(Event::named);
    let mut perf = started(Perf::new("x86_64", Endian::Little, &events));
    for event in [1, 0, 1] {
        perf.sample(Sample { event, ..Sample::at(10, PID, MAIN) });
    }
    assert_eq!(
        with_app(perf.file()).report(&[]).events(),
        ["cpu_core/cycles/ 1 1000", "cpu_atom/cycles/ 2 2000"]
    );
}
