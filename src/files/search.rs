//! The flags that say where files are, and what the files are needed for.

use std::path::PathBuf;

#[derive(Clone, Debug, Default)]
pub struct Search {
    pub symfs: Option<PathBuf>,
    pub vmlinux: Option<PathBuf>,
    pub kallsyms: Option<PathBuf>,
    /// perf's build-id cache, or a tarball from `perf archive`. `None` means `~/.debug`.
    pub buildid_dir: Option<PathBuf>,
    /// Jitdumps, perf maps and HotSpot logs.
    pub jit: Vec<PathBuf>,
    pub source_dirs: Vec<PathBuf>,
    /// This replaces the first `prefix_strip` components of a source path.
    pub prefix: Option<PathBuf>,
    pub prefix_strip: usize,
    /// Whether to note which parts of each file are used, for a small archive.
    pub notes_usage: bool,
    /// Whether the files are those of a small archive.
    pub has_excerpts: bool,
    /// Whether the recording's folder is one that jittui has unpacked an archive into.
    pub is_archive: bool,
    /// Whether the recording's folder is the temporary one of `jittui top`.
    pub is_live: bool,
    /// Whether the result is an HTML page to share. A recording from elsewhere then gets no file of
    /// this machine by its name alone.
    pub is_for_page: bool,
}
