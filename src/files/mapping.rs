//! A large file in memory, which somebody may overwrite or cut short while it is there.
//!
//! A mapping shows what is written to its file, and reading past the file's new end raises
//! SIGBUS. The handler here turns such a mapping into zeros. Readers check every offset, so the
//! worst that they get is nonsense, and they ask [`MappedFile::has_changed`] before they pass it on.
//!
//! By Rust's rules this is unsound, since the bytes behind a live `&[u8]` change. Any mapping of a
//! file that others can write has that flaw, and the handler only keeps it from ending in a crash.

use std::ffi::{c_int, c_void};
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use memmap2::Mmap;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

use super::Inode;

/// There are more guards than a process may have mappings.
static GUARDS: [Guard; 1 << 16] = [const { Guard::new() }; 1 << 16];
/// The action for SIGBUS before ours.
static EARLIER: OnceLock<nix::Result<SigAction>> = OnceLock::new();
/// This many bytes at each end of a file are compared. An ELF file's build id lies within them.
const END_SIZE: usize = 1024;

pub(super) struct MappedFile {
    map: Mmap,
    guard: &'static Guard,
    path: PathBuf,
    status: Metadata,
    /// The first and the last bytes. They show a change even if the file has been renamed since.
    ends: [Vec<u8>; 2],
}

/// The addresses of one mapping, where a signal handler can read them. `start` is 0 if it is free.
struct Guard {
    start: AtomicUsize,
    len: AtomicUsize,
}

impl Guard {
    const fn new() -> Self {
        Self { start: AtomicUsize::new(0), len: AtomicUsize::new(0) }
    }
}

impl MappedFile {
    pub fn new(file: &File, path: &Path) -> io::Result<Self> {
        let handler = SigHandler::SigAction(on_bus_error);
        let action = SigAction::new(handler, SaFlags::SA_ONSTACK, SigSet::empty());
        // SAFETY: the handler only reads atomics and makes system calls.
        (*EARLIER.get_or_init(|| unsafe { sigaction(Signal::SIGBUS, &action) }))?;
        let status = file.metadata()?;
        // SAFETY: the mapping is only read, as plain bytes, and stays readable whatever becomes of
        // the file.
        let map = unsafe { Mmap::map(file) }?;
        let start = map.as_ptr().addr();
        let claim = |guard: &&Guard| guard.start.compare_exchange(0, start, SeqCst, SeqCst).is_ok();
        let guard = GUARDS.iter().find(claim).ok_or(io::ErrorKind::OutOfMemory)?;
        guard.len.store(map.len(), SeqCst);
        let ends = ends(&map).map(Vec::from);
        Ok(Self { map, guard, path: path.into(), status, ends })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.map
    }

    /// Whether the file was written to. A linker replaces the file, which leaves the old one unchanged.
    pub fn has_changed(&self) -> bool {
        let version = |status: &Metadata| (status.len(), status.mtime(), status.mtime_nsec());
        let is_rewritten = |now: Metadata| {
            Inode::of(&now) == Inode::of(&self.status) && version(&now) != version(&self.status)
        };
        !self.looks_intact() || self.path.metadata().is_ok_and(is_rewritten)
    }

    pub fn looks_intact(&self) -> bool {
        self.ends == ends(&self.map)
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        self.guard.len.store(0, SeqCst);
        self.guard.start.store(0, SeqCst);
    }
}

fn ends(bytes: &[u8]) -> [&[u8]; 2] {
    let len = bytes.len().min(END_SIZE);
    [&bytes[..len], &bytes[bytes.len() - len..]]
}

/// When this handler returns, the processor repeats the read that failed.
extern "C" fn on_bus_error(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel passes a valid `info` to a handler that asks for one.
    let address = unsafe { (*info).si_addr() }.addr();
    let mut extents = GUARDS.iter().map(|guard| (guard.start.load(SeqCst), guard.len.load(SeqCst)));
    let is_mended = extents.find(|&(start, len)| address.wrapping_sub(start) < len).is_some_and(
        |(start, len)| {
            let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: this replaces just the mapping that the interrupted thread is reading.
            unsafe {
                libc::mmap(start as _, len, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED
            }
        },
    );
    if let (false, Some(Ok(earlier))) = (is_mended, EARLIER.get()) {
        // SAFETY: it was the action before.
        _ = unsafe { sigaction(Signal::SIGBUS, earlier) };
    }
}
