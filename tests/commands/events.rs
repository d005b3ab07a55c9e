//! Which event is shown, and how the others are mentioned.

use crate::rows;
use crate::support::{Dump, Endian, Event, Folder, Perf, Sample};

const EARLY: u64 = 0x1000;
const LATE: u64 = 0x1010;
const UNKNOWN: u64 = 0x1800;

/// Each event has the given number of samples, all at one address.
fn recording(events: &[(&'static str, &[(u64, u64)])]) -> Folder {
    let names = Vec::from_iter(events.iter().map(|&(name, _)| Event::named(name)));
    let mut perf = Perf::new("x86_64", Endian::Little, &names);
    perf.exec(1, 7, "jit").mmap(2, 7, EARLY, 0x1000, "//anon");
    for (event, (_, places)) in events.iter().enumerate() {
        for &(ip, count) in *places {
            (0..count).for_each(|n| _ = perf.sample(Sample { event, ..Sample::at(10 + n, 7, ip) }));
        }
    }
    let mut dump = Dump::new(7);
    dump.load(3, EARLY, "early", &[0xc3]).load(4, LATE, "late", &[0xc3]);
    Folder::with(perf.file()).and("jit-7.dump", dump.file())
}

fn warnings(folder: &Folder, args: &[&str]) -> String {
    String::from_utf8(folder.run(args).stderr).unwrap()
}

#[test]
fn a_hybrid_processor_opens_on_its_busiest_kind_of_core() {
    let folder = recording(&[
        ("cpu_atom/cycles/P", &[(EARLY, 2)]),
        ("cpu_core/cycles/P", &[(LATE, 200)]),
        ("cpu_core/instructions/P", &[(EARLY, 300)]),
    ]);
    for event in [&[][..], &["--event", "cycles"]] {
        assert_eq!(folder.text(&[&["report", "--folded"], event].concat()), "late 200\n");
    }
    assert_eq!(folder.text(&["report", "--folded", "--event", "cpu_atom"]), "early 2\n");
    assert!(folder.text(&["report"]).starts_with("# cpu_core/cycles/P · 200 samples"));
    assert!(warnings(&folder, &["annotate"]).contains("without 2 samples of cpu_atom/cycles/P"));
}

#[test]
fn a_view_without_samples_names_the_events_that_have_some() {
    let folder =
        recording(&[("cpu-clock", &[(EARLY, 5)]), ("page-faults", &[(LATE, 60)]), ("dummy", &[])]);
    let title = folder.text(&["annotate", "late"]);
    assert!(title.contains("0 samples · 60 samples of page-faults"), "{title}");
    let document = folder.json(&["annotate", "late"]);
    assert_eq!(document["event"], "cpu-clock");
    assert!(document["diagnostics"].to_string().contains("60 samples of page-faults"));
    for flags in [&["--event", "dummy"][..], &["--event", "cpu-clock", "-S", "late"]] {
        let said = warnings(&folder, &[&["report"], flags].concat());
        assert!(said.contains("60 samples of page-faults"), "{said}");
    }
}

#[test]
fn unknown_code_is_not_passed_over_for_a_cold_function() {
    let folder = recording(&[("cpu-clock", &[(UNKNOWN, 99), (EARLY, 1)])]);
    let listed = rows(&folder.text(&["annotate", "--hot-regions"]));
    let regions = Vec::from_iter(listed.iter().filter(|row| row.starts_with("── Region")));
    assert_eq!(regions, ["── Region 1: 99.0% of cpu-clock, 99 samples"]);
    let table = listed.iter().position(|row| row == "── Hottest regions").unwrap();
    assert!(listed[table + 2].ends_with("99 [jit] [unknown]"), "{listed:#?}");
    assert!(folder.text(&["annotate"]).starts_with("[unknown]  [jit]"));

    let folder = recording(&[("cpu-clock", &[(UNKNOWN, 6), (EARLY, 4)])]);
    assert!(folder.text(&["annotate"]).starts_with("early"));
    assert!(
        warnings(&folder, &["annotate"]).contains("unknown code in [jit] has more samples: 60.0%")
    );
}

#[test]
fn an_event_with_few_samples_has_its_totals_beside_a_large_one() {
    let mut perf =
        Perf::new("x86_64", Endian::Little, &[Event::named("many"), Event::named("few")]);
    perf.exec(1, 7, "jit").mmap(2, 7, EARLY, 0x1000, "//anon");
    for n in 0..300 {
        perf.sample(Sample::at(10, 7, EARLY + n).called_from(&[EARLY + 0x400 + n]));
    }
    let recursive =
        Sample::at(11, 7, EARLY).called_from(&[EARLY + 0x401, EARLY + 1, EARLY + 0x402]);
    perf.sample(Sample { event: 1, ..recursive });
    let map = "1000 400 inner\n1400 400 outer\n";
    let report = Folder::with(perf.file()).and("perf-7.map", map).report(&["--event", "few"]).0;
    let counts = |name: &str| {
        let symbols = crate::items(&report["events"][0]["symbols"]);
        let row = symbols.iter().find(|row| row["symbol"] == name).unwrap();
        [&row["samples"], &row["total_samples"]].map(|count| count.as_u64().unwrap())
    };
    assert_eq!([counts("inner"), counts("outer")], [[1, 1], [0, 1]]);
}
