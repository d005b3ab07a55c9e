//! Where binaries and their debug files are looked for, and in which order.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use rustc_hash::FxHashMap;

use super::cache::Cache;
use super::debuginfod::Debuginfod;
use super::hunt::{Hunt, Need, build_id_of};
use super::ledger::{Content, Kind, Ledger, Used, rooted};
use super::{BuildId, Bytes, Found, Search, Wanted, host, open_regular};
use crate::model::Diagnostic;

/// The folder beside a recording that stands for the root of the recorded machine.
pub(super) const SYMFS: &str = "symfs";
pub(super) const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Finds the files of one recording. It never hands out a file of another build.
pub struct Finder {
    pub(super) search: Search,
    pub(super) recording: PathBuf,
    /// The folder that the recording lies in.
    pub(super) folder: PathBuf,
    pub(super) cache: Cache,
    pub(super) debuginfod: Debuginfod,
    /// The ELF files in `folder`.
    by_build_id: OnceLock<FxHashMap<[u8; 20], Vec<PathBuf>>>,
    pub(super) sources: Mutex<FxHashMap<String, Option<Arc<str>>>>,
    ledger: Mutex<Ledger>,
    recorded_kernel: OnceLock<BuildId>,
}

/// What a stripped binary's `.gnu_debuglink` says about its debug file.
#[derive(Clone, Debug)]
pub struct DebugLink {
    pub name: String,
    pub crc: u32,
}

impl Finder {
    /// Unless it is to `wait_for_downloads`, what debuginfod may have is left to [`Self::downloads`].
    pub fn new(search: &Search, recording: &Path, wait_for_downloads: bool) -> Self {
        let recording = whole_recording(recording);
        let folder = recording.parent().filter(|folder| !folder.as_os_str().is_empty());
        Self {
            search: search.clone(),
            recording: recording.into(),
            folder: folder.unwrap_or(Path::new(".")).into(),
            cache: Cache::new(search.buildid_dir.as_deref(), recording),
            debuginfod: Debuginfod::from_environment(wait_for_downloads),
            by_build_id: OnceLock::new(),
            sources: Mutex::default(),
            ledger: Mutex::default(),
            recorded_kernel: OnceLock::new(),
        }
    }

    /// The recording whose files it finds. For an archive, that is the one inside.
    pub fn recording(&self) -> &Path {
        &self.recording
    }

    pub fn set_recorded_kernel(&self, id: &BuildId) {
        self.recorded_kernel.get_or_init(|| id.clone());
    }

    fn runs_recorded_kernel(&self) -> bool {
        self.recorded_kernel.get().zip(host::kernel_build_id()).is_some_and(|(a, b)| a.matches(&b))
    }

    /// An executable, a library, a file written by `perf inject`, or the vdso.
    pub fn binary(&self, wanted: &Wanted) -> Result<Found, Diagnostic> {
        let mut hunt = Hunt::new(wanted, Need::Code);
        let id = wanted.build_id.as_ref();
        let is_vdso = wanted.path.starts_with("[vdso");
        let mut first_places = self.brought_along(wanted.file());
        // Where nothing else tells them apart, the file that ran here beats a namesake by the recording.
        if id.is_none() && self.search.symfs.is_none() && self.runs_recorded_kernel() {
            first_places = vec![
                rooted(self.folder.join(SYMFS), wanted.file()),
                wanted.file().into(),
                self.folder.join(wanted.name()),
            ];
        }
        let found = hunt
            .first(first_places)
            .or_else(|| self.indexed(&mut hunt, id?, if is_vdso { "vdso" } else { "elf" }))
            .or_else(|| hunt.first(self.on_host(wanted.file(), id.is_some())))
            .or_else(|| is_vdso.then(host::vdso)?.filter(|vdso| is_build(&vdso.bytes, id)))
            // A kernel has one vdso for programs of its own kind.
            .or_else(|| {
                (id.is_none() && wanted.path == "[vdso]" && self.runs_recorded_kernel())
                    .then(host::vdso)?
            })
            .or_else(|| self.renamed_copy(wanted))
            // No server has what a JIT wrote.
            .or_else(|| {
                self.debuginfod.file(id.filter(|_| !is_injected(wanted.name()))?, Need::Code)
            });
        let Some(found) = found else {
            let remedy = if is_vdso {
                "run `jittui archive` on the machine that recorded, and open the archive"
            } else if hunt.refusal.is_some() {
                "record again, or copy the recorded build beside the recording"
            } else {
                "copy it beside the recording, or pass --symfs DIR"
            };
            return Err(self.miss(Kind::Binary, wanted, hunt.refusal, remedy));
        };
        self.note_elf(Kind::Binary, rooted(SYMFS, wanted.file()), wanted, &found);
        Ok(found)
    }

    /// The symbols and DWARF that were split off `binary`, which was found at `found_at`. The
    /// build id is the binary's own.
    pub fn debug_file(
        &self,
        binary: &Wanted,
        found_at: &Path,
        link: Option<&DebugLink>,
    ) -> Result<Found, Diagnostic> {
        let id = binary.build_id.as_ref();
        let link = link.and_then(|link| Some((Path::new(&link.name).file_name()?, link.crc)));
        let mut hunt = Hunt::new(binary, Need::Debug).with_crc(link.map(|(_, crc)| crc));
        let recorded_folder = binary.file().parent().unwrap_or(Path::new("/"));
        let mut paths = Vec::new();
        if let Some((name, _)) = link {
            // A link such as /lib/libc.so.6 names the debug file that lies by its target.
            let target = found_at.canonicalize().unwrap_or_else(|_| found_at.into());
            for folder in [found_at.parent(), target.parent()].into_iter().flatten() {
                paths.extend([folder.join(name), folder.join(".debug").join(name)]);
            }
            paths.push(self.folder.join(name));
            let folders = [recorded_folder.into(), recorded_folder.join(".debug")];
            let merged_usr = rooted(Path::new(DEBUG_ROOT).join("usr"), recorded_folder);
            for folder in
                folders.into_iter().chain([rooted(DEBUG_ROOT, recorded_folder), merged_usr])
            {
                paths.extend(self.in_every_root(&folder.join(name)));
            }
        }
        if let Some(id) = id {
            paths.extend(self.in_every_root(&Path::new(DEBUG_ROOT).join(id.link(".debug"))));
            paths.extend(self.in_every_root(&rooted(DEBUG_ROOT, binary.file())));
        }
        paths.retain(|path| path != found_at);

        let found = hunt
            .first(paths)
            .or_else(|| Hunt::new(binary, Need::Debug).first(self.cache.paths(id?, "debug")))
            .or_else(|| self.unstripped_copy(binary, found_at))
            .or_else(|| self.debuginfod.file(id?, Need::Debug));
        let Some(found) = found else {
            let mut cause = format!("no debug file was found for {}", binary.describe());
            cause.extend(hunt.refusal.map(|refusal| format!(": {refusal}")));
            let remedy = "install its debug package, copy its debug file beside the recording, \
                          or set DEBUGINFOD_URLS";
            return Err(Diagnostic::new(cause).with_remedy(remedy));
        };
        let place = match (id, link) {
            (None, Some((name, _))) => recorded_folder.join(".debug").join(name),
            _ => Path::new(DEBUG_ROOT).join(id.map(|id| id.link(".debug")).unwrap_or_default()),
        };
        self.note_elf(Kind::Debug, rooted(SYMFS, place), binary, &found);
        Ok(found)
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
        given.chain([self.folder.join(name), rooted(self.folder.join(SYMFS), path)]).collect()
    }

    /// `path` itself. `--symfs` says that the host is another machine, so then only a file that
    /// can be `verified` will do.
    pub(super) fn on_host(&self, path: &Path, verified: bool) -> Option<PathBuf> {
        (path.is_absolute() && (verified || self.search.symfs.is_none())).then(|| path.into())
    }

    /// `path` in each tree that stands for a root. The caller must verify what it finds.
    pub(super) fn in_every_root(&self, path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
        let given = self.search.symfs.as_ref().map(|root| rooted(root, path));
        given.into_iter().chain([rooted(self.folder.join(SYMFS), path), rooted("/", path)])
    }

    /// The binary with `id` in the trees that are indexed by it. perf's cache calls it `name`.
    pub(super) fn indexed(&self, hunt: &mut Hunt, id: &BuildId, name: &str) -> Option<Found> {
        hunt.first(self.in_every_root(&Path::new(DEBUG_ROOT).join(id.link(""))))
            .or_else(|| hunt.first(self.cache.paths(id, name)))
            .or_else(|| hunt.judge(self.cache.packed(id, name)?))
    }

    pub(super) fn renamed_copy(&self, wanted: &Wanted) -> Option<Found> {
        Hunt::new(wanted, Need::Code).first(self.copies(wanted.build_id.as_ref()?).iter().cloned())
    }

    fn unstripped_copy(&self, binary: &Wanted, found_at: &Path) -> Option<Found> {
        let id = binary.build_id.as_ref()?;
        let others = self.cache.paths(id, "elf").into_iter().chain([binary.file().into()]);
        let others = others.chain(self.copies(id).iter().cloned()).filter(|path| path != found_at);
        let mut hunt = Hunt::new(binary, Need::Dwarf);
        hunt.first(others).or_else(|| hunt.judge(self.cache.packed(id, "debug")?))
    }

    /// The files beside the recording that have the build id `id`.
    fn copies(&self, id: &BuildId) -> &[PathBuf] {
        let index = self.by_build_id.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for path in self.beside(|name| !is_injected(name)) {
                if let Some(id) = build_id_at(&path) {
                    index.entry(id.as_recorded()).or_default().push(path);
                }
            }
            index
        });
        index.get(&id.as_recorded()).map_or(&[], Vec::as_slice)
    }

    /// The entries of the recording's folder whose names are `wanted`, sorted.
    pub(super) fn beside(&self, wanted: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let entries = entries.filter(|entry| wanted(entry.file_name().as_ref()));
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }

    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no thread panics while it writes to the ledger")
    }

    pub(super) fn note(&self, kind: Kind, place: PathBuf, name: &str, content: Content) {
        self.ledger().used.entry(place).or_insert(Used { kind, name: name.into(), content });
    }

    /// Notes `found` at `place`, or by its build id if another build has taken that place.
    pub(super) fn note_elf(&self, kind: Kind, place: PathBuf, wanted: &Wanted, found: &Found) {
        let id = wanted.build_id.as_ref();
        let taken =
            |used: &Used| matches!(&used.content, Content::Read(other) if !is_build(other, id));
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
        self.note(kind, place, &wanted.path, Content::Read(found.bytes.clone()));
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
        let miss = Diagnostic::new(cause).with_remedy(remedy);
        self.ledger().missed.insert((kind, wanted.describe()), miss.clone());
        miss
    }
}

/// `path`, or its folder if it is the head of what `perf record --threads` wrote.
fn whole_recording(path: &Path) -> &Path {
    let is_head = path.ends_with("data") && path.with_extension("0").is_file();
    match path.parent().filter(|_| is_head) {
        Some(folder) if folder.as_os_str().is_empty() => Path::new("."),
        folder => folder.unwrap_or(path),
    }
}

fn is_injected(name: &Path) -> bool {
    name.as_os_str().as_encoded_bytes().starts_with(b"jitted-")
}

fn is_build(elf: &[u8], id: Option<&BuildId>) -> bool {
    id.zip(build_id_of(elf)).is_some_and(|(wanted, actual)| wanted.matches(&actual))
}

fn build_id_at(path: &Path) -> Option<BuildId> {
    let mut magic = [0; 4];
    open_regular(path).ok()?.read_exact(&mut magic).ok()?;
    if magic != object::elf::ELFMAG {
        return None;
    }
    build_id_of(&Bytes::of(&open_regular(path).ok()?).ok()?)
}
