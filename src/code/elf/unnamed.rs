//! Finds the bounds of the functions in a stripped file, from its unwind tables.

use std::ops::Range;

use gimli::{
    BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, Pointer, RunTimeEndian,
    UnwindSection,
};

use super::by_address::{Addressed, ByAddress};
use super::image::Image;
use crate::code::dwarf::byte_order;
use crate::files::Bytes;

/// Where an address lies among the functions that have unwind information.
pub enum Place {
    In(Range<u64>),
    Between(Range<u64>),
}

/// The functions that have unwind information.
pub struct UnwindRanges {
    functions: ByAddress<Function>,
    frames: Option<Frames>,
}

#[derive(Clone, Copy)]
struct Function {
    start: u64,
    size: Size,
}

#[derive(Clone, Copy)]
enum Size {
    Known(u32),
    /// The FDE at this offset of `.eh_frame` has the size. Few FDEs are ever needed.
    InEntry(u32),
}

impl Addressed for Function {
    fn start(&self) -> u64 {
        self.start
    }
}

impl UnwindRanges {
    pub fn new(image: &Image) -> Self {
        let frames = Frames::of(image);
        let known = |range: Range<u64>| {
            let size = range.end.checked_sub(range.start).filter(|&size| size > 0)?;
            Some(Function { start: range.start, size: Size::Known(size.try_into().ok()?) })
        };
        let mut functions = frames.as_ref().map_or(Vec::new(), |frames| {
            let entries = || frames.entries().into_iter().filter_map(|it| known(it.0)).collect();
            frames.index(image).unwrap_or_else(entries)
        });
        functions.extend(from_arm_index(image).into_iter().flatten().filter_map(known));
        Self { functions: ByAddress::new(functions), frames }
    }

    /// The function that holds `address`, or else the code between two functions. The result lies
    /// inside `gap`.
    pub fn around(&self, address: u64, gap: Range<u64>) -> Place {
        /// A linker can leave a few empty entries beside a function's own.
        const MAX_EMPTY: usize = 8;
        let within = |range: Range<u64>| range.start.max(gap.start)..range.end.min(gap.end);
        let (before, after) = self.functions.split_at(self.functions.up_to(address).len());
        let addresses = |function| self.addresses(function);
        let next_start = |limit: u64| {
            let near = after.iter().take(MAX_EMPTY).take_while(|it| it.start < limit);
            { near }.find_map(addresses).map_or(limit, |range| range.start)
        };
        match before.iter().rev().take(MAX_EMPTY).find_map(addresses) {
            Some(range) if range.contains(&address) => {
                Place::In(within(range.start..next_start(range.end)))
            }
            before => {
                Place::Between(within(before.map_or(0, |range| range.end)..next_start(u64::MAX)))
            }
        }
    }

    /// `None` if the function is empty, or its FDE is damaged.
    fn addresses(&self, &Function { start, size }: &Function) -> Option<Range<u64>> {
        let size = match size {
            Size::Known(size) => size.into(),
            Size::InEntry(offset) => self.frames.as_ref()?.size_in_entry(offset)?,
        };
        Some(start..start.checked_add(size)?).filter(|range| !range.is_empty())
    }
}

/// `.eh_frame`.
pub struct Frames {
    bytes: Bytes,
    bases: BaseAddresses,
    order: RunTimeEndian,
    address_size: u8,
}

impl Frames {
    pub fn of(image: &Image) -> Option<Self> {
        Some(Self {
            bytes: image.content(".eh_frame")?,
            bases: BaseAddresses::default().set_eh_frame(image.section(".eh_frame")?.address),
            order: byte_order(image.machine.endian),
            address_size: if image.is_64 { 8 } else { 4 },
        })
    }

    fn section(&self) -> EhFrame<EndianSlice<'_, RunTimeEndian>> {
        let mut section = EhFrame::new(&self.bytes, self.order);
        section.set_address_size(self.address_size);
        section
    }

    /// For each FDE, the addresses that it covers and its own bytes in the section.
    pub fn entries(&self) -> Vec<(Range<u64>, Range<u64>)> {
        let section = self.section();
        let mut entries = section.entries(&self.bases);
        let mut found = Vec::new();
        // Thousands of FDEs in a row share a CIE.
        let mut last_cie = None;
        while let Ok(Some(entry)) = entries.next() {
            let cie = |section: &_, bases: &_, offset| match &last_cie {
                Some((last, cie)) if *last == offset => Clone::clone(cie),
                _ => last_cie
                    .insert((offset, EhFrame::cie_from_offset(section, bases, offset)))
                    .1
                    .clone(),
            };
            if let CieOrFde::Fde(partial) = entry
                && let Ok(fde) = partial.parse(cie)
            {
                let bytes = fde.offset() as u64..(fde.offset() + 4 + fde.entry_len()) as u64;
                found.push((fde.initial_address()..fde.end_address(), bytes));
            }
        }
        found
    }

    /// The functions in the table of `.eh_frame_hdr`, if the linker wrote one.
    fn index(&self, image: &Image) -> Option<Vec<Function>> {
        let bytes = image.content(".eh_frame_hdr")?;
        let bases = self.bases.clone().set_eh_frame_hdr(image.section(".eh_frame_hdr")?.address);
        let header = EhFrameHdr::new(&bytes, self.order).parse(&bases, self.address_size).ok()?;
        let table = header.table()?;
        let function = |row: gimli::Result<(Pointer, Pointer)>| {
            let (start, entry) = row.ok()?;
            let offset = entry.pointer().checked_sub(bases.eh_frame.section?)?;
            Some(Function { start: start.pointer(), size: Size::InEntry(offset.try_into().ok()?) })
        };
        table.iter(&bases).map(function).collect()
    }

    fn size_in_entry(&self, offset: u32) -> Option<u64> {
        let offset = (offset as usize).into();
        let entry = self.section().fde_from_offset(&self.bases, offset, EhFrame::cie_from_offset);
        Some(entry.ok()?.len())
    }
}

/// `.ARM.exidx` has a pair of words for each function, of which the first points to its start.
fn from_arm_index(image: &Image) -> Option<Vec<Range<u64>>> {
    // The word is a signed 31-bit offset.
    let distance = |entry| Some(i64::from((image.word_at(entry)? << 1).cast_signed() >> 1));
    let start = |entry: u64| Some(entry.wrapping_add_signed(distance(entry)?) & !1);
    let starts: Vec<_> =
        image.section(".ARM.exidx")?.addresses().step_by(8).map_while(start).collect();
    Some(starts.windows(2).map(|pair| pair[0]..pair[1]).collect())
}
