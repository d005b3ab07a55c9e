//! Gives one id to all the mappings of one build of a file, and the same id in each snapshot.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::binaries::{Binaries, Binary, BinaryId, Kind};
use super::changes::{Change, ChangeId};
use crate::files::{BuildId, Finder, MappedAt, RecordedInode, Versions, Wanted};
use crate::isa;
use crate::model::{FileOffset, Time};
use crate::perf::{EmbeddedFile, KERNEL_PATH, Metadata, Mmap, SideRecord};
use crate::store::Table;
use crate::words::base_name;

/// A file is looked for in this many of the first and of the last processes that mapped it.
const MAX_PROCESSES_ASKED: usize = 8;

/// A mapped file as the recording describes it.
type Described = (Wanted, Option<RecordedInode>);

pub struct Catalogue {
    pub binaries: Binaries,
    ids: FxHashMap<Wanted, BinaryId>,
    /// The result of `Finder::identify` for each description.
    identities: FxHashMap<Described, Wanted>,
    versions: Versions,
    embedded: FxHashMap<String, EmbeddedFile>,
    /// The build id of each path in the recording's header.
    listed_builds: FxHashMap<String, Vec<u8>>,
    /// The build id of each path in the last mapping that had one, or else in the first that will.
    mapped_builds: FxHashMap<String, Vec<u8>>,
}

impl Catalogue {
    pub fn new(finder: Arc<Finder>) -> Self {
        Self {
            binaries: Binaries::new(finder, None),
            ids: FxHashMap::default(),
            identities: FxHashMap::default(),
            versions: Versions::default(),
            embedded: FxHashMap::default(),
            listed_builds: FxHashMap::default(),
            mapped_builds: FxHashMap::default(),
        }
    }

    /// Gets ready to be asked about the mappings of `changes`, in their order.
    pub fn prepare(&mut self, metadata: &Metadata, changes: &Table<ChangeId, Change>) {
        self.embedded =
            metadata.embedded_files().into_iter().map(|file| (file.path.clone(), file)).collect();
        self.listed_builds.clone_from(&metadata.build_ids);
        let mmaps = || {
            changes.values().filter_map(|change| match &change.record {
                SideRecord::Mmap(mmap) => Some((change.time, mmap)),
                _ => None,
            })
        };
        mmaps().rev().for_each(|(_, mmap)| self.note_build(mmap));
        let files = || mmaps().filter(|(_, mmap)| Kind::of(mmap) == Kind::File);
        let inodes = files().filter_map(|(time, mmap)| Some((time, mmap.file(), mmap.inode?)));
        let mut times = changes.values().map(|change| change.time).filter(|time| time.0 != 0);
        let start = times.next().unwrap_or_default();
        let end = times.next_back().unwrap_or(start);
        self.versions.update(&self.binaries.finder, inodes, start..=end);
        self.identify(files());
        // `identify` has left the last build of each path in `mapped_builds`, but the next pass
        // must start from the first.
        mmaps().rev().for_each(|(_, mmap)| self.note_build(mmap));
    }

    /// Asks the finder about the files that are new, while their processes may still run.
    fn identify<'a>(&mut self, mmaps: impl Iterator<Item = (Time, &'a Mmap)>) {
        let mut new = FxHashMap::<Described, Vec<MappedAt>>::default();
        for (time, mmap) in mmaps {
            let described = self.describe(mmap, Kind::File, time);
            if !self.identities.contains_key(&described) {
                let mappings = new.entry(described).or_default();
                if mappings.len() == 2 * MAX_PROCESSES_ASKED {
                    mappings.remove(MAX_PROCESSES_ASKED);
                }
                mappings.push(mmap.mapped_at());
            }
        }
        let finder = &self.binaries.finder;
        finder.look_for_origin(new.keys().filter_map(|(wanted, inode)| Some((wanted, (*inode)?))));
        for ((listed, inode), mappings) in new {
            let wanted = finder.identify(&listed, inode, &mappings);
            self.identities.insert((listed, inode), wanted);
        }
    }

    /// The kernel reads a build id only if that takes no page fault, so one mapping may lack it.
    fn note_build(&mut self, mmap: &Mmap) {
        if let Some(id) = &mmap.build_id
            && self.mapped_builds.get(&mmap.path) != Some(id)
        {
            self.mapped_builds.insert(mmap.path.clone(), id.clone());
        }
    }

    /// The file of `mmap`, with the build id that the recording has for it.
    fn as_listed(&mut self, mmap: &Mmap, kind: Kind) -> Wanted {
        const LOWEST_64_BIT_VDSO: u64 = 1 << 32;
        self.note_build(mmap);
        let machine = self.binaries.machine;
        let is_64_bit = || machine.and_then(isa::companion).is_some();
        let path = match (kind, mmap.path.as_str()) {
            (Kind::Kernel, _) => KERNEL_PATH,
            // A 32-bit process has another vdso than the kernel's 64-bit ones, under the same name.
            (_, "[vdso]") if mmap.start.0 < LOWEST_64_BIT_VDSO && is_64_bit() => "[vdso32]",
            (_, path) => path,
        };
        let build_id = (mmap.build_id.as_ref())
            .or_else(|| self.listed_builds.get(path))
            .or_else(|| self.mapped_builds.get(path));
        let build_id = build_id.and_then(|bytes| BuildId::new(bytes));
        Wanted { path: path.into(), build_id, machine, inode: None }
    }

    fn describe(&mut self, mmap: &Mmap, kind: Kind, time: Time) -> Described {
        (self.as_listed(mmap, kind), mmap.inode.map(|inode| self.versions.at(inode, time)))
    }

    pub fn kind(&self, binary: BinaryId) -> Kind {
        self.binaries.all[binary].kind
    }

    /// The file that `mmap` maps, and the offset in it at which the mapping starts.
    pub fn id(&mut self, mmap: &Mmap, time: Time) -> (BinaryId, FileOffset) {
        let kind = Kind::of(mmap);
        let described = self.describe(mmap, kind, time);
        let wanted = match (kind, self.identities.get(&described)) {
            (_, Some(identified)) => identified.clone(),
            // A jitdump has no build id, so only its inode tells it from another file of that name.
            (Kind::DumpMarker, None) => Wanted { inode: mmap.inode, ..described.0 },
            _ => described.0,
        };
        let may_be_member = kind == Kind::File
            && !mmap.is_data
            && mmap.offset.0 > 0
            && wanted.build_id.is_none()
            && !base_name(&wanted.path).contains(".so")
            && !self.ids.contains_key(&wanted)
            && !self.embedded.contains_key(&wanted.path);
        let member = may_be_member.then(|| self.binaries.finder.member_at(&wanted, mmap.offset));
        let (wanted, start) = member.flatten().unwrap_or((wanted, FileOffset(0)));
        let id = *self.ids.entry(wanted).or_insert_with_key(|wanted| {
            let embedded = self.embedded.remove(&wanted.path).map(|file| file.mapped_by(mmap));
            self.binaries.all.push(Binary::new(kind, wanted.clone(), embedded))
        });
        (id, FileOffset(mmap.offset.0 - start.0))
    }
}
