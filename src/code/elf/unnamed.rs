//! Where functions begin and end in a stripped file, as far as its unwind tables tell.

use std::ops::Range;

use gimli::{BaseAddresses, CieOrFde, EhFrame, UnwindSection};

use super::image::Image;
use crate::code::dwarf::byte_order;

/// With no better bounds than this, code is cut into pieces of a size that can be read.
const LONGEST_GUESS: u64 = 64 << 10;

/// The addresses of each function that has unwind information, by start.
pub struct Outlines(Vec<Range<u64>>);

impl Outlines {
    pub fn new(image: &Image) -> Self {
        let entries = frame_entries(image).into_iter().flatten();
        let mut outlines = Vec::from_iter(entries.map(|(addresses, _)| addresses));
        outlines.extend(from_arm_index(image).unwrap_or_default());
        outlines.retain(|outline| !outline.is_empty());
        outlines.sort_unstable_by_key(|outline| outline.start);
        Self(outlines)
    }

    /// The function that holds `address`, or the code between two; in either case inside `gap`.
    pub fn around(&self, address: u64, gap: Range<u64>) -> Range<u64> {
        let within = |range: Range<u64>| range.start.max(gap.start)..range.end.min(gap.end);
        let (before, after) =
            self.0.split_at(self.0.partition_point(|outline| outline.start <= address));
        let next = after.first().map_or(u64::MAX, |outline| outline.start);
        let guess = match before.last() {
            Some(outline) if outline.contains(&address) => {
                return within(outline.start..outline.end.min(next));
            }
            before => within(before.map_or(0, |outline| outline.end)..next),
        };
        let start = address - (address - guess.start) % LONGEST_GUESS;
        start..guess.end.min(start.saturating_add(LONGEST_GUESS))
    }
}

/// The addresses that each entry of `.eh_frame` is for, and where in the section it is.
pub fn frame_entries(image: &Image) -> Option<Vec<(Range<u64>, Range<u64>)>> {
    let bytes = image.content(".eh_frame")?;
    let mut section = EhFrame::new(&bytes, byte_order(image.machine.endian));
    section.set_address_size(if image.is_64 { 8 } else { 4 });
    let bases = BaseAddresses::default().set_eh_frame(image.section(".eh_frame")?.address);
    let mut entries = section.entries(&bases);
    let mut outlines = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(fde) = partial.parse(EhFrame::cie_from_offset)
        {
            let bytes = fde.offset() as u64..(fde.offset() + 4 + fde.entry_len()) as u64;
            outlines.push((fde.initial_address()..fde.end_address(), bytes));
        }
    }
    Some(outlines)
}

/// `.ARM.exidx` has a pair of words for each function, of which the first points to its start.
fn from_arm_index(image: &Image) -> Option<Vec<Range<u64>>> {
    // The distance has 31 bits and a sign.
    let distance = |entry| Some(i64::from((image.word_at(entry)? << 1).cast_signed() >> 1));
    let start = |entry: u64| Some(entry.wrapping_add_signed(distance(entry)?) & !1);
    let starts: Vec<_> =
        image.section(".ARM.exidx")?.addresses().step_by(8).map_while(start).collect();
    Some(starts.windows(2).map(|pair| pair[0]..pair[1]).collect())
}
