//! The time from a key to the frame that shows its result.

use std::path::Path;
use std::time::Duration;

use crate::recorded::{self, HOT_JIT};
use crate::synthetic::{self, Dimensions, LONG_FUNCTION, PACKAGE};
use crate::table::{self, Row};
use crate::terminal::Terminal;
use crate::{Bench, Rows};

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
const CTRL_RIGHT: &str = "\x1b[1;5C";
const TAB: &str = "\t";

const MOVES: [&str; 10] = [DOWN, DOWN, PAGE_DOWN, PAGE_DOWN, UP, END, PAGE_UP, UP, HOME, PAGE_DOWN];

/// Presses `keys` again and again, and reports the 99th percentile.
fn repeat(work: &str, terminal: &mut Terminal, keys: &[&str]) -> anyhow::Result<Row> {
    const MIN_PRESSES: usize = 200;
    let presses = keys.iter().cycle().take(MIN_PRESSES.next_multiple_of(keys.len()));
    let mut times = presses.map(|key| terminal.press(key)).collect::<Result<Vec<_>, _>>()?;
    times.sort_unstable();
    Ok(table::within(work, times[(times.len() * 99).div_ceil(100) - 1], FRAME))
}

/// The keys that type each of `texts` and delete it again.
fn typing(texts: &[&'static str]) -> Vec<&'static str> {
    let keys =
        |text: &&'static str| text.split_inclusive(|_| true).chain(vec![BACKSPACE; text.len()]);
    texts.iter().flat_map(keys).collect()
}

const SEARCHES: [&str; 5] = ["flushcache", "bufprsidx", "Handler19", "example.stream", "zq"];

fn many_symbols(bench: &Bench) -> anyhow::Result<Terminal> {
    let dimensions = Dimensions { samples: 1_000_000, functions: 200_000, depth: 6, processes: 4 };
    Terminal::open(bench, &synthetic::recording(bench, dimensions)?, "report", PACKAGE)
}

pub fn list(bench: &Bench) -> Rows {
    let mut terminal = many_symbols(bench)?;
    let moving = repeat("200,000 symbols: moving", &mut terminal, &MOVES)?;
    let opening = repeat("200,000 symbols: opening rows", &mut terminal, &["+", "+", DOWN])?;
    terminal.press("/")?;
    let fuzzy = repeat("200,000 symbols: fuzzy typing", &mut terminal, &typing(&SEARCHES))?;
    Ok(vec![moving, opening, fuzzy])
}

pub fn marking(bench: &Bench) -> Rows {
    let mut terminal = many_symbols(bench)?;
    terminal.choose("the flame graph")?;
    terminal.press_for(ENTER, "callees below")?;
    terminal.press("/")?;
    Ok(vec![repeat("200,000 symbols: marking the flame graph", &mut terminal, &typing(&SEARCHES))?])
}

pub fn function(bench: &Bench) -> Rows {
    let folder = synthetic::long_function(bench, 1)?;
    let mut terminal = Terminal::open(bench, &folder, "annotate", LONG_FUNCTION)?;
    let moves = [&MOVES[..], &["H", TAB, TAB, "@", ENTER, BACKSPACE]].concat();
    let moving = repeat("100,000 instructions: moving", &mut terminal, &moves)?;
    let toggles = ["j", "x", "#", "Z", "O", "t", "J", "o"];
    let toggling = repeat("100,000 instructions: changing the display", &mut terminal, &toggles)?;
    Ok(vec![moving, toggling])
}

pub fn filters(bench: &Bench) -> Rows {
    let dimensions = Dimensions { samples: 2_000_000, functions: 50_000, depth: 6, processes: 4 };
    let folder = synthetic::recording(bench, dimensions)?;
    let mut terminal = Terminal::open(bench, &folder, "report", PACKAGE)?;
    let threads = terminal.press("t")?;
    let thread_filter = terminal.press_for(ENTER, " of 2,000,000")?;
    Ok(vec![
        table::within("2M samples: the list of threads", threads, MOMENT),
        table::within("2M samples: a thread filter", thread_filter, MOMENT),
    ])
}

pub fn timeline(bench: &Bench) -> Rows {
    let mut terminal = big(bench)?;
    terminal.choose("the timeline")?;
    let timeline = terminal.press(ENTER)?;
    terminal.press(CTRL_RIGHT)?;
    let time_filter = terminal.press_for("(", " of 2,")?;
    Ok(vec![
        table::within("Big: opening the timeline", timeline, MOMENT),
        table::within("Big: a time filter", time_filter, MOMENT),
    ])
}

pub fn flame(bench: &Bench) -> Rows {
    let mut terminal = big(bench)?;
    let annotating = terminal.press_for(ENTER, "imul")?;
    terminal.press("q")?;
    terminal.choose("the flame graph")?;
    let opening = terminal.press_for(ENTER, "callees below")?;
    let inverting = terminal.press_for("u", "callers below")?;
    Ok(vec![
        table::within("Big: opening a function", annotating, MOMENT),
        table::within("Big: opening the flame graph", opening, MOMENT),
        table::within("Big: inverting the flame graph", inverting, MOMENT),
    ])
}

/// Each screen on the recording of a real program.
pub fn screens(bench: &Bench, program: &str, folder: &Path) -> Rows {
    const FIRST_ROWS: Duration = Duration::from_millis(200);
    let opening = |work: &str, time| table::within(&format!("{program}: {work}"), time, FIRST_ROWS);
    let mut terminal = Terminal::open(bench, folder, "report", "Symbol")?;
    let mut rows = vec![opening("the list on screen", terminal.time_to_open)];
    rows.push(repeat(&format!("{program}: moving in the list"), &mut terminal, &MOVES)?);
    terminal.press("/")?;
    rows.push(repeat(
        &format!("{program}: typing a filter"),
        &mut terminal,
        &typing(&["alloc", "hshtbl"]),
    )?);
    // The C library has source lines if its debug package is installed.
    terminal.press("malloc")?;
    terminal.press(ENTER)?;
    rows.push(opening("opening a function", terminal.press_for(ENTER, "Offset")?));
    rows.push(opening("its source", terminal.press("S")?));

    let mut terminal = Terminal::open(bench, folder, "report", "Symbol")?;
    rows.push(opening("the first loops", terminal.time_until("]", " instructions")?));
    terminal.press(DOWN)?;
    rows.push(opening("the flame graph", terminal.press_for("]", "callees below")?));
    terminal.choose("the timeline")?;
    rows.push(opening("the timeline", terminal.press(ENTER)?));
    terminal.press(CTRL_RIGHT)?;
    rows.push(opening("a time filter", terminal.press("(")?));
    Ok(rows)
}

pub fn idle(bench: &Bench) -> Rows {
    let terminal = big(bench)?;
    let before = terminal.cpu_time()?;
    std::thread::sleep(Duration::from_secs(3));
    let used = terminal.cpu_time()?.saturating_sub(before);
    Ok(vec![table::within("Big: CPU time in 3 s without a key", used, Duration::ZERO)])
}

fn big(bench: &Bench) -> anyhow::Result<Terminal> {
    Terminal::open(bench, &recorded::big(bench)?, "report -i raw/perf.data", HOT_JIT)
}
