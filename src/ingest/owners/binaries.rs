//! The files and the anonymous memory that were mapped. A file is opened when an address in it is
//! first resolved.

use std::sync::{Arc, OnceLock};

use crate::code::Elf;
use crate::files::{Finder, JitFileName, Wanted, is_anonymous, is_injected};
use crate::model::{Diagnostic, Machine, Object, ObjectKind};
use crate::perf::{CpuMode, EmbeddedFile, KERNEL_PATH, Mmap};
use crate::store::{Table, ids};
use crate::words::base_name;

ids!(BinaryId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    /// Memory that no file describes, in which only generated code can lie.
    Anonymous,
    /// One function, which `perf inject --jit` took from a jitdump.
    Injected,
    /// The page by which a JIT tells perf where its dump is.
    DumpMarker,
    Kernel,
    Module,
}

impl Kind {
    pub fn of(mmap: &Mmap) -> Self {
        let name = base_name(&mmap.path);
        if mmap.mode == CpuMode::Kernel {
            let is_image = mmap.path.starts_with(KERNEL_PATH) || name.starts_with("vmlinux");
            if is_image { Self::Kernel } else { Self::Module }
        } else if mmap.is_generated || is_anonymous(&mmap.path) && !mmap.is_library_in_memory() {
            Self::Anonymous
        } else if is_injected(&mmap.path) {
            Self::Injected
        } else if JitFileName::is_dump(&mmap.path) {
            Self::DumpMarker
        } else {
            Self::File
        }
    }
}

pub struct Binary {
    pub kind: Kind,
    pub wanted: Wanted,
    /// The symbols that simpleperf has put into the recording for this file.
    pub embedded: Option<Box<EmbeddedFile>>,
    elf: OnceLock<Box<Result<Elf, Diagnostic>>>,
}

impl Binary {
    pub fn new(kind: Kind, wanted: Wanted, embedded: Option<EmbeddedFile>) -> Arc<Self> {
        Arc::new(Self { kind, wanted, embedded: embedded.map(Box::new), elf: OnceLock::new() })
    }

    pub fn object(&self) -> Object {
        let path = &self.wanted.path;
        let (name, kind) = match self.kind {
            Kind::Anonymous | Kind::Injected => return jit_object(),
            Kind::Kernel => return kernel_object(),
            Kind::Module => (format!("[{}]", crate::files::module_name(path)), ObjectKind::Kernel),
            Kind::File | Kind::DumpMarker => {
                (base_name(path).trim_start_matches("memfd:").into(), ObjectKind::Native)
            }
        };
        Object { name, path: path.clone(), kind }
    }
}

pub fn jit_object() -> Object {
    Object { name: "[jit]".into(), path: "[jit]".into(), kind: ObjectKind::Jit }
}

pub fn kernel_object() -> Object {
    Object { name: "[kernel]".into(), path: KERNEL_PATH.into(), kind: ObjectKind::Kernel }
}

/// A clone shares the open files, so each is opened once for all snapshots.
#[derive(Clone)]
pub struct Binaries {
    pub finder: Arc<Finder>,
    /// The machine that was recorded.
    pub machine: Option<Machine>,
    pub all: Table<BinaryId, Arc<Binary>>,
}

impl Binaries {
    pub fn new(finder: Arc<Finder>, machine: Option<Machine>) -> Self {
        Self { finder, machine, all: Table::default() }
    }

    /// Adds a file that is open already.
    pub fn add_open(&mut self, path: String, elf: Elf) -> BinaryId {
        let wanted = Wanted { path, ..Wanted::default() };
        self.all.push(Arc::new(Binary {
            kind: Kind::File,
            wanted,
            embedded: None,
            elf: Box::new(Ok(elf)).into(),
        }))
    }

    pub fn elf(&self, id: BinaryId) -> Result<&Elf, &Diagnostic> {
        let binary = &self.all[id];
        binary.elf.get_or_init(|| Elf::find(&self.finder, &binary.wanted).into()).as_ref().as_ref()
    }
}
