//! Overloads, clones and tiers. The counts are those of perf's three rows.

use crate::support::{Dump, Folder, Perf};
use crate::{items, json, rows, text};

const OVERLOADS: &str = "../overloads";

#[test]
fn overloads_and_clones_have_rows_of_their_own() {
    let listed = rows(&text(OVERLOADS, "report -d app"));
    let ends = ["217 app parse(long)", "104 app parse(double)", "52 app scan(long) [clone .cold]"];
    assert!(listed.iter().zip(ends).all(|(row, end)| row.ends_with(end)), "{listed:?}");
    let second = &json(OVERLOADS, "report")["events"][0]["symbols"][1];
    assert_eq!([&second["symbol"], &second["signature"]], ["parse", "parse(double)"]);
}

#[test]
fn a_function_is_found_by_any_of_its_names() {
    for (name, samples) in [
        ("parse", &[217, 104][..]),
        ("parse(double)", &[104]),
        ("(double", &[104]),
        ("_Z5parsed", &[104]),
        ("scan.cold", &[52]),
    ] {
        let document = json(OVERLOADS, &format!("annotate {name}"));
        let found =
            Vec::from_iter(items(&document["functions"]).iter().map(|it| it["samples"].clone()));
        assert_eq!(found, samples, "{name}");
    }
    assert_eq!(json(OVERLOADS, "report -S parse(double)")["events"][0]["samples"], 104);
    assert!(text(OVERLOADS, "report --no-demangle").contains(" _Z5parsed\n"));
}

/// A function for each name, with the given number of samples.
fn jit(functions: &[(&str, u64)]) -> Folder {
    let mut perf = Perf::default();
    let mut dump = Dump::new(7);
    perf.exec(1, 7, "jit").mmap(2, 7, 0x1000, 0x1000, "//anon");
    for (&(name, samples), address) in functions.iter().zip(0x1000..) {
        dump.load(3, address, name, &[0xc3]);
        (0..samples).for_each(|n| _ = perf.hit(10 + n, 7, address));
    }
    Folder::with(perf.file()).and("jit-7.dump", dump.file())
}

#[test]
fn a_list_of_names_may_have_commas_in_them_or_be_a_file() {
    let folder = jit(&[("f(int, int)", 1), ("operator<", 2), ("g", 4), ("h", 8)])
        .and("names", "g\r\n\r\nh\r\n");
    for (list, samples) in [("f(int, int),g", 5), ("operator<,h", 10), ("file://names", 12)] {
        assert_eq!(folder.report(&["-S", list]).0["events"][0]["samples"], samples, "{list}");
    }
}

#[test]
fn the_tiers_of_a_function_join_in_a_row_and_a_title_divides_them() {
    let folder = jit(&[("JS:~f a.js:1:1", 1), ("JS:*f a.js:1:1", 3), ("JS:*g a.js:2:1", 2)]);
    let listed = rows(&folder.text(&["report", "--sort", "function"]));
    assert!(listed.len() == 2 && listed[0].ends_with("4 [jit] JS:f a.js:1:1"), "{listed:?}");
    assert!(folder.text(&["annotate"]).contains("tiers: TurboFan 75.0%, Ignition 25.0%"));
}
