//! Functions and hot regions as text and JSON.

use serde_json::json;

use crate::{items, json, run, snapshot, text};

#[test]
fn listings_have_every_edge() {
    snapshot("annotate-arm64", &text("arm64-jit", "annotate"));
    snapshot("annotate-ascii", &text("ppc64-jit", "annotate --ascii"));
}

#[test]
fn hot_regions_come_with_their_tables() {
    let line = "annotate --hot-regions --threshold 20 -d app";
    snapshot("hot-regions", &text("x86-native", line));
}

#[test]
fn the_fields_of_the_loops_closing_pair() {
    let function = &json("x86-skvm", "annotate")["functions"][0];
    assert_eq!(
        [&function["symbol"], &function["dso"], &function["arch"]],
        ["skvm-jit-c269377f", "[jit]", "x86_64"]
    );
    let instructions = items(&function["instructions"]);
    let jump = instructions.iter().position(|i| i["offset"] == 202).unwrap();
    assert_eq!(instructions[jump - 1]["fusion"], "yes");
    let expected = json!({
        "size": 6, "text": "jg 12", "flow": "branch", "target": 18,
        "callee": null, "fusion": null, "source": null, "taken": null,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(instructions[jump].get(field), Some(value), "{field}");
    }
    assert_eq!(instructions.last().unwrap()["flow"], "data");
}

#[test]
fn a_whole_name_gives_every_compilation_and_a_part_the_hottest_name() {
    let chosen = |name| -> Vec<_> {
        let functions = json("x86-reuse", &format!("annotate {name}"))["functions"].take();
        items(&functions).iter().map(|f| f["symbol"].as_str().unwrap().to_owned()).collect()
    };
    assert_eq!(chosen("recompiled"), ["recompiled", "recompiled"]);
    assert_eq!(chosen("tenant"), ["first_tenant"]);
    assert!(run("x86-reuse", "annotate tenant").2.contains("also matches second_tenant"));
}

#[test]
fn a_name_that_matches_nothing_says_what_to_run() {
    for (name, hint) in [("nowhere", "`jittui report` lists them"), ("perf.data", "-i perf.data")] {
        let (status, _, err) = run("x86-skvm", &format!("annotate {name}"));
        assert!(status == 1 && err.contains(hint), "{err}");
    }
}

#[test]
fn a_symbol_from_a_perf_map_says_why_it_has_no_code() {
    assert!(text("x86-xbyak", "annotate").contains("a perf map holds no code bytes"));
}

#[test]
fn the_core_decides_what_fuses() {
    let marks = |core| {
        let function = &json("x86-skvm", &format!("annotate --cpuid {core}"))["functions"][0];
        items(&function["instructions"]).iter().filter(|i| i["fusion"] == "yes").count()
    };
    // Core 2 fuses nothing in 64-bit mode.
    assert_eq!((marks("zen4"), marks("GenuineIntel,6,15,6")), (1, 0));
}

#[test]
fn a_name_that_is_also_a_file_hides_no_other_error() {
    assert!(run("x86-native", "annotate --event bogus src").2.contains("has no event bogus"));
    assert!(run("x86-native/src", "annotate hash.c").2.contains("open it with -i hash.c"));
}

#[test]
fn source_lines_and_locations_show_together() {
    let out = text("x86-native", "annotate --source -l --source-dir src");
    assert!(out.contains("switch (code[pc])") && out.contains("app.cpp:23"), "{out}");
}

#[test]
fn a_filter_that_leaves_only_unknown_code_is_named_as_the_cause() {
    let (status, _, err) = run("ppc64-user", "annotate -d [kernel.kallsyms]");
    assert!(status == 1 && err.contains("that passes the filter is in a known function"), "{err}");
}

#[test]
fn text_has_the_time_in_callees_on_request_and_finds_a_function_that_only_calls() {
    assert!(text("ppc64-user", "annotate call_through_table -g").contains("callees 4.8% of run"));
    assert!(!text("ppc64-user", "annotate call_through_table").contains("callees"));
    let function = &json("x86-reuse", "annotate thread_main")["functions"][0];
    assert_eq!(
        (&function["samples"], items(&function["instructions"]).is_empty()),
        (&json!(0), false)
    );
}
