//! Which runtimes the recorded processes turned out to be. That tells which files they wrote only
//! because of jittui's switches, and what the recording lacks because a switch was off.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Additions;
use super::table::{CPYTHON, JAVA, NODE, RUNTIMES, Runtime};
use crate::capture::follow::StaleMaps;
use crate::capture::options::{CallChains, Options};
use crate::capture::{MAP_FOLDER, process};
use crate::files::JitFileName;
use crate::files::own_folder::Note;
use crate::model::Pid;
use crate::perf::SideRecord;
use crate::words::base_name;

const REMEDY: &str = "record with `--jit-log`";

pub struct RecordedRuntimes<'a> {
    additions: &'a Additions,
    /// The processes whose latest program is a known runtime.
    processes: BTreeMap<Pid, Process>,
    /// jittui and its descendants, if perf records other processes too.
    descendants: Option<BTreeSet<Pid>>,
}

struct Process {
    runtime: &'static Runtime,
    generates_code: bool,
    dumps: Vec<PathBuf>,
}

impl Process {
    fn new(runtime: &'static Runtime) -> Self {
        Self { runtime, generates_code: false, dumps: Vec::new() }
    }
}

impl<'a> RecordedRuntimes<'a> {
    pub fn new(additions: &'a Additions) -> Self {
        let descendants = additions.records_others.then(|| [process::own()].into());
        Self { additions, processes: BTreeMap::new(), descendants }
    }

    pub fn note(&mut self, record: &SideRecord) {
        match *record {
            SideRecord::Mmap(ref mmap) if !mmap.is_data => {
                let name = base_name(&mmap.path);
                let is_in = |it: &&Runtime| it.binaries.iter().any(|start| name.starts_with(start));
                if let Some(runtime) = RUNTIMES.iter().find(is_in) {
                    let process = self.processes.entry(mmap.pid).or_insert(Process::new(runtime));
                    // CPython may load numba or a JVM, and the process then counts as that runtime.
                    // A later module whose name starts with `python` must not change it back.
                    if runtime.name != CPYTHON {
                        process.runtime = runtime;
                    }
                } else if let Some(process) = self.processes.get_mut(&mmap.pid) {
                    // The dump of a container may have the path of another file on this machine.
                    if JitFileName::is_dump(&mmap.path)
                        && mmap.identity().is_some_and(|it| it.open(mmap.file()).is_some())
                    {
                        process.dumps.push(mmap.path.as_str().into());
                    }
                    process.generates_code |=
                        process::holds_generated_code(&mmap.path, mmap.is_shared_or_writable);
                }
            }
            SideRecord::Fork { pid, parent: (parent, _), .. } if pid != parent => {
                if let Some(descendants) = &mut self.descendants {
                    if descendants.contains(&parent) {
                        descendants.insert(pid);
                    } else if pid != process::own() {
                        descendants.remove(&pid);
                    }
                }
                match self.processes.get(&parent) {
                    Some(parent) => self.processes.insert(pid, Process::new(parent.runtime)),
                    None => self.processes.remove(&pid),
                };
            }
            SideRecord::Comm { pid, exec: true, .. } => _ = self.processes.remove(&pid),
            _ => {}
        }
    }

    /// The dumps and maps that the process `pid` writes outside `folder` because of our switches.
    fn caused_files(&self, pid: Pid, folder: &Path, stale: &StaleMaps) -> Vec<PathBuf> {
        // node's dump is in the folder, and the JVM gets no switch that writes a file elsewhere.
        let is_switched = |it: &Runtime| {
            self.additions.switched.contains(&it.name) && ![NODE, JAVA].contains(&it.name)
        };
        let process = self.processes.get(&pid).filter(|it| is_switched(it.runtime));
        let Some(process) = process else { return Vec::new() };
        if self.descendants.as_ref().is_some_and(|ours| !ours.contains(&pid)) {
            return Vec::new();
        }
        let folder = folder.canonicalize().unwrap_or_default();
        let mut files = process.dumps.clone();
        files.retain(|dump| !dump.starts_with(&folder));
        if !stale.has(pid) {
            let maps =
                ["perf", "perfinfo"].map(|kind| format!("{MAP_FOLDER}/{kind}-{}.map", pid.0));
            files.extend(maps.map(PathBuf::from));
        }
        files
    }

    /// If `record` is the mapping of a jitdump that our switches caused, makes the process's files
    /// private. A runtime lets everyone read what it writes to `/tmp`.
    pub fn make_private(&self, record: &SideRecord, folder: &Path, stale: &StaleMaps) {
        let SideRecord::Mmap(mmap) = record else { return };
        if JitFileName::is_dump(&mmap.path) {
            for path in self.caused_files(mmap.pid, folder, stale) {
                if path.symlink_metadata().is_ok_and(|status| status.is_file()) {
                    _ = fs::set_permissions(path, Permissions::from_mode(0o600));
                }
            }
        }
    }

    /// Removes the files that our switches caused, once `folder` has their copies or none is wanted.
    pub fn remove_caused_files(&self, folder: &Path, stale: &StaleMaps) {
        for &pid in self.processes.keys() {
            self.caused_files(pid, folder, stale).iter().for_each(|path| _ = fs::remove_file(path));
        }
    }

    /// Returns notes on what `--jit-log` has changed or, if it was off, would have added. `folder`
    /// has the perf maps.
    pub fn notes(&self, options: &Options, folder: &Path) -> Vec<Note> {
        let note = |cause: String, remedy: &str| (cause, remedy.to_owned());
        let mut notes = BTreeSet::new();
        if options.jit_log && options.records_command() {
            let cause =
                "this was recorded with `--jit-log`, which can slow a runtime and change its code";
            notes.insert(note(cause.into(), "to measure the program as it is, record without it"));
        }
        for (pid, process) in &self.processes {
            let runtime = process.runtime;
            if self.additions.chosen.contains(&runtime.name) {
                continue;
            }
            let name = runtime.name;
            let has_names = !process.dumps.is_empty()
                || name == JAVA
                || folder.join(format!("jit-{}.luajit.dump", pid.0)).exists()
                || folder.join(JitFileName::map(*pid).to_string()).exists();
            let is_jit = runtime.switches.iter().any(|it| it.chains == CallChains::None);
            if process.generates_code && is_jit && !has_names {
                let remedy = match name {
                    _ if !options.attached.is_empty() => "start the program under `jittui record`",
                    _ if options.adds_nothing => "record without `--no-jit-flags`",
                    NODE => "let the script find `node` in PATH; a new version needs `--jit-log`",
                    _ if options.jit_log => "see jittui's manual for this runtime's switches",
                    _ => REMEDY,
                };
                notes.insert(note(format!("{name} did not name its generated code"), remedy));
            }
            if options.jit_log || options.adds_nothing || !options.records_command() {
                continue;
            }
            if options.call_chains != CallChains::None
                && let Some(lack) = runtime.chains_lack
            {
                notes.insert(note(format!("the call chains of {name} lack {lack}"), REMEDY));
            }
            let keeps_frames = options.command.iter().any(|it| it == "-XX:+PreserveFramePointer");
            if name == JAVA && options.call_chains == CallChains::Walked && !keeps_frames {
                let cause = "by default compiled Java code keeps no frame pointer, so call chains end there";
                notes.insert(note(cause.into(), "record with `--call-graph dwarf` or `--jit-log`"));
            }
        }
        notes.into_iter().map(|(cause, remedy)| Note { cause, remedy }).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Tid;

    #[test]
    fn in_a_system_wide_recording_only_the_commands_files_count_as_ours() {
        let additions =
            Additions { switched: vec![".NET"], records_others: true, ..Additions::default() };
        let dotnet = RUNTIMES.iter().find(|runtime| runtime.name == ".NET").unwrap();
        let [shell, perf, command, service] = [1, 2, 3, 4].map(|it| Pid(99_999_990 + it));
        let jittui = process::own();
        let mut recorded = RecordedRuntimes::new(&additions);
        for (pid, parent) in [(jittui, shell), (perf, jittui), (command, perf), (service, shell)] {
            let parent = (parent, Tid(parent.0));
            recorded.note(&SideRecord::Fork { pid, tid: Tid(pid.0), parent, copies_memory: false });
        }
        recorded.processes.extend([command, service].map(|pid| (pid, Process::new(dotnet))));
        let files = |pid| recorded.caused_files(pid, "/".as_ref(), &StaleMaps::default());
        assert_eq!(files(command)[0], Path::new("/tmp/perf-99999993.map"));
        assert!(files(service).is_empty());
    }
}
