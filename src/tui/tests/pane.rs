//! The annotation pane.

use ratatui::style::Modifier;

use super::{Driver, open, open_with};
use crate::listing::ReportOptions;
use crate::query::SortKey;
use crate::tui::Settings;

/// The pane on the hottest function.
fn hottest(case: &str) -> Driver {
    let mut driver = open(case);
    driver.keys("Enter");
    driver
}

#[test]
fn it_opens_on_the_hottest_instruction_with_the_fused_pair_in_view() {
    hottest("x86-skvm").snapshot("pane-x86").is_on("16.56").keys("h").snapshot("help");
}

#[test]
fn other_architectures_read_as_objdump_writes_them() {
    hottest("arm64-jit").resize(80, 44).snapshot("pane-aarch64");
    hottest("ppc64-jit").snapshot("pane-ppc64");
}

#[test]
fn enter_follows_a_jump_and_backspace_retraces_it() {
    let mut driver = hottest("x86-skvm");
    driver.keys(": ca Enter").is_on("↑ jg 12").keys("Enter").is_on("12: vmovups");
    driver.keys("Backspace").is_on("↑ jg 12").keys("Backspace").is_on("16.56");
    driver.keys(": 0x7f09039cb0ca Enter").is_on("↑ jg 12");
}

#[test]
fn enter_follows_a_call_and_its_return() {
    let mut driver = hottest("arm64-jit");
    driver.keys(": 34 Enter Enter").shows("StubRoutines::rehash [jit]");
    driver.keys("/ ret Enter Enter").is_on("bl StubRoutines::rehash");
    driver.keys("Backspace").is_on("← ret");
}

#[test]
fn retracing_a_call_forgets_that_it_was_made() {
    hottest("arm64-jit").keys(": 34 Enter Enter Backspace q").shows("[Functions]");
}

#[test]
fn the_next_symbol_is_another_one_though_each_has_several_rows() {
    let report =
        ReportOptions { parts: vec![SortKey::Thread, SortKey::Symbol], ..Default::default() };
    let mut driver = open_with("x86-native-threads", Settings { report, ..Settings::default() });
    driver.keys("Enter >").shows("[unknown] [kernel]");
    driver.keys(">").shows("demo::Matrix<double, 40>::operator* app");
}

#[test]
fn perfs_keys_move_as_in_perf() {
    let mut driver = hottest("x86-skvm");
    driver.keys("Tab").is_on("10.82").keys("Tab").is_on("6.83").keys("Shift-Tab").is_on("10.82");
    driver.keys("/ add Space $ Enter").is_on("add $0x20,%rsi").keys("n").is_on("add $0x20,%rdx");
    driver.keys("? vpslld Enter").is_on("vpslld $0x18").keys("n").is_on("vpslld $0x10");
    driver.keys("H").is_on("16.56").keys(">").shows("skvm-jit-5032c351").keys("<").is_on("16.56");
}

#[test]
fn perfs_keys_change_the_columns_as_in_perf() {
    for (keys, row) in [
        ("t", "> 57,000,000"),
        ("t t", "> 228"),
        ("p", "> 8.49"),
        ("b", "percent of samples"),
        ("j", "> 16.56 ██ vpaddd"),
        ("^ J", "1 12: vmovups"),
        ("O O", "91 vpaddd"),
        ("f", "jg 7f09039cb012"),
        ("o", "7f09039cb091 vpaddd"),
        ("M", "cmp rdi,0x7"),
        ("x", "48 83 ff 07 cmp"),
    ] {
        hottest("x86-skvm").keys(keys).shows(row);
    }
}

#[test]
fn fusion_marks_toggle_and_follow_the_chosen_core() {
    let mut driver = hottest("x86-skvm");
    driver.keys("Y").shows("fused pairs: off").lacks("╭").keys("Y").shows("╭ cmp $0x7,%rdi");
    driver.shows("╭╰ fused");
    driver.menu("core").snapshot("cores").keys("Home Enter : ca Enter").lacks("╭");
    driver.shows("Not fused on Core 2");
}

#[test]
fn skylake_has_its_erratum_and_does_not_fuse_memory_with_an_immediate() {
    let mut driver = hottest("x86-native");
    driver.resize(120, 30).menu("core").keys("Home Down Down Down Down Down Enter ^");
    driver.snapshot("skylake");
    driver.shows("JCC erratum").is_on("cmpb $0x7,(%rsi,%rcx,1) loop").shows("Not fused on Skylake");
}

#[test]
fn loops_and_blocks_have_their_shares() {
    let mut driver = open("x86-native");
    driver.annotate("Matrix<double").keys("#").resize(100, 40).keys("@").snapshot("loops");
    driver.shows("Loop 1 of 3, at depth 3").keys("@").is_on("17:").keys("H ^ ^").is_on("28:");
}

#[test]
fn the_status_line_cuts_no_number_short() {
    let rows = hottest("x86-skvm").resize(55, 24).rows();
    assert_eq!(rows[22], "0x7f09039cb091 +91 · 228 samples · block 99.7% of func");
}

#[test]
fn a_jump_table_has_edges_and_a_label_lists_its_jumps() {
    let mut driver = hottest("x86-native");
    driver.snapshot("pane-jump-table").shows("loop 100.0%");
    driver.keys("Down Enter").shows("Cases, by their block's % of func").keys("q");
    driver.keys(": 48 Enter &").snapshot("incoming-jumps").keys("Enter").is_on("↑ jmp 48");
}

#[test]
fn a_registers_uses_and_the_writers_of_the_inputs_are_marked() {
    let mut driver = hottest("x86-native");
    let frame = driver.menu("inputs").keys("\"").snapshot("inputs").shows("%rax ◂ input").frame();
    let marked = frame.content.iter().filter(|cell| cell.modifier.contains(Modifier::UNDERLINED));
    assert_eq!(marked.map(|cell| cell.symbol()).collect::<String>(), "%r8%r8◂ input%r8");
}

#[test]
fn cold_code_folds_and_a_jump_into_it_unfolds_it() {
    let mut driver = open("ppc64-user");
    driver.annotate("main").keys("Z").snapshot("folds");
    driver.keys("Home").is_on("cold instructions").keys("+").is_on("mflr").keys("+").is_on("⋯");
    driver.keys("H / mflr Enter").is_on("mflr");
}

#[test]
fn source_shows_between_beside_and_above_the_code() {
    hottest("x86-native").keys("s").snapshot("source-lines").shows("Offset 22 for (size_t pc");
    hottest("x86-native").keys("l").is_on("app.cpp:23:9");
    hottest("x86-native").keys("I").snapshot("inlined-functions");
    let mut driver = hottest("x86-native");
    driver.keys("S").snapshot("source-view").is_on("23 switch (code[pc])");
    driver.keys("Down Enter").is_on("add %eax,(%rdi)").keys("H").shows("▌ 26.60");
    driver.resize(80, 60).keys("S Home").shows("18 ").lacks("⋯");
}

#[test]
fn without_a_line_table_the_source_key_says_so() {
    hottest("x86-skvm").keys("s").shows("this function has no line table");
}

#[test]
fn a_call_shows_the_time_in_its_callees_and_its_sampled_callees() {
    let mut driver = open("ppc64-user");
    driver.annotate("call_through_table").keys("/ bctrl Enter").is_on("callees 4.8% of run");
    driver.keys("Enter").snapshot("indirect-callees").keys("Enter").shows("op_scale power");
    driver.keys("w").snapshot("callers").keys("Enter").is_on("bctrl");
}

#[test]
fn events_stand_side_by_side() {
    open("x86-native-two-events").annotate("touch_pages").keys("A").snapshot("events");
}

#[test]
fn the_loop_or_the_selection_is_copied() {
    let mut driver = hottest("x86-skvm");
    let copied = driver.keys("y").clipboard.take().unwrap();
    let rows: Vec<_> = copied.lines().collect();
    assert!(rows[3].contains("12:") && rows[rows.len() - 1].contains("jg"), "{copied}");
    let copied = driver.keys("v Down").shows("2 instructions selected, 23.4% of func").keys("y");
    assert_eq!(copied.clipboard.take().unwrap().lines().count(), 4);
}

#[test]
fn a_function_without_code_says_why_and_what_to_run() {
    hottest("x86-xbyak").snapshot("no-code").shows("jittui record");
}

#[test]
fn the_source_view_goes_to_a_line_by_its_number() {
    let mut driver = hottest("x86-native");
    driver.keys("S : 26 Enter").is_on("26 case 2").keys(": x Enter");
    driver.shows("x is not a line number");
}

#[test]
fn the_instructions_behind_a_loops_counts_are_marked_in_turn() {
    let mut driver = hottest("x86-skvm");
    driver.keys("*").shows("Marked: vector").is_on("◂ vector").keys("*").lacks("◂ vector");
}

#[test]
fn without_addresses_the_key_for_data_says_how_to_get_them() {
    hottest("x86-skvm").menu("data").shows("record with perf record -d");
}

#[test]
fn the_status_line_has_the_chain_of_inlined_calls_without_being_asked() {
    hottest("x86-native").keys("/ imul Enter").shows("app.cpp:14 in scramble ← app.cpp:30");
}
