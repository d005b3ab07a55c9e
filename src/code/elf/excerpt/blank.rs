//! Copies an ELF file with zeros in place of what a recording did not need. Everything stays at its
//! offset, and the zeros take almost no space once compressed.

use std::collections::BTreeSet;
use std::ops::Range;

use object::{Endian as _, elf};
use rustc_hash::FxHashSet;

use crate::code::elf::image::{Image, Section, Symbol};
use crate::code::elf::{Elf, plt, unnamed};
use crate::code::ranges::Ranges;
use crate::files::Parts;
use crate::store::SharedSort;

/// What to keep of one file.
pub struct Plan<'a> {
    parts: &'a Parts,
    /// Symbols at these addresses are kept, because they determine the names that were looked up.
    symbols: Ranges<()>,
    /// The `.eh_frame` entries that cover these addresses are kept.
    unwind_ranges: Ranges<()>,
    /// Whether to keep all data. Go's names are in a table that is found through the file's data.
    keeps_data: bool,
}

/// The copy while it is being made.
struct Blank<'a> {
    image: &'a Image,
    /// The addresses of the GOT.
    slots: Vec<Range<u64>>,
    bytes: Vec<u8>,
}

impl<'a> Plan<'a> {
    pub fn new(elf: &Elf, parts: &'a Parts) -> Self {
        let symbols = parts.named.iter().flat_map(|&address| {
            // The address itself is added for a label such as `_text`, which is neither a function
            // nor a variable.
            elf.symbols()
                .relevant_to(address)
                .chain(std::iter::once(address..address.saturating_add(1)))
        });
        let functions = parts.named.iter().map(|&address| address..address.saturating_add(1));
        let functions = functions.chain(parts.read.iter().map(|&(start, end)| start..end));
        Self {
            parts,
            symbols: symbols.map(|range| (range, ())).collect(),
            unwind_ranges: functions.map(|range| (range, ())).collect(),
            keeps_data: elf.go.get().is_some_and(Option::is_some),
        }
    }

    /// The address ranges whose bytes are kept. They are sorted, and merged where they touch.
    pub fn kept_addresses(&self, image: &Image) -> Vec<(u64, u64)> {
        let whole =
            image.sections.iter().filter(|it| it.is_loaded() && self.keeps_whole(image, it));
        let whole = whole.map(|section| (section.address, section.addresses().end));
        let everything = self.keeps_everything(image).then_some((0, u64::MAX));
        let all =
            BTreeSet::from_iter(whole.chain(self.parts.read.iter().copied()).chain(everything));
        let mut joined = Vec::from_iter(all);
        joined.dedup_by(|next, last| {
            let touches = next.0 <= last.1;
            last.1 = if touches { last.1.max(next.1) } else { last.1 };
            touches
        });
        joined
    }

    /// The copy, followed by `trailer`.
    pub fn blanked(&self, image: &Image, trailer: &[u8]) -> Vec<u8> {
        if self.keeps_everything(image) {
            return [&image.file.bytes, trailer].concat();
        }
        // Zeros take no memory until they are written to, or moved by a vector that grows.
        let len = image.file.bytes.len();
        let slots = image.sections.iter().filter(|it| plt::is_got(it)).map(Section::addresses);
        let mut blank =
            Blank { image, slots: slots.collect(), bytes: vec![0; len + trailer.len()] };
        blank.bytes.truncate(len);
        image.headers.iter().for_each(|range| blank.keep(range.start, range.end - range.start));
        let notes = image.segments.iter().filter(|segment| segment.kind == elf::PT_NOTE);
        notes.for_each(|notes| blank.keep(notes.offset, notes.stored_size));
        for &(start, end) in &self.parts.read {
            if let Some(offset) = image.file_offset(start) {
                blank.keep(offset, end - start);
            }
        }
        for (index, section) in image.sections.iter().enumerate() {
            match section.kind {
                elf::SHT_NOBITS => {}
                _ if self.keeps_whole(image, section) => blank.keep(section.offset, section.size),
                elf::SHT_SYMTAB | elf::SHT_DYNSYM => _ = self.keep_symbols(&mut blank, section),
                elf::SHT_RELA | elf::SHT_REL => blank.keep_slots(section),
                _ if &*section.name == ".eh_frame" => _ = self.keep_fdes(&mut blank, section),
                _ if is_dwarf(section) || &*section.name == ".eh_frame_hdr" => blank.remove(index),
                _ => {}
            }
        }
        blank.bytes.extend(trailer);
        blank.bytes
    }

    /// A file without a section table is kept whole, because its sections are found through other
    /// parts of the file.
    fn keeps_everything(&self, image: &Image) -> bool {
        !image.has_section_table && (self.keeps_data || !image.sections.is_empty())
    }

    fn keeps_whole(&self, image: &Image, section: &Section) -> bool {
        const SMALL: [&str; 5] =
            [".shstrtab", ".ARM.exidx", ".gnu_debuglink", ".gnu_debugdata", ".comment"];
        let name = section.name.replacen(".z", ".", 1);
        if image.is_relocatable {
            let is_relocations = matches!(section.kind, elf::SHT_RELA | elf::SHT_REL);
            let relocated = if is_relocations { image.sections.get(section.info) } else { None };
            return !is_dwarf(relocated.unwrap_or(section));
        }
        section.kind == elf::SHT_NOTE
            || section.kind == elf::SHT_SYMTAB_SHNDX
            || plt::is_plt(section)
            || plt::is_got(section)
            || SMALL.contains(&&*name)
            || image.linking().descriptor_section == Some(&name)
            || self.parts.sections.contains(&name) && !name.starts_with(".eh_frame")
            || self.keeps_data && section.is_loaded() && !section.is_code()
    }

    fn keep_symbols(&self, blank: &mut Blank, section: &Section) -> Option<()> {
        let image = blank.image;
        let table = image.symbols(section.kind)?;
        let strings = image.sections.get(section.link)?;
        let size = if image.is_64 { 24 } else { 16 };
        let mut imported = FxHashSet::default();
        if section.kind == elf::SHT_DYNSYM {
            let relocations = image.sections.iter().flat_map(|section| image.relocations(section));
            imported.extend(relocations.filter(|it| blank.is_slot(it.r_offset)).map(|it| it.r_sym));
        }
        let mut keep = |index: usize, symbol: &Symbol| {
            blank.keep(section.offset + size * index as u64, size);
            blank.keep(strings.offset + u64::from(symbol.name), table.name(symbol).len() as u64);
        };
        let linking = image.linking();
        let descriptors = image.descriptors().map(Section::addresses).unwrap_or_default();
        let is_needed = |address: u64| {
            let described =
                descriptors.contains(&address).then(|| image.pointer_at(address)).flatten();
            let code = described.unwrap_or(linking.entry(address).0);
            self.symbols.holds(address) || code != address && self.symbols.holds(code)
        };
        let mut file = None;
        let mut has_file = false;
        for (index, symbol) in table.iter().enumerate() {
            let is_file = symbol.kind == elf::STT_FILE;
            if is_file {
                file = Some((index, symbol));
            }
            // One file symbol is kept, to show that the table was not stripped.
            let is_first_file =
                is_file && symbol.name != 0 && !std::mem::replace(&mut has_file, true);
            if is_first_file
                || symbol.address.is_some_and(is_needed)
                || imported.contains(&(index as u32))
            {
                file.iter()
                    .chain([&(index, symbol)])
                    .for_each(|(index, symbol)| keep(*index, symbol));
            }
        }
        Some(())
    }

    /// Keeps every CIE of `.eh_frame`, and the FDEs of the needed functions and of their
    /// neighbours. The neighbours are the bounds of code that has no FDE. The other FDEs are
    /// overwritten with CIEs that nothing refers to.
    fn keep_fdes(&self, blank: &mut Blank, section: &Section) -> Option<()> {
        let image = blank.image;
        let mut entries = unnamed::Frames::of(image)?.entries();
        entries.shared_sort_by_key(|(addresses, _)| addresses.start);
        let size = section.size.min(image.file.bytes.len() as u64);
        blank.keep(section.offset, size);
        let mut dropped: Vec<Range<u64>> = Vec::new();
        for (index, (_, bytes)) in entries.iter().enumerate() {
            let from = index.checked_sub(1).map_or(0, |before| entries[before].0.end);
            let to = entries.get(index + 1).map_or(u64::MAX, |(after, _)| after.start);
            let own = &entries[index].0;
            if self
                .unwind_ranges
                .overlapping(&(from.min(own.start)..to.max(own.end)))
                .next()
                .is_none()
            {
                dropped.push(bytes.clone());
            }
        }
        dropped.shared_sort_by_key(|bytes| bytes.start);
        dropped
            .dedup_by(|next, last| (next.start == last.end).then(|| last.end = next.end).is_some());
        for Range { start, end } in dropped {
            // A minimal CIE: its length, an id of 0, version 1, no augmentation, two alignment
            // factors of 1, and a register.
            let length = image.endian.write_u32(u32::try_from(end - start - 4).ok()?);
            let filler = [&length[..], &[0, 0, 0, 0, 1, 0, 1, 1, 0]].concat();
            let gap = blank
                .bytes
                .get_mut((section.offset + start) as usize..)?
                .get_mut(..(end - start) as usize)?;
            if gap.len() >= filler.len() {
                gap.fill(0);
                gap[..filler.len()].copy_from_slice(&filler);
            }
        }
        Some(())
    }
}

impl Blank<'_> {
    /// Copies `len` bytes from `offset`, or as many of them as the file has.
    fn keep(&mut self, offset: u64, len: u64) {
        let [start, end] =
            [offset, offset.saturating_add(len)].map(|at| at.min(self.bytes.len() as u64) as usize);
        self.bytes[start..end].copy_from_slice(&self.image.file.bytes[start..end]);
    }

    fn is_slot(&self, address: u64) -> bool {
        self.slots.iter().any(|slots| slots.contains(&address))
    }

    /// Keeps the relocations that name the slots of the GOT.
    fn keep_slots(&mut self, section: &Section) {
        let words = if section.kind == elf::SHT_RELA { 3 } else { 2 };
        let image = self.image;
        let size = words * if self.image.is_64 { 8 } else { 4 };
        for (relocation, index) in image.relocations(section).zip(0..) {
            if self.is_slot(relocation.r_offset) {
                self.keep(section.offset + size * index, size);
            }
        }
    }

    /// Sets a section's type, which is the second word of its header, to `SHT_NOBITS`.
    fn remove(&mut self, index: usize) {
        let size = if self.image.is_64 { 64 } else { 40 };
        let at = self.image.headers[2].start as usize + size * index + 4;
        self.bytes[at..at + 4].copy_from_slice(&self.image.endian.write_u32(elf::SHT_NOBITS.0));
    }
}

fn is_dwarf(section: &Section) -> bool {
    section.name.starts_with(".debug_") || section.name.starts_with(".zdebug_")
}
