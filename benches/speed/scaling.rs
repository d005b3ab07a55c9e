//! What ten times as much of one thing costs a report with total times.

use crate::synthetic::{self, Dimensions, PACKAGE};
use crate::{Bench, table};

const USUAL: Dimensions =
    Dimensions { samples: 400_000, functions: 10_000, depth: 10, processes: 10 };

pub fn samples(bench: &Bench) -> anyhow::Result<()> {
    compare(bench, "samples", Dimensions { samples: 10 * USUAL.samples, ..USUAL })
}

pub fn functions(bench: &Bench) -> anyhow::Result<()> {
    compare(bench, "functions", Dimensions { functions: 10 * USUAL.functions, ..USUAL })
}

pub fn depth(bench: &Bench) -> anyhow::Result<()> {
    compare(bench, "stack depth", Dimensions { depth: 10 * USUAL.depth, ..USUAL })
}

pub fn processes(bench: &Bench) -> anyhow::Result<()> {
    compare(bench, "processes", Dimensions { processes: 10 * USUAL.processes, ..USUAL })
}

fn compare(bench: &Bench, what: &str, bigger: Dimensions) -> anyhow::Result<()> {
    let run = |dimensions| {
        let folder = synthetic::recording(bench, dimensions)?;
        anyhow::Ok(bench.jittui(&folder, "report --stdio --children", PACKAGE))
    };
    let costs = bench.measure(vec![run(USUAL)?, run(bigger)?])?;
    let (small, big) = (costs[0], costs[1]);
    table::growth(&format!("Ten times the {what}"), small.time, big.time, 12.0);
    table::growth("… peak RSS", small.memory, big.memory, 10.0);
    Ok(())
}
