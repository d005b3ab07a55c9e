//! Compiles the collector for VTune's JIT API into a shared library, which the program embeds:
//! `cargo install` installs nothing but executables.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const SOURCES: [&str; 3] =
    ["src/capture/collector_crate.rs", "src/capture/collector.rs", "src/capture/records.rs"];

fn main() {
    for source in SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }
    let from_cargo = |name| env::var_os(name).expect("cargo sets it for build scripts");
    if from_cargo("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    let library = PathBuf::from(from_cargo("OUT_DIR")).join("collector.so");
    let mut rustc = Command::new(from_cargo("RUSTC"));
    rustc.args([
        SOURCES[0],
        "--crate-type=cdylib",
        "--crate-name=jittui_collector",
        "--edition=2024",
    ]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Clto", "-Cstrip=symbols"]);
    rustc.arg("--target").arg(from_cargo("TARGET")).arg("-o").arg(&library);
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    // A target that only links statically has no shared libraries. All else works without this one.
    if !rustc.status().is_ok_and(|status| status.success()) || !library.exists() {
        println!("cargo::warning=building without the collector for VTune's JIT API");
        fs::write(&library, []).expect("OUT_DIR is writable");
    }
}
