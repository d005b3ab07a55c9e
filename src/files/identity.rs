//! Decides which file a process had mapped. That is not always the file at the mapping's path: the
//! process may have run in a container or a chroot, and the file may have been deleted or replaced.
//!
//! The build ids in a recording's header do not settle this. When the recording ends, perf reads
//! them from whatever is then at each path. A mapping's device and inode come from the kernel.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::elf::ELFMAG;

use super::finder::{Origin, build_id_at};
use super::ledger::{Kind, Packed, rooted};
use super::selection::build_id_of;
use super::{BuildId, Bytes, Finder, Host, Inode, Opened, RecordedInode, Wanted, open_regular};
use crate::model::Pid;

/// The folder of files that are named after a [`RecordedInode`], in `RECORDING.files` or an archive.
/// Each is a copy of the mapped file. In an archive it may also hold only the file's build id, or be
/// empty if the file was not found.
pub const BY_INODE: &str = "binaries";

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

impl Host {
    /// The paths in /proc that may lead to the file that a running process has mapped from `path`.
    /// The last two also lead to a deleted file, and the last one needs privileges.
    pub fn paths_in_process(
        &self,
        path: &Path,
        at: &MappedAt,
    ) -> impl Iterator<Item = PathBuf> + use<> {
        let Range { start, end } = at.addresses;
        let inside =
            [rooted("root", path), "exe".into(), format!("map_files/{start:x}-{end:x}").into()];
        self.process(at.pid)
            .into_iter()
            .flat_map(move |process| inside.clone().map(|it| process.join(it)))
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
        let wanted = if let Some(stored) = self.stored(inode) {
            self.hold(by_inode, stored)
        } else if self.search.is_archive {
            listed.clone()
        } else {
            self.identify_on_host(listed, by_inode, mappings)
        };
        if wanted.build_id != listed.build_id {
            self.note_build_id(&wanted, inode);
        }
        wanted
    }

    /// Whoever opens an archive cannot look at this machine, so the archive says what was found out.
    pub(super) fn note_build_id(&self, wanted: &Wanted, inode: RecordedInode) {
        let id = wanted.build_id.as_ref().map(BuildId::to_string).unwrap_or_default();
        let content = Opened { path: PathBuf::new(), bytes: id.into_bytes().into() };
        self.note(Kind::BuildId, place_of(inode), &wanted.path, Packed::Read(content));
    }

    fn identify_on_host(&self, listed: &Wanted, by_inode: Wanted, mappings: &[MappedAt]) -> Wanted {
        let at_path = self.at_path(&by_inode);
        if at_path != AtPath::Mapped
            && let Some((path, file)) = self.open_in_process(&by_inode, mappings)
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

    pub(super) fn at_path(&self, wanted: &Wanted) -> AtPath {
        let Some(file) = self.host.path(wanted.file()).and_then(|path| open_regular(&path).ok())
        else {
            return AtPath::Unknown;
        };
        if wanted.is_deleted() {
            return AtPath::Another;
        }
        let Some((inode, status)) = wanted.inode.zip(file.metadata().ok()) else {
            return AtPath::Unknown;
        };
        // Without a generation, only its age tells a new file from the old one with that number.
        let is_new = !inode.has_generation()
            && status.created().ok().zip(self.finished).is_some_and(|(made, end)| made > end);
        match self.origin() {
            _ if inode.is(&file) && !is_new => AtPath::Mapped,
            Origin::ThisBoot => AtPath::Another,
            // A device may get another number when the machine boots.
            Origin::EarlierBoot if inode.is_on_device_of(&status) => AtPath::Another,
            _ => AtPath::Unknown,
        }
    }

    /// Whether perf took `id` from the file that is at the path of `wanted`, which was not mapped.
    /// It did not if that file came later, as a second build of the same source does.
    fn was_read_from_another_file(&self, wanted: &Wanted, id: &BuildId) -> bool {
        let has_inode = |path: &PathBuf| {
            open_regular(path).is_ok_and(|file| wanted.inode.is_some_and(|inode| inode.is(&file)))
        };
        let arrived = wanted.file().metadata().ok().map(|status| super::host::change_time(&status));
        arrived <= Some(self.recorded)
            && build_id_at(wanted.file()).is_some_and(|actual| actual.matches(id))
            // Where it can, perf's cache has a hard link to the file whose id it read.
            && !self.cache.paths(id, "elf").iter().any(has_inode)
    }

    /// The file with the inode of `wanted`, through a process that still has it mapped.
    pub(super) fn open_in_process(
        &self,
        wanted: &Wanted,
        mappings: &[MappedAt],
    ) -> Option<(PathBuf, File)> {
        let inode = wanted.inode?;
        self.paths_in_processes(wanted, mappings).find_map(|path| {
            let file = open_regular(&path).ok()?;
            inode.is(&file).then_some((path, file))
        })
    }

    fn open_by_build_id(&self, wanted: &Wanted, mappings: &[MappedAt]) -> Option<()> {
        let id = wanted.build_id.as_ref()?;
        if wanted.file().is_relative() {
            return None;
        }
        let on_host = if wanted.is_deleted() { None } else { Inode::at(wanted.file()) };
        let paths = self.paths_in_processes(wanted, mappings);
        // Most processes share this machine's files, and those are opened when they are needed.
        let mut others = paths.take_while(|path| on_host.is_none() || Inode::at(path) != on_host);
        let path =
            others.find(|path| build_id_at(path).is_some_and(|actual| actual.matches(id)))?;
        let bytes = Bytes::mapped(&open_regular(&path).ok()?, &path).ok()?;
        self.held().entry(wanted.clone()).or_insert(Opened { path, bytes });
        Some(())
    }

    fn paths_in_processes(
        &self,
        wanted: &Wanted,
        mappings: &[MappedAt],
    ) -> impl Iterator<Item = PathBuf> {
        let may_still_run = matches!(self.origin(), Origin::ThisBoot | Origin::Unknown);
        let mappings = if may_still_run { mappings } else { &[] };
        mappings.iter().flat_map(|at| self.host.paths_in_process(wanted.file(), at))
    }

    /// The entry for `inode` in the folder [`BY_INODE`].
    pub(super) fn stored(&self, inode: RecordedInode) -> Option<Opened> {
        let folder = if self.is_unpacked { &self.folder } else { self.set_aside.as_ref()? };
        Opened::open(folder.join(place_of(inode))).ok()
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
    Path::new(BY_INODE).join(inode.to_string())
}
