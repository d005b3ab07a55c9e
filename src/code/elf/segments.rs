//! Uses the program headers where the sections do not help: in a file without a section table, and
//! in a debug file that stands in for its binary.

use std::ops::Range;

use object::elf;
use rustc_hash::FxHashMap;

use super::image::{Image, Section};

#[derive(Clone)]
pub struct Segment {
    pub kind: elf::ProgramType,
    pub address: u64,
    pub offset: u64,
    pub stored_size: u64,
    pub size: u64,
    pub align: u64,
    pub is_code: bool,
}

impl Segment {
    pub fn stored_addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.stored_size)
    }
}

/// Gives the loaded segments of a debug file the file offsets that they have in its binary, which
/// `objcopy` does not keep. A linker puts each segment at the first free offset that equals its
/// address modulo the alignment.
pub fn restore_offsets(segments: &mut [Segment]) {
    if segments.iter().any(|segment| segment.is_code && segment.stored_size < segment.size) {
        let mut end = 0u64;
        for segment in segments.iter_mut().filter(|segment| segment.kind == elf::PT_LOAD) {
            segment.offset =
                end.saturating_add(segment.address.wrapping_sub(end) % segment.align.max(1));
            segment.stored_size = segment.size;
            end = segment.offset.saturating_add(segment.size);
        }
    }
}

/// The sections that the dynamic loader and the unwinder can find without a section table.
pub fn implied_sections(image: &Image) -> Vec<Section> {
    let tags = dynamic_tags(image);
    let tag = |tag: elf::DynamicTag| tags.get(&tag.0).copied();
    let whole = |kind| image.segments.iter().find(|segment| segment.kind == kind);
    let whole = |kind| whole(kind).map(|segment| (segment.address, segment.stored_size));
    let symbols_size =
        symbol_count(image, tag).map(|count| count * if image.is_64 { 24 } else { 16 });
    let has_addends = tag(elf::DT_PLTREL) != Some(elf::DT_REL.0 as u64);
    let jumps = if has_addends { elf::SHT_RELA } else { elf::SHT_REL };
    let index = whole(elf::PT_GNU_EH_FRAME);
    let tables = [
        // This must be section 0, because `link` is 0 in the others.
        (".dynstr", elf::SHT_STRTAB, tag(elf::DT_STRTAB).zip(tag(elf::DT_STRSZ))),
        (".dynsym", elf::SHT_DYNSYM, tag(elf::DT_SYMTAB).zip(symbols_size)),
        (".rela.dyn", elf::SHT_RELA, tag(elf::DT_RELA).zip(tag(elf::DT_RELASZ))),
        (".rela.plt", jumps, tag(elf::DT_JMPREL).zip(tag(elf::DT_PLTRELSZ))),
        (".eh_frame_hdr", elf::SHT_PROGBITS, index),
        (".eh_frame", elf::SHT_PROGBITS, index.and_then(|(index, _)| eh_frame(image, index))),
        (".ARM.exidx", elf::SHT_PROGBITS, whole(elf::PT_ARM_EXIDX)),
    ];
    let section = |name: &str, kind, (address, size)| {
        let offset = image.file_offset(address)?;
        let flags = elf::SHF_ALLOC;
        let name = name.into();
        Some(Section { name, kind, flags, address, offset, size, align: 0, link: 0, info: 0 })
    };
    let mut sections =
        Vec::from_iter(tables.into_iter().filter_map(|(name, kind, at)| section(name, kind, at?)));
    let jumps = sections.iter().filter(|section| &*section.name == ".rela.plt");
    let slots =
        Vec::from_iter(jumps.flat_map(|jumps| image.relocations(jumps)).map(|it| it.r_offset));
    if let Some((start, last)) = tag(elf::DT_PLTGOT).zip(slots.iter().max()) {
        let size = last.saturating_sub(start).saturating_add(4);
        sections.extend(section(".got.plt", elf::SHT_PROGBITS, (start, size)));
    }
    // Until it is bound, a slot points into the PLT. The PLT has at most about 32 bytes for each
    // slot.
    let in_plt = slots.iter().filter_map(|&slot| image.pointer_at(slot)).min();
    if let Some((address, code)) = in_plt.and_then(|at| Some((at, image.code_around(at)?))) {
        let start = (address & !15).max(code.start);
        let size = (32 * (slots.len() as u64 + 2)).min(code.end - start);
        let plt = section(".plt", elf::SHT_PROGBITS, (start, size));
        sections
            .extend(plt.map(|plt| Section { flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR, ..plt }));
    }
    sections
}

fn dynamic_tags(image: &Image) -> FxHashMap<i64, u64> {
    let word = if image.is_64 { 8 } else { 4 };
    let table = image.segments.iter().find(|segment| segment.kind == elf::PT_DYNAMIC);
    let entries = table.into_iter().flat_map(|table| table.stored_addresses().step_by(2 * word));
    let entry = |at: u64| {
        let tag = image.pointer_at(at).filter(|&tag| tag != 0)?;
        Some((tag.cast_signed(), image.pointer_at(at.checked_add(word as u64)?)?))
    };
    entries.map_while(entry).collect()
}

/// The number of dynamic symbols, which only the hash tables record.
fn symbol_count(image: &Image, tag: impl Fn(elf::DynamicTag) -> Option<u64>) -> Option<u64> {
    let word = |table: u64, index: u64| image.word_at(table.checked_add(4 * index)?).map(u64::from);
    let Some(table) = tag(elf::DT_GNU_HASH) else { return word(tag(elf::DT_HASH)?, 1) };
    let buckets = word(table, 0)?;
    let first_hashed = word(table, 1)?;
    let first_bucket = 4 + word(table, 2)? * if image.is_64 { 2 } else { 1 };
    let starts = (0..buckets).map_while(|bucket| word(table, first_bucket + bucket));
    let Some(last_chain) = starts.max()?.checked_sub(first_hashed) else {
        return Some(first_hashed);
    };
    // The lowest bit of a hash marks the end of a chain.
    let mut hashes = (last_chain..).map_while(|index| word(table, first_bucket + buckets + index));
    Some(first_hashed + last_chain + hashes.position(|hash| hash & 1 == 1)? as u64 + 1)
}

/// The address and size of `.eh_frame`, from the `.eh_frame_hdr` at `index`. We assume that it
/// fills the rest of its segment.
fn eh_frame(image: &Image, index: u64) -> Option<(u64, u64)> {
    let order = crate::code::byte_order(image.machine.endian);
    let bases = gimli::BaseAddresses::default().set_eh_frame_hdr(index);
    let header = gimli::EhFrameHdr::new(image.bytes_from(index)?, order);
    let start =
        header.parse(&bases, if image.is_64 { 8 } else { 4 }).ok()?.eh_frame_ptr().direct().ok()?;
    Some((start, image.bytes_from(start)?.len() as u64))
}
