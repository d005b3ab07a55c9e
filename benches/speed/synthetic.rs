//! Recordings that are written directly, so that one of their dimensions can be varied alone.

use std::fs;
use std::path::PathBuf;

use crate::Bench;
use crate::support::{Dump, Perf, Sample};

const FIRST_PID: u32 = 4_000_000;
const CODE: u64 = 0x7f00_0000_0000;
const FUNCTION_SIZE: u64 = 64;
const SAMPLE_INTERVAL: u64 = 25_000;
/// How many samples in a row a process gets.
const TIME_SLICE: u64 = 40;

/// Every function has this in its name.
pub const PACKAGE: &str = "org.example";
pub const LONG_FUNCTION: &str = "long_function";

/// A JIT that compiles its functions and then forks. Samples are spread evenly over processes and
/// functions, and each function has one chain of callers, which share their outer frames.
#[derive(Clone, Copy)]
pub struct Dimensions {
    pub samples: u64,
    pub functions: u64,
    pub depth: u64,
    pub processes: u32,
}

pub const MANY_SAMPLES: Dimensions =
    Dimensions { samples: 20_000_000, functions: 50_000, depth: 6, processes: 4 };

pub fn recording(bench: &Bench, dimensions: Dimensions) -> anyhow::Result<PathBuf> {
    let Dimensions { samples, functions, depth, processes } = dimensions;
    bench.input(&format!("synthetic-{samples}-{functions}-{depth}-{processes}"), |folder| {
        let address = |function: u64| CODE + function * FUNCTION_SIZE;
        let mut random = fastrand::Rng::with_seed(1);
        let (mut perf, mut dump) = jit(functions * FUNCTION_SIZE);
        for function in 0..functions {
            let code = [0x90; FUNCTION_SIZE as usize];
            dump.load(1, address(function), &method_name(function, &mut random), &code);
        }
        for child in FIRST_PID + 1..FIRST_PID + processes {
            perf.fork(2, [FIRST_PID; 2], [child; 2]);
        }
        for index in 0..samples {
            let function = if index < functions { index } else { random.u64(..functions) };
            let caller = |level: u64| address((function >> level.min(63)) + level) + 32;
            let callers: Vec<_> =
                (1..=depth).map(caller).map(|at| at.min(address(functions) - 1)).collect();
            let pid = FIRST_PID + (index / TIME_SLICE) as u32 % processes;
            let ip = address(function) + 8 * random.u64(..FUNCTION_SIZE / 8);
            perf.sample(Sample::at(3 + index * SAMPLE_INTERVAL, pid, ip).called_from(&callers));
        }
        write(folder, &perf, &dump)
    })
}

/// Samples all over one function of 100,000 instructions, a fifth of them branches. Each `seed`
/// gives other jumps and constants.
pub fn long_function(bench: &Bench, seed: u64) -> anyhow::Result<PathBuf> {
    const BLOCKS: i32 = 20_000;
    const SAMPLES: u64 = 200_000;
    /// `imul`, `rol`, `xor`, `dec`, and a `jnz` that lacks its distance.
    const BLOCK: &[u8] = b"\x48\x6b\xff\x21\x48\xc1\xc7\x05\x48\x31\xcf\xff\xc9\x0f\x85";
    const BLOCK_SIZE: i32 = BLOCK.len() as i32 + 4;
    bench.input(&format!("long-function-{seed}"), |folder| {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut code = Vec::new();
        for next in 1..=BLOCKS {
            let reach = if random.u8(..100) == 0 { BLOCKS } else { 12 };
            let target = (next + random.i32(-reach / 4..=reach)).clamp(0, BLOCKS);
            code.extend(BLOCK.iter().chain(&((target - next) * BLOCK_SIZE).to_le_bytes()));
            code[(next - 1) as usize * BLOCK_SIZE as usize + 3] = random.u8(2..100);
        }
        code.push(0xc3);
        let (mut perf, mut dump) = jit(code.len() as u64);
        dump.load(1, CODE, LONG_FUNCTION, &code);
        for index in 0..SAMPLES {
            let offset = (random.f64().powi(4) * f64::from(BLOCKS)) as i32 * BLOCK_SIZE;
            perf.hit(3 + index * SAMPLE_INTERVAL, FIRST_PID, CODE + offset as u64);
        }
        write(folder, &perf, &dump)
    })
}

/// A function of the largest size that is decoded, with an instruction in each byte.
pub fn largest_function(bench: &Bench) -> anyhow::Result<PathBuf> {
    bench.input("largest-function", |folder| {
        const PUSH: u8 = 0x50;
        let code = vec![PUSH; 4 << 20];
        let (mut perf, mut dump) = jit(code.len() as u64);
        dump.load(1, CODE, LONG_FUNCTION, &code);
        write(folder, perf.hit(3, FIRST_PID, CODE), &dump)
    })
}

/// A process that has `size` bytes for code, and has announced its dump.
fn jit(size: u64) -> (Perf, Dump) {
    let mut perf = Perf::default();
    perf.exec(0, FIRST_PID, "jit").mmap(0, FIRST_PID, CODE, size, "//anon");
    perf.mmap(0, FIRST_PID, 0x1000, 0x1000, &format!("/jit-{FIRST_PID}.dump"));
    (perf, Dump::new(FIRST_PID))
}

fn write(folder: &std::path::Path, perf: &Perf, dump: &Dump) -> anyhow::Result<()> {
    fs::write(folder.join("perf.data"), perf.file())?;
    Ok(fs::write(folder.join(format!("jit-{FIRST_PID}.dump")), dump.file())?)
}

/// Makes a name such as `org.example.cache.BufferParser12.readIndex(int)`.
fn method_name(number: u64, random: &mut fastrand::Rng) -> String {
    const NOUNS: [&str; 8] =
        ["Buffer", "Parser", "Index", "Stream", "Request", "Handler", "Cache", "Session"];
    const VERBS: [&str; 6] = ["read", "write", "find", "update", "flush", "visit"];
    let [package, first, second, object] = [(); 4].map(|()| NOUNS[random.usize(..NOUNS.len())]);
    let package = package.to_lowercase();
    let verb = VERBS[random.usize(..VERBS.len())];
    format!("{PACKAGE}.{package}.{first}{second}{number}.{verb}{object}(int)")
}
