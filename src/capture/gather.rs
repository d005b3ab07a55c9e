//! Putting the files that describe JIT code beside the recording, so that the folder opens later
//! and elsewhere. The runtimes' own files are copied, and so stay where perf expects them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Context;

use super::follow::{Leftovers, open_owned};
use super::options::Options;
use super::{MAP_FOLDER, process};
use crate::model::{Diagnostic, Pid};
use crate::perf::{PerfFile, SideRecord};
use crate::work::Progress;

pub struct Gathering<'a> {
    options: &'a Options,
    folder: &'a Path,
    scratch: &'a Path,
    leftovers: &'a Leftovers,
    /// By the clock of the folder's file system.
    started: SystemTime,
}

/// What a recording says about where JIT files are.
#[derive(Default)]
struct Traces {
    pids: BTreeSet<Pid>,
    /// Each with a process that mapped it.
    dumps: BTreeMap<PathBuf, Pid>,
}

impl<'a> Gathering<'a> {
    /// Made before perf starts.
    pub fn new(
        options: &'a Options,
        folder: &'a Path,
        scratch: &'a Path,
        leftovers: &'a Leftovers,
    ) -> io::Result<Self> {
        let started = scratch.metadata()?.modified()?;
        Ok(Self { options, folder, scratch, leftovers, started })
    }

    /// What perf has written, the latest last. With `--switch-output` or `--timestamp-filename`,
    /// it adds a time to the name.
    pub fn recordings(&self) -> Vec<PathBuf> {
        let output = &self.options.output;
        let stamps =
            fs::read_dir(self.folder).into_iter().flatten().flatten().filter_map(|entry| {
                let name = PathBuf::from(entry.file_name());
                let stamp = name.extension()?.to_str()?.parse::<u64>().ok()?;
                (name.file_stem() == output.file_name()).then_some(stamp)
            });
        let stamped = stamps.map(|stamp| output.with_added_extension(stamp.to_string()));
        let all: BTreeSet<_> = stamped.chain([output.clone()]).collect();
        let is_written =
            |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() > 0 && self.is_new(&it));
        all.into_iter().filter(is_written).collect()
    }

    fn is_new(&self, status: &fs::Metadata) -> bool {
        status.modified().is_ok_and(|time| time >= self.started)
    }

    /// Returns the files that are now beside the `recordings`.
    pub fn gather(
        &self,
        recordings: &[PathBuf],
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Vec<PathBuf> {
        let mut traces = Traces::default();
        for error in recordings.iter().filter_map(|recording| traces.add(recording).err()) {
            diagnostics.push(Diagnostic::new(format!("cannot look for jitdumps: {error:#}")));
        }
        if self.options.attached.is_empty() {
            traces.pids.iter().for_each(|&pid| self.put_aside_namesakes(pid));
        }
        let maps = traces.pids.iter().filter_map(|&pid| self.fetch_map(pid));
        let dumps = self.fetch_dumps(&traces.dumps);
        let captured = fs::read_dir(self.scratch).into_iter().flatten().flatten();
        let captured: Vec<_> = captured.map(|entry| entry.path()).collect();
        let fetched: Vec<_> = maps.chain(dumps).collect();
        let mut gathered = BTreeSet::new();
        for result in fetched.into_iter().chain(captured.iter().filter_map(|path| self.keep(path)))
        {
            match result {
                Ok(path) => _ = gathered.insert(path),
                Err(error) => diagnostics.push(Diagnostic::new(format!("{error:#}"))),
            }
        }
        gathered.into_iter().collect()
    }

    /// In a container the same pids come again, and an earlier run's files would pass for this one's.
    fn put_aside_namesakes(&self, Pid(pid): Pid) {
        let dumps = ["", ".2", ".copied", ".vtune"].map(|kind| format!("jit-{pid}{kind}.dump"));
        for name in
            dumps.into_iter().chain([format!("perf-{pid}.map"), format!("hotspot-{pid}.log")])
        {
            let path = self.folder.join(name);
            if path.metadata().is_ok_and(|status| !self.is_new(&status)) {
                _ = fs::rename(&path, path.with_added_extension("old"));
            }
        }
    }

    /// A map that was not followed: its process was too quick, or copying was off.
    fn fetch_map(&self, pid: Pid) -> Option<anyhow::Result<PathBuf>> {
        let name = format!("perf-{}.map", pid.0);
        if self.scratch.join(&name).exists() {
            return None;
        }
        // The map of a process that has gone cannot be checked against its user.
        let us = process::user(Pid(std::process::id().cast_signed())).filter(|&user| user != 0);
        let map = open_owned(&Path::new(MAP_FOLDER).join(&name), process::user(pid).or(us))?;
        let start = self.leftovers.length(pid, &map).unwrap_or(0);
        (map.metadata().ok()?.len() > start).then(|| self.copy(map, start, name.as_ref()))
    }

    /// Two JITs in one process, such as CPython and wasmtime, give their dumps one name. A dump that
    /// is in the folder already keeps it, and the others are numbered.
    fn fetch_dumps(&self, dumps: &BTreeMap<PathBuf, Pid>) -> Vec<anyhow::Result<PathBuf>> {
        let folder = self.folder.canonicalize().ok();
        let mut dumps: Vec<_> = dumps.iter().collect();
        dumps.sort_by_key(|(path, _)| path.parent() != folder.as_deref());
        let mut uses = BTreeMap::new();
        let fetched = dumps.into_iter().map(|(path, pid)| {
            let name = Path::new(path.file_name().unwrap_or_default());
            let number = *uses.entry(name).and_modify(|uses| *uses += 1).or_insert(1);
            let name = if number == 1 {
                name.into()
            } else {
                name.with_extension(format!("{number}.dump"))
            };
            let in_its_root = PathBuf::from(format!("/proc/{}/root{}", pid.0, path.display()));
            let dump = open_owned(&in_its_root, None).or_else(|| open_owned(path, None));
            let dump =
                dump.with_context(|| format!("cannot open the jitdump {}", path.display()))?;
            self.copy(dump, 0, &name)
        });
        fetched.collect()
    }

    fn copy(&self, mut source: File, start: u64, name: &Path) -> anyhow::Result<PathBuf> {
        let destination = self.folder.join(name);
        let mut copy = || {
            let identity = |status: fs::Metadata| (status.dev(), status.ino());
            if destination.metadata().map(identity).ok() == Some(identity(source.metadata()?)) {
                return Ok(());
            }
            // Renaming, unlike writing, does not follow a link that has the name already.
            let temporary = self.scratch.join("incoming");
            source.seek(SeekFrom::Start(start))?;
            io::copy(&mut source, &mut File::create(&temporary)?)?;
            fs::rename(temporary, &destination)
        };
        copy().with_context(|| format!("cannot write {}", destination.display()))?;
        Ok(destination)
    }

    /// Moves a file out of the scratch folder, if it describes code.
    fn keep(&self, path: &Path) -> Option<anyhow::Result<PathBuf>> {
        // The JVM writes `pid123` for `%p`.
        let name = path.file_name()?.to_str()?.replace("hotspot-pid", "hotspot-");
        let extension = path.extension()?.to_str()?;
        let destination = self.folder.join(name);
        let moved = match extension {
            // A running JIT would go on writing to the map that ours had replaced.
            "map" if self.folder == Path::new(MAP_FOLDER) && destination.exists() => Ok(()),
            "map" | "dump" | "log" => fs::rename(path, &destination),
            _ => return None,
        };
        Some(
            moved
                .with_context(|| format!("cannot write {}", destination.display()))
                .map(|()| destination),
        )
    }
}

impl Traces {
    fn add(&mut self, recording: &Path) -> anyhow::Result<()> {
        // `--threads` makes a folder.
        let head = if recording.is_dir() { recording.join("data") } else { recording.into() };
        let mut file = PerfFile::open(File::open(&head)?, &head.to_string_lossy())?;
        if file.has_thread_files() {
            file.add_thread_files(recording)?;
        }
        file.records.walk(&Progress::default(), |record| {
            match record.side() {
                Some(SideRecord::Comm { pid, .. } | SideRecord::Fork { pid, .. }) => {
                    _ = self.pids.insert(pid)
                }
                Some(SideRecord::Mmap(mmap)) if process::is_jitdump(&mmap.path) => {
                    self.dumps.entry(mmap.path.into()).or_insert(mmap.pid);
                }
                _ => {}
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }
}
