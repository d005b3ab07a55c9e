//! Reads Go's `pclntab`. The runtime needs this table for its stack traces, so `strip` keeps it.
//!
//! The table has had three layouts: from Go 1.2, from 1.16 and from 1.18. Each has a sorted list of
//! the functions. A function has a name, and tables that map its addresses to values such as lines.

use std::ops::Range;
use std::sync::Arc;

use object::Endian as _;

use super::elf::{Image, string_at};
use super::{Lines, SourceFrame};
use crate::files::Bytes;
use crate::model::Offset;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    /// Every offset is from the start of the table.
    Go2,
    /// The table has sub-tables, and each compile unit numbers its own files.
    Go16,
    /// A function's address is a 32-bit offset from the start of the code.
    Go18,
}

/// The index of a 32-bit field in a function's record, after its address.
#[derive(Clone, Copy)]
enum Field {
    Name = 0,
    FrameSizes = 3,
    Files = 4,
    Lines = 5,
    Unit = 7,
}

pub struct GoTable {
    layout: Layout,
    bytes: Bytes,
    endian: object::Endianness,
    /// The size of a pointer.
    word: usize,
    /// The size of the shortest instruction, which is the unit of address deltas.
    quantum: u64,
    count: usize,
    /// The base of the functions' addresses.
    text: u64,
    /// The offset of each sub-table: the function names, the files of each unit, the file names,
    /// the value tables, and the function list.
    parts: [usize; 5],
}

impl GoTable {
    pub fn find(image: &Image) -> Option<Self> {
        let mut named =
            image.sections.iter().filter(|section| section.name.ends_with(".gopclntab"));
        if let Some(section) = named.next() {
            return Self::parse(image, section.address);
        }
        // An external linker merges the table into other data, and a file may have no sections at
        // all.
        if !image.is_from_go() {
            return None;
        }
        image.stored_ranges().find_map(|range| {
            let marks = memchr::memmem::find_iter(image.bytes_from(range.start)?, &[0xff; 3]);
            let starts = marks.map(|at| (range.start + at as u64) & !3);
            starts.into_iter().find_map(|start| Self::parse(image, start))
        })
    }

    fn parse(image: &Image, address: u64) -> Option<Self> {
        let layout = match image.word_at(address)? {
            0xffff_fffb => Layout::Go2,
            0xffff_fffa => Layout::Go16,
            0xffff_fff0 | 0xffff_fff1 => Layout::Go18,
            _ => return None,
        };
        let bytes = image.shared_bytes_from(address)?;
        let &[0, 0, quantum @ (1 | 2 | 4), word @ (4 | 8)] = bytes.get(4..8)? else { return None };
        let word = word.into();
        let quantum = quantum.into();
        let endian = image.endian;
        let mut table =
            Self { layout, bytes, endian, word, quantum, count: 0, text: 0, parts: [0; 5] };
        let header = |index| table.number(8 + index * word, word);
        let first_part = if layout == Layout::Go18 { 3 } else { 2 };
        let mut parts = [0, 0, 0, 0, 8 + word];
        if layout > Layout::Go2 {
            for (index, part) in parts.iter_mut().enumerate() {
                *part = header(first_part + index).filter(|&at| at < table.bytes.len() as u64)?
                    as usize;
            }
        }
        let count =
            usize::try_from(header(0)?).ok().filter(|&count| count < table.bytes.len() / 8)?;
        let stated_text = header(2).filter(|&text| image.code_around(text).is_some());
        table.count = count;
        table.parts = parts;
        if layout == Layout::Go18 {
            table.text = stated_text.or_else(|| text_of_module(image, address))?;
        }
        image.code_around(table.start(0)?).and(table.start(count)).map(|_| table)
    }

    /// The string table that the names of [`Self::functions`] are offsets into.
    pub fn names(&self) -> Bytes {
        let start = self.parts[0] as u64;
        self.bytes.slice(start, self.bytes.len() as u64 - start).unwrap_or_default()
    }

    /// The addresses of each function, and the offset of its name.
    pub fn functions(&self) -> impl Iterator<Item = (Range<u64>, u32)> {
        (0..self.count).filter_map(|index| {
            let start = self.start(index)?;
            let next = self.start(index + 1)?;
            // The table of frame sizes ends where the code does. The rest is padding.
            let size = self.values(index, Field::FrameSizes).last().map(|(end, _)| end);
            let end = size.map_or(next, |size| start.saturating_add(size).min(next));
            Some((start..end, self.field(index, Field::Name)?))
        })
    }

    /// The lines of the function at `addresses`. Inlined code gets its own line, but not the lines
    /// of its call sites.
    pub fn lines(&self, addresses: Range<u64>) -> Option<Lines> {
        let mut index = 0;
        let mut after = self.count;
        while after - index > 1 {
            let middle = index.midpoint(after);
            if self.start(middle)? <= addresses.start {
                index = middle;
            } else {
                after = middle;
            }
        }
        self.start(index).filter(|&start| start == addresses.start)?;
        let files = self.values(index, Field::Files);
        let mut files = files.map(|(end, file)| (end, self.file(index, file))).peekable();
        let mut numbers = self.values(index, Field::Lines).peekable();
        let mut lines = Lines::default();
        let mut start = 0;
        while let (Some((file_end, file)), Some(&(line_end, line))) = (files.peek(), numbers.peek())
        {
            let end = line_end.min(*file_end).min(addresses.end - addresses.start);
            if start < end
                && let (Some(file), Ok(line @ 1..)) = (file.clone(), line.try_into())
            {
                let frame = SourceFrame { function: None, file, line, column: None };
                lines.push(Offset(start as u32), Offset(end as u32), vec![frame]);
            }
            let passed = line_end.min(*file_end);
            files.next_if(|&(end, _)| end == passed);
            numbers.next_if(|&(end, _)| end == passed);
            start = end;
        }
        Some(lines)
    }

    fn file(&self, function: usize, number: i32) -> Option<Arc<str>> {
        let number = usize::try_from(number).ok()?;
        let entry = match self.layout {
            Layout::Go2 => {
                let after_list = self.parts[4] + (2 * self.count + 1) * self.word;
                self.number(after_list, 4)? as usize + 4 * number
            }
            _ => self.parts[1] + 4 * (self.field(function, Field::Unit)? as usize + number),
        };
        let name = string_at(&self.bytes[self.parts[2]..], self.number(entry, 4)? as u32);
        (!name.is_empty()).then(|| String::from_utf8_lossy(name).into())
    }

    /// Decodes a value table. Yields each value with the offset in the function at which it ends.
    ///
    /// The table holds pairs of LEB128 deltas: one of the value, with its sign in the lowest bit,
    /// and one of the address.
    fn values(&self, function: usize, field: Field) -> impl Iterator<Item = (u64, i32)> {
        let start = self.field(function, field).filter(|&start| start != 0);
        let bytes = start.and_then(|start| self.bytes.get(self.parts[3] + start as usize..));
        let mut bytes = gimli::EndianSlice::new(bytes.unwrap_or_default(), gimli::LittleEndian);
        let size = || self.start(function + 1)?.checked_sub(self.start(function)?);
        let size = size().unwrap_or(0);
        let mut end = 0u64;
        let mut value = -1i32;
        std::iter::from_fn(move || {
            let mut next = || u32::try_from(gimli::leb128::read::unsigned(&mut bytes).ok()?).ok();
            let change = next().filter(|&change| (change != 0 || end == 0) && end < size)?;
            value = value.wrapping_add((change >> 1).cast_signed() ^ -(change & 1).cast_signed());
            end = end.checked_add(u64::from(next().filter(|&step| step > 0)?) * self.quantum)?;
            Some((end, value))
        })
    }

    /// The size of each of the two numbers in an entry of the function list.
    fn width(&self) -> usize {
        if self.layout == Layout::Go18 { 4 } else { self.word }
    }

    /// The address of a function. The list has one extra entry, which holds the end of the last
    /// function.
    fn start(&self, function: usize) -> Option<u64> {
        self.number(self.parts[4] + 2 * function * self.width(), self.width())?
            .checked_add(self.text)
    }

    fn field(&self, function: usize, field: Field) -> Option<u32> {
        let offset =
            self.number(self.parts[4] + (2 * function + 1) * self.width(), self.width())?;
        let base = if self.layout == Layout::Go2 { 0 } else { self.parts[4] };
        let record = base + u32::try_from(offset).ok()? as usize + self.width();
        self.number(record + 4 * field as usize, 4).map(|value| value as u32)
    }

    fn number(&self, at: usize, size: usize) -> Option<u64> {
        let bytes = self.bytes.get(at..)?;
        Some(match size {
            4 => self.endian.read_u32(*bytes.first_chunk()?).into(),
            _ => self.endian.read_u64(*bytes.first_chunk()?),
        })
    }
}

/// The start of Go's code, which comes after the C code in a program that has both. Since Go 1.26
/// the table does not have it, so it is read from the runtime's `moduledata`, which points to the
/// table.
fn text_of_module(image: &Image, table: u64) -> Option<u64> {
    /// The offset of `moduledata.text`, in words. Six slices and three pointers lie between the
    /// pointer to the table and `text`.
    const TEXT_FIELD: u64 = 22;
    let word = if image.is_64 { 8 } else { 4 };
    let relocations = image.sections.iter().flat_map(|section| image.relocations(section));
    let addends = relocations.filter(|relocation| relocation.r_addend != 0);
    let addends: rustc_hash::FxHashMap<_, _> =
        addends.map(|relocation| (relocation.r_offset, relocation.r_addend as u64)).collect();
    let pointer = |at| addends.get(&at).copied().or_else(|| image.pointer_at(at));
    let data = image.stored_ranges().rev().filter(|range| image.code_around(range.start).is_none());
    let words = data.flat_map(|range| {
        range.step_by(word as usize).take_while(|&at| image.word_at(at).is_some())
    });
    let modules = words.filter(|&at| pointer(at) == Some(table));
    let mut texts = modules.filter_map(|module| pointer(module.checked_add(TEXT_FIELD * word)?));
    texts.find(|&text| image.code_around(text).is_some())
}
