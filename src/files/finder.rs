//! Where binaries are looked for, and in which order.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::archive::MANIFEST;
use super::bytes::head;
use super::cache::Cache;
use super::debuginfod::Debuginfod;
use super::host::Host;
use super::identity::{AtPath, place_of};
use super::ledger::{Kind, Ledger, Packed, Used, rooted};
use super::member::Container;
use super::own_folder::{self, NOTES};
use super::selection::{Need, Selection, build_id_of};
use super::source::Sources;
use super::{BuildId, Inode, Opened, Search, Wanted, is_injected};
use crate::model::{Diagnostic, Topic};

/// The folder beside a recording that stands for the root of the recorded machine.
pub(super) const SYMFS: &str = "symfs";
pub(super) const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Where a recording was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    ThisBoot,
    /// On this machine, before it last booted.
    EarlierBoot,
    Elsewhere,
    Unknown,
}

/// Finds the files of one recording. It never hands out a file of another build.
pub struct Finder {
    pub(super) search: Search,
    pub host: Host,
    pub(super) recording: PathBuf,
    /// The folder that the recording lies in.
    pub(super) folder: PathBuf,
    /// The folder in which `jittui record` has kept its files.
    pub(super) set_aside: Option<PathBuf>,
    /// Whether `folder` is an unpacked archive, so that all files in it came with the recording.
    pub(super) is_unpacked: bool,
    /// When the recording's file was last written to. A pipe has no such time.
    pub(super) finished: Option<SystemTime>,
    /// As `finished`, or else when the recording was opened.
    pub(super) recorded: SystemTime,
    pub(super) cache: Cache,
    pub(super) debuginfod: Debuginfod,
    /// The ELF files in `folder`.
    by_build_id: OnceLock<FxHashMap<[u8; 20], Vec<PathBuf>>>,
    pub(super) sources: Mutex<Sources>,
    /// By their recorded path.
    pub(super) containers: Mutex<FxHashMap<PathBuf, Option<Container>>>,
    ledger: Mutex<Ledger>,
    recorded_kernel: OnceLock<BuildId>,
    pub(super) origin: OnceLock<Origin>,
    /// Whether the recording has this machine's host name and kernel release.
    names_this_machine: OnceLock<bool>,
    /// The files that [`Self::identify`] has opened.
    held: Mutex<FxHashMap<Wanted, Opened>>,
}

impl Finder {
    /// Unless it is to `wait_for_downloads`, what debuginfod may have is left to [`Self::downloads`].
    pub fn new(search: &Search, recording: &Path, wait_for_downloads: bool) -> Self {
        let recording = whole_recording(recording);
        let folder = recording.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let is_stored = recording.is_file() || recording.is_dir();
        let finished = if is_stored { modified(recording) } else { None };
        let recorded = finished.unwrap_or_else(SystemTime::now);
        Self {
            search: search.clone(),
            host: Host::current(),
            recording: recording.into(),
            folder: folder.into(),
            is_unpacked: search.is_archive || folder.join(MANIFEST).is_file(),
            finished,
            set_aside: if is_stored { own_folder::find(recording, folder) } else { None },
            recorded,
            cache: Cache::new(search.buildid_dir.as_deref(), recording, &Host::current()),
            debuginfod: Debuginfod::from_environment(wait_for_downloads),
            by_build_id: OnceLock::new(),
            sources: Mutex::default(),
            containers: Mutex::default(),
            ledger: Mutex::default(),
            recorded_kernel: OnceLock::new(),
            origin: OnceLock::new(),
            names_this_machine: OnceLock::new(),
            held: Mutex::default(),
        }
    }

    /// The recording whose files it finds. For an archive, that is the one inside.
    pub fn recording(&self) -> &Path {
        &self.recording
    }

    pub fn set_recorded_kernel(&self, id: &BuildId) {
        self.recorded_kernel.get_or_init(|| id.clone());
    }

    /// Tells what `uname -n` and `uname -r` gave on the machine that recorded.
    pub fn set_recorded_host(&self, hostname: &str, release: &str) {
        self.origin.get_or_init(|| {
            let is_named =
                *self.names_this_machine.get_or_init(|| self.host.is_named(hostname, release));
            if is_named { self.boot_of_recording() } else { Origin::Elsewhere }
        });
    }

    pub(super) fn origin(&self) -> Origin {
        self.origin.get().copied().unwrap_or(Origin::Unknown)
    }

    /// The origin of a recording that was made on this machine.
    pub(super) fn boot_of_recording(&self) -> Origin {
        let is_after_boot = self.host.boot_time().is_some_and(|boot| boot <= self.recorded);
        if is_after_boot { Origin::ThisBoot } else { Origin::EarlierBoot }
    }

    /// An archive counts as being from elsewhere, since it may come from anyone.
    fn is_from_elsewhere(&self) -> bool {
        self.is_unpacked || self.names_this_machine.get() != Some(&true)
    }

    /// Whether a file of this machine needs more than its name to be used.
    pub(super) fn hides_local_files(&self) -> bool {
        self.search.is_for_page && self.is_from_elsewhere()
    }

    /// Notes `found` for [`Self::obstacle_to_page`] if it is this machine's file at `recorded`.
    pub(super) fn note_if_unverified(&self, kind: Kind, found: &Path, recorded: &Path) {
        if found == recorded && self.search.symfs.is_none() {
            self.note_unverified(kind, found);
        }
    }

    pub(super) fn note_unverified(&self, kind: Kind, found: &Path) {
        if self.is_from_elsewhere() {
            self.ledger().unverified.insert(kind, found.into());
        }
    }

    /// Why what has been loaded for the screen must not be saved as a page, if there is a reason.
    pub fn obstacle_to_page(&self, has_source: bool) -> Option<Diagnostic> {
        let ledger = self.ledger();
        let mut files = ledger.unverified.iter();
        let (&kind, path) = files.find(|(kind, _)| has_source || **kind != Kind::Source)?;
        let flag = if kind == Kind::Source { "--source-dir" } else { "--symfs" };
        let cause =
            format!("the recording is from elsewhere, and names the local file {}", path.display());
        Some(
            Diagnostic::new(cause)
                .with_remedy(format!("use --html, or allow the file with {flag}")),
        )
    }

    /// The kernel hides its build id from an ordinary user's perf, and then the names must do.
    fn runs_recorded_kernel(&self) -> bool {
        match self.recorded_kernel.get().zip(self.host.kernel_build_id()) {
            Some((recorded, running)) => recorded.matches(&running),
            None => self.origin() == Origin::ThisBoot,
        }
    }

    /// An executable, a library, a file written by `perf inject`, or the vdso.
    pub fn binary(&self, wanted: &Wanted) -> Result<Opened, Diagnostic> {
        let mut selection = Selection::new(wanted, Need::Code);
        // An archive holds the file that it lies in.
        if let Some(member) = self.member(wanted).and_then(|member| selection.judge(member)) {
            return Ok(member);
        }
        let id = wanted.build_id.as_ref();
        let is_vdso = wanted.path.starts_with("[vdso");
        let held = self.held().get(wanted).cloned();
        // `jittui top` copies a file when it is first sampled, which may be after it was identified.
        let held =
            held.or_else(|| self.stored(wanted.inode?).filter(|file| !file.bytes.is_empty()));
        let is_held = held.is_some();
        let found = held
            .and_then(|file| selection.judge(file))
            .or_else(|| selection.first(self.places_by_name(wanted)))
            .or_else(|| self.indexed(&mut selection, id?, if is_vdso { "vdso" } else { "elf" }))
            .or_else(|| selection.first(self.recorded_path(wanted)))
            .or_else(|| is_vdso.then(|| self.host.vdso())?.filter(|vdso| is_build(&vdso.bytes, id)))
            // A kernel has one vdso for programs of its own kind.
            .or_else(|| {
                (id.is_none() && wanted.path == "[vdso]" && self.runs_recorded_kernel())
                    .then(|| self.host.vdso())?
            })
            .or_else(|| self.renamed_copy(wanted))
            // No server has what a JIT wrote.
            .or_else(|| {
                self.debuginfod.binary(id.filter(|_| !is_injected(&wanted.path))?, Need::Code)
            });
        let at_path = if id.is_none() { self.at_path(wanted) } else { AtPath::Unknown };
        let Some(found) = found else {
            if let Some(inode) = wanted.inode {
                self.note_build_id(wanted, inode);
            }
            let path = wanted.file().display();
            if at_path == AtPath::Another {
                let refusal = format!("the file at {path} is not the one that was mapped");
                let remedy = "pass --symfs DIR with the file that ran, or record with `jittui \
                              record`, which keeps it";
                return Err(self.miss(Kind::Binary, wanted, Some(refusal), remedy));
            }
            if id.is_none()
                && self.hides_local_files()
                && self.host.path(wanted.file()).is_some_and(|it| it.is_file())
            {
                let refusal = format!("{path} stays out of the page of a recording from elsewhere");
                return Err(self.miss(Kind::Binary, wanted, Some(refusal), "pass --symfs /"));
            }
            let remedy = if wanted.path == "[vdso]" && id.is_none() {
                "record again, and run `jittui archive` on that machine before it reboots"
            } else if is_vdso && id.is_none() {
                "record into a file and without -z, so that perf keeps it"
            } else if is_vdso {
                "run `jittui archive` on the machine that recorded, and open the archive"
            } else if selection.refusal.is_some() {
                "record again, or copy the recorded build beside the recording"
            } else {
                "copy it beside the recording, or pass --symfs DIR"
            };
            return Err(self.miss(Kind::Binary, wanted, selection.refusal, remedy));
        };
        if id.is_none() && at_path != AtPath::Mapped {
            self.note_if_unverified(Kind::Binary, &found.path, wanted.file());
        }
        let place = rooted(SYMFS, wanted.file());
        let is_at_path =
            at_path == AtPath::Mapped && !is_held && !self.ledger().used.contains_key(&place);
        match wanted.inode {
            Some(inode) if !is_at_path => {
                // The file takes the place of the note that it has no known build id.
                self.ledger().used.remove(&place_of(inode));
                self.note_elf(Kind::Binary, place_of(inode), wanted, &found);
            }
            _ => self.note_elf(Kind::Binary, place, wanted, &found),
        }
        Ok(found)
    }

    /// The first places to look for a binary in.
    pub(super) fn places_by_name(&self, wanted: &Wanted) -> Vec<PathBuf> {
        let path = wanted.file();
        let name = wanted.name();
        let mut places = self.brought_along(path);
        if path.file_name() != Some(name.as_os_str()) {
            places.extend(self.brought_along(name));
        }
        if wanted.build_id.is_some() {
            return places;
        }
        if self.search.is_archive && wanted.inode.is_some() {
            // Whatever the archive has under this name is another file.
            places.retain(|place| !place.starts_with(&self.folder));
        }
        match self.at_path(wanted) {
            AtPath::Mapped if self.search.symfs.is_none() => {
                // The file that ran comes before a namesake beside the recording.
                places.retain(|place| *place != self.folder.join(name));
            }
            AtPath::Another => {
                // The recording may lie in the folder of the file that is known to be another.
                let other = Inode::at(path);
                places.retain(|place| self.is_given(place) || Inode::at(place) != other);
            }
            _ => {}
        }
        places
    }

    /// Whether `place` lies under `--symfs`.
    pub(super) fn is_given(&self, place: &Path) -> bool {
        self.search.symfs.as_ref().is_some_and(|root| place.starts_with(root))
    }

    /// Whether asking for a file that only a server has would take as long as its download.
    pub fn waits_for_downloads(&self) -> bool {
        self.debuginfod.is_waited_for()
    }

    /// Work for another thread, if debuginfod may have files that were missed so far. It returns
    /// whether any arrived.
    pub fn downloads(self: &Arc<Self>) -> Option<Box<dyn FnOnce() -> bool + Send>> {
        let finder = self.clone();
        self.debuginfod
            .has_postponed()
            .then(|| Box::new(move || finder.debuginfod.fetch_postponed()) as _)
    }

    /// Flags that name nothing, and places that could not be searched so far.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let search = &self.search;
        let sources = search.source_dirs.iter().map(|folder| ("--source-dir", folder));
        let folders = search.symfs.iter().map(|folder| ("--symfs", folder)).chain(sources);
        let absent = folders
            .filter(|(_, folder)| !folder.is_dir())
            .map(|(flag, folder)| format!("{flag} {} is not a folder", folder.display()));
        let causes = absent.chain(self.cache.problem()).map(Diagnostic::new);
        causes
            .chain(self.debuginfod.diagnostics())
            .chain(self.notes().unwrap_or_default())
            .collect()
    }

    /// What `jittui record` had to say about the recording.
    fn notes(&self) -> Option<Vec<Diagnostic>> {
        let folder = if self.is_unpacked { &self.folder } else { self.set_aside.as_ref()? };
        let path = folder.join(NOTES);
        let notes = own_folder::read_notes(&path)?;
        self.note(Kind::Notes, NOTES.into(), NOTES, Packed::At(path));
        Some(notes)
    }

    /// Where the user may have put a copy of the file that was recorded at `path`.
    pub(super) fn brought_along(&self, path: &Path) -> Vec<PathBuf> {
        let name = path.file_name().unwrap_or_default();
        let given = self.search.symfs.iter().flat_map(|root| [rooted(root, path), root.join(name)]);
        let beside = self.set_aside.iter().chain([&self.folder]).map(|folder| folder.join(name));
        given.chain(beside).chain([rooted(self.folder.join(SYMFS), path)]).collect()
    }

    /// The path of `wanted` on this machine, if the file there may be used.
    pub(super) fn recorded_path(&self, wanted: &Wanted) -> Option<PathBuf> {
        let path = wanted.file();
        if wanted.build_id.is_some() {
            return self.host.path(path);
        }
        match self.at_path(wanted) {
            AtPath::Mapped => self.host.path(path),
            AtPath::Another => None,
            AtPath::Unknown => self.unverified(path),
        }
    }

    /// `path` on this machine, if its name is enough. `--symfs` says that this is another machine.
    pub(super) fn unverified(&self, path: &Path) -> Option<PathBuf> {
        if self.search.symfs.is_some() || self.hides_local_files() {
            None
        } else {
            self.host.path(path)
        }
    }

    /// A path from a compiler, on this machine. A relative one starts at the current folder.
    pub(super) fn as_written(&self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() { Some(path.into()) } else { self.host.path(path) }
    }

    /// `path` in each tree that stands for a root. The caller must verify what it finds.
    pub(super) fn in_every_root(&self, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let given = self.search.symfs.as_ref().map(|root| rooted(root, path));
        let beside = rooted(self.folder.join(SYMFS), path);
        given.into_iter().chain([beside]).chain(self.host.path(rooted("/", path)))
    }

    /// The binary with `id` in the trees that are indexed by it. perf's cache calls it `name`.
    pub(super) fn indexed(
        &self,
        selection: &mut Selection,
        id: &BuildId,
        name: &str,
    ) -> Option<Opened> {
        selection
            .first(self.in_every_root(&Path::new(DEBUG_ROOT).join(id.link(""))))
            .or_else(|| selection.first(self.cache.paths(id, name)))
            .or_else(|| selection.judge(self.cache.packed(id, name)?))
    }

    pub(super) fn renamed_copy(&self, wanted: &Wanted) -> Option<Opened> {
        Selection::new(wanted, Need::Code)
            .first(self.copies(wanted.build_id.as_ref()?).iter().cloned())
    }

    /// The files beside the recording that have the build id `id`.
    pub(super) fn copies(&self, id: &BuildId) -> &[PathBuf] {
        let index = self.by_build_id.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for path in entries_of(&self.folder, |name| !is_injected(name)) {
                if let Some(id) = build_id_at(&path) {
                    index.entry(id.as_recorded()).or_default().push(path);
                }
            }
            index
        });
        index.get(&id.as_recorded()).map_or(&[], Vec::as_slice)
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no thread panics while it writes to the ledger")
    }

    pub(super) fn held(&self) -> MutexGuard<'_, FxHashMap<Wanted, Opened>> {
        self.held.lock().expect("no thread panics while it adds a file")
    }

    pub(super) fn note(&self, kind: Kind, place: PathBuf, name: &str, content: Packed) {
        self.ledger().used.entry(place).or_insert(Used { kind, name: name.into(), content });
    }

    /// Notes `found` at `place`, or by its build id if another build has taken that place.
    pub(super) fn note_elf(&self, kind: Kind, place: PathBuf, wanted: &Wanted, found: &Opened) {
        let id = wanted.build_id.as_ref();
        let taken = |used: &Used| matches!(&used.content, Packed::Read(other) if !is_build(&other.bytes, id));
        let place = match id {
            Some(id)
                if wanted.path.starts_with('[') && kind == Kind::Binary
                    || self.ledger().used.get(&place).is_some_and(taken) =>
            {
                rooted(SYMFS, DEBUG_ROOT).join(id.link(""))
            }
            _ => place,
        };
        self.ledger().missed.remove(&(kind, wanted.describe()));
        self.note(kind, place, &wanted.path, Packed::Read(found.clone()));
    }

    pub(super) fn miss(
        &self,
        kind: Kind,
        wanted: &Wanted,
        refusal: Option<String>,
        remedy: &str,
    ) -> Diagnostic {
        let mut cause = format!("{} was not found", wanted.describe());
        cause.extend(refusal.map(|refusal| format!(": {refusal}")));
        let miss =
            Diagnostic::new(cause).with_remedy(remedy).about(Topic::MissingFile(wanted.describe()));
        self.ledger().missed.insert((kind, wanted.describe()), miss.clone());
        miss
    }
}

/// `path`, or its folder if it is the head of what `perf record --threads` or `--kcore` wrote.
fn whole_recording(path: &Path) -> &Path {
    let is_head = path.ends_with("data")
        && ["data.0", "kcore_dir"].iter().any(|name| path.with_file_name(name).exists());
    match path.parent().filter(|_| is_head) {
        Some(folder) if folder.as_os_str().is_empty() => Path::new("."),
        folder => folder.unwrap_or(path),
    }
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|status| status.modified()).ok()
}

fn is_build(elf: &[u8], id: Option<&BuildId>) -> bool {
    id.zip(build_id_of(elf)).is_some_and(|(wanted, actual)| wanted.matches(&actual))
}

pub(super) fn build_id_at(path: &Path) -> Option<BuildId> {
    head(path).filter(|&magic| magic == object::elf::ELFMAG)?;
    build_id_of(&Opened::open(path).ok()?.bytes)
}

/// The entries of `folder` whose names are `wanted`, sorted.
pub(super) fn entries_of(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|entry| wanted(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
