//! What a JVM needs besides its switches: a log, and to be asked for its perf map.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::capture::process::{self, find_program};
use crate::code::jit::JitKind;
use crate::model::{Diagnostic, Pid};

/// The first JDK that prints code without hsdis and can write a perf map.
const FIRST_SELF_SUFFICIENT_JDK: u32 = 17;
/// jcmd itself gives up on a JVM that does not answer after ten seconds.
const LONGEST_REQUEST: Duration = Duration::from_secs(15);
/// So many bytes at the end of a log hold the reason why a JVM gave up.
const LOG_END: u64 = 16 << 10;

/// The log has each method's code, with its comments and its time. The map adds the interpreter
/// and the stubs.
pub(super) fn log_flags(java: &OsStr, folder: &Path) -> Vec<OsString> {
    let flags: &[&str] = if jdk_version(java).is_none_or(|it| it >= FIRST_SELF_SUFFICIENT_JDK) {
        // The last one keeps a warning about the missing hsdis out of the program's output.
        &["-XX:+LogVMOutput", "-XX:+DumpPerfMapAtExit", "-Xlog:os=off"]
    } else {
        &["-XX:+LogCompilation"]
    };
    let mut log = OsString::from("-XX:LogFile=");
    log.push(folder.join("hotspot-%p.log"));
    flags.iter().map(Into::into).chain([log]).collect()
}

/// From the `release` file at the top of the JDK. Java 8 calls itself 1.8.
fn jdk_version(java: &OsStr) -> Option<u32> {
    let java = find_program(java)?.canonicalize().ok()?;
    let mut homes = java.ancestors().skip(2).take(2);
    let release = homes.find_map(|home| fs::read_to_string(home.join("release")).ok())?;
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Why the JVMs whose logs are in `folder` gave up, as they would have printed it without the log.
pub fn last_words(folder: &Path) -> Vec<String> {
    const OPENINGS: [&str; 2] = ["Error occurred during initialization", "Terminating due to"];
    let of_log = |path: PathBuf| {
        let is_ours = path.file_name()?.to_str()?.starts_with("hotspot-pid");
        let log = File::open(path).ok().filter(|_| is_ours)?;
        let length = log.metadata().ok()?.len();
        let mut end = vec![0; length.min(LOG_END) as usize];
        log.read_exact_at(&mut end, length.saturating_sub(LOG_END)).ok()?;
        let end = String::from_utf8_lossy(&end);
        let lines = end.lines().skip_while(|line| !OPENINGS.iter().any(|it| line.starts_with(it)));
        let words = Vec::from_iter(lines.take_while(|line| !line.starts_with('<'))).join("\n");
        Some(quick_xml::escape::unescape(&words).ok()?.into_owned()).filter(|it| !it.is_empty())
    };
    let logs = fs::read_dir(folder).into_iter().flatten().flatten();
    logs.filter_map(|entry| of_log(entry.path())).collect()
}

/// A running JVM.
pub struct Jvm {
    pid: Pid,
    /// The jcmd that is asking it, and since when.
    request: Option<(Child, Instant)>,
    has_failed: bool,
}

impl Jvm {
    /// If `pid` is one. Its log, wherever the user has sent it, gets a link in `folder`.
    pub fn find(pid: Pid, folder: &Path) -> Option<Self> {
        process::maps(pid).contains("/libjvm.so").then_some(())?;
        let files = fs::read_dir(format!("/proc/{}/fd", pid.0)).into_iter().flatten().flatten();
        let is_log = |path: &PathBuf| {
            let mut head = Vec::new();
            let file = crate::files::open_regular(path);
            file.and_then(|file| file.take(256).read_to_end(&mut head)).is_ok()
                && JitKind::of(&head) == Some(JitKind::HotSpotLog)
        };
        let log = files.map(|entry| entry.path()).find(is_log).and_then(|it| it.read_link().ok());
        if let Some(log) = log.filter(|log| log.parent() != folder.canonicalize().ok().as_deref()) {
            _ = symlink(log, folder.join(format!("hotspot-{}.log", pid.0)));
        }
        Some(Self { pid, request: None, has_failed: false })
    }

    /// Starts to ask it for a perf map of the code that it has now.
    pub fn ask(&mut self) {
        // jcmd knocks with SIGQUIT, which ends a JVM that is not ready for it.
        if self.is_being_asked() || !process::catches(self.pid, Signal::SIGQUIT) {
            return;
        }
        let program = fs::read_link(format!("/proc/{}/exe", self.pid.0)).ok();
        let its_own = program.map(|it| it.with_file_name("jcmd")).filter(|it| it.is_file());
        // The program's folder may be anyone's, so its jcmd is run only for our own JVM.
        let is_ours = process::user(self.pid) == process::user(process::own());
        let mut jcmd = Command::new(its_own.filter(|_| is_ours).unwrap_or("jcmd".into()));
        jcmd.args(["-J-XX:TieredStopAtLevel=1", &self.pid.0.to_string(), "Compiler.perfmap"]);
        let child = jcmd.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.has_failed = child.is_err();
        self.request = child.ok().map(|child| (child, Instant::now()));
    }

    pub fn is_being_asked(&mut self) -> bool {
        let Some((child, since)) = &mut self.request else { return false };
        let status = child.try_wait().ok().flatten();
        if status.is_none() && since.elapsed() < LONGEST_REQUEST {
            return true;
        }
        self.has_failed = status.is_none_or(|status| !status.success());
        self.give_up();
        false
    }

    pub fn wait(&mut self) {
        while self.is_being_asked() {
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn give_up(&mut self) {
        if let Some((mut child, _)) = self.request.take() {
            _ = child.kill().and_then(|()| child.wait());
        }
    }

    pub fn shortfall(&self) -> Option<Diagnostic> {
        self.has_failed.then(|| {
            let pid = self.pid.0;
            Diagnostic::new(format!("`jcmd {pid} Compiler.perfmap` failed, so methods lack names"))
                .with_remedy(
                    "it needs jcmd in PATH, and a JVM of 17 or later that allows attaching",
                )
        })
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        self.give_up();
    }
}
