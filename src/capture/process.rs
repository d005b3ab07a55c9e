//! What `/proc` says about a running process.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use super::MAP_FOLDER;
use crate::files::mapping_extent;
use crate::model::Pid;

/// Neighbouring functions are read in one go, this much at a time.
const WINDOW: usize = 16 << 10;
/// AddressSanitizer makes a good tenth of the address space writable. Heaps are only reserved.
const SMALLEST_SHADOW: u64 = 4 << 40;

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

pub fn all() -> impl Iterator<Item = Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Pid))
}

/// The last number on a line of `/proc/PID/status`.
fn status(pid: Pid, field: &str) -> Option<i32> {
    let status = fs::read(format!("/proc/{}/status", pid.0)).ok()?;
    let status = String::from_utf8_lossy(&status);
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    line.split_whitespace().next_back()?.parse().ok()
}

pub fn parent(pid: Pid) -> Option<Pid> {
    status(pid, "PPid").map(Pid).filter(|parent| parent.0 > 0)
}

pub fn process_of(thread: Pid) -> Option<Pid> {
    status(thread, "Tgid").map(Pid)
}

/// The user who owns the files that the process makes.
pub fn user(pid: Pid) -> Option<u32> {
    status(pid, "Uid").map(i32::cast_unsigned)
}

/// A process that has exited keeps its entry, without memory, until it is waited for.
pub fn has_memory(pid: Pid) -> bool {
    fs::read(format!("/proc/{}/cmdline", pid.0)).is_ok_and(|arguments| !arguments.is_empty())
}

/// Where the process writes its perf map: in its own `/tmp`, under the pid that it knows itself by.
pub fn map_path(pid: Pid) -> PathBuf {
    let name = format!("perf-{}.map", status(pid, "NSpid").unwrap_or(pid.0));
    let its_own = PathBuf::from(format!("/proc/{}/root{MAP_FOLDER}", pid.0));
    // A process whose memory may not be read hides its root too.
    if its_own.exists() {
        its_own.join(name)
    } else {
        format!("{MAP_FOLDER}/perf-{}.map", pid.0).into()
    }
}

/// What a process's mappings give away.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Signs {
    #[default]
    None,
    /// It has executable memory that is not a file's, as only a JIT needs.
    GeneratedCode,
    /// It has mapped a jitdump, as a JIT that writes one does so that perf notes the path.
    Jitdump,
}

fn maps(pid: Pid) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{}/maps", pid.0)).unwrap_or_default()).into()
}

/// LeakSanitizer traces its own process at exit, and fails it if that is traced already.
pub fn checks_leaks(pid: Pid) -> bool {
    maps(pid).lines().any(is_sanitizers)
}

/// A sanitizer that is linked statically shows only by its shadow memory.
fn is_sanitizers(mapping: &str) -> bool {
    let is_shadow = mapping_extent(mapping).is_some_and(|(_, size)| size >= SMALLEST_SHADOW)
        && mapping.split_whitespace().nth(1) == Some("rw-p");
    is_shadow
        || ["/libasan.", "/liblsan.", "/libclang_rt.asan"].iter().any(|it| mapping.contains(it))
}

pub fn signs(pid: Pid) -> Signs {
    let maps = maps(pid);
    if maps.lines().any(is_jitdump) {
        Signs::Jitdump
    } else if maps.lines().any(is_generated_code) {
        Signs::GeneratedCode
    } else {
        Signs::None
    }
}

pub fn is_jitdump(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with("jit-") && name.ends_with(".dump"))
}

fn is_generated_code(mapping: &str) -> bool {
    let mut fields = mapping.split_whitespace();
    let is_executable = fields.nth(1).is_some_and(|permissions| permissions.contains('x'));
    let not_files = ["[heap]", "[anon", "/memfd:", "/dev/zero"];
    is_executable
        && fields.nth(3).is_none_or(|path| not_files.iter().any(|it| path.starts_with(it)))
}

/// A view of a process's memory that is only good for a moment, since it keeps what it read last.
pub struct Memory {
    /// Unlike `process_vm_readv`, this also reads pages that may only be executed.
    file: File,
    start: u64,
    window: Vec<u8>,
}

impl Memory {
    pub fn open(pid: Pid) -> io::Result<Self> {
        Ok(Self { file: File::open(format!("/proc/{}/mem", pid.0))?, start: 0, window: Vec::new() })
    }

    /// `None` if a part of it is not mapped.
    pub fn read(&mut self, address: u64, size: usize) -> Option<&[u8]> {
        let skip = address.checked_sub(self.start).and_then(|skip| usize::try_from(skip).ok());
        if let Some(skip) = skip.filter(|&skip| size <= self.window.len().saturating_sub(skip)) {
            return self.window.get(skip..skip + size);
        }
        self.start = address;
        self.window.resize(size.max(WINDOW), 0);
        let read = self.file.read_at(&mut self.window, address).unwrap_or(0);
        self.window.truncate(read);
        self.window.get(..size)
    }
}

#[cfg(test)]
mod tests {
    use super::{is_generated_code, is_sanitizers};

    #[test]
    fn a_sanitizer_is_told_by_its_library_or_its_shadow() {
        for (mapping, expected) in [
            ("7f00-7f10 r-xp 00000000 fe:00 1 /usr/lib/libasan.so.8.0.0", true),
            ("2008fff7000-10007fff8000 rw-p 00000000 00:00 0", true),
            ("40000000000-100000000000 ---p 00000000 00:00 0", false),
            ("7e0000000000-7e2000000000 rw-p 00000000 00:00 0", false),
        ] {
            assert_eq!(is_sanitizers(mapping), expected, "{mapping}");
        }
    }

    #[test]
    fn a_jit_is_told_by_its_mappings() {
        for (permissions, path, expected) in [
            ("rwxp", "", true),
            ("r-xs", "/memfd:doublemapper (deleted)", true),
            ("rwxp", "[heap]", true),
            ("rw-p", "", false),
            ("r-xp", "/usr/lib/libc.so.6", false),
            ("r-xp", "[vdso]", false),
        ] {
            let mapping = format!("7f00-7f10 {permissions} 00000000 00:00 0     {path}");
            assert_eq!(is_generated_code(&mapping), expected, "{mapping}");
        }
    }
}
