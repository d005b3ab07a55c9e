//! Screens that appear before a recording is complete: a big file's first list, and `jittui top`.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::process::{command, run};
use crate::synthetic::{self, MANY_SAMPLES, PACKAGE};
use crate::table::{self, Amount};
use crate::terminal::Terminal;
use crate::{Bench, Rows, recorded};

const JIT: &str = include_str!("../../tests/live/jit.c");
/// The command samples at the default rate of perf.
const TOP: &str = "top -e cpu-clock:u -g";
const REFRESH: Duration = Duration::from_secs(1);

pub fn first_frame(bench: &Bench) -> Rows {
    let row = |work, folder: PathBuf, arguments, text| {
        let mut terminal = Terminal::start(bench, &folder, arguments)?;
        let time = terminal.first_showing(text)? - terminal.started;
        anyhow::Ok(table::within(work, time, Duration::from_millis(150)))
    };
    let many = synthetic::recording(bench, MANY_SAMPLES)?;
    Ok(vec![
        row("Big: the first list", recorded::big(bench)?, "report -i raw/perf.data", "big_fn_")?,
        row("20M samples: the first list", many, "report", PACKAGE)?,
    ])
}

/// Measures the longest wait for a new function. Each round compiles it at another point between
/// two refreshes.
pub fn delay(bench: &Bench) -> Rows {
    let folder = with_jit(bench)?;
    let mut longest = Duration::ZERO;
    for round in 0..bench.rounds {
        let _ = fs::remove_file(folder.join("1"));
        let mut terminal = Terminal::start(bench, &folder, &format!("{TOP} -- ./jit steps"))?;
        terminal.first_showing("first")?;
        sleep(REFRESH * round.into() / bench.rounds.into());
        let start = Instant::now();
        fs::write(folder.join("1"), "")?;
        longest = longest.max(terminal.first_showing("second")? - start);
    }
    Ok(vec![table::within("top: from a compilation to its row", longest, 2 * REFRESH)])
}

/// Measures `top` while a JIT compiles 100 functions a second.
pub fn cost(bench: &Bench) -> Rows {
    const SECONDS: u32 = 20;
    let mut terminal = Terminal::start(bench, &with_jit(bench)?, &format!("{TOP} -- ./jit 10"))?;
    terminal.first_showing("function_")?;
    let memory = || terminal.peak_kibibytes().map(|kibibytes| Amount::Memory { kibibytes });
    sleep(REFRESH * SECONDS);
    let early = memory()?;
    let used = terminal.cpu_time()?;
    sleep(REFRESH * 9 * SECONDS);
    let each_second = (terminal.cpu_time()? - used) / (9 * SECONDS);
    Ok(vec![
        table::within("top: CPU time in each second", each_second, REFRESH / 20),
        table::growth(&format!("top: peak memory after {} s", 10 * SECONDS), early, memory()?, 1.2),
    ])
}

fn with_jit(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("live", |folder| {
        fs::write(folder.join("jit.c"), JIT)?;
        run(&mut command("cc", folder, "-O1 -o jit jit.c"))
    })
}
