//! `tools`, the folder with the files that recorded programs load or run. It lasts only for the run.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::table::NODE_V8_VERSIONS;
use crate::capture::guest;

pub const TOOLS: &str = "tools";
pub const COLLECTOR_VARIABLE: &str =
    if cfg!(target_pointer_width = "32") { "INTEL_JIT_PROFILER32" } else { "INTEL_JIT_PROFILER64" };

/// Installs the collector for VTune's JIT API, and returns the variables that make a program use it.
pub fn install_collector(folder: &Path) -> io::Result<Vec<(&'static str, OsString)>> {
    if guest::COLLECTOR.is_empty() {
        return Ok(Vec::new());
    }
    let library = folder.join(TOOLS).join("collector.so");
    fs::write(&library, guest::COLLECTOR)?;
    Ok(vec![(COLLECTOR_VARIABLE, library.into()), ("JITTUI_DUMP_DIR", folder.into())])
}

/// The two names of node's launcher.
pub struct NodeLauncher {
    /// Under this name, the launcher runs the program that its first argument names.
    pub wrapper: PathBuf,
    /// A folder for `PATH`, with the launcher as `node`.
    pub bin: PathBuf,
}

/// `None` if the launcher or its library cannot run here, as on a file system mounted `noexec`.
pub fn install_node_launcher(
    folder: &Path,
    v8_flags: &str,
    any_newer_version: bool,
) -> io::Result<Option<NodeLauncher>> {
    let tools = folder.join(TOOLS);
    let library = tools.join("jittui-node.so");
    fs::write(&library, guest::NODE_PRELOAD)?;
    fs::write(tools.join("preload-path"), library.as_os_str().as_encoded_bytes())?;
    let oldest = NODE_V8_VERSIONS.start();
    let newest = if any_newer_version { u32::MAX } else { *NODE_V8_VERSIONS.end() };
    fs::write(tools.join("node-settings"), format!("{oldest}\n{newest}\n{v8_flags}\n"))?;

    let launcher = NodeLauncher { wrapper: tools.join("launcher"), bin: tools.join("bin") };
    fs::create_dir(&launcher.bin)?;
    for path in [&launcher.wrapper, &launcher.bin.join("node")] {
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o700)
            .open(path)?
            .write_all(guest::NODE_LAUNCHER)?;
    }
    let trial =
        Command::new(&launcher.wrapper).env("LD_PRELOAD", library).stdin(Stdio::null()).output();
    let runs = trial.is_ok_and(|output| output.status.success() && output.stderr.is_empty());
    Ok(runs.then_some(launcher))
}
