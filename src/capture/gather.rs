//! Putting the files that describe JIT code beside the recording, so that the folder opens later
//! and elsewhere. The runtimes' own files are copied, and so stay where perf expects them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::follow::{Leftovers, open_owned};
use super::inventory::Inventory;
use super::scratch::Scratch;
use super::{MAP_FOLDER, process};
use crate::files::open_regular;
use crate::model::{Diagnostic, Pid};

pub struct Gathering<'a> {
    pub folder: &'a Path,
    pub scratch: &'a Scratch,
    pub leftovers: &'a Leftovers,
}

impl Gathering<'_> {
    /// What perf has written, the latest last. With `--switch-output` or `--timestamp-filename`,
    /// it adds a time to the name.
    pub fn recordings(&self, output: &Path) -> Vec<PathBuf> {
        let stamps =
            fs::read_dir(self.folder).into_iter().flatten().flatten().filter_map(|entry| {
                let name = PathBuf::from(entry.file_name());
                let stamp = name.extension()?.to_str()?.parse::<u64>().ok()?;
                (name.file_stem() == output.file_name()).then_some(stamp)
            });
        let stamped = stamps.map(|stamp| output.with_added_extension(stamp.to_string()));
        let all: BTreeSet<_> = stamped.chain([output.into()]).collect();
        let is_written = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.len() > 0 && self.scratch.is_older_than(&it))
        };
        all.into_iter().filter(is_written).collect()
    }

    /// Returns the files that are now beside the recording.
    pub fn gather(&self, inventory: &Inventory, diagnostics: &mut Vec<Diagnostic>) -> Vec<PathBuf> {
        let maps = inventory.pids.iter().filter_map(|&pid| self.fetch_map(pid));
        let dumps = self.fetch_dumps(&inventory.dumps);
        let captured = fs::read_dir(self.scratch.path()).into_iter().flatten().flatten();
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

    /// A map that was not followed: its process was too quick, or copying was off.
    fn fetch_map(&self, pid: Pid) -> Option<anyhow::Result<PathBuf>> {
        let name = format!("perf-{}.map", pid.0);
        if self.scratch.path().join(&name).exists() {
            return None;
        }
        // The map of a process that has gone cannot be checked against its user.
        let us = process::user(process::own()).filter(|&user| user != 0);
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
            let name =
                PathBuf::from(process::dump_name(&path.to_string_lossy()).unwrap_or_default());
            let number = *uses.entry(name.clone()).and_modify(|uses| *uses += 1).or_insert(1);
            let name =
                if number == 1 { name } else { name.with_extension(format!("{number}.dump")) };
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
            let temporary = self.scratch.path().join("incoming");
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
        // A JVM's log that the user has sent elsewhere.
        if path.is_symlink() {
            return Some(self.copy(open_regular(path).ok()?, 0, name.as_ref()));
        }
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
