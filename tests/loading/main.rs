//! Tests of loading, on inputs that are built in code. Each has one difficulty, and checks the
//! right answer.

#[path = "../support/mod.rs"]
pub mod support;

mod batches;
mod chains;
mod compilations;
mod containers;
mod events;
mod identity;
mod inputs;
mod jit;
mod mappings;
mod processes;

use support::{Elf, Folder, Perf};

const PID: u32 = 4242;

/// Memory for generated code.
const HEAP: u64 = 0x7f00_0000_0000;

/// Where [`app`] is mapped, and where its functions then lie.
const APP: u64 = 0x5500_0000_0000;
const MAIN: u64 = APP + 0x100;
const MIDDLE: u64 = APP + 0x200;
const LEAF: u64 = APP + 0x300;

fn app() -> Elf {
    Elf::with(&["main", "middle", "leaf"])
}

/// Starts the process [`PID`], with the program and the heap mapped.
fn started(mut perf: Perf) -> Perf {
    perf.exec(1, PID, "app")
        .mmap(2, PID, APP, 0x1000, "/opt/demo/app")
        .mmap(3, PID, HEAP, 0x10_0000, "//anon");
    perf
}

/// A folder with `recording` and the program.
fn with_app(recording: impl AsRef<[u8]>) -> Folder {
    Folder::with(recording).and("app", app().file())
}
