//! Unpacks a tar that jittui did not write but that holds a recording, such as one from `perf
//! archive --all`.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::MAX_UNPACKED_SIZE;
use super::unpack::copy;
use crate::files::bytes::head;
use crate::files::ledger::rooted;
use crate::work::Progress;

/// The offset of the magic string in a tar header.
const MAGIC_AT: usize = 257;

pub fn is_tar(mut stream: impl Read) -> bool {
    let mut start = [0; MAGIC_AT + 5];
    stream.read_exact(&mut start).is_ok() && start.ends_with(b"ustar")
}

/// Unpacks the plain files into `root`, and returns the recording and perf's tarball of binaries.
pub fn extract(
    stream: impl Read,
    root: &Path,
    progress: &Progress,
) -> Result<(PathBuf, Option<PathBuf>)> {
    let mut recordings = Vec::new();
    let mut binaries = None;
    let mut total = 0u64;
    progress.expect(0);
    for entry in tar::Archive::new(stream.take(MAX_UNPACKED_SIZE)).entries()? {
        let entry = entry?;
        let path = rooted(root, entry.path()?);
        if !entry.header().entry_type().is_file() || path.exists() {
            continue;
        }
        total = total.saturating_add(entry.size());
        ensure!(total <= MAX_UNPACKED_SIZE, "it unpacks to more than the limit of 64 GiB");
        copy(entry, &path, progress)?;
        if matches!(head(&path).as_ref(), Some(b"PERFILE2" | b"2ELIFREP")) {
            recordings.push(path);
        } else if path.ends_with(crate::files::cache::BESIDE_ALL) {
            binaries = Some(path);
        }
    }
    let recording = recordings.into_iter().min_by_key(|path| !path.ends_with("perf.data"));
    let advice = "it holds no recording; if `perf archive` made it, open the recording and name \
                  this file with --buildid-dir";
    Ok((recording.context(advice)?, binaries))
}
