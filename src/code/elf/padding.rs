//! Finds the bounds of a function that has neither a symbol nor an unwind entry, from the padding
//! that compilers put between functions.

use std::ops::Range;

use super::Elf;
use crate::isa;

/// Code in which no function is seen to start is cut into pieces of this size, so that each can be
/// shown.
const PIECE_SIZE: u64 = 64 << 10;
/// Compilers that pad align a function to a multiple of this.
const ALIGNMENT: u64 = 16;

impl Elf {
    /// The function in `code` that holds `address`. All its addresses give the same answer.
    ///
    /// `code` is cut where a function starts. It is also cut after each `PIECE_SIZE` bytes, unless
    /// a function starts within the piece that ends there.
    pub(super) fn padded_function(&self, address: u64, code: Range<u64>) -> Range<u64> {
        let piece = address - (address - code.start) % PIECE_SIZE;
        let after = address.saturating_add(1);
        let earliest = piece.saturating_sub(PIECE_SIZE).max(code.start).saturating_add(1);
        let start = self.function_starts(earliest..after).next_back().unwrap_or(piece);
        let pieces = if start > piece { 2 } else { 1 };
        let limit = piece.saturating_add(pieces * PIECE_SIZE).min(code.end);
        start..self.function_starts(after..limit).next().unwrap_or(limit)
    }

    /// The addresses among `addresses` at which a function starts after padding. A small archive
    /// lacks most of the code, so it lists them.
    fn function_starts(&self, addresses: Range<u64>) -> impl DoubleEndedIterator<Item = u64> {
        let listed = self.excerpt.as_ref().map(|it| it.function_starts(addresses.clone()));
        let seen = listed.is_none().then(|| self.starts_in_code(addresses)).flatten();
        let starts = listed.into_iter().flatten().chain(seen.into_iter().flatten());
        starts.inspect(|&start| self.note(|parts| parts.function_starts.insert(start)))
    }

    fn starts_in_code(
        &self,
        addresses: Range<u64>,
    ) -> Option<impl DoubleEndedIterator<Item = u64>> {
        let starts_function = isa::abi(self.machine())?.starts_function?;
        let section = self.image.code_around(addresses.start)?.start;
        let bytes = self.image.bytes_from(section)?;
        let aligned = addresses.start.div_ceil(ALIGNMENT)..addresses.end.div_ceil(ALIGNMENT);
        Some(aligned.map(|index| index * ALIGNMENT).filter(move |address| {
            let parts = bytes.split_at_checked((address - section) as usize);
            parts.is_some_and(|(before, code)| starts_function(before, code))
        }))
    }
}
