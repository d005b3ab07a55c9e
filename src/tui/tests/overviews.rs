//! The symbol list, the flame graph, the timeline and the hot regions.

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::style::Modifier;

use super::{open, open_with};
use crate::tui::{Action, Keymap, Preset, Settings};

#[test]
fn the_list_has_self_and_total_time_and_its_footer_points_to_the_warnings() {
    open("ppc64-user").snapshot("list").keys("!").snapshot("diagnostics");
}

#[test]
fn rows_open_into_callers_and_callees() {
    let mut driver = open("ppc64-user");
    driver.keys("e").snapshot("list-callers").keys("C").lacks("← one_round");
    driver.keys("$ Home Down Down u +").snapshot("list-callees");
    open("x86-skvm").keys("+").shows("record with perf record -g");
}

#[test]
fn a_caller_opens_at_its_call() {
    open("ppc64-user").keys("+ Down Enter").shows("one_round power").is_on("bl interpret");
}

#[test]
fn compilations_of_one_name_are_one_row_that_opens() {
    let mut driver = open("x86-reuse");
    driver.keys("/ recompiled Enter +").is_on("308 [jit] - recompiled ×2");
    driver.shows("116 ◆ loaded at 1.125s · 78 bytes").shows("192 ◆ loaded at 1.239s · 30 bytes");
    driver.keys("Enter").shows("192 samples").shows("compilation 2 of 2");
    driver.keys("}").shows("116 samples").shows("compilation 1 of 2");
}

#[test]
fn typing_filters_the_names_and_marks_the_matched_letters() {
    let mut driver = open("ppc64-user");
    let frame = driver.keys("/ cts").is_on("counted_sum").lacks("interpret").frame();
    let marked = frame.content.iter().filter(|cell| cell.modifier.contains(Modifier::UNDERLINED));
    assert!(marked.map(|cell| cell.symbol()).collect::<String>().starts_with("cts"));
    driver.keys("zz").shows("No name matches ctszz. Esc undoes that.").keys("Esc");
    driver.shows("interpret");
}

#[test]
fn tab_changes_the_event() {
    let mut driver = open("x86-native-two-events");
    driver.keys("Tab").shows("page-faults · 417 samples").shows("98.47% ██████ 407 app");
    driver.keys("Tab A").shows("0.31% 98.47% app demo::touch_pages");
}

#[test]
fn the_header_is_a_key_away() {
    open("ppc64-user").keys("i").shows("cpudesc POWER8 (architected)").keys("q").lacks("cpudesc");
}

#[test]
fn a_zoom_is_always_on_screen_and_applies_to_the_pane() {
    let mut driver = open("x86-reuse");
    driver.keys("t").shows("85.4% thread 10023 (reuse)").keys("Enter");
    driver.shows("728 of 3,392 samples (21.5%)").shows("Only thread 10023 (reuse)");
    driver.is_on("20.55%").keys("F").is_on("95.74%");
    driver.keys("Enter").shows("95.7% of cpu-clock:ppp · 697 samples").shows("Only thread 10023");
    driver.keys("q Esc").lacks("Only").is_on("816");
}

#[test]
fn a_group_leads_to_its_symbols() {
    let mut driver = open("x86-reuse");
    driver.keys("g Down Down Down Enter End").is_on("284 10013 mixer-0");
    driver.keys("Enter").shows("Only thread 10013 (mixer-0)").shows("157 [jit] + thread_zero");
}

#[test]
fn a_filter_that_matches_nothing_says_how_to_undo_it() {
    let mut driver = open("ppc64-user");
    driver.keys("d k").shows("no sample passes the filter. Esc undoes that.");
    driver.keys("Esc").shows("interpret");
}

#[test]
fn a_time_range_separates_the_tenants_of_one_address() {
    let mut driver = open("x86-reuse");
    driver.keys("d L 1 Enter [ Right Right Right Right )").snapshot("timeline");
    driver.shows("238 of 273 samples (87.2%)").is_on("first_tenant").lacks("second_tenant");
    driver.shows("first_tenant 87.2%").shows("mixer-1 0.0%");
    driver.mouse(MouseEventKind::Down(MouseButton::Left), 37, 5);
    driver.mouse(MouseEventKind::Drag(MouseButton::Left), 38, 5);
    driver.mouse(MouseEventKind::Up(MouseButton::Left), 38, 5);
    driver.is_on("second_tenant").lacks("first_tenant");
}

#[test]
fn the_flame_graph_moves_zooms_searches_and_inverts() {
    let mut driver = open("ppc64-user");
    driver.keys("] ]").snapshot("flame");
    driver.keys("Right z").snapshot("flame-zoomed").keys("Backspace");
    driver.keys("/ mix_buffer Enter").shows("under mix_buffer").shows("518 samples");
    driver.keys("u").snapshot("flame-inverted");
    driver.keys("Enter").shows("mix_buffer libmix.so").shows("% func");
    driver.keys("q [ [").is_on("518 libmix.so + mix_buffer");
}

#[test]
fn the_flame_graphs_search_has_the_lists_whole_and_outlasts_a_change_of_it() {
    let mut driver = open("x86-native");
    driver.keys("/ hash_bytes Enter d ] ]").shows("7.5% under hash_bytes");
    driver.keys("F").shows("91.8% under hash_bytes");
}

#[test]
fn inlined_functions_become_frames() {
    open("x86-native").keys("] ]").lacks("inlined").keys("I Down").shows("scramble app");
}

#[test]
fn a_hot_region_opens_at_its_peak() {
    let mut driver = open("ppc64-user");
    driver.keys("] \\").snapshot("regions").keys("Down Enter").shows("mix_buffer libmix.so");
    driver.is_on("██");
}

#[test]
fn a_click_selects_a_second_opens_and_the_wheel_scrolls() {
    let mut driver = open("ppc64-user");
    driver.click(10, 3).is_on("mix_buffer").click(10, 3).shows("% func");
    driver.keys("q").resize(80, 10).keys("Home").mouse(MouseEventKind::ScrollDown, 10, 5);
    driver.lacks("call_through_table").is_on("counted_sum");
}

#[test]
fn help_and_the_menu_follow_the_keymap() {
    let mut keymap = Keymap::new(Preset::Vi);
    keymap.bind("F2".parse().unwrap(), Action::named("flame").unwrap());
    let mut driver = open_with("ppc64-user", Settings { keymap, ..Settings::default() });
    driver.keys("j j k").is_on("mix_buffer");
    driver.resize(80, 60).keys("h / dow").shows("j Down down").keys("Esc q m");
    driver.shows("F2 the flame graph").shows("Alt-k zoom into the kernel");
}

#[test]
fn help_opens_with_what_matters_and_runs_what_its_search_finds() {
    let mut driver = open("ppc64-user");
    driver.keys("h").is_on("Enter a annotate");
    driver.keys("/ flame").is_on("the flame graph").lacks("annotate");
    driver.keys("Enter").shows("[Flame]").lacks("Keys");
    driver.keys("h / zzz Enter").shows("No row has these words").keys("q").lacks("Keys");
    driver.keys("Enter h / intel Space syntax Enter").shows("AT&T or Intel syntax: Intel");
}

#[test]
fn a_longer_query_finds_what_it_would_have_found_at_once() {
    let mut driver = open("x86-native symfs/opt/demo/native/app");
    let typed = driver.keys("/ hashb").shows("hash_bytes").screen();
    assert_eq!(driver.keys("x Backspace").screen(), typed);
}

#[test]
fn the_flame_graph_opens_with_the_ancestors_in_view_and_keeps_its_zoom_under_a_filter() {
    open("ppc64-user").resize(80, 11).keys("] ]").shows("▏all").is_on("interpret");
    let mut driver = open("ppc64-user");
    driver.keys("] ] Right z d").shows("Only object power").is_on("call_through_table");
    driver.lacks("interpret").keys("Backspace").shows("interpret").lacks("mix_buffer");
}

#[test]
fn a_source_line_or_an_inlined_function_leads_to_its_code() {
    let mut driver = open("x86-native");
    driver.keys("g End Up Up Up Enter / app.cpp:23 Enter").is_on("app.cpp:23");
    driver.keys("Enter l").shows("demo::Machine::run app").is_on("app.cpp:23");
    let mut driver = open("x86-native");
    driver.keys("g End Up Enter / scramble Enter Enter").shows("The code of").shows("app.cpp:26");
    driver.keys("Enter").shows("% func").keys("q Esc").menu("tiers");
    driver.shows("all tiers of a JIT function: on");
    driver.is_on("demo::Machine::run").keys("Enter").shows("% func");
}

#[test]
fn one_key_charges_the_samples_to_own_code_on_every_tab() {
    let mut driver = open("ppc64-user");
    driver.shows("[kernel]").keys("'").shows("Own code is all but").shows("charged to own code");
    driver
        .shows("3,456 samples")
        .keys("]")
        .shows("charged to own code")
        .keys("' [")
        .shows("[kernel]");
}

#[test]
fn compilations_are_listed_below_a_chart_and_can_be_opened_compared_and_cut() {
    let mut driver = open("x86-reuse");
    driver.keys("[ [").shows("[Compilations]").shows("warm from").snapshot("compilations");
    driver
        .keys("/ recompiled Enter Down Enter")
        .shows("Compilations › ")
        .keys("q =")
        .shows("before:")
        .keys("q");
    driver.keys("Right Right Right (").lacks("warm from").shows("Only time");
    open("x86-native").lacks("Compilations");
}
