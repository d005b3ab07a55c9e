//! Whole commands for which perf has no equivalent, or would take too long.

use std::time::Duration;

use crate::recorded::{self, HOT_JIT};
use crate::synthetic::{self, Dimensions, LONG_FUNCTION, MANY_SAMPLES};
use crate::table::{self, Amount};
use crate::terminal::Terminal;
use crate::{Bench, Rows, scaling};

const fn seconds(count: u64) -> Amount {
    Amount::Time(Duration::from_secs(count))
}

pub fn many_samples(bench: &Bench) -> Rows {
    let tenth = Dimensions { samples: MANY_SAMPLES.samples / 10, ..MANY_SAMPLES };
    scaling::compare(bench, "20M samples: total time", tenth, MANY_SAMPLES)
}

pub fn loops(bench: &Bench) -> Rows {
    let folder = recorded::big(bench)?;
    let all = bench.jittui(&folder, "loops --stdio raw/perf.data", HOT_JIT)?;
    let mut terminal = Terminal::open(bench, &folder, "report -i raw/perf.data", HOT_JIT)?;
    terminal.choose("the hot loops of every")?;
    let first = terminal.time_until("\r", "instructions")?;
    Ok(vec![
        table::at_most("Big: all loops", all.time, seconds(2)),
        table::within("… the first on screen", first, Duration::from_millis(200)),
    ])
}

pub fn diff(bench: &Bench) -> Rows {
    let folder = recorded::big(bench)?;
    let diff = bench.jittui(&folder, "diff --stdio raw/perf.data raw/perf.data", "cpu-clock")?;
    let report = bench.jittui(&folder, "report --stdio -i raw/perf.data", "cpu-clock")?;
    Ok(vec![table::against("Big: two runs compared", diff.time, "one report", report.time, 2.5)])
}

pub fn alignment(bench: &Bench) -> Rows {
    let folder = synthetic::long_function(bench, 1)?;
    synthetic::long_function(bench, 2)?;
    let diff = format!("diff --stdio -s {LONG_FUNCTION} perf.data ../long-function-2/perf.data");
    let cost = bench.jittui(&folder, &diff, "imul")?;
    Ok(vec![table::at_most("100,000 instructions: aligned and printed", cost.time, seconds(1))])
}

pub fn largest_function(bench: &Bench) -> Rows {
    let cost = bench.jittui(&synthetic::largest_function(bench)?, "annotate --stdio", "push")?;
    Ok(vec![
        table::at_most("4 million instructions: printed", cost.time, seconds(5)),
        table::at_most("… peak RSS", cost.memory, Amount::Memory { kibibytes: 600_000_000 >> 10 }),
    ])
}
