//! Where source files are looked for, and whether one is the version that was compiled.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use md5::{Digest, Md5};
use rustc_hash::FxHashMap;

use super::finder::{SYMFS, modified};
use super::ledger::{Kind, Packed, rooted};
use super::{BuildId, Finder, Opened};
use crate::model::Diagnostic;

/// The folder of sources beside a recording.
pub(super) const SOURCES: &str = "src";
pub(super) const MAX_SOURCE_SIZE: u64 = 64 << 20;
/// Files that are copied together, as by `cp -r` or `git clone`, get modification times at most
/// this far apart.
const MAX_COPY_DURATION: Duration = Duration::from_secs(30);

/// The result for each file name in a line table, and each version of the file.
pub(super) type Sources = FxHashMap<(String, Compiled), Result<Source, Diagnostic>>;

/// What is known about the version of a source file that some code was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Compiled {
    /// Clang and rustc put it in the line table.
    pub md5: Option<[u8; 16]>,
    /// The build id of the binary.
    pub build_id: Option<BuildId>,
    /// When the binary was last written to.
    pub built: Option<SystemTime>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// The lines are separated by `\n`, whatever the file has.
    pub text: Arc<str>,
    /// Why it may be another version than the one that was compiled.
    pub doubt: Option<Diagnostic>,
}

impl Source {
    /// The diagnostic for a `file` of which no version was found.
    pub fn missing(file: &str) -> Diagnostic {
        Diagnostic::new(format!("{file} was not found"))
            .with_remedy("name its folder with --source-dir")
    }

    /// The diagnostic for this `file` if it ends before a `line` that code was made from.
    pub fn lacks(&self, file: &str, line: u32) -> Option<Diagnostic> {
        let lines = memchr::memchr_iter(b'\n', self.text.as_bytes()).count() + 1;
        let why = || format!("is not the file that was compiled (it has no line {line})");
        (line as usize > lines).then(|| another_version(file.as_ref(), &why()))
    }
}

impl Finder {
    /// The file that a line table calls `file`, unless it is known to be another version.
    pub fn source_of(&self, file: &str, compiled: Compiled) -> Result<Source, Diagnostic> {
        let mut sources = self.sources.lock().expect("reading a source file does not panic");
        let entry = sources.entry((file.into(), compiled));
        entry.or_insert_with_key(|(file, compiled)| self.read_source(file, compiled)).clone()
    }

    fn read_source(&self, file: &str, compiled: &Compiled) -> Result<Source, Diagnostic> {
        // V8 names an ES module by its URL.
        let path = Path::new(file.strip_prefix("file://").unwrap_or(file));
        let mut other_version = None;
        let mut read = |place| {
            let found = Opened::read(place, MAX_SOURCE_SIZE).ok()?;
            if compiled.md5.is_some_and(|md5| !has_md5(&found.bytes, md5)) {
                other_version.get_or_insert(found.path);
                return None;
            }
            Some(found)
        };
        let chosen = self.chosen_places(path).into_iter().find_map(&mut read);
        let is_unverified = chosen.is_none() && compiled.md5.is_none();
        let mut local = chosen.or_else(|| self.other_places(path).into_iter().find_map(&mut read));
        let withheld = if is_unverified && self.hides_local_files() { local.take() } else { None };
        if is_unverified && let Some(found) = &local {
            self.note_unverified(Kind::Source, &found.path);
        }
        let doubt = local.as_ref().and_then(|found| self.doubt(&found.path, path, compiled));
        let mut download = || read(self.debuginfod.source(compiled.build_id.as_ref()?, path)?);
        let (found, doubt) = match local {
            Some(local) if doubt.is_none() => (Some(local), None),
            local => download().map_or((local, doubt), |downloaded| (Some(downloaded), None)),
        };
        let Some(found) = found else {
            let miss = match other_version {
                Some(other) => another_version(
                    &other,
                    "is not the file that was compiled (its checksum differs)",
                ),
                None if withheld.is_some() => Diagnostic::new(format!(
                    "{file} is left out, since the recording is from elsewhere and has no checksum of it"
                ))
                .with_remedy("name its folder with --source-dir"),
                None => Source::missing(file),
            };
            self.ledger().missed.insert((Kind::Source, file.into()), miss.clone());
            return Err(miss);
        };
        let text = String::from_utf8_lossy(&found.bytes);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").into();
        // A file that may be another version is archived with its modification time, so that the
        // archive gives the same warning.
        let content = if doubt.is_some() { Packed::At(found.path) } else { Packed::Read(found) };
        self.note(Kind::Source, rooted(SOURCES, path), file, content);
        Ok(Source { text, doubt })
    }

    /// Why `found` may be another version, going by its time. `original` is where the compiler read it.
    fn doubt(&self, found: &Path, original: &Path, compiled: &Compiled) -> Option<Diagnostic> {
        if compiled.md5.is_some() {
            return None;
        }
        let edited = modified(found)?;
        let is_original =
            original.is_absolute() && found.canonicalize().ok() == original.canonicalize().ok();
        // A binary's time says nothing about a copy of its source, and reproducible builds forge it.
        let built = compiled
            .built
            .filter(|&built| is_original && built > SystemTime::UNIX_EPOCH + MAX_COPY_DURATION);
        let slack = if is_original { Duration::ZERO } else { MAX_COPY_DURATION };
        let older = if edited.duration_since(self.recorded).is_ok_and(|later| later > slack) {
            "the recording"
        } else if built.is_some_and(|built| edited > built) {
            "its binary"
        } else {
            return None;
        };
        Some(another_version(found, &format!("is newer than {older}, so its lines may have moved")))
    }

    /// The places that the user has pointed at, and those in an archive.
    fn chosen_places(&self, path: &Path) -> Vec<PathBuf> {
        let search = &self.search;
        let mut places = by_suffix(&search.source_dirs, path);
        if search.prefix.is_some() || search.prefix_strip > 0 {
            let rest: PathBuf = rooted("", path).iter().skip(search.prefix_strip).collect();
            places.push(search.prefix.clone().unwrap_or_default().join(rest));
        }
        places.extend(search.symfs.iter().map(|root| rooted(root, path)));
        if self.is_unpacked {
            // An archive that was unpacked by `tar` may have links that lead out of it.
            let root = self.folder.canonicalize().unwrap_or_default();
            let is_inside =
                |place: &PathBuf| place.canonicalize().is_ok_and(|it| it.starts_with(&root));
            let beside = by_suffix(&[self.folder.clone(), self.folder.join(SOURCES)], path);
            places.extend(beside.into_iter().filter(is_inside));
        }
        places
    }

    /// The places that only the recording names. Any file of this machine can be among them.
    fn other_places(&self, path: &Path) -> Vec<PathBuf> {
        // A tree that was brought from the recorded machine comes before this machine's own.
        let mut places = vec![rooted(self.folder.join(SYMFS), path)];
        places.extend(path.is_relative().then(|| self.folder.join(path)));
        places.extend(self.as_written(path));
        places.extend(self.container_root().map(|root| rooted(root, path)));
        places.extend(by_suffix(&[self.folder.clone(), self.folder.join(SOURCES)], path));
        places
    }
}

/// Each suffix of `path` in each of `folders`, the longest suffix first.
fn by_suffix(folders: &[PathBuf], path: &Path) -> Vec<PathBuf> {
    // Real paths are shallower, and the work grows with the square of the depth.
    const MAX_DEPTH: usize = 64;
    // A project's `src/lib.rs` or `types.h` must not be mistaken for a library's.
    let is_library = ["/rustc", "/rust/deps", "/usr/include", "/usr/lib"]
        .iter()
        .any(|root| path.starts_with(root))
        || path.iter().any(|name| name == ".cargo");
    let shortest = if is_library { 3 } else { 1 };
    let path = rooted("", path);
    let names: Vec<_> = path.iter().collect();
    let endings = (names.len().saturating_sub(MAX_DEPTH)..=names.len().saturating_sub(shortest))
        .map(|start| PathBuf::from_iter(&names[start..]));
    endings.flat_map(|ending| folders.iter().map(move |folder| folder.join(&ending))).collect()
}

fn another_version(path: &Path, why: &str) -> Diagnostic {
    Diagnostic::new(format!("{} {why}", path.display()))
        .with_remedy("name a folder that has the compiled version with --source-dir")
}

/// A checkout may have added or removed a byte order mark, or changed the ends of the lines.
fn has_md5(bytes: &[u8], md5: [u8; 16]) -> bool {
    let is_it = |bytes: &[u8]| Md5::digest(bytes)[..] == md5;
    is_it(bytes) || {
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let lines = text.split(|&byte| byte == b'\n');
        let lines: Vec<_> = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
        is_it(&lines.join(&b"\n"[..])) || is_it(&lines.join(&b"\r\n"[..]))
    }
}
