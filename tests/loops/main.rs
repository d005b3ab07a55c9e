//! `jittui loops`, and what an annotation says of its loops.

#[path = "../support/mod.rs"]
pub mod support;

mod list;
mod model;

use std::path::Path;

use serde_json::Value;
use support::{Dump, Event, Folder, Perf};

const KNOWN: &str = "tests/data/loops";
const CODE: u64 = 0x7f00_0000_1000;

/// The output and the warnings for tests/data/loops, with `path` as PATH.
#[track_caller]
fn run(line: &str, path: impl AsRef<std::ffi::OsStr>) -> (String, String) {
    let mut command = support::jittui(Path::new(KNOWN));
    let output = command.args(line.split(' ')).env("PATH", path).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success(), "{line}: {err}");
    (out, err)
}

fn json(line: &str, path: impl AsRef<std::ffi::OsStr>) -> Value {
    serde_json::from_str(&run(&format!("{line} --json"), path).0).unwrap()
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

#[track_caller]
fn named<'a>(list: &'a Value, symbol: &str) -> &'a Value {
    items(list).iter().find(|item| item["symbol"] == symbol).unwrap()
}

/// The rows of a file in [`KNOWN`], each as its cells by title.
fn table(name: &str) -> Vec<std::collections::HashMap<String, String>> {
    let text = std::fs::read_to_string(Path::new(KNOWN).join(name)).unwrap();
    let mut rows = text.lines().map(|line| line.split('\t').map(String::from));
    let titles = rows.next().unwrap();
    rows.map(|row| titles.clone().zip(row).collect()).collect()
}

/// A recording of a JIT whose code lies at [`CODE`].
fn jit(events: &[Event]) -> Perf {
    let mut perf = Perf::new("x86_64", support::Endian::Little, events);
    perf.exec(1, 7, "jit").mmap(2, 7, CODE, 0x10_0000, "//anon");
    perf
}

/// A recording of one function called `f`. `samples` has pairs of an offset and a count.
fn sampled(bytes: &[u8], samples: &[(u64, usize)]) -> Folder {
    sampled_by("cycles", bytes, samples)
}

fn sampled_by(event: &'static str, bytes: &[u8], samples: &[(u64, usize)]) -> Folder {
    let mut perf = jit(&[Event::named(event)]);
    for &(offset, count) in samples {
        (0..count).for_each(|_| _ = perf.hit(10, 7, CODE + offset));
    }
    Folder::with(perf.file()).and("jit-7.dump", Dump::new(7).load(3, CODE, "f", bytes).file())
}
