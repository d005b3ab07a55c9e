//! The words of `-g`. `leaf` has 172 of 223 samples: 133 from `often`, 24 from `twice` and 15 from `seldom`.

use crate::{PATHS, perfs, rows, run, text};

/// The rows under `leaf`, without `main`'s callers, whose names depend on the host's C library.
fn under_leaf(words: &str) -> Vec<String> {
    let all = rows(&text(PATHS, &format!("report -S leaf --no-children -g {words}")));
    let own = all.into_iter().skip(1).filter(|row| row.contains(" paths "));
    own.map(|row| row.replacen(" paths", "", 1)).collect()
}

#[test]
fn without_children_the_paths_lead_to_the_sampled_rows() {
    assert_eq!(
        under_leaf("graph,10,caller"),
        ["77.13% → main", "59.64% → often", "59.64% → leaf"]
            .into_iter()
            .chain(["10.76% → twice"; 4])
            .chain(["10.76% → leaf"])
            .collect::<Vec<_>>()
    );
    let listed = text(PATHS, "report --no-children -G");
    assert!(!listed.contains("Total") && !listed.contains(" 0.00%"), "{listed}");
}

#[test]
fn each_word_is_obeyed() {
    for (words, expected) in [
        ("graph,20,callee", &["59.64% ← often", "59.64% ← main"][..]),
        ("fractal,20,callee", &["77.33% ← often", "100.00% ← main"]),
        ("graph,0.5,1,callee", &["59.64% ← often"]),
        ("graph,20,count", &["133 ← often", "133 ← main"]),
        ("graph,20,period", &["133,000,000 ← often", "133,000,000 ← main"]),
    ] {
        assert_eq!(under_leaf(words), expected, "{words}");
    }
    let flat = rows(&text(PATHS, "report -S leaf --no-children -g flat,20"));
    assert_eq!(flat[1..5], ["59.64%", "leaf", "often", "main"]);
}

#[test]
fn the_two_calls_of_one_caller_are_apart_by_address_and_by_line() {
    let calls = |key| {
        let paths = under_leaf(&format!("graph,10,caller,{key}"));
        Vec::from_iter(paths.iter().filter_map(|row| Some(row.split_once("often ")?.1.to_owned())))
    };
    assert_eq!(calls("srcline"), ["paths.c:31", "paths.c:32"]);
    assert_eq!(calls("address"), ["+0xe", "+0x18"]);
}

#[test]
fn folded_paths_are_perfs() {
    let from_the_program = |rows: Vec<String>| {
        let split =
            |row: &String| Some((row.split_once(' ')?.0.into(), row.split_once(';')?.1.into()));
        rows.iter().filter_map(split).collect::<Vec<(String, String)>>()
    };
    let ours = rows(&text(PATHS, "report --no-children -g folded,0,caller,count"));
    assert_eq!(from_the_program(ours), from_the_program(perfs("folded")));
}

#[test]
fn the_callers_that_a_filter_chooses_are_no_cause_for_a_warning() {
    let (_, out, err) = run(PATHS, "report --children -S main -g caller");
    assert!(out.contains("77.13%") && !err.contains("no sample passes"), "{out}{err}");
    assert!(run(PATHS, "report -S main").2.contains("no sample passes"));
}
