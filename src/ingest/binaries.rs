//! The things that were mapped. A file is looked for only when an address in it is asked about.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::code::Elf;
use crate::files::{BuildId, Finder, Wanted};
use crate::model::{Diagnostic, Machine, Object, ObjectKind};
use crate::perf::{CpuMode, EmbeddedFile, KERNEL_PATH, Metadata, Mmap};
use crate::store::{Table, ids};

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
    fn of(mmap: &Mmap) -> Self {
        const ANONYMOUS: [&str; 9] = [
            "//anon",
            "/anon_hugepage",
            "/dev/zero",
            "/memfd:",
            "/SYSV",
            "[anon",
            "[heap]",
            "[stack",
            "[JIT",
        ];
        let name = base_name(&mmap.path);
        let is_named = |start, end| name.starts_with(start) && name.ends_with(end);
        if mmap.mode == CpuMode::Kernel {
            let is_image = mmap.path.starts_with(KERNEL_PATH) || name.starts_with("vmlinux");
            if is_image { Self::Kernel } else { Self::Module }
        } else if mmap.is_generated
            || mmap.path.is_empty()
            || ANONYMOUS.iter().any(|start| mmap.path.starts_with(start))
        {
            Self::Anonymous
        } else if is_named("jitted-", ".so") {
            Self::Injected
        } else if is_named("jit-", ".dump") {
            Self::DumpMarker
        } else {
            Self::File
        }
    }
}

pub fn base_name(path: &str) -> &str {
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);
    path.rsplit('/').next().unwrap_or(path)
}

pub struct Binary {
    pub kind: Kind,
    pub wanted: Wanted,
    /// What simpleperf knew of its symbols.
    pub embedded: Option<Box<EmbeddedFile>>,
    elf: OnceLock<Box<Result<Elf, Diagnostic>>>,
}

impl Binary {
    pub fn object(&self) -> Object {
        let path = &self.wanted.path;
        let (name, kind) = match self.kind {
            Kind::Anonymous | Kind::Injected => return jit_object(),
            Kind::Kernel => return kernel_object(),
            Kind::Module => (format!("[{}]", crate::files::module_name(path)), ObjectKind::Kernel),
            Kind::File | Kind::DumpMarker => (base_name(path).into(), ObjectKind::Native),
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

pub struct Binaries {
    pub finder: Arc<Finder>,
    /// The machine that was recorded.
    pub machine: Option<Machine>,
    pub all: Table<BinaryId, Binary>,
}

impl Binaries {
    pub fn new(finder: Arc<Finder>, machine: Option<Machine>) -> Self {
        Self { finder, machine, all: Table::default() }
    }

    /// Adds a file that is open already.
    pub fn add_open(&mut self, path: String, elf: Elf) -> BinaryId {
        let wanted = Wanted { path, ..Wanted::default() };
        self.all.push(Binary {
            kind: Kind::File,
            wanted,
            embedded: None,
            elf: Box::new(Ok(elf)).into(),
        })
    }

    pub fn elf(&self, id: BinaryId) -> Result<&Elf, &Diagnostic> {
        let binary = &self.all[id];
        binary.elf.get_or_init(|| Elf::find(&self.finder, &binary.wanted).into()).as_ref().as_ref()
    }
}

/// Gives one id to all the mappings of one build of a file.
pub struct Catalogue<'a> {
    pub binaries: Binaries,
    metadata: &'a Metadata,
    embedded: FxHashMap<String, EmbeddedFile>,
    ids: FxHashMap<Wanted, BinaryId>,
}

impl<'a> Catalogue<'a> {
    pub fn new(binaries: Binaries, metadata: &'a Metadata) -> Self {
        let embedded = metadata.embedded_files().into_iter().map(|file| (file.path.clone(), file));
        Self { binaries, metadata, embedded: embedded.collect(), ids: FxHashMap::default() }
    }

    pub fn id(&mut self, mmap: &Mmap) -> BinaryId {
        const LOWEST_64_BIT_VDSO: u64 = 1 << 32;
        let kind = Kind::of(mmap);
        let path = match (kind, mmap.path.as_str()) {
            (Kind::Kernel, _) => KERNEL_PATH,
            // A 32-bit process has another vdso than the kernel's 64-bit ones, under the same name.
            (_, "[vdso]") if mmap.start.0 < LOWEST_64_BIT_VDSO && self.is_64_bit() => "[vdso32]",
            (_, path) => path,
        };
        let build_id = mmap.build_id.as_ref().or(self.metadata.build_ids.get(path));
        let build_id = build_id.and_then(|bytes| BuildId::new(bytes));
        let wanted = Wanted { path: path.into(), build_id, machine: self.binaries.machine };
        *self.ids.entry(wanted).or_insert_with_key(|wanted| {
            let embedded = self.embedded.remove(path).map(|file| Box::new(file.mapped_by(mmap)));
            self.binaries.all.push(Binary {
                kind,
                wanted: wanted.clone(),
                embedded,
                elf: OnceLock::new(),
            })
        })
    }

    fn is_64_bit(&self) -> bool {
        use object::elf::{EM_AARCH64, EM_PPC64, EM_X86_64};
        let number = self.binaries.machine.map(|machine| object::elf::Machine(machine.number));
        matches!(number, Some(EM_X86_64 | EM_AARCH64 | EM_PPC64))
    }
}
