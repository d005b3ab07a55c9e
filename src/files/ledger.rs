//! What a [`super::Finder`] handed out and what it missed, which is what an archive is made from.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::{Opened, Usage};
use crate::model::{Address, Diagnostic};

#[derive(Clone, Debug, Default)]
pub(super) struct Ledger {
    /// By where the file must lie, relative to the recording's folder, to be found again.
    pub used: BTreeMap<PathBuf, Used>,
    /// By what was asked for.
    pub missed: BTreeMap<(Kind, String), Diagnostic>,
    /// For each kind, a file of this machine that a recording from elsewhere got by its name alone.
    pub unverified: BTreeMap<Kind, PathBuf>,
    /// By build id, or else by path. Only a small archive needs them.
    pub usages: BTreeMap<String, Arc<Usage>>,
    /// The starts of the generated functions whose names a small archive must keep.
    pub named_jit_code: BTreeSet<Address>,
}

#[derive(Clone, Debug)]
pub(super) struct Used {
    pub kind: Kind,
    /// What the recording, or the user, calls it.
    pub name: String,
    pub content: Packed,
}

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
    /// What a debug file, or the DWARF in a binary, refers to.
    Dwarf,
    Kernel,
    Jit,
    /// A file named by `--jit`.
    GivenJit,
    Source,
    /// What `jittui record` had to say about the recording.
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
    /// The word for it in an archive's manifest.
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
