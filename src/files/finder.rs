//! Where binaries are looked for, and in which order.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use super::bytes::head;
use super::cache::Cache;
use super::debuginfod::Debuginfod;
use super::host::Host;
use super::ledger::{Kind, Ledger, Packed, Used, rooted};
use super::member::Container;
use super::selection::{Need, Selection, build_id_of};
use super::source::Sources;
use super::{BuildId, Opened, Search, Wanted, is_injected};
use crate::model::{Diagnostic, Topic};

/// The folder beside a recording that stands for the root of the recorded machine.
pub(super) const SYMFS: &str = "symfs";
pub(super) const DEBUG_ROOT: &str = "/usr/lib/debug";

const ONE_RUN_APART: Duration = Duration::from_secs(60);

/// Finds the files of one recording. It never hands out a file of another build.
pub struct Finder {
    pub(super) search: Search,
    pub host: Host,
    pub(super) recording: PathBuf,
    /// The folder that the recording lies in.
    pub(super) folder: PathBuf,
    /// Where `jittui record` puts those of its files that a later run would overwrite.
    pub(super) set_aside: Option<PathBuf>,
    /// When the recording was last written to.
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
    is_of_this_boot: OnceLock<bool>,
}

impl Finder {
    /// Unless it is to `wait_for_downloads`, what debuginfod may have is left to [`Self::downloads`].
    pub fn new(search: &Search, recording: &Path, wait_for_downloads: bool) -> Self {
        let recording = whole_recording(recording);
        let folder = recording.parent().filter(|folder| !folder.as_os_str().is_empty());
        let recorded = modified(recording).unwrap_or_else(SystemTime::now);
        let set_aside = recording.with_added_extension("files");
        // A plain `perf record` replaces the recording, and leaves the folder of the one before.
        let is_its_own = modified(&set_aside).is_some_and(|at| recorded <= at + ONE_RUN_APART);
        Self {
            search: search.clone(),
            host: Host::current(),
            recording: recording.into(),
            folder: folder.unwrap_or(Path::new(".")).into(),
            set_aside: is_its_own.then_some(set_aside),
            recorded,
            cache: Cache::new(search.buildid_dir.as_deref(), recording, &Host::current()),
            debuginfod: Debuginfod::from_environment(wait_for_downloads),
            by_build_id: OnceLock::new(),
            sources: Mutex::default(),
            containers: Mutex::default(),
            ledger: Mutex::default(),
            recorded_kernel: OnceLock::new(),
            is_of_this_boot: OnceLock::new(),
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
        self.is_of_this_boot.get_or_init(|| {
            self.host.is_named(hostname, release)
                && self.host.boot_time().is_some_and(|boot| boot <= self.recorded)
        });
    }

    /// The kernel hides its build id from an ordinary user's perf, and then the names must do.
    fn runs_recorded_kernel(&self) -> bool {
        match self.recorded_kernel.get().zip(self.host.kernel_build_id()) {
            Some((recorded, running)) => recorded.matches(&running),
            None => self.is_of_this_boot.get() == Some(&true),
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
        let found = selection
            .first(self.places_by_name(wanted))
            .or_else(|| self.indexed(&mut selection, id?, if is_vdso { "vdso" } else { "elf" }))
            .or_else(|| selection.first(self.on_host(wanted.file(), id.is_some())))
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
        let Some(found) = found else {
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
        self.note_elf(Kind::Binary, rooted(SYMFS, wanted.file()), wanted, &found);
        Ok(found)
    }

    /// The first places to look for a binary in.
    pub(super) fn places_by_name(&self, wanted: &Wanted) -> Vec<PathBuf> {
        let (path, name) = (wanted.file(), wanted.name());
        // Where nothing else tells them apart, the file that ran here beats a namesake by the recording.
        if wanted.build_id.is_none() && self.search.symfs.is_none() && self.runs_recorded_kernel() {
            let in_symfs = rooted(self.folder.join(SYMFS), path);
            let set_aside = self.set_aside.iter().map(|folder| folder.join(name));
            let places = set_aside.chain([in_symfs]).chain(self.host.path(path));
            return places.chain([self.folder.join(name)]).collect();
        }
        let mut places = self.brought_along(path);
        if path.file_name() != Some(name.as_os_str()) {
            places.extend(self.brought_along(name));
        }
        places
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
        causes.chain(self.debuginfod.diagnostics()).collect()
    }

    /// Where the user may have put a copy of the file that was recorded at `path`.
    pub(super) fn brought_along(&self, path: &Path) -> Vec<PathBuf> {
        let name = path.file_name().unwrap_or_default();
        let given = self.search.symfs.iter().flat_map(|root| [rooted(root, path), root.join(name)]);
        let beside = self.set_aside.iter().chain([&self.folder]).map(|folder| folder.join(name));
        given.chain(beside).chain([rooted(self.folder.join(SYMFS), path)]).collect()
    }

    /// `path` itself. `--symfs` says that the host is another machine, so then only a file that
    /// can be `verified` will do.
    pub(super) fn on_host(&self, path: &Path, verified: bool) -> Option<PathBuf> {
        if verified || self.search.symfs.is_none() { self.host.path(path) } else { None }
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

fn build_id_at(path: &Path) -> Option<BuildId> {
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
