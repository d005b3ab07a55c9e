//! Real runs before and after a known change.

use std::path::Path;

use serde_json::Value;

use super::{changes, edits, outcome, rows, support};

const DIVIDES: [&str; 2] = ["checksum > checksum: more, changed", "main > main: unclear, changed"];

/// A word that is the name of a run stands for its recording.
fn run(line: &str) -> (i32, String, String) {
    let folder = Path::new("tests/data/comparisons");
    let word = |word: &str| match folder.join(word).join("perf.data").exists() {
        true => format!("{word}/perf.data"),
        false => word.into(),
    };
    outcome(support::jittui(folder).args(line.split(' ').map(word)).output().unwrap())
}

#[track_caller]
fn text(line: &str) -> String {
    let (status, out, err) = run(line);
    assert_eq!(status, 0, "{line}: {err}");
    out
}

#[track_caller]
fn json(line: &str) -> Value {
    serde_json::from_str(&text(&format!("{line} --json"))).unwrap()
}

#[track_caller]
fn snapshot(name: &str, line: &str) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, text(line));
    });
}

#[test]
fn two_runs_of_one_program_show_no_change_at_any_rate() {
    for other in ["stages-4", "stages-slow-rate"] {
        let document = json(&format!("diff stages-1 {other}"));
        assert_eq!(
            (changes(&document), &document["events"][0]["verdict"]),
            (vec![], &"unclear".into())
        );
    }
}

#[test]
fn only_the_function_that_changed_has_a_verdict_and_the_rows_add_up() {
    let document = json("diff --before stages-1 stages-4 --after divide-1");
    assert_eq!(changes(&document), DIVIDES);
    let event = &document["events"][0];
    for (side, runs) in [("before", &["stages-1", "stages-4"][..]), ("after", &["divide-1"])] {
        let of_run = |run| json(&format!("report {run}"))["events"][0]["period"].as_u64().unwrap();
        let listed = event["symbols"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|it| it[side]["period"].as_u64());
        let recorded: u64 = runs.iter().map(of_run).sum();
        assert_eq!([listed.sum(), event[side]["period"].as_u64().unwrap()], [recorded; 2]);
    }
}

#[test]
fn the_text_says_what_changed_and_why() {
    snapshot("divides", "diff stages-1 divide-1 -d stages");
    snapshot("inlined", "diff stages-1 inlined -d stages");
    snapshot("listing", "diff stages-1 divide-1 -s checksum");
    snapshot("two_files", "diff stages-1/stages inlined/stages");
}

#[test]
fn inlining_is_seen_from_both_ends() {
    let moved = |line| {
        let document = json(line);
        let mut rows = document["events"][0]["symbols"].as_array().unwrap().iter();
        let row = rows.find(|row| !row["moved_to"].is_null()).unwrap();
        format!("{} {}", row["before"]["symbol"], row["moved_to"])
    };
    assert_eq!(moved("diff stages-1 inlined"), r#""mix" [{"symbol":"digest","why":"inlined"}]"#);
    assert_eq!(
        moved("diff inlined stages-1"),
        r#""digest" [{"symbol":"mix","why":"no longer inlined"}]"#
    );
}

#[test]
fn code_that_is_named_by_its_hash_is_paired_and_aligned() {
    let expected = [
        "skvm-jit-0cedc83f > skvm-jit-c905c4a1: more, changed",
        "skvm-jit-5032c351 > skvm-jit-0640f91d: unclear, changed",
    ];
    assert_eq!(changes(&json("diff blend-1 blend-changed")), expected);
    let edits =
        |name| edits(&json(&format!("diff blend-1 blend-changed -s {name}"))["functions"][0]);
    assert_eq!(edits("0cedc83f"), ["added vsqrtps"; 8]);
    assert!(edits("0640f91d").iter().all(|edit| edit.starts_with("operands")));
    assert_eq!(edits("0640f91d").len(), 10);
}

#[test]
fn a_function_of_one_side_is_all_removed_and_several_runs_are_summed() {
    let gone = &json("diff stages-1 inlined -s mix")["functions"][0];
    assert!(gone["after"].is_null() && edits(gone).iter().all(|edit| edit.starts_with("removed")));
    let samples = |line: &str| json(line)["functions"][0]["samples"].as_u64().unwrap();
    let pair = &json("diff --before stages-1 --before stages-4 --after divide-1 -s checksum")["functions"]
        [0];
    let each = ["stages-1", "stages-4"].map(|run| samples(&format!("annotate -i {run} checksum")));
    assert_eq!(pair["before"]["samples"], each[0] + each[1]);
}

#[test]
fn files_of_code_are_compared_but_for_addresses() {
    let mut rows = rows(&json("diff stages-1/stages divide-1/stages")["symbols"]);
    rows.retain(|row| !row.ends_with("same, same"));
    rows.sort();
    assert_eq!(
        rows,
        ["- > report: same, -", "checksum > checksum: same, changed", "main > main: same, changed"]
    );
}

#[test]
fn the_limit_fails_only_what_grew_beyond_it_and_beyond_noise() {
    for (line, status) in [
        ("stages-1 divide-1 --fail-above 10", 3),
        ("stages-1 divide-1 --fail-above 10 --json", 3),
        ("stages-1 divide-1 --fail-above 50%", 0),
        ("stages-1 divide-1 --fail-above 300 -s checksum", 3),
        ("stages-1 divide-1 --fail-above 0 -s rotate", 0),
        ("divide-1 stages-1 --fail-above 0", 0),
        ("stages-1 stages-4 --fail-above 0", 0),
        ("stages-1 inlined --fail-above 0", 0),
        ("stages-1 divide-1 --fail-above 5 -s absent", 1),
        ("stages-1 divide-1 --fail-above 5 --shares", 1),
        ("stages-1/stages divide-1/stages --fail-above 5", 1),
        ("stages-1 divide-1 --fail-above much", 2),
    ] {
        assert_eq!(run(&format!("diff {line}")).0, status, "{line}");
    }
}

#[test]
fn a_recording_that_is_cut_off_shows_no_gain_and_never_passes_the_limit() {
    let folder = tempfile::tempdir().unwrap();
    let cut = folder.path().join("cut.data").display().to_string();
    let whole = std::fs::read("tests/data/comparisons/divide-1/perf.data").unwrap();
    std::fs::write(&cut, &whole[..whole.len() / 4]).unwrap();
    let (status, out, err) = run(&format!("diff stages-1 {cut} --fail-above 5"));
    assert!(status == 1 && err.contains("cut.data is cut off, so --fail-above"), "{err}");
    assert!(out.contains("a recording is cut off") && !out.contains(" less "), "{out}");
    assert_eq!(run(&format!("diff {cut} stages-1 --fail-above 500")).0, 1);
}

#[test]
fn an_archive_stands_for_its_recording() {
    let folder = tempfile::tempdir().unwrap();
    let archive = folder.path().join("before.tar.zst").display().to_string();
    text(&format!("archive stages-1 -o {archive}"));
    assert_eq!(changes(&json(&format!("diff {archive} divide-1"))), DIVIDES);
}

#[test]
fn what_cannot_be_compared_says_why() {
    for (line, why) in [
        ("diff", "there is no perf.data.old"),
        ("diff stages-1 absent.data", "absent.data"),
        ("diff stages-1 divide-1/stages", "compare two of a kind"),
        ("diff stages-1 divide-1 -d nothing", "no sample passes the filter"),
        ("diff - -", "only one run can come from a pipe"),
    ] {
        let (status, out, err) = run(line);
        assert!(status == 1 && out.is_empty() && err.contains(why), "{line}: {err}");
    }
}

#[test]
fn the_page_links_each_changed_function_to_its_two_listings() {
    let page = text("diff stages-1 divide-1 --source-dir src --html -");
    assert!(
        page.contains("checksum</i> explains 94% of it") && page.contains("BUCKET(sum"),
        "{page}"
    );
    assert!(page.contains(r##"<a href="#f0-0-"##) && page.contains(r#"<section id="f0-0">"#));
    assert!(page.lines().any(|line| line.contains("class=pair") && line.contains("div ")));
    assert_eq!(page.matches("<h3").count(), 1);
}
