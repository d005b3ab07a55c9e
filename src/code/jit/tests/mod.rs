mod damage;
mod dumps;
mod logs;
mod maps;

use std::fs;
use std::ops::Deref;
use std::path::Path;

use tempfile::TempDir;

use super::JitFile;
use crate::code::{Content, Lines};

/// A temporary JIT file, which is deleted on drop.
struct Saved(JitFile, TempDir);

impl Deref for Saved {
    type Target = JitFile;

    fn deref(&self) -> &JitFile {
        &self.0
    }
}

fn try_open(name: &str, contents: impl AsRef<[u8]>) -> anyhow::Result<Saved> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join(name), contents)?;
    Ok(Saved(JitFile::open(&folder.path().join(name))?, folder))
}

fn open(contents: impl AsRef<[u8]>) -> Saved {
    try_open("file", contents).unwrap()
}

fn fixture(path: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/recordings").join(path))
        .unwrap()
}

impl Saved {
    /// Each load as `address size name`.
    fn listed(&self) -> Vec<String> {
        let loads = self.loads().iter().enumerate();
        loads
            .map(|(i, load)| format!("{:x} {:x} {}", load.address.0, load.size, self.name(i)))
            .collect()
    }

    fn bytes(&self, load: usize) -> Vec<u8> {
        match self.body(load).unwrap().content {
            Content::Bytes(bytes) => bytes,
            Content::Instructions(_) => panic!("no bytes"),
        }
    }

    /// The diagnostics, without the folder.
    fn complaints(&self) -> String {
        let all: Vec<_> = self.diagnostics.iter().map(ToString::to_string).collect();
        all.join("\n").replace(&format!("{}/", self.1.path().display()), "")
    }
}

/// Each run as `start-end file:line:column`, the innermost frame first.
fn runs(lines: &Lines) -> Vec<String> {
    let runs = lines.runs.iter().map(|run| {
        let frames = run.frames.iter().map(|frame| {
            let column = frame.column.map_or(String::new(), |column| format!(":{column}"));
            format!(" {}:{}{column}", frame.file, frame.line)
        });
        format!("{:x}-{:x}{}", run.start.0, run.end.0, frames.collect::<String>())
    });
    runs.collect()
}

#[test]
fn a_foreign_file_or_a_fifo_is_refused() {
    let error = |result: anyhow::Result<Saved>| format!("{:#}", result.err().unwrap());
    assert!(
        error(try_open("a.txt", "Dear diary,\nadd 1 egg\nand stir.\n"))
            .ends_with("or a log of HotSpot or V8")
    );
    assert!(error(try_open("jit-1.dump", "DTiJ\x01")).ends_with("header is cut off or damaged"));

    let folder = TempDir::new().unwrap();
    let fifo = folder.path().join("perf-1.map");
    nix::unistd::mkfifo(&fifo, nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert!(format!("{:#}", JitFile::open(&fifo).err().unwrap()).contains("not a regular file"));
}

#[test]
fn can_be_shared_between_threads() {
    let file = open("10 4 f\n");
    let name = std::thread::scope(|scope| scope.spawn(|| file.name(0)).join().unwrap());
    assert_eq!(name, "f");
}
