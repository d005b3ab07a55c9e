//! What `/proc` says about a running process.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::files::{Inode, JitFileName, is_anonymous, mapping_extent};
use crate::model::Pid;

/// The file that the shell would run for `program`.
pub fn find_program(program: &OsStr) -> Option<PathBuf> {
    let runs = |path: &Path| path.metadata().is_ok_and(|it| it.is_file() && it.mode() & 0o111 != 0);
    if program.as_bytes().contains(&b'/') {
        return runs(program.as_ref()).then(|| program.into());
    }
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| runs(path))
}

pub fn own() -> Pid {
    Pid(std::process::id().cast_signed())
}

fn numbered_in(folder: &str) -> impl Iterator<Item = Pid> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid))
}

pub fn all() -> impl Iterator<Item = Pid> {
    numbered_in("/proc")
}

fn text(pid: Pid, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{}/{name}", pid.0)).unwrap_or_default()).into()
}

/// The last word on a line of `/proc/PID/status`.
fn status_word(pid: Pid, field: &str) -> Option<String> {
    let status = text(pid, "status");
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    line.split_whitespace().next_back().map(Into::into)
}

fn status<T: std::str::FromStr>(pid: Pid, field: &str) -> Option<T> {
    status_word(pid, field)?.parse().ok()
}

pub fn parent(pid: Pid) -> Option<Pid> {
    status(pid, "PPid").map(Pid).filter(|parent| parent.0 > 0)
}

pub fn process_of(thread: Pid) -> Option<Pid> {
    status(thread, "Tgid").map(Pid)
}

/// The user who owns the files that the process makes.
pub fn user(pid: Pid) -> Option<u32> {
    status(pid, "Uid")
}

/// A thread that has exited may keep its entry, without memory.
pub fn has_memory(thread: Pid) -> bool {
    text(thread, "statm").starts_with(|digit| ('1'..='9').contains(&digit))
}

/// A thread of `pid` that has not exited. `likely` is tried first.
pub fn living_thread(pid: Pid, likely: Pid) -> Option<Pid> {
    let others = std::iter::once_with(|| numbered_in(&format!("/proc/{}/task", pid.0))).flatten();
    [likely].into_iter().chain(others).find(|&thread| has_memory(thread))
}

pub fn is_running(pid: Pid) -> bool {
    living_thread(pid, pid).is_some()
}

/// Whether `text` is in the command line or the environment with which `pid` was started.
pub fn was_started_with(pid: Pid, text: &str) -> bool {
    ["cmdline", "environ"].iter().any(|file| self::text(pid, file).contains(text))
}

pub fn is_same_file(open: &fs::File, path: &Path) -> bool {
    open.metadata().ok().as_ref().map(Inode::of) == Inode::at(path)
}

pub fn maps(thread: Pid) -> String {
    text(thread, "maps")
}

#[derive(Clone)]
pub struct ExecutableMapping {
    pub range: Range<u64>,
    pub is_generated: bool,
}

/// The mappings are sorted by address.
pub fn executable_mappings(thread: Pid) -> Vec<ExecutableMapping> {
    maps(thread).lines().filter_map(executable_mapping).collect()
}

fn executable_mapping(line: &str) -> Option<ExecutableMapping> {
    let mut fields = line.splitn(6, ' ');
    let permissions = fields.nth(1).filter(|permissions| permissions.contains('x'))?;
    let (start, size) = mapping_extent(line)?;
    let path = fields.nth(3).unwrap_or_default().trim_start();
    let is_generated = holds_generated_code(path, permissions.contains(['w', 's']));
    Some(ExecutableMapping { range: start..start + size, is_generated })
}

/// Whether an executable mapping is for a JIT's code. Some JITs map a shared file twice, once to
/// write the code and once to run it.
pub fn holds_generated_code(path: &str, is_shared_or_writable: bool) -> bool {
    (is_anonymous(path) || is_shared_or_writable) && !JitFileName::is_dump(path)
}

#[cfg(test)]
mod tests {
    use super::executable_mapping;

    #[test]
    fn generated_code_is_told_by_its_mapping() {
        for (permissions, path, expected) in [
            ("rwxp", "", Some(true)),
            ("r-xs", "/memfd:doublemapper (deleted)", Some(true)),
            ("r-xs", "/dev/shm/my code", Some(true)),
            ("rwxp", "[heap]", Some(true)),
            ("rw-p", "", None),
            ("r-xp", "/usr/lib/libc.so.6", Some(false)),
            ("r-xp", "[vdso]", Some(false)),
        ] {
            let line = format!("7f00-7f10 {permissions} 00000000 00:00 0     {path}");
            assert_eq!(executable_mapping(&line).map(|it| it.is_generated), expected, "{line}");
        }
    }
}
