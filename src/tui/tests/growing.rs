//! A recording that changes under its screens.

use std::sync::Arc;

use super::{Driver, load, open, open_view, recording, shared};
use crate::ingest::Completeness;
use crate::listing::Report;
use crate::query::View;
use crate::tui::screens::list::SymbolList;
use crate::tui::{SampleSource, Settings};

const GROWING: Completeness = Completeness::Growing { is_behind: false };

fn as_far_as(completeness: Completeness, case: &str) -> View {
    let mut recording = recording(case);
    recording.completeness = completeness;
    View::new(recording)
}

#[test]
fn every_screen_holds_still_when_the_recording_is_replaced() {
    for keys in [
        "Down Down",
        "/ op Down",
        "Down e Down Down +",
        "g Down Down Down Enter",
        "] ] Right z Down / op Enter",
        "[ Down Right v Right",
        "] Down",
        "] \\ Down Down",
        "/ main Enter Enter Z / mflr Enter v Down",
        "Enter S Down",
    ] {
        let mut driver = open("ppc64-user");
        let before = driver.keys(keys).screen();
        let old = Arc::downgrade(&driver.app.shared.view);
        assert_eq!(driver.arrive(load("ppc64-user")).screen(), before, "{keys}");
        assert!(old.upgrade().is_none(), "{keys}");
    }
}

#[test]
fn the_cursor_follows_its_function_to_another_row_once_it_has_been_moved() {
    let mut driver = open_view(load("ppc64le-user"), Settings::default());
    driver.keys("/ counted_sum Enter Home Esc").is_on("counted_sum");
    driver.arrive(load("ppc64-user")).shows("3,456 samples").is_on("counted_sum");
}

#[test]
fn a_part_of_a_file_is_marked_on_every_screen_and_its_numbers_cannot_be_taken_away() {
    let part = || as_far_as(Completeness::Partial { read: 999, total: 1000 }, "ppc64-user");
    for keys in ["Home", "]", "] ]", "[", "Enter"] {
        let mut driver = open_view(part(), Settings::default());
        driver.keys(keys).shows("Partial: 99% of the file").arrive(load("ppc64-user"));
        assert_eq!(driver.lacks("Partial").rows()[0], open("ppc64-user").keys(keys).rows()[0]);
    }
    let mut driver = open_view(part(), Settings::default());
    assert_eq!(driver.keys("Enter y").shows("These numbers are not final").clipboard, None);
}

#[test]
fn a_frozen_view_shows_the_newest_state_once_it_is_thawed() {
    let mut shared = shared(as_far_as(GROWING, "ppc64le-user").into(), Settings::default());
    shared.supply = SampleSource::Pipe;
    let report = Report::new(shared.view.clone(), shared.report.clone());
    let mut driver = Driver::new(SymbolList::of_report(report, &shared), shared);
    let frozen =
        driver.shows("Live · all samples so far X freeze").keys("X").shows("Frozen").screen();
    driver.arrive(as_far_as(GROWING, "x86-skvm"));
    driver.arrive(as_far_as(Completeness::Growing { is_behind: true }, "ppc64-user"));
    assert_eq!(driver.screen(), frozen);
    driver.keys("X").shows("3,456 samples").shows("Falling behind");
}
