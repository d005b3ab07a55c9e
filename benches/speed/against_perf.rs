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

/// Prints two rows for each of `own`, and two for the `earlier` build.
fn compare(
    bench: &Bench,
    own: Vec<((&str, Targets), Run)>,
    [earlier, perf]: [Option<Run>; 2],
) -> anyhow::Result<()> {
    let earlier = earlier.map(|run| (("… the earlier build", Targets::NONE), run));
    let (works, mut rivals): (Vec<_>, Vec<_>) = own.into_iter().chain(earlier).unzip();
    rivals.extend(perf);
    let costs = bench.measure(rivals)?;
    let perf = costs.get(works.len());
    for ((work, targets), own) in works.iter().zip(&costs) {
        against_perf(work, own.time, perf.map(|perf| perf.time), targets.time);
        against_perf("… peak RSS", own.memory, perf.map(|perf| perf.memory), targets.memory);
    }
    Ok(())
}

/// jittui's command and then perf's, both of which print `expected`.
fn commands(
    bench: &Bench,
    (work, folder): (&str, &Path),
    [own, perfs]: [&str; 2],
    expected: &'static str,
    targets: Targets,
) -> anyhow::Result<()> {
    let others = [bench.earlier(folder, own, expected), bench.perf(folder, perfs, expected)];
    compare(bench, vec![((work, targets), bench.jittui(folder, own, expected))], others)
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
    let both = [&*format!("report --stdio {RAW}"), &format!("{SELF} {INJECTED}")];
    commands(
        bench,
        ("Big: self time", &recorded::big(bench)?),
        both,
        HOT_JIT,
        Targets::of_big(30.0),
    )
}

pub fn annotate(bench: &Bench) -> anyhow::Result<()> {
    let own = format!("annotate --stdio {RAW} {HOT_JIT}");
    let both = [&*own, &format!("annotate --stdio2 {INJECTED} {HOT_JIT}")];
    commands(
        bench,
        ("Big: one function", &recorded::big(bench)?),
        both,
        "imul",
        Targets::of_big(25.0),
    )
}

pub fn children(bench: &Bench) -> anyhow::Result<()> {
    let (folder, as_text) = (recorded::big(bench)?, format!("{CHILDREN} {RAW}"));
    let on_screen = format!("report {RAW}");
    let own = vec![
        (
            ("Big: the whole list on screen", Targets::of_big(30.0)),
            first_frame(bench, &folder, &on_screen, HOT_JIT),
        ),
        (
            ("Big: total time", Targets { time: Some(50.0), memory: Some(4.0) }),
            bench.jittui(&folder, &as_text, HOT_JIT),
        ),
    ];
    let perf = bench.perf(&folder, &format!("{CHILDREN} {INJECTED}"), HOT_JIT);
    compare(bench, own, [bench.earlier(&folder, &as_text, HOT_JIT), perf])
}

pub fn injected(bench: &Bench) -> anyhow::Result<()> {
    let (folder, command) = (recorded::big(bench)?, format!("{SELF} {INJECTED}"));
    commands(
        bench,
        ("Big, injected: self time", &folder),
        [&command; 2].map(|it| &**it),
        HOT_JIT,
        Targets::NONE,
    )
}

pub fn script(bench: &Bench) -> anyhow::Result<()> {
    let (folder, command) = (recorded::big(bench)?, format!("script {INJECTED}"));
    let own =
        vec![(("Big: script", Targets::faster(10.0)), bench.jittui(&folder, &command, HOT_JIT))];
    compare(bench, own, [None, bench.perf(&folder, &command, HOT_JIT)])
}

pub fn deep(bench: &Bench) -> anyhow::Result<()> {
    let both = [&*format!("{CHILDREN} {RAW}"), &format!("{CHILDREN} {INJECTED}")];
    commands(
        bench,
        ("Deep stacks: total time", &recorded::deep(bench)?),
        both,
        HOT_JIT,
        Targets::NONE,
    )
}

pub fn native(bench: &Bench) -> anyhow::Result<()> {
    let row = ("Native: self time", &*recorded::native(bench)?);
    commands(bench, row, ["report --stdio"; 2], HOT_NATIVE, Targets::faster(8.0))
}

pub fn zstd(bench: &Bench) -> anyhow::Result<()> {
    let row = ("zstd: total time", &*recorded::zstd(bench)?);
    commands(bench, row, [CHILDREN; 2], HOT_NATIVE, Targets::NONE)
}

pub fn dwarf(bench: &Bench) -> anyhow::Result<()> {
    let row = ("DWARF stacks: total time", &*recorded::dwarf(bench)?);
    commands(bench, row, [CHILDREN; 2], HOT_NATIVE, Targets::NONE)
}

pub fn small(bench: &Bench) -> anyhow::Result<()> {
    opening(bench, "Small: the first frame", &recorded::small(bench)?)
}

pub fn huge_binary(bench: &Bench) -> anyhow::Result<()> {
    opening(bench, "Small, 100 MB binary: the first frame", &recorded::huge_binary(bench)?)
}

fn opening(bench: &Bench, work: &str, folder: &Path) -> anyhow::Result<()> {
    let own =
        vec![((work, Targets::faster(1.0)), first_frame(bench, folder, "report", HOT_NATIVE))];
    compare(bench, own, [None, bench.perf(folder, "report --stdio", HOT_NATIVE)])
}
