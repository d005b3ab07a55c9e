//! Replays a recording in order of time, and resolves each address once.

use std::path::PathBuf;
use std::sync::Arc;

use crate::code::{Body, Lines};
use crate::files::Search;
use crate::model::{Address, Diagnostic, FunctionId, Header, Object, Profile, Progress, SiteId};

/// What to open.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A recording, an archive, an ELF file or a jitdump; `-` is standard input.
    pub input: PathBuf,
    pub search: Search,
    /// Whether call chains and branch records are wanted. Self time needs neither.
    pub stacks: bool,
    /// Whether to wait for debuginfod. Otherwise see [`Recording::downloads`].
    pub wait_for_downloads: bool,
}

/// A profile, and the way to the code that it names.
pub struct Recording {
    pub profile: Profile,
}

/// A function that can be annotated, whether or not it was sampled, as one process saw it.
#[derive(Clone, Debug, PartialEq)]
pub struct Routine {
    pub name: String,
    pub object: Object,
    pub address: Address,
    pub size: u32,
    /// Its entry in the profile, if it has one.
    pub function: Option<FunctionId>,
}

/// What lies at an address.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    /// The function or variable. A GOT slot has the name of the symbol that it is filled with.
    pub name: String,
    /// How far into it the address is.
    pub distance: u64,
    /// `None` for a variable.
    pub routine: Option<Routine>,
}

/// Fails with [`crate::model::Cancelled`] if `progress` is cancelled.
pub fn load(request: &Request, progress: &Progress) -> anyhow::Result<Recording> {
    todo!()
}

/// Reads no more of the input than its header needs.
pub fn load_header(request: &Request) -> anyhow::Result<Header> {
    todo!()
}

impl Recording {
    pub fn routine(&self, function: FunctionId) -> Routine {
        todo!()
    }

    /// The code, or why there is none and how to get it.
    pub fn body(&self, routine: &Routine) -> Result<Body, Diagnostic> {
        todo!()
    }

    pub fn lines(&self, routine: &Routine) -> Lines {
        todo!()
    }

    /// Bytes at `address` as `routine` saw them, if a file has them.
    pub fn read(&self, routine: &Routine, address: Address, len: usize) -> Option<Vec<u8>> {
        todo!()
    }

    /// What lay at `address` in the process of `routine` when it ran.
    pub fn locate(&self, routine: &Routine, address: Address) -> Option<Located> {
        todo!()
    }

    /// The functions inlined at `site`, the outermost first, without the one that they are in.
    pub fn inlined_at(&self, site: SiteId) -> Vec<Arc<str>> {
        todo!()
    }

    /// The text of the source file that a line table calls `file`.
    pub fn source(&self, file: &str) -> Option<Arc<str>> {
        todo!()
    }

    /// Work for another thread if debuginfod may have files that are missing. It fetches them, and
    /// returns whether loading again would find more.
    pub fn downloads(&self) -> Option<Box<dyn FnOnce() -> bool + Send>> {
        todo!()
    }
}
