//! Finds the bounds of the functions in a stripped file, from its unwind tables.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};

use super::image::Image;
use crate::code::dwarf::byte_order;

/// Code without known bounds is split into pieces of this size, so that each can be shown.
const MAX_GUESSED_SIZE: u64 = 64 << 10;

/// The addresses of each function that has unwind information, in order.
pub struct UnwindRanges(Vec<Range<u64>>);

impl UnwindRanges {
    pub fn new(image: &Image) -> Self {
        let entries = frame_entries(image).into_iter().flatten();
        let mut unwind_ranges = Vec::from_iter(entries.map(|(addresses, _)| addresses));
        unwind_ranges.extend(from_arm_index(image).unwrap_or_default());
        unwind_ranges.retain(|range| !range.is_empty());
        unwind_ranges.sort_unstable_by_key(|range| range.start);
        Self(unwind_ranges)
    }

    /// The function that holds `address`, or else the code between two functions. The result lies
    /// inside `gap`.
    pub fn around(&self, address: u64, gap: Range<u64>) -> Range<u64> {
        let within = |range: Range<u64>| range.start.max(gap.start)..range.end.min(gap.end);
        let (before, after) =
            self.0.split_at(self.0.partition_point(|range| range.start <= address));
        let next = after.first().map_or(u64::MAX, |range| range.start);
        let guess = match before.last() {
            Some(range) if range.contains(&address) => {
                return within(range.start..range.end.min(next));
            }
            before => within(before.map_or(0, |range| range.end)..next),
        };
        let start = address - (address - guess.start) % MAX_GUESSED_SIZE;
        start..guess.end.min(start.saturating_add(MAX_GUESSED_SIZE))
    }
}

/// For each FDE of `.eh_frame`, the addresses that it covers and its own bytes in the section.
pub fn frame_entries(image: &Image) -> Option<Vec<(Range<u64>, Range<u64>)>> {
    let bytes = image.content(".eh_frame")?;
    let mut section = EhFrame::new(&bytes, byte_order(image.machine.endian));
    section.set_address_size(if image.is_64 { 8 } else { 4 });
    let bases = BaseAddresses::default().set_eh_frame(image.section(".eh_frame")?.address);
    let mut entries = section.entries(&bases);
    let mut unwind_ranges = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(fde) = partial.parse(EhFrame::cie_from_offset)
        {
            let bytes = fde.offset() as u64..(fde.offset() + 4 + fde.entry_len()) as u64;
            unwind_ranges.push((fde.initial_address()..fde.end_address(), bytes));
        }
    }
    Some(unwind_ranges)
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
