//! Which jitdumps, perf maps and HotSpot logs belong to which process.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::FileId;
use crate::code::jit::{JitFile, JitKind};
use crate::ingest::binaries::{Binaries, Kind, base_name};
use crate::ingest::history::Span;
use crate::ingest::spaces::{SpaceId, Spaces};
use crate::model::{Diagnostic, Pid, Time};
use crate::store::Table;

/// A JIT's announcement of its dump. Inside a container, the pid in the name is not perf's.
struct Marker<'a> {
    space: SpaceId,
    path: &'a str,
}

#[derive(Default)]
pub struct Found {
    pub files: Table<FileId, JitFile>,
    /// The spaces that each file describes.
    pub owners: BTreeSet<(FileId, SpaceId)>,
    /// The recorded paths of announced dumps that are not there.
    pub missing: FxHashMap<SpaceId, String>,
    pub diagnostics: Vec<Diagnostic>,
}

struct Hunt<'a> {
    spaces: &'a Spaces,
    binaries: &'a Binaries,
    sampled: &'a FxHashMap<Pid, u64>,
    /// The spaces of sampled processes, and those that they inherit from.
    relevant: BTreeSet<SpaceId>,
    /// By device and inode; `None` for a file that cannot be read.
    opened: FxHashMap<(u64, u64), Option<FileId>>,
    /// A process uses only the first file of each name.
    taken: FxHashSet<(Pid, String)>,
    found: Found,
}

/// The files that the user names come first, then those that the recording names, and last those
/// that are named after a process.
pub fn find(spaces: &Spaces, binaries: &Binaries, sampled: &FxHashMap<Pid, u64>) -> Found {
    let mut relevant = BTreeSet::new();
    for space in sampled.keys().flat_map(|&pid| spaces.of(pid)) {
        spaces.lineage(space, Time(0)).all(|(space, _)| relevant.insert(space));
    }
    let (opened, taken, found) = Default::default();
    let mut hunt = Hunt { spaces, binaries, sampled, relevant, opened, taken, found };
    let markers = hunt.markers();
    hunt.take_given(&markers);
    markers.iter().for_each(|marker| hunt.follow(marker));
    hunt.look_beside();
    hunt.look_in_tmp();
    hunt.found
}

/// The first number in a file's name.
fn pid_in(name: &str) -> Option<Pid> {
    name.split(|c: char| !c.is_ascii_digit()).find(|part| !part.is_empty())?.parse().ok().map(Pid)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl<'a> Hunt<'a> {
    fn markers(&self) -> Vec<Marker<'a>> {
        let (spaces, binaries) = (self.spaces, self.binaries);
        let of_space = |&space: &SpaceId| {
            let mapped =
                spaces.all[space].mappings.all().iter().map(|m| &binaries.all[m.tenant.binary]);
            let markers = mapped.filter(|binary| binary.kind == Kind::DumpMarker);
            markers.map(move |binary| Marker { space, path: &binary.wanted.path })
        };
        self.relevant.iter().flat_map(of_space).collect()
    }

    fn take_given(&mut self, markers: &[Marker]) {
        for path in self.binaries.finder.jit_given() {
            let Some(id) = self.open(&path) else { continue };
            let file = &self.found.files[id];
            let is_runtime_dump = file.kind() == JitKind::Dump && !file.copied;
            let announced = |marker: &&Marker| {
                is_runtime_dump && file.pid.is_some() && pid_in(base_name(marker.path)) == file.pid
            };
            let announcers: Vec<_> = markers.iter().filter(announced).collect();
            let candidates = match announcers.as_slice() {
                [] => self.relevant.iter().copied().collect(),
                some => some.iter().map(|marker| marker.space).collect::<Vec<_>>(),
            };
            let Some(space) = candidates.into_iter().max_by_key(|&space| self.fit(file, space))
            else {
                continue;
            };
            let marker = announcers.iter().find(|marker| marker.space == space);
            let name =
                marker.map_or_else(|| name_of(&path), |marker| base_name(marker.path).into());
            self.taken.insert((self.spaces.all[space].pid, name));
            self.found.owners.insert((id, space));
        }
    }

    /// How likely it is that `file` describes `space`; more is likelier.
    fn fit(&self, file: &JitFile, space: SpaceId) -> impl Ord + use<> {
        const PROBES: usize = 64;
        let probes = file.loads().iter().step_by(file.loads().len() / PROBES + 1);
        let mapping =
            |address| self.spaces.mapping(space, address, Time(u64::MAX), &mut { Span::ALWAYS });
        let mapped = probes.filter_map(|load| mapping(load.address)).count();
        let pid = self.spaces.all[space].pid;
        let is_named = file.pid == Some(pid);
        // Children inherit what their parent has, so the oldest space that has the memory wins.
        let last_resort = (mapped == 0).then(|| (self.sampled.get(&pid).copied(), space));
        (is_named && mapped > 0, mapped, is_named, last_resort, Reverse(space))
    }

    fn follow(&mut self, &Marker { space, path }: &Marker) {
        let (pid, name) = (self.spaces.all[space].pid, base_name(path));
        let finder = &self.binaries.finder;
        // A process that execs itself announces one name twice, and the times tell the loads apart.
        if self.taken.insert((pid, name.into())) {
            match finder.jit_file(path.strip_suffix(" (deleted)").unwrap_or(path)) {
                Some(found) => self.attach(&found, &[space]),
                None => _ = self.found.missing.insert(space, path.into()),
            }
        }
        if let Some(inner) = pid_in(name)
            .filter(|&inner| self.spaces.of(inner).all(|s| !self.spaces.all[s].generates_code))
        {
            self.look_for(pid, &format!("/tmp/perf-{}.map", inner.0));
        }
    }

    fn look_beside(&mut self) {
        let finder = &self.binaries.finder;
        for path in finder.jit_beside() {
            // A file such as hotspot.log names its process only inside.
            let name = name_of(&path);
            let inside = || JitFile::open(&path).ok()?.pid;
            let is_open = identity(&path).is_some_and(|file| self.opened.contains_key(&file));
            let pid = (!is_open).then(|| pid_in(&name).or_else(inside)).flatten();
            let Some(pid) = pid else { continue };
            let spaces = self.jit_spaces(pid);
            if !spaces.is_empty() && self.taken.insert((pid, name)) {
                finder.note_jit(&path);
                self.attach(&path, &spaces);
            }
        }
    }

    fn look_in_tmp(&mut self) {
        let spaces = self.relevant.iter().map(|&space| &self.spaces.all[space]);
        let pids: BTreeSet<_> =
            spaces.filter(|space| space.generates_code).map(|space| space.pid).collect();
        for pid in pids {
            self.look_for(pid, &format!("/tmp/jit-{}.dump", pid.0));
            self.look_for(pid, &format!("/tmp/perf-{}.map", pid.0));
        }
    }

    fn look_for(&mut self, pid: Pid, recorded: &str) {
        let name = (pid, base_name(recorded).to_owned());
        if !self.taken.contains(&name)
            && let Some(path) = self.binaries.finder.jit_file(recorded)
        {
            self.taken.insert(name);
            self.attach(&path, &self.jit_spaces(pid));
        }
    }

    /// The spaces of `pid` that a file without times can be about.
    fn jit_spaces(&self, pid: Pid) -> Vec<SpaceId> {
        let spaces = self.spaces.of(pid).filter(|space| self.relevant.contains(space));
        let generating = spaces.clone().filter(|&space| self.spaces.all[space].generates_code);
        match generating.collect::<Vec<_>>() {
            none if none.is_empty() => spaces.rev().take(1).collect(),
            some => some,
        }
    }

    fn attach(&mut self, path: &Path, spaces: &[SpaceId]) {
        if let Some(file) = self.open(path) {
            self.found.owners.extend(spaces.iter().map(|&space| (file, space)));
        }
    }

    fn open(&mut self, path: &Path) -> Option<FileId> {
        let found = &mut self.found;
        let mut open = || match JitFile::open(path) {
            Ok(file) => Some(found.files.push(file)),
            Err(error) => {
                found.diagnostics.push(Diagnostic::new(format!("{error:#}")));
                None
            }
        };
        match identity(path) {
            Some(identity) => *self.opened.entry(identity).or_insert_with(open),
            None => open(),
        }
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().ok().map(|status| (status.dev(), status.ino()))
}
