//! Keys in, screen out, on the runs of tests/data/comparisons.

use std::path::Path;
use std::sync::Arc;

use super::{Driver, completed, open};
use crate::compare::{Compared, Comparison, Design, Sides};
use crate::files::Search;
use crate::ingest::{self, Request};
use crate::query::View;
use crate::tui::Settings;
use crate::tui::screens::diff::ChangeScreen;
use crate::work::Progress;

/// Rows below 1% are left out, as those of the host's C library may have names.
fn compare(before: &str, after: &str) -> Driver {
    let folder = Path::new("tests/data/comparisons");
    let names = Sides { before, after };
    let load = |name: &str| {
        let input = folder.join(name);
        let input = if input.is_dir() { input.join("perf.data") } else { input };
        let search = Search { source_dirs: vec![folder.join("src")], ..Search::default() };
        let request = Request { input, search, stacks: true, ..Request::default() };
        vec![Arc::new(View::new(ingest::load(&request, &Progress::default()).unwrap()))]
    };
    let comparison =
        Comparison::new(names.map(load), Compared::Amounts, false, Design::Independent);
    let view = comparison.runs.after[0].clone();
    let names = names.map(|name| vec![name.into()]);
    let screen = ChangeScreen::new(vec![comparison], names, Vec::new(), None, 1.0);
    let shared = screen.shared(view, completed(Settings::default()));
    Driver::new(screen, shared)
}

#[test]
fn the_list_is_filtered_and_turns_to_shares() {
    let mut driver = compare("stages-1", "inlined");
    driver.resize(120, 16).snapshot("comparison-list");
    driver.keys("~").shows("rotate.constprop.0").lacks("histogram").keys("~").shows("histogram");
    driver.keys("/ hist Enter").is_on("histogram").lacks("generate").keys("Esc").shows("generate");
    driver.keys("Home Down %").shows("shares of a run").is_on("17.7 - -17.7 gone");
    driver.keys("a").shows("not seen after").keys("-").shows("imul");
}

#[test]
fn two_listings_stand_side_by_side_and_merge_where_there_is_no_room() {
    let mut driver = compare("stages-1", "divide-1");
    driver.resize(150, 22).keys("Enter").snapshot("comparison-side_by_side");
    driver.resize(80, 26).snapshot("comparison-merged");
    driver.keys("|").shows("┃").keys("| s").shows("sum = BUCKET").keys("M").shows("div esi");
}

#[test]
fn keys_go_to_changes_costs_loops_and_matches() {
    let mut driver = compare("blend-1", "blend-changed");
    driver.keys("Enter Home .").shows("Change 1 of 4").is_on("vsqrtps %ymm4").keys(".");
    driver.shows("Change 2 of 4");
    driver.keys(", ,").shows("Change 4 of 4").keys("@").is_on("loop").keys("/ jg Enter");
    driver.is_on("jg");
    driver.keys("Enter").is_on("loop").keys("Backspace").is_on("jg").keys("/ absent Enter");
    driver.shows("not found");
    let mut driver = compare("stages-1", "divide-1");
    driver.keys("Enter").is_on("33.5 417.5").keys("Tab").is_on("40.5").keys("H").is_on("417.5");
    driver.keys("/ and Enter").is_on("- 4.5").keys("-").is_on("and").lacks("div");
}

#[test]
fn in_files_of_code_a_call_leads_to_the_comparison_of_its_callee() {
    let mut driver = compare("stages-1/stages", "divide-1/stages");
    driver.shows("2 changed, 1 added").keys("/ main Enter Enter / checksum Enter Enter");
    driver.shows("checksum stages").shows("div %esi").keys("q").shows("main stages");
}

#[test]
fn the_flame_graph_marks_the_paths_that_changed() {
    let mut driver = compare("calls-1", "calls-divide");
    driver.resize(140, 12).keys("]").shows("▏+37% all").shows("▏+386% checksum").shows("▏generate");
    driver.keys("/ checksum Enter").shows("more (+386% ±223%), from 44.5 ms to 216.3 ms checksum");
    driver.keys("_").shows("widths are those before").shows("more (+386%").keys("u");
    driver.shows("inverted");
    driver.keys("Enter").shows("div");
}

#[test]
fn two_compilations_of_one_recording_are_compared_from_the_pane() {
    open("x86-skvm").annotate("fill_noise").keys("=").shows("No other compilation");
    let mut driver = open("x86-skvm");
    driver.annotate("c269377f").keys("=").shows("Compare with").keys("Enter");
    driver.shows("before:").shows("after:").shows("→ skvm-jit-").menu("compilations");
    driver.shows("Compilations");
}

#[test]
fn no_key_fails_on_any_size() {
    let keys = "Enter . , Tab @ ^ & q | s l S I + Z \" t x # v y Enter Backspace } > End a q q ] _ u R z Down Enter w ] ~ % !";
    for (before, after) in [("calls-1", "calls-divide"), ("stages-1/stages", "inlined/stages")] {
        for (width, height) in [(1, 1), (9, 4), (140, 3), (200, 50)] {
            let mut driver = compare(before, after);
            driver.resize(width, height);
            for key in keys.split(' ') {
                assert_eq!(driver.keys(key).screen().lines().count(), usize::from(height));
            }
        }
    }
}

#[test]
fn the_panes_keys_work_on_two_listings() {
    let mut driver = compare("stages-1", "divide-1");
    driver.keys("Enter S").shows("% func").is_on("sum = BUCKET").keys("q H ^").is_on("loop");
    let copied = driver.keys("H v y").clipboard.take().unwrap();
    assert!(copied.contains("417.5") && !copied.contains("loop"), "{copied}");
    driver.keys("]").shows("[Flame]").is_on("+341% checksum");
}
