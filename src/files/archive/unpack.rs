//! Opening an archive. It may come from anyone, so nothing but plain files with plain relative
//! paths is ever created from it.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use tempfile::TempDir;

use super::{Counted, MANIFEST, Manifest, UNPACKED_LIMIT, VERSION};
use crate::files::compression::decompressed;
use crate::files::finder::SYMFS;
use crate::files::ledger::Kind;
use crate::files::source::SOURCES;
use crate::files::{Search, open_regular};
use crate::work::Progress;

/// Enough for the names of a million files.
const MANIFEST_LIMIT: u64 = 256 << 20;

const CUT_SHORT: &str = "it is cut short; copy it again";

/// An archive in a temporary folder, which is removed when this is dropped.
#[derive(Debug)]
pub struct Unpacked {
    pub recording: PathBuf,
    /// The user's, with the archive's files added.
    pub search: Search,
    _folder: TempDir,
}

/// Whether `path` is a tar that begins with a manifest.
pub fn is_archive(path: &Path) -> bool {
    let mut start = [0; MANIFEST.len() + 1];
    let read = open(path).and_then(|mut stream| stream.read_exact(&mut start));
    read.is_ok() && start.strip_suffix(b"\0") == Some(MANIFEST.as_bytes())
}

pub fn unpack(path: &Path, search: &Search, progress: &Progress) -> Result<Unpacked> {
    let folder = tempfile::Builder::new().prefix("jittui-").tempdir();
    let folder = folder.context("cannot make a folder to unpack into; set TMPDIR")?;
    let root = folder.path();
    let extracted = extract(path, root, progress);
    progress.advance(0)?;
    let manifest = extracted.map_err(|error| {
        let kind = error.downcast_ref().map(io::Error::kind);
        let error =
            if kind == Some(io::ErrorKind::UnexpectedEof) { anyhow!(CUT_SHORT) } else { error };
        error.context(format!("cannot open the archive {}", path.display()))
    })?;

    let mut search = search.clone();
    // With a root of its own, no file of this host is taken for the recorded one by name alone.
    fs::create_dir_all(root.join(SYMFS))?;
    search.symfs.get_or_insert_with(|| root.join(SYMFS));
    if root.join(SOURCES).is_dir() {
        search.source_dirs.push(root.join(SOURCES));
    }
    let given = manifest.files.iter().filter(|entry| entry.kind == Kind::GivenJit.word());
    for entry in given {
        search.jit.push(inside(root, entry.path.as_ref())?);
    }
    Ok(Unpacked { recording: inside(root, manifest.recording.as_ref())?, search, _folder: folder })
}

fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    decompressed(BufReader::new(open_regular(path)?))
}

fn extract(path: &Path, root: &Path, progress: &Progress) -> Result<Manifest> {
    let mut tar = tar::Archive::new(open(path)?);
    // Raw, because the library would read an extended header of any size into memory.
    let mut entries = tar.entries()?.raw(true);
    let manifest = read_manifest(entries.next().context("it is empty")??)?;
    let total = manifest.files.iter().fold(0, |sum: u64, file| sum.saturating_add(file.size));
    ensure!(total <= UNPACKED_LIMIT, "it unpacks to more than the limit of 64 GiB");
    progress.expect(total);

    for file in &manifest.files {
        let mut next = || entries.next().with_context(|| format!("{:?} is missing", file.path));
        let mut entry = next()??;
        // A long path has an entry of its own. The manifest has it too, and that is what counts.
        if entry.header().entry_type().is_gnu_longname() && entry.size() <= libc::PATH_MAX as u64 {
            entry = next()??;
        }
        ensure!(entry.header().entry_type().is_file(), "{:?} is not a plain file", file.path);
        let same =
            entry.size() == file.size && file.path.as_bytes().starts_with(&entry.path_bytes());
        ensure!(same, "its entries differ from its manifest at {:?}", file.path);
        copy(entry, &inside(root, file.path.as_ref())?, progress)?;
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
    entry.take(MANIFEST_LIMIT).read_to_end(&mut json)?;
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

fn copy(entry: tar::Entry<impl Read>, path: &Path, progress: &Progress) -> Result<()> {
    let create = || {
        fs::create_dir_all(path.parent().expect("the path lies inside a folder"))?;
        File::create_new(path)
    };
    let file = create().with_context(|| format!("cannot create {path:?}"))?;
    let (size, modified) = (entry.size(), Duration::from_secs(entry.header().mtime()?));
    let mut writer = BufWriter::with_capacity(1 << 18, file);
    let copied = io::copy(&mut Counted { reader: entry, progress }, &mut writer)?;
    ensure!(copied == size, CUT_SHORT);
    let file = writer.into_inner()?;
    Ok(file.set_modified(UNIX_EPOCH.checked_add(modified).unwrap_or(UNIX_EPOCH))?)
}
