//! The content of a file, shared between its readers and read no sooner than it is needed.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::{Deref, Range};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;

/// Smaller files are read, since a process may hold only 65,530 mappings and `perf inject` writes
/// a file for each function.
const SMALLEST_MAPPED: u64 = 64 << 10;

/// Immutable bytes that are cheap to clone and to slice.
#[derive(Clone)]
pub struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

enum Storage {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

/// A file's content, and what to call it in a message.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: PathBuf,
    pub bytes: Bytes,
}

/// Opens a regular file. A FIFO or a device is an error, and is not waited for.
pub fn open_regular(path: &Path) -> io::Result<File> {
    // Opening a device can have effects of its own, hence the look before as well as after.
    if path.metadata()?.is_file() {
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        if file.metadata()?.is_file() {
            return Ok(file);
        }
    }
    Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"))
}

impl Found {
    pub fn open(path: impl Into<PathBuf>) -> io::Result<Self> {
        let path = path.into();
        Ok(Self { bytes: Bytes::of(&open_regular(&path)?)?, path })
    }
}

impl Bytes {
    /// The content of `file`, which stands at its start.
    pub(super) fn of(file: &File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        if len < SMALLEST_MAPPED {
            let mut bytes = Vec::with_capacity(len as usize);
            file.take(len).read_to_end(&mut bytes)?;
            return Ok(bytes.into());
        }
        // SAFETY: the mapping is only read, and every offset into it is checked. Linkers and package
        // managers replace a file instead of rewriting it, which leaves the mapping as it was.
        let map = unsafe { Mmap::map(file) }?;
        Ok(Self { range: 0..map.len(), storage: Arc::new(Storage::Mapped(map)) })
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
            Storage::Mapped(map) => &map[self.range.clone()],
            Storage::Owned(bytes) => &bytes[self.range.clone()],
        }
    }
}

// SAFETY: the storage is never changed or moved, and lives as long as any clone does.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares the storage and the range.
unsafe impl gimli::CloneStableDeref for Bytes {}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}
