//! Where source files are looked for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::finder::SYMFS;
use super::ledger::{Content, Kind, rooted};
use super::{Finder, Found};
use crate::model::Diagnostic;

/// The folder of sources beside a recording.
pub(super) const SOURCES: &str = "src";
const LARGEST: usize = 64 << 20;

impl Finder {
    /// The text of the file that a line table calls `file`, with `\n` between its lines.
    pub fn source(&self, file: &str) -> Option<Arc<str>> {
        let mut sources = self.sources.lock().expect("reading a source file does not panic");
        sources.entry(file.into()).or_insert_with(|| self.read_source(file)).clone()
    }

    fn read_source(&self, file: &str) -> Option<Arc<str>> {
        // V8 names an ES module by its URL.
        let path = Path::new(file.strip_prefix("file://").unwrap_or(file));
        let open = |place| Found::open(place).ok().filter(|found| found.bytes.len() <= LARGEST);
        let Some(Found { bytes, .. }) = self.source_places(path).into_iter().find_map(open) else {
            self.ledger().missed.insert((Kind::Source, file.into()), Diagnostic::default());
            return None;
        };
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        self.note(Kind::Source, rooted(SOURCES, path), file, Content::Read(bytes));
        Some(text.into())
    }

    fn source_places(&self, path: &Path) -> Vec<PathBuf> {
        let search = &self.search;
        let mut places = by_suffix(&search.source_dirs, path);
        if search.prefix.is_some() || search.prefix_strip > 0 {
            let rest: PathBuf = rooted("", path).iter().skip(search.prefix_strip).collect();
            places.push(search.prefix.clone().unwrap_or_default().join(rest));
        }
        // A tree that was brought from the recorded machine is truer than the host's own.
        places.extend(search.symfs.iter().map(|root| rooted(root, path)));
        places.extend([rooted(self.folder.join(SYMFS), path), self.folder.join(path), path.into()]);
        places.extend(by_suffix(&[self.folder.clone(), self.folder.join(SOURCES)], path));
        places
    }
}

/// Each ending of `path` in each of `folders`, the longest ending first.
fn by_suffix(folders: &[PathBuf], path: &Path) -> Vec<PathBuf> {
    // Real paths are shallower, and the work grows with the square of the depth.
    const DEEPEST: usize = 64;
    // A project's `src/lib.rs` or `types.h` must not pass for a library's.
    let is_library = ["/rustc", "/rust/deps", "/usr/include", "/usr/lib"]
        .iter()
        .any(|root| path.starts_with(root))
        || path.iter().any(|name| name == ".cargo");
    let shortest = if is_library { 3 } else { 1 };
    let path = rooted("", path);
    let names: Vec<_> = path.iter().collect();
    let endings = (names.len().saturating_sub(DEEPEST)..=names.len().saturating_sub(shortest))
        .map(|start| PathBuf::from_iter(&names[start..]));
    endings.flat_map(|ending| folders.iter().map(move |folder| folder.join(&ending))).collect()
}
