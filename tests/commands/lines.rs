//! Source lines, inlined functions and data across the profile.

use crate::{PATHS, items, json, perfs, rows, text};

#[test]
fn samples_by_line_are_perfs() {
    assert_eq!(rows(&text(PATHS, "report --no-children -F sample,srcline")), perfs("lines"));
    let hottest = &json(PATHS, "report --sort srcline")["events"][0]["groups"][0];
    assert_eq!([&hottest["srcline"], &hottest["file"]], ["paths.c:9", "/opt/demo/paths/paths.c"]);
    assert_eq!([&hottest["line"], &hottest["samples"]], [9, 207]);
    assert!(rows(&text(PATHS, "report --sort srcfile"))[0].ends_with("223 paths.c"));
}

/// The line `twice(depth - 1), twice(depth - 1);` is three times on each of its 24 stacks, from either call.
#[test]
fn a_line_counts_once_for_a_sample_however_often_it_is_on_the_stack() {
    let report = json(PATHS, "report --sort srcline");
    let groups = items(&report["events"][0]["groups"]);
    assert_eq!(groups.iter().find(|group| group["line"] == 27).unwrap()["total_samples"], 24);
}

#[test]
fn an_inlined_function_has_a_row_and_its_places() {
    let listed = rows(&text(PATHS, "report --sort inlined"));
    let ends = ["207 paths mix", "10 paths leaf", "6 paths second"];
    assert!(listed.iter().zip(ends).all(|(row, end)| row.ends_with(end)), "{listed:?}");
    for name in ["mix", "ix"] {
        let listed = rows(&text(PATHS, &format!("annotate {name} -d paths")));
        assert!(listed[0].starts_with("mix inlined in 2 places · 92.8%"), "{listed:?}");
        assert_eq!(listed[2..4], ["72.65% 162 leaf paths.c:15", "20.18% 45 second paths.c:21"]);
    }
    let document = json(PATHS, "annotate mix");
    assert_eq!(
        [&document["places"][1]["symbol"], &document["functions"][1]["symbol"]],
        ["second"; 2]
    );
}

#[test]
fn print_line_starts_with_the_hottest_lines() {
    let listed = rows(&text(PATHS, "annotate leaf -l --source-dir ."));
    assert_eq!(listed[1], "Percent Line");
    assert_eq!(listed[2], "94.19 paths.c:9 return x / (i | 1) + i * 77777777777UL;");
    assert!(listed[3].starts_with("5.81 paths.c:14"), "{listed:?}");
}

#[test]
fn the_data_that_an_instruction_touched_goes_by_symbol_or_mapping() {
    let function = &json(PATHS, "annotate -i faults.data touch")["functions"][0];
    let store = items(&function["instructions"]).iter().find(|it| it["samples"] != 0).unwrap();
    assert_eq!(store["samples"], perfs("faults").len());
    let data = items(&store["data"]).iter().map(|it| format!("{} {}", it["symbol"], it["samples"]));
    assert_eq!(Vec::from_iter(data), ["null 40", "\"table\" 24"]);
    assert!(
        rows(&text(PATHS, "annotate -i faults.data touch"))
            .contains(&"37.50 24 table in paths".into())
    );
}
