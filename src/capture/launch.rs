//! What `jittui record` and `jittui top` both do before perf starts.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, anyhow, ensure};

use super::options::Options;
use super::process::{self, find_program};
use super::runtime::{Additions, Invocation};
use super::scratch::Scratch;

pub struct Launch {
    pub options: Options,
    pub additions: Additions,
    /// Whatever is captured goes here.
    pub scratch: Scratch,
}

impl Launch {
    /// The scratch folder is made in `folder`. `remedy` says how to choose another.
    pub fn prepare(options: Options, folder: &Path, remedy: &str) -> anyhow::Result<Self> {
        ensure!(
            find_program("perf".as_ref()).is_some(),
            "perf is not installed, or not in PATH; install linux-perf (Debian), \
             linux-tools-$(uname -r) (Ubuntu) or perf (Fedora, Arch, openSUSE)"
        );
        options.command.first().map_or(Ok(()), |program| check_program(program))?;
        for &pid in &options.attached {
            ensure!(process::process_of(pid).is_some(), "there is no process {}", pid.0);
        }
        let cannot_write = |error: std::io::Error| {
            anyhow!("cannot write to {}: {}; {remedy}", folder.display(), error.kind())
        };
        let scratch = Scratch::new_in(folder).map_err(cannot_write)?;
        let additions = if options.adds_nothing || !options.records_command() {
            Additions::default()
        } else {
            let environment = &|name: &str| env::var_os(name);
            Additions::new(&Invocation { options: &options, folder: scratch.path(), environment })
                .map_err(cannot_write)?
        };
        Ok(Self { options, additions, scratch })
    }

    /// `perf record` with `ours`, the user's options and the command.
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

/// Whether perf can be prompted through a named pipe, as it can from 5.10 on.
pub fn perf_takes_prompts() -> bool {
    let help = Command::new("perf").args(["record", "-h", "control"]).stdin(Stdio::null()).output();
    let text = help.map(|it| [it.stdout, it.stderr].concat()).unwrap_or_default();
    String::from_utf8_lossy(&text).contains("fifo:")
}

/// perf's own message would blame the program for its missing interpreter.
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
