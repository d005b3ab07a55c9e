//! Copying the files that runtimes wrote elsewhere into the recording's folder, after the run.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::follow::{StaleMaps, open_owned};
use super::inventory::Inventory;
use super::{MAP_FOLDER, process};
use crate::files::open_regular;
use crate::model::{Diagnostic, Pid};

/// Returns what could not be copied.
pub fn gather(folder: &Path, inventory: &Inventory, stale: &StaleMaps) -> Vec<Diagnostic> {
    let maps = inventory.pids.iter().filter_map(|&pid| fetch_map(folder, pid, stale));
    let results = maps.chain(fetch_dumps(folder, &inventory.dumps)).chain(fetch_logs(folder));
    results.filter_map(Result::err).map(|error| Diagnostic::new(format!("{error:#}"))).collect()
}

/// Copies a map that was not followed: its process was too quick, or copying was off.
fn fetch_map(folder: &Path, pid: Pid, stale: &StaleMaps) -> Option<anyhow::Result<()>> {
    let name = format!("perf-{}.map", pid.0);
    if folder.join(&name).exists() {
        return None;
    }
    // The map of a process that has gone cannot be checked against its user.
    let us = process::user(process::own()).filter(|&user| user != 0);
    let map = open_owned(&Path::new(MAP_FOLDER).join(&name), process::user(pid).or(us))?;
    let start = stale.length(pid, &map).unwrap_or(0);
    (map.metadata().ok()?.len() > start).then(|| copy(map, start, &folder.join(name)))
}

/// Two JITs in one process, such as CPython and wasmtime, give their dumps one name. The second is
/// then numbered.
fn fetch_dumps(folder: &Path, dumps: &BTreeMap<PathBuf, Pid>) -> Vec<anyhow::Result<()>> {
    let real_folder = folder.canonicalize().ok();
    let elsewhere = dumps.iter().filter(|(path, _)| path.parent() != real_folder.as_deref());
    let results = elsewhere.map(|(path, pid)| {
        let name = folder.join(process::dump_name(&path.to_string_lossy()).unwrap_or_default());
        let numbered = (2..).map(|number| name.with_extension(format!("{number}.dump")));
        let free = [name.clone()].into_iter().chain(numbered).find(|name| !name.exists());
        let in_its_root = PathBuf::from(format!("/proc/{}/root{}", pid.0, path.display()));
        let dump = open_owned(&in_its_root, None).or_else(|| open_owned(path, None));
        let dump = dump.with_context(|| format!("cannot open the jitdump {}", path.display()))?;
        copy(dump, 0, &free.unwrap_or_default())
    });
    results.collect()
}

/// Replaces the links to the logs that the user has sent elsewhere with copies.
fn fetch_logs(folder: &Path) -> Vec<anyhow::Result<()>> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let links = Vec::from_iter(paths.filter(|path| path.is_symlink()));
    let results = links.iter().map(|link| match open_regular(link) {
        Ok(log) => copy(log, 0, link),
        Err(_) => Ok(fs::remove_file(link)?),
    });
    results.collect()
}

fn copy(mut source: File, start: u64, destination: &Path) -> anyhow::Result<()> {
    let new = destination.with_added_extension("new");
    let mut copy = || {
        source.seek(SeekFrom::Start(start))?;
        io::copy(&mut source, &mut File::create(&new)?)?;
        fs::rename(&new, destination)
    };
    let result = copy().inspect_err(|_| _ = fs::remove_file(&new));
    result.with_context(|| format!("cannot write {}", destination.display()))
}
