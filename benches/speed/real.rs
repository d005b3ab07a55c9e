//! Every command on recordings of real programs, which have huge symbol tables and few samples for
//! each function. Where perf has no such command, the comparison is with its plain report.

use std::fs;
use std::process::Command;

use anyhow::Context;

use crate::against_perf::{Targets, rows};
use crate::process::{command, run};
use crate::{Bench, Rows, interaction};

const PLAIN: &str = "report --stdio --no-children -g none --no-inline";
const CHILDREN: &str = "report --stdio --children -g none --no-inline";

/// The work, jittui's arguments, perf's if they are not [`PLAIN`], and how many times as long perf
/// should take.
const COMMANDS: [(&str, &str, Option<&str>, f64); 10] = [
    ("self time", "report --stdio", None, 16.0),
    ("total time", CHILDREN, Some(CHILDREN), 10.0),
    ("script", "script --no-inline", Some("script --no-inline"), 10.0),
    ("one function", "annotate --stdio", None, 16.0),
    ("lines", "report --stdio --sort srcline", None, 10.0),
    ("diff", "diff perf.data perf.data --stdio", None, 8.0),
    ("all loops", "loops --json", None, 2.0),
    ("loops with the model", "loops --stdio --model", None, 1.0),
    ("the page", "report --html -", None, 2.5),
    ("a small archive", "archive --small -o small.tar.zst", None, 1.0),
];

pub fn rustc(bench: &Bench) -> Rows {
    // rustup's proxy would look for its toolchains in the home directory of the benchmark.
    let sysroot =
        Command::new("rustc").args(["--print", "sysroot"]).output().context("no rustc")?;
    let sysroot = String::from_utf8(sysroot.stdout)?;
    let record = format!("-F 10000 -g {}/bin/rustc -O --crate-type lib in.rs", sysroot.trim());
    let function = |n: usize| {
        format!(
            "pub fn f{n}(v: &[u{}]) -> String {{ let mut m = std::collections::BTreeMap::new(); \
             for x in v {{ m.entry([*x; {}]).or_insert_with(std::collections::VecDeque::new).push_back(x) }} \
             format!(\"{{m:?}}\") }}\n",
            8 << (n % 4),
            n + 1
        )
    };
    measure(bench, "rustc", "in.rs", &String::from_iter((0..12).map(function)), &record)
}

pub fn gcc(bench: &Bench) -> Rows {
    let source =
        "#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(s)); }\n";
    measure(bench, "g++", "in.cc", source, "-F 10000 -g g++ -O2 -c in.cc")
}

pub fn node(bench: &Bench) -> Rows {
    let record = "-F 4000 --call-graph dwarf,16384 node --perf-basic-prof in.js";
    measure(bench, "node", "in.js", include_str!("workloads/node.js"), record)
}

/// Writes `source` to `file`, records with the arguments `record`, and times each command.
fn measure(bench: &Bench, program: &str, file: &str, source: &str, record: &str) -> Rows {
    let folder = bench.input(program, |folder| {
        fs::write(folder.join(file), source)?;
        run(&mut command(
            "perf",
            folder,
            &format!("record -o perf.data -m 32M -e cpu-clock {record}"),
        ))
    })?;
    let plain = bench.perf(&folder, PLAIN, "")?;
    let mut all = Vec::new();
    for (work, own, perfs, target) in COMMANDS {
        let own = bench.jittui(&folder, own, "")?;
        let perf = perfs.map_or(Ok(plain), |arguments| bench.perf(&folder, arguments, ""))?;
        all.extend(rows(&format!("{program}: {work}"), own, perf, Targets::faster(target)));
    }
    all.extend(interaction::screens(bench, program, &folder)?);
    Ok(all)
}
