//! Keeping a recording whole when a later run, or a later build, would replace its files.
//!
//! JIT files are named after a process, whose number comes again when it is attached to twice, and
//! in a container. Those of an earlier recording then move to a folder `RECORDING.files`, where
//! they are looked for first. So does a binary that perf's build-id cache does not keep.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::inventory::Inventory;
use super::process;
use super::scratch::Scratch;
use super::tap::head_of;
use crate::files::{BuildId, open_regular};
use crate::model::Pid;
use crate::perf::is_recording;

/// A command's processes are expected to have numbers up to so far above ours.
const LIKELY_PIDS: i32 = 1000;

fn own_folder(recording: &Path) -> PathBuf {
    recording.with_added_extension("files")
}

fn remove(path: &Path) {
    _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

/// perf renames the recording that is there to `.old`, even if the command then does not start.
pub struct Rotation<'a> {
    output: &'a Path,
    old: PathBuf,
    /// Where the recording before that one waits, which perf would remove.
    oldest: PathBuf,
    has_earlier: bool,
}

impl<'a> Rotation<'a> {
    /// Call it just before perf starts.
    pub fn begin(output: &'a Path, scratch: &Scratch) -> Self {
        let (old, oldest) = (output.with_added_extension("old"), scratch.path().join("oldest"));
        let has_earlier = output.metadata().is_ok_and(|status| status.len() > 0);
        if has_earlier {
            _ = fs::rename(&old, &oldest);
        }
        Self { output, old, oldest, has_earlier }
    }

    /// Moves each recording's folder along with it or, if the run `has_failed`, puts all back.
    /// Returns whether the new recording is still there.
    pub fn end(self, has_failed: bool) -> bool {
        let has_rotated = self.has_earlier && self.old.exists();
        if has_rotated && has_failed {
            remove(self.output);
            _ = fs::rename(&self.old, self.output);
        } else if has_rotated {
            remove(&own_folder(&self.old));
            _ = fs::rename(own_folder(self.output), own_folder(&self.old));
        } else if !self.has_earlier && !has_failed {
            remove(&own_folder(self.output));
        }
        if !self.old.exists() {
            _ = fs::rename(&self.oldest, &self.old);
        }
        !(has_rotated && has_failed)
    }
}

/// Before the run, for the files that a runtime would write over by itself.
pub fn make_way_for_likely_pids(folder: &Path, scratch: &Scratch) {
    let own = process::own().0;
    let is_likely =
        |pid: Pid| (own..own + LIKELY_PIDS).contains(&pid.0) && !process::is_running(pid);
    let likely = earlier_files(folder, scratch).into_keys().filter(|&pid| is_likely(pid)).collect();
    make_way(folder, &likely, scratch);
}

/// Moves the earlier JIT files of `pids` to the recordings that they belong to, or else to `.old`.
pub fn make_way(folder: &Path, pids: &BTreeSet<Pid>, scratch: &Scratch) {
    let files = earlier_files(folder, scratch);
    let namesakes: Vec<_> = files.iter().filter(|(pid, _)| pids.contains(pid)).collect();
    let mut claimed = BTreeSet::new();
    let earlier = entries(folder, scratch).filter(|_| !namesakes.is_empty());
    for recording in earlier.filter(|path| starts_as_recording(path)) {
        let (mut inventory, own) = (Inventory::default(), own_folder(&recording));
        _ = inventory.add(&recording, |_| {});
        // A recording that has its files of a process there already is not about these.
        let settled: BTreeSet<_> = entries(&own, scratch).filter_map(|it| pid_of(&it)).collect();
        let is_its = |pid| inventory.pids.contains(pid) && !settled.contains(pid);
        for path in namesakes.iter().filter(|(pid, _)| is_its(*pid)).flat_map(|(_, paths)| *paths) {
            let kept = own.join(path.file_name().unwrap_or_default());
            let link = || fs::hard_link(path, &kept).or_else(|_| fs::copy(path, &kept).map(drop));
            claimed.extend(fs::create_dir_all(&own).and_then(|()| link()).is_ok().then_some(path));
        }
    }
    for (&pid, path) in namesakes.iter().flat_map(|(pid, all)| all.iter().map(move |it| (*pid, it)))
    {
        // A running JIT goes on writing to its own dump, and to its map if this is `/tmp`.
        let is_ours = path.to_string_lossy().ends_with(".copied.dump");
        if is_ours || !process::is_running(pid) {
            _ = match claimed.contains(path) {
                true => fs::remove_file(path),
                false => fs::rename(path, path.with_added_extension("old")),
            };
        }
    }
}

/// Those from before this run.
fn entries(folder: &Path, scratch: &Scratch) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let earlier = entries.filter(|it| it.metadata().is_ok_and(|it| !scratch.is_older_than(&it)));
    earlier.map(|entry| entry.path())
}

fn earlier_files(folder: &Path, scratch: &Scratch) -> BTreeMap<Pid, Vec<PathBuf>> {
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (pid, path) in entries(folder, scratch).filter_map(|path| Some((pid_of(&path)?, path))) {
        files.entry(pid).or_default().push(path);
    }
    files
}

/// The process that a JIT file is named after.
fn pid_of(path: &Path) -> Option<Pid> {
    let (name, kinds) =
        (path.file_name()?.to_str()?, [("jit-", ".dump"), ("perf-", ".map"), ("hotspot-", ".log")]);
    let middle =
        kinds.iter().find_map(|(start, end)| name.strip_prefix(start)?.strip_suffix(end))?;
    middle.split('.').next()?.parse().ok().map(Pid)
}

fn starts_as_recording(path: &Path) -> bool {
    let mut head = [0; 8];
    let read = open_regular(&head_of(path)).and_then(|mut file| file.read_exact(&mut head));
    read.is_ok() && is_recording(&head)
}

/// Sees to it that `recording` can have its `binaries` once they are built again.
pub fn keep_binaries(
    recording: &Path,
    binaries: &BTreeMap<PathBuf, Option<BuildId>>,
) -> io::Result<()> {
    for (path, id) in binaries {
        let name = path.file_name().unwrap_or_default();
        match id.as_ref().and_then(in_perfs_cache) {
            // perf makes a link, and so a build that writes in place would change the cache too.
            Some(cached) if identity(&cached) == identity(path) => {
                let copy = cached.with_added_extension("new");
                _ = fs::copy(path, &copy).and_then(|_| fs::rename(&copy, &cached));
            }
            Some(_) => {}
            None if binaries.keys().filter(|it| it.file_name() == Some(name)).count() > 1 => {}
            None => {
                fs::create_dir_all(own_folder(recording))?;
                fs::copy(path, own_folder(recording).join(name))?;
            }
        }
    }
    Ok(())
}

fn in_perfs_cache(id: &BuildId) -> Option<PathBuf> {
    let given = env::var_os("PERF_BUILDID_DIR").map(PathBuf::from);
    let (cache, id) = (given.or_else(|| Some(env::home_dir()?.join(".debug")))?, id.to_string());
    let (first, rest) = id.split_at_checked(2)?;
    Some(cache.join(format!(".build-id/{first}/{rest}/elf"))).filter(|path| path.is_file())
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|status| (status.dev(), status.ino()))
}
