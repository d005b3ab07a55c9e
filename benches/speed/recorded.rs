//! Real recordings, which perf makes of the programs in `workloads/`.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use crate::Bench;
use crate::process::{command, run};

const JIT: &str = include_str!("workloads/jit.c");
const NATIVE: &str = include_str!("workloads/native.c");

/// The hottest function of each workload.
pub const HOT_JIT: &str = "big_fn_00000";
pub const HOT_NATIVE: &str = "native_mix";

/// 40,000 samples a second, if `kernel.perf_event_max_sample_rate` allows that.
const DENSE: &str = "-c 25000";

/// Over 2 million samples with call chains, in 50,000 JIT functions.
pub fn big(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("big", |folder| jit(folder, "58000 50000 167"))
}

/// 400,000 samples in 10,000 JIT functions, with stacks of up to 90 frames.
pub fn deep(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("deep", |folder| jit(folder, "10000 10000 920"))
}

/// A million samples without call chains.
pub fn native(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("native", |folder| record(folder, NATIVE, "", DENSE, "26000"))
}

/// 400,000 samples with call chains.
pub fn zstd(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("zstd", |folder| record(folder, NATIVE, "", &format!("{DENSE} -g -z"), "10000"))
}

/// 20,000 samples, each with a dump of the stack.
pub fn dwarf(bench: &Bench) -> anyhow::Result<PathBuf> {
    let options = "-c 250000 --call-graph dwarf";
    bench.input("dwarf", |folder| record(folder, NATIVE, "-fomit-frame-pointer", options, "5000"))
}

/// 2,000 samples with call chains.
pub fn small(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("small", |folder| record(folder, NATIVE, "", "-c 250000 -g", "500"))
}

/// 2,000 samples with call chains, of a binary of over 100 MB, most of it debug information and
/// symbols.
pub fn huge_binary(bench: &Bench) -> anyhow::Result<PathBuf> {
    const FUNCTIONS: usize = 2000;
    const SIZE: u64 = 100_000_000;
    bench.input("huge-binary", |folder| {
        let mut source = String::new();
        for n in 0..FUNCTIONS {
            writeln!(source, "struct state_{n} {{ long count, sum, least, most; }};")?;
            writeln!(source, "static void ballast_{n}(struct state_{n} *s, long value) {{")?;
            writeln!(source, "s->count++; s->sum += value * {n};")?;
            writeln!(source, "if (value < s->least) s->least = value;")?;
            writeln!(source, "if (value > s->most) s->most = value; }}")?;
        }
        fs::write(folder.join("ballast.c"), source)?;
        run(&mut command("cc", folder, "-g -c ballast.c"))?;
        run(&mut command("cc", folder, "-shared -nostdlib -o ballast.so ballast.o"))?;
        // Strings are merged, so a copy adds less than the first one takes.
        let copies = SIZE * 3 / 2 / fs::metadata(folder.join("ballast.so"))?.len();
        record(folder, NATIVE, &"ballast.o ".repeat(copies as usize), "-c 250000 -g", "500")
    })
}

/// Records the JIT workload. Also writes `injected.data`, without which perf cannot name JIT code.
fn jit(folder: &Path, arguments: &str) -> anyhow::Result<()> {
    record(folder, JIT, "", &format!("{DENSE} -g -k 1"), arguments)?;
    // `perf inject` writes a file for each function beside the dump, and the raw recording is
    // measured without those around.
    let raw = folder.join("raw");
    fs::create_dir_all(&raw)?;
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if name == "perf.data" || name.as_encoded_bytes().ends_with(b".dump") {
            let _ = fs::remove_file(raw.join(&name));
            fs::hard_link(folder.join(&name), raw.join(&name))?;
        }
    }
    run(&mut command("perf", folder, "inject -j -i perf.data -o injected.data"))
}

fn record(
    folder: &Path,
    source: &str,
    compiler_options: &str,
    perf_options: &str,
    arguments: &str,
) -> anyhow::Result<()> {
    fs::write(folder.join("workload.c"), source)?;
    let frames = "-fno-omit-frame-pointer -mno-omit-leaf-frame-pointer";
    let compile = format!("-O2 -g {frames} -o workload workload.c {compiler_options}");
    run(&mut command("cc", folder, &compile))?;
    let always = "record -e cpu-clock:u -m 8M --no-buildid-cache -o perf.data";
    run(&mut command("perf", folder, &format!("{always} {perf_options} ./workload {arguments}")))
}
