//! The files that runtimes write only because jittui has switched them on.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::runtime::{Additions, Runtime};
use super::scratch::Scratch;
use super::{MAP_FOLDER, process};
use crate::model::Pid;
use crate::perf::SideRecord;

pub struct Litter<'a> {
    additions: &'a Additions,
    scratch: &'a Scratch,
    /// The processes that have run such a runtime.
    runtimes: BTreeMap<Pid, &'static Runtime>,
    dumps: Vec<(Pid, PathBuf)>,
}

impl<'a> Litter<'a> {
    pub fn new(additions: &'a Additions, scratch: &'a Scratch) -> Self {
        Self { additions, scratch, runtimes: BTreeMap::new(), dumps: Vec::new() }
    }

    pub fn note(&mut self, record: &SideRecord) {
        match *record {
            SideRecord::Mmap(ref mmap) if process::is_jitdump(&mmap.path) => {
                self.dumps.push((mmap.pid, mmap.path.as_str().into()));
            }
            SideRecord::Mmap(ref mmap) => {
                let runtime = self.additions.switched.iter().find(|it| it.is_in(&mmap.path));
                self.runtimes.extend(runtime.map(|&runtime| (mmap.pid, runtime)));
            }
            SideRecord::Fork { pid, parent: (parent, _), .. } => {
                self.runtimes.extend(self.runtimes.get(&parent).map(|&runtime| (pid, runtime)));
            }
            _ => {}
        }
    }

    /// Once they are gathered in `folder`: removes what would be a surprise. The dumps of the
    /// command's own runtime and all maps stay where perf expects them.
    pub fn remove_strays(&self, folder: &Path) {
        let folder = folder.canonicalize().ok();
        let is_own =
            |runtime: &Runtime| self.additions.own.is_some_and(|it| it.name == runtime.name);
        self.remove_dumps(|runtime, dump| {
            let is_gathered = folder
                .as_ref()
                .zip(dump.to_str().and_then(process::dump_name))
                .map(|(it, name)| it.join(name));
            !is_own(runtime) && is_gathered.is_some_and(|copy| copy != dump && copy.exists())
        });
    }

    pub fn remove_all(&self) {
        self.remove_dumps(|_, _| true);
        for pid in self.runtimes.keys() {
            for name in [format!("perf-{}.map", pid.0), format!("perfinfo-{}.map", pid.0)] {
                self.remove(&Path::new(MAP_FOLDER).join(name));
            }
        }
    }

    fn remove_dumps(&self, is_unwanted: impl Fn(&Runtime, &Path) -> bool) {
        let mut logs = BTreeMap::<_, Vec<_>>::new();
        for (pid, dump) in &self.dumps {
            let Some(runtime) = self.runtimes.get(pid) else { continue };
            if is_unwanted(runtime, dump) {
                self.remove(dump);
            }
            logs.entry(dump.parent()).or_default().push(format!("-{}-v8.log", pid.0));
        }
        // No option that node takes from its environment keeps it from writing these.
        for (folder, endings) in logs {
            for entry in folder.into_iter().flat_map(fs::read_dir).flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let is_log =
                    name.starts_with("isolate-") && endings.iter().any(|it| name.ends_with(it));
                if is_log && !holds_v8_profile(&entry.path()) {
                    self.remove(&entry.path());
                }
            }
        }
    }

    fn remove(&self, path: &Path) {
        if path.symlink_metadata().is_ok_and(|status| self.scratch.is_older_than(&status)) {
            _ = fs::remove_file(path);
        }
    }
}

/// Whether the program has asked for the log itself, with `--prof` or a `--log` flag.
fn holds_v8_profile(log: &Path) -> bool {
    const UNASKED: [&str; 5] = ["v8-version,", "v8-platform,", "new,", "delete,", "heap-"];
    let text = fs::read(log).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    text.lines().any(|line| !UNASKED.iter().any(|start| line.starts_with(start)))
}
