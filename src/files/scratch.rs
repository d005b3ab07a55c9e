//! A private temporary folder that is removed even if jittui is killed.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// This shell script reads from a pipe that only jittui holds, so it wakes when jittui has ended. It
/// tries twice, since a recorded program may still write a file while perf ends it.
const CLEANUP_SCRIPT: &str =
    r#"read _; command -p rm -rf -- "$1" || { sleep 1; command -p rm -rf -- "$1"; }"#;

#[derive(Debug)]
pub struct Scratch {
    folder: TempDir,
    /// `None` on a system without a shell. The folder is then removed only when this is dropped.
    cleanup: Option<Child>,
}

impl Scratch {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        let folder = super::private_folder(parent)?;
        let mut cleanup = Command::new("/bin/sh");
        cleanup.args(["-c", CLEANUP_SCRIPT, "jittui-janitor"]).arg(folder.path()).process_group(0);
        cleanup.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { cleanup: cleanup.spawn().ok(), folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Drop for Scratch {
    /// Waiting for the script closes its pipe, and it then removes the folder.
    fn drop(&mut self) {
        _ = self.cleanup.as_mut().map(Child::wait);
    }
}
