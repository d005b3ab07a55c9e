//! Empties the jitdumps of ended processes whose generated code `jittui top` never sampled.
//!
//! The loader frees the code of sampled processes as the time window moves on. But a build may
//! start thousands of node processes whose generated code is never sampled, each with 2 MB of
//! builtins.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

use super::process;
use crate::files::{DUMP_HEADER_SIZE, JitFileName};

const SWEEP_PAUSE: Duration = Duration::from_secs(1);

pub struct Expiry {
    /// For how long after a process has ended its samples may still be shown.
    lifetime: Duration,
    last_sweep: Instant,
    /// When the process of each dump was first found to have ended.
    ended: FxHashMap<PathBuf, Instant>,
}

impl Expiry {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, last_sweep: Instant::now(), ended: FxHashMap::default() }
    }

    pub fn sweep(&mut self, folder: &Path) {
        if self.last_sweep.elapsed() < SWEEP_PAUSE {
            return;
        }
        self.last_sweep = Instant::now();
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let has_loads = |entry: &fs::DirEntry| {
            entry.metadata().is_ok_and(|it| it.is_file() && it.len() > DUMP_HEADER_SIZE as u64)
        };
        let dumps = entries.filter(has_loads).map(|entry| entry.path());
        let dumps = dumps.filter(|path| path.extension().is_some_and(|it| it == "dump"));
        let dumps =
            Vec::from_iter(dumps.filter_map(|path| Some((JitFileName::of(&path)?.pid?, path))));
        let copies =
            dumps.iter().filter(|(_, path)| path.to_string_lossy().ends_with(".copied.dump"));
        let sampled = FxHashSet::from_iter(copies.map(|(pid, _)| *pid));
        for (pid, path) in dumps {
            if sampled.contains(&pid) || process::is_running(pid) {
                continue;
            }
            if self.ended.entry(path.clone()).or_insert_with(Instant::now).elapsed() > self.lifetime
            {
                // The file is truncated, not deleted: the loader identifies files by inode, and a
                // new file could reuse the inode.
                _ = File::options()
                    .write(true)
                    .open(&path)
                    .and_then(|it| it.set_len(DUMP_HEADER_SIZE as u64));
                self.ended.remove(&path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_unsampled_dumps_of_ended_processes_are_emptied() {
        let folder = tempfile::tempdir().unwrap();
        let running = format!("jit-{}.dump", process::own().0);
        let names =
            ["jit-99999998.dump", "jit-99999999.dump", "jit-99999999.copied.dump", &running];
        names.iter().for_each(|name| fs::write(folder.path().join(name), [1; 100]).unwrap());
        let mut expiry = Expiry::new(Duration::ZERO);
        for _ in 0..2 {
            expiry.last_sweep -= SWEEP_PAUSE;
            expiry.sweep(folder.path());
        }
        let sizes = names.map(|name| folder.path().join(name).metadata().unwrap().len());
        assert_eq!(sizes, [40, 100, 100, 100]);
    }
}
