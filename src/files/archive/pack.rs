//! Writes an archive of the files that a [`Finder`] has found.

use std::io::{self, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::{
    Counted, Entry, MANIFEST, MAX_UNPACKED_SIZE, Manifest, Missing, RECORDING, VERSION,
    VERSION_OF_WHOLE_FILES,
};
use crate::files::ledger::{Kind, Packed};
use crate::files::{Bytes, Finder, Opened, Readers, open_regular, write_whole};
use crate::model::Diagnostic;
use crate::work::{Progress, parallel};

/// What a small archive holds in place of the file that was found at each path.
pub type Excerpts = FxHashMap<PathBuf, Bytes>;

/// What was written.
#[derive(Debug)]
pub struct Summary {
    /// The kind and the name of each file but the recording.
    pub files: Vec<(String, String)>,
    /// Why each missing binary is missing.
    pub missing: Vec<Diagnostic>,
    pub missing_sources: Vec<String>,
    /// The size of the archive, in bytes.
    pub size: u64,
}

/// Packs `recording` and the files that `finder` has found so far. `output` appears whole or not
/// at all.
pub fn pack(
    recording: &Path,
    finder: &Finder,
    excerpts: Option<&Excerpts>,
    output: &Path,
    progress: &Progress,
) -> Result<Summary> {
    let ledger = finder.ledger().clone();
    let mut members = recording_members(recording, excerpts)?;
    for (place, used) in ledger.used {
        let path = used.content.path();
        let content = match excerpts.map(|excerpts| excerpts.get(path)) {
            // The excerpt of a binary holds its lines, so DWARF files are not needed.
            Some(None) if used.kind == Kind::Dwarf => continue,
            Some(Some(bytes)) => Packed::Read(Opened { path: path.into(), bytes: bytes.clone() }),
            _ => used.content,
        };
        members.push(member(&place, used.kind.word(), used.name, content)?);
    }
    refuse_to_overwrite(output, &members)?;
    let total: u64 = members.iter().map(|(entry, _)| entry.size).sum();
    ensure!(
        total <= MAX_UNPACKED_SIZE,
        "the files have more than the 64 GiB that an archive may hold"
    );
    progress.expect(total);

    let (files, contents): (Vec<_>, Vec<_>) = members.into_iter().unzip();
    let missing = ledger.missed.iter();
    let manifest = Manifest {
        version: if excerpts.is_some() || finder.search.has_excerpts {
            VERSION
        } else {
            VERSION_OF_WHOLE_FILES
        },
        writer: concat!("jittui ", env!("CARGO_PKG_VERSION")).into(),
        recording: RECORDING.into(),
        files,
        missing: missing
            .map(|((kind, what), _)| Missing { kind: kind.word().into(), what: what.clone() })
            .collect(),
    };
    write_whole(output, Readers::Owner, |file| write(file, &manifest, &contents, progress))
        .with_context(|| format!("cannot write {}", output.display()))?;

    let (sources, others): (Vec<_>, Vec<_>) =
        ledger.missed.into_iter().partition(|((kind, _), _)| *kind == Kind::Source);
    let packed = manifest
        .files
        .into_iter()
        .filter(|entry| entry.kind != "recording" && entry.kind != Kind::BuildId.word());
    Ok(Summary {
        files: packed.map(|entry| (entry.kind, entry.name)).collect(),
        missing: others.into_iter().map(|(_, why)| why).collect(),
        missing_sources: sources.into_iter().map(|((_, file), _)| file).collect(),
        size: output.metadata()?.len(),
    })
}

/// The recording's file, or the `data*` files in the folder that `perf record --threads` writes.
fn recording_members(
    recording: &Path,
    excerpts: Option<&Excerpts>,
) -> Result<Vec<(Entry, Packed)>> {
    let part = |place: &Path, path: PathBuf| {
        let name = path.to_string_lossy().into();
        let content = match excerpts.and_then(|excerpts| excerpts.get(&path)) {
            Some(bytes) => Packed::Read(Opened { path, bytes: bytes.clone() }),
            None => Packed::At(path),
        };
        member(place, "recording", name, content)
    };
    if !recording.is_dir() {
        return Ok(vec![part(RECORDING.as_ref(), recording.into())?]);
    }
    let mut names = Vec::new();
    for entry in
        recording.read_dir().with_context(|| format!("cannot list {}", recording.display()))?
    {
        names.push(entry?.file_name());
    }
    names.retain(|name| name == "data" || name.as_encoded_bytes().starts_with(b"data."));
    names.sort();
    names.iter().map(|name| part(&Path::new(RECORDING).join(name), recording.join(name))).collect()
}

fn member(place: &Path, kind: &str, name: String, content: Packed) -> Result<(Entry, Packed)> {
    let size = match &content {
        Packed::Read(file) => file.bytes.len() as u64,
        Packed::At(path) => {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?.len()
        }
    };
    Ok((Entry { path: place.to_string_lossy().into(), kind: kind.into(), name, size }, content))
}

/// Fails if no archive could be saved as `output`.
pub fn check_output(output: &Path) -> Result<()> {
    refuse_to_overwrite(output, &[])?;
    let path = std::path::absolute(output)?;
    let folder = path.parent().unwrap_or(&path);
    tempfile::tempfile_in(folder)
        .with_context(|| format!("cannot write to {}; give -o another place", folder.display()))?;
    Ok(())
}

/// Fails unless `output` is new, an empty file, or an older archive that is not one of the inputs.
fn refuse_to_overwrite(output: &Path, members: &[(Entry, Packed)]) -> Result<()> {
    let Ok(existing) = output.canonicalize() else { return Ok(()) };
    let is_input = members.iter().any(|(_, content)| {
        matches!(content, Packed::At(path) if path.canonicalize().is_ok_and(|path| path == existing))
    });
    let is_empty = existing.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    ensure!(
        !is_input && (is_empty || super::unpack::has_manifest(&existing)),
        "{} exists and is not an archive; remove it, or give -o another name",
        output.display()
    );
    Ok(())
}

fn write(
    file: &mut dyn Write,
    manifest: &Manifest,
    contents: &[Packed],
    progress: &Progress,
) -> Result<()> {
    let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.multithread(parallel::cores() as u32)?;
    let mut tar = tar::Builder::new(encoder);
    let json = serde_json::to_vec_pretty(manifest)?;
    let now = UNIX_EPOCH.elapsed().map_or(0, |age| age.as_secs());
    tar.append_data(&mut header(json.len() as u64, now), MANIFEST, json.as_slice())?;
    for (entry, content) in manifest.files.iter().zip(contents) {
        let appended = append(&mut tar, entry, content, now, progress);
        progress.advance(0)?;
        appended.with_context(|| format!("while packing {}", entry.name))?;
    }
    tar.into_inner()?.finish()?;
    Ok(())
}

/// Appends exactly the entry's size: the dump of a JIT that still runs keeps growing.
fn append(
    tar: &mut tar::Builder<impl Write>,
    entry: &Entry,
    content: &Packed,
    now: u64,
    progress: &Progress,
) -> io::Result<()> {
    let data: Box<dyn Read> = match content {
        Packed::Read(file) => Box::new(&*file.bytes),
        Packed::At(path) => Box::new(open_regular(path)?),
    };
    // The header shows the time of the recording's file as the time of capture.
    let keeps_time = matches!(content, Packed::At(_)) || entry.kind == "recording";
    let modified =
        if keeps_time { content.path().metadata()?.mtime().try_into().unwrap_or(0) } else { now };
    let mut data = Counted { reader: data, progress }.take(entry.size);
    tar.append_data(&mut header(entry.size, modified), &entry.path, &mut data)?;
    if data.limit() > 0 {
        return Err(io::Error::other("it shrank while it was read"));
    }
    if matches!(content, Packed::Read(file) if file.check().is_err()) {
        return Err(io::Error::other("it has changed since it was opened"));
    }
    Ok(())
}

fn header(size: u64, modified: u64) -> tar::Header {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o600);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(modified);
    header
}
