//! The content of a file. All readers share it, and a large file is mapped instead of read.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::{Deref, Range};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::mapping::MappedFile;
use crate::model::Diagnostic;

/// Smaller files are read, since a process may hold only 65,530 mappings and `perf inject` writes
/// a file for each function.
const MIN_MAPPED_SIZE: u64 = 256 << 10;

/// Bytes that are cheap to clone and to slice. See [`Opened::check`] for when they may change.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    Mapped(Box<MappedFile>),
    Owned(Vec<u8>),
}

/// A file's content, and the path by which messages name it.
#[derive(Clone, Debug)]
pub struct Opened {
    pub path: PathBuf,
    pub bytes: Bytes,
}

/// Opens a regular file. A FIFO or a device is an error, and is not waited for.
pub fn open_regular(path: &Path) -> io::Result<File> {
    // Just opening a device can have effects, so the type is checked both before and after.
    if path.metadata()?.is_file() {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"))
}

/// The first bytes of the regular file at `path`.
pub(super) fn head<const LEN: usize>(path: &Path) -> Option<[u8; LEN]> {
    let mut head = [0; LEN];
    open_regular(path).ok()?.read_exact_at(&mut head, 0).ok().map(|()| head)
}

/// The diagnostic for a file that has changed since it was opened.
pub fn changed(path: &Path) -> Diagnostic {
    Diagnostic::new(format!("{} has changed since it was opened", path.display()))
        .with_remedy("open the recording again")
}

impl Opened {
    /// Maps a large file, so that only the parts that are used are read.
    pub fn open(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        Ok(Self { bytes: Bytes::of(&open_regular(&path)?, &path)?, path })
    }

    /// Reads the whole file now, so later changes to it do not matter.
    pub fn read(path: impl Into<PathBuf>, limit: u64) -> io::Result<Self> {
        let path = path.into();
        let mut bytes = Vec::new();
        let file = open_regular(&path)?;
        // A file in /proc reports a size of 0, so the read is limited too.
        if file.metadata()?.len() > limit
            || file.take(limit).read_to_end(&mut bytes)? as u64 == limit
        {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        Ok(Self { path, bytes: bytes.into() })
    }

    /// Fails if the file has been written to since it was opened. What was read from it may then
    /// be nonsense, so the check comes after the reading.
    pub fn check(&self) -> Result<(), Diagnostic> {
        match &*self.bytes.storage {
            Storage::Mapped(mapping) if mapping.has_changed() => Err(changed(&self.path)),
            _ => Ok(()),
        }
    }

    /// As [`Self::check`], without a system call. It notices only that the file was truncated, or
    /// that its first or last bytes have changed.
    pub fn looks_intact(&self) -> bool {
        !matches!(&*self.bytes.storage, Storage::Mapped(mapping) if !mapping.looks_intact())
    }
}

impl Bytes {
    /// The content of `file`, which lies at `path`.
    pub fn of(mut file: &File, path: &Path) -> io::Result<Self> {
        let len = file.metadata()?.len();
        if len < MIN_MAPPED_SIZE {
            let mut bytes = Vec::with_capacity(len as usize);
            file.rewind()?;
            file.take(len).read_to_end(&mut bytes)?;
            return Ok(bytes.into());
        }
        Self::mapped(file, path)
    }

    /// As [`Self::of`], but nothing is read yet, however small the file is.
    pub(super) fn mapped(file: &File, path: &Path) -> io::Result<Self> {
        let mapping = Box::new(MappedFile::new(file, path)?);
        Ok(Self { range: 0..mapping.bytes().len(), storage: Arc::new(Storage::Mapped(mapping)) })
    }

    /// The `len` bytes at `start`, if all of them are there.
    pub fn slice(&self, start: u64, len: u64) -> Option<Self> {
        let end = usize::try_from(start.checked_add(len)?).ok().filter(|&end| end <= self.len())?;
        let range = self.range.start + start as usize..self.range.start + end;
        Some(Self { storage: self.storage.clone(), range })
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), storage: Arc::new(Storage::Owned(bytes)) }
    }
}

impl Default for Bytes {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match &*self.storage {
            Storage::Mapped(mapping) => &mapping.bytes()[self.range.clone()],
            Storage::Owned(bytes) => &bytes[self.range.clone()],
        }
    }
}

// SAFETY: the storage is never moved, and lives as long as any clone does.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the storage and the range.
unsafe impl gimli::CloneStableDeref for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
