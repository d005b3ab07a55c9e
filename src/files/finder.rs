//! The [`Finder`], and the places in which it looks for all kinds of file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use super::archive::MANIFEST;
use super::cache::Cache;
use super::debuginfod::Debuginfod;
use super::host::Host;
use super::jit::KeptJitFiles;
use super::ledger::{Kind, Ledger, Packed, Used, rooted};
use super::member::Container;
use super::origin::Origin;
use super::own_folder::{self, NOTES};
use super::selection::{Need, Selection, build_id_of};
use super::source::Sources;
use super::{BuildId, Opened, Search, Wanted, is_injected, open_regular};
use crate::model::{Diagnostic, Topic};

/// The folder beside a recording that stands for the root of the recorded machine.
pub(super) const SYMFS: &str = "symfs";
pub(super) const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Finds the files of one recording. It never hands out a file of another build.
pub struct Finder {
    pub(super) search: Search,
    pub host: Host,
    pub(super) recording: PathBuf,
    /// The folder that the recording lies in.
    pub(super) folder: PathBuf,
    /// The folder in which `jittui record` has kept its files.
    pub(super) own_folder: Option<PathBuf>,
    /// Whether `folder` is an unpacked archive, so that all files in it came with the recording.
    pub(super) is_unpacked: bool,
    /// When the recording's file was last written to. A pipe has no such time.
    pub(super) finished: Option<SystemTime>,
    /// As `finished`, or else when the recording was opened.
    pub(super) recorded: SystemTime,
    pub(super) cache: Cache,
    pub(super) debuginfod: Debuginfod,
    /// The ELF files in `folder`, by their build id.
    by_build_id: OnceLock<FxHashMap<[u8; 20], Vec<PathBuf>>>,
    pub(super) sources: Mutex<Sources>,
    /// The mapped files that hold libraries, by their recorded path.
    pub(super) containers: Mutex<FxHashMap<PathBuf, Option<Container>>>,
    ledger: Mutex<Ledger>,
    pub(super) recorded_kernel: OnceLock<BuildId>,
    pub(super) origin: OnceLock<Origin>,
    /// Whether the recording has this machine's host name and kernel release.
    pub(super) names_this_machine: OnceLock<bool>,
    /// The files that [`Self::identify`] has opened.
    pub(super) held: Mutex<FxHashMap<Wanted, Opened>>,
    pub(super) kept_jit_files: OnceLock<KeptJitFiles>,
}

impl Finder {
    /// Without `wait_for_downloads`, debuginfod is asked only by the job from [`Self::downloads`].
    pub fn new(search: &Search, recording: &Path, wait_for_downloads: bool) -> Self {
        let recording = whole_recording(recording);
        let folder = recording.parent().filter(|folder| !folder.as_os_str().is_empty());
        let folder = folder.unwrap_or(Path::new("."));
        let is_stored = recording.is_file() || recording.is_dir();
        let finished = if is_stored { modified(&own_folder::head_of(recording)) } else { None };
        let recorded = finished.unwrap_or_else(SystemTime::now);
        Self {
            search: search.clone(),
            host: Host::current(),
            recording: recording.into(),
            folder: folder.into(),
            is_unpacked: search.is_archive || folder.join(MANIFEST).is_file(),
            finished,
            own_folder: if is_stored { own_folder::find(recording, folder) } else { None },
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
            kept_jit_files: OnceLock::new(),
        }
    }

    /// The recording whose files it finds. For an archive, that is the one inside.
    pub fn recording(&self) -> &Path {
        &self.recording
    }

    /// The folder of `jittui top`, whose files jittui has written and may change.
    pub fn temporary_folder(&self) -> Option<&Path> {
        self.search.is_live.then_some(&self.folder)
    }

    pub fn set_recorded_kernel(&self, id: &BuildId) {
        self.recorded_kernel.get_or_init(|| id.clone());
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

    /// Reports flags that name no folder, places that could not be searched, and the recorder's notes.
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

    /// The notes that `jittui record` stored with the recording.
    fn notes(&self) -> Option<Vec<Diagnostic>> {
        let folder = if self.is_unpacked { &self.folder } else { self.own_folder.as_ref()? };
        let path = folder.join(NOTES);
        let notes = own_folder::read_notes(&path)?;
        self.note(Kind::Notes, NOTES.into(), NOTES, Packed::At(path));
        Some(notes)
    }

    /// Where the user may have put a copy of the file that was recorded at `path`.
    pub(super) fn brought_along(&self, path: &Path) -> Vec<PathBuf> {
        let name = path.file_name().unwrap_or_default();
        let given = self.search.symfs.iter().flat_map(|root| [rooted(root, path), root.join(name)]);
        let beside = self.own_folder.iter().chain([&self.folder]).map(|folder| folder.join(name));
        given.chain(beside).chain([rooted(self.folder.join(SYMFS), path)]).collect()
    }

    /// A path from a compiler, on this machine. A relative one starts at the current folder.
    pub(super) fn as_written(&self, path: &Path) -> Option<PathBuf> {
        if path.is_relative() { Some(path.into()) } else { self.host.path(path) }
    }

    /// `path` under each folder that may be the recorded machine's root. The caller must verify
    /// what it finds.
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

    pub(super) fn note(&self, kind: Kind, place: PathBuf, name: &str, content: Packed) {
        self.ledger().used.entry(place).or_insert(Used { kind, name: name.into(), content });
    }

    /// Records that an archive must hold `found` at the path `place`, or under its build id if
    /// another build has that path.
    pub(super) fn note_elf(&self, kind: Kind, place: PathBuf, wanted: &Wanted, found: &Opened) {
        let is_taken = |id| match self.ledger().used.get(&place) {
            Some(Used { content: Packed::Read(other), .. }) => !is_build(&other.bytes, id),
            _ => false,
        };
        let has_no_path = wanted.path.starts_with('[') && kind == Kind::Binary;
        let place = match &wanted.build_id {
            Some(id) if has_no_path || is_taken(id) => rooted(SYMFS, DEBUG_ROOT).join(id.link("")),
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
    match path.parent() {
        Some(folder) if is_head && folder.as_os_str().is_empty() => Path::new("."),
        Some(folder) if is_head => folder,
        _ => path,
    }
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|status| status.modified()).ok()
}

pub(super) fn is_build(elf: &[u8], id: &BuildId) -> bool {
    build_id_of(elf).is_some_and(|actual| id.matches(&actual))
}

pub(super) fn build_id_at(path: &Path) -> Option<BuildId> {
    BuildId::of_file(&open_regular(path).ok()?)
}

/// The entries of `folder` whose names are `wanted`, sorted.
pub fn entries_of(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let entries = entries.filter(|entry| wanted(&entry.file_name().to_string_lossy()));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
