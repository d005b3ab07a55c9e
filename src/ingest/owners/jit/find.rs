//! Which jitdumps, perf maps and HotSpot logs belong to which process.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{FileId, JitFiles};
use crate::code::jit::{JitFile, JitKind};
use crate::ingest::owners::binaries::{Binaries, Kind};
use crate::ingest::owners::images::{ImageId, Images};
use crate::model::{Diagnostic, Pid, Time};
use crate::words::base_name;

/// A JIT's announcement of its dump. Inside a container, the pid in the name is not perf's.
struct Marker<'a> {
    image: ImageId,
    path: &'a str,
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
    /// The images of sampled processes, and those that they inherit from.
    relevant: BTreeSet<ImageId>,
    files: &'a mut JitFiles,
    /// Those that were asked for so far; `None` for a file that cannot be read.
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
) -> Matches {
    let mut relevant = BTreeSet::new();
    for image in sampled.keys().flat_map(|&pid| images.of(pid)) {
        images.lineage(image, Time::MIN).all(|(image, _)| relevant.insert(image));
    }
    let (opened, taken, matches) = Default::default();
    let mut matcher =
        Matcher { images, binaries, sampled, relevant, files, opened, taken, matches };
    let markers = matcher.markers();
    matcher.take_given(&markers);
    markers.iter().for_each(|marker| matcher.follow(marker));
    matcher.look_beside();
    matcher.look_in_tmp();
    matcher.matches
}

/// The first number in a file's name.
fn pid_in(name: &str) -> Option<Pid> {
    name.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty())?.parse().ok().map(Pid)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl<'a> Matcher<'a> {
    fn markers(&self) -> Vec<Marker<'a>> {
        let (images, binaries) = (self.images, self.binaries);
        let of_space = |&image: &ImageId| {
            let mapped =
                images.all[image].mappings.all().iter().map(|m| &binaries.all[m.owner.binary]);
            let markers = mapped.filter(|binary| binary.kind == Kind::DumpMarker);
            markers.map(move |binary| Marker { image, path: &binary.wanted.path })
        };
        self.relevant.iter().flat_map(of_space).collect()
    }

    fn take_given(&mut self, markers: &[Marker]) {
        for path in self.binaries.finder.jit_given() {
            let Some(id) = self.open(&path) else { continue };
            let file = &self.files.all[id];
            let is_runtime_dump = file.kind() == JitKind::Dump && !file.copied;
            let announced = |marker: &&Marker| {
                is_runtime_dump && file.pid.is_some() && pid_in(base_name(marker.path)) == file.pid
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
                marker.map_or_else(|| name_of(&path), |marker| base_name(marker.path).into());
            self.taken.insert((self.images.all[image].pid, name));
            self.matches.owners.insert((id, image));
        }
    }

    /// How likely it is that `file` describes `image`; more is likelier.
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

    fn follow(&mut self, &Marker { image, path }: &Marker) {
        let (pid, name) = (self.images.all[image].pid, base_name(path));
        let finder = &self.binaries.finder;
        // A process that execs itself announces one name twice, and the times tell the loads apart.
        if self.taken.insert((pid, name.into())) {
            match self.files.find(finder, path.strip_suffix(" (deleted)").unwrap_or(path)) {
                Some(found) => self.attach(&found, &[image]),
                None => _ = self.matches.missing.insert(image, path.into()),
            }
        }
        if let Some(inner) = pid_in(name)
            .filter(|&inner| self.images.of(inner).all(|s| !self.images.all[s].generates_code))
        {
            self.look_for(pid, &format!("/tmp/perf-{}.map", inner.0));
        }
    }

    fn look_beside(&mut self) {
        let finder = &self.binaries.finder;
        for path in finder.jit_beside() {
            // A file such as hotspot.log names its process only inside.
            let name = name_of(&path);
            let id = self.files.id_if_open(&path);
            let is_taken = id.is_some_and(|id| {
                self.matches
                    .owners
                    .range((id, ImageId(0))..)
                    .next()
                    .is_some_and(|owner| owner.0 == id)
            });
            let inside = || self.files.open(&path).ok().and_then(|id| self.files.all[id].pid);
            let pid = (!is_taken).then(|| pid_in(&name).or_else(inside)).flatten();
            let Some(pid) = pid else { continue };
            let images = self.jit_spaces(pid);
            if !images.is_empty() && self.taken.insert((pid, name)) {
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
            self.look_for(pid, &format!("/tmp/jit-{}.dump", pid.0));
            self.look_for(pid, &format!("/tmp/perf-{}.map", pid.0));
        }
    }

    fn look_for(&mut self, pid: Pid, recorded: &str) {
        let name = (pid, base_name(recorded).to_owned());
        if !self.taken.contains(&name)
            && let Some(path) = self.files.find(&self.binaries.finder, recorded)
        {
            self.taken.insert(name);
            self.attach(&path, &self.jit_spaces(pid));
        }
    }

    /// The images of `pid` that a file without times can be about.
    fn jit_spaces(&self, pid: Pid) -> Vec<ImageId> {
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
