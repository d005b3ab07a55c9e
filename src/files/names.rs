//! What a path says by its form: that it is anonymous memory, or a file that a JIT wrote.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::model::Pid;
use crate::words::base_name;

/// The folder in which JITs write their perf maps.
pub const MAP_FOLDER: &str = "/tmp";

/// Whether a mapping with this path is memory that no file on a disk describes.
pub fn is_anonymous(path: &str) -> bool {
    const PREFIXES: [&str; 9] = [
        "//anon",
        "/anon_hugepage",
        "/dev/zero",
        "/memfd:",
        "/SYSV",
        "[anon",
        "[heap]",
        "[stack",
        "[JIT",
    ];
    path.is_empty() || PREFIXES.iter().any(|prefix| path.starts_with(prefix))
}

/// Whether `path` is one of the files that `perf inject --jit` writes, one for each function.
pub fn is_injected(path: &str) -> bool {
    let name = base_name(path);
    name.starts_with("jitted-") && name.ends_with(".so")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JitKind {
    Dump,
    Map,
    HotSpotLog,
    V8Log,
    LuaJitLog,
}

/// The name of a jitdump, a perf map or a HotSpot log. It is displayed in its usual form:
/// `jit-PID.dump`, `perf-PID.map` or `hotspot-PID.log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JitFileName {
    pub kind: JitKind,
    /// The pid by which the process knew itself. In a container, perf records another one.
    pub pid: Option<Pid>,
}

impl JitFileName {
    pub fn dump(pid: Pid) -> Self {
        Self { kind: JitKind::Dump, pid: Some(pid) }
    }

    pub fn map(pid: Pid) -> Self {
        Self { kind: JitKind::Map, pid: Some(pid) }
    }

    /// Reads the last component of `path`. There may be more around the pid, as in
    /// `jit-12.copied.dump` and `hotspot_pid12.log`.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        let name = base_name(path.as_ref().to_str()?).to_ascii_lowercase();
        let number = |text: &str| text.parse().ok().map(Pid);
        let kind = if let Some(rest) = name.strip_prefix("jit-") {
            match Vec::from_iter(rest.split('-'))[..] {
                _ if name.ends_with(".dump") => JitKind::Dump,
                // JavaScriptCore calls its dump `jit-TID-PID-XXXXXX`.
                [thread, pid, _] => return number(thread).and(number(pid)).map(Self::dump),
                _ => return None,
            }
        } else if name.starts_with("perf-") && name.ends_with(".map") {
            JitKind::Map
        } else if name.starts_with("hotspot") && name.ends_with(".log") {
            JitKind::HotSpotLog
        } else if name.starts_with("luajit-") && name.ends_with(".log") {
            JitKind::LuaJitLog
        } else if name.starts_with("v8-") && name.ends_with(".log") || name.ends_with("-v8.log") {
            // V8 itself writes `isolate-0x5598a000-PID-v8.log`.
            return Some(Self {
                kind: JitKind::V8Log,
                pid: name.split(['-', '.']).find_map(number),
            });
        } else {
            return None;
        };
        let digits = name.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        Some(Self { kind, pid: digits.and_then(number) })
    }

    pub fn is_dump(path: &str) -> bool {
        // Most paths are ruled out here, without an allocation.
        base_name(path).starts_with("jit-") && Self::of(path).is_some()
    }

    /// The pid in `perf-PID.map`, if that is the name of `path`.
    pub fn pid_of_map(path: &Path) -> Option<Pid> {
        let pid = Self::of(path)?.pid?;
        path.file_name()?.eq_ignore_ascii_case(Self::map(pid).to_string()).then_some(pid)
    }

    /// Where perf expects a map, and where many JITs put their dump too.
    pub fn in_tmp(self) -> PathBuf {
        Path::new(MAP_FOLDER).join(self.to_string())
    }
}

impl fmt::Display for JitFileName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (stem, extension) = match self.kind {
            JitKind::Dump => ("jit", "dump"),
            JitKind::Map => ("perf", "map"),
            JitKind::HotSpotLog => ("hotspot", "log"),
            JitKind::V8Log => ("v8", "log"),
            JitKind::LuaJitLog => ("luajit", "log"),
        };
        match self.pid {
            Some(pid) => write!(f, "{stem}-{}.{extension}", pid.0),
            None => write!(f, "{stem}.{extension}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::JitFileName;

    #[test]
    fn each_form_of_a_name_has_its_usual_one() {
        for (path, usual) in [
            ("/app/jit-12.dump (deleted)", Some("jit-12.dump")),
            ("jit-12.copied.dump", Some("jit-12.dump")),
            ("/tmp/jit-13-12-Ab3xYz", Some("jit-12.dump")),
            ("PERF-12.MAP", Some("perf-12.map")),
            ("hotspot_pid12.log", Some("hotspot-12.log")),
            ("isolate-0x5598a000-12-v8.log", Some("v8-12.log")),
            ("hotspot.log", Some("hotspot.log")),
            ("/usr/bin/jit-test-runner-x", None),
            ("perfinfo-12.map", None),
        ] {
            assert_eq!(JitFileName::of(path).map(|name| name.to_string()).as_deref(), usual);
        }
    }
}
