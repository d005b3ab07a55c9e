//! Where the files that JITs write are looked for. They have no build id: the name must do.

use std::path::{Path, PathBuf};

use super::Finder;
use super::finder::SYMFS;
use super::ledger::{Content, Kind, rooted};

impl Finder {
    /// The jitdump or perf map that a process wrote to the path `recorded`.
    pub fn jit_file(&self, recorded: &str) -> Option<PathBuf> {
        let path = Path::new(recorded);
        let mut places = self.brought_along(path).into_iter().chain(self.on_host(path, false));
        let found = places.find(|place| place.is_file())?;
        // What lies beside the recording is also found by `jit_beside`, and must stay one file.
        let place = match found.file_name() {
            Some(name) if found.parent() == Some(&self.folder) => name.into(),
            _ => rooted(SYMFS, path),
        };
        self.note(Kind::Jit, place, recorded, Content::At(found.clone()));
        Some(found)
    }

    /// The files that `--jit` names.
    pub fn jit_given(&self) -> Vec<PathBuf> {
        for (index, path) in self.search.jit.iter().enumerate().filter(|(_, path)| path.is_file()) {
            // The name may hold the pid, so it stays as it is.
            let place = rooted(format!("jit/{index:04}"), path.file_name().unwrap_or_default());
            self.note(Kind::GivenJit, place, &path.to_string_lossy(), Content::At(path.clone()));
        }
        self.search.jit.clone()
    }

    /// The jitdumps, perf maps and HotSpot logs beside the recording, which may be another run's.
    pub fn jit_beside(&self) -> Vec<PathBuf> {
        const NAMES: [(&str, &str); 3] =
            [("jit-", ".dump"), ("perf-", ".map"), ("hotspot", ".log")];
        let mut paths = self.beside(|name| {
            let name = name.to_string_lossy();
            NAMES.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
        });
        paths.retain(|path| path.is_file());
        paths
    }

    /// Says that one of the files from [`Self::jit_beside`] belongs to the recording.
    pub fn note_jit(&self, path: &Path) {
        if let Some(name) = path.file_name().filter(|_| path.parent() == Some(&self.folder)) {
            self.note(Kind::Jit, name.into(), &name.to_string_lossy(), Content::At(path.into()));
        }
    }
}
