//! What `jittui record` and `jittui top` both do before perf starts.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use super::options::Options;
use super::process::{self, find_program};
use super::runtime::{self, Additions, Invocation};

pub struct Launch {
    pub options: Options,
    pub additions: Additions,
    /// The folder for all that is captured. It is held open, since the runtimes may reach it through /proc.
    _folder: File,
}

/// Checks that perf, the command and the processes of `-p` exist.
pub fn check(options: &Options) -> anyhow::Result<()> {
    ensure!(
        find_program("perf".as_ref()).is_some(),
        "perf is not installed, or not in PATH; install linux-perf (Debian), \
         linux-tools-$(uname -r) (Ubuntu) or perf (Fedora, Arch, openSUSE)"
    );
    options.command.first().map_or(Ok(()), |program| check_program(program))?;
    for &pid in &options.attached {
        ensure!(process::process_of(pid).is_some(), "there is no process {}", pid.0);
    }
    Ok(())
}

impl Launch {
    /// `folder` is an absolute path.
    pub fn prepare(options: Options, folder: &Path) -> io::Result<Self> {
        let open = File::open(folder)?;
        let mut additions = Additions::default();
        if !options.adds_nothing && options.records_command() {
            // A space, a comma or a colon would split the path in a list such as `LD_PRELOAD`.
            let folder = match folder.to_str().is_some_and(runtime::needs_no_quotes) {
                true => folder.into(),
                false => {
                    PathBuf::from(format!("/proc/{}/fd/{}", process::own().0, open.as_raw_fd()))
                }
            };
            let environment = &|name: &str| env::var_os(name);
            additions =
                Additions::new(&Invocation { options: &options, folder: &folder, environment })?;
        }
        Ok(Self { options, additions, _folder: open })
    }

    /// Builds the `perf record` command from jittui's flags (`ours`), the user's flags and the
    /// user's command.
    pub fn perf(&self, ours: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let Self { options, additions, .. } = self;
        // Started by its full path, perf would put its own folder first in the command's PATH.
        let mut perf = Command::new("perf");
        perf.arg("record").envs(additions.environment());
        if !options.has_clock {
            perf.args(["-k", "1"]);
        }
        perf.args(ours).args(&options.perf);
        if !options.command.is_empty() {
            perf.arg("--").args(additions.applied_to(&options.command));
        }
        perf
    }
}

/// Whether perf has `--control=fifo:`, as it has from 5.10 on.
pub fn perf_has_control_fifo() -> bool {
    let help = Command::new("perf").args(["record", "-h", "control"]).stdin(Stdio::null()).output();
    let text = help.map(|it| [it.stdout, it.stderr].concat()).unwrap_or_default();
    String::from_utf8_lossy(&text).contains("fifo:")
}

/// Checks that the program and its interpreter exist. perf's own message would blame the program for a
/// missing interpreter.
fn check_program(program: &OsStr) -> anyhow::Result<()> {
    let name = program.display();
    let path = find_program(program)
        .with_context(|| format!("cannot run {name}: no such program, or it is not executable"))?;
    let mut head = Vec::new();
    _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut head));
    let line = head.strip_prefix(b"#!").and_then(|rest| rest.split(|&it| it == b'\n').next());
    let mut words = line.unwrap_or_default().split(|it| b" \t".contains(it));
    let Some(interpreter) = words.find(|word| !word.is_empty()) else { return Ok(()) };
    let interpreter = Path::new(OsStr::from_bytes(interpreter));
    ensure!(
        find_program(Path::new(".").join(interpreter).as_os_str()).is_some(),
        "cannot run {name}: there is no interpreter {interpreter:?}; correct its first line"
    );
    Ok(())
}
