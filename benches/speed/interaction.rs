//! From a key to the frame that has its result.

use std::time::Duration;

use crate::process::median;
use crate::recorded::{self, HOT_JIT};
use crate::synthetic::{self, Dimensions, LONG_FUNCTION, PACKAGE};
use crate::terminal::Terminal;
use crate::{Bench, table};

const FRAME: Duration = Duration::from_millis(16);
const MOMENT: Duration = Duration::from_millis(100);

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const PAGE_UP: &str = "\x1b[5~";
const PAGE_DOWN: &str = "\x1b[6~";
const HOME: &str = "\x1b[H";
const END: &str = "\x1b[F";
const BACKSPACE: &str = "\x7f";
const ENTER: &str = "\r";
const ESC: &str = "\x1b";
const TAB: &str = "\t";

const MOVES: [&str; 10] = [DOWN, DOWN, PAGE_DOWN, PAGE_DOWN, UP, END, PAGE_UP, UP, HOME, PAGE_DOWN];

/// Presses `keys` again and again, and prints the 99th percentile.
fn repeat(work: &str, terminal: &mut Terminal, keys: &[&str]) -> anyhow::Result<()> {
    const LEAST_PRESSES: usize = 200;
    let presses = keys.iter().cycle().take(LEAST_PRESSES.next_multiple_of(keys.len()));
    let mut times = presses.map(|key| terminal.press(key)).collect::<Result<Vec<_>, _>>()?;
    times.sort_unstable();
    table::within(work, times[(times.len() * 99).div_ceil(100) - 1], FRAME);
    Ok(())
}

/// The keys that type each of `texts` and delete it again.
fn typing(texts: &[&'static str]) -> Vec<&'static str> {
    let keys =
        |text: &&'static str| text.split_inclusive(|_| true).chain(vec![BACKSPACE; text.len()]);
    texts.iter().flat_map(keys).collect()
}

pub fn list(bench: &Bench) -> anyhow::Result<()> {
    let dimensions = Dimensions { samples: 1_000_000, functions: 200_000, depth: 6, processes: 4 };
    let folder = synthetic::recording(bench, dimensions)?;
    let mut terminal = Terminal::open(bench, &folder, "report", PACKAGE)?;
    repeat("200,000 symbols: moving", &mut terminal, &MOVES)?;
    repeat("200,000 symbols: opening rows", &mut terminal, &["+", "+", DOWN])?;
    terminal.press("/")?;
    let keys = typing(&["flushcache", "bufprsidx", "Handler19", "example.stream", "zq"]);
    repeat("200,000 symbols: fuzzy typing", &mut terminal, &keys)?;
    terminal.press(ESC)?;
    terminal.press_for("f", "callees below")?;
    terminal.press("/")?;
    repeat("200,000 symbols: marking the flame graph", &mut terminal, &keys)
}

pub fn function(bench: &Bench) -> anyhow::Result<()> {
    let folder = synthetic::long_function(bench, 1)?;
    let mut terminal = Terminal::open(bench, &folder, "annotate", LONG_FUNCTION)?;
    let moves = [&MOVES[..], &["H", TAB, TAB, "L", ENTER, BACKSPACE]].concat();
    repeat("100,000 instructions: moving", &mut terminal, &moves)?;
    let toggles = ["j", "x", "#", "Z", "F", "O", "t", "R", "w"];
    repeat("100,000 instructions: changing the display", &mut terminal, &toggles)
}

pub fn filters(bench: &Bench) -> anyhow::Result<()> {
    let dimensions = Dimensions { samples: 2_000_000, functions: 50_000, depth: 6, processes: 4 };
    let folder = synthetic::recording(bench, dimensions)?;
    let mut terminal = Terminal::open(bench, &folder, "report", PACKAGE)?;
    let mut runs = Vec::new();
    for _ in 0..bench.rounds {
        runs.push([terminal.press("t")?, terminal.press_for(ENTER, " of 2,000,000")?]);
        terminal.press(ESC)?;
    }
    table::within("2M samples: the list of threads", median(runs.iter().map(|run| run[0])), MOMENT);
    table::within("2M samples: a thread filter", median(runs.iter().map(|run| run[1])), MOMENT);

    let mut terminal = big(bench)?;
    let mut runs = Vec::new();
    for _ in 0..bench.rounds {
        let opening = terminal.press("T")?;
        terminal.press(".")?;
        runs.push([opening, terminal.press_for("[", " of 2,")?]);
        terminal.press(ESC)?;
        terminal.press("T")?;
    }
    table::within("Big: opening the timeline", median(runs.iter().map(|run| run[0])), MOMENT);
    table::within("Big: a time filter", median(runs.iter().map(|run| run[1])), MOMENT);
    Ok(())
}

/// Each run is a new process, since the first time is the slowest.
pub fn flame(bench: &Bench) -> anyhow::Result<()> {
    let mut runs = Vec::new();
    for _ in 0..bench.rounds {
        let mut terminal = big(bench)?;
        let annotating = terminal.press_for(ENTER, "imul")?;
        terminal.press("q")?;
        let opening = terminal.press_for("f", "callees below")?;
        runs.push([annotating, opening, terminal.press_for("u", "callers below")?]);
    }
    let works = ["opening a function", "opening the flame graph", "inverting the flame graph"];
    for (index, work) in works.into_iter().enumerate() {
        table::within(&format!("Big: {work}"), median(runs.iter().map(|run| run[index])), MOMENT);
    }
    Ok(())
}

pub fn idle(bench: &Bench) -> anyhow::Result<()> {
    let terminal = big(bench)?;
    let before = terminal.cpu_time()?;
    std::thread::sleep(Duration::from_secs(3));
    let used = terminal.cpu_time()?.saturating_sub(before);
    table::within("Big: CPU time in 3 s without a key", used, Duration::ZERO);
    Ok(())
}

fn big(bench: &Bench) -> anyhow::Result<Terminal> {
    Terminal::open(bench, &recorded::big(bench)?, "report -i raw/perf.data", HOT_JIT)
}
