//! Whole commands that perf has no match for, or would take too long over.

use std::time::Duration;

use crate::Bench;
use crate::process::median;
use crate::recorded::{self, HOT_JIT};
use crate::synthetic::{self, Dimensions, LONG_FUNCTION, MANY_SAMPLES, PACKAGE};
use crate::table::{self, Amount};
use crate::terminal::Terminal;

const fn seconds(count: u64) -> Amount {
    Amount::Time(Duration::from_secs(count))
}

pub fn many_samples(bench: &Bench) -> anyhow::Result<()> {
    let run = |dimensions| {
        let folder = synthetic::recording(bench, dimensions)?;
        anyhow::Ok(bench.jittui(&folder, "report --stdio --children", PACKAGE))
    };
    let tenth = Dimensions { samples: MANY_SAMPLES.samples / 10, ..MANY_SAMPLES };
    let costs = bench.measure(vec![run(tenth)?, run(MANY_SAMPLES)?])?;
    table::growth("20M samples: total time", costs[0].time, costs[1].time, 12.0);
    table::growth("… peak RSS", costs[0].memory, costs[1].memory, 10.0);
    Ok(())
}

pub fn loops(bench: &Bench) -> anyhow::Result<()> {
    const LOOPS: &str = "loops --stdio raw/perf.data";
    let folder = recorded::big(bench)?;
    let costs = bench.measure(vec![bench.jittui(&folder, LOOPS, HOT_JIT)])?;
    table::at_most("Big: all loops", costs[0].time, seconds(2));
    let first_rows = |_| {
        let mut terminal = Terminal::open(bench, &folder, "report -i raw/perf.data", HOT_JIT)?;
        terminal.time_until("O", "instructions")
    };
    let times = (0..bench.rounds).map(first_rows).collect::<anyhow::Result<Vec<_>>>()?;
    table::within("… the first on screen", median(times.into_iter()), Duration::from_millis(200));
    Ok(())
}

pub fn diff(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::big(bench)?;
    let commands = ["diff --stdio raw/perf.data raw/perf.data", "report --stdio -i raw/perf.data"];
    let costs = bench.measure(commands.map(|it| bench.jittui(&folder, it, "cpu-clock")).into())?;
    table::against("Big: two runs compared", costs[0].time, ("one report", costs[1].time), 2.5);
    Ok(())
}

pub fn alignment(bench: &Bench) -> anyhow::Result<()> {
    let (folder, _) = (synthetic::long_function(bench, 1)?, synthetic::long_function(bench, 2)?);
    let diff = format!("diff --stdio -s {LONG_FUNCTION} perf.data ../long-function-2/perf.data");
    let costs = bench.measure(vec![bench.jittui(&folder, &diff, "imul")])?;
    table::at_most("100,000 instructions: aligned and printed", costs[0].time, seconds(1));
    Ok(())
}

pub fn largest_function(bench: &Bench) -> anyhow::Result<()> {
    let folder = synthetic::largest_function(bench)?;
    let costs = bench.measure(vec![bench.jittui(&folder, "annotate --stdio", "push")])?;
    table::at_most("4 million instructions: printed", costs[0].time, seconds(5));
    table::at_most("… peak RSS", costs[0].memory, Amount::Memory { kibibytes: 600_000_000 >> 10 });
    Ok(())
}
