use crate::tui::tests::open;

#[test]
fn a_row_leads_to_the_head_of_its_loop() {
    let mut driver = open("x86-skvm");
    driver.resize(120, 24).keys("]").shows("[Loops]").is_on("skvm-jit-c269377f+0x12");
    driver.is_on("vector (256-bit)").keys("Enter").is_on("12:").shows("instructions · ");
    driver.keys("q").is_on("+0x12").keys("[").lacks("[Loops]");
}

#[test]
fn a_filter_keeps_the_names_that_have_it() {
    let mut driver = open("x86-skvm");
    driver.keys("] / q q Enter").shows("No name matches qq").lacks("+0x12");
    driver.keys("Esc").shows("[Loops]").shows("+0x12");
}
