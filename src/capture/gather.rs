//! After the run, copies the files that runtimes wrote elsewhere into the recording's folder.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::follow::{StaleMaps, open_owned};
use super::inventory::Inventory;
use super::process;
use crate::files::{JitFileName, entries_of, inner_pid, open_regular};
use crate::model::{Diagnostic, Pid};
use crate::perf::Mmap;
use crate::words::base_name;

/// Returns what could not be copied.
pub fn gather(folder: &Path, inventory: &Inventory, stale: &StaleMaps) -> Vec<Diagnostic> {
    let maps = inventory.pids.iter().filter_map(|&pid| fetch_map(folder, pid, stale));
    let results = maps.chain(fetch_dumps(folder, &inventory.dumps)).chain(fetch_logs(folder));
    results.filter_map(Result::err).map(|error| Diagnostic::new(format!("{error:#}"))).collect()
}

/// Copies a map that was not followed: its process was too quick, or copying was off.
fn fetch_map(folder: &Path, pid: Pid, stale: &StaleMaps) -> Option<anyhow::Result<()>> {
    let name = JitFileName::map(pid).to_string();
    if folder.join(&name).exists() {
        return None;
    }
    // The user of a process that has ended is unknown, so its map must belong to our own user,
    // unless we are root.
    let us = process::user(process::own()).filter(|&user| user != 0);
    let root = PathBuf::from(format!("/proc/{}/root", pid.0));
    let path = match root.is_dir() {
        true => root.join(JitFileName::map(inner_pid(pid)).in_tmp().strip_prefix("/").ok()?),
        false => JitFileName::map(pid).in_tmp(),
    };
    let map = open_owned(&path, process::user(pid).or(us))?;
    let start = stale.length(pid, &map).unwrap_or(0);
    (map.metadata().ok()?.len() > start).then(|| copy(map, start, &folder.join(name)))
}

fn fetch_dumps(folder: &Path, dumps: &[Mmap]) -> Vec<anyhow::Result<()>> {
    let real_folder = folder.canonicalize().ok();
    let elsewhere = dumps.iter().filter(|dump| dump.file().parent() != real_folder.as_deref());
    elsewhere.map(|dump| fetch_dump(folder, dump)).collect()
}

fn fetch_dump(folder: &Path, dump: &Mmap) -> anyhow::Result<()> {
    let Some((name, identity)) = JitFileName::of(&dump.path).zip(dump.identity()) else {
        return Ok(());
    };
    let by_inode = folder.join(identity.place());
    if by_inode.exists() {
        return Ok(());
    }
    let in_process = || Some(identity.open_in_process(dump.file(), &dump.mapped_at())?.1);
    let file = identity.open(dump.file()).or_else(in_process);
    let file = file.with_context(|| format!("cannot open the jitdump {}", dump.path))?;
    // A name is not unique in containers, or if one process has two JITs.
    let own_name = folder.join(base_name(&dump.path));
    if name.pid == Some(dump.pid) && own_name.extension().is_some() && !own_name.exists() {
        return copy(file, 0, &own_name);
    }
    copy(file, 0, &by_inode)
}

/// Replaces the links to the logs that the user has sent elsewhere with copies.
fn fetch_logs(folder: &Path) -> Vec<anyhow::Result<()>> {
    let paths = entries_of(folder, |_| true);
    let results =
        paths.iter().filter(|path| path.is_symlink()).map(|link| match open_regular(link) {
            Ok(log) => copy(log, 0, link),
            Err(_) => Ok(fs::remove_file(link)?),
        });
    results.collect()
}

pub fn create_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Copies `source` from the offset `start` on. The copy appears whole or not at all.
pub fn copy(mut source: File, start: u64, destination: &Path) -> anyhow::Result<()> {
    let new = destination.with_added_extension("new");
    let mut copy = || {
        source.seek(SeekFrom::Start(start))?;
        create_folder_of(destination)?;
        let mut file =
            File::options().write(true).create(true).truncate(true).mode(0o600).open(&new)?;
        io::copy(&mut source, &mut file)?;
        fs::rename(&new, destination)
    };
    let result = copy().inspect_err(|_| _ = fs::remove_file(&new));
    result.with_context(|| format!("cannot write {}", destination.display()))
}
