//! Whole commands, each beside the perf command that does the same.
//!
//! perf reads JIT recordings after `perf inject`, whose time is not counted.

use std::path::Path;

use crate::Bench;
use crate::process::Run;
use crate::recorded::{self, HOT_JIT, HOT_NATIVE};
use crate::table::against_perf;
use crate::terminal::Terminal;

const SELF: &str = "report --stdio --no-children -g none";
const CHILDREN: &str = "report --stdio --children -g none";
const RAW: &str = "-i raw/perf.data";
const INJECTED: &str = "-i injected.data";

/// The least ratios of time and memory.
#[derive(Clone, Copy)]
struct Targets {
    time: Option<f64>,
    memory: Option<f64>,
}

impl Targets {
    const NONE: Self = Self { time: None, memory: None };

    fn faster(times: f64) -> Self {
        Self { time: Some(times), memory: None }
    }

    fn of_big(times: f64) -> Self {
        Self { time: Some(times), memory: Some(3.0) }
    }
}

/// Prints two rows for each of `own`.
fn compare(
    bench: &Bench,
    own: Vec<(&str, Run)>,
    perf: Option<Run>,
    targets: Targets,
) -> anyhow::Result<()> {
    let (works, mut rivals): (Vec<_>, Vec<_>) = own.into_iter().unzip();
    rivals.extend(perf);
    let costs = bench.measure(rivals)?;
    let perf = costs.get(works.len());
    for (work, own) in works.iter().zip(&costs) {
        against_perf(work, own.time, perf.map(|perf| perf.time), targets.time);
        against_perf("… peak RSS", own.memory, perf.map(|perf| perf.memory), targets.memory);
    }
    Ok(())
}

/// One command that both programs take.
fn same(
    bench: &Bench,
    work: &str,
    folder: &Path,
    command: &str,
    targets: Targets,
) -> anyhow::Result<()> {
    let own = bench.jittui(folder, command, HOT_NATIVE);
    compare(bench, vec![(work, own)], bench.perf(folder, command, HOT_NATIVE), targets)
}

/// From the start of the process until `text` is on the screen.
fn first_frame<'a>(
    bench: &'a Bench,
    folder: &'a Path,
    arguments: &'a str,
    text: &'a str,
) -> Run<'a> {
    Box::new(|| {
        let terminal = Terminal::open(bench, folder, arguments, text)?;
        Ok((terminal.time_to_open, terminal.peak_kibibytes()?))
    })
}

pub fn report(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::big(bench)?;
    let own = bench.jittui(&folder, &format!("report --stdio {RAW}"), HOT_JIT);
    let perf = bench.perf(&folder, &format!("{SELF} {INJECTED}"), HOT_JIT);
    compare(bench, vec![("Big: self time", own)], perf, Targets::of_big(20.0))
}

pub fn annotate(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::big(bench)?;
    let own = bench.jittui(&folder, &format!("annotate --stdio {RAW} {HOT_JIT}"), "imul");
    let perf = bench.perf(&folder, &format!("annotate --stdio2 {INJECTED} {HOT_JIT}"), "imul");
    compare(bench, vec![("Big: one function", own)], perf, Targets::of_big(10.0))
}

pub fn children(bench: &Bench) -> anyhow::Result<()> {
    let (folder, on_screen) = (recorded::big(bench)?, format!("report {RAW}"));
    let own = vec![
        ("Big: total time", bench.jittui(&folder, &format!("{CHILDREN} {RAW}"), HOT_JIT)),
        ("Big: the whole list on screen", first_frame(bench, &folder, &on_screen, HOT_JIT)),
    ];
    let perf = bench.perf(&folder, &format!("{CHILDREN} {INJECTED}"), HOT_JIT);
    compare(bench, own, perf, Targets::of_big(30.0))
}

pub fn injected(bench: &Bench) -> anyhow::Result<()> {
    let (folder, command) = (recorded::big(bench)?, format!("{SELF} {INJECTED}"));
    let own = vec![("Big, injected: self time", bench.jittui(&folder, &command, HOT_JIT))];
    compare(bench, own, bench.perf(&folder, &command, HOT_JIT), Targets::NONE)
}

pub fn script(bench: &Bench) -> anyhow::Result<()> {
    let (folder, command) = (recorded::big(bench)?, format!("script {INJECTED}"));
    let own = vec![("Big: script", bench.jittui(&folder, &command, HOT_JIT))];
    compare(bench, own, bench.perf(&folder, &command, HOT_JIT), Targets::faster(10.0))
}

pub fn deep(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::deep(bench)?;
    let own = bench.jittui(&folder, &format!("{CHILDREN} {RAW}"), HOT_JIT);
    let perf = bench.perf(&folder, &format!("{CHILDREN} {INJECTED}"), HOT_JIT);
    compare(bench, vec![("Deep stacks: total time", own)], perf, Targets::NONE)
}

pub fn native(bench: &Bench) -> anyhow::Result<()> {
    let folder = recorded::native(bench)?;
    same(bench, "Native: self time", &folder, "report --stdio", Targets::faster(4.0))
}

pub fn zstd(bench: &Bench) -> anyhow::Result<()> {
    same(bench, "zstd: total time", &recorded::zstd(bench)?, CHILDREN, Targets::NONE)
}

pub fn dwarf(bench: &Bench) -> anyhow::Result<()> {
    same(bench, "DWARF stacks: total time", &recorded::dwarf(bench)?, CHILDREN, Targets::NONE)
}

pub fn small(bench: &Bench) -> anyhow::Result<()> {
    opening(bench, "Small: the first frame", &recorded::small(bench)?)
}

pub fn huge_binary(bench: &Bench) -> anyhow::Result<()> {
    opening(bench, "Small, 100 MB binary: the first frame", &recorded::huge_binary(bench)?)
}

fn opening(bench: &Bench, work: &str, folder: &Path) -> anyhow::Result<()> {
    let own = vec![(work, first_frame(bench, folder, "report", HOT_NATIVE))];
    compare(bench, own, bench.perf(folder, "report --stdio", HOT_NATIVE), Targets::faster(1.0))
}
