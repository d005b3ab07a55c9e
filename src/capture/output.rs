//! The recording that `jittui record` writes, its folder, and the earlier recordings of that name.
//!
//! As in perf, the last recording becomes `NAME.old`, and the one before that is dropped. The
//! folder of each is renamed or dropped with it. Nothing is dropped before the new run is known to
//! have started, and only the files that a folder's manifest lists are ever deleted.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};

use super::runtime::TOOLS;
use crate::files::own_folder::{self, Fingerprint, MANIFEST, Manifest, usual_path};
use crate::files::{Inode, entries_of};
use crate::ingest::Format;
use crate::model::Diagnostic;

/// What the manifest lists while perf runs, so that the folder of a killed run can be dropped too.
const FILES_OF_A_RUN: [&str; 11] = [
    "jit-*.dump",
    "perf-*.map",
    "perfinfo-*.map",
    "hotspot-*.log",
    "v8-*",
    "isolate-*-v8.log",
    "luajit-*.log",
    "*.new",
    "binaries/*",
    "tools/*",
    own_folder::NOTES,
];
/// With this file, git and npm leave the folder out. It holds a program's memory, and `npm pack`
/// fails on a dump that grows.
const GITIGNORE: &str = ".gitignore";
/// The oldest recording waits under this name in the new folder until the new run has started.
const DROPPED: &str = "dropped";
/// Another jittui holds the lock on the parent folder only while it renames a few files.
const LOCK_TRIES: u32 = 200;
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub struct Output {
    /// All paths in this struct are absolute.
    recording: PathBuf,
    folder: PathBuf,
    /// The open folder. Its lock tells another jittui that this name is in use.
    _lock: File,
    /// The renames that moved earlier recordings out of the way, in their order.
    renames: Vec<(PathBuf, PathBuf)>,
    /// The recordings with a time in their names that were there before this run.
    earlier: Vec<PathBuf>,
    manifest: Manifest,
    /// The file that the manifest's last fingerprint is of.
    fingerprinted: Option<Inode>,
    diagnostics: Vec<Diagnostic>,
}

impl Output {
    /// Moves an earlier recording of this name out of the way, and creates the new recording's
    /// folder.
    pub fn claim(name: &Path) -> anyhow::Result<Self> {
        let recording = std::path::absolute(name)?;
        let parent = name.file_name().and(recording.parent());
        let parent = parent.context("-o needs the name of a file")?;
        ensure!(parent.is_dir(), "there is no folder {}; make it, or change -o", parent.display());
        let _parent_lock = lock_briefly(parent);
        let folder = usual_path(&recording);
        let has_earlier = check_names(&recording)?;
        // A run that was killed has not dropped its oldest recording.
        let new = new_folder(&recording);
        let left = [&folder, &new].map(|folder| drop_oldest(&recording, folder));
        let diagnostics = Vec::from_iter(left.into_iter().flatten());
        _ = remove_listed(&new).or_else(|_| fs::remove_dir(&new));
        let files = FILES_OF_A_RUN.into_iter().chain([GITIGNORE]);
        let manifest = Manifest::new(files.map(Into::into).collect());
        let mut renames = Vec::new();
        let made = make_folder(&new, &manifest).and_then(|lock| {
            make_way(&recording, has_earlier, &mut renames)
                .inspect_err(|_| undo(&recording, &renames))?;
            Ok(lock)
        });
        let lock = made.with_context(|| {
            format!("cannot write to {}; name another place with -o", parent.display())
        })?;
        let earlier = with_timestamps(&recording);
        Ok(Self {
            recording,
            folder,
            _lock: lock,
            renames,
            earlier,
            manifest,
            fingerprinted: None,
            diagnostics,
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// What perf has written, the latest last. With `--switch-output` or `--timestamp-filename`,
    /// perf adds a time to the name.
    pub fn recordings(&self) -> Vec<PathBuf> {
        let mut all = with_timestamps(&self.recording);
        all.retain(|path| !self.earlier.contains(path));
        all.insert(0, self.recording.clone());
        all.retain(|path| starts_as_recording(path));
        all
    }

    /// Names the recording in the manifest while perf still writes it, in case jittui is killed.
    pub fn update_fingerprint(&mut self) {
        // With `--switch-output`, perf renames the file from time to time, and begins another.
        let file = Inode::at(&self.recording);
        let known = &mut self.manifest.recordings;
        let is_known = file == self.fingerprinted;
        if is_known && known.last().is_some_and(Fingerprint::is_complete) {
            return;
        }
        let Some(fingerprint) = Fingerprint::of(&self.recording, u64::MAX) else { return };
        if known.last() != Some(&fingerprint) {
            if is_known {
                known.pop();
            }
            known.push(fingerprint);
            self.fingerprinted = file;
            _ = self.manifest.write(&self.folder);
        }
    }

    /// For a run that did not start: removes what it wrote, and undoes the renames.
    pub fn roll_back(self) {
        let _parent_lock = self.recording.parent().map(lock_briefly);
        _ = remove_recording(&self.recording);
        undo(&self.recording, &self.renames);
    }

    /// Drops the oldest recording, and completes the manifest.
    pub fn commit(mut self) -> Vec<Diagnostic> {
        let recordings = self.recordings();
        let mut diagnostics = self.diagnostics;
        diagnostics.extend(drop_oldest(&self.recording, &self.folder));
        let mut files = paths_in(&self.folder);
        files.retain(|path| self.manifest.lists(path));
        // The files stay private if they are copied out of the folder.
        for file in files.iter().filter(|file| !file.contains('/')) {
            _ = fs::set_permissions(self.folder.join(file), Permissions::from_mode(0o600));
        }
        self.manifest.files = files;
        let fingerprints = recordings.iter().filter_map(|path| Fingerprint::of(path, u64::MAX));
        self.manifest.recordings = fingerprints.collect();
        let result = match self.manifest.files.iter().all(|file| file == GITIGNORE) {
            true => remove_listed(&self.folder),
            false => self.manifest.write(&self.folder),
        };
        if let Err(error) = result {
            let cause = format!("cannot write to {}: {error}", self.folder.display());
            diagnostics.push(Diagnostic::new(cause));
        }
        diagnostics
    }
}

/// Tries for two seconds to lock `folder`. If the file system has no locks, or another program
/// holds the lock, jittui continues without it.
fn lock_briefly(folder: &Path) -> Option<File> {
    let folder = File::open(folder).ok()?;
    for _ in 0..LOCK_TRIES {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            _ => break,
        }
    }
    Some(folder)
}

/// Refuses to move or replace what is not a recording. Returns whether there is an earlier one.
fn check_names(recording: &Path) -> anyhow::Result<bool> {
    let folder = usual_path(recording);
    let is_locked = |open: File| matches!(open.try_lock(), Err(TryLockError::WouldBlock));
    if folder.is_dir() && File::open(&folder).is_ok_and(is_locked) {
        bail!("another jittui is recording to {}; wait for it, or change -o", recording.display());
    }
    let has_earlier = holds_recording(recording)?;
    let mut pairs = vec![(recording.to_owned(), has_earlier)];
    if has_earlier {
        let old = recording.with_added_extension("old");
        pairs.push((old.clone(), holds_recording(&old)?));
    }
    for (recording, exists) in pairs {
        let folder = usual_path(&recording);
        let is_ours = match folder.symlink_metadata() {
            Ok(status) => status.is_dir() && (exists || Manifest::read(&folder).is_some()),
            Err(_) => true,
        };
        ensure!(is_ours, "{} belongs to no recording; move it, or change -o", folder.display());
    }
    Ok(has_earlier)
}

/// Whether `path` is a recording. Fails if it exists, but is neither a recording nor an empty file.
fn holds_recording(path: &Path) -> anyhow::Result<bool> {
    let Ok(status) = path.symlink_metadata() else { return Ok(false) };
    if status.is_file() && status.len() == 0 {
        return Ok(false);
    }
    let is_perfs = |file: &String| {
        let is_of_thread = file.strip_prefix("data.").is_some_and(|it| it.parse::<u32>().is_ok());
        file == "data" || is_of_thread || file.starts_with("kcore_dir")
    };
    ensure!(
        starts_as_recording(path) && paths_in(path).iter().all(is_perfs),
        "{} is not a recording, and would be replaced; move it, or change -o",
        path.display()
    );
    Ok(true)
}

fn starts_as_recording(path: &Path) -> bool {
    Format::of(path) == Some(Format::Recording)
}

/// The name of the new folder until the earlier one has been moved out of the way.
fn new_folder(recording: &Path) -> PathBuf {
    recording.with_added_extension("jittui-new")
}

/// Frees the name of `recording`, and gives the new folder its name.
fn make_way(
    recording: &Path,
    has_earlier: bool,
    renames: &mut Vec<(PathBuf, PathBuf)>,
) -> io::Result<()> {
    let old = recording.with_added_extension("old");
    let new = new_folder(recording);
    let dropped = new.join(DROPPED);
    let moves = match has_earlier {
        true => vec![(old.clone(), dropped), (recording.into(), old)],
        false => vec![(recording.into(), dropped)],
    };
    let with_folders =
        moves.into_iter().flat_map(|(from, to)| [(usual_path(&from), usual_path(&to)), (from, to)]);
    for (from, to) in with_folders.chain([(new, usual_path(recording))]) {
        if from.symlink_metadata().is_ok() {
            fs::rename(&from, &to)?;
            renames.push((from, to));
        }
    }
    Ok(())
}

/// Undoes `renames`, and removes the new folder.
fn undo(recording: &Path, renames: &[(PathBuf, PathBuf)]) {
    for (from, to) in renames.iter().rev() {
        // Whatever has taken the name meanwhile must not be replaced.
        if from.symlink_metadata().is_err() {
            _ = fs::rename(to, from);
        }
    }
    _ = remove_listed(&new_folder(recording));
}

/// Returns the folder, open and locked.
fn make_folder(folder: &Path, manifest: &Manifest) -> io::Result<File> {
    DirBuilder::new().mode(0o700).create(folder)?;
    let written = manifest.write(folder).and_then(|()| fs::write(folder.join(GITIGNORE), "*\n"));
    let open = written.and_then(|()| File::open(folder));
    let open = open.inspect_err(|_| _ = fs::remove_dir_all(folder))?;
    _ = open.try_lock();
    Ok(open)
}

/// Deletes the recording that was put aside. Its folder stays if a copy of the recording needs it,
/// and so do the files that are not jittui's.
fn drop_oldest(recording: &Path, waits_in: &Path) -> Option<Diagnostic> {
    Manifest::read(waits_in)?;
    let dropped = waits_in.join(DROPPED);
    let folder = usual_path(&dropped);
    _ = remove_recording(&dropped);
    folder.symlink_metadata().ok()?;
    let manifest = Manifest::read(&folder);
    let mut neighbours = entries_of(recording.parent()?, |_| true)
        .into_iter()
        .filter(|path| starts_as_recording(path));
    let copy = manifest.and_then(|manifest| neighbours.find(|path| manifest.names(path)));
    let needs_it = |copy: &PathBuf| {
        Manifest::read(&usual_path(copy)).is_none_or(|manifest| !manifest.names(copy))
    };
    let copy = copy.filter(needs_it);
    if copy.is_none() && remove_listed(&folder).is_ok() {
        return None;
    }
    let stem = copy.clone().unwrap_or_else(|| recording.with_added_extension("kept"));
    let numbered = (2..).map(|number| stem.with_added_extension(number.to_string()));
    let mut names = [stem.clone()].into_iter().chain(numbered).map(|stem| usual_path(&stem));
    let name = names.find(|name| name.symlink_metadata().is_err())?;
    fs::rename(&folder, &name).ok()?;
    copy.is_none().then(|| {
        let cause = "the folder of the dropped recording has files that its manifest does not list";
        Diagnostic::new(format!("{cause}, so it was renamed to {}", name.display()))
            .with_remedy("remove it when you no longer need them")
    })
}

fn remove_recording(path: &Path) -> io::Result<()> {
    match path.symlink_metadata()?.is_dir() {
        true => fs::remove_dir_all(path),
        false => fs::remove_file(path),
    }
}

/// Deletes the files that the manifest lists, and then the folder. Fails if others are left.
fn remove_listed(folder: &Path) -> io::Result<()> {
    let manifest = Manifest::read(folder).ok_or(io::ErrorKind::NotFound)?;
    // A runtime may have left empty folders in this one.
    if manifest.lists(&format!("{TOOLS}/")) {
        _ = fs::remove_dir_all(folder.join(TOOLS));
    }
    for path in paths_in(folder).iter().filter(|path| manifest.lists(path)) {
        fs::remove_file(folder.join(path))?;
        for parent in Path::new(path).ancestors().skip(1).filter(|it| *it != Path::new("")) {
            _ = fs::remove_dir(folder.join(parent));
        }
    }
    fs::remove_file(folder.join(MANIFEST))?;
    fs::remove_dir(folder)
}

/// All files below `folder`, relative to it. A link is a file, and is not followed.
fn paths_in(folder: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    let mut waiting = entries_of(folder, |_| true);
    while let Some(path) = waiting.pop() {
        if path.symlink_metadata().is_ok_and(|status| status.is_dir()) {
            waiting.extend(entries_of(&path, |_| true));
        } else if let Ok(relative) = path.strip_prefix(folder) {
            paths.push(relative.to_string_lossy().into());
        }
    }
    paths.sort();
    paths
}

/// The files whose names are that of `recording` and a time, the latest last.
fn with_timestamps(recording: &Path) -> Vec<PathBuf> {
    let has_timestamp = |path: &PathBuf| {
        let stamp = path.extension().and_then(|it| it.to_str()?.parse::<u64>().ok());
        stamp.is_some() && path.file_stem() == recording.file_name()
    };
    let mut all = Vec::from_iter(
        entries_of(recording.parent().unwrap_or(recording), |_| true)
            .into_iter()
            .filter(has_timestamp),
    );
    all.sort();
    all
}
