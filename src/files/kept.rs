//! A file that is read many times, perhaps while its writer appends to it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::open_regular;

/// A recording may have thousands of JITs, and a process often has only 1,024 file descriptors.
const MAX_HELD: usize = 128;
static HELD: AtomicUsize = AtomicUsize::new(0);

/// The first [`MAX_HELD`] files are held open, so they stay readable if another file replaces them.
/// The others are opened again for each read.
#[derive(Clone)]
pub struct KeptFile {
    path: PathBuf,
    held: Option<Arc<Held>>,
}

struct Held(Arc<File>);

impl KeptFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = open_regular(path)?;
        let is_spared = HELD.fetch_add(1, Relaxed) < MAX_HELD;
        let held = Arc::new(Held(Arc::new(file)));
        Ok(Self { path: path.into(), held: is_spared.then_some(held) })
    }

    /// Returns the open file. All clones share its file position.
    pub fn file(&self) -> io::Result<Arc<File>> {
        match &self.held {
            Some(held) => Ok(held.0.clone()),
            None => open_regular(&self.path).map(Arc::new),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD.fetch_sub(1, Relaxed);
    }
}
