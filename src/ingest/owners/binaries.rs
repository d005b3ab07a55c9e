//! The things that were mapped. A file is looked for only when an address in it is asked about.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::changes::{Change, ChangeId};
use crate::code::Elf;
use crate::files::{BuildId, Finder, Wanted, is_injected};
use crate::isa;
use crate::model::{Diagnostic, FileOffset, Machine, Object, ObjectKind};
use crate::perf::{CpuMode, EmbeddedFile, KERNEL_PATH, Metadata, Mmap, SideRecord};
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
        // A library may be loaded from a file that exists only in memory.
        let is_library =
            mmap.path.starts_with("/memfd:") && (mmap.build_id.is_some() || name.contains(".so"));
        if mmap.mode == CpuMode::Kernel {
            let is_image = mmap.path.starts_with(KERNEL_PATH) || name.starts_with("vmlinux");
            if is_image { Self::Kernel } else { Self::Module }
        } else if mmap.is_generated
            || mmap.path.is_empty()
            || !is_library && ANONYMOUS.iter().any(|start| mmap.path.starts_with(start))
        {
            Self::Anonymous
        } else if is_injected(&mmap.path) {
            Self::Injected
        } else if name.starts_with("jit-") && name.ends_with(".dump") {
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

/// Snapshots share the files that they have open.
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

/// Gives one id to all the mappings of one build of a file, and the same id each time.
pub struct Catalogue {
    pub binaries: Binaries,
    ids: FxHashMap<Wanted, BinaryId>,
    embedded: FxHashMap<String, EmbeddedFile>,
    /// By path, from the recording's table.
    listed_builds: FxHashMap<String, Vec<u8>>,
    /// By path, from the last mapping that had one, or else from the first that will.
    mapped_builds: FxHashMap<String, Vec<u8>>,
}

impl Catalogue {
    pub fn new(finder: Arc<Finder>) -> Self {
        let (ids, embedded, listed_builds, mapped_builds) = Default::default();
        Self { binaries: Binaries::new(finder, None), ids, embedded, listed_builds, mapped_builds }
    }

    /// Gets ready to be asked about the mappings of `changes`, in their order.
    pub fn prepare(&mut self, metadata: &Metadata, changes: &Table<ChangeId, Change>) {
        self.embedded =
            metadata.embedded_files().into_iter().map(|file| (file.path.clone(), file)).collect();
        self.listed_builds.clone_from(&metadata.build_ids);
        for change in changes.values().rev() {
            if let SideRecord::Mmap(mmap) = &change.record {
                self.note_build(mmap);
            }
        }
    }

    /// The kernel reads a build id only if that takes no page fault, so one mapping may lack it.
    fn note_build(&mut self, mmap: &Mmap) {
        if let Some(id) =
            mmap.build_id.as_ref().filter(|&id| self.mapped_builds.get(&mmap.path) != Some(id))
        {
            self.mapped_builds.insert(mmap.path.clone(), id.clone());
        }
    }

    pub fn kind(&self, binary: BinaryId) -> Kind {
        self.binaries.all[binary].kind
    }

    /// What is mapped, and from which of its bytes on.
    pub fn id(&mut self, mmap: &Mmap) -> (BinaryId, FileOffset) {
        const LOWEST_64_BIT_VDSO: u64 = 1 << 32;
        self.note_build(mmap);
        let (kind, machine) = (Kind::of(mmap), self.binaries.machine);
        let is_64_bit = || machine.and_then(isa::companion).is_some();
        let path = match (kind, mmap.path.as_str()) {
            (Kind::Kernel, _) => KERNEL_PATH,
            // A 32-bit process has another vdso than the kernel's 64-bit ones, under the same name.
            (_, "[vdso]") if mmap.start.0 < LOWEST_64_BIT_VDSO && is_64_bit() => "[vdso32]",
            (_, path) => path,
        };
        let build_id = (mmap.build_id.as_ref())
            .or_else(|| self.listed_builds.get(path))
            .or_else(|| self.mapped_builds.get(path));
        let build_id = build_id.and_then(|bytes| BuildId::new(bytes));
        let wanted = Wanted { path: path.into(), build_id, machine };
        let may_be_member = kind == Kind::File
            && !mmap.is_data
            && mmap.offset.0 > 0
            && wanted.build_id.is_none()
            && !base_name(path).contains(".so")
            && !self.ids.contains_key(&wanted)
            && !self.embedded.contains_key(path);
        let member = may_be_member.then(|| self.binaries.finder.member_at(&wanted, mmap.offset));
        let (wanted, start) = member.flatten().unwrap_or((wanted, FileOffset(0)));
        let id = *self.ids.entry(wanted).or_insert_with_key(|wanted| {
            let embedded = self.embedded.remove(path).map(|file| Box::new(file.mapped_by(mmap)));
            let (wanted, elf) = (wanted.clone(), OnceLock::new());
            self.binaries.all.push(Arc::new(Binary { kind, wanted, embedded, elf }))
        });
        (id, FileOffset(mmap.offset.0 - start.0))
    }
}
