//! The symbols and relocations of one ELF file, in one form for both word sizes and byte orders.

use object::read::elf::{Crel, Sym};
use object::{Endianness, elf, pod};

use super::image::{Image, Section};
use crate::files::Bytes;

#[derive(Clone, Copy)]
pub struct Symbol {
    /// An offset into the strings of the symbol's table.
    pub name: u32,
    pub kind: elf::SymbolType,
    pub binding: elf::SymbolBind,
    pub other: u8,
    /// `None` if another file defines it.
    pub address: Option<u64>,
    pub size: u64,
}

#[derive(Clone)]
pub struct SymbolTable {
    is_64: bool,
    endian: Endianness,
    /// The address of each section, if the values of symbols are relative to their sections.
    section_addresses: Option<Vec<u64>>,
    entries: Bytes,
    /// `.symtab_shndx`: the section numbers that do not fit in a symbol.
    wide_sections: Bytes,
    pub strings: Bytes,
}

impl Image {
    /// `.symtab` or `.dynsym`.
    pub fn symbols(&self, kind: elf::SectionType) -> Option<SymbolTable> {
        let index = self.sections.iter().position(|section| section.kind == kind)?;
        let table = &self.sections[index];
        let is_wide = |other: &&Section| other.kind == elf::SHT_SYMTAB_SHNDX && other.link == index;
        let wide_sections = self.sections.iter().find(is_wide).and_then(|wide| self.stored(wide));
        let addresses = || self.sections.iter().map(|section| section.address).collect();
        Some(SymbolTable {
            is_64: self.is_64,
            endian: self.endian,
            section_addresses: self.is_relocatable.then(addresses),
            entries: self.stored(table)?,
            wide_sections: wide_sections.unwrap_or_default(),
            strings: self.stored(self.sections.get(table.link)?)?,
        })
    }

    /// The relocations in `section`. There are none if it is not a relocation section.
    pub fn relocations(&self, section: &Section) -> impl Iterator<Item = Crel> + use<> {
        let endian = self.endian;
        let is_64 = self.is_64;
        let has_addend = section.kind == elf::SHT_RELA;
        let stored =
            if has_addend || section.kind == elf::SHT_REL { self.stored(section) } else { None };
        let bytes = stored.unwrap_or_default();
        (0..).map_while(move |index| {
            Some(match (is_64, has_addend) {
                (true, true) => {
                    Crel::from_rela::<elf::Rela64<_>>(nth(&bytes, index)?, endian, false)
                }
                (false, true) => {
                    Crel::from_rela::<elf::Rela32<_>>(nth(&bytes, index)?, endian, false)
                }
                (true, false) => Crel::from_rel::<elf::Rel64<_>>(nth(&bytes, index)?, endian),
                (false, false) => Crel::from_rel::<elf::Rel32<_>>(nth(&bytes, index)?, endian),
            })
        })
    }
}

impl SymbolTable {
    pub fn len(&self) -> usize {
        self.entries.len() / if self.is_64 { 24 } else { 16 }
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Symbol> {
        if self.is_64 {
            self.convert::<elf::Sym64<Endianness>>(index)
        } else {
            self.convert::<elf::Sym32<Endianness>>(index)
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Symbol> {
        (0..).map_while(|index| self.get(index))
    }

    /// Whether the table is unstripped. Every kind of stripping removes the names of the source
    /// files.
    pub fn is_whole(&self) -> bool {
        self.iter().any(|symbol| symbol.kind == elf::STT_FILE && symbol.name != 0)
    }

    pub fn name(&self, symbol: &Symbol) -> &[u8] {
        string_at(&self.strings, symbol.name)
    }

    #[inline(always)]
    fn convert<S: Sym<Endian = Endianness>>(&self, index: usize) -> Option<Symbol> {
        let symbol = nth::<S>(&self.entries, index)?;
        let value: u64 = symbol.st_value(self.endian).into();
        let section = match symbol.st_shndx(self.endian) {
            elf::SHN_UNDEF | elf::SHN_ABS | elf::SHN_COMMON => None,
            elf::SHN_XINDEX => nth::<object::U32<Endianness>>(&self.wide_sections, index)
                .map(|wide| wide.get(self.endian) as usize),
            section => Some(section.0.into()),
        };
        let base = |index: usize| match &self.section_addresses {
            Some(addresses) => addresses.get(index).copied(),
            None => Some(0),
        };
        Some(Symbol {
            name: symbol.st_name(self.endian),
            kind: symbol.st_type(),
            binding: symbol.st_bind(),
            other: symbol.st_other().0,
            address: section.and_then(base).map(|base| base.wrapping_add(value)),
            size: symbol.st_size(self.endian).into(),
        })
    }
}

#[inline]
fn nth<T: pod::Pod>(table: &[u8], index: usize) -> Option<&T> {
    Some(pod::from_bytes(table.get(index.checked_mul(size_of::<T>())?..)?).ok()?.0)
}

/// The string at `offset` in a string table.
pub fn string_at(strings: &[u8], offset: u32) -> &[u8] {
    // No real name is this long. Without a limit, a table with no terminators takes quadratic time.
    const MAX_LENGTH: usize = 64 << 10;
    let rest = strings.get(offset as usize..).unwrap_or_default();
    let rest = &rest[..rest.len().min(MAX_LENGTH)];
    &rest[..memchr::memchr(0, rest).unwrap_or(rest.len())]
}
