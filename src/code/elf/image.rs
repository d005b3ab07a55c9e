//! The sections and segments of one ELF file, in one form for both word sizes and byte orders.
//! Parsing reads only the headers, and the rest of the file is read on demand.

use std::io::Read;
use std::ops::Range;

use anyhow::{Result, ensure};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{Endian as _, Endianness, Object, elf};

use super::segments::{self, Segment};
pub use super::tables::{Symbol, SymbolTable, string_at};
use crate::files::{BuildId, Bytes, DebugLink, Opened, Supplement};
use crate::isa::linking::Linking;
use crate::model::{Endian, FileOffset, LinkAddress, Machine};
use crate::store::SharedSort;

/// The largest size of a decompressed section. DWARF's 32-bit offsets reach no further.
const MAX_SECTION_SIZE: u64 = 4 << 30;

pub struct Image {
    pub file: Opened,
    pub machine: Machine,
    pub endian: Endianness,
    pub is_64: bool,
    /// Whether this is a kernel module or an object file, whose sections have no addresses until we
    /// assign them.
    pub is_relocatable: bool,
    pub entry: u64,
    /// The file offsets of the ELF header, the program headers and the section headers.
    pub headers: [Range<u64>; 3],
    /// Whether `sections` come from the file's section table. If not, they are inferred from its
    /// segments.
    pub has_section_table: bool,
    /// In the order of the section table.
    pub sections: Vec<Section>,
    pub segments: Vec<Segment>,
    /// The loaded sections in order of address. Without a section table, the loaded segments.
    memory: Vec<LoadedRange>,
}

pub struct Section {
    pub name: Box<str>,
    pub kind: elf::SectionType,
    pub flags: elf::SectionFlags,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub align: u64,
    pub link: usize,
    pub info: usize,
}

/// A range of addresses that is loaded from the file.
struct LoadedRange {
    addresses: Range<u64>,
    /// The file offset. `None` for the code that a debug file lacks.
    offset: Option<u64>,
    is_code: bool,
}

impl Section {
    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.size)
    }

    pub fn is_loaded(&self) -> bool {
        self.flags.contains(elf::SHF_ALLOC)
    }

    pub fn is_code(&self) -> bool {
        self.is_loaded() && self.flags.contains(elf::SHF_EXECINSTR)
    }
}

impl Image {
    pub fn parse(file: Opened) -> Result<Self> {
        ensure!(file.bytes.starts_with(&elf::ELFMAG), "not an ELF file");
        let mut image = if file.bytes.get(4) == Some(&elf::ELFCLASS64.0) {
            Self::read::<elf::FileHeader64<Endianness>>(file)
        } else {
            Self::read::<elf::FileHeader32<Endianness>>(file)
        }?;
        if image.is_relocatable {
            super::relocate::lay_out(&mut image.sections);
        }
        let filled = |section: &&Section| {
            section.is_code() || section.is_loaded() && section.kind != elf::SHT_NOBITS
        };
        image.memory =
            Vec::from_iter(image.sections.iter().filter(filled).map(|section| LoadedRange {
                addresses: section.addresses(),
                offset: (section.kind != elf::SHT_NOBITS).then_some(section.offset),
                is_code: section.is_code(),
            }));
        image.has_section_table = !image.memory.is_empty() || image.loads().next().is_none();
        if !image.has_section_table {
            image.memory = image.loads().collect();
        }
        image.memory.retain(|loaded| !loaded.addresses.is_empty());
        image.memory.shared_sort_by_key(|loaded| loaded.addresses.start);
        if !image.has_section_table {
            image.sections = segments::implied_sections(&image);
        } else if !image.memory.iter().any(|loaded| loaded.is_code && loaded.offset.is_some()) {
            segments::restore_offsets(&mut image.segments);
        }
        Ok(image)
    }

    fn read<Header: FileHeader<Endian = Endianness>>(file: Opened) -> Result<Self> {
        let data = &*file.bytes;
        let header = Header::parse(data)?;
        let endian = header.endian()?;
        let table = header.sections(endian, data)?;
        let sections = table.iter().map(|section| {
            let name = table.section_name(endian, section).unwrap_or_default();
            Section {
                // Only the start of a name matters, and every section may share one long name.
                name: String::from_utf8_lossy(&name[..name.len().min(32)]).into(),
                kind: section.sh_type(endian),
                flags: section.sh_flags(endian),
                address: section.sh_addr(endian).into(),
                offset: section.sh_offset(endian).into(),
                size: section.sh_size(endian).into(),
                align: section.sh_addralign(endian).into(),
                link: section.sh_link(endian) as usize,
                info: section.sh_info(endian) as usize,
            }
        });
        let extent = |start: u64, len: usize| start..start.saturating_add(len as u64);
        let loads = header.program_headers(endian, data)?;
        let segments = loads.iter().map(|segment| Segment {
            kind: segment.p_type(endian),
            address: segment.p_vaddr(endian).into(),
            offset: segment.p_offset(endian).into(),
            stored_size: segment.p_filesz(endian).into(),
            size: segment.p_memsz(endian).into(),
            align: segment.p_align(endian).into(),
            is_code: segment.p_flags(endian).contains(elf::PF_X),
        });
        let order = if endian.is_little_endian() { Endian::Little } else { Endian::Big };
        Ok(Self {
            machine: Machine { number: header.e_machine(endian).0, endian: order },
            endian,
            is_64: header.is_type_64(),
            is_relocatable: header.e_type(endian) == elf::ET_REL,
            entry: header.e_entry(endian).into(),
            headers: [
                extent(0, size_of::<Header>()),
                extent(header.e_phoff(endian).into(), size_of_val(loads)),
                extent(header.e_shoff(endian).into(), size_of_val(table.iter().as_slice())),
            ],
            has_section_table: true,
            sections: sections.collect(),
            segments: segments.collect(),
            memory: Vec::new(),
            file,
        })
    }

    pub fn linking(&self) -> &'static Linking {
        Linking::of(self.machine)
    }

    /// The section of function descriptors, which ELFv1 on POWER has.
    pub fn descriptors(&self) -> Option<&Section> {
        self.section(self.linking().descriptor_section?)
    }

    pub fn build_id(&self) -> Option<BuildId> {
        BuildId::new(self.object()?.build_id().ok()??)
    }

    pub fn debug_link(&self) -> Option<DebugLink> {
        let (name, crc) = self.object()?.gnu_debuglink().ok()??;
        Some(DebugLink { name: String::from_utf8_lossy(name).into(), crc })
    }

    pub fn supplement(&self) -> Option<Supplement> {
        Supplement::named_by(&self.object()?)
    }

    /// Whether Go's linker has left its note.
    pub fn is_from_go(&self) -> bool {
        let notes = self.segments.iter().filter(|segment| segment.kind == elf::PT_NOTE);
        let mut notes =
            notes.filter_map(|notes| self.file.bytes.slice(notes.offset, notes.stored_size));
        self.section(".go.buildinfo").is_some()
            || notes.any(|notes| memchr::memmem::find(&notes, b"Go\0\0").is_some())
    }

    fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(&*self.file.bytes).ok()
    }

    pub fn link_address(&self, FileOffset(offset): FileOffset) -> Option<LinkAddress> {
        let address_in = |loaded: &LoadedRange| {
            let address =
                loaded.addresses.start.checked_add(offset.checked_sub(loaded.offset?)?)?;
            loaded.addresses.contains(&address).then_some(LinkAddress(address))
        };
        // Older versions of `perf inject` write no program headers.
        match self.loads().next() {
            Some(_) => self.loads().find_map(|load| address_in(&load)),
            None => self.memory.iter().find_map(address_in),
        }
    }

    pub fn file_offset(&self, address: u64) -> Option<u64> {
        let loaded = self.range_at(address)?;
        loaded.offset?.checked_add(address - loaded.addresses.start)
    }

    /// The addresses of each section whose bytes are in the file.
    pub fn stored_ranges(&self) -> impl DoubleEndedIterator<Item = Range<u64>> {
        let stored = self.memory.iter().filter(|loaded| loaded.offset.is_some());
        stored.map(|loaded| loaded.addresses.clone())
    }

    fn loads(&self) -> impl Iterator<Item = LoadedRange> {
        self.segments.iter().filter(|segment| segment.kind == elf::PT_LOAD).map(|load| {
            LoadedRange {
                addresses: load.stored_addresses(),
                offset: Some(load.offset),
                is_code: load.is_code,
            }
        })
    }

    fn range_at(&self, address: u64) -> Option<&LoadedRange> {
        let after = self.memory.partition_point(|loaded| loaded.addresses.start <= address);
        self.memory[..after].last().filter(|loaded| loaded.addresses.contains(&address))
    }

    /// The addresses of the executable section that holds `address`.
    pub fn code_around(&self, address: u64) -> Option<Range<u64>> {
        self.range_at(address).filter(|loaded| loaded.is_code).map(|code| code.addresses.clone())
    }

    /// The file's bytes from `address` to the end of its section.
    pub fn bytes_from(&self, address: u64) -> Option<&[u8]> {
        let loaded = self.range_at(address)?;
        let start = loaded.offset?.checked_add(address - loaded.addresses.start)?;
        let bytes = self.file.bytes.get(usize::try_from(start).ok()?..)?;
        Some(&bytes[..(loaded.addresses.end - address).min(bytes.len() as u64) as usize])
    }

    pub fn shared_bytes_from(&self, address: u64) -> Option<Bytes> {
        self.file.bytes.slice(self.file_offset(address)?, self.bytes_from(address)?.len() as u64)
    }

    pub fn word_at(&self, address: u64) -> Option<u32> {
        Some(self.endian.read_u32(*self.bytes_from(address)?.first_chunk()?))
    }

    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        self.pointer_in(self.bytes_from(address)?)
    }

    /// The address at the start of `bytes`.
    pub fn pointer_in(&self, bytes: &[u8]) -> Option<u64> {
        Some(if self.is_64 {
            self.endian.read_u64(*bytes.first_chunk()?)
        } else {
            self.endian.read_u32(*bytes.first_chunk()?).into()
        })
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| &*section.name == name)
    }

    /// The index of the section `name`, if its content is in this file.
    pub fn filled_section(&self, name: &str) -> Option<usize> {
        self.sections.iter().position(|section| {
            let compressed = section.name.strip_prefix(".z").is_some_and(|rest| *rest == name[1..]);
            (&*section.name == name || compressed) && section.kind != elf::SHT_NOBITS
        })
    }

    /// The content of the section `name`, decompressed and relocated.
    pub fn content(&self, name: &str) -> Option<Bytes> {
        let index = self.filled_section(name)?;
        let bytes = self.decompressed(&self.sections[index])?;
        Some(if self.is_relocatable { super::relocate::data(self, index, bytes) } else { bytes })
    }

    pub(super) fn stored(&self, section: &Section) -> Option<Bytes> {
        if section.kind == elf::SHT_NOBITS {
            return None;
        }
        self.file.bytes.slice(section.offset, section.size)
    }

    fn decompressed(&self, section: &Section) -> Option<Bytes> {
        let stored = self.stored(section)?;
        let (format, size, header_len) = if section.flags.contains(elf::SHF_COMPRESSED) {
            let word = if self.is_64 { 8 } else { 4 };
            let format = self.endian.read_u32(*stored.first_chunk()?);
            (elf::CompressionType(format), self.pointer_in(stored.get(word..)?)?, 3 * word)
        } else if section.name.starts_with(".zdebug") {
            (elf::ELFCOMPRESS_ZLIB, u64::from_be_bytes(*stored.get(4..)?.first_chunk()?), 12)
        } else {
            return Some(stored);
        };
        if size > MAX_SECTION_SIZE {
            return None;
        }
        let input = stored.get(header_len..)?;
        let mut bytes = Vec::new();
        let read = match format {
            elf::ELFCOMPRESS_ZLIB => {
                flate2::bufread::ZlibDecoder::new(input).take(size).read_to_end(&mut bytes)
            }
            elf::ELFCOMPRESS_ZSTD => {
                zstd::Decoder::with_buffer(input).ok()?.take(size).read_to_end(&mut bytes)
            }
            _ => return None,
        };
        read.ok().map(|_| bytes.into())
    }
}
