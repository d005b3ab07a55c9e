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
    // It is loaded into other programs, which have glibc also where this one is static.
    let own = from_cargo("TARGET").display().to_string();
    let target = own.replace("-musl", "-gnu");
    rustc.args(["--target", &target, "-o"]).arg(&library);
    if let Some(linker) = env::var("RUSTC_LINKER").ok().filter(|_| target == own) {
        rustc.arg(format!("-Clinker={linker}"));
    }
    // That takes the target's installed standard library. All else works without the collector.
    if !rustc.status().is_ok_and(|status| status.success()) || !library.exists() {
        println!("cargo::warning=building without the collector for VTune's JIT API");
        fs::write(&library, []).expect("OUT_DIR is writable");
    }
}
