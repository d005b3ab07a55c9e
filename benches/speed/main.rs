//! Runs jittui and perf side by side, and prints the ratios as a Markdown table.
//!
//! Inputs are made on first use and kept, so a second run only measures.

#[path = "../../tests/support/mod.rs"]
pub mod support;

mod against_perf;
mod alone;
mod interaction;
mod live;
mod process;
mod real;
mod recorded;
mod scaling;
mod synthetic;
mod table;
mod terminal;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use clap::Parser;

type Rows = anyhow::Result<Vec<table::Row>>;
/// Measures one round.
type Case = fn(&Bench) -> Rows;

const CASES: [(&str, Case); 33] = [
    ("rustc", real::rustc),
    ("g++", real::gcc),
    ("node", real::node),
    ("report", against_perf::report),
    ("annotate", against_perf::annotate),
    ("children", against_perf::children),
    ("injected", against_perf::injected),
    ("script", against_perf::script),
    ("deep", against_perf::deep),
    ("native", against_perf::native),
    ("zstd", against_perf::zstd),
    ("dwarf", against_perf::dwarf),
    ("small", against_perf::small),
    ("huge-binary", against_perf::huge_binary),
    ("many-samples", alone::many_samples),
    ("loops", alone::loops),
    ("diff", alone::diff),
    ("alignment", alone::alignment),
    ("largest-function", alone::largest_function),
    ("list", interaction::list),
    ("function", interaction::function),
    ("filters", interaction::filters),
    ("timeline", interaction::timeline),
    ("marking", interaction::marking),
    ("flame", interaction::flame),
    ("idle", interaction::idle),
    ("first-frame", live::first_frame),
    ("top-delay", live::delay),
    ("top-cost", live::cost),
    ("more-samples", scaling::samples),
    ("more-functions", scaling::functions),
    ("more-depth", scaling::depth),
    ("more-processes", scaling::processes),
];

/// These cases take minutes or repeat themselves, so they get one round.
const SINGLE_ROUND: [&str; 2] = ["top-delay", "top-cost"];

#[derive(Clone, Parser)]
#[command(name = "cargo bench --bench speed --")]
pub struct Bench {
    /// Where the inputs are made and kept; they take about 6 GB
    folder: PathBuf,
    /// What to measure [default: everything]
    #[arg(value_parser = CASES.map(|(name, _)| name))]
    cases: Vec<String>,
    /// Do not time perf
    #[arg(long)]
    alone: bool,
    /// How often each case is measured; the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The binary to measure
    #[arg(long, default_value = env!("CARGO_BIN_EXE_jittui"))]
    jittui: PathBuf,
    /// Another build of jittui, which takes turns with it in every case
    #[arg(long)]
    earlier: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

impl Bench {
    /// Measures a case and prints its rows. The builds take turns, since a machine's speed drifts.
    fn run(&self, name: &str, case: Case) -> anyhow::Result<()> {
        let earlier =
            self.earlier.clone().map(|jittui| Self { jittui, alone: true, ..self.clone() });
        let mut rounds = Vec::new();
        let mut earlier_rounds = Vec::new();
        for _ in 0..if SINGLE_ROUND.contains(&name) { 1 } else { self.rounds } {
            rounds.push(case(self)?);
            match earlier.as_ref().map(case).transpose() {
                Ok(rows) => earlier_rounds.extend(rows),
                Err(error) => eprintln!("the earlier build fails {name}: {error:#}"),
            }
        }
        table::print(&rounds, &earlier_rounds);
        Ok(())
    }

    /// Returns the folder of the input `name`. Calls `make` to fill it, unless an earlier run did
    /// that.
    fn input(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<PathBuf> {
        let folder = self.folder.join(name);
        let done = folder.join("complete");
        if !done.exists() {
            eprintln!("making {}", folder.display());
            fs::create_dir_all(&folder)?;
            make(&folder).with_context(|| format!("cannot make {}", folder.display()))?;
            fs::write(done, "")?;
        }
        Ok(folder)
    }
}

fn main() -> anyhow::Result<()> {
    // `cargo test --all-targets` runs this too, and passes no `--bench`.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let mut bench = Bench::parse();
    ensure!(cfg!(target_arch = "x86_64"), "the workloads generate x86-64 code");
    bench.folder = std::path::absolute(&bench.folder)?;
    bench.jittui = std::path::absolute(&bench.jittui)?;
    bench.earlier = bench.earlier.map(std::path::absolute).transpose()?;
    table::print_titles();
    for (name, case) in CASES {
        if bench.cases.is_empty() || bench.cases.iter().any(|chosen| chosen == name) {
            bench.run(name, case).context(name)?;
        }
    }
    Ok(())
}
