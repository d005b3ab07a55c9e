//! The log that a JVM writes with `--jit-log`, or because the user asked for it.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, symlink};
use std::path::{Path, PathBuf};

use crate::code::jit::JitKind;
use crate::model::Pid;

/// This many bytes at the end of a log are searched for a fatal error.
const LOG_END: u64 = 16 << 10;

/// The fatal errors in the JVM logs in `folder`. Without the log, the JVMs would have printed them.
pub fn jvm_errors(folder: &Path) -> Vec<String> {
    const OPENINGS: [&str; 2] = ["Error occurred during initialization", "Terminating due to"];
    let of_log = |path: PathBuf| {
        let is_ours = path.file_name()?.to_str()?.starts_with("hotspot-pid");
        let log = if is_ours { File::open(path).ok()? } else { return None };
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

/// Makes a link in `folder` to the log of the JVM `pid`, if the user has sent that elsewhere.
pub fn link_users_log(pid: Pid, folder: &Path) {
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
}
