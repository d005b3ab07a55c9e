//! What is shown before its recording is whole: a big file's first list, and `jittui top`.

use std::fs;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::process::{command, median, run};
use crate::synthetic::{self, MANY_SAMPLES, PACKAGE};
use crate::table::{self, Amount};
use crate::terminal::Terminal;
use crate::{Bench, recorded};

const JIT: &str = include_str!("../../tests/live/jit.c");
/// At perf's default rate.
const TOP: &str = "top -e cpu-clock:u -g";
const REFRESH: Duration = Duration::from_secs(1);

pub fn first_frame(bench: &Bench) -> anyhow::Result<()> {
    for (work, folder, arguments, text) in [
        ("Big", recorded::big(bench)?, "report -i raw/perf.data", "big_fn_"),
        ("20M samples", synthetic::recording(bench, MANY_SAMPLES)?, "report", PACKAGE),
    ] {
        let once = |_| {
            let mut terminal = Terminal::start(bench, &folder, arguments)?;
            Ok(terminal.first_showing(text)? - terminal.started)
        };
        let times = (0..bench.rounds).map(once).collect::<anyhow::Result<Vec<_>>>()?;
        let time = median(times.into_iter());
        table::within(&format!("{work}: the first list"), time, Duration::from_millis(150));
    }
    Ok(())
}

/// The longest wait, wherever between two refreshes the function is compiled.
pub fn delay(bench: &Bench) -> anyhow::Result<()> {
    let (folder, mut longest) = (with_jit(bench)?, Duration::ZERO);
    for round in 0..bench.rounds {
        let _ = fs::remove_file(folder.join("1"));
        let mut terminal = Terminal::start(bench, &folder, &format!("{TOP} -- ./jit steps"))?;
        terminal.first_showing("first")?;
        sleep(REFRESH * round.into() / bench.rounds.into());
        let start = Instant::now();
        fs::write(folder.join("1"), "")?;
        longest = longest.max(terminal.first_showing("second")? - start);
    }
    table::within("top: from a compilation to its row", longest, 2 * REFRESH);
    Ok(())
}

/// Under a JIT that compiles 100 functions a second.
pub fn cost(bench: &Bench) -> anyhow::Result<()> {
    const SECONDS: u32 = 20;
    let mut terminal = Terminal::start(bench, &with_jit(bench)?, &format!("{TOP} -- ./jit 10"))?;
    terminal.first_showing("function_")?;
    let memory = || terminal.peak_kibibytes().map(|kibibytes| Amount::Memory { kibibytes });
    sleep(REFRESH * SECONDS);
    let (early, used) = (memory()?, terminal.cpu_time()?);
    sleep(REFRESH * 9 * SECONDS);
    let each_second = (terminal.cpu_time()? - used) / (9 * SECONDS);
    table::within("top: CPU time in each second", each_second, REFRESH / 20);
    table::growth(&format!("top: peak memory after {} s", 10 * SECONDS), early, memory()?, 1.2);
    Ok(())
}

fn with_jit(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("live", |folder| {
        fs::write(folder.join("jit.c"), JIT)?;
        run(&mut command("cc", folder, "-O1 -o jit jit.c"))
    })
}
