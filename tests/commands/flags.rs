//! The flags that scripts use, compared with perf's output, and the warnings for flags without effect.

use crate::support::{Folder, Perf, Sample};
use crate::{PATHS, perfs, rows, run, text};

/// The rows of the program's own functions, in any order, without the padding around a separator.
fn own(rows: Vec<String>) -> Vec<String> {
    let names = ["leaf", "second", "often", "seldom", "twice", "worker", "main"];
    let is_own = |row: &String| names.iter().any(|name| row.ends_with(&format!("[.] {name}")));
    let own = rows.into_iter().filter(is_own).map(|row| row.replace(" ;", ";").replace("; ", ";"));
    let mut own = Vec::from_iter(own);
    own.sort();
    assert!(own.len() > 1);
    own
}

#[test]
fn perfs_columns_have_perfs_values() {
    for (flags, name) in [
        ("--no-children -F overhead,sample,period,comm,sym", "fields"),
        ("-t ; --sort sym", "separator"),
        ("--max-stack 3 -F overhead_children,sym", "max-stack"),
    ] {
        assert_eq!(
            own(rows(&text(PATHS, &format!("report {flags}")))),
            own(perfs(name)),
            "{flags}"
        );
    }
}

#[test]
fn a_separator_may_be_a_tab_and_stands_in_no_field() {
    assert!(text(PATHS, "report -q -F sample,sym -t \t").starts_with("172\t[.] leaf\n"));
    assert!(text(PATHS, "report -q -F sample,sym -t e").starts_with("172e[.] l.af\n"));
}

#[test]
fn the_hierarchy_has_perfs_rows() {
    let without_samples = |row: &String| {
        let words = Vec::from_iter(row.split(' '));
        format!("{} {}", words[0], words[words.len() - 1])
    };
    let ours = rows(&text(PATHS, "report --hierarchy"));
    assert!(ours.iter().map(without_samples).eq(perfs("hierarchy").iter().map(without_samples)));
    assert_eq!(ours[2], "77.13% 172 leaf");
}

#[test]
fn each_threads_count_is_perfs() {
    assert!(rows(&text(PATHS, "report -T")).ends_with(&perfs("threads")));
    assert!(run("x86-skvm", "report -T").2.contains("perf record -s"));
}

/// Two threads have 6 samples side by side, and then one has 3 alone.
#[test]
fn latency_divides_a_period_between_the_threads_that_ran() {
    const SWITCH: u32 = 14;
    const OUT: u16 = 1 << 13;
    const FIRST_EVENT: u64 = 100;
    let mut perf = Perf::default();
    perf.exec(1, 7, "jit").mmap(2, 7, 0x1000, 0x1000, "//anon");
    for (time, tid, misc) in [(3, 7, 0), (4, 8, 0), (20, 8, OUT)] {
        let identity = perf.bytes().u32s(&[7, tid]).u64s(&[time, 0, FIRST_EVENT]);
        perf.record(SWITCH, misc, identity);
    }
    (10..16).for_each(|time| _ = perf.hit(time, 7, 0x1000));
    (30..33).for_each(|time| _ = perf.hit(time, 7, 0x1010));
    let folder = Folder::with(perf.file()).and("perf-7.map", "1000 10 together\n1010 10 alone\n");
    let listed = rows(&folder.text(&["report", "-F", "latency,overhead,sym"]));
    assert_eq!(listed, ["50.00% 66.67% [.] together", "50.00% 33.33% [.] alone"]);
    let (status, _, err) = run("x86-skvm", "report --latency");
    assert!(status == 1 && err.contains("--switch-events"), "{err}");
}

#[test]
fn a_word_that_is_no_file_filters_the_symbols() {
    for line in ["report seco", "report -i perf.data seco"] {
        let listed = rows(&text(PATHS, line));
        assert!(listed.len() == 1 && listed[0].ends_with("second"), "{listed:?}");
    }
    assert!(run(PATHS, "report other.data").2.contains("other.data does not exist"));
}

#[test]
fn whole_paths_are_shown_on_request() {
    for line in ["report -v", "report --full-paths -s srcline", "annotate -l -P"] {
        assert!(text(PATHS, line).contains("/opt/demo/paths/paths"), "{line}");
    }
}

#[test]
fn a_flag_without_effect_gets_a_warning_and_changes_nothing() {
    for (line, flags) in [
        ("annotate", "--objdump aarch64-linux-gnu-objdump"),
        ("report --json", "--ascii"),
        ("report -i paths --json", "--tid 1"),
    ] {
        let (status, out, err) = run(PATHS, &format!("{line} {flags}"));
        let warning = format!("{} has no effect", flags.split(' ').next().unwrap());
        assert!(status == 0 && err.contains(&warning), "{line}: {err}");
        assert_eq!(out, text(PATHS, line));
    }
}

#[test]
fn annotate_says_that_there_are_more_functions() {
    assert!(run(PATHS, "annotate -d paths").2.contains("--all also prints 1 colder function"));
    assert!(!run(PATHS, "annotate -S leaf").2.contains("--all"));
}

#[test]
fn what_stays_perfs_names_the_command_to_run() {
    for (line, command) in [
        ("stat ls", "`perf stat`"),
        ("buildid-list", "`perf buildid-list`"),
        ("report -D", "`perf report -D`"),
        ("diff -s comm", "`perf diff -s comm`"),
    ] {
        let (status, _, err) = run(PATHS, line);
        assert!(status == 2 && err.contains(command), "{line}: {err}");
    }
}

#[test]
fn the_name_of_a_command_is_never_a_file() {
    let recording = std::fs::read("tests/data/paths/perf.data").unwrap();
    let folder = Folder::with(&recording).and("loops", &recording).and("stat", &recording);
    assert!(folder.json(&["loops"])["loops"].is_array());
    for word in ["./loops", "stat"] {
        let out = folder.text(&[word, "--stdio"]);
        assert!(out.starts_with("# cpu-clock:u · 223 samples"), "{word}: {out}");
    }
}

#[test]
fn own_code_gets_the_samples_of_the_libraries_that_it_calls() {
    const LIBRARY: u64 = 0x9000;
    let mut perf = Perf::default();
    perf.exec(1, 7, "jit").mmap(2, 7, 0x1000, 0x1000, "//anon");
    perf.mmap(3, 7, LIBRARY, 0x1000, "/usr/lib/libnone.so");
    perf.hit(10, 7, 0x1010);
    for time in 11..14 {
        perf.sample(Sample::at(time, 7, LIBRARY).called_from(&[0x1008]));
    }
    let folder = Folder::with(perf.file()).and("perf-7.map", "1000 10 copies\n1010 10 adds\n");
    let listed = rows(&folder.text(&["report", "--own-code", "-F", "overhead,sym"]));
    assert_eq!(listed, ["75.00% [.] copies", "25.00% [.] adds"]);
}
