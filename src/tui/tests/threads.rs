//! The thread that draws, against answers that are slow, outdated or failed.

use super::{Driver, load, open};
use crate::tui::screen::Screen;

impl Driver {
    /// From now on, jobs wait for [`Self::answer`].
    fn hold(&mut self) -> &mut Self {
        self.held = Some(Vec::new());
        self
    }

    /// Finishes the job at that position among those that wait.
    fn answer(&mut self, position: usize) -> &mut Self {
        let job = self.held.as_mut().unwrap().remove(position);
        self.app.receive(job());
        self.perform()
    }

    fn let_time_pass(&mut self) -> &mut Self {
        self.app.shared.work.age();
        self
    }
}

#[test]
fn keys_wait_for_a_slow_answer_and_then_mean_what_they_would_have() {
    let quick = open("x86-skvm").keys("Enter Tab Tab").screen();
    let mut driver = open("x86-skvm");
    driver.hold().keys("Enter Tab Tab").let_time_pass().shows("Annotating…").shows("Symbol");
    // The second answer is the line table.
    assert_eq!(driver.answer(0).answer(0).screen(), quick);
}

#[test]
fn a_cancelled_change_changes_nothing_even_when_its_answer_comes() {
    for (start, change) in [("Home", "d"), ("] ]", "d"), ("[", "d"), ("Enter", "M"), ("Enter", "s")]
    {
        let mut driver = open("x86-native");
        let before = driver.keys(start).keys("Down Up").screen();
        driver.hold().keys(change).keys("End").let_time_pass().keys("Esc").shows("Cancelled");
        driver.answer(0).held = None;
        assert_eq!(driver.keys("Down Up").screen(), before, "{start} {change}");
    }
}

#[test]
fn the_answer_to_an_earlier_letter_is_dropped_whenever_it_comes() {
    for order in [[0, 0], [1, 0]] {
        let mut driver = open("ppc64-user");
        driver.hold().keys("/ mi").answer(order[0]).answer(order[1]).shows("names like mi (");
    }
}

#[test]
fn a_job_that_panics_is_reported_unless_it_was_given_up() {
    let mut driver = open("ppc64-user");
    let fail = |driver: &mut Driver| {
        let work = |_: &_| -> u8 { panic!("on purpose") };
        driver.app.shared.start("Failing", work, |_: &mut dyn Screen, _, _| unreachable!());
        driver.perform();
    };
    fail(driver.keys("] ]").hold());
    driver.keys("q").answer(0).shows("please report it: on purpose").shows("[Flame]");
    fail(&mut driver);
    driver.let_time_pass().keys("Esc").answer(0).shows("Cancelled").keys("[ [").is_on("interpret");
}

#[test]
fn keys_do_not_wait_for_a_later_state_and_a_menu_is_not_changed_under_the_user() {
    let mut driver = open("x86-skvm");
    driver.hold().arrive(load("ppc64-user")).keys("Down").is_on("skvm-jit-5032c351");
    driver.keys("g").answer(0).shows("2,686 samples").keys("q").answer(0).shows("3,456 samples");
}
