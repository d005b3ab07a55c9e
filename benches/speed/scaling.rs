//! How the cost of `report --children` grows with ten times the samples, functions, stack depth or
//! processes.

use crate::synthetic::{self, Dimensions, PACKAGE};
use crate::{Bench, Rows, table};

const USUAL: Dimensions =
    Dimensions { samples: 400_000, functions: 10_000, depth: 10, processes: 10 };

pub fn samples(bench: &Bench) -> Rows {
    let big = Dimensions { samples: 10 * USUAL.samples, ..USUAL };
    compare(bench, "Ten times the samples", USUAL, big)
}

pub fn functions(bench: &Bench) -> Rows {
    let big = Dimensions { functions: 10 * USUAL.functions, ..USUAL };
    compare(bench, "Ten times the functions", USUAL, big)
}

pub fn depth(bench: &Bench) -> Rows {
    let big = Dimensions { depth: 10 * USUAL.depth, ..USUAL };
    compare(bench, "Ten times the stack depth", USUAL, big)
}

pub fn processes(bench: &Bench) -> Rows {
    let big = Dimensions { processes: 10 * USUAL.processes, ..USUAL };
    compare(bench, "Ten times the processes", USUAL, big)
}

pub fn compare(bench: &Bench, work: &str, small: Dimensions, big: Dimensions) -> Rows {
    let cost = |dimensions| {
        bench.jittui(
            &synthetic::recording(bench, dimensions)?,
            "report --stdio --children",
            PACKAGE,
        )
    };
    let small = cost(small)?;
    let big = cost(big)?;
    Ok(vec![
        table::growth(work, small.time, big.time, 12.0),
        table::growth("… peak RSS", small.memory, big.memory, 10.0),
    ])
}
