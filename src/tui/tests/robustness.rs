//! No key, click or size may panic, and no screen may depend on colour or on box characters.

use crossterm::event::{MouseButton, MouseEventKind};
use ratatui::style::Color;

use super::{key_event, open, open_with};
use crate::tui::{Keystroke, Settings, Theme, screens};

/// The keys that lead to each screen of ppc64-user, from its symbol list.
const SCREENS: [&str; 12] =
    ["Home", "E", "] ]", "[", "] \\", "]", "h", "i", "/", "Enter", "Enter S", "Enter m"];

#[test]
fn every_screen_draws_at_every_small_size() {
    for keys in SCREENS {
        let mut driver = open("ppc64-user");
        let comfortable = driver.keys(keys).rows()[0].clone();
        for (width, height) in (0..12).flat_map(|width| (0..9).map(move |height| (width, height))) {
            driver.resize(width * width / 4, height).frame();
        }
        assert_eq!(driver.resize(80, 24).rows()[0], comfortable, "{keys}");
    }
}

/// `JITTUI_RANDOM_STEPS` makes the run longer.
#[test]
fn random_keys_clicks_and_resizes_leave_a_way_out() {
    let steps = std::env::var("JITTUI_RANDOM_STEPS").map_or(1500, |steps| steps.parse().unwrap());
    let names = screens::all_actions().flat_map(|spec| spec.keys.split_whitespace());
    let names = std::collections::BTreeSet::from_iter(names).into_iter();
    // `P` and `U` would write files, and so could help and the menu.
    let keys: Vec<Keystroke> = names
        .filter(|name| !["P", "U", "h", "F1", "?", "m"].contains(name))
        .map(|name| name.parse().unwrap())
        .collect();
    let gestures = [
        MouseEventKind::Down(MouseButton::Left),
        MouseEventKind::Drag(MouseButton::Left),
        MouseEventKind::Up(MouseButton::Left),
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
    ];
    let cases = [
        "x86-native",
        "x86-reuse",
        "x86-native-two-events",
        "x86-xbyak",
        "arm32-user",
        "ppc64-jit",
        "x86-reuse jit-9865.dump",
        "x86-native symfs/opt/demo/native/app",
    ];
    for (seed, case) in (0..).zip(cases) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut driver = open(case);
        for _ in 0..steps {
            let size = driver.app.size();
            match random.u8(..40) {
                0 => driver.resize(random.u16(..30), random.u16(..10)),
                1 | 2 => driver.resize(random.u16(30..160), random.u16(10..50)),
                3..9 => driver.mouse(
                    random.choice(gestures).unwrap(),
                    random.u16(..=size.width),
                    random.u16(..=size.height),
                ),
                9 => driver.keys("Enter"),
                _ => driver.send(key_event(*random.choice(&keys).unwrap())),
            };
            driver.frame();
        }
        driver.has_quit = false;
        assert!((0..100).any(|_| driver.keys("Ctrl-C").has_quit), "{case}\n{}", driver.screen());
    }
}

#[test]
fn ascii_mode_and_the_theme_without_colour_hold_on_every_screen() {
    for keys in SCREENS {
        let settings = Settings { ascii: true, theme: Theme::None, ..Settings::default() };
        for cell in open_with("ppc64-user", settings).keys(keys).frame().content {
            assert!(cell.symbol().is_ascii(), "{keys}: {cell:?}");
            assert_eq!((cell.fg, cell.bg), (Color::Reset, Color::Reset), "{keys}");
        }
    }
}

#[test]
fn help_opens_and_closes_on_every_screen() {
    for keys in SCREENS.into_iter().filter(|&keys| keys != "h") {
        let mut driver = open("ppc64-user");
        let before = driver.keys(keys).screen();
        assert_eq!(driver.keys("F1").shows("Keys").keys("F1").screen(), before, "{keys}");
    }
}
