//! Where the files that JITs write are looked for. They have no build id: the name must do.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Finder;
use super::bytes::head;
use super::finder::{SYMFS, entries_of};
use super::ledger::{Kind, Packed, rooted};

/// A jitdump's header, which has the process and the time.
const DUMP_HEADER: usize = 40;

impl Finder {
    /// The jitdump or perf map that a process wrote to the path `recorded`.
    pub fn jit_file(&self, recorded: &str) -> Option<PathBuf> {
        let path = Path::new(recorded);
        let (original, set_aside) = (self.unverified(path), self.jit_files_set_aside());
        let is_given = |place: &Path| self.search.symfs.iter().any(|root| place.starts_with(root));
        let mut places = self.brought_along(path).into_iter().chain(original.clone());
        let found = places
            .find(|place| place.is_file() && (is_given(place) || !is_hidden(place, &set_aside)))?;
        // What lies beside the recording is also found by `jit_beside`, and must stay one file.
        let place = self.name_beside(&found).map_or_else(|| rooted(SYMFS, path), PathBuf::from);
        let found = original.filter(|original| continues(original, &found)).unwrap_or(found);
        self.note(Kind::Jit, place, recorded, Packed::At(found.clone()));
        Some(found)
    }

    /// The files that `--jit` names.
    pub fn jit_given(&self) -> Vec<PathBuf> {
        for (index, path) in self.search.jit.iter().enumerate().filter(|(_, path)| path.is_file()) {
            // The name may hold the pid, so it stays as it is.
            let place = rooted(format!("jit/{index:04}"), path.file_name().unwrap_or_default());
            self.note(Kind::GivenJit, place, &path.to_string_lossy(), Packed::At(path.clone()));
        }
        self.search.jit.clone()
    }

    /// The jitdumps, perf maps and HotSpot logs beside the recording, which may be another run's.
    pub fn jit_beside(&self) -> Vec<PathBuf> {
        let (set_aside, mut beside) = (self.jit_files_set_aside(), jit_files_in(&self.folder));
        beside.retain(|path| !is_hidden(path, &set_aside));
        [set_aside, beside].concat()
    }

    /// Says that one of the files from [`Self::jit_beside`] belongs to the recording.
    pub fn note_jit(&self, path: &Path) {
        if let Some(name) = self.name_beside(path) {
            self.note(Kind::Jit, name.into(), &name.to_string_lossy(), Packed::At(path.into()));
        }
    }

    fn jit_files_set_aside(&self) -> Vec<PathBuf> {
        self.set_aside.as_deref().map(jit_files_in).unwrap_or_default()
    }

    fn name_beside<'a>(&self, path: &'a Path) -> Option<&'a OsStr> {
        let folder = path.parent()?;
        path.file_name()
            .filter(|_| folder == self.folder || Some(folder) == self.set_aside.as_deref())
    }
}

fn jit_files_in(folder: &Path) -> Vec<PathBuf> {
    const NAMES: [(&str, &str); 3] = [("jit-", ".dump"), ("perf-", ".map"), ("hotspot", ".log")];
    let mut paths = entries_of(folder, |name| {
        NAMES.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
    });
    paths.retain(|path| path.is_file());
    paths
}

/// Whether `path` is from a later run: that of its name or of its process was `set_aside`.
fn is_hidden(path: &Path, set_aside: &[PathBuf]) -> bool {
    fn owner(path: &Path) -> Option<&str> {
        let name = path.file_name()?.to_str()?;
        name.split(|c: char| !c.is_ascii_digit()).find(|pid| !pid.is_empty()).or(Some(name))
    }
    set_aside.iter().any(|kept| kept.parent() != path.parent() && owner(kept) == owner(path))
}

/// Whether `copy` was made of the jitdump `original` before the JIT had finished it.
fn continues(original: &Path, copy: &Path) -> bool {
    let len = |path: &Path| path.metadata().map_or(0, |status| status.len());
    original.extension().is_some_and(|end| end == "dump")
        && len(original) > len(copy)
        && head::<DUMP_HEADER>(copy).is_some_and(|header| Some(header) == head(original))
}
