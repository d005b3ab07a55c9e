//! perf's build-id cache: a folder such as `~/.debug`, or the tarball that `perf archive` makes of it.
//!
//! A binary lies at `PATH/BUILD-ID/elf` (or `vdso`, `debug`, `kallsyms`), and `.build-id/` has a
//! link to each such folder. Before perf 4.8, `PATH/BUILD-ID` was the file itself.

use std::env;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::archive::MAX_UNPACKED_SIZE;
use super::compression::decompressed;
use super::host::Host;
use super::{BuildId, Bytes, Opened, open_regular};

/// What `perf archive --all` calls the tarball that it packs with the recording.
pub(super) const BESIDE_ALL: &str = "perf.symbols.tar.bz2";

pub(super) struct Cache {
    folder: Option<PathBuf>,
    tarball: Option<PathBuf>,
    unpacked: OnceLock<Tarball>,
}

#[derive(Default)]
struct Tarball {
    /// Each file by its build id and its name, such as `elf`.
    files: FxHashMap<(String, String), Bytes>,
    problem: Option<io::Error>,
}

impl Cache {
    /// `given` is `--buildid-dir`, which may be a folder or a tarball.
    pub fn new(given: Option<&Path>, recording: &Path, host: &Host) -> Self {
        let (folder, tarball) = match given {
            Some(given) if given.is_dir() => (Some(given.into()), None),
            given => (None, given.map(PathBuf::from)),
        };
        let folder = folder
            .or_else(|| Host::variable("PERF_BUILDID_DIR").map(PathBuf::from))
            .or_else(|| host.path(env::home_dir()?.join(".debug")));
        let beside = ["tar.bz2", "tar.gz", "tar.xz", "tar.zst", "tar"]
            .map(|extension| recording.with_added_extension(extension));
        let mut beside = beside.into_iter().chain([recording.with_file_name(BESIDE_ALL)]);
        let tarball = tarball.or_else(|| beside.find(|path| path.is_file()));
        Self { folder, tarball, unpacked: OnceLock::new() }
    }

    /// Where the folder would keep the file `name` of the build `id`.
    pub fn paths(&self, id: &BuildId, name: &str) -> Vec<PathBuf> {
        let entry = self.folder.iter().map(|folder| folder.join(id.link("")));
        let mut paths = Vec::from_iter(entry.clone().map(|entry| entry.join(name)));
        if matches!(name, "elf" | "vdso") {
            // Before perf 4.8, the entry was the file itself.
            paths.extend(entry);
        }
        paths
    }

    /// The file `name` of the build `id` from the tarball, which is unpacked at the first call.
    pub fn packed(&self, id: &BuildId, name: &str) -> Option<Opened> {
        let tarball = self.tarball.as_ref()?;
        let unpacked = self.unpacked.get_or_init(|| {
            let mut unpacked = Tarball::default();
            unpacked.problem = unpacked.read(tarball).err();
            unpacked
        });
        let bytes = unpacked.files.get(&(id.to_string(), name.into()))?.clone();
        Some(Opened { path: tarball.join(id.link("")).join(name), bytes })
    }

    pub fn problem(&self) -> Option<String> {
        let error = self.unpacked.get()?.problem.as_ref()?;
        let tarball = self.tarball.as_ref()?.display();
        Some(format!("{tarball} cannot be read as a tarball from `perf archive`: {error}"))
    }
}

impl Tarball {
    /// Copies each file to an unlinked temporary file, so no path in the tarball is ever created.
    fn read(&mut self, tarball: &Path) -> io::Result<()> {
        let stream = decompressed(BufReader::new(open_regular(tarball)?))?;
        for entry in tar::Archive::new(io::Read::take(stream, MAX_UNPACKED_SIZE)).entries()? {
            let mut entry = entry?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let Some(key) = key(&entry.path()?) else { continue };
            let mut file = tempfile::tempfile()?;
            io::copy(&mut entry, &mut file)?;
            self.files.insert(key, Bytes::of(&file, tarball)?);
        }
        Ok(())
    }
}

/// The build id and the name of the file at `path` in a cache.
fn key(path: &Path) -> Option<(String, String)> {
    let is_id = |name: &str| name.len() >= 16 && name.bytes().all(|c| c.is_ascii_hexdigit());
    let folder = path.parent()?.file_name()?.to_str()?;
    let name = path.file_name()?.to_str()?;
    match (is_id(folder), is_id(name)) {
        (true, _) => Some((folder.into(), name.into())),
        (_, true) if folder == "[vdso]" => Some((name.into(), "vdso".into())),
        (_, true) if folder == "[kernel.kallsyms]" => Some((name.into(), "kallsyms".into())),
        (_, true) => Some((name.into(), "elf".into())),
        _ => None,
    }
}
