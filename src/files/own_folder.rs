//! `RECORDING.files`, the folder in which `jittui record` keeps all that a recording needs.
//!
//! Its manifest names the recording by content, so the two still find each other after a rename or
//! a change of file times, and a later recording of the same name does not get the files of an
//! earlier one.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::finder::entries_of;
use super::open_regular;
use crate::model::Diagnostic;

pub const MANIFEST: &str = "manifest.json";
/// The file with the recorder's warnings, which are shown when the recording is opened. An archive
/// has it beside the recording.
pub const NOTES: &str = "jittui-notes.json";
const VERSION: u32 = 1;

/// perf writes the file's header again at the end of a run, so a fingerprint leaves it out.
const HEADER_SIZE: u64 = 104;
/// These bytes hold the events' ids, the first mappings and the first samples with their times.
const MAX_FINGERPRINT_SIZE: u64 = 64 << 10;
const MAX_JSON_SIZE: u64 = 64 << 20;

#[derive(Debug, Deserialize, Serialize)]
pub struct Manifest {
    pub jittui_folder_version: u32,
    /// More than one with `--switch-output`, and none until perf has written something.
    pub recordings: Vec<Fingerprint>,
    /// The paths in the folder that jittui may delete. While perf runs, they have a `*` for the pid.
    pub files: Vec<String>,
}

/// Identifies a recording by the bytes after its header.
#[derive(Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct Fingerprint {
    size: u64,
    md5: String,
}

#[derive(Debug, Deserialize, PartialEq, Eq, Serialize)]
pub struct Note {
    pub cause: String,
    pub remedy: String,
}

impl From<Note> for Diagnostic {
    fn from(note: Note) -> Self {
        Self::new(note.cause).with_remedy(note.remedy)
    }
}

impl Fingerprint {
    /// Covers no more than the first `end` bytes of the recording, which must be final.
    pub fn of(recording: &Path, end: u64) -> Option<Self> {
        let mut start = Vec::new();
        let file = open_regular(&head_of(recording)).ok()?;
        file.take(end.min(HEADER_SIZE + MAX_FINGERPRINT_SIZE)).read_to_end(&mut start).ok()?;
        let bytes = start.get(HEADER_SIZE as usize..).filter(|bytes| !bytes.is_empty())?;
        let md5 = Md5::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        Some(Self { size: bytes.len() as u64, md5 })
    }

    /// Whether a longer recording would give the same fingerprint.
    pub fn is_complete(&self) -> bool {
        self.size == MAX_FINGERPRINT_SIZE
    }

    fn matches(&self, recording: &Path) -> bool {
        Self::of(recording, self.size.saturating_add(HEADER_SIZE)).as_ref() == Some(self)
    }
}

impl Manifest {
    pub fn new(files: Vec<String>) -> Self {
        Self { jittui_folder_version: VERSION, recordings: Vec::new(), files }
    }

    pub fn read(folder: &Path) -> Option<Self> {
        read_json(&folder.join(MANIFEST))
    }

    /// Replaces the manifest in one step, so that a signal cannot leave half of it.
    pub fn write(&self, folder: &Path) -> io::Result<()> {
        let new = folder.join(MANIFEST).with_added_extension("new");
        fs::write(&new, serde_json::to_vec_pretty(self)?)?;
        fs::rename(new, folder.join(MANIFEST))
    }

    pub fn names(&self, recording: &Path) -> bool {
        self.recordings.iter().any(|fingerprint| fingerprint.matches(recording))
    }

    /// `path` is relative to the folder.
    pub fn lists(&self, path: &str) -> bool {
        self.files.iter().any(|entry| match entry.split_once('*') {
            Some((start, end)) => path.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
            None => entry == path,
        })
    }
}

/// The file with the header. `perf record --threads` makes a folder for the recording.
pub fn head_of(recording: &Path) -> PathBuf {
    if recording.is_dir() { recording.join("data") } else { recording.into() }
}

/// Where the folder of `recording` lies unless one of the two was renamed.
pub fn usual_path(recording: &Path) -> PathBuf {
    recording.with_added_extension("files")
}

/// The folder of `recording`, which lies in `parent`.
pub fn find(recording: &Path, parent: &Path) -> Option<PathBuf> {
    let usual = usual_path(recording);
    // Without a fingerprint only the name can decide. Early releases wrote no manifest.
    let is_its = |manifest: Manifest| manifest.recordings.is_empty() || manifest.names(recording);
    if usual.is_dir() && Manifest::read(&usual).is_none_or(is_its) {
        return Some(usual);
    }
    let mut others = entries_of(parent, |name| name.ends_with(".files")).into_iter();
    others.find(|folder| Manifest::read(folder).is_some_and(|manifest| manifest.names(recording)))
}

pub(super) fn read_notes(path: &Path) -> Option<Vec<Diagnostic>> {
    Some(read_json::<Vec<Note>>(path)?.into_iter().map(Into::into).collect())
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&super::Opened::read(path, MAX_JSON_SIZE).ok()?.bytes).ok()
}
