//! Whole commands, each beside the perf command that does the same.
//!
//! perf reads JIT recordings after `perf inject`, whose time is not counted.

use std::path::Path;

use crate::Bench;
use crate::process::{Cost, median};
use crate::recorded::{self, HOT_JIT, HOT_NATIVE};
use crate::table::{Amount, against_perf};
use crate::terminal::Terminal;

const SELF: &str = "report --stdio --no-children -g none";
const CHILDREN: &str = "report --stdio --children -g none";
const RAW: &str = "-i raw/perf.data";
const INJECTED: &str = "-i injected.data";

/// The least ratios of time and memory.
#[derive(Default)]
struct Targets {
    time: Option<f64>,
    memory: Option<f64>,
}

fn compare(work: &str, own: Cost, perf: Option<Cost>, targets: Targets) {
    against_perf(work, own.time, perf.map(|perf| perf.time), targets.time);
    against_perf("… peak RSS", own.memory, perf.map(|perf| perf.memory), targets.memory);
}

/// One command that both programs take.
fn same(
    bench: &Bench,
    work: &str,
    folder: &Path,
    command: &str,
    time: Option<f64>,
) -> anyhow::Result<()> {
    let own = bench.jittui(folder, command, HOT_NATIVE)?;
    let perf = bench.perf(folder, command, HOT_NATIVE)?;
    compare(work, own, perf, Targets { time, memory: None });
    Ok(())
}

/// From the start of the process until `text` is on the screen.
fn first_frame(bench: &Bench, folder: &Path, arguments: &str, text: &str) -> anyhow::Result<Cost> {
    let mut runs = Vec::new();
    for _ in 0..bench.runs {
        let terminal = Terminal::open(bench, folder, arguments, text)?;
        runs.push((terminal.time_to_open, terminal.peak_kibibytes()?));
    }
    Ok(Cost {
        time: Amount::Time(median(runs.iter().map(|run| run.0))),
        memory: Amount::Memory { kibibytes: median(runs.iter().map(|run| run.1)) },
    })
}

pub fn report(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::big(bench)?;
    let own = bench.jittui(&folder, &format!("report --stdio {RAW}"), HOT_JIT)?;
    let perf = bench.perf(&folder, &format!("{SELF} {INJECTED}"), HOT_JIT)?;
    compare("Big: self time", own, perf, Targets { time: Some(20.0), memory: Some(3.0) });
    Ok(())
}

pub fn annotate(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::big(bench)?;
    let own = bench.jittui(&folder, &format!("annotate --stdio {RAW} {HOT_JIT}"), "imul")?;
    let perf = bench.perf(&folder, &format!("annotate --stdio2 {INJECTED} {HOT_JIT}"), "imul")?;
    compare("Big: one function", own, perf, Targets { time: Some(10.0), memory: None });
    Ok(())
}

pub fn children(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::big(bench)?;
    let text = bench.jittui(&folder, &format!("{CHILDREN} {RAW}"), HOT_JIT)?;
    let screen = first_frame(bench, &folder, &format!("report {RAW}"), HOT_JIT)?;
    let perf = bench.perf(&folder, &format!("{CHILDREN} {INJECTED}"), HOT_JIT)?;
    for (work, own) in [("Big: total time", text), ("Big: the first symbol list", screen)] {
        compare(work, own, perf, Targets { time: Some(30.0), memory: None });
    }
    Ok(())
}

pub fn injected(bench: &Bench) -> anyhow::Result<()> {
    let (folder, command) = (recorded::big(bench)?, format!("{SELF} {INJECTED}"));
    let own = bench.jittui(&folder, &command, HOT_JIT)?;
    let perf = bench.perf(&folder, &command, HOT_JIT)?;
    compare("Big, injected: self time", own, perf, Targets::default());
    Ok(())
}

pub fn deep(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::deep(bench)?;
    let own = bench.jittui(&folder, &format!("{CHILDREN} {RAW}"), HOT_JIT)?;
    let perf = bench.perf(&folder, &format!("{CHILDREN} {INJECTED}"), HOT_JIT)?;
    compare("Deep stacks: total time", own, perf, Targets::default());
    Ok(())
}

pub fn native(bench: &Bench) -> anyhow::Result<()> {
    same(bench, "Native: self time", &recorded::native(bench)?, "report --stdio", Some(4.0))
}

pub fn zstd(bench: &Bench) -> anyhow::Result<()> {
    same(bench, "zstd: total time", &recorded::zstd(bench)?, CHILDREN, None)
}

pub fn dwarf(bench: &Bench) -> anyhow::Result<()> {
    same(bench, "DWARF stacks: total time", &recorded::dwarf(bench)?, CHILDREN, None)
}

pub fn small(bench: &Bench) -> anyhow::Result<()> {
    opening(bench, "Small: the first frame", &recorded::small(bench)?)
}

pub fn huge_binary(bench: &Bench) -> anyhow::Result<()> {
    opening(bench, "Small, 100 MB binary: the first frame", &recorded::huge_binary(bench)?)
}

fn opening(bench: &Bench, work: &str, folder: &Path) -> anyhow::Result<()> {
    let own = first_frame(bench, folder, "report", HOT_NATIVE)?;
    let perf = bench.perf(folder, "report --stdio", HOT_NATIVE)?;
    compare(work, own, perf, Targets { time: Some(1.0), memory: None });
    Ok(())
}
