//! Decides which jitdumps, perf maps and HotSpot logs belong to which process.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileId, JitFiles, SampleClock};
use crate::code::jit::{JitFile, JitKind};
use crate::files::{
    Inode, JitFileName, MAP_FOLDER, MappedAt, ProcessStart, RecordedProcess, Wanted,
};
use crate::ingest::owners::binaries::{Binaries, Kind};
use crate::ingest::owners::images::{ImageId, Images, Mapping};
use crate::model::{Diagnostic, Pid, Time};
use crate::words::base_name;

/// A forked process is recognised by a mapping of one of this many ancestors.
const MAX_ANCESTORS: usize = 8;

/// The mapping by which a JIT announces its dump. In a container, the pid in the name is not perf's.
struct Marker<'a> {
    image: ImageId,
    dump: &'a Wanted,
    mapping: &'a Mapping,
}

impl Marker<'_> {
    fn pid_in_name(&self) -> Option<Pid> {
        JitFileName::of(&self.dump.path)?.pid
    }
}

#[derive(Default)]
pub struct Matches {
    /// The images that each file describes.
    pub owners: BTreeSet<(FileId, ImageId)>,
    /// The recorded paths of announced dumps that are not there.
    pub missing: FxHashMap<ImageId, String>,
    pub diagnostics: Vec<Diagnostic>,
}

struct Matcher<'a> {
    images: &'a Images,
    binaries: &'a Binaries,
    sampled: &'a FxHashMap<Pid, u64>,
    clock: &'a SampleClock,
    /// The images of sampled processes, and those that they inherit from.
    relevant: BTreeSet<ImageId>,
    files: &'a mut JitFiles,
    /// The files that were opened so far. `None` stands for one that cannot be read.
    opened: FxHashMap<PathBuf, Option<FileId>>,
    /// A process uses only the first file of each name.
    taken: FxHashSet<(Pid, String)>,
    matches: Matches,
}

/// The files that the user names come first, then those that the recording names, and last those
/// that are named after a process.
pub fn find(
    files: &mut JitFiles,
    images: &Images,
    binaries: &Binaries,
    sampled: &FxHashMap<Pid, u64>,
    clock: &SampleClock,
) -> Matches {
    let mut relevant = BTreeSet::new();
    for image in sampled.keys().flat_map(|&pid| images.of(pid)) {
        images.lineage(image, Time::MIN).all(|(image, _)| relevant.insert(image));
    }
    let mut matcher = Matcher {
        images,
        binaries,
        sampled,
        clock,
        relevant,
        files,
        opened: FxHashMap::default(),
        taken: FxHashSet::default(),
        matches: Matches::default(),
    };
    let markers = matcher.markers();
    matcher.take_given(&markers);
    markers.iter().for_each(|marker| matcher.follow(marker));
    matcher.look_beside();
    matcher.look_in_tmp();
    matcher.matches
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl<'a> Matcher<'a> {
    fn markers(&self) -> Vec<Marker<'a>> {
        let mut markers = Vec::new();
        for &image in &self.relevant {
            for mapping in self.images.all[image].mappings.all() {
                let binary = &self.binaries.all[mapping.owner.binary];
                if binary.kind == Kind::DumpMarker {
                    markers.push(Marker { image, dump: &binary.wanted, mapping });
                }
            }
        }
        markers
    }

    fn take_given(&mut self, markers: &[Marker]) {
        for path in self.binaries.finder.jit_given() {
            let Some(id) = self.open(&path) else { continue };
            let file = &self.files.all[id];
            let is_runtime_dump = file.kind() == JitKind::Dump && !file.copied;
            let announced = |marker: &&Marker| {
                is_runtime_dump && file.pid.is_some() && marker.pid_in_name() == file.pid
            };
            let announcers: Vec<_> = markers.iter().filter(announced).collect();
            let candidates = match announcers.as_slice() {
                [] => self.relevant.iter().copied().collect(),
                some => some.iter().map(|marker| marker.image).collect::<Vec<_>>(),
            };
            let Some(image) = candidates.into_iter().max_by_key(|&image| self.fit(file, image))
            else {
                continue;
            };
            let marker = announcers.iter().find(|marker| marker.image == image);
            let name =
                marker.map_or_else(|| name_of(&path), |marker| base_name(&marker.dump.path).into());
            self.taken.insert((self.images.all[image].pid, name));
            self.matches.owners.insert((id, image));
        }
    }

    /// A score for how well `file` fits `image`. The image with the highest score gets the file.
    fn fit(&self, file: &JitFile, image: ImageId) -> impl Ord + use<> {
        const PROBES: usize = 64;
        let probes = file.loads().iter().step_by(file.loads().len() / PROBES + 1);
        let mapping = |address| self.images.mapping(image, address, Time::MAX);
        let mapped = probes.filter_map(|load| mapping(load.address)).count();
        let pid = self.images.all[image].pid;
        let is_named = file.pid == Some(pid);
        // Children inherit what their parent has, so the oldest image that has the memory wins.
        let last_resort = (mapped == 0).then(|| (self.sampled.get(&pid).copied(), image));
        (is_named && mapped > 0, mapped, is_named, last_resort, Reverse(image))
    }

    fn follow(&mut self, marker: &Marker) {
        let &Marker { image, dump, mapping } = marker;
        let pid = self.images.all[image].pid;
        // A process that execs itself announces one name twice, and the times tell the loads apart.
        if self.taken.insert((pid, base_name(&dump.path).into())) {
            let at = MappedAt { pid, addresses: mapping.start.0..mapping.end() };
            let found = self.binaries.finder.announced_dump(dump, &at);
            match self.files.remember(pid, &dump.path, found) {
                Some(found) => self.attach(&found, &[image]),
                None => _ = self.matches.missing.insert(image, dump.path.clone()),
            }
        }
        // The name of the dump tells the pid in a container, and so the name of the map.
        let is_no_jit = |inner| self.images.of(inner).all(|it| !self.images.all[it].generates_code);
        if let Some(inner) = marker.pid_in_name()
            && is_no_jit(inner)
            && !self.look_for(pid, JitFileName::map(pid))
        {
            self.look_for(pid, JitFileName::map(inner));
        }
    }

    fn look_beside(&mut self) {
        let finder = &self.binaries.finder;
        let tmp = Inode::at(MAP_FOLDER.as_ref());
        for path in finder.jit_beside() {
            let owners = &self.matches.owners;
            let has_owner =
                |id| owners.range((id, ImageId(0))..).next().is_some_and(|it| it.0 == id);
            if self.files.id_if_open(&path).is_some_and(has_owner) {
                continue;
            }
            // A file such as hotspot.log names its process only inside.
            let inside = || self.files.open(&path).ok().and_then(|id| self.files.all[id].pid);
            let in_name = JitFileName::of(&path).and_then(|name| name.pid);
            let Some(pid) = in_name.or_else(inside) else { continue };
            let images = self.jit_images(pid);
            if images.is_empty() {
                continue;
            }
            if path.parent().and_then(Inode::at) == tmp && JitFileName::pid_of_map(&path).is_some()
            {
                // The recording lies in /tmp, among the maps of all other runs.
                self.look_for(pid, JitFileName::map(pid));
            } else if self.taken.insert((pid, name_of(&path))) {
                finder.note_jit(&path);
                self.attach(&path, &images);
            }
        }
    }

    fn look_in_tmp(&mut self) {
        let images = self.relevant.iter().map(|&image| &self.images.all[image]);
        let pids: BTreeSet<_> =
            images.filter(|image| image.generates_code).map(|image| image.pid).collect();
        for pid in pids {
            self.look_for(pid, JitFileName::dump(pid));
            self.look_for(pid, JitFileName::map(pid));
        }
    }

    /// Returns whether the process has a file of that name now.
    fn look_for(&mut self, pid: Pid, name: JitFileName) -> bool {
        let key = (pid, name.to_string());
        if self.taken.contains(&key) {
            return true;
        }
        let found = self.binaries.finder.file_in_tmp(name, &self.process(pid));
        let Some(path) = self.files.remember(pid, &key.1, found) else { return false };
        self.taken.insert(key);
        self.attach(&path, &self.jit_images(pid));
        true
    }

    fn process(&self, pid: Pid) -> RecordedProcess {
        let images = &self.images;
        let last = images.of(pid).next_back();
        let lineage = last.into_iter().flat_map(|last| images.lineage(last, Time::MAX));
        let is_file = |it: &&Mapping| self.binaries.all[it.owner.binary].kind == Kind::File;
        // The highest file is the dynamic loader or the vdso. It is at a random address, and stays.
        let mapped_address = lineage.take(MAX_ANCESTORS).find_map(|(image, _)| {
            images.all[image].mappings.all().iter().filter(is_file).map(|it| it.start).max()
        });
        let start =
            images.start_of(pid).zip(self.clock.last_sample()).map(|(start, end)| ProcessStart {
                time: Duration::from_nanos(start.0),
                before_end: Duration::from_nanos(end.0.saturating_sub(start.0)),
            });
        let has_exited = last.is_some_and(|last| images.all[last].has_exited);
        RecordedProcess { pid, mapped_address, start, has_exited }
    }

    /// The images of `pid` that a file without times can be about.
    fn jit_images(&self, pid: Pid) -> Vec<ImageId> {
        let images = self.images.of(pid).filter(|image| self.relevant.contains(image));
        let generating = images.clone().filter(|&image| self.images.all[image].generates_code);
        match generating.collect::<Vec<_>>() {
            none if none.is_empty() => images.rev().take(1).collect(),
            some => some,
        }
    }

    fn attach(&mut self, path: &Path, images: &[ImageId]) {
        if let Some(file) = self.open(path) {
            self.matches.owners.extend(images.iter().map(|&image| (file, image)));
        }
    }

    fn open(&mut self, path: &Path) -> Option<FileId> {
        let complain = |error: &anyhow::Error| {
            self.matches.diagnostics.push(Diagnostic::new(format!("{error:#}")))
        };
        *self
            .opened
            .entry(path.into())
            .or_insert_with(|| self.files.open(path).inspect_err(complain).ok())
    }
}
