//! What holds on every screen: the tabs, the way back, the footer, the menu, help and the warnings.

use super::{Driver, open, open_view, recording};
use crate::model::Diagnostic;
use crate::query::View;
use crate::tui::Settings;

#[test]
fn the_selection_and_the_filters_go_along_from_tab_to_tab() {
    let mut driver = open("ppc64-user");
    driver.keys("Down ]").shows("[Loops]").is_on("mix_buffer+");
    driver.keys("]").shows("[Flame]").shows("518 samples mix_buffer");
    driver.keys("]").shows("[Timeline]").shows("mix_buffer 15.0%").keys("]").shows("[Functions]");
    driver.keys("/ cntsum Enter d ]").shows("object power · names like cntsum").lacks("interpret");
    driver.keys("]").shows("under cntsum").keys("Esc [").shows("interpret+").lacks("mix_buffer");
}

#[test]
fn a_tab_without_the_selected_function_does_not_change_the_selection() {
    let mut driver = open("ppc64-user");
    driver.keys("/ op_add Enter Esc ]").is_on("interpret+").keys("]").shows("samples op_add");
}

#[test]
fn a_click_goes_to_a_tab_and_the_title_shows_the_way_back() {
    let mut driver = open("arm64-jit");
    driver.click(13, 0).shows("[Loops]").resize(140, 30).keys("Enter : 34 Enter Enter");
    driver.shows("Loops › ").shows(" › StubRoutines::rehash [jit]").click(2, 0).shows("[Loops]");
    assert!(driver.keys("q").has_quit);
}

#[test]
fn the_footer_has_only_keys_that_work_and_more_of_them_where_there_is_room() {
    let footer = |driver: &mut Driver| driver.rows().pop().unwrap();
    let mut driver = open("x86-native");
    assert_eq!(
        footer(driver.keys("Enter")),
        "S source B model ] next tab w callers Tab next hot m menu h help q back"
    );
    assert!(footer(driver.resize(200, 50)).contains("I inlined"));
    let bare = footer(open("x86-skvm").resize(200, 50).keys("Enter"));
    assert!(!["source", "inlined", "callers"].iter().any(|word| bare.contains(word)), "{bare}");
}

#[test]
fn the_menu_shows_each_setting_with_its_value_and_runs_a_key_or_a_row() {
    let mut driver = open("x86-skvm");
    driver.keys("Enter m").snapshot("menu").shows("jump edges on");
    driver.keys("j").lacks("Menu").shows("jump edges: off").keys("m").shows("jump edges off");
    driver.keys("m").lacks("Menu").menu("bytes").shows("48 83 ff 07");
}

#[test]
fn the_first_page_of_help_fits_80_by_24() {
    for keys in ["Home", "]", "] ]", "[", "Enter", "Enter ="] {
        let mut driver = open("x86-reuse");
        driver.keys("/ recompiled Enter").keys(keys).keys("h").shows("all keys").lacks("1-");
        assert!(!driver.screen().contains("… │"), "{}", driver.screen());
    }
}

#[test]
fn any_tab_lists_the_callers_of_its_selection() {
    for keys in ["w", "] w", "] ] w"] {
        let mut driver = open("ppc64-user");
        driver.keys(keys).shows("Callers of interpret, in % of the run").is_on("one_round");
        driver.keys("Enter").is_on("bl interpret");
    }
}

#[test]
fn the_red_line_is_only_for_hot_rows_that_the_user_can_mend() {
    open("ppc64-user").lacks("Up to");
    let mut driver = open("x86-xbyak");
    driver.shows("of the samples lack a name or code: ! says what to do");
}

#[test]
fn a_remedy_is_never_cut_off() {
    let mut driver = open("x86-skvm");
    driver.resize(30, 24).keys("w").shows("--call-graph").shows("dwarf");
    let mut recording = recording("x86-skvm");
    recording.profile.diagnostics =
        vec![Diagnostic::new("a cause ".repeat(40)).with_remedy("the remedy")];
    open_view(View::new(recording), Settings::default())
        .shows("1 warning")
        .keys("!")
        .shows("remedy");
}
