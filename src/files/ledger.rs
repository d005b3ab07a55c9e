//! Lists the files that a [`super::Finder`] has found and missed. An archive is made from this list.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Inode, Opened, Usage};
use crate::model::{Address, Diagnostic};

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    /// The files that were found, by their path in an archive.
    pub used: BTreeMap<PathBuf, Used>,
    /// Why each missing file is missing, by its kind and its description.
    pub missed: BTreeMap<(Kind, String), Diagnostic>,
    /// The paths in /proc to the roots of the containers, by the inode of each root.
    pub container_roots: FxHashMap<Inode, PathBuf>,
    /// For each kind, a file of this machine that a recording from elsewhere got by its name alone.
    pub unverified: BTreeMap<Kind, PathBuf>,
    /// The parts of each file that a small archive needs, by build id or else by path.
    pub usages: BTreeMap<String, Arc<Usage>>,
    /// The starts of the generated functions whose names a small archive must keep.
    pub named_jit_code: BTreeSet<Address>,
}

#[derive(Clone, Debug)]
pub(super) struct Used {
    pub kind: Kind,
    /// The path as the recording or the user gave it.
    pub name: String,
    pub content: Packed,
}

/// The content of a file for an archive: it has been read already, or is read while packing.
#[derive(Clone, Debug)]
pub(super) enum Packed {
    Read(Opened),
    At(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Binary,
    /// The true build id of a mapped file, where the recording lists another or none.
    BuildId,
    Debug,
    /// Split DWARF, or a supplement from `dwz`.
    Dwarf,
    Kernel,
    Jit,
    /// A file named by `--jit`.
    GivenJit,
    Source,
    /// The notes that `jittui record` stored with the recording.
    Notes,
}

impl Packed {
    pub fn path(&self) -> &Path {
        match self {
            Self::Read(Opened { path, .. }) | Self::At(path) => path,
        }
    }
}

impl Kind {
    /// The word for this kind in an archive's manifest.
    pub fn word(self) -> &'static str {
        match self {
            Self::Binary => "binary",
            Self::BuildId => "build-id",
            Self::Debug | Self::Dwarf => "debug",
            Self::Kernel => "kernel",
            Self::Jit => "jit",
            Self::GivenJit => "given-jit",
            Self::Source => "source",
            Self::Notes => "notes",
        }
    }
}

/// `path` below `root`, as if that were the root of the file system: `..` cannot leave it.
pub(super) fn rooted(root: impl AsRef<Path>, path: impl AsRef<Path>) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.as_ref().components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => _ = inside.pop(),
            _ => {}
        }
    }
    root.as_ref().join(inside)
}
