//! One file that holds a recording and all that it needs: a zstd-compressed tar.
//!
//! Each file lies where a [`super::Finder`] looks for it beside a recording, so the unpacked folder
//! needs no index. The manifest comes first, to mark the format and to say what is inside.

mod pack;
mod tarball;
#[cfg(test)]
mod tests;
mod unpack;

use std::io::{self, Read};

use serde::{Deserialize, Serialize};

pub use pack::{Excerpts, Summary, check_output, pack};
pub use unpack::{Unpacked, is_archive, unpack};

use crate::work::Progress;

pub(super) const MANIFEST: &str = "jittui-archive.json";
pub(super) const RECORDING: &str = "perf.data";
/// The format's version is raised when an older jittui would misread an archive. Adding a field
/// does not need a new version.
const VERSION: u32 = 2;
/// The version of an archive that was made without `--small`.
const VERSION_OF_WHOLE_FILES: u32 = 1;
/// The most that an archive, or a tarball from `perf archive`, may unpack to.
pub(super) const MAX_UNPACKED_SIZE: u64 = 64 << 30;

#[derive(Debug, Serialize, Deserialize)]
struct Manifest {
    version: u32,
    /// The program that wrote it.
    #[serde(default)]
    writer: String,
    /// The recording's file or folder in the archive.
    recording: String,
    /// The entries that follow the manifest, in their order.
    files: Vec<Entry>,
    /// What could not be found when it was packed.
    #[serde(default)]
    missing: Vec<Missing>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    path: String,
    kind: String,
    /// The path as the recording or the user gave it.
    name: String,
    size: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Missing {
    kind: String,
    what: String,
}

/// A reader that reports its progress, and fails once that is cancelled.
struct Counted<'a, R> {
    reader: R,
    progress: &'a Progress,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read(buffer)?;
        self.progress.advance(len as u64).map_err(io::Error::other)?;
        Ok(len)
    }
}
