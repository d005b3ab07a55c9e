//! Where the files that JITs write are looked for.
//!
//! They have no build id, and their names are used again: every container has a process 1. A jitdump
//! that its process mapped is known by its inode. For a file in /tmp, the evidence is whose /tmp it
//! is in, and whether it was written while the process lived.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashSet;

use super::bytes::head;
use super::finder::{SYMFS, entries_of, modified};
use super::identity::{AtPath, place_of};
use super::ledger::{Kind, Packed, rooted};
use super::origin::Origin;
use super::own_folder::Manifest;
use super::{Bytes, Finder, Inode, JitFileName, MappedAt, Opened, Wanted};
use crate::model::{Address, Pid};

/// The size of a jitdump's header, which has the pid and the time of its run.
pub const DUMP_HEADER_SIZE: usize = 40;
/// File systems round their times, and perf's clock drifts from the wall clock.
const CLOCK_SLACK: Duration = Duration::from_secs(2);
/// The drift is at most one part in this many.
const MAX_DRIFT: u32 = 2000;

/// What a recording says about a process that may have written a file to /tmp.
#[derive(Clone, Debug, Default)]
pub struct RecordedProcess {
    pub pid: Pid,
    /// The start of one of its mappings, which tells it from a later process with its pid.
    pub mapped_address: Option<Address>,
    /// `None` if it ran before the recording began.
    pub start: Option<ProcessStart>,
    pub has_exited: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ProcessStart {
    /// The time of the fork or exec on perf's clock, which usually counts from the boot.
    pub time: Duration,
    /// The time from then to the recording's last sample.
    pub before_end: Duration,
}

/// The JITs' files in `RECORDING.files`.
#[derive(Default)]
pub(super) struct KeptJitFiles {
    paths: Vec<PathBuf>,
    /// The pids in their names.
    pids: FxHashSet<Option<Pid>>,
    recorder: Recorder,
}

/// What made the folder `RECORDING.files`.
#[derive(Clone, Copy, Default)]
enum Recorder {
    Finished,
    Killed,
    /// An early release, which moved files there when a later run would have overwritten them.
    #[default]
    WithoutManifest,
}

impl Finder {
    /// The jitdump that a process announced by mapping it.
    pub fn announced_dump(&self, dump: &Wanted, at: &MappedAt) -> Option<PathBuf> {
        let recorded = dump.file();
        let at_path = self.dump_at_path(dump);
        let certain =
            self.stored_path(dump).filter(|path| path.is_file()).or_else(|| match at_path {
                AtPath::Mapped => None,
                _ => Some(self.open_in_process(dump, std::slice::from_ref(at))?.0),
            });
        if let Some((path, inode)) = certain.zip(dump.inode) {
            self.note(Kind::Jit, place_of(inode), &dump.path, Packed::At(path.clone()));
            return Some(path);
        }

        let mut copies = self.copies_of_jit_file(recorded);
        // Early releases copied JavaScriptCore's dump under the usual name.
        if recorded.extension().is_none()
            && let Some(usual) = JitFileName::of(recorded)
        {
            copies.extend(self.copies_of_jit_file(usual.to_string().as_ref()));
        }
        let original = match at_path {
            AtPath::Mapped => self.host.path(recorded),
            AtPath::Unknown => self.unverified(recorded).filter(|path| !self.is_hidden(path)),
            AtPath::Another => {
                self.remove_same_file(&mut copies, recorded);
                None
            }
        };
        let found = copies.into_iter().chain(original.clone()).find(|path| path.is_file())?;
        let place = self.place_of_jit_file(&found, recorded);
        let found = original.filter(|original| continues(original, &found)).unwrap_or(found);
        if at_path != AtPath::Mapped {
            self.note_if_unverified(Kind::Jit, &found, recorded);
        }
        // Two containers can each have a dump at this path.
        let is_taken = self.ledger().used.get(&place).is_some_and(|it| it.content.path() != found);
        let place = match dump.inode {
            Some(inode) if is_taken && at_path == AtPath::Mapped => place_of(inode),
            _ => place,
        };
        self.note(Kind::Jit, place, &dump.path, Packed::At(found.clone()));
        Some(found)
    }

    /// The file `name` that `process` may have written to /tmp.
    pub fn file_in_tmp(&self, name: JitFileName, process: &RecordedProcess) -> Option<PathBuf> {
        let recorded = name.in_tmp();
        let mut copies = self.copies_of_jit_file(&recorded);
        let original = self.original_in_tmp(name, process);
        if original.as_ref() != Some(&recorded) {
            self.remove_same_file(&mut copies, &recorded);
        }
        let original = original.filter(|path| *path != recorded || self.unverified(path).is_some());
        let found = copies.into_iter().chain(original.clone()).find(|path| path.is_file())?;
        let place = self.place_of_jit_file(&found, &recorded);
        let found = original.filter(|original| continues(original, &found)).unwrap_or(found);
        self.note_if_unverified(Kind::Jit, &found, &recorded);
        self.note(Kind::Jit, place, &recorded.to_string_lossy(), Packed::At(found.clone()));
        Some(found)
    }

    /// As [`Self::file_in_tmp`], but looks only in /tmp itself, and not for a copy beside the
    /// recording.
    fn original_in_tmp(&self, name: JitFileName, process: &RecordedProcess) -> Option<PathBuf> {
        let on_host = name.in_tmp();
        let is_local = self.origin() == Origin::ThisBoot && !self.is_unpacked;
        let running = match process.mapped_address {
            Some(address) if is_local => self.host.running_process(process.pid, address),
            _ => None,
        };
        let Some(running) = running else {
            return self.host.path(on_host).filter(|path| self.may_be_from(path, process, None));
        };
        let inner = JitFileName { pid: Some(running.inner_pid), ..name };
        let path = rooted(&running.root, inner.in_tmp());
        // A link would be followed in our root, and not in that of the process.
        if path.is_symlink() || !self.may_be_from(&path, process, Some(running.started)) {
            return None;
        }
        Some(if Inode::at(&path) == Inode::at(&on_host) { on_host } else { path })
    }

    /// Whether the file at `path` was last written at a time when `process` can have written it.
    /// `started` is the start of the process, if it still runs.
    fn may_be_from(
        &self,
        path: &Path,
        process: &RecordedProcess,
        started: Option<SystemTime>,
    ) -> bool {
        let Some(written) = modified(path) else { return false };
        let is_passed_over = match self.kept_jit_files().recorder {
            // The recorder has copied every map of the run. `jcmd` may have written one since.
            Recorder::Finished => {
                JitFileName::pid_of_map(path).is_some() && Some(written) <= self.finished
            }
            Recorder::Killed => false,
            Recorder::WithoutManifest => self.is_hidden(path),
        };
        if is_passed_over {
            return false;
        }
        let end = self.finished.map(|end| end + CLOCK_SLACK);
        match (self.origin(), self.host.boot_time()) {
            (Origin::ThisBoot, Some(boot)) => {
                let start = started.or_else(|| Some(self.earliest_time_of(process.start?, boot)));
                let is_later =
                    started.is_none() && process.has_exited && end.is_some_and(|end| written > end);
                written + CLOCK_SLACK >= start.unwrap_or(boot) && !is_later
            }
            (Origin::EarlierBoot, Some(boot)) => written < boot,
            _ => true,
        }
    }

    /// A time on the wall clock that is not after `start`. Either estimate alone can be too late: the
    /// first if perf had another clock, and the second if the recording was copied.
    fn earliest_time_of(&self, start: ProcessStart, boot: SystemTime) -> SystemTime {
        let by_boot = boot.checked_add(start.time - start.time / MAX_DRIFT);
        let end = self.finished.unwrap_or_else(SystemTime::now);
        let by_recording = end.checked_sub(start.before_end);
        by_boot.into_iter().chain(by_recording).min().unwrap_or(boot)
    }

    /// The files that `--jit` names.
    pub fn jit_given(&self) -> Vec<PathBuf> {
        for (index, path) in self.search.jit.iter().enumerate().filter(|(_, path)| path.is_file()) {
            // The name may hold the pid, so it stays as it is.
            let place = rooted(format!("jit/{index:04}"), path.file_name().unwrap_or_default());
            self.note(Kind::GivenJit, place, &path.to_string_lossy(), Packed::At(path.clone()));
        }
        self.search.jit.clone()
    }

    /// The jitdumps, perf maps and HotSpot logs beside the recording. Some may be of another run.
    pub fn jit_beside(&self) -> Vec<PathBuf> {
        let mut beside = jit_files_in(&self.folder);
        beside.retain(|path| !self.is_hidden(path));
        [self.kept_jit_files().paths.clone(), beside].concat()
    }

    /// Records that one of the files from [`Self::jit_beside`] belongs to the recording.
    pub fn note_jit(&self, path: &Path) {
        if let Some(name) = self.name_beside(path) {
            self.note(Kind::Jit, name.into(), &name.to_string_lossy(), Packed::At(path.into()));
        }
    }

    /// Makes an archive hold `bytes` in place of the JIT's file at `path`.
    pub fn pack_instead(&self, path: &Path, bytes: Bytes) {
        for used in self.ledger().used.values_mut().filter(|used| used.content.path() == path) {
            used.content = Packed::Read(Opened { path: path.into(), bytes: bytes.clone() });
        }
    }

    /// Where the user or the recorder may have put a copy of the file that was at `recorded`.
    fn copies_of_jit_file(&self, recorded: &Path) -> Vec<PathBuf> {
        let mut places = self.brought_along(recorded);
        places.retain(|place| self.is_given(place) || !self.is_hidden(place));
        places
    }

    /// The path of `found` in an archive. A file beside the recording stays there, since
    /// [`Self::jit_beside`] finds it too, and it must not be packed twice.
    fn place_of_jit_file(&self, found: &Path, recorded: &Path) -> PathBuf {
        self.name_beside(found).map_or_else(|| rooted(SYMFS, recorded), PathBuf::from)
    }

    fn name_beside<'a>(&self, path: &'a Path) -> Option<&'a OsStr> {
        let folder = path.parent()?;
        let is_beside = folder == self.folder || Some(folder) == self.own_folder.as_deref();
        if is_beside { path.file_name() } else { None }
    }

    fn kept_jit_files(&self) -> &KeptJitFiles {
        self.kept_jit_files.get_or_init(|| {
            let Some(folder) = &self.own_folder else { return KeptJitFiles::default() };
            let paths = jit_files_in(folder);
            let pids = paths.iter().filter_map(JitFileName::of).map(|name| name.pid).collect();
            let recorder = match Manifest::read(folder) {
                // A manifest has patterns in place of names until the run has ended.
                Some(manifest) if manifest.files.iter().any(|it| it.contains('*')) => {
                    Recorder::Killed
                }
                Some(_) => Recorder::Finished,
                None => Recorder::WithoutManifest,
            };
            KeptJitFiles { paths, pids, recorder }
        })
    }

    /// Whether `path` is of another run, since the recording's folder has files of that process.
    fn is_hidden(&self, path: &Path) -> bool {
        path.parent() != self.own_folder.as_deref()
            && JitFileName::of(path).is_some_and(|it| self.kept_jit_files().pids.contains(&it.pid))
    }
}

fn jit_files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths =
        entries_of(folder, |name| name.contains('.') && JitFileName::of(name).is_some());
    paths.retain(|path| path.is_file());
    paths
}

/// Whether `copy` was made of the jitdump `original` before the JIT had finished it.
fn continues(original: &Path, copy: &Path) -> bool {
    let len = |path: &Path| path.metadata().map_or(0, |status| status.len());
    original.extension().is_some_and(|end| end == "dump")
        && len(original) > len(copy)
        && head::<DUMP_HEADER_SIZE>(copy).is_some_and(|header| Some(header) == head(original))
}
