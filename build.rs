//! Compiles the code that runs inside recorded programs. `src/capture/guest/mod.rs` embeds it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const FOLDER: &str = "src/capture/guest";
/// The root of each crate, and its type.
const PARTS: [(&str, &str); 3] =
    [("collector_crate", "cdylib"), ("node_preload", "cdylib"), ("node_launcher", "bin")];

fn main() {
    println!("cargo::rerun-if-changed={FOLDER}");
    let from_cargo = |name| env::var_os(name).expect("cargo sets it for build scripts");
    if from_cargo("CARGO_CFG_TARGET_OS") != "linux" {
        return;
    }
    // The recorded programs have glibc, also where jittui itself is static.
    let own = from_cargo("TARGET").display().to_string();
    let target = own.replace("-musl", "-gnu");
    for (name, crate_type) in PARTS {
        let output = PathBuf::from(from_cargo("OUT_DIR")).join(name);
        let mut rustc = Command::new(from_cargo("RUSTC"));
        rustc.arg(format!("{FOLDER}/{name}.rs")).args(["--crate-type", crate_type]);
        rustc.args(["--edition=2024", "-Copt-level=s", "-Cpanic=abort", "-Cstrip=debuginfo"]);
        rustc.args(["--target", &target, "-o"]).arg(&output);
        if target == own
            && let Ok(linker) = env::var("RUSTC_LINKER")
        {
            rustc.arg(format!("-Clinker={linker}"));
        }
        // That takes the target's installed standard library. All else works without these parts.
        if !rustc.status().is_ok_and(|status| status.success()) || !output.exists() {
            println!("cargo::warning=building without {FOLDER}/{name}.rs, which `record` uses");
            fs::write(&output, []).expect("OUT_DIR is writable");
        }
    }
}
