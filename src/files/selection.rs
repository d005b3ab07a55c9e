//! Checks the candidates for one ELF file, and keeps the reason why the first was refused.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use object::read::elf::FileHeader;
use object::{Object, ObjectSection, SectionKind, elf};

use super::{BuildId, Opened, RecordedInode, inflate};
use crate::isa;
use crate::model::{Endian, Machine};

/// A binary as a recording names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wanted {
    /// The recorded path, or a name in brackets such as `[vdso]`.
    pub path: String,
    pub build_id: Option<BuildId>,
    /// The machine that was recorded. Without a build id, it rules out the host's file of that name.
    pub machine: Option<Machine>,
    /// It is set for a file without a build id, if the inode says something on this machine.
    pub inode: Option<RecordedInode>,
}

impl Wanted {
    /// The path without the kernel's mark on a file that was unlinked while it was mapped.
    pub fn file(&self) -> &Path {
        Path::new(self.path.strip_suffix(" (deleted)").unwrap_or(&self.path))
    }

    pub(super) fn is_deleted(&self) -> bool {
        self.file().as_os_str().len() < self.path.len()
    }

    /// The base name, or what a program called the memory file that it loaded a library from.
    pub(super) fn name(&self) -> &Path {
        let file = self.file().to_str().and_then(|path| path.strip_prefix("/memfd:"));
        Path::new(file.map_or(self.file(), Path::new).file_name().unwrap_or_default())
    }

    /// The path and the build id, for a message.
    pub(super) fn describe(&self) -> String {
        match &self.build_id {
            Some(id) => format!("{} (build id {id})", self.path),
            None => self.path.clone(),
        }
    }
}

/// The file into which `dwz` moved the DWARF that several files share.
pub struct Supplement {
    /// This path is relative to the folder of the file that refers to the supplement.
    pub path: String,
    pub id: BuildId,
}

impl Supplement {
    /// What `file` says in `.gnu_debugaltlink`, or in DWARF 5's `.debug_sup`. In a supplement, that
    /// is its own id, and no path.
    pub fn named_by(file: &object::File) -> Option<Self> {
        let standard = || {
            // A version, a flag, the path, and the id's length in LEB128.
            let rest = file.section_by_name(".debug_sup")?.data().ok()?.get(3..)?;
            let (path, rest) = rest.split_at(memchr::memchr(0, rest)?);
            Some((path, rest.get(2..2 + usize::from(*rest.get(1)?))?))
        };
        let (path, id) = file.gnu_debugaltlink().ok().flatten().or_else(standard)?;
        Some(Self { path: String::from_utf8_lossy(path).into(), id: BuildId::new(id)? })
    }
}

/// What the file is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Need {
    Code,
    /// A symbol table or DWARF.
    Debug,
    Dwarf,
}

pub(super) struct Selection<'a> {
    wanted: &'a Wanted,
    need: Need,
    /// What `.gnu_debuglink` gives as the file's checksum. It decides when there is no build id.
    crc: Option<u32>,
    /// Why the first candidate that exists was refused.
    pub refusal: Option<String>,
}

impl<'a> Selection<'a> {
    pub fn new(wanted: &'a Wanted, need: Need) -> Self {
        Self { wanted, need, crc: None, refusal: None }
    }

    pub fn with_crc(self, crc: Option<u32>) -> Self {
        Self { crc, ..self }
    }

    /// The first of `paths` that is the wanted file.
    pub fn first(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Option<Opened> {
        paths.into_iter().find_map(|path| match Opened::open(&path) {
            Ok(found) => self.judge(found),
            Err(error) if is_absence(&error) => None,
            Err(error) => self.refuse(format!("{} cannot be read: {error}", path.display())),
        })
    }

    /// Returns `found` if it is the wanted file. A compressed module is decompressed.
    pub fn judge(&mut self, mut found: Opened) -> Option<Opened> {
        if !found.bytes.starts_with(&elf::ELFMAG) {
            match inflate(&found.bytes) {
                Ok(bytes) => found.bytes = bytes.into(),
                Err(error) => {
                    return self
                        .refuse(format!("{} cannot be read: {error}", found.path.display()));
                }
            }
        }
        match self.objection(&found.bytes) {
            Some(objection) => self.refuse(format!("{} {objection}", found.path.display())),
            None => Some(found),
        }
    }

    fn refuse(&mut self, reason: String) -> Option<Opened> {
        self.refusal.get_or_insert(reason);
        None
    }

    fn objection(&self, bytes: &[u8]) -> Option<String> {
        let file = match object::File::parse(bytes) {
            Ok(file) => file,
            Err(error) => return Some(format!("is damaged ({error})")),
        };
        match (&self.wanted.build_id, build_id(&file)) {
            (Some(wanted), Some(actual)) if wanted.matches(&actual) => {}
            (Some(_), Some(actual)) => {
                return Some(format!("was rebuilt or replaced (its build id is {actual})"));
            }
            (Some(_), None) => return Some("was rebuilt or replaced (it has no build id)".into()),
            (None, _) if self.crc.is_some_and(|crc| crc != crc32fast::hash(bytes)) => {
                return Some("was rebuilt or replaced (its checksum differs)".into());
            }
            (None, _)
                if self.wanted.machine.is_some_and(|it| !isa::runs(it, machine_of(&file))) =>
            {
                return Some("is for another architecture".into());
            }
            (None, _) => {}
        }
        match self.need {
            Need::Code if lacks_code(&file) => Some("holds debug information and no code".into()),
            Need::Debug if !has_dwarf(&file) && file.symbol_table().is_none() => {
                Some("is stripped".into())
            }
            Need::Dwarf if !has_dwarf(&file) => Some("has no DWARF".into()),
            _ => None,
        }
    }
}

/// The build id of the ELF file in `bytes`.
pub(super) fn build_id_of(bytes: &[u8]) -> Option<BuildId> {
    build_id(&object::File::parse(bytes).ok()?)
}

fn build_id(file: &object::File) -> Option<BuildId> {
    let of_supplement = || Some(Supplement::named_by(file).filter(|own| own.path.is_empty())?.id);
    file.build_id().ok().flatten().and_then(BuildId::new).or_else(of_supplement)
}

/// A supplement may hold nothing but strings.
fn has_dwarf(file: &object::File) -> bool {
    file.has_debug_symbols() || file.section_by_name(".debug_str").is_some()
}

/// Whether `error` only says that no file is there. A folder often has a binary's name.
fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidInput)
}

fn lacks_code(file: &object::File) -> bool {
    let has_code = |section: object::Section| {
        section.kind() == SectionKind::Text && section.file_range().is_some()
    };
    file.section_by_name(".text").is_some() && !file.sections().any(has_code)
}

fn machine_of(file: &object::File) -> Machine {
    let number = match file {
        object::File::Elf32(file) => file.elf_header().e_machine(file.endian()).0,
        object::File::Elf64(file) => file.elf_header().e_machine(file.endian()).0,
        _ => 0,
    };
    Machine { number, endian: if file.is_little_endian() { Endian::Little } else { Endian::Big } }
}
