//! Opening an archive. It may come from anyone, so nothing but plain files with plain relative
//! paths is ever created from it.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::{
    Counted, MANIFEST, MAX_UNPACKED_SIZE, Manifest, VERSION, VERSION_OF_WHOLE_FILES, tarball,
};
use crate::files::compression::decompressed;
use crate::files::finder::SYMFS;
use crate::files::ledger::Kind;
use crate::files::source::SOURCES;
use crate::files::{Scratch, Search, open_regular};
use crate::work::Progress;

/// This is enough for the names of a million files.
const MAX_MANIFEST_SIZE: u64 = 256 << 20;
/// This is Linux's limit.
const MAX_PATH: u64 = 4096;

const CUT_SHORT: &str = "it is cut short; copy it again";

/// An archive in a temporary folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Unpacked {
    pub recording: PathBuf,
    /// The user's flags, with the archive's files added.
    pub search: Search,
    _folder: Scratch,
}

/// Whether `path` is a tar: one of ours, or another that may hold a recording.
pub fn is_archive(path: &Path) -> bool {
    open(path).is_ok_and(tarball::is_tar)
}

pub(super) fn has_manifest(path: &Path) -> bool {
    let mut start = [0; MANIFEST.len() + 1];
    let read = open(path).and_then(|mut stream| stream.read_exact(&mut start));
    read.is_ok() && start.strip_suffix(b"\0") == Some(MANIFEST.as_bytes())
}

pub fn unpack(path: &Path, search: &Search, progress: &Progress) -> Result<Unpacked> {
    let folder = Scratch::new_in(&std::env::temp_dir());
    let folder = folder.context("cannot make a folder to unpack into; set TMPDIR")?;
    let root = folder.path();
    let mut search = Search { is_archive: true, ..search.clone() };
    let extracted = extract(path, root, &mut search, progress);
    progress.advance(0)?;
    let recording = extracted.map_err(|error| {
        let kind = error.downcast_ref().map(io::Error::kind);
        let error =
            if kind == Some(io::ErrorKind::UnexpectedEof) { anyhow!(CUT_SHORT) } else { error };
        error.context(format!("cannot open the archive {}", path.display()))
    })?;

    // With `symfs` set, no file of this machine is used only because it has the recorded name.
    fs::create_dir_all(root.join(SYMFS))?;
    search.symfs.get_or_insert_with(|| root.join(SYMFS));
    if root.join(SOURCES).is_dir() {
        search.source_dirs.push(root.join(SOURCES));
    }
    Ok(Unpacked { recording, search, _folder: folder })
}

/// Returns the recording, and adds to `search` the files that are not found by their place.
fn extract(path: &Path, root: &Path, search: &mut Search, progress: &Progress) -> Result<PathBuf> {
    if !has_manifest(path) {
        let (recording, binaries) = tarball::extract(open(path)?, root, progress)?;
        search.buildid_dir = search.buildid_dir.take().or(binaries);
        return Ok(recording);
    }
    let manifest = extract_listed(path, root, progress)?;
    search.has_excerpts = manifest.version > VERSION_OF_WHOLE_FILES;
    for entry in manifest.files.iter().filter(|entry| entry.kind == Kind::GivenJit.word()) {
        search.jit.push(inside(root, entry.path.as_ref())?);
    }
    inside(root, manifest.recording.as_ref())
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    decompressed(BufReader::new(open_regular(path)?))
}

fn extract_listed(path: &Path, root: &Path, progress: &Progress) -> Result<Manifest> {
    let mut tar = tar::Archive::new(open(path)?);
    // The entries are read raw, because the library would read an extended header of any size into memory.
    let mut entries = tar.entries()?.raw(true);
    let first = entries.next().context("it is empty")??;
    let packed = first.header().mtime()?;
    let manifest = read_manifest(first)?;
    let total = manifest.files.iter().fold(0, |sum: u64, file| sum.saturating_add(file.size));
    ensure!(total <= MAX_UNPACKED_SIZE, "it unpacks to more than the limit of 64 GiB");
    progress.expect(total);

    for file in &manifest.files {
        let mut next = || entries.next().with_context(|| format!("{:?} is missing", file.path));
        let mut entry = next()??;
        // A long path has an entry of its own. That entry is skipped, since the path is taken from
        // the manifest.
        if entry.header().entry_type().is_gnu_longname() && entry.size() <= MAX_PATH {
            entry = next()??;
        }
        ensure!(entry.header().entry_type().is_file(), "{:?} is not a plain file", file.path);
        let same =
            entry.size() == file.size && file.path.as_bytes().starts_with(&entry.path_bytes());
        ensure!(same, "its entries differ from its manifest at {:?}", file.path);
        // A source file that has the time of the packing must not seem to have been edited.
        let is_undated = file.kind == Kind::Source.word() && entry.header().mtime()? == packed;
        let copied = copy(entry, &inside(root, file.path.as_ref())?, progress)?;
        is_undated.then(|| copied.set_modified(UNIX_EPOCH)).transpose()?;
    }
    // The checksum comes at the end of the stream, after tar's padding.
    io::copy(&mut tar.into_inner().take(1 << 20), &mut io::sink())?;
    Ok(manifest)
}

fn read_manifest(entry: impl Read) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let mut json = Vec::new();
    entry.take(MAX_MANIFEST_SIZE).read_to_end(&mut json)?;
    let Versioned { version } = serde_json::from_slice(&json).context("its manifest is damaged")?;
    if version > VERSION {
        bail!(
            "it has format version {version}, and this jittui reads up to {VERSION}; update jittui"
        );
    }
    serde_json::from_slice(&json).context("its manifest is damaged")
}

fn inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let plain = path.components().all(|component| matches!(component, Component::Normal(_)));
    ensure!(plain && path.file_name().is_some(), "the path {path:?} leads out of the archive");
    Ok(root.join(path))
}

pub(super) fn copy(entry: tar::Entry<impl Read>, path: &Path, progress: &Progress) -> Result<File> {
    let create = || {
        fs::create_dir_all(path.parent().expect("the path lies inside a folder"))?;
        File::create_new(path)
    };
    let file = create().with_context(|| format!("cannot create {path:?}"))?;
    let size = entry.size();
    let modified = Duration::from_secs(entry.header().mtime()?);
    let mut writer = BufWriter::with_capacity(1 << 18, file);
    let copied = io::copy(&mut Counted { reader: entry, progress }, &mut writer)?;
    ensure!(copied == size, CUT_SHORT);
    let file = writer.into_inner()?;
    file.set_modified(UNIX_EPOCH.checked_add(modified).unwrap_or(UNIX_EPOCH))?;
    Ok(file)
}
