//! Decides which file a process had mapped. That is not always the file at the mapping's path: the
//! process may have run in a container or a chroot, and the file may have been deleted or replaced.
//!
//! The build ids in a recording's header do not settle this. When the recording ends, perf reads
//! them from whatever is then at each path. A mapping's device and inode come from the kernel.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::MutexGuard;
use std::time::SystemTime;

use object::elf::ELFMAG;
use rustc_hash::FxHashMap;

use super::finder::build_id_at;
use super::host::change_time;
use super::ledger::{Kind, Packed, rooted};
use super::origin::Origin;
use super::selection::build_id_of;
use super::{BuildId, Bytes, Finder, Inode, Opened, RecordedInode, Wanted, open_regular};
use crate::model::Pid;

/// The folder of entries that are named after a [`FileIdentity`], in `RECORDING.files` or an archive.
/// An entry is a copy of the mapped binary or jitdump. The entry for an inode may instead hold the
/// file's build id in hex, or be empty if the file was not found.
const STORE: &str = "binaries";

/// What the kernel records about a mapped file. With `--buildid-mmap` that is its build id.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FileIdentity {
    Inode(RecordedInode),
    Build(BuildId),
}

impl FileIdentity {
    /// The file at `path`, if it is this one.
    pub fn open(&self, path: &Path) -> Option<File> {
        open_regular(path).ok().filter(|file| match self {
            Self::Inode(inode) => inode.is(file),
            Self::Build(id) => BuildId::of_file(file).is_some_and(|actual| actual.matches(id)),
        })
    }

    /// Opens the file that a running process has mapped from `path`, in whichever root that is.
    pub fn open_in_process(&self, path: &Path, at: &MappedAt) -> Option<(PathBuf, File)> {
        at.paths_in_proc(path).find_map(|path| Some((path.clone(), self.open(&path)?)))
    }

    /// The path of the file's entry, relative to `RECORDING.files` or to an archive.
    pub fn place(&self) -> PathBuf {
        Path::new(STORE).join(match self {
            Self::Inode(inode) => inode.to_string(),
            // The kernel records no more than 20 bytes of an id.
            Self::Build(id) => format!("{:.40}", id.to_string()),
        })
    }
}

/// Where one process had a file mapped.
#[derive(Clone, Debug)]
pub struct MappedAt {
    pub pid: Pid,
    pub addresses: Range<u64>,
}

/// What is known about the file that this machine now has at a mapping's path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum AtPath {
    Mapped,
    Another,
    Unknown,
}

impl MappedAt {
    fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.pid.0).into()
    }

    /// The paths in /proc that may lead to the file that the process has mapped from `path`. The
    /// last two also lead to a deleted file, and the last one needs privileges.
    fn paths_in_proc(&self, path: &Path) -> impl Iterator<Item = PathBuf> {
        let Range { start, end } = self.addresses;
        let root = self.root();
        // If perf attached to a process in a chroot, the path starts with the folder of that root.
        let chroot = root.read_link().ok().filter(|folder| folder.parent().is_some());
        let in_chroot = chroot.and_then(|folder| Some(root.join(path.strip_prefix(folder).ok()?)));
        let by_descriptor = ["exe".into(), format!("map_files/{start:x}-{end:x}")];
        let by_descriptor = by_descriptor.map(|name| root.with_file_name(name));
        [rooted(&root, path)].into_iter().chain(in_chroot).chain(by_descriptor)
    }
}

impl Wanted {
    fn identity(&self) -> Option<FileIdentity> {
        self.inode
            .map(FileIdentity::Inode)
            .or_else(|| self.build_id.clone().map(FileIdentity::Build))
    }
}

impl Finder {
    /// Corrects `listed`, which is a mapped file as the recording names it. If the record has no
    /// `inode`, its build id is from the kernel. `mappings` are some of those of the file.
    pub fn identify(
        &self,
        listed: &Wanted,
        inode: Option<RecordedInode>,
        mappings: &[MappedAt],
    ) -> Wanted {
        let Some(inode) = inode else {
            self.open_by_build_id(listed, mappings);
            return listed.clone();
        };
        let by_inode = Wanted { build_id: None, inode: Some(inode), ..listed.clone() };
        let at_path = self.at_path(&by_inode);
        if at_path != AtPath::Mapped {
            self.note_container(mappings);
        }
        let wanted = if let Some(stored) = self.stored(&by_inode) {
            self.hold(by_inode, stored)
        } else if self.search.is_archive {
            listed.clone()
        } else {
            self.identify_on_host(listed, by_inode, at_path, mappings)
        };
        // An archive learns of a file's later versions from their entries.
        if wanted.build_id != listed.build_id || inode.since.is_some() {
            self.note_build_id(&wanted, inode);
        }
        wanted
    }

    /// Records the true build id of the file with `inode`, for an archive. Whoever opens the
    /// archive cannot check this machine's files.
    pub(super) fn note_build_id(&self, wanted: &Wanted, inode: RecordedInode) {
        let id = wanted.build_id.as_ref().map(BuildId::to_string).unwrap_or_default();
        let content = Opened { path: PathBuf::new(), bytes: id.into_bytes().into() };
        self.note(Kind::BuildId, place_of(inode), &wanted.path, Packed::Read(content));
    }

    fn identify_on_host(
        &self,
        listed: &Wanted,
        by_inode: Wanted,
        at_path: AtPath,
        mappings: &[MappedAt],
    ) -> Wanted {
        if at_path != AtPath::Mapped
            && let Some((path, file)) = self.open_in_process(&by_inode, mappings)
            && file.metadata().is_ok_and(|status| !self.was_written_later(&status))
            && let Ok(bytes) = Bytes::mapped(&file, &path)
            && bytes.starts_with(&ELFMAG)
        {
            return self.hold(by_inode, Opened { path, bytes });
        }
        let goes_by_inode = match &listed.build_id {
            Some(id) => {
                at_path == AtPath::Another && self.was_read_from_another_file(&by_inode, id)
            }
            None => at_path != AtPath::Unknown || self.origin() == Origin::ThisBoot,
        };
        if goes_by_inode { by_inode } else { listed.clone() }
    }

    /// A recording that was killed does not name its machine. It is from this one if a file that it
    /// mapped is still here.
    pub fn look_for_origin<'a>(
        &self,
        mut files: impl Iterator<Item = (&'a Wanted, RecordedInode)>,
    ) {
        let is_here = |(listed, inode): (&Wanted, _)| {
            self.at_path(&Wanted { inode: Some(inode), ..listed.clone() }) == AtPath::Mapped
        };
        if self.origin() == Origin::Unknown && files.any(is_here) {
            self.origin.get_or_init(|| self.boot_of_recording());
        }
    }

    pub(super) fn at_path(&self, binary: &Wanted) -> AtPath {
        self.judge_path(binary, |status| self.was_written_later(status))
    }

    /// Whether the jitdump at the recorded path is the one that was mapped. Its file times are not
    /// checked, since a JIT may go on writing after the recording.
    pub(super) fn dump_at_path(&self, dump: &Wanted) -> AtPath {
        self.judge_path(dump, |_| false)
    }

    fn judge_path(&self, wanted: &Wanted, has_changed: impl Fn(&Metadata) -> bool) -> AtPath {
        let file = self.host.path(wanted.file()).and_then(|path| open_regular(&path).ok());
        let Some(file) = file else { return AtPath::Unknown };
        if wanted.is_deleted() {
            return AtPath::Another;
        }
        let Some((inode, status)) = wanted.inode.zip(file.metadata().ok()) else {
            return AtPath::Unknown;
        };
        match self.origin() {
            _ if inode.is(&file) && !has_changed(&status) => AtPath::Mapped,
            Origin::ThisBoot => AtPath::Another,
            // A device may get another number when the machine boots.
            Origin::EarlierBoot if inode.is_on_device_of(&status) => AtPath::Another,
            _ => AtPath::Unknown,
        }
    }

    /// Whether a file was written after the recording ended. It may have the recorded inode all the
    /// same: `cp` overwrites in place, and a new file often gets the number of a deleted one.
    fn was_written_later(&self, status: &Metadata) -> bool {
        let Some(end) = self.finished else { return false };
        let is_later = |time: io::Result<SystemTime>| time.is_ok_and(|time| time > end);
        is_later(status.created()) || is_later(status.modified()) && change_time(status) > end
    }

    /// Whether perf took `id` from the file that is at the path of `wanted`, which was not mapped.
    /// It did not if that file came later, as a second build of the same source does.
    fn was_read_from_another_file(&self, wanted: &Wanted, id: &BuildId) -> bool {
        let has_inode =
            |path: &PathBuf| wanted.identity().is_some_and(|it| it.open(path).is_some());
        let arrived = wanted.file().metadata().ok().map(|status| change_time(&status));
        arrived <= Some(self.recorded)
            && build_id_at(wanted.file()).is_some_and(|actual| actual.matches(id))
            // Where it can, perf's cache has a hard link to the file whose id it read.
            && !self.cache.paths(id, "elf").iter().any(has_inode)
    }

    /// The file `wanted`, through a process that still has it mapped.
    pub(super) fn open_in_process(
        &self,
        wanted: &Wanted,
        mappings: &[MappedAt],
    ) -> Option<(PathBuf, File)> {
        let identity = wanted.identity()?;
        self.if_reachable(mappings)
            .iter()
            .find_map(|at| identity.open_in_process(wanted.file(), at))
    }

    fn open_by_build_id(&self, wanted: &Wanted, mappings: &[MappedAt]) -> Option<()> {
        // Most processes share this machine's files, and those are opened when they are needed.
        let on_host = if wanted.is_deleted() { None } else { Inode::at(wanted.file()) };
        let shares_it = |at: &MappedAt| Inode::at(&rooted(at.root(), wanted.file())) == on_host;
        if wanted.file().is_relative()
            || on_host.is_some() && self.if_reachable(mappings).iter().any(shares_it)
        {
            return None;
        }
        let (path, file) = self.open_in_process(wanted, mappings)?;
        self.note_container(mappings);
        let bytes = Bytes::mapped(&file, &path).ok()?;
        self.held().entry(wanted.clone()).or_insert(Opened { path, bytes });
        Some(())
    }

    /// Notes the root of a running process that has mapped a file which this machine does not have.
    fn note_container(&self, mappings: &[MappedAt]) {
        let mut roots = self.if_reachable(mappings).iter().map(MappedAt::root);
        if let Some((inode, root)) = roots.find_map(|root| Some((Inode::at(&root)?, root))) {
            self.ledger().container_roots.entry(inode).or_insert(root);
        }
    }

    /// The root of the recorded container, if there is exactly one that still runs.
    pub(super) fn container_root(&self) -> Option<PathBuf> {
        let roots = &self.ledger().container_roots;
        if roots.len() == 1 { roots.values().next().cloned() } else { None }
    }

    /// `mappings`, if their processes may be running on this machine.
    fn if_reachable<'a>(&self, mappings: &'a [MappedAt]) -> &'a [MappedAt] {
        let may_run = matches!(self.origin(), Origin::ThisBoot | Origin::Unknown);
        if may_run && !self.search.is_archive && self.host.path("/proc").is_some() {
            mappings
        } else {
            &[]
        }
    }

    /// The path of the entry for `wanted` in the folder [`STORE`].
    pub(super) fn stored_path(&self, wanted: &Wanted) -> Option<PathBuf> {
        Some(self.store()?.with_file_name(wanted.identity()?.place()))
    }

    /// The path of the folder [`STORE`].
    pub(super) fn store(&self) -> Option<PathBuf> {
        // `jittui top` reads a pipe, and passes its temporary folder as the recording's folder.
        let is_beside = self.is_unpacked || self.finished.is_none();
        let folder = if is_beside { &self.folder } else { self.own_folder.as_ref()? };
        Some(folder.join(STORE))
    }

    fn stored(&self, wanted: &Wanted) -> Option<Opened> {
        Opened::open(self.stored_path(wanted)?).ok()
    }

    /// The exact file that was mapped as `wanted`, if it was reached through its process or was
    /// kept.
    pub(super) fn mapped_file(&self, wanted: &Wanted) -> Option<Opened> {
        let held = self.held().get(wanted).cloned();
        held.or_else(|| {
            let entry = self.stored(wanted)?;
            // `jittui top` writes the entry for an inode at the first sample, which may be after
            // `identify` has looked for it.
            match BuildId::from_hex(&entry.bytes) {
                Some(id) => self.stored(&Wanted { build_id: Some(id), ..Wanted::default() }),
                None => Some(entry).filter(|entry| !entry.bytes.is_empty()),
            }
        })
    }

    fn held(&self) -> MutexGuard<'_, FxHashMap<Wanted, Opened>> {
        self.held.lock().expect("no thread panics while it adds a file")
    }

    /// Keeps the file that was mapped for [`Self::binary`], since its process may end at any time.
    /// Returns `by_inode`, with the true build id in place of the inode if there is one.
    fn hold(&self, by_inode: Wanted, file: Opened) -> Wanted {
        let is_elf = file.bytes.starts_with(&ELFMAG);
        let id = if is_elf { build_id_of(&file.bytes) } else { BuildId::from_hex(&file.bytes) };
        let wanted = match id {
            Some(id) => Wanted { build_id: Some(id), inode: None, ..by_inode },
            None => by_inode,
        };
        if is_elf {
            self.held().entry(wanted.clone()).or_insert(file);
        }
        wanted
    }
}

pub(super) fn place_of(inode: RecordedInode) -> PathBuf {
    FileIdentity::Inode(inode).place()
}
