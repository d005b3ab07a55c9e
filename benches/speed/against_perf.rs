//! Whole commands, each beside the perf command that does the same.
//!
//! perf reads JIT recordings after `perf inject`, whose time is not counted.

use std::path::Path;

use crate::process::{self, Cost};
use crate::recorded::{self, HOT_JIT, HOT_NATIVE};
use crate::table::{Row, against_perf};
use crate::terminal::Terminal;
use crate::{Bench, Rows};

const SELF: &str = "report --stdio --no-children -g none";
const CHILDREN: &str = "report --stdio --children -g none";
const RAW: &str = "-i raw/perf.data";
const INJECTED: &str = "-i injected.data";

/// How many times as much time and memory perf should take.
#[derive(Clone, Copy)]
pub struct Targets {
    time: Option<f64>,
    memory: Option<f64>,
}

impl Targets {
    const NONE: Self = Self { time: None, memory: None };

    pub fn faster(times: f64) -> Self {
        Self { time: Some(times), memory: None }
    }

    fn of_big(times: f64) -> Self {
        Self { time: Some(times), memory: Some(3.0) }
    }
}

pub fn rows(work: &str, own: Cost, perf: Option<Cost>, targets: Targets) -> Vec<Row> {
    vec![
        against_perf(work, own.time, perf.map(|perf| perf.time), targets.time),
        against_perf("… peak RSS", own.memory, perf.map(|perf| perf.memory), targets.memory),
    ]
}

/// Runs jittui with the first `arguments` and perf with the second. Both must print `expected`.
fn commands(
    bench: &Bench,
    work: &str,
    folder: &Path,
    arguments: [&str; 2],
    expected: &str,
    targets: Targets,
) -> Rows {
    let own = bench.jittui(folder, arguments[0], expected)?;
    Ok(rows(work, own, bench.perf(folder, arguments[1], expected)?, targets))
}

/// Measures from the start of the process until `text` is on the screen.
fn first_frame(bench: &Bench, folder: &Path, arguments: &str, text: &str) -> anyhow::Result<Cost> {
    process::measure(|| {
        let terminal = Terminal::open(bench, folder, arguments, text)?;
        Ok((terminal.time_to_open, terminal.peak_kibibytes()?))
    })
}

pub fn report(bench: &Bench) -> Rows {
    let both = [&*format!("report --stdio {RAW}"), &format!("{SELF} {INJECTED}")];
    commands(bench, "Big: self time", &recorded::big(bench)?, both, HOT_JIT, Targets::of_big(30.0))
}

pub fn annotate(bench: &Bench) -> Rows {
    let folder = recorded::big(bench)?;
    let own = format!("annotate --stdio {RAW} {HOT_JIT}");
    let both = [&*own, &format!("annotate --stdio2 {INJECTED} {HOT_JIT}")];
    commands(bench, "Big: one function", &folder, both, "imul", Targets::of_big(25.0))
}

pub fn children(bench: &Bench) -> Rows {
    let folder = recorded::big(bench)?;
    let on_screen = first_frame(bench, &folder, &format!("report {RAW}"), HOT_JIT)?;
    let as_text = bench.jittui(&folder, &format!("{CHILDREN} {RAW}"), HOT_JIT)?;
    let perf = bench.perf(&folder, &format!("{CHILDREN} {INJECTED}"), HOT_JIT)?;
    let mut all = rows("Big: the whole list on screen", on_screen, perf, Targets::of_big(30.0));
    let targets = Targets { time: Some(50.0), memory: Some(4.0) };
    all.extend(rows("Big: total time", as_text, perf, targets));
    Ok(all)
}

pub fn injected(bench: &Bench) -> Rows {
    let folder = recorded::big(bench)?;
    let arguments = format!("{SELF} {INJECTED}");
    let both = [&*arguments; 2];
    commands(bench, "Big, injected: self time", &folder, both, HOT_JIT, Targets::NONE)
}

pub fn script(bench: &Bench) -> Rows {
    let arguments = format!("script {INJECTED}");
    let both = [&*arguments; 2];
    commands(bench, "Big: script", &recorded::big(bench)?, both, HOT_JIT, Targets::faster(10.0))
}

pub fn deep(bench: &Bench) -> Rows {
    let folder = recorded::deep(bench)?;
    let both = [&*format!("{CHILDREN} {RAW}"), &format!("{CHILDREN} {INJECTED}")];
    commands(bench, "Deep stacks: total time", &folder, both, HOT_JIT, Targets::NONE)
}

pub fn native(bench: &Bench) -> Rows {
    let folder = recorded::native(bench)?;
    let both = ["report --stdio"; 2];
    commands(bench, "Native: self time", &folder, both, HOT_NATIVE, Targets::faster(8.0))
}

pub fn zstd(bench: &Bench) -> Rows {
    let folder = recorded::zstd(bench)?;
    commands(bench, "zstd: total time", &folder, [CHILDREN; 2], HOT_NATIVE, Targets::NONE)
}

pub fn dwarf(bench: &Bench) -> Rows {
    let folder = recorded::dwarf(bench)?;
    commands(bench, "DWARF stacks: total time", &folder, [CHILDREN; 2], HOT_NATIVE, Targets::NONE)
}

pub fn small(bench: &Bench) -> Rows {
    opening(bench, "Small: the first frame", &recorded::small(bench)?)
}

pub fn huge_binary(bench: &Bench) -> Rows {
    opening(bench, "Small, 100 MB binary: the first frame", &recorded::huge_binary(bench)?)
}

fn opening(bench: &Bench, work: &str, folder: &Path) -> Rows {
    let own = first_frame(bench, folder, "report", HOT_NATIVE)?;
    Ok(rows(work, own, bench.perf(folder, "report --stdio", HOT_NATIVE)?, Targets::faster(1.0)))
}
